/* Which operators the provider knows, and the walk that tries them on every node. */
#include "float_steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a node's inputs are. */
typedef enum role { END, A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS } role;

typedef enum form {
    PLAIN,      /* The node alone. */
    QDQ,        /* With a DequantizeLinear for each input, and a QuantizeLinear. */
    QDQ_OR_DQ,  /* The same, but the result may stay float. */
    EITHER,     /* PLAIN on bytes, and QDQ on floats. */
    EXPRESSION, /* Tried after those, from the QuantizeLinear back. */
    CONVERSION, /* Tried last, on what no other pattern took. */
    /* The rest are nodes that are not quantized. They come between the last two, in this order. */
    PATTERN, /* Several nodes, of which this one is the last. Later nodes are tried first. */
    LAYER,   /* A node, and whatever the matcher takes after it. Earlier nodes are tried first. */
    BETWEEN, /* A light node. Those without a rule are tried as arithmetic. */
} form;

typedef struct rule {
    const char *op;
    bool (*finish)(ep_match *);
    form form;
    uint32_t function;
    role inputs[10];
} rule;

#define UNARY A, A_SCALE, A_ZERO, Y_SCALE, Y_ZERO
#define BOTH A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO

static const rule rules[] = {
    {"QLinearConv", ep_match_conv, PLAIN, EP_CONV, {BOTH, Y_SCALE, Y_ZERO, BIAS}},
    {"ConvInteger", ep_match_conv, PLAIN, EP_CONV, {A, B, A_ZERO, B_ZERO}},
    {"Conv", ep_match_conv, QDQ, EP_CONV, {A, B, BIAS}},
    {"ConvTranspose", ep_match_conv, QDQ, EP_TRANSPOSED_CONV, {A, B, BIAS}},
    {"QLinearMatMul", ep_match_matmul, PLAIN, 0, {BOTH, Y_SCALE, Y_ZERO}},
    {"MatMulInteger", ep_match_matmul, PLAIN, 0, {A, B, A_ZERO, B_ZERO}},
    {"MatMulIntegerToFloat", ep_match_matmul, PLAIN, 0, {A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS}},
    {"DynamicQuantizeMatMul", ep_match_dynamic_matmul, PLAIN, 0, {A, B, B_SCALE, B_ZERO, BIAS}},
    {"MatMul", ep_match_matmul, QDQ_OR_DQ, 0, {A, B}},
    {"QGemm", ep_match_gemm, PLAIN, 0, {BOTH, BIAS, Y_SCALE, Y_ZERO}},
    {"Gemm", ep_match_gemm, QDQ_OR_DQ, 0, {A, B, BIAS}},
    {"QLinearAdd", ep_match_binary, PLAIN, LW_BINARY_ADD, {BOTH, Y_SCALE, Y_ZERO}},
    {"QLinearMul", ep_match_binary, PLAIN, LW_BINARY_MULTIPLY, {BOTH, Y_SCALE, Y_ZERO}},
    {"Add", ep_match_binary, QDQ, LW_BINARY_ADD, {A, B}},
    {"Mul", ep_match_binary, QDQ, LW_BINARY_MULTIPLY, {A, B}},
    {"MaxPool", ep_match_pool, EITHER, LW_POOL_MAX, {A}},
    {"NhwcMaxPool", ep_match_pool, PLAIN, LW_POOL_MAX, {A}},
    {"QLinearAveragePool", ep_match_pool, PLAIN, LW_POOL_AVERAGE, {UNARY}},
    {"QLinearGlobalAveragePool", ep_match_pool, PLAIN, LW_POOL_AVERAGE, {UNARY}},
    {"AveragePool", ep_match_pool, QDQ, LW_POOL_AVERAGE, {A}},
    {"GlobalAveragePool", ep_match_pool, QDQ, LW_POOL_AVERAGE, {A}},
    {"QLinearSigmoid", ep_match_activation, PLAIN, 0, {UNARY}},
    {"QLinearLeakyRelu", ep_match_activation, PLAIN, 0, {UNARY}},
    {"QLinearSoftmax", ep_match_softmax, PLAIN, 0, {UNARY}},
    {"Softmax", ep_match_softmax, QDQ, 0, {A}},
    {"ReduceMean", ep_match_mean, QDQ, LW_POOL_AVERAGE, {A}},
    {"Reshape", ep_match_move, EITHER, EP_RESHAPE, {A}},
    {"Flatten", ep_match_move, EITHER, EP_FLATTEN, {A}},
    {"Squeeze", ep_match_move, EITHER, EP_SQUEEZE, {A}},
    {"Unsqueeze", ep_match_move, EITHER, EP_UNSQUEEZE, {A}},
    {"Transpose", ep_match_move, EITHER, EP_TRANSPOSE, {A}},
    {"Slice", ep_match_move, EITHER, EP_SLICE, {A}},
    {"DepthToSpace", ep_match_move, EITHER, EP_DEPTH_TO_SPACE, {A}},
    {"Split", ep_match_split, EITHER, EP_SPLIT, {A}},
    {"Pad", ep_match_pad, EITHER, 0, {A}},
    {"Resize", ep_match_resize, EITHER, 0, {A}},
    {"QLinearConcat", ep_match_concat, PLAIN, 0, {Y_SCALE, Y_ZERO}},
    {"Concat", ep_match_concat, EITHER, 0, {END}},
    {"QAttention", ep_match_quantized_attention, PLAIN, 0, {A, B, BIAS, A_SCALE, B_SCALE}},
    {"Attention", ep_match_attention, LAYER, 0, {END}},
    {"MultiHeadAttention", ep_match_multi_head_attention, LAYER, 0, {END}},
    {"GroupQueryAttention", ep_match_group_query_attention, LAYER, 0, {END}},
    {"RotaryEmbedding", ep_match_rotary, LAYER, 0, {END}},
    {"DynamicQuantizeLinear", ep_match_dynamic_quantize, PLAIN, 0, {A}},
    {"QuantizeLinear", ep_match_expression, EXPRESSION, 0, {A, Y_SCALE, Y_ZERO}},
    {"QuantizeLinear", ep_match_quantize, CONVERSION, 0, {A, Y_SCALE, Y_ZERO}},
    {"DequantizeLinear", ep_match_dequantize, CONVERSION, 0, {A, A_SCALE, A_ZERO}},
    {"Add", ep_match_written_norm, PATTERN, 0, {END}},
    {"Mul", ep_match_written_norm, PATTERN, 0, {END}},
    {"Div", ep_match_written_norm, PATTERN, 0, {END}},
    {"Mul", ep_match_written_function, PATTERN, 0, {END}},
    {"Div", ep_match_written_function, PATTERN, 0, {END}},
    {"LayerNormalization", ep_match_norm, PATTERN, LW_NORM_LAYER, {END}},
    {"SimplifiedLayerNormalization", ep_match_norm, PATTERN, LW_NORM_RMS, {END}},
    {"RMSNormalization", ep_match_norm, PATTERN, LW_NORM_RMS, {END}},
    {"SkipLayerNormalization", ep_match_skip_norm, LAYER, LW_NORM_LAYER, {END}},
    {"SkipSimplifiedLayerNormalization", ep_match_skip_norm, LAYER, LW_NORM_RMS, {END}},
    {"MatMulNBits", ep_match_nbits, LAYER, 0, {END}},
    {"GatherBlockQuantized", ep_match_block_gather, LAYER, 0, {END}},
    {"Gather", ep_match_dequantized_gather, LAYER, 0, {END}},
    {"MatMul", ep_match_dequantized_matmul, LAYER, 0, {END}},
    {"MatMul", ep_match_float_product, LAYER, 0, {END}},
    {"FusedMatMul", ep_match_float_product, LAYER, 0, {END}},
    {"Gemm", ep_match_float_product, LAYER, 0, {END}},
    {"Conv", ep_match_float_conv, LAYER, 0, {END}},
    {"MaxPool", ep_match_float_pool, LAYER, LW_POOL_MAX, {END}},
    {"GlobalMaxPool", ep_match_float_pool, LAYER, LW_POOL_MAX, {END}},
    {"AveragePool", ep_match_float_pool, LAYER, LW_POOL_AVERAGE, {END}},
    {"GlobalAveragePool", ep_match_float_pool, LAYER, LW_POOL_AVERAGE, {END}},
    {"BatchNormalization", ep_match_batch_norm, LAYER, 0, {END}},
    {"Softmax", ep_match_float_softmax, LAYER, 0, {END}},
    {"Sigmoid", ep_match_function, LAYER, LW_FUNCTION_SIGMOID, {END}},
    {"Tanh", ep_match_function, LAYER, LW_FUNCTION_TANH, {END}},
    {"Gelu", ep_match_function, LAYER, LW_FUNCTION_GELU, {END}},
    {"Erf", ep_match_function, LAYER, LW_FUNCTION_ERF, {END}},
    {"Exp", ep_match_function, LAYER, LW_FUNCTION_EXP, {END}},
    {"Log", ep_match_function, LAYER, LW_FUNCTION_LOG, {END}},
    {"Sin", ep_match_function, LAYER, LW_FUNCTION_SIN, {END}},
    {"Cos", ep_match_function, LAYER, LW_FUNCTION_COS, {END}},
    {"BiasGelu", ep_match_biased_gelu, LAYER, LW_FUNCTION_GELU, {END}},
    {"FastGelu", ep_match_biased_gelu, LAYER, LW_FUNCTION_GELU_TANH, {END}},
    {"QuickGelu", ep_match_quick_gelu, LAYER, 0, {END}},
    {"Reshape", ep_match_move, BETWEEN, EP_RESHAPE, {A}},
    {"Flatten", ep_match_move, BETWEEN, EP_FLATTEN, {A}},
    {"Squeeze", ep_match_move, BETWEEN, EP_SQUEEZE, {A}},
    {"Unsqueeze", ep_match_move, BETWEEN, EP_UNSQUEEZE, {A}},
    {"Transpose", ep_match_move, BETWEEN, EP_TRANSPOSE, {A}},
    {"Slice", ep_match_move, BETWEEN, EP_SLICE, {A}},
    {"DepthToSpace", ep_match_move, BETWEEN, EP_DEPTH_TO_SPACE, {A}},
    {"Expand", ep_match_move, BETWEEN, EP_EXPAND, {A}},
    {"Identity", ep_match_move, BETWEEN, EP_COPY, {A}},
    {"Split", ep_match_split, BETWEEN, EP_SPLIT, {A}},
    {"Concat", ep_match_plain_concat, BETWEEN, 0, {A}},
    {"Pad", ep_match_plain_pad, BETWEEN, 0, {A}},
    {"ConstantOfShape", ep_match_constant_of_shape, BETWEEN, EP_EXPAND, {A}},
    {"Shape", ep_match_shape, BETWEEN, EP_SHAPE, {A}},
    {"Size", ep_match_shape, BETWEEN, EP_SIZE, {A}},
    {"ReduceSum", ep_match_reduction, BETWEEN, LW_REDUCE_SUM, {A}},
    {"ReduceSumSquare", ep_match_reduction, BETWEEN, LW_REDUCE_SUM, {A}},
    {"ReduceL1", ep_match_reduction, BETWEEN, LW_REDUCE_SUM, {A}},
    {"ReduceL2", ep_match_reduction, BETWEEN, LW_REDUCE_SUM, {A}},
    {"ReduceMean", ep_match_reduction, BETWEEN, LW_REDUCE_MEAN, {A}},
    {"ReduceMax", ep_match_reduction, BETWEEN, LW_REDUCE_MAX, {A}},
    {"ReduceMin", ep_match_reduction, BETWEEN, LW_REDUCE_MIN, {A}},
    {"Range", ep_match_range, BETWEEN, 0, {A}},
    {"Gather", ep_match_gather, BETWEEN, 0, {A, B}},
    {"Trilu", ep_match_triangle, BETWEEN, 0, {A, B}},
};

