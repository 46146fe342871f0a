/* Products and convolutions of floats, with the bias, the clamps and the residual that follow them. */
#include "float_steps.h"

static ep_step *add_layer(ep_match *match, const ep_step_type *type, int a, int b, int bias, int y) {
    int values[EP_LAYER_PRODUCT + 1];
    for (int i = 0; i <= EP_LAYER_PRODUCT; i++)
        values[i] = NONE;
    values[EP_LAYER_BIAS] = bias;
    values[EP_ENTRY_A] = a;
    values[EP_ENTRY_B] = b;
    values[EP_ENTRY_Y] = y;
    ep_step *step = ep_add_typed_step(match, type, values, EP_ENTRY_Y, values + EP_ENTRY_Y, 2);
    step->function = 0;
    step->b = ep_bytes(NONE);
    step->any_strides = 1U << EP_ENTRY_A | 1U << EP_LAYER_RESIDUAL | 1U << EP_ENTRY_Y;
    return step;
}

/* Call it once the step has its window or its transpositions. */
static void choose_packing(ep_match *match, ep_step *step) {
    const ep_step layer = ep_plain_layer(step);
    step->packs = ep_can_pack(match, &layer);
    step->unread = step->packs ? 1U << EP_ENTRY_B : 0;
    step->any_strides |= step->packs || layer.kind == EP_CONV ? 0 : 1U << EP_ENTRY_B;
}

ep_step *ep_add_float_product(ep_match *match, int a, int b, int bias, int y) {
    ep_step *step = add_layer(match, &ep_float_product_type, a, b, bias, y);
    choose_packing(match, step);
    return step;
}

static void take_clamp(ep_match *match, int *value, lw_requant_params *params) {
    ep_node *clamp = ep_only_clamp(match->graph, *value);
    float min = 0, max = 0;
    if (!clamp || !ep_read_bounds(match->graph, clamp, &min, &max) || !ep_take(match, clamp))
        return;
    *params = (lw_requant_params){.activation = LW_ACTIVATION_CLAMP, min, max};
    *value = ep_output(clamp, 0);
}

/* Takes what the epilogue does, in its order. A Gemm may bring its own residual. */
static bool take_epilogue(ep_match *match, ep_step *step, int residual) {
    int *result = &step->values.at[EP_ENTRY_Y];
    if (residual == NONE) {
        take_clamp(match, result, &step->params);
        ep_node *add = ep_only_reader(match->graph, *result, "Add");
        residual = add ? ep_other_input(add, *result) : NONE;
        /* A constant is likely to repeat along the rows or the columns, which the epilogue is slow for. */
        if (!add || ep_value_of(match, residual)->constant || !ep_take(match, add))
            return true;
        *result = ep_output(add, 0);
    }
    step->values.at[EP_LAYER_RESIDUAL] = residual;
    step->values.at[EP_LAYER_PRODUCT] = ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    step->detail = ep_allocate(match->graph, 1, sizeof(lw_requant_params));
    if (step->detail)
        take_clamp(match, result, step->detail);
    return step->detail && ep_are_fp32(match, &residual, 1);
}

/* How many columns the result has for certain, or NONE. */
static int64_t columns_of(const ep_match *match, const ep_step *step) {
    const ep_value *weights = ep_value_of(match, step->values.at[EP_ENTRY_B]);
    return weights->constant && weights->shape.rank == 2 ? weights->shape.sizes[!step->transpose_b] : NONE;
}

/* BiasGelu and FastGelu bring the bias along. */
static void take_bias(ep_match *match, ep_step *step) {
    int *result = &step->values.at[EP_ENTRY_Y], *bias = &step->values.at[EP_LAYER_BIAS];
    const int64_t columns = columns_of(match, step);
    ep_node *exact = ep_only_reader(match->graph, *result, "BiasGelu"),
            *gelu = exact ? exact : ep_only_reader(match->graph, *result, "FastGelu");
    if (!gelu || columns == NONE || ep_vector_size(match, ep_input(gelu, 1)) != columns ||
        !ep_take(match, gelu)) {
        *bias = ep_take_bias(match, result, columns);
        return;
    }
    *bias = ep_input(gelu, 1);
    *result = ep_output(gelu, 0);
    step->function = exact ? LW_FUNCTION_GELU : LW_FUNCTION_GELU_TANH;
}

