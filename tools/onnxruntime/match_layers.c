/* Convolutions and matrix products. A QOperator node is always taken. A QDQ pattern is taken if a command is
 * likely to run it, and otherwise runs in floats. */
#include "float_steps.h"

#include <math.h>
#include <stdlib.h>

typedef struct layer_shape {
    int weights_axis;  /* Where the weights have their output channels, from the end if it is negative. */
    int64_t channels;  /* How many the model declares, or NONE. */
    int most_axes;     /* Of a value that is folded into the layer. */
    int trailing_axes; /* The result's, after its channels. */
} layer_shape;

static int64_t count_of(const ep_match *match, int value) {
    return ep_element_count(&ep_value_of(match, value)->shape);
}

/* Whether a constant broadcasts along the result's channels alone. Only constant weights are sure of their
 * number. */
static bool lies_along_channels(ep_match *match, int index, const layer_shape *layer) {
    if (!ep_constant(match->graph, index))
        return false;
    const ep_value *value = ep_value_of(match, index);
    const int64_t channels = ep_constant(match->graph, match->b.value) ? layer->channels : NONE;
    for (int i = 0; i < value->shape.rank; i++)
        if (value->shape.sizes[i] != 1 &&
            (i != value->shape.rank - 1 - layer->trailing_axes || value->shape.sizes[i] != channels))
            return false;
    return value->dtype == LW_FP32 && value->shape.rank <= layer->most_axes;
}

static bool are_scales(ep_match *match, int index) {
    const float *scales = ep_constant(match->graph, index);
    for (int64_t i = 0; i < count_of(match, index); i++)
        if (!(scales[i] >= 0 && isfinite(scales[i])))
            return false;
    return true;
}

static void fold(const ep_match *match, ep_step *step, int value, int *place) {
    const int rank = ep_value_of(match, value)->shape.rank;
    step->least_rank = rank > step->least_rank ? rank : step->least_rank;
    *place = value;
}

/* Dynamic quantization leaves Cast(sums) * (input's scale * weights' scales) + bias, which is what a float
 * output is, to the bit. It takes nothing unless all up to the bias is there. */
static void take_rescaling(ep_match *match, ep_step *step, const layer_shape *layer) {
    ep_graph *graph = match->graph;
    ep_node *cast = ep_only_reader(graph, match->y.value, "Cast");
    ep_node *rescale = cast ? ep_only_reader(graph, ep_output(cast, 0), "Mul") : NULL;
    if (!rescale || ep_value_of(match, ep_output(cast, 0))->dtype != LW_FP32)
        return;
    const int factor = ep_other_input(rescale, ep_output(cast, 0));
    ep_node *product = ep_producer(graph, factor, "Mul");
    if (!product || !ep_only_reader(graph, factor, "Mul") || product->unit != NONE || rescale->unit != NONE ||
        cast->on_cpu || product->on_cpu || rescale->on_cpu)
        return;
    const int weights_scale = ep_input(product, ep_constant(graph, ep_input(product, 1)) != NULL);
    const int input_scale = ep_other_input(product, weights_scale);
    const ep_node *quantizer = ep_producer(graph, input_scale, "DynamicQuantizeLinear");
    /* A scale from elsewhere could have any shape. */
    if (!lies_along_channels(match, weights_scale, layer) || !are_scales(match, weights_scale) ||
        (match->choosing && !quantizer))
        return;
    ep_take(match, cast);
    ep_take(match, product);
    ep_take(match, rescale);
    match->a.scale = input_scale;
    fold(match, step, weights_scale, &match->b.scale);
    match->y.value = ep_output(rescale, 0);

    ep_node *add = ep_only_reader(graph, match->y.value, "Add");
    const int bias = add ? ep_other_input(add, match->y.value) : NONE;
    if (lies_along_channels(match, bias, layer) && count_of(match, bias) == layer->channels &&
        ep_take(match, add)) {
        fold(match, step, bias, &match->bias.value);
        match->y.value = ep_output(add, 0);
    }
}

