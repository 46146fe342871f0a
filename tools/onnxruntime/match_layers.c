/* Convolutions and matrix products. */
#include "match.h"

#include <math.h>
#include <stdlib.h>

typedef struct layer_shape {
    int weights_axis;  /* Where the weights have their output channels. */
    int64_t channels;  /* How many, or NONE. */
    int64_t terms;     /* In each sum, or NONE. */
    int result_rank;   /* At least. */
    int trailing_axes; /* The result's, after its channels. */
} layer_shape;

/* Whether a value broadcasts along the result's channels alone. */
static bool lies_along_channels(const ep_match *match, int index, const layer_shape *layer) {
    const ep_shape *shape = &ep_value_of(match, index)->shape;
    if (shape->rank == NONE || shape->rank > layer->result_rank)
        return false;
    for (int i = 0; i < shape->rank; i++)
        if (shape->sizes[i] != 1 &&
            (i != shape->rank - 1 - layer->trailing_axes || shape->sizes[i] != layer->channels))
            return false;
    return true;
}

static bool has_one_for_each_channel(ep_match *match, int index, uint32_t dtype, const layer_shape *layer) {
    const ep_value *value = ep_value_of(match, index);
    return value->dtype == dtype && layer->channels > 0 &&
           ep_element_count(&value->shape) == layer->channels &&
           value->constant == !!ep_constant(match->graph, index);
}

static int other_input(const ep_node *node, int value) {
    return ep_input(node, ep_input(node, 0) == value);
}

/* Dynamic quantization leaves Cast(sums) * (input's scale * weights' scales) + bias, which is what a float
 * output is, to the bit. It takes nothing unless all up to the bias is there. */
static void take_rescaling(ep_match *match, const layer_shape *layer) {
    ep_graph *graph = match->graph;
    ep_node *cast = ep_only_reader(graph, match->y.value, "Cast");
    ep_node *rescale = cast ? ep_only_reader(graph, ep_output(cast, 0), "Mul") : NULL;
    if (!rescale || ep_value_of(match, ep_output(cast, 0))->dtype != LW_FP32)
        return;
    const int factor = other_input(rescale, ep_output(cast, 0));
    ep_node *product = ep_producer(graph, factor, "Mul");
    if (!product || !ep_only_reader(graph, factor, "Mul") || product->unit != NONE || rescale->unit != NONE)
        return;
    const int weights_scale = ep_input(product, ep_value_of(match, ep_input(product, 1))->constant);
    const int input_scale = other_input(product, weights_scale);
    /* A scale from elsewhere could be any number. */
    if (!ep_constant(graph, weights_scale) || !lies_along_channels(match, weights_scale, layer) ||
        (match->choosing && !ep_producer(graph, input_scale, "DynamicQuantizeLinear")) ||
        ep_element_count(&ep_value_of(match, input_scale)->shape) != 1)
        return;
    ep_take(match, cast);
    ep_take(match, product);
    ep_take(match, rescale);
    match->a.scale = input_scale;
    match->b.scale = weights_scale;
    match->y.value = ep_output(rescale, 0);

    ep_node *add = ep_only_reader(graph, match->y.value, "Add");
    const int bias = add ? other_input(add, match->y.value) : NONE;
    if (ep_constant(graph, bias) && has_one_for_each_channel(match, bias, LW_FP32, layer) &&
        lies_along_channels(match, bias, layer) && ep_take(match, add)) {
        match->bias.value = bias;
        match->y.value = ep_output(add, 0);
    }
}

static float weights_scale(const ep_step *step, int64_t channel) {
    return step->b.scales ? step->b.scales[channel] : step->b.scale;
}

/* A dequantized bias can be added to the sums only if it is in their units. */
static bool is_in_units_of_sums(ep_match *match, const ep_step *step, int64_t channels) {
    const ep_source *bias = &match->bias;
    const float *scales = ep_constant(match->graph, bias->scale);
    const int32_t *zeros = ep_constant(match->graph, bias->zero_point);
    const int64_t count = ep_element_count(&ep_value_of(match, bias->scale)->shape);
    if (!scales || (count != 1 && count != channels) || step->a.scale_value != NONE ||
        step->b.scale_value != NONE)
        return false;
    if (bias->zero_point != NONE &&
        (!zeros || ep_element_count(&ep_value_of(match, bias->zero_point)->shape) != count))
        return false;
    for (int64_t i = 0; i < channels; i++) {
        const float unit = step->a.scale * weights_scale(step, i);
        if (!(fabsf(scales[i % count] - unit) <= unit * 1e-5F) || (zeros && zeros[i % count]))
            return false;
    }
    return true;
}

/* The greatest |value - zero point| of a channel. */
static int64_t reach(const ep_match *match, const ep_operand *operand, int64_t channel) {
    int32_t zero = operand->zero_point;
    if (operand->scales)
        zero = operand->zero_points ? operand->zero_points[channel] : 0;
    zero += ep_value_of(match, operand->value)->dtype == LW_INT8 ? 128 : 0;
    if (operand->zero_point_value != NONE)
        return 255;
    return zero > 127 ? zero : 255 - zero;
}

