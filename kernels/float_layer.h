/* The kernels of GEMM and convolution on floats. Each sum is one chain, acc = fma(x[k], w[k], acc) for
 * ascending k, so no way of cutting the work changes it. Lanes are columns.
 *
 * Nothing needs to be aligned, and strides are in bytes. Counts are at least 1.
 * No kernel touches a byte outside the rows and columns that it is given. */
#ifndef LW_KERNELS_FLOAT_LAYER_H
#define LW_KERNELS_FLOAT_LAYER_H

#include "kernels/common.h"

#include <lanewise/tensor.h>

enum {
    LW_FLOAT_PANEL = 16,   /* Columns in a panel. */
    LW_FLOAT_STRIP = 64,   /* Columns that make whole tiles on every tier. */
    LW_FLOAT_TILE_ROWS = 6 /* Rows that do. */
};

/* Weight (k, n) lies at data + k * k_stride + n / 16 * panel_stride + n % 16 * its size. So a row-major
 * matrix is panels too, with a panel_stride of 16 elements. */
typedef struct lw_float_panels {
    const uint8_t *data;
    ptrdiff_t k_stride, panel_stride;
    size_t columns;
    uint32_t dtype; /* LW_FP32, LW_BF16 or LW_FP16 */
} lw_float_panels;

typedef struct lw_float_gemm_job {
    const uint8_t *input; /* Rows of k FP32. */
    ptrdiff_t input_stride;
    lw_float_panels weights;
    uint8_t *sums; /* Rows of weights.columns FP32. */
    ptrdiff_t sums_stride;
    size_t rows, k;
    bool accumulate;       /* The chains go on from the sums, instead of starting at +0. */
    bool cold_sums;        /* They are unlikely to be in cache. */
    lw_float_panels ahead; /* What comes next, with the same strides, to prefetch. Its data may be NULL. */
} lw_float_gemm_job;

/* One panel of a convolution in which each column has inputs of its own, as in a depthwise one. Term k of
 * a pixel's chains is the 16 FP32 at offsets[k] from the pixel, times the 16 FP32 at weights + 64 * k. All 16
 * may be read, however few the columns are. */
typedef struct lw_float_taps_job {
    const uint8_t *input;
    ptrdiff_t pixel_stride, line_stride;
    const ptrdiff_t *offsets;
    const uint8_t *weights;
    uint8_t *sums; /* A row for each pixel. */
    ptrdiff_t sums_stride, sums_line_stride;
    size_t lines, pixels, columns, k;
} lw_float_taps_job;

/* out = clamp(clamp(sum + bias, min, max) + residual, sum_min, sum_max), all in FP32. A clamp leaves a NaN,
 * and a zero of either sign that equals its bound. `out` may be the sums or the residual. */
typedef struct lw_float_epilogue_job {
    const uint8_t *sums, *bias, *residual; /* Without one of the last two, its addition is left out. */
    uint8_t *out;
    ptrdiff_t sums_stride, residual_stride, out_stride;
    size_t rows, columns;
    float min, max, sum_min, sum_max;
} lw_float_epilogue_job;

typedef struct lw_float_layer_kernel {
    lw_tier tier;
    const char *gemm_name, *taps_name;
    uint32_t macs_per_ns, tile_columns;
    void (*multiply)(const lw_float_gemm_job *job);
    void (*multiply_taps)(const lw_float_taps_job *job);
    void (*finish)(const lw_float_epilogue_job *job);
} lw_float_layer_kernel;

#define LW_FLOAT_LAYER_KERNELS(ROW)                                                                          \
    ROW(AVX512, lw_float_layer_avx512)                                                                       \
    ROW(AVX2, lw_float_layer_avx2)                                                                           \
    ROW(SVE, lw_float_layer_sve)                                                                             \
    ROW(NEON, lw_float_layer_neon)                                                                           \
    ROW(HIGHWAY, lw_float_layer_highway)                                                                     \
    ROW(SCALAR, lw_float_layer_scalar)
LW_DECLARE_KERNELS(lw_float_layer_kernel, LW_FLOAT_LAYER_KERNELS)

/* It has only `multiply`, and rounds each product before it adds it. */
extern const lw_float_layer_kernel lw_float_layer_unfused;

#endif
