#include "dispatch/rows/auxiliary.h"

#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "dispatch/call/scratch.h"
#include "dispatch/convert/box.h"

lw_status lw_open_floats(const lw_call *call, size_t offset, const char *name, unsigned options,
                         lw_view *view) {
    LW_TRY(lw_open_tensor(call, offset, name, options, view));
    return lw_check_dtype(view, LW_FP32, LW_FP32, &call->report);
}

static lw_status reserve_row(const lw_call *call, lw_sweep *sweep, lw_auxiliary *auxiliary) {
    const lw_view *view = &auxiliary->view;
    auxiliary->staged = false;
    if (view->elements == 0 || sweep->views[0].elements == 0)
        return LW_OK;
    const unsigned last = view->rank - 1;
    auxiliary->staged = view->kind != LW_STRIDED || (view->sizes[last] > 1 && view->strides[last] != 4);
    if (!auxiliary->staged)
        return LW_OK;
    if (view->sizes[last] > (int64_t)(SIZE_MAX / 64 / call->context.threads))
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "%s.sizes[%u] is %lld, too long a row to copy",
                       view->name, last, (long long)view->sizes[last]);
    auxiliary->staging = lw_reserve(&sweep->kind.spare_bytes, 4 * (size_t)view->sizes[last]);
    return LW_OK;
}

lw_status lw_plan_sweep_with_auxiliaries(const lw_call *call, lw_sweep *sweep, lw_auxiliary *auxiliaries,
                                         unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        LW_TRY(reserve_row(call, sweep, &auxiliaries[i]));
        if (auxiliaries[i].staged)
            call->needs->flags |=
                auxiliaries[i].view.is_output ? LW_INFO_OUTPUT_CONVERTED : LW_INFO_INPUT_CONVERTED;
    }
    return lw_plan_sweep(call, sweep);
}

uint8_t *lw_auxiliary_row(const lw_auxiliary *auxiliary, size_t row, uint8_t *spare) {
    const lw_view *view = &auxiliary->view;
    if (auxiliary->staged)
        return spare + auxiliary->staging;
    if (row == 0 || view->dtype == LW_ABSENT)
        return view->data;
    int64_t rest = (int64_t)row, offset = 0;
    for (unsigned axis = view->rank - 1; axis-- > 1;)
        offset += lw_take_digit(&rest, view->sizes[axis]) * view->strides[axis];
    return view->data + (ptrdiff_t)(offset + rest * view->strides[0]);
}

void lw_copy_auxiliary_row(lw_tiers tiers, const lw_auxiliary *auxiliary, size_t row, uint8_t *spare) {
    const lw_view *view = &auxiliary->view;
    if (!auxiliary->staged)
        return;
    const unsigned last = view->rank - 1;
    int64_t rest = (int64_t)row;
    lw_box box;
    lw_box_init(&box);
    box.extent[last] = view->sizes[last];
    box.strides[last] = 4;
    for (unsigned axis = last; axis-- > 0;)
        box.origin[axis] = lw_take_digit(&rest, view->sizes[axis]);
    if (view->is_output)
        lw_write_box(tiers, view, &box, spare + auxiliary->staging);
    else
        lw_read_box(tiers, view, &box, spare + auxiliary->staging);
}