/* The checks that lw_query leaves for later, because they read scales and zero points. */
static bool has_results_in_range(const ep_match *match, const ep_step *step, const layer_shape *layer) {
    for (int64_t i = 0; i < (step->b.scales ? layer->channels : 1); i++) {
        const float unit = step->a.scale * weights_scale(step, i);
        if (!isfinite(step->y.quantized ? unit / step->y.scale : unit) ||
            layer->terms > INT32_MAX / (reach(match, &step->a, 0) * reach(match, &step->b, i)))
            return false;
    }
    return true;
}

static bool bind_layer(ep_match *match, ep_step *step, const layer_shape *layer, uint32_t bias_dtype) {
    if (ep_value_of(match, match->y.value)->dtype == LW_INT32) {
        take_rescaling(match, layer);
        bias_dtype = LW_FP32;
    }
    if (!ep_bind(match, &match->a, NONE, &step->a) ||
        !ep_bind(match, &match->b, layer->weights_axis, &step->b))
        return false;
    const uint32_t dtype = ep_value_of(match, match->y.value)->dtype;
    step->y.value = match->y.value;
    if (match->y.scale != NONE ? !ep_bind_result(match, step) : dtype != LW_INT32 && dtype != LW_FP32)
        return false;
    step->bias = match->bias.value;
    if (step->bias != NONE && (!has_one_for_each_channel(match, step->bias, bias_dtype, layer) ||
                               (match->qdq && !is_in_units_of_sums(match, step, layer->channels))))
        return false;
    return has_results_in_range(match, step, layer) && ep_is_supported(match, step);
}

bool ep_match_conv(ep_match *match) {
    ep_step *step = ep_add_step(match, (ep_kind)match->function);
    const ep_shape *weights = &ep_value_of(match, match->b.value)->shape;
    const int64_t count = ep_element_count(weights), groups = ep_int(match->node, "group", 1);
    const bool transposed = step->kind == EP_TRANSPOSED_CONV;
    if (count <= 0 || weights->rank < 3 || groups < 1 || groups > INT32_MAX ||
        !ep_read_window(match->node, weights->rank - 2, &step->window))
        return false;
    if (transposed &&
        (groups != 1 || step->window.padding != EP_PAD_GIVEN || ep_has(match->node, "output_shape")))
        return false;
    step->groups = (uint32_t)groups;
    for (int i = 0; i < step->window.axes; i++) {
        if (weights->sizes[2 + i] > INT32_MAX ||
            (step->window.kernel[i] && step->window.kernel[i] != weights->sizes[2 + i]))
            return false;
        step->window.kernel[i] = (uint32_t)weights->sizes[2 + i];
    }
    const int64_t channels = weights->sizes[transposed];
    const layer_shape layer = {transposed, channels, count / channels, weights->rank, step->window.axes};
    return bind_layer(match, step, &layer, LW_INT32);
}

/* An array of several rows, such as scales for each matrix of a batch, is not one for each column. */
static bool is_a_row(const ep_match *match, int index, const layer_shape *layer) {
    return index == NONE || lies_along_channels(match, index, layer);
}

static bool bind_product(ep_match *match, ep_step *step, uint32_t bias_dtype) {
    const ep_shape *weights = &ep_value_of(match, match->b.value)->shape;
    if (weights->rank < 2)
        return false;
    const int axis = weights->rank - 1 - step->transpose_b,
              rank = ep_value_of(match, match->a.value)->shape.rank;
    const layer_shape layer = {axis, weights->sizes[axis],
                               weights->sizes[weights->rank - 2 + step->transpose_b], rank > 1 ? rank : 1, 0};
    layer_shape any_rank = layer;
    any_rank.result_rank = LW_MAX_RANK;
    return is_a_row(match, match->b.scale, &any_rank) && is_a_row(match, match->b.zero_point, &any_rank) &&
           is_a_row(match, match->bias.value, &any_rank) && bind_layer(match, step, &layer, bias_dtype);
}

bool ep_match_matmul(ep_match *match) {
    return bind_product(match, ep_add_step(match, EP_GEMM), LW_FP32);
}

bool ep_match_gemm(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_GEMM);
    step->transpose_a = ep_int(match->node, "transA", 0) != 0;
    step->transpose_b = ep_int(match->node, "transB", 0) != 0;
    return ep_float(match->node, "alpha", 1) == 1 && ep_float(match->node, "beta", 1) == 1 &&
           bind_product(match, step, LW_INT32);
}

static bool add_dynamic_quantize(ep_match *match, const ep_source *result) {
    ep_step *step = ep_add_step(match, EP_DYNAMIC_QUANTIZE);
    const ep_value *input = ep_value_of(match, match->a.value);
    step->a.value = match->a.value;
    return input->dtype == LW_FP32 && !input->constant && result->scale != NONE &&
           result->zero_point != NONE && ep_bind(match, result, NONE, &step->y);
}

bool ep_match_dynamic_quantize(ep_match *match) {
    const ep_source result = {match->y.value, ep_output(match->node, 1), ep_output(match->node, 2), 0};
    return add_dynamic_quantize(match, &result);
}

bool ep_match_dynamic_matmul(ep_match *match) {
    ep_graph *graph = match->graph;
    ep_source quantized = {.value = ep_add_value(graph, LW_UINT8, ep_value_of(match, match->a.value)->shape)};
    quantized.scale = ep_add_value(graph, LW_FP32, (ep_shape){0});
    quantized.zero_point = ep_add_value(graph, LW_UINT8, (ep_shape){0});
    if (!add_dynamic_quantize(match, &quantized))
        return false;
    match->a = quantized;
    return ep_match_matmul(match);
}