bool ep_has_rule(const char *op) {
    for (const rule *with = rules; with < rules + sizeof rules / sizeof *rules; with++)
        if (strcmp(with->op, op) == 0)
            return true;
    return false;
}

bool ep_take(ep_match *match, ep_node *node) {
    if (!node || node->unit != NONE || node->on_cpu)
        return false;
    node->unit = match->taken[match->taken_count++] = (int)(node - match->graph->nodes);
    return true;
}

bool ep_read_pair(const ep_node *node, ep_source *source) {
    source->scale = ep_input(node, 1);
    source->zero_point = ep_input(node, 2);
    source->axis = ep_int(node, "axis", 1);
    source->block = ep_int(node, "block_size", 0);
    const int64_t precision = ep_int(node, "precision", 0);
    return source->scale != NONE && source->block >= 0 &&
           (precision == 0 || precision == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
}

ep_node *ep_only_clamp(const ep_graph *graph, int value) {
    ep_node *relu = ep_only_reader(graph, value, "Relu");
    return relu ? relu : ep_only_reader(graph, value, "Clip");
}

bool ep_take_dequantize(ep_match *match, ep_source *source) {
    ep_node *node = ep_producer(match->graph, source->value, "DequantizeLinear");
    if (!ep_only_reader(match->graph, source->value, match->node->op) ||
        ep_value_of(match, source->value)->dtype != LW_FP32 || !ep_take(match, node))
        return false;
    source->value = ep_input(node, 0);
    return ep_read_pair(node, source);
}

bool ep_take_quantize(ep_match *match, bool required) {
    int value = match->y.value;
    float min = -INFINITY, max = INFINITY;
    ep_node *clamp = ep_only_clamp(match->graph, value);
    if (clamp && ep_read_bounds(match->graph, clamp, &min, &max))
        value = ep_output(clamp, 0);
    ep_node *node = ep_only_reader(match->graph, value, "QuantizeLinear");
    if (!node || ep_input(node, 0) != value)
        return !required;
    match->min = min;
    match->max = max;
    match->y.value = ep_output(node, 0);
    return (!clamp || ep_take(match, clamp)) && ep_take(match, node) && ep_read_pair(node, &match->y);
}

static const rule arithmetic = {"", ep_match_elementwise, BETWEEN, 0, {END}};

static bool follow(ep_match *match, const rule *with) {
    const ep_source none = {NONE, NONE, NONE, .axis = EP_IMPLIED_AXIS};
    match->a = match->b = match->bias = match->y = none;
    match->y.value = ep_output(match->node, 0);
    match->min = -INFINITY;
    match->max = INFINITY;
    match->function = with->function;
    match->is_between = with->form == BETWEEN;
    match->qdq = with->form == QDQ || with->form == QDQ_OR_DQ ||
                 (with->form == EITHER && match->y.value != NONE &&
                  ep_value_of(match, match->y.value)->dtype == LW_FP32);
    int *const places[] = {
        [A] = &match->a.value,       [A_SCALE] = &match->a.scale,     [A_ZERO] = &match->a.zero_point,
        [B] = &match->b.value,       [B_SCALE] = &match->b.scale,     [B_ZERO] = &match->b.zero_point,
        [Y_SCALE] = &match->y.scale, [Y_ZERO] = &match->y.zero_point, [BIAS] = &match->bias.value};
    for (int i = 0; with->inputs[i] != END; i++)
        *places[with->inputs[i]] = ep_input(match->node, i);
    if (match->y.value == NONE || !ep_take(match, match->node))
        return false;
    if ((with->form == EXPRESSION || with->form == CONVERSION) &&
        !ep_read_pair(match->node, match->y.scale != NONE ? &match->y : &match->a))
        return false;
    ep_source *const sources[] = {&match->a, &match->b, &match->bias};
    for (int i = 0; match->qdq && i < 3; i++)
        if (sources[i]->value != NONE && !ep_take_dequantize(match, sources[i]))
            return false;
    return (!match->qdq || ep_take_quantize(match, with->form != QDQ_OR_DQ)) && with->finish(match);
}

/* Keeps what the rule matched, or leaves everything as it was. */
static void try_rule(ep_match *match, const rule *with) {
    const int first_step = match->steps->count, first_value = match->graph->value_count;
    ep_node *const node = match->node;
    match->taken_count = match->list_count = 0;
    int unit = NONE;
    if (follow(match, with)) {
        for (int i = 0; i < match->taken_count; i++)
            unit = match->taken[i] > unit ? match->taken[i] : unit;
    } else {
        match->steps->count = first_step;
        match->graph->value_count = first_value;
    }
    /* One result of a split may be read before the QuantizeLinear of another. */
    if (unit != NONE && with->finish == ep_match_split && match->qdq)
        unit = (int)(node - match->graph->nodes);
    for (int i = 0; i < match->taken_count; i++)
        match->graph->nodes[match->taken[i]].unit = unit;
    for (ep_step *step = match->steps->at + first_step; step < match->steps->at + match->steps->count;
         step++) {
        const ep_values values = ep_list_values(step);
        for (int i = 0; i < values.count; i++)
            ep_constant(match->graph, values.at[i]); /* Finds those that are withheld. */
        step->unit = unit;
    }
    if (match->list_count && match->steps->count > first_step) {
        ep_step *first = &match->steps->at[first_step];
        first->needed_lists = ep_copy(match->graph, match->lists, sizeof match->lists);
        first->list_count = first->needed_lists ? match->list_count : 0;
    }
    match->node = node;
}

ep_step *ep_add_step(ep_match *match, ep_kind kind) {
    const ep_operand none = {.value = NONE, .scale_value = NONE, .zero_point_value = NONE, .factor = 1};
    const int order = match->steps->count++;
    const char *name = *match->node->name ? match->node->name : match->node->op;
    match->steps->at[order] = (ep_step){.kind = kind,
                                        .name = ep_copy(match->graph, name, strlen(name) + 1),
                                        .order = order,
                                        .a = none,
                                        .b = none,
                                        .y = none,
                                        .bias = NONE,
                                        .function = match->function};
    return &match->steps->at[order];
}

ep_step *ep_add_typed_step(ep_match *match, const ep_step_type *type, const int *inputs, int input_count,
                           const int *results, int result_count) {
    ep_step *step = ep_add_step(match, EP_TYPED);
    step->type = type;
    step->values.first_result = input_count;
    step->values.count = input_count + result_count;
    for (int i = 0; i < EP_MOST_VALUES; i++)
        step->values.at[i] = i < input_count          ? inputs[i]
                             : i < step->values.count ? results[i - input_count]
                                                      : NONE;
    return step;
}

bool ep_need_contents(ep_match *match, int value) {
    const uint32_t dtype = value == NONE ? LW_ABSENT : ep_value_of(match, value)->dtype;
    if (dtype != LW_INT64 && dtype != LW_INT32)
        return false;
    ep_constant(match->graph, value); /* Finds out if it is withheld. */
    for (int i = 0; i < match->list_count; i++)
        if (match->lists[i] == value)
            return true;
    if (match->list_count == EP_MOST_VALUES)
        return false;
    match->lists[match->list_count++] = value;
    return true;
}

/* All that a pattern reads is made before its last node, and nothing reads its results until after it. */
static int compare_steps(const void *first, const void *second) {
    const ep_step *a = first, *b = second;
    return a->unit != b->unit ? a->unit - b->unit : a->order - b->order;
}

static void try_rules(ep_match *match, ep_node *node, form stage) {
    match->node = node;
    for (const rule *with = rules; with < rules + sizeof rules / sizeof *rules; with++)
        if (node->unit == NONE && (with->form < EXPRESSION ? PLAIN : with->form) == stage &&
            strcmp(with->op, node->op) == 0)
            try_rule(match, with);
}

/* ONNX Runtime may run a node between conversions on the stored values. */
static bool is_better_left(const ep_graph *graph, const ep_node *node) {
    const ep_node *clamp = ep_only_clamp(graph, ep_output(node, 0));
    bool is_dequantized = false;
    for (int i = 0; i < node->input_count; i++)
        is_dequantized |= ep_producer(graph, node->inputs[i], "DequantizeLinear") != NULL;
    return is_dequantized && ep_only_reader(graph, ep_output(clamp ? clamp : node, 0), "QuantizeLinear") &&
           (!graph->reproducible || strcmp(node->op, "Gather") == 0);
}

OrtStatus *ep_match_graph(ep_graph *graph, bool choosing, ep_steps *steps) {
    const size_t edges = (size_t)graph->edge_count, nodes = (size_t)graph->node_count;
    *steps = (ep_steps){.at = ep_allocate_passing(graph, 2 * edges, sizeof *steps->at)};
    ep_match match = {.graph = graph,
                      .steps = steps,
                      .choosing = choosing,
                      .taken = ep_allocate(graph, nodes, sizeof(int))};
    if (!steps->at || !match.taken)
        return ep_no_memory();
    ep_node *const end = graph->nodes + nodes;
    for (ep_node *node = graph->nodes; node < end; node++)
        try_rules(&match, node, PLAIN);
    for (ep_node *node = graph->nodes; node < end; node++)
        try_rules(&match, node, EXPRESSION);
    for (const ep_node *node = graph->nodes; !choosing && node < end; node++)
        ep_add_attention_shortcuts(&match, node);
    for (size_t i = nodes; i > 0; i--)
        try_rules(&match, &graph->nodes[i - 1], PATTERN);
    for (ep_node *node = graph->nodes; node < end; node++)
        try_rules(&match, node, LAYER);
    for (ep_node *node = graph->nodes; node < end; node++) {
        if (choosing && is_better_left(graph, node))
            continue;
        try_rules(&match, node, BETWEEN);
        try_rule(&match, &arithmetic);
    }
    if (choosing && !ep_give_back_light_steps(graph, steps))
        return ep_no_memory();
    match.insists = true;
    for (const ep_node *node = graph->nodes; choosing && node < end; node++) {
        const int input = node->unit == NONE && ep_must_run_in_floats(&match, node)
                              ? ep_input_to_dequantize(graph, node)
                              : NONE;
        if (input == NONE)
            continue;
        graph->nodes[graph->values[input].producer].prevents_fusion = true;
        try_rules(&match, &graph->nodes[graph->values[input].producer], CONVERSION);
    }
    match.insists = !choosing || graph->reproducible;
    for (ep_node *node = graph->nodes; node < end; node++)
        try_rules(&match, node, CONVERSION);
    qsort(steps->at, (size_t)steps->count, sizeof *steps->at, compare_steps);
    if (graph->out_of_memory)
        return ep_no_memory();
    ep_find_sizes(graph, steps);
    return choosing ? ep_check_products(graph) : NULL;
}
