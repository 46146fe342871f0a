#include "tests/support/parallel.h"

#include "tests/support/float_mode.h"
#include "tests/support/vector_length.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TASKS = 1024 };

typedef struct job {
    lw_task_fn task;
    void *argument;
    size_t index;
    pthread_t thread;
} job;

static void require(bool holds, const char *complaint) {
    if (holds)
        return;
    fprintf(stderr, "parallel-for: %s\n", complaint);
    abort();
}

static void count_call(test_workers *workers, size_t count) {
    require(count <= workers->threads && count <= MAX_TASKS, "more tasks than the context has threads");
    workers->calls++;
}

static void *run_job(void *pointer) {
    const job *work = pointer;
    const uint64_t mode = read_float_mode();
    vary_vector_length();
    work->task(work->argument, work->index);
    require(read_float_mode() == mode, "a task changed its thread's floating-point mode");
    return NULL;
}

static void shuffled_for(void *user, lw_task_fn task, void *argument, size_t count) {
    test_workers *workers = user;
    size_t order[MAX_TASKS];
    count_call(workers, count);
    rng_permutation(&workers->order, order, count);
    for (size_t i = 0; i < count; i++)
        run_job(&(job){.task = task, .argument = argument, .index = order[i]});
}

/* A worker of a real pool has a mode of its own, not the one that the library set on the caller's thread. */
static void *run_job_in_odd_mode(void *pointer) {
    enter_odd_float_mode((unsigned)((const job *)pointer)->index);
    return run_job(pointer);
}

static void threaded_for(void *user, lw_task_fn task, void *argument, size_t count) {
    job jobs[MAX_TASKS];
    count_call(user, count);
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (job){.task = task, .argument = argument, .index = i};
        require(pthread_create(&jobs[i].thread, NULL, run_job_in_odd_mode, &jobs[i]) == 0, "no thread");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(jobs[i].thread, NULL);
}

void use_shuffled_tasks(lw_context *context, test_workers *workers, uint32_t threads, uint64_t seed) {
    *workers = (test_workers){.order = {seed}, .threads = threads};
    context->parallel_for = shuffled_for;
    context->parallel_user = workers;
    context->threads = threads;
}

void use_real_threads(lw_context *context, test_workers *workers, uint32_t threads) {
    use_shuffled_tasks(context, workers, threads, 0);
    context->parallel_for = threaded_for;
}