/* y = alpha * product + beta * c, where c may be NONE. */
static bool add_scaling(ep_match *match, int product, float alpha, int c, float beta) {
    if (c == NONE)
        return ep_add_scaled(match, product, alpha, match->y.value) != NONE;
    const int first = ep_add_scaled(match, product, alpha, NONE),
              second = ep_add_scaled(match, c, beta, NONE);
    return first != NONE && second != NONE &&
           ep_add_formula(match, "Add", EP_VALUES(first, second), match->y.value);
}

bool ep_match_float_product(ep_match *match) {
    const ep_node *node = match->node;
    const float alpha = ep_float(node, "alpha", 1), beta = ep_float(node, "beta", 1);
    const int a = ep_input(node, 0), b = ep_input(node, 1), c = beta == 0 ? NONE : ep_input(node, 2);
    if (b == NONE || !ep_are_fp32(match, EP_VALUES(a, b, c)) || ep_is_left_for_fusion(match) ||
        ep_int(node, "transBatchA", 0) || ep_int(node, "transBatchB", 0))
        return false;
    const bool scales = alpha != 1 || (beta != 1 && c != NONE);
    const int product =
        scales ? ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE}) : match->y.value;
    ep_step *step = add_layer(match, &ep_float_product_type, a, b, NONE, product);
    step->transpose_a = ep_int(node, "transA", 0) != 0;
    step->transpose_b = ep_int(node, "transB", 0) != 0;
    step->least_rank = strcmp(node->op, "Gemm") == 0 ? 2 : 0;
    choose_packing(match, step);
    /* Weights that are not packed would be transposed in every run. */
    step->is_light = step->least_rank && !step->packs && step->transpose_b;
    if (scales)
        return add_scaling(match, product, alpha, c, beta);
    if (c == NONE)
        take_bias(match, step);
    else if (columns_of(match, step) == NONE || ep_vector_size(match, c) != columns_of(match, step))
        return take_epilogue(match, step, c);
    else
        step->values.at[EP_LAYER_BIAS] = c;
    /* A product of two activations keeps its own result, whose shape a shortcut may need. */
    return step->function || !step->packs || take_epilogue(match, step, NONE);
}

/* ONNX Runtime keeps whole networks of 2-D convolutions in a blocked layout, in which they are as fast as
 * ours or faster. What cuts an image into patches is a product, and starts a transformer.
 * With few channels, most of a vector would be empty. */
static bool is_faster_here(const ep_shape *weights, const ep_window *window, int64_t groups) {
    enum { SMALLEST_PATCH = 8, LEAST_CHANNELS = 16 };
    bool cuts_patches = true;
    for (int i = 2; i < weights->rank; i++)
        cuts_patches &=
            weights->sizes[i] >= SMALLEST_PATCH && weights->sizes[i] == ep_entry(window->strides, i - 2, 1);
    return groups == 1 && weights->sizes[0] >= LEAST_CHANNELS &&
           (cuts_patches || (weights->rank == 3 && weights->sizes[1] >= LEAST_CHANNELS));
}

bool ep_match_float_conv(ep_match *match) {
    const ep_node *node = match->node;
    const int x = ep_input(node, 0), weights = ep_input(node, 1), bias = ep_input(node, 2);
    const int64_t groups = ep_int(node, "group", 1);
    if (weights == NONE || !ep_are_fp32(match, EP_VALUES(x, weights, bias)) || ep_is_left_for_fusion(match))
        return false;
    const ep_shape *shape = &ep_value_of(match, weights)->shape;
    ep_step *step = add_layer(match, &ep_float_conv_type, x, weights, bias, match->y.value);
    if (groups < 1 || groups > INT32_MAX || shape->rank < 3 || shape->rank > 2 + LW_MAX_SPATIAL ||
        !ep_read_window(match, &step->window) ||
        (match->choosing && !match->graph->reproducible && !is_faster_here(shape, &step->window, groups)))
        return false;
    for (int i = 0; i < step->window.pads.count; i++)
        if (step->window.pads.at[i] < 0)
            return false;
    step->groups = (uint32_t)groups;
    step->dense_rows = step->any_strides;
    step->any_strides = 0;
    choose_packing(match, step);
    return take_epilogue(match, step, NONE);
}
