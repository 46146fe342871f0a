/* The nodes that no pattern took. On x86 without VNNI, ONNX Runtime's kernels for 8-bit products saturate, so
 * no such product may stay with it. Its quantized kernels also take only one plain pair for most operands. */
#include "match.h"
#include "nested.h"

#include <string.h>

/* Operators of ONNX Runtime's CPU provider that sum products of 8-bit integers, apart from the nested one.
 */
static const char *const integer_products[] = {"ConvInteger",           "QLinearConv", "MatMulInteger",
                                               "QLinearMatMul",         "QGemm",       "MatMulIntegerToFloat",
                                               "DynamicQuantizeMatMul", "QAttention",  NULL};

/* It turns these into the ones above if both operands come from DequantizeLinear nodes. */
static const char *const float_products[] = {"Conv", "MatMul", "Gemm", NULL};

/* The DequantizeLinear node that makes this input from 8 bits, if it is still ONNX Runtime's. */
static ep_node *dequantizer(const ep_graph *graph, const ep_node *node, int input) {
    ep_node *found = ep_producer(graph, ep_input(node, input), "DequantizeLinear");
    const int value = found ? ep_input(found, 0) : NONE;
    return value != NONE && found->unit == NONE && ep_is_8_bit(graph->values[value].dtype) ? found : NULL;
}

static bool would_become_integer_product(const ep_graph *graph, const ep_node *node) {
    return ep_is_among(node, float_products) && dequantizer(graph, node, 0) && dequantizer(graph, node, 1);
}

static bool has_odd_pair(ep_match *match, const ep_node *conversion) {
    ep_source source = {0};
    return conversion && (!ep_read_pair(conversion, &source) || !ep_is_plain_pair(match, &source));
}

bool ep_must_run_in_floats(ep_match *match, const ep_node *node) {
    const ep_graph *graph = match->graph;
    if (would_become_integer_product(graph, node))
        return true;
    /* It would resize the stored values, which fails for a cubic and misreads an extrapolation_value. */
    if (strcmp(node->op, "Resize") == 0 &&
        (ep_text_is(node, "mode", "cubic") ||
         ep_text_is(node, "coordinate_transformation_mode", "tf_crop_and_resize")))
        return true;
    int result = ep_output(node, 0);
    const ep_node *clamp = ep_only_clamp(graph, result);
    result = clamp ? ep_output(clamp, 0) : result;
    const ep_node *quantizer = ep_only_reader(graph, result, "QuantizeLinear");
    bool odd = has_odd_pair(match, quantizer);
    for (int i = 0; quantizer && i < node->input_count; i++)
        odd |= has_odd_pair(match, dequantizer(graph, node, i));
    return odd;
}

/* Weights are dequantized only if nothing else can be, since ONNX Runtime may fold those. */
int ep_input_to_dequantize(const ep_graph *graph, const ep_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ep_node *found = dequantizer(graph, node, i);
        if (found && !graph->values[ep_input(found, 0)].constant)
            return ep_input(node, i);
    }
    return would_become_integer_product(graph, node) ? ep_input(node, 0) : NONE;
}

OrtStatus *ep_refuse_product(const ep_node *node, const char *reason) {
    return ep_fail(ORT_NOT_IMPLEMENTED,
                   "the %s node \"%s\" would stay with ONNX Runtime, whose 8-bit products can saturate: %s",
                   node->op, node->name, reason);
}

OrtStatus *ep_check_products(ep_graph *graph) {
    for (ep_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        node->alone = node->unit == NONE &&
                      (ep_is_among(node, integer_products) || would_become_integer_product(graph, node) ||
                       ep_needs_nesting(graph, node));
        if (node->alone && node->on_cpu)
            return ep_refuse_product(node, "add " EP_NAME " to the options before CPUExecutionProvider");
    }
    return NULL;
}
