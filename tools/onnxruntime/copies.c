/* Copying elements of any dtype between views. */
#include "view.h"

#include <string.h>

bool ep_view_copy(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_sides *sides) {
    ep_view *from = &sides->from, *to = &sides->to;
    ep_shape shape;
    ep_set_view(from, tensors, step->a.value);
    ep_set_view(to, tensors, step->y.value);
    sides->from_offset = sides->to_offset = 0;
    if (step->kind == EP_CONCAT) {
        sides->to_offset = start * to->strides[ep_resolve_axis(step->axis, to->shape.rank)];
        ep_copy_shape(&to->shape, &from->shape);
        return true;
    }
    ep_select(tensors, step, from, &sides->from_offset, &shape);
    return ep_reshape_view(from, &to->shape) || ep_reshape_view(to, &from->shape);
}

/* Floats pass as integers, so that no NaN changes. */
lw_convert_command ep_make_copy(const ep_view *from, uint64_t source, const ep_view *to, uint64_t target) {
    lw_tensor input = ep_tensor_in(from, source), output = ep_tensor_in(to, target);
    if (ep_is_float(from->dtype))
        input.dtype = output.dtype = from->dtype == LW_FP32 ? LW_INT32 : LW_INT16;
    return lw_make_convert(&input, &output);
}

static uint8_t *advance(const ep_view *view, int64_t *index, uint8_t *at) {
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        if (++index[i] < view->shape.sizes[i])
            return at + view->strides[i];
        at -= (index[i] - 1) * view->strides[i];
        index[i] = 0;
    }
    return at;
}

static bool convert(const lw_context *context, const ep_view *from, const ep_view *to) {
    const lw_convert_command command = ep_make_copy(from, (uintptr_t)from->data, to, (uintptr_t)to->data);
    lw_context own = *context;
    own.scratch = NULL;
    own.scratch_bytes = 0;
    return lw_execute(&own, &command, sizeof command, NULL) == LW_OK;
}

void ep_copy_elements(const lw_context *context, const ep_view *from, const ep_view *to) {
    enum { FEWEST_FOR_COMMAND = 128 };
    const int64_t count = ep_element_count(&to->shape);
    if (count >= FEWEST_FOR_COMMAND && to->shape.rank <= LW_MAX_RANK &&
        ep_same_shape(&from->shape, &to->shape) && convert(context, from, to))
        return;
    const size_t width = ep_dtype_bytes(to->dtype);
    int64_t source_index[EP_MAX_RANK], target_index[EP_MAX_RANK];
    memset(source_index, 0, (size_t)from->shape.rank * sizeof *source_index);
    memset(target_index, 0, (size_t)to->shape.rank * sizeof *target_index);
    uint8_t *source = from->data, *target = to->data;
    for (int64_t i = 0; i < count; i++) {
        memcpy(target, source, width);
        source = advance(from, source_index, source);
        target = advance(to, target_index, target);
    }
}
