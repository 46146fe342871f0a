/* GEMM and CONV, once checked, are the same thing: a layer. GEMM is a pointwise convolution along M. */
#ifndef LW_DISPATCH_LAYER_LAYER_H
#define LW_DISPATCH_LAYER_LAYER_H

#include "abi/base/checked.h"
#include "abi/formats/packed.h"
#include "dispatch/call/call.h"
#include "kernels/output.h"

/* LANEWISE_OPERATIONS may leave these out. */
#ifndef LW_HAS_INT16_LAYERS
#define LW_HAS_INT16_LAYERS 1
#endif
#ifndef LW_HAS_TRANSPOSED_CONV
#define LW_HAS_TRANSPOSED_CONV 1
#endif
#ifndef LW_HAS_FUSION
#define LW_HAS_FUSION 1
#endif

/* No sum of this many terms passes int32, whatever the dtypes and zero points. */
enum { LW_SHALLOW_K = INT32_MAX / (255 * 255) };

/* The largest K: the sum of this many bytes still fits int32. Float layers have the same limit. */
enum { LW_MOST_TERMS = 1 << 23 };

enum { LW_Z, LW_Y, LW_X, LW_NO_AXIS = 255 };

/* A spatial axis that the command lacks has sizes and steps of 1. */
typedef struct lw_axis {
    int64_t in, out, kernel, stride, dilation, pad;
} lw_axis;

/* A tensor, and what each of its axes stands for. */
typedef struct lw_operand {
    lw_view view;
    uint8_t batch_axis, batch_rank; /* The batch axes are consecutive. */
    uint8_t spatial_axis[3];        /* On weights, the kernel's. May be LW_NO_AXIS. */
    uint8_t channel_axis;           /* On weights, the input channel. */
    uint8_t column_axis;            /* Weights only: the output channel. */
    bool direct;                    /* Strided, with channels side by side: kernels can address it. */
    bool flat;                      /* Direct, and all pixels of all batches lie stride[LW_X] apart. */
    ptrdiff_t stride[3];
} lw_operand;

/* The parameters that the two commands share. */
typedef struct lw_layer_params {
    uint32_t requant, activation;
    float min, max;
} lw_layer_params;

/* The outputs first + i * stride of a transposed convolution, and the taps that reach them. */
typedef struct lw_phase_axis {
    int64_t first, last_tap, tap_period, taps;
} lw_phase_axis;

typedef struct lw_phase {
    const struct lw_layer *whole;
    lw_phase_axis axis[3];
} lw_phase;

typedef struct lw_layer {
    const lw_call *call;
    const struct lw_post_ops *fused; /* NULL unless a residual or a table follows the layer. */
    bool transposed;       /* Then each tap has a matrix of its own, and k is the channels of a group. */
    const lw_phase *phase; /* NULL unless this is one phase of such a layer. */
    lw_operand input, weights, output;
    lw_view bias, multipliers;
    lw_layer_params params;

    lw_axis axis[3];
    int64_t batches, rows; /* A row is an output pixel; `rows` counts those of all batches. */
    int64_t groups, n, k;
    int64_t group_channels, group_columns; /* Input and output channels in a group. */
    int64_t tap_bytes;   /* From tap to tap in a gathered row. Only a phase pads a group's channels. */
    bool pointwise;      /* Each output pixel reads just the input pixel at its place. */
    bool per_row;        /* The input's quantization differs from row to row. */
    bool may_be_deep;    /* Its sums have more than LW_SHALLOW_K terms. */
    uint8_t shared_axes; /* The weights' batch axes along which they are broadcast. */
    int64_t matrices;    /* Distinct matrices of weights. */

    const uint8_t *packed; /* NULL unless the weights are packed and their address is known. */
    lw_packed_layout stored;

    /* These three are for a prepared command. */
    bool has_constants; /* The weights, bias and multipliers are bound and checked. */
    bool is_settled;    /* So are the scales of the input and the output: a run has no value left to check. */
    const struct lw_channel_params *kept_columns; /* Of all output channels, or NULL. */

    /* These follow from the data, and are known only once it is bound. */
    lw_quant_bounds weight_bounds;
    int64_t bias_bound;
    lw_stage stage;        /* Without its arrays. */
    bool has_weight_zeros; /* Some zero point of the weights, as int8, is not 0. */
    bool deep;             /* A sum could pass int32. See drivers/deep.h. */
    bool late_bias;        /* The bias could saturate, so it is added after the sum. */
    bool fits_sink;        /* A kernel can requantize in floats and store bytes itself. */
    bool fits_fixed_sink;  /* So can a kernel that requantizes in fixed point. */
} lw_layer;

