/* Cuts a task's scratch into aligned parts. A plan is made with offsets, before any scratch exists. */
#ifndef LW_DISPATCH_CALL_SCRATCH_H
#define LW_DISPATCH_CALL_SCRATCH_H

#include "dispatch/call/call.h"

/* `multiple` is a power of two. */
static inline size_t lw_align(size_t value, size_t multiple) {
    return (value + multiple - 1) & ~(multiple - 1);
}

/* The offset of a new part of `bytes`, after the `used` bytes so far. */
static inline size_t lw_reserve(size_t *used, size_t bytes) {
    const size_t offset = *used;
    *used += lw_align(bytes, LW_SCRATCH_ALIGN);
    return offset;
}

static inline bool lw_within_budget(const lw_call *call, size_t tasks, size_t task_bytes) {
    const size_t budget = call->context.scratch_budget;
    return budget == 0 || lw_scratch_needed(tasks * task_bytes) <= budget;
}

#endif
