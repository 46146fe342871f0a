/* Routines are firmware's kernels. Each runs one whole command, from arguments in which
 * everything is already checked and worked out. Exported models call them, and so does a firmware build of
 * the library. dispatch/routines makes the arguments.
 *
 * Strides count bytes, and every count is at least 1. Tensors are aligned to their elements, and no more. */
#ifndef LW_KERNELS_ROUTINES_H
#define LW_KERNELS_ROUTINES_H

#include "kernels/integers.h"

/* An exported model names the version that it was written for. It changes with any layout below. */
#define LW_ROUTINES_VERSION 1

/* Every kind of arguments starts with these. */
typedef struct lw_places {
    const int8_t *input;
    int8_t *output;
    const int8_t *second; /* Weights, the other operand, or a table. */
    const int32_t *offsets, *scales;
} lw_places;

/* Multiplies rows of K bytes by columns of K weights, and requantizes with double rounding.
 *
 * Each column has an offset, which starts its sum, and a pair of words in `scales`. Both arrays may be read
 * for three columns past the last. With a `scale_step` of 0, eight equal pairs serve all columns. The pair
 * for a multiplier (M, e) is:
 *
 *     scalar, and any tier if `raises`   M, e
 *     dsp                                2M (wrapped), -e - 1
 *     helium                             M, and a word with min(e, 0) in byte 0, max(e, 0) in byte 1, and
 *                                        the sign of e. Its routines take this form even if `raises`
 *
 * Helium's dense routines ignore `input_zero`, which is folded into their offsets.
 *
 * A *wide* routine writes int16, from int8 or int16. Its pairs are (M, e) on every tier, and its arrays may
 * be read for seven columns past the last. Its scratch starts with LW_WIDE_SUMS words. */
typedef struct lw_dense_args {
    lw_places at;
    int32_t rows, columns, k, input_stride, output_stride;
    int32_t scale_step; /* 8 or 0 */
    int32_t zero_point, low, high, input_zero;
    int32_t raises; /* Some multiplier is 1/2 or more, or is not normalized. Elsewhere 0 is 2^30, -32. */
    int32_t widened_bytes; /* Scratch for two rows in 16 bits. With 0, `dsp` takes one row at a time. */
    int32_t input_shift, output_shift; /* 1 for int16. */
    int32_t rounds_once;
    /* If not 0, a bias that is no small sum has an offset of 0. Its low word lies so many words after that
     * offset, and its high word as many again. */
    int32_t large_biases;
} lw_dense_args;

enum { LW_WIDE_SUMS = 256 };

typedef struct lw_window_axis {
    int32_t in, out, kernel, stride, dilation, pad;
    int32_t step; /* The input's stride. */
} lw_window_axis;

/* Every window has a tap inside the image, and the output's pixels lie `dense.output_stride` apart.
 *
 * A convolution gathers `dense.rows` rows at a time, and `dense` describes one group. A depthwise layer or a
 * pool has `dense.columns` channels. Depthwise weights are [y][x][channel], their multipliers are below 1/2,
 * and neighbouring taps of a line lie `dense.columns` apart in the input too; the wide and the scalar
 * routines need only the first. With a `spread_bytes` that is not 0, a depthwise layer has `groups` input
 * channels, at any dilation, and first copies its taps into that form.
 *
 * A transposed convolution is one convolution for each phase of its strides, the phases of y outermost. Each
 * has its own weights, with the taps reversed, and its own `phase_offsets` words of offsets. */
typedef struct lw_window_args {
    lw_dense_args dense;
    lw_window_axis y, x;
    int32_t batches, batch_step, groups, group_channels, phase_offsets, spread_bytes;
} lw_window_args;

/* Adds or multiplies in fixed point. An input's value is (byte ^ flip) - zero. Vector tiers take only int8,
 * or int16 with zero points of 0, with a step of one element and negative exponents. */
typedef struct lw_binary_input {
    int32_t stride, step, flip, zero;
} lw_binary_input;

typedef struct lw_binary_args {
    lw_places at;
    int32_t rows, columns, output_stride;
    lw_binary_input a, b;
    /* A sum is a * 2^19, or 2^14 on int16, plus b * 2^b_shift rescaled by this pair. */
    int32_t b_shift, b_multiplier, b_exponent;
    int32_t a_sign, b_sign; /* -1 for a term that is subtracted, and otherwise 1. */
    int32_t multiplier, exponent, zero_point, low, high;
} lw_binary_args;

/* A softmax of 8 bits has the weight of each distance below the greatest value in `scales`, up to `radius`,
 * which stands for all greater ones too. A lookup has its table in `second`. */
