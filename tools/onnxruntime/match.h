/* Matching one pattern. An operator reads the same in both of ONNX's forms: where a QOperator node has inputs
 * for scales and zero points, a QDQ one has DequantizeLinear nodes before it and a QuantizeLinear after it.
 */
#ifndef LANEWISE_ONNXRUNTIME_MATCH_H
#define LANEWISE_ONNXRUNTIME_MATCH_H

#include "step_type.h"

/* Three values, of which any may be NONE. */
typedef struct ep_source {
    int value, scale, zero_point;
    int64_t axis, block;
    bool may_be_pruned; /* Weights may have scales of 0. */
} ep_source;

typedef struct ep_match {
    ep_graph *graph;
    ep_steps *steps;
    bool choosing;
    int pair_tables;                       /* How many tables of two inputs there are so far. */
    int *taken, taken_count;               /* The pattern's nodes so far. */
    int lists[EP_MOST_VALUES], list_count; /* The values that ep_need_contents has accepted for it. */

    ep_node *node; /* The operator. */
    bool qdq;
    bool is_between; /* It is a light node on values that are not quantized. */
    bool insists;    /* Take a conversion even if ONNX Runtime would run it well. */
    uint32_t function;
    ep_source a, b, bias, y;
    float min, max; /* The real bounds of a Relu or Clip before the QuantizeLinear. */
} ep_match;

bool ep_has_rule(const char *op);

/* Adds a node to the pattern, unless it is NULL or in another. */
bool ep_take(ep_match *match, ep_node *node);

/* A QuantizeLinear or DequantizeLinear node's parameters. It fails unless the node divides in FP32. */
bool ep_read_pair(const ep_node *node, ep_source *source);

/* Whether the model declares one FP32 scale and one zero point, and a constant scale is positive and finite.
 */
bool ep_is_plain_pair(ep_match *match, const ep_source *source);

/* Moves a source past the DequantizeLinear node that makes it. */
bool ep_take_dequantize(ep_match *match, ep_source *source);

/* Moves the result past its QuantizeLinear, and past a Relu or Clip before that. */
bool ep_take_quantize(ep_match *match, bool required);
bool ep_has_clamp(const ep_match *match);

/* The Relu or Clip node that alone reads the value, or NULL. */
ep_node *ep_only_clamp(const ep_graph *graph, int value);

/* The bounds of a Relu or Clip node. */
bool ep_read_bounds(ep_graph *graph, const ep_node *node, float *min, float *max);

/* A step with no operands yet. It is dropped if the match fails. */
ep_step *ep_add_step(ep_match *match, ep_kind kind);

/* The inputs or the results of a typed step, as two arguments. */
#define EP_VALUES(...) (const int[]){__VA_ARGS__}, (int)(sizeof((const int[]){__VA_ARGS__}) / sizeof(int))

/* A step of any type, with at most EP_MOST_VALUES values. A temporary is one more result, from ep_add_value.
 * A pattern's steps run in the order in which they are added, and it may have two for each edge. */
ep_step *ep_add_typed_step(ep_match *match, const ep_step_type *type, const int *inputs, int input_count,
                           const int *results, int result_count);

/* Asks that a binding know the entries of a value, in ep_tensors.contents. It fails unless they are int32 or
 * int64. If they depend on data, the group ends before the step. */
bool ep_need_contents(ep_match *match, int value);

/* Sets one of the step's lists from an input, or in older opsets from an attribute. See ep_list_of. */
bool ep_read_list(ep_match *match, ep_step *step, int index, int input, const char *attribute);
bool ep_read_axis(const ep_match *match, int fallback, ep_step *step);

/* Whether the value is there, and has elements of whole bytes. */
bool ep_is_movable(const ep_match *match, int value);

/* A light step for an operator of formulas.c, which broadcasts. It fails if there is none for the dtypes. */
bool ep_add_formula(ep_match *match, const char *op, const int *inputs, int count, int result);

/* A light step that passes the node's first input on. */
bool ep_add_identity(ep_match *match);

/* Leaves the nodes of light steps to ONNX Runtime, unless they keep a group whole, or follow or feed one at
 * no cost to ONNX Runtime's own nodes. It fails without memory. */
bool ep_give_back_light_steps(ep_graph *graph, ep_steps *steps);

/* Marks the values that a binding must know. */
void ep_find_sizes(ep_graph *graph, const ep_steps *steps);

/* An 8-bit source, with any scales and zero points. */
bool ep_bind(ep_match *match, const ep_source *source, ep_operand *operand);

/* The same where a command takes one pair. A QDQ pattern with another is not matched, since ONNX Runtime runs
 * it in floats sooner than the general path would. */
bool ep_bind_single(ep_match *match, const ep_source *source, ep_operand *operand);

/* The same where the step needs one constant pair. */
bool ep_bind_fixed(ep_match *match, const ep_source *source, ep_operand *operand);

/* A new value with the dtype of another, and no declared shape. */
int ep_add_bytes(ep_match *match, int like);

/* Gives an operand the dtype and the pair of another, through a table unless it has them. Both are fixed. */
bool ep_requantize(ep_match *match, ep_operand *operand, const ep_operand *like);

/* The match's result, with its clamp. */
bool ep_bind_result(ep_match *match, ep_step *step);

/* Between floats and an operand with a fixed pair. */
lw_tensor ep_small_tensor(const ep_graph *graph, const ep_operand *operand, void *data, int64_t count);

bool ep_read_window(ep_match *match, ep_window *window);

/* Whether ONNX Runtime would fuse an unmatched node and its conversions into one that could saturate, fail or
 * be wrong. Taking the DequantizeLinear node of one input, or NONE, prevents that. */
bool ep_must_run_in_floats(ep_match *match, const ep_node *node);
int ep_input_to_dequantize(const ep_graph *graph, const ep_node *node);

/* Marks the unmatched products that could saturate, to be claimed alone. It fails if one cannot be claimed.
 */
OrtStatus *ep_check_products(ep_graph *graph);

static inline const ep_value *ep_value_of(const ep_match *match, int value) {
    return &match->graph->values[value];
}

/* If attention is written out from this node on, adds steps that can stand for it. It takes no node. */
void ep_add_attention_shortcuts(ep_match *match, const ep_node *first);

/* Completes an attention operator's step, whose entries start as heads.h says. Unless a node reads a present,
 * the pasts and presents are loose, and so are the entries in `masks`. It fails unless the heads are FP32. */
bool ep_finish_attention(ep_match *match, ep_step *step, uint32_t masks);

bool ep_match_attention(ep_match *match);
bool ep_match_quantized_attention(ep_match *match);
bool ep_match_multi_head_attention(ep_match *match);
bool ep_match_group_query_attention(ep_match *match);
bool ep_match_rotary(ep_match *match);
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
bool ep_match_expression(ep_match *match);
bool ep_match_elementwise(ep_match *match);
bool ep_match_shape(ep_match *match);
bool ep_match_gather(ep_match *match);
bool ep_match_reduction(ep_match *match);
bool ep_match_range(ep_match *match);
bool ep_match_triangle(ep_match *match);
bool ep_match_constant_of_shape(ep_match *match);
bool ep_match_plain_pad(ep_match *match);
bool ep_match_plain_concat(ep_match *match);
bool ep_match_concat(ep_match *match);
bool ep_match_move(ep_match *match);
bool ep_match_split(ep_match *match);
bool ep_match_pad(ep_match *match);
bool ep_match_resize(ep_match *match);
bool ep_match_mean(ep_match *match);
bool ep_match_softmax(ep_match *match);

#endif