/* Makes it a plain, pointwise layer of one pixel. */
static inline void lw_start_layer(lw_layer *layer, const lw_call *call) {
    layer->call = call;
    layer->fused = NULL;
    layer->phase = NULL;
    layer->kept_columns = NULL;
    layer->transposed = layer->per_row = layer->has_constants = layer->is_settled = false;
    for (unsigned i = 0; i < 3; i++)
        layer->axis[i] = (lw_axis){1, 1, 1, 1, 1, 0};
}

/* Opens the tensors and checks all that does not depend on their shapes. */
lw_status lw_open_layer(lw_layer *layer, const lw_call *call);

static inline bool lw_is_transposed(const lw_layer *layer) {
    return LW_HAS_TRANSPOSED_CONV && layer->transposed;
}

static inline bool lw_is_float_layer(const lw_layer *layer) {
    return LW_HAS_FLOAT_LAYERS && layer->weights.view.type->is_float;
}

static inline bool lw_is_int16_layer(const lw_layer *layer) {
    return LW_HAS_INT16_LAYERS && layer->input.view.dtype == LW_INT16;
}

static inline size_t lw_input_bytes(const lw_layer *layer) {
    return LW_HAS_FLOAT_LAYERS || LW_HAS_INT16_LAYERS ? layer->input.view.type->bytes : 1;
}

static inline int64_t lw_terms_of(const lw_layer *layer) {
    return lw_is_transposed(layer) ? lw_product(layer->k, layer->matrices) : layer->k;
}

static inline int64_t lw_packing_work(const lw_layer *layer) {
    return lw_product(layer->matrices * layer->n, lw_max(layer->k, 1));
}

/* Even without an output, every weight may be packed and every column's bias is checked. */
static inline int64_t lw_layer_work(const lw_layer *layer) {
    return lw_max(lw_work_of(&layer->output.view, lw_max(lw_terms_of(layer), 1)),
                  lw_max(lw_packing_work(layer), layer->n));
}

/* Parts of planning, once the operation has named the axes and set `axis`, `groups` and `n`. */
void lw_measure_layer(lw_layer *layer);
lw_status lw_check_layer_columns(const lw_layer *layer);
lw_status lw_open_layer_weights(lw_layer *layer);
lw_status lw_open_integer_weights(lw_layer *layer); /* Those three in turn. */
lw_status lw_check_layer_limits(lw_layer *layer, int64_t work);

/* Refuses too long a K and too much work. */
lw_status lw_admit_layer(const lw_layer *layer, int64_t work);

/* Raises the call's scratch to `bytes`, or refuses the budget if the smallest blocks do not fit it. */
static inline lw_status lw_note_scratch(const lw_layer *layer, bool fits, size_t bytes) {
    const lw_call *call = layer->call;
    if (!fits)
        return LW_FAIL(&call->report, LW_NO_MEMORY,
                       "context.scratch_budget is %zu, but with K = %lld the smallest blocks take %zu bytes",
                       call->context.scratch_budget, (long long)layer->k, lw_scratch_needed(bytes));
    if (bytes > call->needs->scratch_bytes)
        call->needs->scratch_bytes = bytes;
    return LW_OK;
}

/* Binds and checks the weights, their scales, the bias and the multipliers, unless one is an LW_BUFFER. */
lw_status lw_keep_layer_data(lw_layer *layer);

/* Binds and checks all that is left. */
lw_status lw_bind_layer_data(lw_layer *layer);

/* Refuses all but FP32, BF16 and FP16. */
lw_status lw_check_layer_float(const lw_view *view, const lw_report *report);

/* Checks the count of output channels, and the shape of the bias. */
lw_status lw_check_layer_width(const lw_layer *layer);

/* Refuses or traces the copies that `flags` name, as the context's policy says. The residual may be NULL, and
 * its descriptor is at `residual_offset`. */
lw_status lw_apply_policy(const lw_layer *layer, uint32_t flags, const lw_view *residual,
                          size_t residual_offset);

/* Notes which operands will be copied. A strict policy refuses them now, except for plain weights: their
 * owner needs the query's answer in order to pack them. */
lw_status lw_note_copies(const lw_layer *layer, uint32_t weights_flags, const lw_operand *residual);

/* Checks the sizes of a residual, whose axes are named as the output's, and classifies it. */
lw_status lw_check_residual(const lw_layer *layer, lw_operand *residual);

/* The mask that is XORed into an input byte to give it the signedness that a kernel wants. */
static inline uint8_t lw_input_flip(const lw_layer *layer, bool signed_input) {
    return (layer->input.view.dtype == LW_INT8) == signed_input ? 0 : 0x80;
}

/* What must then be added to the input's zero point. */
static inline int32_t lw_input_shift(const lw_layer *layer, bool signed_input) {
    return lw_input_flip(layer, signed_input) ? (signed_input ? -128 : 128) : 0;
}

#endif