typedef struct lw_map_args {
    lw_places at;
    int32_t rows, columns, input_stride, output_stride;
    int32_t radius, input_flip, output_flip;
    int32_t dtype, zero_point;       /* Of a softmax's output, or of the quantized side. */
    int32_t multiplier[2];           /* Of a softmax of int16. */
    int32_t scale_bits, rounds_away; /* Of a conversion to or from floats. */
} lw_map_args;

typedef struct lw_integer_axis {
    int32_t count, a_stride, b_stride, output_stride;
} lw_integer_axis;

/* A stage of integers.h. Along `columns`, a stride is an element's size, or 0 for an input that is repeated.
 * A reduction folds the rows, by the sum unless its kind is GREATER or LESSER. */
typedef struct lw_integer_args {
    lw_places at;
    lw_integer_axis columns, rows, planes;
    lw_integer_stage stage;
} lw_integer_args;

/* One step for each of `dense.rows` batches, whose states follow each other. `dense` has a column for each
 * unit, `k` is a unit's share of the state, and `input_zero` is the state's. The offsets have that folded in,
 * and the one pair is (M, e). */
typedef struct lw_svdf_args {
    lw_dense_args dense;
    int8_t *state;
    int32_t memory, filters;
} lw_svdf_args;

/* `dense` is the input's share of the first gate at the first step, and its output is the command's. Each
 * gate has `gate_offsets` words of offsets and LW_GATE_SCALES of scales, and the recurrent ones follow the
 * input's. The batches' states follow each other. After `dense`'s own scratch come the eight gates' shares.
 */
typedef struct lw_lstm_args {
    lw_dense_args dense;
    const int8_t *recurrent_weights;
    int8_t *hidden, *cell;
    int32_t batches, input_batch_step, output_batch_step, steps, gate_offsets, hidden_zero;
    int32_t to_cell[2], to_hidden[2], cell_bounds[2];
    int32_t cell_multiplier[2]; /* For its tanh, as in LW_INTEGER_TANH. */
} lw_lstm_args;

enum { LW_GATE_SCALES = 8 };

typedef struct lw_copy_axis {
    int32_t count, input_stride, output_stride;
} lw_copy_axis;

/* Copies runs of `bytes`, which do not overlap. Only the routine for blocks reads `blocks`. */
typedef struct lw_copy_args {
    lw_places at;
    int32_t bytes;
    lw_copy_axis lines, planes, blocks[3];
} lw_copy_args;

/* Scratch is aligned to 4 bytes. */
typedef void lw_routine(const void *args, void *scratch);

/* KIND(KIND, name, its arguments, the tiers that have it). A routine is lw_<name>_routine_<tier>. */
#define LW_ROUTINE_KINDS(KIND)                                                                               \
    KIND(DENSE, dense, dense, ALL)                                                                           \
    KIND(CONV, conv, window, ALL)                                                                            \
    KIND(DEPTHWISE, depthwise, window, ALL)                                                                  \
    KIND(TRANSPOSED, transposed, window, ALL)                                                                \
    KIND(MAX_POOL, max_pool, window, ALL)                                                                    \
    KIND(AVERAGE_POOL, average_pool, window, ALL)                                                            \
    KIND(ADD, add, binary, ALL)                                                                              \
    KIND(MULTIPLY, multiply, binary, ALL)                                                                    \
    KIND(SOFTMAX, softmax, map, ALL)                                                                         \
    KIND(LOOKUP, lookup, map, HELIUM)                                                                        \
    KIND(COPY, copy, copy, HELIUM)                                                                           \
    KIND(COPY_BLOCKS, copy_blocks, copy, HELIUM)                                                             \
    KIND(QUANTIZE, quantize, map, SCALAR)                                                                    \
    KIND(DEQUANTIZE, dequantize, map, SCALAR)                                                                \
    KIND(WIDE_DENSE, wide_dense, dense, ALL)                                                                 \
    KIND(WIDE_CONV, wide_conv, window, ALL)                                                                  \
    KIND(WIDE_DEPTHWISE, wide_depthwise, window, ALL)                                                        \
    KIND(WIDE_TRANSPOSED, wide_transposed, window, ALL)                                                      \
    KIND(WIDE_MAX_POOL, wide_max_pool, window, ALL)                                                          \
    KIND(WIDE_AVERAGE_POOL, wide_average_pool, window, ALL)                                                  \
    KIND(WIDE_ADD, wide_add, binary, VECTOR)                                                                 \
    KIND(WIDE_MULTIPLY, wide_multiply, binary, VECTOR)                                                       \
    KIND(WIDE_SOFTMAX, wide_softmax, map, ALL)                                                               \
    KIND(RESCALE, rescale, integer, ALL)                                                                     \
    KIND(COMBINE, combine, integer, ALL)                                                                     \
    KIND(SIGMOID, sigmoid, integer, ALL)                                                                     \
    KIND(INTEGERS, integers, integer, SCALAR)                                                                \
    KIND(REDUCE, reduce, integer, ALL)                                                                       \
    KIND(SVDF, svdf, svdf, ALL)                                                                              \
    KIND(LSTM, lstm, lstm, ALL)

