/* A step is one Lanewise command, still without sizes or addresses. It stands for one node or a pattern of
 * them. */
#ifndef LANEWISE_ONNXRUNTIME_STEP_H
#define LANEWISE_ONNXRUNTIME_STEP_H

#include "graph.h"

typedef enum ep_kind {
    EP_CONVERT,
    EP_DYNAMIC_QUANTIZE,
    EP_GEMM,
    EP_CONV,
    EP_TRANSPOSED_CONV,
    EP_POOL,
    EP_BINARY,
    EP_TABLE,
    EP_CONCAT /* One for each input; all write the same value. */
} ep_kind;

/* A value with its quantization. */
typedef struct ep_operand {
    int value;
    bool quantized;
    int scale_value, zero_point_value; /* Scalars that only a run knows, or NONE. */
    float scale;
    int32_t zero_point;
    const float *scales; /* Along `axis` of the command's descriptor, or NULL. */
    const int32_t *zero_points;
    int axis;
} ep_operand;

typedef enum ep_padding { EP_PAD_GIVEN, EP_PAD_SAME_UPPER, EP_PAD_SAME_LOWER } ep_padding;

typedef struct ep_window {
    int axes;       /* Spatial ones. 0 for a global pool, whose rank may not be known. */
    int first_axis; /* 2, or 1 if the node itself has its channels last. */
    uint32_t kernel[LW_MAX_SPATIAL], stride[LW_MAX_SPATIAL], dilation[LW_MAX_SPATIAL];
    uint32_t pads[2 * LW_MAX_SPATIAL]; /* Before each axis, then after each. */
    uint32_t output_padding[LW_MAX_SPATIAL];
    ep_padding padding;
    bool round_up;
} ep_window;

typedef struct ep_step {
    ep_kind kind;
    const char *name; /* The node's, for messages. */
    int unit, order;  /* The pattern's last node, and the step's place among all as they were matched. */
    ep_operand a, b, y;
    int bias;
    uint32_t function;        /* Of a pool or a binary operation. */
    lw_requant_params params; /* The clamp. */
    ep_window window;
    uint32_t groups;
    bool transpose_a, transpose_b;
    int axis, part; /* Of a concatenation, and which input this is. */
    const uint8_t *table;
    const void *packed;
    size_t packed_bytes;
} ep_step;

typedef struct ep_steps {
    ep_step *at;
    int count;
} ep_steps;

/* Finds the steps, in an order in which they can run, and sets the unit of their nodes. While `choosing`, it
 * leaves QuantizeLinear and DequantizeLinear alone where ONNX Runtime may fuse them with a node of its own.
 */
OrtStatus *ep_match_graph(ep_graph *graph, bool choosing, ep_steps *steps);

/* Tells ONNX Runtime which groups of the matched nodes to hand over. */
OrtStatus *ep_claim(ep_graph *graph, OrtEpGraphSupportInfo *support);

/* A value in one run. */
typedef struct ep_slot {
    ep_shape shape;
    uint64_t offset; /* In the arena. */
    void *data;
} ep_slot;

/* Sets the shapes of the step's results from those of its operands. `start` gets the place of a
 * concatenation's part. */
OrtStatus *ep_infer(const ep_step *step, ep_slot *slots, int64_t *start);

/* The padding of one spatial axis for this input size, with what rounding the output's size up adds. */
void ep_pad(const ep_window *window, int axis, int64_t size, uint32_t *before, uint32_t *after);

/* A command must stay where it was described, because it may point at its own pairs. */
typedef struct ep_command {
    union {
        lw_convert_command convert;
        lw_dynamic_quantize_command dynamic_quantize;
        lw_fused_gemm_command gemm;
        lw_fused_conv_command conv;
        lw_transposed_conv_command transposed_conv;
        lw_pool_command pool;
        lw_binary_command binary;
        lw_activation_command activation;
    } block;
    size_t bytes;
    struct {
        float scale;
        int32_t zero_point;
    } pairs[4];
    int pair_count;
} ep_command;

/* `layer`, unless NULL, is the step that makes an operand of this addition or table, and runs fused with it.
 */
void ep_describe(const ep_graph *graph, const ep_slot *slots, const ep_step *step, const ep_step *layer,
                 int64_t start, ep_command *command);

/* A layer's or pool's command, for sizes that it is likely to meet. It writes to its values' slots. */
OrtStatus *ep_describe_example(ep_graph *graph, ep_slot *slots, const ep_step *step, ep_command *command);

static inline bool ep_is_layer(const ep_step *step) {
    return step->kind == EP_GEMM || step->kind == EP_CONV || step->kind == EP_TRANSPOSED_CONV;
}

static inline bool ep_packs_weights(const ep_graph *graph, const ep_step *step) {
    const ep_value *weights = ep_is_layer(step) ? &graph->values[step->b.value] : NULL;
    return weights && weights->constant && (step->kind != EP_GEMM || weights->shape.rank == 2);
}

static inline bool ep_is_8_bit(uint32_t dtype) {
    return dtype == LW_UINT8 || dtype == LW_INT8;
}

/* Of an 8-bit array. */
static inline int32_t ep_integer_at(uint32_t dtype, const void *data, int64_t index) {
    const int32_t byte = ((const uint8_t *)data)[index];
    return dtype == LW_INT8 && byte > INT8_MAX ? byte - 256 : byte;
}

static inline bool ep_has_fixed_pair(const ep_operand *operand) {
    return operand->scale_value == NONE && operand->zero_point_value == NONE;
}

#endif
