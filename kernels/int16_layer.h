/* The kernels of GEMM and convolution on int16 inputs and int8 weights.
 *
 * A product is at most 2^22 in magnitude, so a stretch of 256 terms adds at most 2^30 to a sum. A sum is
 * *small* if it lies in [-2^30, 2^30). Kernels start from small sums, and so never overflow int32.
 *
 * Inputs and weights have any alignment, and their strides are in bytes. Rows of sums are aligned, and padded
 * as in output.h; a kernel may read and write the padding. Counts are at least 1. */
#ifndef LW_KERNELS_INT16_LAYER_H
#define LW_KERNELS_INT16_LAYER_H

#include "kernels/output.h"

#include <lanewise/tensor.h>

enum { LW_INT16_STRETCH = 256, LW_SMALL_SUM = 1 << 30, LW_TAPS_PANEL = 16 };

/* sums[row * row_step + n] = start[row * start_step + n] + the row times column n. `start` may be `sums`. */
typedef struct lw_int16_gemm_job {
    const uint8_t *input; /* Rows of k int16, readable up to a whole group of k. */
    ptrdiff_t input_stride;
    const uint8_t *panels; /* The layout is in abi/formats/packed.h. */
    size_t panel_bytes;
    const int32_t *start;
    int32_t *sums;
    size_t start_step, row_step;
    size_t rows, columns, k; /* k is at most a stretch. */
} lw_int16_gemm_job;

/* Depthwise, for output pixels whose windows have the same taps inside the image: at most a stretch of them.
 * Channels lie side by side in the input, and nothing past the last is read. A tap's weight for channel c
 * lies at c / 16 * panel_bytes + c % 16. */
typedef struct lw_int16_taps_job {
    const uint8_t *input, *weights; /* The first tap, of the first pixel. */
    size_t taps[2];                 /* Down and across. */
    ptrdiff_t pixel_stride, input_strides[2], weight_strides[2];
    size_t panel_bytes;
    const int32_t *start; /* The same for all pixels. */
    int32_t *sums;
    size_t row_step;
    size_t pixels, channels;
} lw_int16_taps_job;

typedef struct lw_int16_layer_kernel {
    lw_tier tier;
    const char *gemm_name, *taps_name;
    uint8_t panel_columns, k_group; /* With 1 and 1, a panel is a column as TFLite stores it. */
    uint8_t tile_rows;
    uint16_t macs_per_ns;
    bool (*multiply)(const lw_int16_gemm_job *job); /* Returns true only if its sums are still small. */
    void (*multiply_taps)(const lw_int16_taps_job *job);
} lw_int16_layer_kernel;

#define LW_INT16_LAYER_KERNELS(ROW)                                                                          \
    ROW(AVX512, lw_int16_layer_avx512)                                                                       \
    ROW(AVX2, lw_int16_layer_avx2)                                                                           \
    ROW(NEON, lw_int16_layer_neon)                                                                           \
    ROW(HELIUM, lw_int16_layer_helium)                                                                       \
    ROW(DSP_ALONE, lw_int16_layer_dsp)                                                                       \
    ROW(SCALAR, lw_int16_layer_scalar)
LW_DECLARE_KERNELS(lw_int16_layer_kernel, LW_INT16_LAYER_KERNELS)

/* With any sum added, lw_output_wide can still multiply a bias of this magnitude. */
#define LW_MOST_BIAS ((int64_t)1 << 60)

/* The dtype is LW_INT32 or LW_INT64. */
static inline int64_t lw_load_bias(uint32_t dtype, const void *source) {
    int64_t value = lw_load_i32(source);
    if (dtype == LW_INT64)
        memcpy(&value, source, sizeof value);
    return value;
}

/* The dot product of two unaligned runs of int16. */
int64_t lw_dot_int16(const uint8_t *a, const uint8_t *b, size_t count);

#endif
