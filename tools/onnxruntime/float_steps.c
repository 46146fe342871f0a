#include "float_steps.h"

#include <math.h>

bool ep_are_fp32(const ep_match *match, const int *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i] == NONE ? i == 0 : ep_value_of(match, values[i])->dtype != LW_FP32)
            return false;
    return true;
}

float ep_number(const ep_match *match, int value, int most_axes) {
    if (!ep_are_fp32(match, &value, 1))
        return NAN;
    const ep_shape *shape = &ep_value_of(match, value)->shape;
    const float *data =
        shape->rank <= most_axes && ep_element_count(shape) == 1 ? ep_constant(match->graph, value) : NULL;
    return data ? *data : NAN;
}

int64_t ep_vector_size(const ep_match *match, int value) {
    const ep_value *found = ep_are_fp32(match, &value, 1) ? ep_value_of(match, value) : NULL;
    return found && (found->constant || found->withheld) && found->shape.rank == 1 ? found->shape.sizes[0]
                                                                                   : NONE;
}

ep_node *ep_take_inner(ep_match *match, int value, const char *op) {
    ep_node *node = ep_producer(match->graph, value, op);
    return node && ep_value_of(match, value)->readers == 1 && !ep_value_of(match, value)->is_output &&
                   ep_take(match, node)
               ? node
               : NULL;
}

void ep_keep_taken(ep_match *match, int kept) {
    while (match->taken_count > kept)
        match->graph->nodes[match->taken[--match->taken_count]].unit = NONE;
}

int ep_take_bias(ep_match *match, int *value, int64_t size) {
    ep_node *add = ep_only_reader(match->graph, *value, "Add");
    const int bias = add ? ep_other_input(add, *value) : NONE;
    if (size < 0 || ep_vector_size(match, bias) != size || !ep_constant(match->graph, bias) ||
        !ep_take(match, add))
        return NONE;
    *value = ep_output(add, 0);
    return bias;
}

int ep_wanted_output(const ep_match *match, int index) {
    const int value = ep_output(match->node, index);
    return value != NONE && (ep_value_of(match, value)->readers || ep_value_of(match, value)->is_output)
               ? value
               : NONE;
}

bool ep_is_left_for_fusion(const ep_match *match) {
    for (int i = 0; match->choosing && !match->graph->reproducible && i < match->node->input_count; i++)
        if (ep_producer(match->graph, match->node->inputs[i], "DequantizeLinear"))
            return true;
    return false;
}

int ep_add_scaled(ep_match *match, int value, float factor, int result) {
    ep_graph *graph = match->graph;
    if (factor == 1 && result == NONE)
        return value;
    const int number = ep_add_value(graph, LW_FP32, (ep_shape){0});
    graph->values[number].data = ep_copy(graph, &factor, sizeof factor);
    graph->values[number].constant = graph->values[number].data != NULL;
    result = result == NONE ? ep_add_value(graph, LW_FP32, (ep_shape){.rank = NONE}) : result;
    return ep_add_formula(match, "Mul", EP_VALUES(value, number), result) ? result : NONE;
}

ep_view ep_spread_at(const ep_tensors *tensors, const ep_step *step, int entry, const ep_shape *shape) {
    ep_view view;
    ep_set_view(&view, tensors, step->values.at[entry]);
    ep_broadcast_view(&view, shape, 0);
    return view;
}