/* Each gives ROUTINE(TIER, KIND, function) for the tiers of a kind, best first. */
#define LW_ON_SCALAR(ROUTINE, KIND, name) ROUTINE(SCALAR, KIND, lw_##name##_routine_scalar)
#define LW_ON_HELIUM(ROUTINE, KIND, name)                                                                    \
    ROUTINE(HELIUM, KIND, lw_##name##_routine_helium) LW_ON_SCALAR(ROUTINE, KIND, name)
#define LW_ON_VECTOR(ROUTINE, KIND, name)                                                                    \
    ROUTINE(HELIUM, KIND, lw_##name##_routine_helium) ROUTINE(DSP, KIND, lw_##name##_routine_dsp)
#define LW_ON_ALL(ROUTINE, KIND, name) LW_ON_VECTOR(ROUTINE, KIND, name) LW_ON_SCALAR(ROUTINE, KIND, name)

#define LW_DECLARE_ROUTINE(TIER, KIND, function) lw_routine function;
#define LW_DECLARE_KIND(KIND, name, args, tiers) LW_ON_##tiers(LW_DECLARE_ROUTINE, KIND, name)
LW_ROUTINE_KINDS(LW_DECLARE_KIND)

/* The fewest channels that a tier's depthwise routine takes; `dsp` needs as many for pools. Helium averages
 * at most so many taps of int8, and half as many of int16. */
enum { LW_DSP_CHANNELS = 4, LW_HELIUM_CHANNELS = 8, LW_HELIUM_AVERAGE_TAPS = 256 };

/* The rest is what the tiers share. Output pixels of one line, whose windows meet the image alike: */
typedef struct lw_window_run {
    const int8_t *input; /* The first pixel's first tap inside the image. */
    int8_t *output;
    int32_t first_tap; /* Its index in the window. */
    int32_t pixels, down, across;
    int32_t pixel_step, line_step, tap_step; /* In the input. */
} lw_window_run;

typedef void lw_visit_run(const lw_window_args *args, const lw_window_run *run, void *state);

/* Visits all the output's pixels, in order. */
void lw_slide_windows(const lw_window_args *args, lw_visit_run *visit, void *state);

/* The same for a depthwise layer. The spread taps follow `dense.widened_bytes` in scratch, which `visit`
 * gets. */
void lw_slide_depthwise(const lw_window_args *args, lw_visit_run *visit, void *scratch);

/* Scratch holds what `dense` takes, a line of padding rounded up to 4 bytes, and the gathered rows. */
void lw_convolve(const lw_window_args *args, void *scratch, lw_routine *copy, lw_routine *dense);

void lw_convolve_phases(const lw_window_args *args, void *scratch, lw_routine *conv);

/* How many of a transposed convolution's taps belong to the phases before this one. */
static inline int32_t lw_taps_before_phase(const lw_window_axis *axis, int32_t phase) {
    const int32_t longer = axis->kernel % axis->stride;
    return phase * (axis->kernel / axis->stride) + (phase < longer ? phase : longer);
}

static inline int32_t lw_taps_of_phase(const lw_window_axis *axis, int32_t phase) {
    return (axis->kernel - phase - 1) / axis->stride + 1;
}

/* The sums of one row of int8 and `count` columns from `first` on, with their offsets. It may write three
 * more. */
typedef void lw_sum_columns(const lw_dense_args *args, const int8_t *row, ptrdiff_t first, int32_t count,
                            int32_t *sums);
lw_sum_columns lw_sum_columns_scalar, lw_sum_columns_dsp, lw_sum_columns_helium;

/* Requantizes rows of sums to int16, with pairs that do not raise. The steps count bytes. */
typedef struct lw_finish_job {
    const int32_t *sums, *pairs;
    int8_t *output;
    int32_t columns, pair_step, zero_point, rows, sums_step, output_stride, low, high;
} lw_finish_job;

/* One output of a wide layer from its sum without a large bias, in 64 bits throughout. */
int16_t lw_finish_exactly(const lw_dense_args *args, ptrdiff_t column, int64_t sum);

typedef void lw_map_row(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output);

void lw_map_rows(const lw_integer_args *args, lw_map_row *map);

void lw_copy_blocks(const lw_copy_args *args, lw_routine *copy);

#endif
