/* What lies between layers: conversions, pools, sums, activations and concatenations. */
#include "match.h"

#include <math.h>

/* ONNX Runtime keeps what it can fold, and what would need the general path. */
static bool bind_conversion(ep_match *match, const ep_source *source, int real, ep_operand *operand) {
    const uint32_t dtype = ep_value_of(match, real)->dtype;
    if (!ep_bind(match, source, operand) || !ep_is_float(dtype))
        return false;
    const bool known = ep_value_of(match, source->scale)->constant;
    return match->insists ||
           (dtype == LW_FP32 && ep_value_of(match, source->scale)->dtype == LW_FP32 && !source->block &&
            (operand->fixed || !known) && !ep_value_of(match, match->a.value)->constant);
}

static int dequantized_inputs(const ep_graph *graph, const ep_node *node) {
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        count += ep_producer(graph, node->inputs[i], "DequantizeLinear") != NULL;
    return count;
}

/* ONNX Runtime fuses a node with the conversions around it, also past one Relu or Clip. */
enum { FUSION_REACH = 2 };

bool ep_match_quantize(ep_match *match) {
    int value = match->a.value;
    for (int i = 0; !match->insists && i < FUSION_REACH && value != NONE; i++) {
        const int producer = ep_value_of(match, value)->producer;
        if (producer == NONE || match->graph->nodes[producer].unit != NONE)
            break;
        if (dequantized_inputs(match->graph, &match->graph->nodes[producer]))
            return false;
        value = ep_input(&match->graph->nodes[producer], 0);
    }
    ep_step *step = ep_add_step(match, EP_CONVERT);
    step->a.value = match->a.value;
    return bind_conversion(match, &match->y, match->a.value, &step->y);
}

bool ep_match_dequantize(ep_match *match) {
    int value = match->y.value;
    for (int i = 0; !match->insists && i < FUSION_REACH && value != NONE; i++) {
        const int reader = ep_value_of(match, value)->reader;
        if (reader == NONE)
            break;
        value = ep_output(&match->graph->nodes[reader], 0);
        if (dequantized_inputs(match->graph, &match->graph->nodes[reader]) > 1 ||
            ep_only_reader(match->graph, value, "QuantizeLinear"))
            return false;
    }
    ep_step *step = ep_add_step(match, EP_CONVERT);
    step->y.value = match->y.value;
    return bind_conversion(match, &match->a, match->y.value, &step->a);
}

bool ep_match_pool(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_POOL);
    if (ep_output(match->node, 1) != NONE || !ep_read_window(match, &step->window) ||
        !ep_bind_single(match, &match->a, &step->a) || !ep_bind_result(match, step))
        return false;
    if (ep_int(match->node, "count_include_pad", 0))
        step->function = LW_POOL_AVERAGE_PADDED;
    /* A maximum works on stored values. */
    return step->function != LW_POOL_MAX ||
           (step->a.fixed && step->y.fixed && step->a.scale == step->y.scale &&
            step->a.zero_point == step->y.zero_point &&
            ep_value_of(match, step->a.value)->dtype == ep_value_of(match, step->y.value)->dtype);
}

bool ep_match_binary(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_BINARY);
    return ep_bind_single(match, &match->a, &step->a) && ep_bind_single(match, &match->b, &step->b) &&
           ep_bind_result(match, step);
}

/* Relu, Clip and LeakyRelu. */
static bool fill_piecewise_table(ep_match *match, const ep_step *step, uint8_t *table) {
    uint8_t bytes[LW_TABLE_BYTES];
    float reals[LW_TABLE_BYTES], min = -INFINITY, max = INFINITY;
    const float slope = ep_float(match->node, "alpha", 1);
    for (int i = 0; i < LW_TABLE_BYTES; i++)
        bytes[i] = (uint8_t)i;
    const lw_tensor floats = lw_vector(LW_FP32, reals, LW_TABLE_BYTES);
    if ((!ep_has(match->node, "alpha") && !ep_read_bounds(match->graph, match->node, &min, &max)) ||
        !ep_convert_now(ep_small_tensor(match->graph, &step->a, bytes, LW_TABLE_BYTES), floats))
        return false;
    for (int i = 0; i < LW_TABLE_BYTES; i++) {
        const float real = reals[i] < 0 ? reals[i] * slope : reals[i];
        reals[i] = real < min ? min : real;
        reals[i] = real > max ? max : reals[i];
    }
    return ep_convert_now(floats, ep_small_tensor(match->graph, &step->y, table, LW_TABLE_BYTES));
}

bool ep_match_activation(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_TABLE);
    uint8_t *table = ep_allocate(match->graph, LW_TABLE_BYTES, 1);
    step->table = table;
    if (!table || !ep_bind_single(match, &match->a, &step->a) || !ep_bind_result(match, step) ||
        !ep_has_one_fixed_pair(&step->a) || !ep_has_one_fixed_pair(&step->y) || step->params.activation ||
        ep_text_is(match->node, "approximate", "tanh"))
        return false;
    if (step->function == LW_FUNCTION_TABLE)
        return fill_piecewise_table(match, step, table);
    const lw_tensor input = ep_small_tensor(match->graph, &step->a, NULL, 1);
    const lw_tensor output = ep_small_tensor(match->graph, &step->y, NULL, 1);
    return lw_activation_table(step->function, &input, &output, table, NULL) == LW_OK;
}

bool ep_match_concat(ep_match *match) {
    const ep_node *node = match->node;
    const int64_t axis = ep_int(node, "axis", 0);
    const int parts = match->qdq ? node->input_count : (node->input_count - 2) / 3;
    for (int i = 0; i < parts; i++) {
        ep_source part = {ep_input(node, i), NONE, NONE, .axis = EP_IMPLIED_AXIS};
        if (!match->qdq)
            part = (ep_source){ep_input(node, 2 + 3 * i), ep_input(node, 3 + 3 * i),
                               ep_input(node, 4 + 3 * i), .axis = EP_IMPLIED_AXIS};
        ep_step *step = ep_add_step(match, EP_CONCAT);
        step->axis = (int)axis;
        step->part = i;
        if ((match->qdq && !ep_take_dequantize(match, &part)) || !ep_bind_single(match, &part, &step->a) ||
            !ep_bind_result(match, step) || step->params.activation)
            return false;
    }
    return parts > 0 && axis >= -EP_MAX_RANK && axis < EP_MAX_RANK;
}
