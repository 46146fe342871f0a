/* A step is one operation, still without sizes or addresses. It stands for one node or a pattern of them, and
 * becomes one instruction of a schedule. A step of quantized nodes, or a move, has three operands and one of
 * a few kinds. Any other has a list of values and a type, which step_type.h describes. */
#ifndef LANEWISE_ONNXRUNTIME_STEP_H
#define LANEWISE_ONNXRUNTIME_STEP_H

#include "formulas.h"

typedef enum ep_kind {
    EP_CONVERT,
    EP_DYNAMIC_QUANTIZE,
    EP_GEMM,
    EP_CONV,
    EP_TRANSPOSED_CONV,
    EP_POOL,
    EP_BINARY,
    EP_TABLE,
    EP_CONCAT, /* One for each input; all write the same value. */
    EP_MOVE,
    /* loops.h runs the rest. */
    EP_LOOKUP, /* A table with a row for each value of the second input, or else for each index of `axis`. */
    EP_RESAMPLE,
    EP_SOFTMAX,
    EP_TYPED /* It has `values` and `detail`, and no operands. */
} ep_kind;

/* The functions of a move. Up to EP_UNFOLD_KEEPING they change the shape alone. */
enum {
    EP_RESHAPE,
    EP_RESHAPE_TO_ZERO, /* A size of 0 is meant as it stands. */
    EP_FLATTEN,
    EP_SQUEEZE,
    EP_UNSQUEEZE,
    EP_FOLD_PIXELS, /* To [outer, listed, inner], for a mean over the listed axes. */
    EP_FOLD_PLANES, /* The same, with the last of the outer axes kept apart. */
    EP_UNFOLD,      /* To the shape of the second input, without the listed axes or with size 1 on them. */
    EP_UNFOLD_KEEPING,
    EP_COPY,
    EP_TRANSPOSE,
    EP_SLICE,
    EP_SPLIT,
    EP_DEPTH_TO_SPACE,
    EP_PIXEL_SHUFFLE,
    EP_EXPAND,
    EP_PICK /* A Gather of one index, which is its list. */
};

/* The functions of a resampling. */
enum {
    EP_PAD_CONSTANT,
    EP_PAD_EDGE,
    EP_PAD_REFLECT,
    EP_NEAREST_HALF_DOWN,
    EP_NEAREST_HALF_UP,
    EP_NEAREST_DOWN,
    EP_NEAREST_UP,
    EP_LINEAR,
    EP_SPREAD /* Puts the fill between pixels. Its lists are the strides, and the pads before and after. */
};

typedef enum ep_grid { EP_HALF_PIXEL, EP_PYTORCH_HALF_PIXEL, EP_ASYMMETRIC, EP_ALIGN_CORNERS } ep_grid;

enum { EP_MOST_LINEAR_AXES = 5 };

/* A QOperator node does not name the axis of its scales. */
#define EP_IMPLIED_AXIS INT64_MAX

/* A value with its quantization. */
typedef struct ep_operand {
    int value, scale_value, zero_point_value; /* Any may be NONE. */
    int64_t axis, block;                      /* As the node names them. A block of 0 is none. */
    float factor;                             /* QGemm's alpha, which multiplies the scale. */
    bool quantized;

    /* Whether the scales and zero points are constants that a command takes. They are then copied below. */
    bool fixed;
    float scale;
    int32_t zero_point;
    const float *scales; /* NULL if there is one pair. */
    const int32_t *zero_points;
} ep_operand;

/* A value that a step reads or writes as it is stored. It may be NONE. */
static inline ep_operand ep_bytes(int value) {
    return (ep_operand){value, NONE, NONE, .factor = 1, .fixed = true};
}

typedef enum ep_padding { EP_PAD_GIVEN, EP_PAD_SAME_UPPER, EP_PAD_SAME_LOWER } ep_padding;

/* An empty list stands for its defaults. A pool without a kernel is global, and a size of 0 is a whole axis.
 */
