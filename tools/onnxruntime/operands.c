/* What several patterns read: quantization, clamps and windows. Whatever the library would refuse in a
 * constant fails the match here, so that ONNX Runtime keeps the node. */
#include "match.h"

#include <math.h>
#include <string.h>

static bool is_scale(float scale) {
    return scale > 0 && isfinite(scale);
}

/* A scale or zero point has this dtype, and one element or a row of them. */
static bool count_parameter(const ep_match *match, int index, uint32_t dtype, int64_t *count) {
    *count = 1;
    if (index == NONE)
        return true;
    const ep_value *value = ep_value_of(match, index);
    *count = ep_element_count(&value->shape);
    return value->dtype == dtype && *count > 0 && value->constant == !!ep_constant(match->graph, index) &&
           (*count == 1 || value->constant);
}

bool ep_bind(ep_match *match, const ep_source *source, int axis, ep_operand *operand) {
    int64_t scale_count = 0, zero_count = 0;
    if (source->value == NONE)
        return false;
    const ep_value *value = ep_value_of(match, source->value);
    if (!ep_is_8_bit(value->dtype) || value->constant != !!ep_constant(match->graph, source->value) ||
        !count_parameter(match, source->scale, LW_FP32, &scale_count) ||
        !count_parameter(match, source->zero_point, value->dtype, &zero_count))
        return false;
    const float *scales = ep_constant(match->graph, source->scale);
    const void *zeros = ep_constant(match->graph, source->zero_point);
    *operand = (ep_operand){.value = source->value,
                            .quantized = true,
                            .scale_value = scales ? NONE : source->scale,
                            .zero_point_value = zeros ? NONE : source->zero_point,
                            .scale = scales ? scales[0] : 1,
                            .zero_point = zeros ? ep_integer_at(value->dtype, zeros, 0) : 0,
                            .axis = axis};
    if (scale_count == 1 && zero_count == 1)
        return is_scale(operand->scale);

    if (axis < 0 || axis >= value->shape.rank || !ep_has_fixed_pair(operand))
        return false;
    const int64_t size = value->shape.sizes[axis];
    if ((source->axis != EP_IMPLIED_AXIS && source->axis != axis &&
         source->axis != axis - value->shape.rank) ||
        (scale_count != 1 && scale_count != size) || (zero_count != 1 && zero_count != size))
        return false;
    float *all_scales = ep_allocate(match->graph, (size_t)size, sizeof(float));
    int32_t *all_zeros = ep_allocate(match->graph, (size_t)size, sizeof(int32_t));
    if (!all_scales || !all_zeros)
        return false;
    for (int64_t i = 0; i < size; i++) {
        all_scales[i] = scales && scale_count > 1 ? scales[i] : operand->scale;
        all_zeros[i] = zeros && zero_count > 1 ? ep_integer_at(value->dtype, zeros, i) : operand->zero_point;
        if (all_zeros[i])
            operand->zero_points = all_zeros;
        if (!is_scale(all_scales[i]))
            return false;
    }
    operand->scales = all_scales;
    return true;
}

lw_tensor ep_small_tensor(const ep_graph *graph, const ep_operand *operand, void *data, int64_t count) {
    lw_tensor tensor = lw_vector(graph->values[operand->value].dtype, data, count);
    lw_set_scale(&tensor, operand->scale, operand->zero_point);
    return tensor;
}

bool ep_convert_now(lw_tensor from, lw_tensor to) {
    const lw_convert_command convert = lw_make_convert(&from, &to);
    return lw_execute(NULL, &convert, sizeof convert, NULL) == LW_OK;
}

/* Quantizing never changes the order of two numbers, so clamping before it equals clamping after it. */
bool ep_bind_result(ep_match *match, ep_step *step) {
    if (!ep_bind(match, &match->y, NONE, &step->y))
        return false;
    if (match->min == -INFINITY && match->max == INFINITY)
        return true;
    const float real[2] = {match->min, match->max};
    uint8_t stored[2] = {0};
    const lw_tensor bounds = ep_small_tensor(match->graph, &step->y, stored, 2);
    if (!ep_has_fixed_pair(&step->y) || !ep_convert_now(lw_vector(LW_FP32, real, 2), bounds))
        return false;
    step->params = (lw_requant_params){LW_REQUANT_FLOAT, LW_ACTIVATION_CLAMP,
                                       (float)ep_integer_at(bounds.dtype, stored, 0),
                                       (float)ep_integer_at(bounds.dtype, stored, 1)};
    return true;
}

bool ep_read_bounds(ep_graph *graph, const ep_node *node, float *min, float *max) {
    float bounds[2] = {ep_float(node, "min", strcmp(node->op, "Relu") == 0 ? 0 : -INFINITY),
                       ep_float(node, "max", INFINITY)};
    for (int i = 0; i < 2; i++) {
        const int value = ep_input(node, 1 + i);
        const float *constant = ep_constant(graph, value);
        if (value != NONE && (!constant || graph->values[value].dtype != LW_FP32))
            return false;
        bounds[i] = constant ? *constant : bounds[i];
    }
    *min = bounds[0];
    *max = bounds[1];
    return *min <= *max;
}

bool ep_read_window(const ep_node *node, int axes, ep_window *window) {
    *window =
        (ep_window){.axes = axes,
                    .first_axis = ep_int(node, "channels_last", strcmp(node->op, "NhwcMaxPool") == 0) ? 1 : 2,
                    .stride = {1, 1, 1},
                    .dilation = {1, 1, 1},
                    .round_up = ep_int(node, "ceil_mode", 0) != 0};
    if (axes < 0 || axes > LW_MAX_SPATIAL || !ep_ints(node, "kernel_shape", window->kernel, axes) ||
        !ep_ints(node, "strides", window->stride, axes) ||
        !ep_ints(node, "dilations", window->dilation, axes) ||
        !ep_ints(node, "output_padding", window->output_padding, axes))
        return false;
    for (int i = 0; i < axes; i++)
        if (window->stride[i] == 0 || window->dilation[i] == 0)
            return false;
    if (ep_text_is(node, "auto_pad", "") || ep_text_is(node, "auto_pad", "NOTSET"))
        return ep_ints(node, "pads", window->pads, 2 * axes);
    if (ep_text_is(node, "auto_pad", "SAME_UPPER"))
        window->padding = EP_PAD_SAME_UPPER;
    else if (ep_text_is(node, "auto_pad", "SAME_LOWER"))
        window->padding = EP_PAD_SAME_LOWER;
    return !window->round_up && (window->padding != EP_PAD_GIVEN || ep_text_is(node, "auto_pad", "VALID"));
}

bool ep_is_supported(ep_match *match, const ep_step *step) {
    ep_command command;
    lw_info info;
    return ep_succeeds(ep_describe_example(match->graph, match->slots, step, &command)) &&
           lw_query(NULL, &command.block, command.bytes, &info, NULL) == LW_OK;
}
