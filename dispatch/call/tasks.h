/* Splitting a job over the context's parallel-for. */
#ifndef LW_DISPATCH_CALL_TASKS_H
#define LW_DISPATCH_CALL_TASKS_H

#include "dispatch/call/call.h"

/* How many tasks a job of about this length on one core is worth. Small jobs get 1. */
size_t lw_task_count(const lw_call *call, int64_t nanoseconds);

/* Does one item. `task` is below the task count and picks the scratch: no two run with one value at once. */
typedef void (*lw_item_fn)(const void *job, size_t task, size_t item);

/* Runs every item once. Tasks claim items atomically, and none waits for another. */
void lw_run_items(const lw_call *call, size_t tasks, size_t items, lw_item_fn run, const void *job);

#endif