typedef struct ep_window {
    int first_axis; /* The first spatial one: 2, or 1 if the node itself has its channels last. */
    ep_list kernel, strides, dilations, output_padding;
    ep_list pads; /* Before each axis, then after each. */
    ep_padding padding;
    bool round_up;
} ep_window;

enum { EP_MOST_VALUES = 24 };

/* All that a step touches: its inputs, and then its results. An entry may be NONE. */
typedef struct ep_values {
    int count, first_result;
    int at[EP_MOST_VALUES];
} ep_values;

typedef struct ep_step {
    ep_kind kind;
    const char *name; /* The node's, for messages. */
    int unit, order;  /* The pattern's last node, and the step's place among all as they were matched. */
    bool is_light;  /* ONNX Runtime is about as quick, so the step is only worth taking beside a heavy one. */
    int list_count; /* The values that ep_need_contents accepted for the pattern, in its first step. */
    const int *needed_lists;

    ep_values values; /* Of EP_TYPED. Once a group is compiled, of all steps. */

    /* Of EP_TYPED. Bit k of a mask stands for entry k. */
    const struct ep_step_type *type;
    void *detail;         /* The type's own, from ep_allocate or ep_copy. */
    uint32_t any_strides; /* These may have any strides from 0 up. */
    uint32_t dense_rows;  /* These too, as long as the last axis is dense. All others are dense. */
    uint32_t unread;      /* Constants that no run reads, since they are packed. They are not kept. */
    /* Dense tensors, such as caches, whose shapes `infer` neither reads nor sets, so that one binding serves
     * for all their sizes. No step may read such a result. See ep_loose_view and ep_make_result. */
    uint32_t loose;

    ep_operand a, b, y;
    int bias;
    uint32_t function;        /* Of a pool, a binary operation, a move or a resampling. */
    lw_requant_params params; /* The clamp. */
    ep_window window;
    uint32_t groups;
    bool transpose_a, transpose_b;
    int least_rank;        /* Of the result: that of the constants that were folded into the step. */
    int axis, part, parts; /* A concatenation's input, a split's output or a term is a part. */
    ep_list lists[4];      /* The node's lists of integers, in the order of its inputs. */
    int list_values[4];    /* 1 + the value that holds such a list, if it is not constant. See ep_list_of. */
    const float *factors;  /* A resize's scales, as many as its first list counts. */
    ep_grid grid;
    uint8_t fill;
    const uint8_t *table;
    int rows;   /* Of the table. */
    bool packs; /* The weights are to be packed. */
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

/* The message for a product that Lanewise cannot take. */
OrtStatus *ep_refuse_product(const ep_node *node, const char *reason);

/* Where a binding puts a value. One that is not strided is dense, and its own base. */
typedef struct ep_layout {
    int base; /* The value whose memory it lies in. */
    bool strided;
    int64_t offset, strides[LW_MAX_RANK]; /* In bytes. */
} ep_layout;

/* The values in one run, by their indices. These are the true shapes, whatever the model declares. */
typedef struct ep_tensors {
    const ep_graph *graph;
    const ep_shape *shapes;
    void *const *data;        /* NULL while the group is being bound. */
    const ep_layout *layouts; /* NULL if all values are dense. */
    const ep_list *contents;  /* The entries of each value that ep_need_contents has accepted. */
    void *const *known;       /* The data of constants, and of values that a binding knows. Otherwise NULL. */
    uint8_t *pairs;           /* With data: where ep_write_pairs has put those of the step that runs. */
} ep_tensors;

static inline ep_list ep_list_of(const ep_tensors *tensors, const ep_step *step, int index) {
    return step->list_values[index] ? tensors->contents[step->list_values[index] - 1] : step->lists[index];
}

/* Whether it passes its input's elements on as they are. */
static inline bool ep_is_copy(const ep_step *step) {
    return step->kind == EP_MOVE || (step->kind == EP_CONCAT && !step->y.quantized);
}

/* The pads of an axis, from the lists of a Pad node. It fails if they do not suit the rank. */
bool ep_find_pads(ep_list pads, ep_list axes, int rank, int axis, int64_t *before, int64_t *after);

OrtStatus *ep_refuse_index(const ep_step *step, int64_t index, int64_t size);

/* Sets the shapes of the step's results from those of its operands. `start` gets the place of a
 * concatenation's part. */
OrtStatus *ep_infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes, int64_t *start);