/* A dequantized bias can be added to the sums only if it is in their units. */
static bool is_in_units_of_sums(ep_match *match, const ep_step *step, int64_t channels) {
    const ep_source *bias = &match->bias;
    const ep_value *values = ep_value_of(match, bias->value);
    const float *scales = ep_constant(match->graph, bias->scale),
                *weights = ep_constant(match->graph, match->b.scale);
    const float *input = ep_constant(match->graph, step->a.scale_value);
    const int32_t *zeros = ep_constant(match->graph, bias->zero_point);
    const int64_t count = count_of(match, bias->scale), weights_count = count_of(match, match->b.scale);
    if (values->dtype != LW_INT32 || channels < 1 || values->shape.rank < 1 ||
        count_of(match, bias->value) != channels || values->shape.sizes[values->shape.rank - 1] != channels)
        return false;
    if (!scales || !weights || !input || ep_value_of(match, bias->scale)->dtype != LW_FP32 || bias->block ||
        (count != 1 && count != channels) ||
        (bias->zero_point != NONE && (!zeros || count_of(match, bias->zero_point) != count)))
        return false;
    for (int64_t i = 0; i < channels; i++) {
        const float unit = *input * weights[i % weights_count];
        if (!(fabsf(scales[i % count] - unit) <= unit * 1e-5F) || (zeros && zeros[i % count]))
            return false;
    }
    return true;
}

/* QDQ weights have one pair, or one for each output channel. */
static bool has_plain_weights(ep_match *match, const ep_step *step, const layer_shape *layer) {
    const ep_source *source = &match->b;
    const ep_value *weights = ep_value_of(match, source->value), *scale = ep_value_of(match, source->scale);
    const int rank = weights->shape.rank, axis = ep_resolve_axis(source->axis, rank);
    if (source->block || scale->dtype != LW_FP32 ||
        (scale->constant && !step->b.fixed &&
         (source->zero_point == NONE || ep_value_of(match, source->zero_point)->constant)))
        return false;
    if (count_of(match, source->scale) == 1)
        return source->zero_point == NONE || count_of(match, source->zero_point) == 1;
    /* Which axis of a stack of matrices is the last depends on its rank, which only a model's inputs are sure
     * of. */
    if (match->choosing && layer->weights_axis < 0 && source->axis >= 0 && weights->producer != NONE)
        return false;
    return rank > 1 && axis == ep_resolve_axis(layer->weights_axis, rank) && layer->channels > 0 &&
           count_of(match, source->scale) == layer->channels;
}

/* The library checks this only when it reads the scales. */
static bool has_finite_ratios(const ep_match *match, const ep_step *step) {
    const int64_t count =
        step->b.scales && step->b.scale_value != NONE ? count_of(match, step->b.scale_value) : 1;
    for (int64_t i = 0; i < count; i++) {
        const float unit = step->a.scale * (step->b.scales ? step->b.scales[i] : step->b.scale);
        if (!isfinite(step->y.quantized ? unit / step->y.scale : unit))
            return false;
    }
    return true;
}

bool ep_can_pack(ep_match *match, const ep_step *step) {
    const ep_value *weights = ep_value_of(match, step->b.value);
    ep_command command;
    size_t bytes = 0;
    return (ep_constant(match->graph, step->b.value) || weights->withheld) &&
           ep_describe_example(match->graph, step, weights->data, &command, &bytes) &&
           (step->kind != EP_TRANSPOSED_CONV || !ep_is_deep(step, &weights->shape));
}

