#include "abi/tensor/descriptor.h"

#include "abi/base/checked.h"

#include <lanewise/describe.h>

lw_status lw_open_argument(lw_view *view, const lw_tensor *tensor, const char *name, unsigned options,
                           const lw_report *report) {
    if (!tensor)
        return LW_REFUSE(report, "%s is NULL", name);
    return lw_view_open(view, tensor, name, options, report);
}

lw_status lw_deliver(const lw_tensor *made, const char *name, lw_tensor *result, const lw_report *report) {
    if (!result)
        return LW_REFUSE(report, "%s is NULL", name);
    lw_view view;
    LW_TRY(lw_view_open(&view, made, name, LW_VIEW_INPUT, report));
    *result = *made;
    return LW_OK;
}

lw_status lw_open_for_export(lw_view *view, const lw_tensor *tensor, const char *other,
                             const lw_report *report) {
    LW_TRY(lw_open_argument(view, tensor, "tensor", LW_VIEW_MAY_BE_PACKED, report));
    if (view->kind == LW_OPAQUE)
        return LW_CANNOT(report, "tensor.physical_kind is 2 (opaque), but %s has no packed weights", other);
    if (view->quant.scheme != LW_QUANT_NONE)
        return LW_CANNOT(report,
                         "tensor.quant.scheme is %u, but %s has no quantization: clear it, and pass the "
                         "scales separately",
                         (unsigned)view->quant.scheme, other);
    return LW_OK;
}

lw_status lw_check_strides(const lw_view *view, unsigned rules, const char *other, const lw_report *report) {
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const long long stride = view->strides[axis];
        if ((rules & LW_WHOLE_STRIDES) && stride % view->type->bytes)
            return LW_CANNOT(report, "%s.strides_bytes[%u] is %lld, but %s counts whole elements of %u bytes",
                             view->name, axis, stride, other, view->type->bytes);
        if ((rules & LW_FORWARD_STRIDES) && stride < 0)
            return LW_CANNOT(report, "%s.strides_bytes[%u] is %lld, but %s has no negative strides",
                             view->name, axis, stride, other);
    }
    return LW_OK;
}

void lw_plain_strides(const lw_view *view, int64_t unit, int64_t *strides) {
    int64_t row_major = view->type->bytes;
    for (unsigned axis = view->rank; axis-- > 0;) {
        const int64_t size = lw_max(view->stored_sizes[axis], 1);
        const int64_t stride = size > 1 && view->elements ? view->strides[axis] : row_major;
        strides[axis] = stride / unit;
        row_major = lw_max(lw_product(lw_magnitude(stride), size), view->type->bytes);
    }
}

int64_t lw_pair_stride(const lw_view *view, unsigned axis) {
    if (view->quant.scheme == LW_QUANT_PER_AXIS)
        return axis == view->quant.axis;
    int64_t rows = view->quant.scheme == LW_QUANT_PER_ROW && view->quant.count && axis + 1 < view->rank;
    for (unsigned inner = axis + 1; rows && inner + 1 < view->rank; inner++)
        rows *= view->sizes[inner];
    return rows;
}

void lw_axes_by_stride(const lw_view *view, uint8_t *order) {
    int64_t strides[LW_MAX_RANK];
    lw_plain_strides(view, 1, strides);
    for (unsigned axis = 0; axis < view->rank; axis++) {
        unsigned place = axis;
        for (; place && lw_magnitude(strides[order[place - 1]]) < lw_magnitude(strides[axis]); place--)
            order[place] = order[place - 1];
        order[place] = (uint8_t)axis;
    }
}

int64_t lw_stride_in_bytes(int64_t stride, uint32_t dtype) {
    const int64_t bytes = lw_product(lw_magnitude(stride), (int64_t)lw_dtype_bytes(dtype));
    return stride < 0 ? -bytes : bytes;
}

bool lw_is_name(const char *text, const char *name) {
    while (*name && lw_capital(*text) == *name) {
        text++;
        name++;
    }
    return *text == 0 && *name == 0;
}