bool ep_infer_resample(const ep_tensors *tensors, const ep_step *step, ep_shape *y);

/* The shape in which the rows of a lookup with one input broadcast against it. */
ep_shape ep_place_rows(const ep_step *step, const ep_shape *shapes);

/* ONNX Runtime adds lone elements in the other order, so a table that stands for a sum has a row for them. */
static inline const uint8_t *ep_table(const ep_step *step, bool lone) {
    return step->table + (lone && step->rows > 1 ? LW_TABLE_BYTES : 0);
}

/* One spatial axis of a convolution or a pool. */
typedef struct ep_axis {
    int64_t in, out, kernel, stride, dilation, before, after;
    int64_t overhang; /* How far a pool's last window reaches past the padding. */
} ep_axis;

ep_axis ep_window_axis(const ep_step *step, const ep_shape *shapes, int index);
bool ep_covers_all(const ep_step *pool, const ep_shape *shapes);

/* A layer's result with the axes that a product with a vector lacks. */
void ep_full_result(const ep_step *step, const ep_shape *shapes, ep_shape *full);

/* Whether the first input is the one that repeats along the result's innermost axis. ONNX Runtime then adds
 * b + a, which can round differently from a + b. */
bool ep_adds_second_first(const ep_shape *shapes, const ep_step *step);

/* The terms in each of a layer's sums. */
int64_t ep_terms(const ep_step *step, const ep_shape *weights);

/* The shape in which a scale or zero point of the operand broadcasts against it, or in a layer against the
 * full result. It fails if the parameter varies along an axis that the operator does not allow. */
bool ep_place_parameter(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                        int parameter, ep_shape *placed);
void ep_place_bias(const ep_tensors *tensors, const ep_step *step, ep_shape *placed);

/* Whether ep_describe may be called. The library may still refuse the command. */
bool ep_fits_command(const ep_tensors *tensors, const ep_step *step);

/* Whether an addition's scales are so far apart that a command's formula, which is ONNX Runtime's, would lose
 * the result in its rounding errors. Scales that only a run knows count once the tensors have data. */
bool ep_is_lopsided_sum(const ep_tensors *tensors, const ep_step *step);

/* Scales and zero points that only a run knows are brought into the form that commands take: for each such
 * operand in turn, floats and then int32. These give an operand's number of pairs, which is 0 if they are
 * fixed, and where they start; with NULL, where the last ones end. */
int64_t ep_pair_count(const ep_tensors *tensors, const ep_operand *operand);
uint64_t ep_pairs_offset(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand);
void ep_write_pairs(const ep_tensors *tensors, const ep_step *step, uint8_t *pairs);

typedef struct ep_command {
    union {
        lw_convert_command convert;
        lw_dynamic_quantize_command dynamic_quantize;
        lw_gemm_command gemm;
        lw_conv_command conv;
        lw_transposed_conv_command transposed_conv;
        lw_pool_command pool;
        lw_binary_command binary;
        lw_activation_command activation;
        lw_tensor room[12]; /* For any other. See EP_SET_COMMAND. */
    } block;
    size_t bytes;
} ep_command;

/* Without the tensors' data, the command is one for a schedule. LW_BUFFER(k) is then the memory of entry k of
 * ep_list_values, and LW_BUFFER(EP_STEP_VALUES) that of the pairs. */
void ep_describe(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_command *command);

