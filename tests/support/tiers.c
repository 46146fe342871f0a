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
    char *rest = machine.tiers;
    do
        names[count] = strsep(&rest, " ");
    while (strcmp(names[count++], machine.tier) != 0 && rest);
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

lw_context tier_context_after(const char *tier) {
    size_t index = 0;
    while (index < tier_count() && strcmp(names[index], tier) != 0)
        index++;
    return tier_context(index + 1);
}

bool kernel_is_of_tier(const char *kernel, const char *tier) {
    const size_t length = strlen(kernel), suffix = strlen(tier);
    return length >= suffix && strcmp(kernel + length - suffix, tier) == 0;
}
