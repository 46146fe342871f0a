/* Two parallel-fors. Both abort when asked for more tasks than the context's thread count. */
#ifndef LW_TESTS_PARALLEL_H
#define LW_TESTS_PARALLEL_H

#include "tests/support/random.h"

#include <lanewise/lanewise.h>

/* Belongs to one context, and must outlive it. */
typedef struct test_workers {
    rng order;
    size_t threads;
    size_t calls; /* How often the library used the parallel-for. */
} test_workers;

/* Runs the tasks one after another on the caller's thread, in an order that the seed picks. */
void use_shuffled_tasks(lw_context *context, test_workers *workers, uint32_t threads, uint64_t seed);

/* Runs each task on a new thread, which starts in an odd floating-point mode. */
void use_real_threads(lw_context *context, test_workers *workers, uint32_t threads);

#endif
