/* lanewise info */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>

static void run(const arguments *given) {
    (void)given;
    lw_machine machine;
    check(lw_query_machine(NULL, &machine, &last_error), NULL);
    printf("version:  %s\nfeatures: %s\ntiers:    %s\ntier:     %s\n", machine.version,
           *machine.features ? machine.features : "none that Lanewise uses", machine.tiers, machine.tier);
    const char *ceiling = getenv("LANEWISE_ISA");
    if (ceiling && *ceiling)
        printf("ceiling:  %s, from LANEWISE_ISA\n", ceiling);
}

const subcommand info_command = {
    .name = "info",
    .operands = "",
    .summary = "Show the CPU's features and the tier that is chosen",
    .run = run,
};
