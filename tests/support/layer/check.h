/* The checker: runs a layer on every tier, each time in another way, and compares every byte. */
#ifndef LW_TESTS_CHECK_H
#define LW_TESTS_CHECK_H

#include "tests/support/layer/layer.h"

enum { MAX_TIERS = 16 };

/* For each tier, the names that lw_query gave, each followed by a space. */
typedef struct kernel_log {
    line names[MAX_TIERS];
    size_t parallel_calls;
} kernel_log;

/* Gives NULL, or one line with the seed, the command and what went wrong. A crash prints that line too.
 * The seed picks the layouts, threads, scratch, packing and floating-point mode. `log` may be NULL. */
const char *check_layer(const layer *model, uint64_t seed, kernel_log *log);

#endif
