#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const subcommand *const subcommands[] = {
    &info_command,    &demo_command, &selftest_command, &convert_command, &preprocess_command,
    &inspect_command, &run_command,  &plan_command,     &export_command,
};

static void print_help(FILE *stream) {
    fputs("usage: lanewise COMMAND [ARGUMENT...]\n\n"
          "SIMD kernels with the same bits on every CPU.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(stream, "  %-12s%s\n", subcommands[i]->name, subcommands[i]->summary);
    fputs("\n  --help      Show this, or after a command, that command's options\n"
          "  --version   Show the version\n\n"
          "LANEWISE_ISA=TIER sets the highest tier to use.\n",
          stream);
}

static void run(const char *name, int count, char **words) {
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (strcmp(name, subcommands[i]->name) == 0) {
            const arguments given = parse_arguments(subcommands[i], count, words);
            subcommands[i]->run(&given);
            return;
        }
    }
    fail_usage("there is no command '%s'; lanewise --help lists them", name);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    const char *first = argv[1];
    if (strcmp(first, "help") == 0 && argc > 2)
        run(argv[2], 1, (char *[]){"--help"});
    else if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0)
        print_help(stdout);
    else if (strcmp(first, "--version") == 0)
        printf("lanewise %d.%d.%d\n", LW_VERSION_MAJOR, LW_VERSION_MINOR, LW_VERSION_PATCH);
    else
        run(first, argc - 2, argv + 2);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
    return 0;
}
