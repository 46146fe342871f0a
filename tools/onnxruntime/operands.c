/* What several patterns read: quantization, clamps and windows. */
#include "match.h"

#include <math.h>
#include <string.h>

static bool is_scale(float scale) {
    return scale > 0 && isfinite(scale);
}

/* The elements that the model declares, or NONE. */
static int64_t count_of(const ep_match *match, int parameter) {
    return parameter == NONE ? 1 : ep_element_count(&ep_value_of(match, parameter)->shape);
}

bool ep_is_plain_pair(ep_match *match, const ep_source *source) {
    const float *scale = ep_constant(match->graph, source->scale);
    return !source->block && count_of(match, source->scale) == 1 &&
           count_of(match, source->zero_point) == 1 &&
           (source->scale == NONE || ep_value_of(match, source->scale)->dtype == LW_FP32) &&
           (!scale || is_scale(*scale));
}

/* Copies constant pairs, unless a command would refuse them. */
static void fix_pairs(ep_match *match, const ep_source *source, ep_operand *operand) {
    const uint32_t dtype = ep_value_of(match, source->value)->dtype;
    const void *scales = ep_constant(match->graph, source->scale),
               *zeros = ep_constant(match->graph, source->zero_point);
    const int64_t scale_count = count_of(match, source->scale),
                  zero_count = count_of(match, source->zero_point);
    const int64_t count = scale_count > zero_count ? scale_count : zero_count;
    if ((!scales && source->scale != NONE) || (!zeros && source->zero_point != NONE) || source->block ||
        count < 1 || (scale_count != 1 && scale_count != count) || (zero_count != 1 && zero_count != count))
        return;
    float *all_scales = count > 1 ? ep_allocate(match->graph, (size_t)count, sizeof(float)) : &operand->scale;
    int32_t *all_zeros =
        count > 1 ? ep_allocate(match->graph, (size_t)count, sizeof(int32_t)) : &operand->zero_point;
    bool any_zero_point = false;
    if (!all_scales || !all_zeros)
        return;
    for (int64_t i = 0; i < count; i++) {
        all_scales[i] =
            scales ? ep_float_at(ep_value_of(match, source->scale)->dtype, scales, i % scale_count) : 1;

        all_zeros[i] = zeros ? ep_integer_at(dtype, zeros, i % zero_count) : 0;
        any_zero_point |= all_zeros[i] != 0;
        if (!is_scale(all_scales[i]) && !(source->may_be_pruned && all_scales[i] == 0))
            return;
    }
    operand->fixed = true;
    operand->scales = count > 1 ? all_scales : NULL;
    operand->zero_points = count > 1 && any_zero_point ? all_zeros : NULL;
}

bool ep_bind(ep_match *match, const ep_source *source, ep_operand *operand) {
    if (source->value == NONE)
        return false;
    const uint32_t dtype = ep_value_of(match, source->value)->dtype;
    if (!ep_is_8_bit(dtype) ||
        (source->scale != NONE && !ep_is_float(ep_value_of(match, source->scale)->dtype)) ||
        (source->zero_point != NONE && ep_value_of(match, source->zero_point)->dtype != dtype))
        return false;
    *operand = (ep_operand){source->value, source->scale, source->zero_point, source->axis,
                            source->block, .factor = 1,   .quantized = true,  .scale = 1};
    fix_pairs(match, source, operand);
    return true;
}

bool ep_bind_single(ep_match *match, const ep_source *source, ep_operand *operand) {
    return (!match->qdq || ep_is_plain_pair(match, source)) && ep_bind(match, source, operand);
}

bool ep_bind_fixed(ep_match *match, const ep_source *source, ep_operand *operand) {
    return ep_is_plain_pair(match, source) && ep_bind(match, source, operand) && operand->fixed;
}

int ep_add_bytes(ep_match *match, int like) {
    return ep_add_value(match->graph, ep_value_of(match, like)->dtype, (ep_shape){.rank = NONE});
}

bool ep_requantize(ep_match *match, ep_operand *operand, const ep_operand *like) {
    ep_graph *graph = match->graph;
    if (operand->scale == like->scale && operand->zero_point == like->zero_point &&
        graph->values[operand->value].dtype == graph->values[like->value].dtype)
        return true;
    uint8_t bytes[LW_TABLE_BYTES], *table = ep_allocate(graph, LW_TABLE_BYTES, 1);
    for (int i = 0; i < LW_TABLE_BYTES; i++)
        bytes[i] = (uint8_t)i;
    if (!table || !ep_convert_now(ep_small_tensor(graph, operand, bytes, LW_TABLE_BYTES),
                                  ep_small_tensor(graph, like, table, LW_TABLE_BYTES)))
        return false;
    ep_step *step = ep_add_step(match, EP_TABLE);
    step->table = table;
    step->a = ep_bytes(operand->value);
    step->y =
        ep_bytes(ep_add_value(graph, graph->values[like->value].dtype, graph->values[operand->value].shape));
    *operand = *like;
    operand->value = step->y.value;
    return true;
}

bool ep_has_clamp(const ep_match *match) {
    return match->min != -INFINITY || match->max != INFINITY;
}

lw_tensor ep_small_tensor(const ep_graph *graph, const ep_operand *operand, void *data, int64_t count) {
    lw_tensor tensor = lw_vector(graph->values[operand->value].dtype, data, count);
    lw_set_scale(&tensor, operand->scale, operand->zero_point);
    return tensor;
}

/* Quantizing never changes the order of two numbers, so clamping before it equals clamping after it. */
bool ep_bind_result(ep_match *match, ep_step *step) {
    if (!ep_bind_single(match, &match->y, &step->y))
        return false;
    if (!ep_has_clamp(match))
        return true;
    const float real[2] = {match->min, match->max};
    uint8_t stored[2] = {0};
    const lw_tensor bounds = ep_small_tensor(match->graph, &step->y, stored, 2);
    if (!ep_has_one_fixed_pair(&step->y) || !ep_convert_now(lw_vector(LW_FP32, real, 2), bounds))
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
        if (value != NONE && (!constant || graph->values[value].dtype != LW_FP32 ||
                              ep_element_count(&graph->values[value].shape) != 1))
            return false;
        bounds[i] = constant ? *constant : bounds[i];
    }
    *min = bounds[0];
    *max = bounds[1];
    return *min <= *max;
}

bool ep_read_window(ep_match *match, ep_window *window) {
    ep_graph *graph = match->graph;
    const ep_node *node = match->node;
    *window =
        (ep_window){.first_axis = ep_int(node, "channels_last", strcmp(node->op, "NhwcMaxPool") == 0) ? 1 : 2,
                    .round_up = ep_int(node, "ceil_mode", 0) != 0};
    if (!ep_ints(graph, node, "kernel_shape", 1, &window->kernel) ||
        !ep_ints(graph, node, "strides", 1, &window->strides) ||
        !ep_ints(graph, node, "dilations", 1, &window->dilations) ||
        !ep_ints(graph, node, "output_padding", 0, &window->output_padding))
        return false;
    if (ep_text_is(node, "auto_pad", "") || ep_text_is(node, "auto_pad", "NOTSET"))
        return ep_ints(graph, node, "pads", -INT32_MAX, &window->pads) && window->pads.count % 2 == 0;
    if (ep_text_is(node, "auto_pad", "SAME_UPPER"))
        window->padding = EP_PAD_SAME_UPPER;
    else if (ep_text_is(node, "auto_pad", "SAME_LOWER"))
        window->padding = EP_PAD_SAME_LOWER;
    return window->padding != EP_PAD_GIVEN || ep_text_is(node, "auto_pad", "VALID");
}
