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
    float *scores;
    ptrdiff_t key_stride, score_stride;
    size_t rows;
    size_t count;   /* Of keys: a multiple of LW_KEY_BLOCK. */
    size_t size;    /* A multiple of LW_KEY_STEP. */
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

/* Weights are summed as integers, after multiplying by this, so that their order does not matter. */
#define LW_WEIGHT_ONE 0x1p30F

/* What divides a row by the sum of its weights. */
static inline float lw_normalizer(int64_t sum) {
    return sum ? LW_WEIGHT_ONE / (float)sum : 0;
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
     * weight is NaN, the normalizer is not, and the rest is open. It may read the LW_KEY_BLOCK - 1 floats
     * after the row, and write zeros there. */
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
