#include "view.h"

#include <string.h>

bool ep_convert_now(lw_tensor from, lw_tensor to) {
    const lw_convert_command convert = lw_make_convert(&from, &to);
    return lw_execute(NULL, &convert, sizeof convert, NULL) == LW_OK;
}

float ep_float_at(uint32_t dtype, const void *data, int64_t index) {
    float value = 0;
    if (dtype == LW_FP32)
        return ((const float *)data)[index];
    ep_convert_now(lw_vector(dtype, (const uint16_t *)data + index, 1), lw_vector(LW_FP32, &value, 1));
    return value;
}

static void set_dense_strides(ep_view *view) {
    int64_t stride = ep_element_count(&view->shape) > 0 ? (int64_t)ep_dtype_bytes(view->dtype) : 0;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        view->strides[i] = stride;
        stride *= view->shape.sizes[i];
    }
}

/* Sets all but the strides. The room past the rank is left as it is, since clearing that would take longer.
 */
static void start_view(ep_view *view, uint32_t dtype, const void *data, const ep_shape *shape) {
    view->data = (uint8_t *)data;
    view->dtype = dtype;
    view->block = view->block_axis = 0;
    ep_copy_shape(&view->shape, shape);
}

ep_view ep_dense_view(uint32_t dtype, const void *data, const ep_shape *shape) {
    ep_view view = {0};
    start_view(&view, dtype, data, shape);
    set_dense_strides(&view);
    return view;
}

void ep_set_view(ep_view *view, const ep_tensors *tensors, int value) {
    const ep_value *found = &tensors->graph->values[value];
    const int rank = tensors->shapes[value].rank;
    start_view(view, found->dtype, tensors->data ? tensors->data[value] : NULL, &tensors->shapes[value]);
    if (tensors->layouts && tensors->layouts[value].strided) {
        memcpy(view->strides, tensors->layouts[value].strides, sizeof tensors->layouts->strides);
    } else if (found->channels_last && rank > 2) {
        ep_move_entry(view->shape.sizes, 1, rank - 1);
        set_dense_strides(view);
        ep_move_view_axis(view, rank - 1, 1);
    } else {
        set_dense_strides(view);
    }
}

ep_view ep_view_of(const ep_tensors *tensors, int value) {
    ep_view view = {0};
    ep_set_view(&view, tensors, value);
    return view;
}

void ep_insert_view_axis(ep_view *view, int at) {
    ep_insert_entry(view->strides, view->shape.rank, at, 0);
    ep_insert_entry(view->shape.sizes, view->shape.rank++, at, 1);
}

void ep_move_view_axis(ep_view *view, int from, int to) {
    ep_move_entry(view->shape.sizes, from, to);
    ep_move_entry(view->strides, from, to);
}

bool ep_broadcast_view(ep_view *view, const ep_shape *shape, int kept) {
    for (; view->shape.rank > shape->rank && view->shape.sizes[0] == 1; view->shape.rank--)
        ep_move_view_axis(view, 0, view->shape.rank - 1);
    while (view->shape.rank < shape->rank)
        ep_insert_view_axis(view, 0);
    for (int i = 0; i < shape->rank - kept; i++) {
        const int64_t block = view->block && i == view->block_axis ? view->block : 1, size = shape->sizes[i];
        if (view->shape.sizes[i] == 1)
            view->strides[i] = 0;
        else if (view->shape.sizes[i] != (block == 1 ? size : size / block + (size % block > 0)))
            return false;
        view->shape.sizes[i] = size;
    }
    return view->shape.rank == shape->rank;
}

uint8_t *ep_address(const ep_view *view, const int64_t *index, int axes) {
    int64_t offset = 0;
    for (int i = 0; i < axes; i++)
        offset +=
            (view->block && i == view->block_axis ? index[i] / view->block : index[i]) * view->strides[i];
    return view->data + offset;
}

double ep_load(uint32_t dtype, const uint8_t *at) {
    switch (dtype) {
    case LW_UINT8:
    case LW_INT8:
        return ep_integer_at(dtype, at, 0);
    case LW_INT32:
        return *(const int32_t *)at;
    case LW_FP64:
        return *(const double *)at;
    default:
        return ep_float_at(dtype, at, 0);
    }
}

static void store(uint32_t dtype, uint8_t *at, double value) {
    const float narrow = (float)value;
    if (ep_is_8_bit(dtype))
        *at = (uint8_t)(int32_t)value;
    else if (dtype == LW_INT32)
        *(int32_t *)at = (int32_t)value;
    else if (dtype == LW_FP32)
        *(float *)at = narrow;
    else
        ep_convert_now(lw_vector(LW_FP32, &narrow, 1), lw_vector(dtype, at, 1));
}

bool ep_next_index(int64_t *index, const int64_t *sizes, int axes) {
    for (int i = axes - 1; i >= 0; i--) {
        if (++index[i] < sizes[i])
            return true;
        index[i] = 0;
    }
    return false;
}

void ep_map(const ep_view *inputs, int count, const ep_view *output, ep_formula formula, const void *detail) {
    const int last = output->shape.rank ? output->shape.rank - 1 : 0;
    const int64_t columns = output->shape.rank ? output->shape.sizes[last] : 1;
    int64_t row[EP_MAX_RANK] = {0};
    if (ep_element_count(&output->shape) == 0)
        return;
    do {
        /* Inputs that stay the same along a row are read once. */
        const uint8_t *starts[EP_MOST_INPUTS];
        double values[EP_MOST_INPUTS];
        int varying[EP_MOST_INPUTS], varying_count = 0;
        for (int i = 0; i < count; i++) {
            starts[i] = ep_address(&inputs[i], row, last);
            values[i] = ep_load(inputs[i].dtype, starts[i]);
            if (inputs[i].strides[last])
                varying[varying_count++] = i;
        }
        uint8_t *to = ep_address(output, row, last);
        for (int64_t column = 0; column < columns; column++) {
            for (int i = 0; i < varying_count; i++) {
                const ep_view *input = &inputs[varying[i]];
                const int64_t entry =
                    input->block && input->block_axis == last ? column / input->block : column;
                values[varying[i]] = ep_load(input->dtype, starts[varying[i]] + entry * input->strides[last]);
            }
            store(output->dtype, to + column * output->strides[last], formula(detail, values));
        }
    } while (ep_next_index(row, output->shape.sizes, last));
}
