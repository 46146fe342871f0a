/* Functions of floats, as one operator or written out in plain ones. */
#include "float_steps.h"

#include <math.h>

static bool add_function(ep_match *match, uint32_t function, int x, int up) {
    ep_step *step =
        up == NONE ? ep_add_typed_step(match, &ep_function_type, EP_VALUES(x), EP_VALUES(match->y.value))
                   : ep_add_typed_step(match, &ep_gated_type, EP_VALUES(x, up), EP_VALUES(match->y.value));
    step->function = function;
    step->any_strides = UINT32_MAX;
    step->is_light = true;
    return ep_are_fp32(match, EP_VALUES(x, up));
}

/* The library may have been built without SLEEF. */
static bool is_built_in(uint32_t function) {
    const lw_tensor one = lw_vector(LW_FP32, NULL, 1);
    const lw_activation_command block = lw_make_activation(function, &one, NULL, &one);
    return lw_query(NULL, &block, sizeof block, NULL, NULL) == LW_OK;
}

static uint32_t function_of(const ep_node *node, uint32_t usual) {
    return ep_text_is(node, "approximate", "tanh") ? LW_FUNCTION_GELU_TANH : usual;
}

bool ep_match_function(ep_match *match) {
    return !ep_is_left_for_fusion(match) && is_built_in(match->function) &&
           add_function(match, function_of(match->node, match->function), ep_input(match->node, 0), NONE);
}

bool ep_match_biased_gelu(ep_match *match) {
    const int x = ep_input(match->node, 0), bias = ep_input(match->node, 1);
    const int sum = bias == NONE ? x : ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    return ep_are_fp32(match, EP_VALUES(x, bias)) &&
           (bias == NONE || ep_add_formula(match, "Add", EP_VALUES(x, bias), sum)) &&
           add_function(match, match->function, sum, NONE);
}

/* x * sigmoid(alpha * x) */
bool ep_match_quick_gelu(ep_match *match) {
    const int x = ep_input(match->node, 0);
    const int gate = ep_are_fp32(match, &x, 1)
                         ? ep_add_scaled(match, x, ep_float(match->node, "alpha", 1.702F), NONE)
                         : NONE;
    return gate == x ? add_function(match, LW_FUNCTION_SILU, x, NONE)
                     : add_function(match, LW_FUNCTION_SIGMOID, gate, x);
}

bool ep_match_float_softmax(ep_match *match) {
    const int x = ep_input(match->node, 0);
    int since = 0;
    if (!ep_are_fp32(match, &x, 1) || ep_is_left_for_fusion(match) ||
        !ep_succeeds(ort->Node_GetSinceVersion(match->node->handle, &since)))
        return false;
    const bool flattens = since < 13;
    const int64_t axis = ep_int(match->node, "axis", flattens ? 1 : -1);
    ep_step *step = ep_add_typed_step(match, flattens ? &ep_flat_softmax_type : &ep_softmax_type,
                                      EP_VALUES(x), EP_VALUES(match->y.value));
    step->axis = (int)axis;
    step->is_light = true;
    return axis >= -EP_MAX_RANK && axis < EP_MAX_RANK;
}

/* Exporters order and group a formula's factors in many ways, so products are compared as lists. The search
 * stops at a value with several readers, which the function's input always is. */
enum { MOST_FACTORS = 3, MOST_NODES = 16 };

typedef struct product {
    int factors[MOST_FACTORS], count; /* The count may be past the most. */
    double number;
} product;

static void take_factors(ep_match *match, int value, product *into);

