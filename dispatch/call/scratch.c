/* Takes a call's scratch, from its context or the heap. */
#include "abi/tensor/overlap.h"
#include "dispatch/call/call.h"

#if LW_HOSTED
#include <stdlib.h>
#endif

static lw_status allocate(lw_call *call, size_t bytes) {
#if LW_HOSTED
    call->allocation = malloc(bytes);
#endif
    if (!call->allocation)
        return LW_FAIL(&call->report, LW_NO_MEMORY,
                       "context.scratch is NULL, and the %zu bytes needed could not be allocated", bytes);
    return LW_OK;
}

lw_status lw_check_scratch_apart(const lw_call *call, const lw_view *view) {
    if (view->elements && call->scratch &&
        lw_view_meets(view, call->context.scratch, lw_scratch_needed(call->needs->scratch_bytes)))
        return LW_REFUSE(&call->report, "context.scratch overlaps %s", view->name);
    return LW_OK;
}

lw_status lw_take_scratch(lw_call *call, const lw_view *const *views, size_t view_count) {
    const size_t needed = lw_scratch_needed(call->needs->scratch_bytes);
    uint8_t *start = call->context.scratch;
    if (needed == 0)
        return LW_OK;
    if (!start) {
        LW_TRY(allocate(call, needed));
        start = call->allocation;
    } else if (call->context.scratch_bytes < needed) {
        return LW_FAIL(&call->report, LW_NO_MEMORY, "context.scratch_bytes is %zu, but the command needs %zu",
                       call->context.scratch_bytes, needed);
    }
    call->scratch = start + (-(uintptr_t)start & (LW_SCRATCH_ALIGN - 1));
    const lw_byte_range taken = {(uintptr_t)start, (uintptr_t)start + needed};
    for (size_t i = 0; i < view_count; i++)
        if (LW_FIRMWARE || !lw_is_clear_of(views[i], taken))
            LW_TRY(lw_check_scratch_apart(call, views[i]));
    return LW_OK;
}
