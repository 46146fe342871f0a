/* Steps on FP32 tensors that run as the library's commands: what their matchers share, and their types. */
#ifndef LANEWISE_ONNXRUNTIME_FLOAT_STEPS_H
#define LANEWISE_ONNXRUNTIME_FLOAT_STEPS_H

#include "match.h"

/* Whether each of the values is FP32 or NONE, and the first is not NONE. */
bool ep_are_fp32(const ep_match *match, const int *values, int count);

/* The one element of an FP32 constant of at most so many axes, or NaN. */
float ep_number(const ep_match *match, int value, int most_axes);

/* The size of an FP32 initializer of one axis, or NONE. */
int64_t ep_vector_size(const ep_match *match, int value);

/* Takes the node that makes the value, if that is an `op` and the value has one reader. Otherwise NULL. */
ep_node *ep_take_inner(ep_match *match, int value, const char *op);

/* Gives back the nodes that were taken after the first `kept`. */
void ep_keep_taken(ep_match *match, int kept);

/* Takes an Add of a vector of this size that alone reads the value, which becomes the sum. Returns the
 * vector, or NONE. */
int ep_take_bias(ep_match *match, int *value, int64_t size);

/* The node's output, or NONE if nothing wants it. */
int ep_wanted_output(const ep_match *match, int index);

/* Whether the node is better left: it reads a DequantizeLinear node, which ONNX Runtime may fuse it with. */
bool ep_is_left_for_fusion(const ep_match *match);

/* Adds a step that multiplies by a number, and returns its result; or NONE. Where `result` is NONE, that is a
 * new value, or for a factor of 1 the input itself. */
int ep_add_scaled(ep_match *match, int value, float factor, int result);

/* Adds the step of a MatMul. The bias may be NONE, and otherwise has one element for each column. */
ep_step *ep_add_float_product(ep_match *match, int a, int b, int bias, int y);

/* Of a node with two inputs. */
static inline int ep_other_input(const ep_node *node, int value) {
    return ep_input(node, ep_input(node, 0) == value);
}

/* An entry's view, repeated to fill the shape. */
ep_view ep_spread_at(const ep_tensors *tensors, const ep_step *step, int entry, const ep_shape *shape);

/* NORM. The entries from the residual to beta broadcast, and may be NONE; so may the sum. */
enum {
    EP_NORM_INPUT,
    EP_NORM_RESIDUAL,
    EP_NORM_BIAS,
    EP_NORM_GAIN,
    EP_NORM_BETA,
    EP_NORM_RESULT,
    EP_NORM_SUM
};

typedef struct ep_norm {
    uint32_t kind;
    float epsilon;
    int64_t axis;
    bool one_axis; /* Otherwise the axes after it are normalized with it. */
} ep_norm;

extern const ep_step_type ep_norm_type;

/* ACTIVATION and GATED, whose function is the step's. A gate and its second input broadcast. */
extern const ep_step_type ep_function_type, ep_gated_type;

/* SOFTMAX along the step's axis, or along all from that one on. */
extern const ep_step_type ep_softmax_type, ep_flat_softmax_type;

/* GEMM and CONV. Their operands have the entries of a step of quantized nodes, and their window, groups,
 * transpositions and clamp its fields. With a residual, the detail is the sum's clamp, and the product is a
 * temporary. The step's function comes last. */
enum { EP_LAYER_BIAS, EP_LAYER_RESIDUAL, EP_LAYER_PRODUCT = EP_ENTRY_Y + 1 };
extern const ep_step_type ep_float_product_type, ep_float_conv_type;

/* 8-bit layers in the same form, whose input has a pair for each row or image. */
extern const ep_step_type ep_row_product_type, ep_row_conv_type;

/* A step of one of those four types as an EP_GEMM or EP_CONV, without what only its type knows. Any other
 * step stays as it is. */
ep_step ep_plain_layer(const ep_step *step);

/* Whether the weights of such a step are an initializer that the library can pack. */
bool ep_can_pack(ep_match *match, const ep_step *layer);

extern const ep_step_type ep_batch_norm_type;

bool ep_match_float_product(ep_match *match);
bool ep_match_float_conv(ep_match *match);
bool ep_match_float_pool(ep_match *match);
bool ep_match_batch_norm(ep_match *match);
bool ep_match_biased_gelu(ep_match *match);
bool ep_match_quick_gelu(ep_match *match);
bool ep_match_norm(ep_match *match);
bool ep_match_skip_norm(ep_match *match);
bool ep_match_written_norm(ep_match *match);
bool ep_match_function(ep_match *match);
bool ep_match_written_function(ep_match *match);
bool ep_match_float_softmax(ep_match *match);
bool ep_match_nbits(ep_match *match);
bool ep_match_block_gather(ep_match *match);
bool ep_match_dequantized_matmul(ep_match *match);
bool ep_match_dequantized_gather(ep_match *match);

#endif
