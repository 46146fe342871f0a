/* The output stage of GEMM and convolution: from int32 accumulators to stored elements.
 *
 * Arrays with one entry per column lie in scratch, aligned, and are readable to the next multiple of
 * LW_COLUMN_PAD. So are the rows of accumulators. */
#ifndef LW_KERNELS_OUTPUT_H
#define LW_KERNELS_OUTPUT_H

#include "kernels/common.h"

#define LW_COLUMN_PAD 16

/* Where a multiplying kernel puts its sums, each with its column's offset added, wrapping. */
typedef struct lw_sink {
    uint8_t *data;
    ptrdiff_t stride; /* Bytes from row to row. */
    const int32_t *offsets;
    /* NULL in a raw sink: store int32, and feel free to fill the last panel. A final sink stores the byte
     * clamp(round_even(f32(f32(sum) * scale)) + zero_point, low, high) ^ flip. The product is below 2^31 in
     * magnitude, and the three bounds are in 0..255: a signed output has them raised by 128, and flip 0x80.
     * A kernel that takes a fixed-point stage uses that in place of the scales. Its sums are then below 2^30
     * in magnitude, and no exponent is positive. */
    const float *scales;
    uint8_t zero_point, low, high, flip;
} lw_sink;

static inline void lw_skip_columns(lw_sink *sink, size_t count) {
    sink->data += sink->scales ? count : 4 * count;
    sink->offsets += count;
    sink->scales = sink->scales ? sink->scales + count : NULL;
}

/* What a sink does with one sum, for the scalar kernels. */
void lw_sink_one(const lw_sink *sink, uint8_t *row, size_t column, uint32_t sum);

typedef enum lw_stage_kind {
    LW_STAGE_INT32,
    LW_STAGE_FP32,
    LW_STAGE_BF16,
    LW_STAGE_FP16,
    LW_STAGE_REQUANT, /* By float scales. This and the following ones store 1 or 2 bytes. */
    LW_STAGE_DOUBLE_ROUND,
    LW_STAGE_SINGLE_ROUND
} lw_stage_kind;

/* Any output stage. docs/reference/arithmetic.md has the formulas. */
typedef struct lw_stage {
    lw_stage_kind kind;
    uint8_t element_bytes;
    bool shifts_left; /* Some exponent is above 0. */
    /* No tie that matters is below 0, and each exponent is negative unless its multiplier is 0. */
    bool rounds_up;
    const float *scales;     /* The whole product or quotient; or, with row_scales, the weights' scales. */
    const float *row_scales; /* NULL, or the input's scale for each row. */
    float output_scale;      /* With row_scales; 1 for a float output. */
    const float *float_bias; /* Float outputs; -0 stands for none, since adding it changes nothing. */
    const int32_t *multipliers, *exponents;
    int32_t zero_point, low, high; /* Integer outputs; the bounds are within the dtype's range. */
    float min, max;                /* Float outputs. */
} lw_stage;

static inline void lw_skip_stage_columns(lw_stage *stage, size_t count) {
    stage->scales += count;
    stage->float_bias += count;
    stage->multipliers += count;
    stage->exponents += count;
}

/* The facts about a stage that vector kernels are specialised for. */
typedef struct lw_stage_form {
    lw_stage_kind kind;
    uint8_t element_bytes;
    bool per_row, shifts_left;
} lw_stage_form;

/* Accumulators, as lines of rows. `out` may be `sums` itself, with the same strides in bytes. */
typedef struct lw_results {
    int32_t *sums;
    size_t row_step, line_step; /* In accumulators. */
    uint8_t *out;
    ptrdiff_t row_stride, line_stride;
    size_t lines, rows, columns;
} lw_results;

static inline int32_t *lw_results_row(const lw_results *results, size_t line, size_t row) {
    return results->sums + line * results->line_step + row * results->row_step;
}

static inline uint8_t *lw_results_out(const lw_results *results, size_t line, size_t row) {
    return results->out + (ptrdiff_t)line * results->line_stride + (ptrdiff_t)row * results->row_stride;
}

/* Per-column preparation. Sources are unaligned and end exactly at `count`. Integers wrap. */
typedef struct lw_offsets_job {
    const uint8_t *sums, *bias, *zero_points; /* int32; the last two may be NULL, for zeros. */
    int32_t zero_point;                       /* Added to each of zero_points, giving weight_zeros. */
    int32_t k, input_zero;
    int32_t *weight_zeros;
    int32_t *centred_sums; /* sums - k * weight_zeros */
    int32_t *offsets;      /* bias - input_zero * centred_sums */
} lw_offsets_job;

typedef struct lw_scales_job {
    const uint8_t *stored; /* float */
    bool inverse;
    float input_scale, output_scale;
    float *scales; /* f32(f32(input_scale * weight scale) / output_scale) */
} lw_scales_job;

typedef struct lw_output_kernel {
    lw_tier tier;
    /* These two do the columns [from, to). */
    void (*offsets)(const lw_offsets_job *job, size_t from, size_t to);
    void (*scales)(const lw_scales_job *job, size_t from, size_t to);
    /* sums[row][column] -= by_row[row] * by_column[column], wrapping. Lines count on in by_row. */
    void (*subtract_products)(const lw_results *results, const int32_t *by_row, const int32_t *by_column);
    /* sums[row][column] += bias[column], saturating. */
    void (*add_bias)(const lw_results *results, const int32_t *bias);
    void (*finish)(const lw_results *results, const lw_stage *stage);
} lw_output_kernel;

#define LW_OUTPUT_KERNELS(ROW)                                                                               \
    ROW(HELIUM, lw_output_helium)                                                                            \
    ROW(SVE, lw_output_sve)                                                                                  \
    ROW(I8MM, lw_output_i8mm)                                                                                \
    ROW(NEON, lw_output_neon)                                                                                \
    ROW(AVX512, lw_output_avx512)                                                                            \
    ROW(AVX2, lw_output_avx2)                                                                                \
    ROW(HIGHWAY, lw_output_highway)                                                                          \
    ROW(SCALAR, lw_output_scalar)
LW_DECLARE_KERNELS(lw_output_kernel, LW_OUTPUT_KERNELS)

/* The same steps on int64 accumulators, none of which wraps or saturates. The steps of lw_results still count
 * int32s, and results have one line. */
extern const lw_output_kernel lw_output_wide;

/* The steps before `finish` that channel_params_template.h defines for a tier. */
#define LW_PASTE(name, tier) name##_##tier
#define LW_OF_TIER(name, tier) LW_PASTE(name, tier)
#define LW_COLUMN_STEPS(tier)                                                                                \
    lw_offsets_##tier, lw_scales_##tier, lw_subtract_products_##tier, lw_add_bias_##tier
#define LW_DECLARE_COLUMN_STEPS(tier)                                                                        \
    void lw_offsets_##tier(const lw_offsets_job *shared, size_t from, size_t to);                            \
    void lw_scales_##tier(const lw_scales_job *shared, size_t from, size_t to);                              \
    void lw_subtract_products_##tier(const lw_results *results, const int32_t *by_row,                       \
                                     const int32_t *by_column);                                              \
    void lw_add_bias_##tier(const lw_results *results, const int32_t *bias)
LW_DECLARE_COLUMN_STEPS(avx2);
LW_DECLARE_COLUMN_STEPS(avx512);
LW_DECLARE_COLUMN_STEPS(highway);
LW_DECLARE_COLUMN_STEPS(neon);

#endif
