/* Checks a descriptor's quantization. */
#include "abi/base/checked.h"
#include "abi/tensor/view.h"

#include <float.h>

lw_status lw_check_scale(const lw_view *view, float scale, int64_t index, const lw_report *report) {
    if ((scale > 0 && scale <= FLT_MAX) || (scale == 0 && view->quant.allows_zero && !view->quant.inverse))
        return LW_OK;
    if (index < 0)
        return LW_REFUSE(report, "%s.quant.scale is %g, but a scale must be finite and positive", view->name,
                         (double)scale);
    return LW_REFUSE(report, "%s.quant.scale_addr[%lld] is %g, but a scale must be finite and positive",
                     view->name, (long long)index, (double)scale);
}

lw_status lw_check_zero_point(const lw_view *view, int32_t zero_point, int64_t index,
                              const lw_report *report) {
    if (zero_point >= view->type->min && zero_point <= view->type->max)
        return LW_OK;
    if (index < 0)
        return LW_REFUSE(report, "%s.quant.zero_point is %d, which does not fit %s", view->name,
                         (int)zero_point, view->type->name);
    return LW_REFUSE(report, "%s.quant.zero_point_addr[%lld] is %d, which does not fit %s", view->name,
                     (long long)index, (int)zero_point, view->type->name);
}

static lw_status check_count(const lw_view *view, const lw_quant *quant, const lw_report *report) {
    const unsigned count = quant->param_count;
    if (quant->scheme == LW_QUANT_PER_TENSOR) {
        if (count > 1)
            return LW_REFUSE(report, "%s.quant.param_count is %u, but per tensor it is 0 or 1", view->name,
                             count);
    } else if (quant->scheme == LW_QUANT_PER_AXIS) {
        const unsigned axis = quant->quant_axis;
        if (axis >= view->rank)
            return LW_REFUSE(report, "%s.quant.quant_axis is %u, but the rank is %u", view->name, axis,
                             (unsigned)view->rank);
        if (count != view->sizes[axis])
            return LW_REFUSE(report, "%s.quant.param_count is %u, but axis %u has size %lld", view->name,
                             count, axis, (long long)view->sizes[axis]);
    } else {
        int64_t rows = 1;
        for (unsigned axis = 0; axis + 1 < view->rank; axis++)
            rows = lw_product(rows, view->sizes[axis]);
        if (count != rows)
            return LW_REFUSE(report, "%s.quant.param_count is %u, but the tensor has %lld rows", view->name,
                             count, (long long)rows);
    }
    return LW_OK;
}

lw_status lw_view_open_quant(lw_view *view, const lw_quant *quant, uint32_t flags, const lw_report *report) {
    const uint32_t scheme = quant->scheme;
    if (quant->reserved0)
        return LW_REFUSE(report, "%s.quant.reserved0 is not zero", view->name);
    if (scheme == LW_QUANT_NONE)
        return LW_OK;
    if (scheme > LW_QUANT_PER_AXIS && scheme != LW_QUANT_PER_ROW)
        return LW_REFUSE(report,
                         "%s.quant.scheme is %u, but must be 0 (none), 1 (per tensor), 2 (per axis) or 128 "
                         "(per row)",
                         view->name, (unsigned)scheme);
    if (view->type->is_float)
        return LW_REFUSE(report, "%s.quant.scheme is %u, but its dtype is %s: only integers are quantized",
                         view->name, (unsigned)scheme, view->type->name);
    LW_TRY(check_count(view, quant, report));

    lw_view_quant *kept = &view->quant;
    kept->scheme = scheme;
    kept->axis = scheme == LW_QUANT_PER_AXIS ? quant->quant_axis : 0;
    kept->count = quant->param_count;
    kept->inverse = flags & LW_INVERSE_SCALE;
    if (scheme == LW_QUANT_PER_TENSOR && kept->count == 0) {
        kept->scale = quant->scale;
        kept->zero_point = quant->zero_point;
        LW_TRY(lw_check_scale(view, kept->scale, -1, report));
        return lw_check_zero_point(view, kept->zero_point, -1, report);
    }
    kept->scale_addr = quant->scale_addr;
    kept->zero_point_addr = quant->zero_point_addr;
    return LW_OK;
}
