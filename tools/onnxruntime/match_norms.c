/* Layer and RMS norms, as one operator or written out in plain ones, and the addition before them. */
#include "float_steps.h"

#include <math.h>

static bool add_norm(ep_match *match, const int values[EP_NORM_SUM + 1], const ep_norm *norm) {
    ep_step *step =
        ep_add_typed_step(match, &ep_norm_type, values, EP_NORM_RESULT, values + EP_NORM_RESULT, 2);
    step->detail = ep_copy(match->graph, norm, sizeof *norm);
    step->dense_rows = 1U << EP_NORM_INPUT | 1U << EP_NORM_RESIDUAL;
    step->is_light = true;
    return step->detail && ep_are_fp32(match, values, EP_NORM_SUM + 1) && norm->epsilon >= 0 &&
           isfinite(norm->epsilon);
}

static bool is_bias(const ep_match *match, int value) {
    const ep_value *found = ep_value_of(match, value);
    return (found->constant || found->withheld) && found->shape.rank < 2;
}

/* Whether a node outside the pattern reads the value before the pattern's last. Past a few dozen nodes it is
 * taken for granted, so that matching stays linear. */
static bool is_read_early(const ep_match *match, int value) {
    enum { FARTHEST = 64 };
    const ep_node *first = &match->graph->nodes[ep_value_of(match, value)->producer];
    if (match->node - first > FARTHEST)
        return true;
    for (const ep_node *node = first + 1; node < match->node; node++) {
        bool reads = false;
        for (int i = 0; i < node->input_count; i++)
            reads |= node->inputs[i] == value;
        for (int i = 0; i < match->taken_count; i++)
            reads &= node != &match->graph->nodes[match->taken[i]];
        if (reads)
            return true;
    }
    return false;
}

/* Takes an Add that makes the input, which the pattern reads so many times. A bias is left to its layer. */
static void take_residual(ep_match *match, int values[EP_NORM_SUM + 1], int reads) {
    const int sum = values[EP_NORM_INPUT];
    ep_node *add = ep_producer(match->graph, sum, "Add");
    if (!add || is_bias(match, ep_input(add, 0)) || is_bias(match, ep_input(add, 1)) ||
        values[EP_NORM_GAIN] == sum || values[EP_NORM_BETA] == sum)
        return;
    const bool is_wanted = ep_value_of(match, sum)->readers > reads || ep_value_of(match, sum)->is_output;
    if ((is_wanted && is_read_early(match, sum)) || !ep_take(match, add))
        return;
    values[EP_NORM_INPUT] = ep_input(add, 0);
    values[EP_NORM_RESIDUAL] = ep_input(add, 1);
    values[EP_NORM_SUM] = is_wanted ? sum : NONE;
}

static bool has_statistics(const ep_match *match) {
    return ep_wanted_output(match, 1) != NONE || ep_wanted_output(match, 2) != NONE;
}

