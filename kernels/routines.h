/* Routines are firmware's kernels. Each runs one whole command on 8-bit tensors, from arguments in which
 * everything is already checked and worked out. Exported models call them, and so does a firmware build of
 * the library. dispatch/routines makes the arguments.
 *
 * Strides count bytes, and every count is at least 1. Tensors may have any alignment. */
#ifndef LW_KERNELS_ROUTINES_H
#define LW_KERNELS_ROUTINES_H

#include "kernels/common.h"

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
 * Helium's dense routine ignores `input_zero`, which is folded into its offsets. */
typedef struct lw_dense_args {
    lw_places at;
    int32_t rows, columns, k, input_stride, output_stride;
    int32_t scale_step; /* 8 or 0 */
    int32_t zero_point, low, high, input_zero;
    int32_t raises;        /* Some multiplier is 1/2 or more, or is not normalized. */
    int32_t widened_bytes; /* Scratch for two rows in 16 bits. With 0, `dsp` takes one row at a time. */
} lw_dense_args;

typedef struct lw_window_axis {
    int32_t in, out, kernel, stride, dilation, pad;
    int32_t step; /* The input's stride. */
} lw_window_axis;

/* Every window has a tap inside the image, and the output's pixels lie `dense.output_stride` apart.
 *
 * A convolution gathers `dense.rows` rows at a time, and `dense` describes one group. A depthwise layer or a
 * pool has `dense.columns` channels. Depthwise weights are [y][x][channel], their multipliers are below 1/2,
 * and neighbouring taps of a line lie `dense.columns` apart in the input too. */
typedef struct lw_window_args {
    lw_dense_args dense;
    lw_window_axis y, x;
    int32_t batches, batch_step, groups, group_channels;
} lw_window_args;

/* Adds or multiplies in fixed point. An input's value is (byte ^ flip) - zero. Vector tiers take only int8,
 * with a step of 1 and negative exponents. */
typedef struct lw_binary_input {
    int32_t stride, step, flip, zero;
} lw_binary_input;

typedef struct lw_binary_args {
    lw_places at;
    int32_t rows, columns, output_stride;
    lw_binary_input a, b;
    /* A sum is a * 2^19 plus b * 2^b_shift, rescaled by this pair. */
    int32_t b_shift, b_multiplier, b_exponent;
    int32_t multiplier, exponent, zero_point, low, high;
} lw_binary_args;

/* Softmax has the weight of each distance below the greatest value in `scales`, up to `radius`. A lookup has
 * its table in `second`. */
typedef struct lw_map_args {
    lw_places at;
    int32_t rows, columns, input_stride, output_stride;
    int32_t radius, input_flip, output_flip;
} lw_map_args;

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

/* ROUTINE(TIER, KIND, function), best first within a kind. */
#define LW_ROUTINES(ROUTINE)                                                                                 \
    ROUTINE(HELIUM, DENSE, lw_dense_routine_helium)                                                          \
    ROUTINE(DSP, DENSE, lw_dense_routine_dsp)                                                                \
    ROUTINE(SCALAR, DENSE, lw_dense_routine_scalar)                                                          \
    ROUTINE(HELIUM, CONV, lw_conv_routine_helium)                                                            \
    ROUTINE(DSP, CONV, lw_conv_routine_dsp)                                                                  \
    ROUTINE(SCALAR, CONV, lw_conv_routine_scalar)                                                            \
    ROUTINE(HELIUM, DEPTHWISE, lw_depthwise_routine_helium)                                                  \
    ROUTINE(DSP, DEPTHWISE, lw_depthwise_routine_dsp)                                                        \
    ROUTINE(SCALAR, DEPTHWISE, lw_depthwise_routine_scalar)                                                  \
    ROUTINE(HELIUM, MAX_POOL, lw_max_pool_routine_helium)                                                    \
    ROUTINE(DSP, MAX_POOL, lw_max_pool_routine_dsp)                                                          \
    ROUTINE(SCALAR, MAX_POOL, lw_max_pool_routine_scalar)                                                    \
    ROUTINE(HELIUM, AVERAGE_POOL, lw_average_pool_routine_helium)                                            \
    ROUTINE(DSP, AVERAGE_POOL, lw_average_pool_routine_dsp)                                                  \
    ROUTINE(SCALAR, AVERAGE_POOL, lw_average_pool_routine_scalar)                                            \
    ROUTINE(HELIUM, ADD, lw_add_routine_helium)                                                              \
    ROUTINE(DSP, ADD, lw_add_routine_dsp)                                                                    \
    ROUTINE(SCALAR, ADD, lw_add_routine_scalar)                                                              \
    ROUTINE(HELIUM, MULTIPLY, lw_multiply_routine_helium)                                                    \
    ROUTINE(DSP, MULTIPLY, lw_multiply_routine_dsp)                                                          \
    ROUTINE(SCALAR, MULTIPLY, lw_multiply_routine_scalar)                                                    \
    ROUTINE(SCALAR, SOFTMAX, lw_softmax_routine_scalar)                                                      \
    ROUTINE(SCALAR, LOOKUP, lw_lookup_routine_scalar)                                                        \
    ROUTINE(HELIUM, COPY, lw_copy_routine_helium)                                                            \
    ROUTINE(SCALAR, COPY, lw_copy_routine_scalar)                                                            \
    ROUTINE(HELIUM, COPY_BLOCKS, lw_copy_blocks_routine_helium)                                              \
    ROUTINE(SCALAR, COPY_BLOCKS, lw_copy_blocks_routine_scalar)

#define LW_DECLARE_ROUTINE(TIER, KIND, function) lw_routine function;
LW_ROUTINES(LW_DECLARE_ROUTINE)

/* The fewest channels that a tier's depthwise routine takes; `dsp` needs as many for pools. Helium averages
 * at most so many taps. */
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

/* Scratch holds what `dense` takes, a line of padding rounded up to 4 bytes, and the gathered rows. */
void lw_convolve(const lw_window_args *args, void *scratch, lw_routine *copy, lw_routine *dense);

void lw_copy_blocks(const lw_copy_args *args, lw_routine *copy);

#endif
