/* Nodes that work element by element on values that are not quantized, and the chains that they form. */
#include "elementwise.h"
#include "match.h"

#include <stdlib.h>

static int place_of(const ep_values *values, int value) {
    for (int i = 0; i < values->first_result; i++)
        if (values->at[i] == value)
            return i;
    return NONE;
}

/* Adds an input before the result, unless it is there. */
static bool add_input(ep_values *values, int value) {
    if (place_of(values, value) != NONE)
        return true;
    if (values->first_result == EP_MOST_CHAIN_INPUTS)
        return false;
    values->at[values->count++] = values->at[values->first_result];
    values->at[values->first_result++] = value;
    return true;
}

static bool add_term(ep_match *match, const ep_formula_use *formula, const int *inputs, int result) {
    ep_term term = {*formula, .result = result};
    ep_step *step = ep_add_typed_step(match, &ep_elementwise, NULL, 0, EP_VALUES(result));
    for (int i = 0; i < formula->inputs; i++)
        add_input(&step->values, term.inputs[i] = inputs[i]);
    step->detail = ep_copy(match->graph, &term, sizeof term);
    step->parts = 1;
    step->any_strides = UINT32_MAX;
    step->is_light = true;
    return step->detail != NULL;
}

static uint32_t dtype_of(const ep_match *match, int value) {
    return value == NONE ? LW_ABSENT : ep_value_of(match, value)->dtype;
}

bool ep_add_formula(ep_match *match, const char *op, const int *inputs, int count, int result) {
    ep_formula_use formula;
    const uint32_t dtype = count ? dtype_of(match, inputs[count - 1]) : LW_ABSENT;
    for (int i = 0; i < count; i++)
        if (dtype_of(match, inputs[i]) != (count == 3 && i == 0 ? EP_BOOL : dtype))
            return false;
    return ep_find_formula(op, dtype, dtype_of(match, result), &formula) && formula.inputs == count &&
           count <= EP_MOST_TERM_INPUTS && add_term(match, &formula, inputs, result);
}

/* Applies the operator to the value so far and the next one. */
static bool add_link(ep_match *match, const char *op, int *so_far, int next, bool is_last) {
    const int first = *so_far;
    *so_far = is_last ? match->y.value : ep_add_bytes(match, match->y.value);
    return ep_add_formula(match, op, EP_VALUES(first, next), *so_far);
}

static bool match_variadic(ep_match *match) {
    const ep_node *node = match->node;
    int so_far = ep_input(node, 0);
    for (int i = 1; i < node->input_count; i++)
        if (!add_link(match, strcmp(node->op, "Sum") == 0 ? "Add" : node->op, &so_far, node->inputs[i],
                      i + 1 == node->input_count))
            return false;
    return node->input_count > 1 || ep_add_identity(match);
}

/* With bounds that are not constant floats. */
static bool match_clip(ep_match *match) {
    const int least = ep_input(match->node, 1), most = ep_input(match->node, 2);
    int so_far = ep_input(match->node, 0);
    for (int i = 1; i < match->node->input_count; i++)
        if (ep_input(match->node, i) != NONE && ep_value_of(match, match->node->inputs[i])->shape.rank > 0)
            return false;
    if (least == NONE && most == NONE)
        return match->node->input_count && !ep_has(match->node, "min") && ep_add_identity(match);
    return (least == NONE || add_link(match, "Max", &so_far, least, most == NONE)) &&
           (most == NONE || add_link(match, "Min", &so_far, most, true));
}

/* Whether the library has the functions that the formula calls. */
static bool can_apply(const ep_formula_use *formula) {
    const float half = 0.5F;
    float result = 0;
    return formula->apply((const void *[]){&half, &half, &half}, formula->alpha, formula->beta, &result, 1);
}

/* A tensor of exponents takes a call for each, so it is left to ONNX Runtime if that is allowed. */
static bool match_power(ep_match *match) {
    const int base = ep_input(match->node, 0);
    int exponent = ep_input(match->node, 1);
    const uint32_t dtype = dtype_of(match, exponent);
    ep_formula_use formula;
    if (dtype_of(match, base) != LW_FP32 || (dtype != LW_FP32 && dtype != LW_INT32 && dtype != LW_INT64))
        return false;
    const void *data = ep_constant(match->graph, exponent);
    const ep_shape *shape = &ep_value_of(match, exponent)->shape;
    const double number = !data || ep_element_count(shape) != 1 ? 0
                          : dtype == LW_FP32                    ? *(const float *)data
                                                                : (double)ep_index_at(dtype, data, 0);
    /* No term reads the exponent, but its axes count for the result's shape. */
    if (number == 2 || number == 3)
        return ep_add_formula(match, number == 2 ? "Square" : "Cube", EP_VALUES(base), match->y.value) &&
               (!shape->rank || add_input(&match->steps->at[match->steps->count - 1].values, exponent));
    if (match->choosing && !match->graph->reproducible && ep_element_count(shape) != 1)
        return false;
    if (dtype != LW_FP32) {
        exponent = ep_add_bytes(match, base);
        ep_add_formula(match, "Cast", EP_VALUES(ep_input(match->node, 1)), exponent);
    }
    return ep_find_formula("Pow", LW_FP32, LW_FP32, &formula) && can_apply(&formula) &&
           add_term(match, &formula, (const int[]){base, exponent}, match->y.value);
}

