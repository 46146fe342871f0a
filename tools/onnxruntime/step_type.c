#include "step_type.h"

uint64_t ep_address_at(const ep_tensors *tensors, int value, int entry) {
    if (tensors->data || !tensors->layouts)
        return tensors->data ? (uintptr_t)tensors->data[value] : 0;
    if (!tensors->known)
        return LW_BUFFER(entry);
    const ep_layout *layout = &tensors->layouts[value];
    const ep_value *base = &tensors->graph->values[layout->base];
    const void *known = base->constant                        ? base->data
                        : base->is_folded && !base->is_output ? tensors->known[layout->base]
                                                              : NULL;
    return (known ? (uintptr_t)known : LW_BUFFER(entry)) + (uint64_t)layout->offset;
}

void ep_set_tensor(lw_tensor *tensor, const ep_view *view, uint64_t address) {
    uint64_t below = 0, bytes = ep_dtype_bytes(view->dtype);
    bool is_empty = false;
    memset(tensor, 0, sizeof *tensor);
    tensor->dtype = view->dtype == EP_BOOL ? LW_UINT8 : view->dtype;
    tensor->logical.rank = (uint32_t)view->shape.rank;
    for (int i = 0; i < view->shape.rank && i < LW_MAX_RANK; i++) {
        const int64_t size = tensor->logical.sizes[i] = view->shape.sizes[i],
                      stride = tensor->logical.strides_bytes[i] = view->strides[i];
        const uint64_t reach = (stride < 0 ? -(uint64_t)stride : (uint64_t)stride) * (uint64_t)(size - 1);
        below += stride < 0 ? reach : 0;
        bytes += reach;
        is_empty |= size == 0;
    }
    tensor->storage.storage_offset_bytes = is_empty ? 0 : (int64_t)below;
    tensor->storage.addr = address - (is_empty ? 0 : below);
    tensor->storage.nbytes = is_empty ? 0 : bytes;
}

lw_tensor ep_tensor_in(const ep_view *view, uint64_t address) {
    lw_tensor tensor;
    ep_set_tensor(&tensor, view, address);
    return tensor;
}

bool ep_reshaped_at(const ep_tensors *tensors, const ep_step *step, int entry, const ep_shape *shape,
                    lw_tensor *tensor) {
    const int value = step->values.at[entry];
    ep_view view;
    ep_set_view(&view, tensors, value);
    if (ep_element_count(shape) == 0)
        view = ep_dense_view(view.dtype, NULL, shape);
    else if (!ep_reshape_view(&view, shape))
        return false;
    if (shape->rank > LW_MAX_RANK)
        return false;
    ep_set_tensor(tensor, &view, ep_address_at(tensors, value, entry));
    return true;
}

lw_tensor ep_tensor_at(const ep_tensors *tensors, const ep_step *step, int entry) {
    const int value = step->values.at[entry];
    lw_tensor tensor;
    ep_view view;
    if (value == NONE)
        return (lw_tensor){0};
    if (tensors->shapes[value].rank <= LW_MAX_RANK) {
        ep_set_view(&view, tensors, value);
        return ep_tensor_in(&view, ep_address_at(tensors, value, entry));
    }
    ep_shape folded = tensors->shapes[value];
    for (; folded.rank > LW_MAX_RANK; folded.rank--) {
        folded.sizes[1] = (int64_t)((uint64_t)folded.sizes[1] * (uint64_t)folded.sizes[0]);
        ep_move_entry(folded.sizes, 0, folded.rank - 1);
    }
    return ep_reshaped_at(tensors, step, entry, &folded, &tensor) ? tensor : (lw_tensor){0};
}

static OrtStatus *status_of(const ep_step *step, lw_status status, const lw_error *error) {
    return status == LW_OK ? NULL : ep_fail(ORT_INVALID_ARGUMENT, "%s: %s", step->name, error->message);
}

OrtStatus *ep_run_prepared(const ep_step *step, const lw_instruction_call *call) {
    lw_error error;
    return status_of(
        step,
        lw_run_prepared(call->context, call->prepared, call->buffers, (size_t)step->values.count + 1, &error),
        &error);
}

OrtStatus *ep_execute(const ep_step *step, const lw_instruction_call *call, const void *block, size_t bytes) {
    lw_context context = *call->context;
    lw_error error;
    context.scratch = NULL;
    context.scratch_bytes = 0;
    return status_of(step, lw_execute(&context, block, bytes, &error), &error);
}

OrtStatus *ep_infer_like_input(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    for (int i = step->values.first_result; i < step->values.count; i++)
        if (ep_has_entry(step, i))
            ep_copy_shape(&shapes[step->values.at[i]], ep_shape_at(tensors, step, 0));
    return NULL;
}
