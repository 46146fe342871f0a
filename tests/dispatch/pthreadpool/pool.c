#include "tests/support/expect.h"

#include <lanewise/pthreadpool.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { THREADS = 3, VALUES = 1 << 21 };

static void tally(void *counts, size_t index) {
    atomic_fetch_add((atomic_int *)counts + index, 1);
}

Test(pthreadpool, every_task_runs_once) {
    pthreadpool_t pools[] = {NULL, pthreadpool_create(THREADS)};
    for (size_t pool = 0; pool < 2; pool++)
        for (size_t tasks = 0; tasks <= THREADS; tasks++) {
            atomic_int counts[THREADS + 1] = {0};
            lw_pthreadpool_parallel_for(pools[pool], tally, counts, tasks);
            for (size_t i = 0; i <= THREADS; i++)
                cr_expect_eq(atomic_load(&counts[i]), i < tasks);
        }
    pthreadpool_destroy(pools[1]);
}

static void meet(void *barrier, size_t index) {
    (void)index;
    pthread_barrier_wait(barrier);
}

/* This would never return if the tasks ran one after another. */
Test(pthreadpool, the_context_gets_all_threads) {
    pthreadpool_t pool = pthreadpool_create(THREADS);
    lw_context context = LW_CONTEXT_INIT;
    lw_use_pthreadpool(&context, pool);
    cr_assert_eq(context.threads, THREADS);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    context.parallel_for(context.parallel_user, meet, &barrier, THREADS);
    pthread_barrier_destroy(&barrier);
    pthreadpool_destroy(pool);
    lw_use_pthreadpool(&context, NULL);
    cr_expect_eq(context.threads, 1);
}

Test(pthreadpool, a_command_gives_the_same_bytes) {
    static float values[VALUES];
    static int8_t alone[VALUES], together[VALUES];
    for (size_t i = 0; i < VALUES; i++)
        values[i] = (float)(i % 1021) - 510;
    const lw_tensor input = lw_vector(LW_FP32, values, VALUES);
    lw_tensor output = lw_vector(LW_INT8, alone, VALUES);
    lw_set_scale(&output, 4, 0);
    lw_convert_command command = lw_make_convert(&input, &output);
    ASSERT_RUNS(NULL, command);

    pthreadpool_t pool = pthreadpool_create(THREADS);
    lw_context context = LW_CONTEXT_INIT;
    lw_use_pthreadpool(&context, pool);
    command.output.storage.addr = (uintptr_t)together;
    ASSERT_RUNS(&context, command);
    pthreadpool_destroy(pool);
    cr_expect_eq(together[0], -128);
    cr_expect_eq(memcmp(alone, together, VALUES), 0);
}
