/* Matching one pattern. An operator reads the same in both of ONNX's forms: where a QOperator node has inputs
 * for scales and zero points, a QDQ one has DequantizeLinear nodes before it and a QuantizeLinear after it.
 */
#ifndef LANEWISE_ONNXRUNTIME_MATCH_H
#define LANEWISE_ONNXRUNTIME_MATCH_H

#include "step.h"

/* A QOperator node does not name the axis of its scales. */
#define EP_IMPLIED_AXIS INT64_MAX

/* Three values, of which any may be NONE. */
typedef struct ep_source {
    int value, scale, zero_point;
    int64_t axis;
} ep_source;

typedef struct ep_match {
    ep_graph *graph;
    ep_steps *steps;
    ep_slot *slots; /* For examples. */
    bool choosing;
    int *taken, taken_count; /* The pattern's nodes so far. */

    ep_node *node; /* The operator. */
    bool qdq;
    uint32_t function;
    ep_source a, b, bias, y;
    float min, max; /* The real bounds of a Relu or Clip before the QuantizeLinear. */
} ep_match;

/* Adds a node to the pattern, unless it is NULL or in another. */
bool ep_take(ep_match *match, ep_node *node);

/* Moves a source past the DequantizeLinear node that makes it. */
bool ep_take_dequantize(ep_match *match, ep_source *source);

/* The bounds of a Relu or Clip node. */
bool ep_read_bounds(ep_graph *graph, const ep_node *node, float *min, float *max);

/* A step with no operands yet. It is dropped if the match fails. */
ep_step *ep_add_step(ep_match *match, ep_kind kind);

/* An 8-bit source with one pair, or with one for each index of `axis` (of the value, and NONE for neither).
 */
bool ep_bind(ep_match *match, const ep_source *source, int axis, ep_operand *operand);

/* The match's result, with its clamp. */
bool ep_bind_result(ep_match *match, ep_step *step);

/* Between floats and an operand with a fixed pair. */
lw_tensor ep_small_tensor(const ep_graph *graph, const ep_operand *operand, void *data, int64_t count);
bool ep_convert_now(lw_tensor from, lw_tensor to);

bool ep_read_window(const ep_node *node, int axes, ep_window *window);

/* Whether the library takes the step's example. */
bool ep_is_supported(ep_match *match, const ep_step *step);

static inline const ep_value *ep_value_of(const ep_match *match, int value) {
    return &match->graph->values[value];
}

bool ep_match_conv(ep_match *match);
bool ep_match_matmul(ep_match *match);
bool ep_match_gemm(ep_match *match);
bool ep_match_dynamic_matmul(ep_match *match);
bool ep_match_dynamic_quantize(ep_match *match);
bool ep_match_quantize(ep_match *match);
bool ep_match_dequantize(ep_match *match);
bool ep_match_pool(ep_match *match);
bool ep_match_binary(ep_match *match);
bool ep_match_activation(ep_match *match);
bool ep_match_concat(ep_match *match);

#endif
