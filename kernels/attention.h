/* The kernels of attention, beside the microkernel of float_layer.h. Only a `float *` is aligned, strides are
 * in bytes, and counts are at least 1. */
#ifndef LW_KERNELS_ATTENTION_H
#define LW_KERNELS_ATTENTION_H

#include "kernels/common.h"

enum { LW_KEY_BLOCK = 16, LW_KEY_STEP = 8 };

/* The scores of a few rows, from keys that lie as a cache has them: each key's elements in a run. */
typedef struct lw_score_job {
    const float *queries; /* Rows of `size`, without gaps. */
    const uint8_t *keys;
    const uint8_t *values; /* They lie as the keys do, and are only prefetched. It may be NULL. */
    float *scores;
    ptrdiff_t key_stride, score_stride;
    size_t rows;
    size_t count; /* Of keys: at least LW_KEY_BLOCK. A row of scores has room to round it up to a multiple of
                     that. */
    size_t size;  /* A multiple of LW_KEY_STEP. */
    uint32_t dtype; /* The keys': LW_FP32, LW_BF16 or LW_FP16. */
} lw_score_job;

/* Rows of `count` floats. */
typedef struct lw_float_rows {
    uint8_t *data;
    ptrdiff_t stride;
    size_t rows, count;
} lw_float_rows;

/* A key whose score lies further than this below the greatest has the weight 0. So no weight is denormal,
 * which would slow some CPUs down a hundredfold. */
#define LW_LEAST_EXPONENT (-64.0F)

/* Weights are summed as integers, with this many bits after the point, so that their order does not matter.
 */
enum { LW_WEIGHT_BITS = 30 };

/* f32(2^30 / f32(sum)), for a sum below 2^62. Its top 31 bits round as the whole does, if the last of them
 * also stands for the rest. Converting all 64 would follow the x87's rounding mode on i386. */
static inline float lw_normalizer(int64_t sum) {
    const int shift = 33 - __builtin_clzll((uint64_t)sum | 1 << 30);
    const int32_t top = (int32_t)(sum >> shift) | ((sum & (((int64_t)1 << shift) - 1)) != 0);
    return sum ? (float)(1 << LW_WEIGHT_BITS >> shift) / (float)top : 0;
}

typedef struct lw_attention_kernel {
    lw_tier tier;

    /* Each score is one chain of fma(query[k], key[k], score) from +0, as the microkernel gives it once the
     * keys are transposed. Up to `few_rows` rows this is the faster way. It may be NULL, with 0 rows. */
    void (*score)(const lw_score_job *job);
    size_t few_rows;

    /* A score becomes -infinity where the mask's float is -infinity, or if `boolean` where it is 0.
     * Elsewhere, a mask that is not boolean is added. */
    void (*mask)(float *scores, const uint8_t *mask, size_t count, bool boolean);

    /* Turns a row of scores into weights, and returns their normalizer. If a score is NaN or +infinity, some
     * weight is NaN, the normalizer is not, and the rest is open. It may overwrite the LW_KEY_BLOCK - 1
     * floats after the row. */
    float (*weigh)(float *scores, size_t count);

    /* target = fma(source, factor, +0), where row r takes factors[r * factor_step]. True if any is NaN. */
    bool (*scale)(const lw_float_rows *target, const uint8_t *source, ptrdiff_t source_stride,
                  const float *factors, size_t factor_step);
} lw_attention_kernel;

#define LW_ATTENTION_KERNELS(ROW)                                                                            \
    ROW(SVE, lw_attention_sve)                                                                               \
    ROW(NEON, lw_attention_neon)                                                                             \
    ROW(AVX512, lw_attention_avx512)                                                                         \
    ROW(AVX2, lw_attention_avx2)                                                                             \
    ROW(HIGHWAY, lw_attention_highway)                                                                       \
    ROW(SCALAR, lw_attention_scalar)
LW_DECLARE_KERNELS(lw_attention_kernel, LW_ATTENTION_KERNELS)

#endif