static bool bind_layer(ep_match *match, ep_step *step, const layer_shape *layer) {
    if (ep_value_of(match, match->y.value)->dtype == LW_INT32)
        take_rescaling(match, step, layer);
    const uint32_t dtype = ep_value_of(match, match->y.value)->dtype;
    step->y.value = match->y.value;
    step->y.scale_value = match->y.scale;
    step->bias = match->bias.value;
    if (!ep_bind_single(match, &match->a, &step->a) ||
        (ep_is_8_bit(dtype) ? !ep_bind_result(match, step) : dtype != LW_INT32 && dtype != LW_FP32))
        return false;
    match->b.may_be_pruned = true;
    if (!ep_bind(match, &match->b, &step->b))
        return false;
    step->a.factor = ep_float(match->node, "alpha", 1);
    step->a.fixed &= step->a.factor == 1 && has_finite_ratios(match, step);
    step->packs = ep_can_pack(match, step);
    if (!match->qdq)
        return step->bias == NONE || ep_value_of(match, step->bias)->dtype != LW_ABSENT;
    const ep_value *weights = ep_value_of(match, step->b.value);
    /* Empty weights need no packing, and ONNX Runtime's float convolution can hang on them. */
    const bool should_pack =
        step->kind == EP_TRANSPOSED_CONV || (weights->constant && count_of(match, step->b.value) > 0 &&
                                             (step->kind == EP_CONV || weights->shape.rank == 2));
    return (step->y.quantized || match->y.scale == NONE) && (step->packs || !should_pack) &&
           has_plain_weights(match, step, layer) &&
           (step->bias == NONE || is_in_units_of_sums(match, step, layer->channels));
}

static int64_t size_on(const ep_shape *shape, int axis) {
    const int found = shape->rank > 1 ? ep_resolve_axis(axis, shape->rank) : NONE;
    return found == NONE ? NONE : shape->sizes[found];
}

/* Weights [C, M / groups, taps] as those of a convolution, [M, C / groups, taps], with the taps reversed. */
static int turn_weights(ep_match *match, int64_t groups) {
    const ep_value old = *ep_value_of(match, match->b.value);
    const int64_t count = ep_element_count(&old.shape), inputs = old.shape.sizes[0] / groups,
                  outputs = old.shape.sizes[1], taps = count / (groups * inputs * outputs);
    uint8_t *turned = ep_allocate(match->graph, (size_t)count, 1);
    for (int64_t i = 0; turned && i < count; i++) {
        const int64_t input = i / taps % inputs, output = i / taps / inputs;
        turned[i] = ((const uint8_t *)
                         old.data)[((output / outputs * inputs + input) * outputs + output % outputs) * taps +
                                   taps - 1 - i % taps];
    }
    const int index = ep_add_value(match->graph, old.dtype, old.shape);
    ep_value *value = &match->graph->values[index];
    value->shape.sizes[0] = groups * outputs;
    value->shape.sizes[1] = inputs;
    value->constant = turned != NULL;
    value->data = turned;
    return index;
}

/* The library's transposed convolution has no groups. This spreads the input out by the strides, so that an
 * ordinary convolution does the same. */
static bool spread_input(ep_match *match, int64_t groups, ep_window *window) {
    const ep_value *weights = ep_value_of(match, match->b.value);
    const int64_t *sizes = weights->shape.sizes;
    const int axes = weights->shape.rank - 2;
    ep_operand input;
    if (!ep_constant(match->graph, match->b.value) || !ep_is_8_bit(weights->dtype) || axes < 1 ||
        count_of(match, match->b.value) < 1 || sizes[0] % groups ||
        !ep_bind_fixed(match, &match->a, &input) ||
        (count_of(match, match->b.scale) != 1 && (sizes[0] != groups || sizes[1] != 1)))
        return false;
    int64_t *entries = ep_allocate(match->graph, (size_t)axes, 3 * sizeof *entries);
    if (!entries)
        return false;
    int64_t *before = entries + axes, *after = before + axes;
    for (int i = 0; i < axes; i++) {
        const int64_t reach = ep_entry(window->dilations, i, 1) * (sizes[2 + i] - 1);
        entries[i] = ep_entry(window->strides, i, 1);
        before[i] = reach - ep_entry(window->pads, i, 0);
        after[i] = reach - ep_entry(window->pads, axes + i, 0) + ep_entry(window->output_padding, i, 0);
    }
    ep_step *step = ep_add_step(match, EP_RESAMPLE);
    step->function = EP_SPREAD;
    step->fill = (uint8_t)input.zero_point;
    step->lists[0] = (ep_list){entries, axes};
    step->lists[1] = (ep_list){before, axes};
    step->lists[2] = (ep_list){after, axes};
    step->a = ep_bytes(input.value);
    match->a.value = ep_add_bytes(match, input.value);
    step->y = ep_bytes(match->a.value);
    match->b.value = turn_weights(match, groups);
    *window = (ep_window){.first_axis = 2, .kernel = window->kernel, .dilations = window->dilations};
    return true;
}

