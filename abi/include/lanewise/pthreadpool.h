/* A ready parallel-for on pthreadpool, for callers who have none. It lives in this header alone, so that
 * liblanewise starts no threads and links no thread library: link your program with -lpthreadpool. */
#ifndef LANEWISE_PTHREADPOOL_H
#define LANEWISE_PTHREADPOOL_H

#include "execute.h"

#include <pthreadpool.h>

/* An lw_parallel_for_fn whose user pointer is a pthreadpool_t. */
static inline void lw_pthreadpool_parallel_for(void *pool, lw_task_fn task, void *argument, size_t count) {
    pthreadpool_parallelize_1d((pthreadpool_t)pool, task, argument, count, 0);
}

/* Makes a context, which began as LW_CONTEXT_INIT, use every thread of a pool; NULL means the calling thread
 * alone. The pool is borrowed, and calls that share it take turns. Ask lw_query for the scratch size after
 * this, since it grows with the threads. */
static inline void lw_use_pthreadpool(lw_context *context, pthreadpool_t pool) {
    context->parallel_for = lw_pthreadpool_parallel_for;
    context->parallel_user = pool;
    context->threads = (uint32_t)pthreadpool_get_threads_count(pool);
}

#endif
