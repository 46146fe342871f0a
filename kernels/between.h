/* The kernels of the commands between layers. docs/operations.md has the formulas. */
#ifndef LW_KERNELS_BETWEEN_H
#define LW_KERNELS_BETWEEN_H

#include "kernels/common.h"

#include <lanewise/operations.h>

typedef struct lw_source {
    const uint8_t *data;
    ptrdiff_t stride; /* Bytes from row to row. */
    bool repeated;    /* A row's first element stands for all of it. Only binary kernels look at this. */
} lw_source;

/* At least one row of at least one element, at any alignment. The output may be one of the inputs. */
typedef struct lw_block {
    lw_source in[2];
    uint8_t *out;
    ptrdiff_t out_stride;
    size_t rows, columns;
} lw_block;

static inline const uint8_t *lw_block_in(const lw_block *block, unsigned which, size_t row) {
    return block->in[which].data + (ptrdiff_t)row * block->in[which].stride;
}

static inline uint8_t *lw_block_out(const lw_block *block, size_t row) {
    return block->out + (ptrdiff_t)row * block->out_stride;
}

static inline lw_block lw_rows_of_block(const lw_block *block, size_t first, size_t count) {
    lw_block some = *block;
    for (unsigned i = 0; i < 2 && block->in[i].data; i++)
        some.in[i].data = lw_block_in(block, i, first);
    some.out = lw_block_out(block, first);
    some.rows = count;
    return some;
}

/* What the bytes of an 8-bit tensor mean. */
typedef struct lw_byte_format {
    float scale;
    int32_t zero_point;
    uint8_t flip; /* 128 for int8, 0 for uint8: byte ^ flip counts up from the dtype's minimum. */
} lw_byte_format;

static inline int32_t lw_byte_value(uint8_t byte, uint8_t flip) {
    return (byte ^ flip) - flip;
}

/* Within the output's dtype. */
typedef struct lw_bounds {
    int32_t low, high;
} lw_bounds;

enum { LW_ADD_HEADROOM = 20 /* The bits by which a fixed-point addition raises its inputs. */ };

typedef enum lw_binary_kind {
    LW_ADD_FLOAT,
    LW_MULTIPLY_FLOAT,
    LW_ADD_FIXED,
    LW_MULTIPLY_FIXED
} lw_binary_kind;

typedef struct lw_binary_stage {
    lw_binary_kind kind;
    lw_byte_format in[2], out;
    lw_bounds bounds;
    /* In float mode. A product has only the first ratio. Vector kernels take ratios from 2^-100 to 2^14,
     * with which no result reaches 2^31. */
    float ratios[2], constant;
    /* In fixed point, (M, e) for a, b and the result. A product has only the last, and a sum's first two
     * have e <= 0. */
    int32_t multipliers[3][2];
} lw_binary_stage;

typedef struct lw_binary_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_binary_stage *stage);
} lw_binary_kernel;

#define LW_BINARY_KERNELS(ROW)                                                                               \
    ROW(HELIUM, lw_binary_helium)                                                                            \
    ROW(AVX512, lw_binary_avx512)                                                                            \
    ROW(AVX2, lw_binary_avx2)                                                                                \
    ROW(NEON, lw_binary_neon)                                                                                \
    ROW(HIGHWAY, lw_binary_highway)                                                                          \
    ROW(SCALAR, lw_binary_scalar)
LW_DECLARE_KERNELS(lw_binary_kernel, LW_BINARY_KERNELS)

typedef struct lw_lookup_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const uint8_t table[LW_TABLE_BYTES]);
} lw_lookup_kernel;

#define LW_LOOKUP_KERNELS(ROW)                                                                               \
    ROW(AVX512, lw_lookup_avx512)                                                                            \
    ROW(AVX2, lw_lookup_avx2)                                                                                \
    ROW(NEON, lw_lookup_neon)                                                                                \
    ROW(SCALAR, lw_lookup_scalar)
LW_DECLARE_KERNELS(lw_lookup_kernel, LW_LOOKUP_KERNELS)

typedef enum lw_pool_kind {
    LW_POOL_GREATEST,
    LW_POOL_MEAN_FLOAT,  /* Sums real values in float, in the window's row-major order. */
    LW_POOL_MEAN_GLOBAL, /* Sums integers, and scales by `ratio`. */
    LW_POOL_MEAN_FIXED
} lw_pool_kind;

typedef struct lw_pool_stage {
    lw_pool_kind kind;
    lw_byte_format in, out;
    lw_bounds bounds;
    float ratio;
} lw_pool_stage;

