#include "dispatch/ops/recurrent/tensors.h"

#include "abi/tensor/overlap.h"

#include <lanewise/describe.h>

enum { MOST_VIEWS = 7 };

lw_status lw_open_roles(const lw_call *call, const lw_tensor_role *roles, size_t count, lw_view *views) {
    const lw_report *report = &call->report;
    for (size_t i = 0; i < count; i++) {
        lw_view *view = &views[i];
        LW_TRY(lw_open_tensor(call, sizeof(lw_header) + i * sizeof(lw_tensor), roles[i].name,
                              roles[i].options, view));
        if (view->dtype == LW_ABSENT)
            continue;
        LW_TRY(lw_check_strided(view, report));
        LW_TRY(lw_check_rank(view, roles[i].rank, report));
        const lw_view_quant *quant = &view->quant;
        const bool by_rows =
            roles[i].options & LW_VIEW_MAY_BE_PACKED && quant->scheme == LW_QUANT_PER_AXIS && !quant->axis;
        if (!(roles[i].options & LW_VIEW_IGNORE_QUANT) && quant->scheme != LW_QUANT_PER_TENSOR && !by_rows)
            return LW_REFUSE(report, "%s.quant.scheme is %u, but it must be quantized per tensor%s",
                             view->name, (unsigned)quant->scheme,
                             roles[i].options & LW_VIEW_MAY_BE_PACKED ? ", or along axis 0" : "");
    }
    return LW_OK;
}

lw_status lw_require_sizes(const lw_view *view, const int64_t *sizes, const lw_report *report) {
    for (unsigned axis = 0; view->dtype != LW_ABSENT && axis < view->rank; axis++)
        if (view->sizes[axis] != sizes[axis])
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but the other tensors call for %lld", view->name,
                             axis, (long long)view->sizes[axis], (long long)sizes[axis]);
    return LW_OK;
}

lw_status lw_bind_symmetric(const lw_call *call, lw_view *view) {
    lw_quant_bounds bounds;
    LW_TRY(lw_bind_tensor(call, view, &bounds));
    const lw_range found = bounds.zero_points;
    if (found.least || found.most)
        return LW_REFUSE(&call->report, "%s.quant has the zero point %d, but it must be 0", view->name,
                         (int)(found.least ? found.least : found.most));
    return LW_OK;
}

lw_status lw_settle_views(lw_call *call, const lw_view *views, size_t count, size_t first_written) {
    const lw_view *all[MOST_VIEWS];
    for (size_t i = 0; i < count; i++) {
        all[i] = &views[i];
        for (size_t written = first_written; written < count; written++)
            if (i == written ? views[i].quant.count : !lw_is_clear_of(&views[i], lw_span_of(&views[written])))
                LW_TRY(lw_check_apart(&views[written], &views[i], false, &call->report));
    }
    return lw_take_scratch(call, all, count);
}

lw_status lw_multiplier_for(const lw_view *view, double real, int32_t pair[2], const lw_report *report) {
    if (lw_multiplier(real, pair, NULL) == LW_OK)
        return LW_OK;
    return LW_REFUSE(report, "%s.quant gives the multiplier %g, but it must be below 2^30", view->name, real);
}