bool ep_match_elementwise(ep_match *match) {
    const ep_node *node = match->node;
    const char *op = node->op;
    const int a = ep_input(node, 0), b = ep_input(node, 1), result = match->y.value;
    const bool on_floats = dtype_of(match, a) == LW_FP32 && dtype_of(match, result) == LW_FP32;
    ep_formula_use formula;
    if (a == NONE || node->output_count != 1)
        return false;
    if (ep_is_among(node, (const char *const[]){"Min", "Max", "Sum", NULL}))
        return match_variadic(match);
    if (ep_is_among(node, (const char *const[]){"Greater", "GreaterOrEqual", NULL}))
        return ep_add_formula(match, op[strlen("Greater")] ? "LessOrEqual" : "Less", EP_VALUES(b, a), result);
    if (strcmp(op, "Pow") == 0)
        return match_power(match);
    if (strcmp(op, "Cast") == 0 && dtype_of(match, a) == dtype_of(match, result))
        return ep_add_identity(match);
    if (on_floats && ep_read_formula(match->graph, node, op, &formula) && formula.inputs == 1)
        return can_apply(&formula) && add_term(match, &formula, &a, result);
    if (strcmp(op, "Clip") == 0)
        return match_clip(match);
    return (!on_floats || node->input_count > 1) && !ep_int(node, "fmod", 0) &&
           ep_add_formula(match, op, node->inputs, node->input_count, result);
}

/* Whether the model declares that the first shape is repeated to fill the second. Its terms would then be
 * worked out many times over. */
static bool is_repeated(const ep_shape *part, const ep_shape *whole) {
    for (int i = 1; part->rank != NONE && i <= whole->rank; i++)
        if ((i > part->rank || part->sizes[part->rank - i] == 1) && whole->sizes[whole->rank - i] != 1)
            return true;
    return false;
}

static bool prepend(const ep_graph *graph, const ep_step *first, ep_step *rest) {
    const int link = first->values.at[first->values.first_result],
              result = rest->values.at[rest->values.first_result];
    ep_values joined = {.count = 1, .at = {result}};
    bool fits = rest->parts < EP_MOST_TERMS && !graph->values[link].is_output &&
                graph->values[link].is_sizes == graph->values[result].is_sizes &&
                !is_repeated(&graph->values[link].shape, &graph->values[result].shape);
    for (int i = 0; fits && i < first->values.first_result; i++)
        fits = add_input(&joined, first->values.at[i]);
    for (int i = 0; fits && i < rest->values.first_result; i++)
        fits = rest->values.at[i] == link || add_input(&joined, rest->values.at[i]);
    if (!fits)
        return false;
    ((ep_term *)first->detail)->next = rest->detail;
    rest->detail = first->detail;
    rest->parts++;
    rest->values = joined;
    return true;
}

/* From the last step back, so that a step still has one term when it joins a later one. */
OrtStatus *ep_join_chains(ep_graph *graph, ep_steps *steps) {
    /* For each value: 1 + the only step that reads it, 0 if none does, or NONE. */
    int *readers = ep_allocate_passing(graph, (size_t)graph->value_count, sizeof *readers);
    if (!readers)
        return ep_no_memory();
    int kept = steps->count;
    for (int i = steps->count - 1; i >= 0; i--) {
        const ep_step *step = &steps->at[i];
        const ep_values values = ep_list_values(step);
        const int link = step->type == &ep_elementwise ? values.at[values.first_result] : NONE;
        int owner = link == NONE || graph->values[link].is_list ? NONE : readers[link] - 1;
        if (owner < 0 || steps->at[owner].type != &ep_elementwise ||
            !prepend(graph, step, &steps->at[owner])) {
            owner = --kept;
            memmove(&steps->at[owner], step, sizeof *step);
        }
        for (const int *value = values.at; value < values.at + values.first_result; value++)
            if (*value != NONE)
                readers[*value] = !readers[*value] || readers[*value] == owner + 1 ? owner + 1 : NONE;
    }
    *steps = (ep_steps){steps->at + kept, steps->count - kept};
    return NULL;
}