/* Gives a tensor of the result's shape the axes that a layer's command has. */
void ep_arrange_result(const ep_tensors *tensors, const ep_step *step, lw_tensor *tensor);

/* A layer's command for these weights, which may be NULL, and for sizes that it is likely to meet. It fails
 * if the library takes no such command, and otherwise gives the size of the packed weights. */
bool ep_describe_example(const ep_graph *graph, const ep_step *step, const void *weights, ep_command *command,
                         size_t *packed_bytes);

/* Up to this ratio of an addend's scale to the result's, the formula of a sum is off by a quarter of a step
 * at most. */
enum { EP_MOST_SUM_RATIO = 1 << 12 };

/* So many terms cannot pass int32, whatever their values. */
enum { EP_SAFE_TERMS = INT32_MAX / (255 * 255) };

/* The general path needs the weights of such a layer as they are in the model, to sum them in pieces. */
static inline bool ep_is_deep(const ep_step *layer, const ep_shape *weights) {
    return ep_terms(layer, weights) > EP_SAFE_TERMS;
}

static inline bool ep_is_layer(const ep_step *step) {
    return step->kind == EP_GEMM || step->kind == EP_CONV || step->kind == EP_TRANSPOSED_CONV;
}

static inline bool ep_is_8_bit(uint32_t dtype) {
    return dtype == LW_UINT8 || dtype == LW_INT8;
}

static inline bool ep_is_float(uint32_t dtype) {
    return dtype == LW_FP32 || dtype == LW_FP16 || dtype == LW_BF16;
}

/* Of an 8-bit array. */
static inline int32_t ep_integer_at(uint32_t dtype, const void *data, int64_t index) {
    const int32_t byte = ((const uint8_t *)data)[index];
    return dtype == LW_INT8 && byte > INT8_MAX ? byte - 256 : byte;
}

/* Of an array of int64 or int32. */
static inline int64_t ep_index_at(uint32_t dtype, const void *data, int64_t index) {
    return dtype == LW_INT64 ? ((const int64_t *)data)[index] : ((const int32_t *)data)[index];
}

/* Of an array of FP32, FP16 or BF16. */
float ep_float_at(uint32_t dtype, const void *data, int64_t index);

bool ep_convert_now(lw_tensor from, lw_tensor to);

static inline bool ep_has_one_fixed_pair(const ep_operand *operand) {
    return operand->fixed && !operand->scales;
}

/* An axis that may count from the end, or NONE if there is no such axis. */
static inline int ep_resolve_axis(int64_t axis, int rank) {
    return axis < -rank || axis >= rank ? NONE : (int)(axis < 0 ? axis + rank : axis);
}

/* Gives a bit for each axis of the list. It fails if there is no such axis. */
bool ep_mark_axes(ep_list axes, int rank, uint64_t *marks);

/* Entries in the list of a step of quantized nodes. */
enum { EP_ENTRY_A = 3, EP_ENTRY_B = 6, EP_ENTRY_Y = 9, EP_STEP_VALUES };

static inline ep_values ep_list_values(const ep_step *step) {
    const ep_operand *a = &step->a, *b = &step->b, *y = &step->y;
    if (step->kind == EP_TYPED)
        return step->values;
    return (ep_values){EP_STEP_VALUES,
                       EP_ENTRY_Y,
                       {step->bias, a->scale_value, a->zero_point_value, a->value, b->scale_value,
                        b->zero_point_value, b->value, y->scale_value, y->zero_point_value, y->value}};
}

/* Whether an entry of that list may be a view, as weights and parameters may not. */
static inline bool ep_may_be_strided(const ep_step *step, int entry) {
    if (step->kind == EP_TYPED)
        return (step->any_strides | step->dense_rows) >> entry & 1;
    return entry == EP_ENTRY_A || entry == EP_ENTRY_Y || (entry == EP_ENTRY_B && !ep_is_layer(step));
}

#endif
