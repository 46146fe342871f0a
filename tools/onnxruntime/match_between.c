/* What lies between layers: conversions, pools, sums and concatenations. */
#include "match.h"

#include <string.h>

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
        if (reader == NONE || match->graph->nodes[reader].unit != NONE)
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

/* A part with another pair goes through a table first, which may fuse with the step that makes it. */
bool ep_match_concat(ep_match *match) {
    const ep_node *node = match->node;
    const int64_t axis = ep_int(node, "axis", 0);
    const bool has_pairs = strcmp(node->op, "QLinearConcat") == 0;
    const int parts = has_pairs ? (node->input_count - 2) / 3 : node->input_count;
    ep_operand a, y;
    if (ep_has_clamp(match) || !ep_bind_single(match, &match->y, &y))
        return false;
    for (int i = 0; i < parts; i++) {
        ep_source part = {ep_input(node, i), NONE, NONE, .axis = EP_IMPLIED_AXIS};
        if (has_pairs)
            part = (ep_source){ep_input(node, 2 + 3 * i), ep_input(node, 3 + 3 * i),
                               ep_input(node, 4 + 3 * i), .axis = EP_IMPLIED_AXIS};
        if ((match->qdq && !ep_take_dequantize(match, &part)) || !ep_bind_single(match, &part, &a) ||
            (ep_has_one_fixed_pair(&a) && ep_has_one_fixed_pair(&y) && !ep_requantize(match, &a, &y)))
            return false;
        ep_step *step = ep_add_step(match, EP_CONCAT);
        step->axis = (int)axis;
        step->part = i;
        step->parts = parts;
        step->a = a;
        step->y = y;
    }
    return parts > 0 && axis >= -EP_MAX_RANK && axis < EP_MAX_RANK;
}

bool ep_match_plain_concat(ep_match *match) {
    const ep_node *node = match->node;
    for (int i = 0; i < node->input_count; i++) {
        ep_step *step = ep_add_step(match, EP_CONCAT);
        step->is_light = true;
        step->part = i;
        step->parts = node->input_count;
        step->a = ep_bytes(node->inputs[i]);
        step->y = ep_bytes(match->y.value);
        if (!ep_is_movable(match, node->inputs[i]) || !ep_read_axis(match, 0, step))
            return false;
    }
    return node->input_count > 0;
}
