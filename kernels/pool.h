/* Pools of 8-bit tensors. */
#ifndef LW_KERNELS_POOL_H
#define LW_KERNELS_POOL_H

#include "kernels/rows.h"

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

#endif