bool ep_match_conv(ep_match *match) {
    const int64_t groups = ep_int(match->node, "group", 1);
    const bool transposed = match->function == EP_TRANSPOSED_CONV && groups == 1;
    ep_window window;
    if (groups < 1 || groups > INT32_MAX || !ep_read_window(match, &window))
        return false;
    if (match->function == EP_TRANSPOSED_CONV &&
        (window.padding != EP_PAD_GIVEN || ep_has(match->node, "output_shape") ||
         (groups > 1 && !spread_input(match, groups, &window))))
        return false;
    const ep_shape *weights = &ep_value_of(match, match->b.value)->shape;
    ep_step *step = ep_add_step(match, transposed ? EP_TRANSPOSED_CONV : EP_CONV);
    step->window = window;
    step->groups = (uint32_t)groups;
    const int axes = ep_constant(match->graph, match->b.value) ? weights->rank : 3;
    return bind_layer(match, step, &(layer_shape){transposed, size_on(weights, transposed), axes, axes - 2});
}

static bool bind_product(ep_match *match, ep_step *step, int weights_axis) {
    const int64_t channels = size_on(&ep_value_of(match, match->b.value)->shape, weights_axis);
    return bind_layer(match, step, &(layer_shape){weights_axis, channels, LW_MAX_RANK, 0});
}

bool ep_match_matmul(ep_match *match) {
    return bind_product(match, ep_add_step(match, EP_GEMM), -1);
}

bool ep_match_gemm(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_GEMM);
    step->transpose_a = ep_int(match->node, "transA", 0) != 0;
    step->transpose_b = ep_int(match->node, "transB", 0) != 0;
    return (!match->qdq ||
            (ep_float(match->node, "alpha", 1) == 1 && ep_float(match->node, "beta", 1) == 1)) &&
           bind_product(match, step, !step->transpose_b);
}

static bool add_dynamic_quantize(ep_match *match, const ep_source *result) {
    ep_step *step = ep_add_step(match, EP_DYNAMIC_QUANTIZE);
    step->a.value = match->a.value;
    return ep_value_of(match, match->a.value)->dtype == LW_FP32 && result->scale != NONE &&
           result->zero_point != NONE && ep_bind(match, result, &step->y);
}

bool ep_match_dynamic_quantize(ep_match *match) {
    const ep_source result = {match->y.value, ep_output(match->node, 1), ep_output(match->node, 2),
                              .axis = EP_IMPLIED_AXIS};
    return add_dynamic_quantize(match, &result);
}

bool ep_match_dynamic_matmul(ep_match *match) {
    ep_graph *graph = match->graph;
    ep_source quantized = {.value = ep_add_value(graph, LW_UINT8, ep_value_of(match, match->a.value)->shape),
                           .axis = EP_IMPLIED_AXIS};
    quantized.scale = ep_add_value(graph, LW_FP32, (ep_shape){0});
    quantized.zero_point = ep_add_value(graph, LW_UINT8, (ep_shape){0});
    if (!add_dynamic_quantize(match, &quantized))
        return false;
    match->a = quantized;
    return ep_match_matmul(match);
}
