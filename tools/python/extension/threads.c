/* The parallel-for behind set_threads. Workers start when they are first needed, and never touch Python.
 * They serve one call at a time: a call that finds them busy runs its tasks itself. */
#include "call.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

/* A sleeping thread takes longer to wake than a small layer takes to run, so each one polls for a while. */
enum { MOST_THREADS = 1024, POLLS = 400 };

static struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work, done;
    bool busy;
    size_t workers;
    lw_task_fn task;
    void *argument;
    atomic_size_t unclaimed, unfinished; /* Written under the lock, and polled without it. */
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .work = PTHREAD_COND_INITIALIZER, .done = PTHREAD_COND_INITIALIZER};

static uint32_t threads = 1; /* Under the GIL. */

/* A forked child has none of the workers, and may have caught the lock held. */
static void reset_pool(void) {
    pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .work = PTHREAD_COND_INITIALIZER,
                         .done = PTHREAD_COND_INITIALIZER};
}

/* This and the next two are entered and left with the lock. */
static void run_tasks(void) {
    while (pool.unclaimed) {
        const size_t index = --pool.unclaimed;
        pthread_mutex_unlock(&pool.lock);
        pool.task(pool.argument, index);
        pthread_mutex_lock(&pool.lock);
        if (--pool.unfinished == 0)
            pthread_cond_signal(&pool.done);
    }
}

static void await(const atomic_size_t *counter, bool zero, pthread_cond_t *condition) {
    pthread_mutex_unlock(&pool.lock);
    for (int polls = 0; polls < POLLS && (*counter == 0) != zero; polls++)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    while ((*counter == 0) != zero)
        pthread_cond_wait(condition, &pool.lock);
}

static void *work(void *unused) {
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        await(&pool.unclaimed, false, &pool.work);
        run_tasks();
    }
    return unused;
}

/* Signals are left to Python's threads. If a worker cannot start, the others do its share. */
static void start_workers(size_t wanted) {
    static bool watches_forks;
    watches_forks = watches_forks || pthread_atfork(NULL, NULL, reset_pool) == 0;
    if (!watches_forks)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t worker; pool.workers < wanted && pthread_create(&worker, NULL, work, NULL) == 0;
         pool.workers++)
        pthread_detach(worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void parallel_for(void *unused, lw_task_fn task, void *argument, size_t count) {
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    if (pool.busy) {
        pthread_mutex_unlock(&pool.lock);
        for (size_t i = 0; i < count; i++)
            task(argument, i);
        return;
    }
    if (pool.workers + 1 < count)
        start_workers(count - 1);
    pool.busy = true;
    pool.task = task;
    pool.argument = argument;
    pool.unfinished = count;
    pool.unclaimed = count;
    for (size_t i = 1; i < count; i++)
        pthread_cond_signal(&pool.work);
    run_tasks();
    await(&pool.unfinished, true, &pool.done);
    pool.busy = false;
    pthread_mutex_unlock(&pool.lock);
}

/* PyTorch's workers spin after each of its operators, and would take the cores from the pool's. So its layers
 * run on those workers, through OpenMP's GOMP_parallel. */
typedef void start_team(void (*member)(void *), void *argument, unsigned members, unsigned flags);

static _Thread_local struct {
    uint32_t threads; /* 0 unless this thread's calls are PyTorch's. */
    start_team *start;
} lent;

typedef struct team_job {
    lw_task_fn task;
    void *argument;
    size_t count;
    atomic_size_t next;
} team_job;

static void work_in_team(void *argument) {
    team_job *job = argument;
    for (size_t index; (index = job->next++) < job->count;)
        job->task(job->argument, index);
}

/* The team always has its full size: OpenMP would end the workers that a smaller one leaves over. */
static void parallel_for_in_team(void *unused, lw_task_fn task, void *argument, size_t count) {
    (void)unused;
    lent.start(work_in_team, &(team_job){task, argument, count, 0}, lent.threads, 0);
}

lw_context threaded_context(void) {
    lw_context context = LW_CONTEXT_INIT;
    const uint32_t count = lent.threads ? lent.threads : threads;
    if (count > 1) {
        context.parallel_for = lent.threads && lent.start ? parallel_for_in_team : parallel_for;
        context.threads = count;
    }
    return context;
}

/* `start` is the address of GOMP_parallel, or 0 for the pool. A count of 0 ends the loan. */
FUNCTION(lend_threads, count, start) {
    lent.threads = (uint32_t)read_integer("count", given->count, 0, MOST_THREADS);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    lent.start = (start_team *)(intptr_t)read_integer("start", given->start, INTPTR_MIN, INTPTR_MAX);
    return Py_None;
}

FUNCTION(set_threads, count) {
    const uint32_t count = (uint32_t)read_integer("count", given->count, 1, MOST_THREADS);
    if (failed())
        return NULL;
    threads = count;
    return Py_None;
}

PLAIN_FUNCTION(get_threads) {
    return hold(self, PyLong_FromLongLong(threads));
}