bool ep_match_norm(ep_match *match) {
    const ep_node *node = match->node;
    int values[] = {ep_input(node, 0), NONE,           NONE, ep_input(node, 1),
                    ep_input(node, 2), match->y.value, NONE};
    if (has_statistics(match) || ep_int(node, "stash_type", 1) != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
        return false;
    take_residual(match, values, 1);
    return add_norm(
        match, values,
        &(ep_norm){match->function, ep_float(node, "epsilon", 1e-5F), ep_int(node, "axis", -1), false});
}

bool ep_match_skip_norm(ep_match *match) {
    const ep_node *node = match->node;
    const bool has_beta = match->function == LW_NORM_LAYER;
    const int values[] = {ep_input(node, 0),
                          ep_input(node, 1),
                          ep_input(node, 3 + has_beta),
                          ep_input(node, 2),
                          has_beta ? ep_input(node, 3) : NONE,
                          match->y.value,
                          ep_wanted_output(match, 3)};
    return !has_statistics(match) &&
           add_norm(match, values, &(ep_norm){match->function, ep_float(node, "epsilon", 1e-12F), -1, true});
}

/* The axis of a ReduceMean that keeps it, if that is declared to be the last. Otherwise 0, which no such
 * pattern is taken for. */
static int64_t mean_axis(const ep_match *match, const ep_node *mean) {
    ep_list axes;
    const int given = ep_input(mean, 1);
    if (!ep_int(mean, "keepdims", 1) || !ep_ints(match->graph, mean, "axes", -EP_MAX_RANK, &axes))
        return 0;
    if (ep_constant(match->graph, given) && ep_element_count(&ep_value_of(match, given)->shape) == 1)
        axes = (ep_list){ep_value_of(match, given)->data, 1};
    const int64_t axis = axes.count == 1 ? *axes.at : 0;
    return axis == -1 || (axis > 0 && axis == ep_value_of(match, ep_input(mean, 0))->shape.rank - 1) ? axis
                                                                                                     : 0;
}

/* Takes sqrt(mean(x * x) + epsilon), and returns how many times that reads x; or 0. */
static int take_deviation(ep_match *match, int deviation, int x, ep_norm *norm) {
    const ep_node *root = ep_take_inner(match, deviation, "Sqrt"),
                  *add = root ? ep_take_inner(match, ep_input(root, 0), "Add") : NULL;
    if (!add)
        return 0;
    const int place = isnan(ep_number(match, ep_input(add, 0), 1));
    const ep_node *mean = ep_take_inner(match, ep_input(add, !place), "ReduceMean");
    norm->epsilon = ep_number(match, ep_input(add, place), 1);
    norm->axis = mean ? mean_axis(match, mean) : 0;
    if (!norm->axis)
        return 0;
    const ep_node *power = ep_take_inner(match, ep_input(mean, 0), "Pow"),
                  *square = ep_take_inner(match, ep_input(mean, 0), "Mul");
    if (power)
        return ep_input(power, 0) == x && ep_number(match, ep_input(power, 1), 1) == 2;
    return square && ep_input(square, 0) == x && ep_input(square, 1) == x ? 2 : 0;
}

/* The value that this one is the reciprocal of, or NONE. */
static int take_reciprocal(ep_match *match, int value) {
    const ep_node *node = ep_take_inner(match, value, "Reciprocal");
    if (node)
        return ep_input(node, 0);
    node = ep_producer(match->graph, value, "Div");
    return node && ep_number(match, ep_input(node, 0), 1) == 1 && ep_take_inner(match, value, "Div")
               ? ep_input(node, 1)
               : NONE;
}

/* Takes x - mean(x), if the pattern is all that reads it, and returns x; or NONE. */
static int take_centring(ep_match *match, int centred, int reads, const ep_norm *norm) {
    const int kept = match->taken_count;
    ep_node *difference = ep_producer(match->graph, centred, "Sub");
    const ep_node *mean = difference ? ep_take_inner(match, ep_input(difference, 1), "ReduceMean") : NULL;
    if (mean && ep_value_of(match, centred)->readers == reads && !ep_value_of(match, centred)->is_output &&
        ep_input(mean, 0) == ep_input(difference, 0) && mean_axis(match, mean) == norm->axis &&
        ep_take(match, difference))
        return ep_input(mean, 0);
    ep_keep_taken(match, kept);
    return NONE;
}

/* Moves past a node that applies a vector to the result of a Mul or a Div. */
static bool take_vector(ep_match *match, const ep_node **node, const char *op, int *vector) {
    const int place = ep_vector_size(match, ep_input(*node, 1)) > 1, inner = ep_input(*node, !place);
    if (strcmp((*node)->op, op) != 0 || ep_vector_size(match, ep_input(*node, place)) <= 1)
        return true;
    *vector = ep_input(*node, place);
    const ep_node *product = ep_take_inner(match, inner, "Mul");
    *node = product ? product : ep_take_inner(match, inner, "Div");
    return *node != NULL;
}

bool ep_match_written_norm(ep_match *match) {
    int values[] = {NONE, NONE, NONE, NONE, NONE, match->y.value, NONE};
    ep_norm norm = {LW_NORM_RMS, .one_axis = true};
    const ep_node *node = match->node;
    if (!take_vector(match, &node, "Add", &values[EP_NORM_BETA]) ||
        !take_vector(match, &node, "Mul", &values[EP_NORM_GAIN]) || strcmp(node->op, "Add") == 0)
        return false;
    int x = ep_input(node, 0), deviation = ep_input(node, 1);
    if (strcmp(node->op, "Mul") == 0) {
        deviation = take_reciprocal(match, ep_input(node, 1));
        x = ep_input(node, deviation == NONE);
        deviation = deviation == NONE ? take_reciprocal(match, ep_input(node, 0)) : deviation;
    }
    const int reads = 1 + take_deviation(match, deviation, x, &norm);
    if (reads == 1)
        return false;
    const int uncentred = take_centring(match, x, reads, &norm);
    norm.kind = uncentred == NONE ? LW_NORM_RMS : LW_NORM_LAYER;
    values[EP_NORM_INPUT] = uncentred == NONE ? x : uncentred;
    take_residual(match, values, uncentred == NONE ? reads : 2);
    return add_norm(match, values, &norm);
}
