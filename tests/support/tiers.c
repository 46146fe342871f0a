#include "tests/support/tiers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static lw_machine machine;
static const char *names[sizeof machine.tiers / 2];
static size_t count;

static void find_tiers(void) {
    lw_error error;
    if (lw_query_machine(NULL, &machine, &error) != LW_OK) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    char *rest = NULL;
    do
        names[count] = strtok_r(count ? NULL : machine.tiers, " ", &rest);
    while (strcmp(names[count++], machine.tier) != 0);
}

size_t tier_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tiers);
    return count;
}

const char *tier_name(size_t index) {
    return index < tier_count() ? names[index] : NULL;
}

lw_context tier_context(size_t index) {
    lw_context context = LW_CONTEXT_INIT;
    context.isa = tier_name(index);
    return context;
}

static size_t tier_index(const char *tier) {
    for (size_t index = 0; index < tier_count(); index++)
        if (strcmp(names[index], tier) == 0)
            return index;
    fprintf(stderr, "there is no tier \"%s\" to test\n", tier);
    abort();
}

size_t first_tested_tier(void) {
    const char *lowest = getenv("LANEWISE_TEST_LOWEST");
    return lowest && *lowest ? tier_index(lowest) : 0;
}

lw_context tier_context_after(const char *tier) {
    return tier_context(tier_index(tier) + 1);
}

bool kernel_is_of_tier(const char *kernel, const char *tier) {
    const size_t length = strlen(kernel), suffix = strlen(tier);
    return length >= suffix && strcmp(kernel + length - suffix, tier) == 0;
}