// NOLINTNEXTLINE(misc-no-recursion): each level takes a node, up to MOST_NODES
static void read_factors(ep_match *match, const ep_node *node, product *into) {
    const float last = ep_number(match, ep_input(node, 1), 0);
    take_factors(match, ep_input(node, 0), into);
    if (strcmp(node->op, "Div") == 0)
        into->number /= last;
    else if (strcmp(node->op, "Mul") == 0)
        take_factors(match, ep_input(node, 1), into);
    else if (last != 3)
        into->number = NAN;
    else
        for (int i = 0; i < 2; i++)
            take_factors(match, ep_input(node, 0), into);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static void take_factors(ep_match *match, int value, product *into) {
    static const char *const ops[] = {"Mul", "Div", "Pow"};
    const float number = ep_number(match, value, 0);
    const ep_node *node = NULL;
    for (int i = 0; i < 3 && !node && match->taken_count < MOST_NODES; i++)
        node = ep_take_inner(match, value, ops[i]);
    if (node)
        read_factors(match, node, into);
    else if (!isnan(number))
        into->number *= number;
    else if (into->count++ < MOST_FACTORS)
        into->factors[into->count - 1] = value;
}

static product take_product(ep_match *match, int value) {
    product found = {.number = 1};
    take_factors(match, value, &found);
    return found;
}

/* Within the rounding of a few floats. */
static bool is_about(double found, double wanted) {
    return fabs(found - wanted) <= wanted * 0x1p-21;
}

static bool take_power(ep_match *match, int value, int x, int exponent, double number) {
    const product found = take_product(match, value);
    bool is_power = found.count == exponent && is_about(found.number, number);
    for (int i = 0; is_power && i < exponent; i++)
        is_power = found.factors[i] == x;
    return is_power;
}

/* What an Add adds to x, or to 1 if x is NONE. NONE if the value is no such sum. */
static int take_addend(ep_match *match, int value, int x) {
    const ep_node *add = ep_take_inner(match, value, "Add");
    for (int i = 0; add && i < 2; i++)
        if (x == NONE ? ep_number(match, ep_input(add, i), 0) == 1 : ep_input(add, i) == x)
            return ep_input(add, !i);
    return NONE;
}

/* sqrt(2 / pi) * (x + 0.044715 x^3), with x inside the parentheses or before them. */
static bool take_cubic(ep_match *match, int value, int x) {
    const product found = take_product(match, value);
    const bool is_outside = found.count == 2 && (found.factors[0] == x || found.factors[1] == x);
    if ((found.count != 1 && !is_outside) || !is_about(found.number, sqrt(M_2_PI)))
        return false;
    const int sum = found.factors[is_outside && found.factors[0] == x];
    return take_power(match, take_addend(match, sum, is_outside ? NONE : x), x, 3 - is_outside, 0.044715);
}

/* The function that is number * x * factor, or 0. */
static uint32_t take_factor_of(ep_match *match, int x, int factor, double number) {
    if (number == 1) {
        const ep_node *sigmoid = ep_take_inner(match, factor, "Sigmoid");
        return sigmoid && ep_input(sigmoid, 0) == x ? LW_FUNCTION_SILU : 0;
    }
    const int curve = number == 0.5 ? take_addend(match, factor, NONE) : NONE;
    const ep_node *by_erf = ep_take_inner(match, curve, "Erf"),
                  *by_tanh = ep_take_inner(match, curve, "Tanh");
    if (by_erf)
        return take_power(match, ep_input(by_erf, 0), x, 1, M_SQRT1_2) ? LW_FUNCTION_GELU : 0;
    return by_tanh && take_cubic(match, ep_input(by_tanh, 0), x) ? LW_FUNCTION_GELU_TANH : 0;
}

/* The function of x that ends in this Mul or Div, or 0. */
static uint32_t take_written(ep_match *match, const ep_node *last, int *x) {
    product found = {.number = 1};
    read_factors(match, last, &found);
    if (found.count != 2)
        return 0;
    const int place = ep_value_of(match, found.factors[1])->readers > 1;
    *x = found.factors[place];
    return take_factor_of(match, *x, found.factors[!place], found.number);
}

/* The function of x that a gate's value is, or 0. */
static uint32_t take_gate(ep_match *match, int value, int *x) {
    const ep_node *node = ep_take_inner(match, value, "Mul");
    if (node)
        return take_written(match, node, x);
    node = ep_take_inner(match, value, "Gelu");
    *x = node ? ep_input(node, 0) : NONE;
    return node ? function_of(node, LW_FUNCTION_GELU) : 0;
}

bool ep_match_written_function(ep_match *match) {
    const ep_node *node = match->node;
    int x = NONE;
    if (!ep_are_fp32(match, &match->y.value, 1) || ep_is_left_for_fusion(match))
        return false;
    uint32_t function = take_written(match, node, &x);
    if (function)
        return add_function(match, function, x, NONE);
    for (int i = 0; i < 2 && strcmp(node->op, "Mul") == 0; i++) {
        ep_keep_taken(match, 1);
        const int up = ep_input(node, !i);
        function = ep_value_of(match, up)->constant ? 0 : take_gate(match, ep_input(node, i), &x);
        if (function)
            return add_function(match, function, x, up);
    }
    return false;
}
