#include "dispatch/call/tasks.h"

#include "abi/base/checked.h"
#include "kernels/float_mode.h"

#include <stdatomic.h>

/* Waking a spinning worker and joining it takes about 2 microseconds. A short job gains little by that, but
 * it leaves each part of its tensors in the cache of the core that the next job gives it to. */
enum { NANOSECONDS_PER_TASK = 3000, MAX_SHARES = 8 };

/* Items are dealt into contiguous shares. A task starts on its own share, so that it keeps to the same part
 * of a tensor from layer to layer, and then helps with the others. */
typedef struct queue {
    lw_item_fn run;
    const void *job;
    size_t items, shares;
    struct {
        _Alignas(64) atomic_size_t taken;
    } share[MAX_SHARES];
} queue;

size_t lw_task_count(const lw_call *call, int64_t nanoseconds) {
    if (LW_FIRMWARE || call->context.threads == 1)
        return 1;
    return (size_t)lw_max(1, lw_min(call->context.threads, nanoseconds / NANOSECONDS_PER_TASK));
}

static size_t share_start(const queue *work, size_t share) {
    return work->items / work->shares * share + lw_min_size(share, work->items % work->shares);
}

static void run_task(void *argument, size_t task) {
    queue *work = argument;
    const uintptr_t mode = lw_enter_float_mode();
    for (size_t turn = 0; turn < work->shares; turn++) {
        const size_t share = (task + turn) % work->shares;
        const size_t start = share_start(work, share), end = share_start(work, share + 1);
        for (;;) {
            const size_t item =
                start + atomic_fetch_add_explicit(&work->share[share].taken, 1, memory_order_relaxed);
            if (item >= end)
                break;
            work->run(work->job, task, item);
        }
    }
    lw_leave_float_mode(mode);
}

static __attribute__((noinline)) void run_in_parallel(const lw_context *context, size_t tasks, size_t items,
                                                      lw_item_fn run, const void *job) {
    queue work = {.run = run, .job = job, .items = items, .shares = lw_min_size(tasks, MAX_SHARES)};
    context->parallel_for(context->parallel_user, run_task, &work, tasks);
}

void lw_run_items(const lw_call *call, size_t tasks, size_t items, lw_item_fn run, const void *job) {
    if (!LW_FIRMWARE && tasks > 1 && items > 1) {
        run_in_parallel(&call->context, lw_min_size(tasks, items), items, run, job);
        return;
    }
    for (size_t item = 0; item < items; item++)
        run(job, 0, item);
}