/* Output pixels whose windows have one shape. Channels are contiguous on both sides. */
typedef struct lw_pool_run {
    const uint8_t *in; /* The first tap of the first pixel. */
    uint8_t *out;
    ptrdiff_t in_step, out_step; /* Bytes from pixel to pixel. */
    size_t pixels, channels;
    size_t taps[3]; /* Outermost first; each may be 0. */
    ptrdiff_t tap_strides[3];
    int32_t divisor; /* From 1 to 2^23, and no less than the number of taps. */
} lw_pool_run;

enum { LW_LEAST_PLANE = 32 };

typedef struct lw_pool_kernel {
    lw_tier tier;
    void (*run)(const lw_pool_run *run, const lw_pool_stage *stage);
    /* May be NULL. A global mean of channels that are planes: each row, of LW_LEAST_PLANE bytes or more,
     * gives the next byte of the output. */
    void (*planes)(const lw_block *block, const lw_pool_stage *stage);
} lw_pool_kernel;

#define LW_POOL_KERNELS(ROW)                                                                                 \
    ROW(HELIUM, lw_pool_helium)                                                                              \
    ROW(AVX2, lw_pool_avx2)                                                                                  \
    ROW(NEON, lw_pool_neon)                                                                                  \
    ROW(HIGHWAY, lw_pool_highway)                                                                            \
    ROW(SCALAR, lw_pool_scalar)
LW_DECLARE_KERNELS(lw_pool_kernel, LW_POOL_KERNELS)

/* A value's distance below its row's greatest, times M * 2^(e - 31), is the exponent in units of 2^-26. */
typedef struct lw_softmax_stage {
    int32_t multiplier[2];
    int32_t radius; /* Greater distances count as 0. */
    uint8_t in_flip, out_flip;
} lw_softmax_stage;

typedef struct lw_softmax_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_softmax_stage *stage);
} lw_softmax_kernel;

#define LW_SOFTMAX_KERNELS(ROW)                                                                              \
    ROW(AVX2, lw_softmax_avx2)                                                                               \
    ROW(NEON, lw_softmax_neon)                                                                               \
    ROW(SCALAR, lw_softmax_scalar)
LW_DECLARE_KERNELS(lw_softmax_kernel, LW_SOFTMAX_KERNELS)

/* The least and the greatest of 0 and some floats, leaving out NaNs. */
typedef struct lw_extremes {
    float least, most;
} lw_extremes;

typedef struct lw_extremes_kernel {
    lw_tier tier;
    lw_extremes (*run)(const uint8_t *values, size_t count);
} lw_extremes_kernel;

#define LW_EXTREMES_KERNELS(ROW)                                                                             \
    ROW(AVX512, lw_extremes_avx512)                                                                          \
    ROW(AVX2, lw_extremes_avx2)                                                                              \
    ROW(NEON, lw_extremes_neon)                                                                              \
    ROW(HIGHWAY, lw_extremes_highway)                                                                        \
    ROW(SCALAR, lw_extremes_scalar)
LW_DECLARE_KERNELS(lw_extremes_kernel, LW_EXTREMES_KERNELS)

/* On FP32. `function` is any LW_FUNCTION_ that kernels/shared/functions.h has. */
typedef struct lw_float_kernel {
    lw_tier tier;
    void (*activate)(const lw_block *block, uint32_t function);
    void (*softmax)(const lw_block *block, float beta);
    void (*gate)(const lw_block *block,
                 uint32_t function); /* The function of the first input, times the second. */
} lw_float_kernel;

#define LW_FLOAT_KERNELS(ROW)                                                                                \
    ROW(AVX512, lw_float_avx512)                                                                             \
    ROW(AVX2, lw_float_avx2)                                                                                 \
    ROW(SVE, lw_float_sve)                                                                                   \
    ROW(NEON, lw_float_neon)                                                                                 \
    ROW(HIGHWAY, lw_float_highway)                                                                           \
    ROW(SCALAR, lw_float_scalar)
LW_DECLARE_KERNELS(lw_float_kernel, LW_FLOAT_KERNELS)

/* The other functions of FP32, in a build with SLEEF. Only LW_FUNCTION_POW has an exponent. */
typedef struct lw_sleef_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, uint32_t function, float exponent);
} lw_sleef_kernel;

#define LW_SLEEF_KERNELS(ROW)                                                                                \
    ROW(AVX2, lw_sleef_avx2)                                                                                 \
    ROW(NEON, lw_sleef_neon)                                                                                 \
    ROW(SCALAR, lw_sleef_scalar)
LW_DECLARE_KERNELS(lw_sleef_kernel, LW_SLEEF_KERNELS)

#endif
