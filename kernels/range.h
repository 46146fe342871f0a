/* The least and greatest of some int32 values. Scales, zero points and biases are checked with it. */
#ifndef LW_KERNELS_RANGE_H
#define LW_KERNELS_RANGE_H

#include "kernels/common.h"

typedef struct lw_range {
    int32_t least, most;
} lw_range;

typedef struct lw_range_kernel {
    lw_tier tier;
    lw_range (*range)(const uint8_t *values, size_t count); /* Unaligned; count is at least 1. */
} lw_range_kernel;

#define LW_RANGE_KERNELS(ROW)                                                                                \
    ROW(HELIUM, lw_range_helium)                                                                             \
    ROW(NEON, lw_range_neon)                                                                                 \
    ROW(AVX512, lw_range_avx512)                                                                             \
    ROW(AVX2, lw_range_avx2)                                                                                 \
    ROW(HIGHWAY, lw_range_highway)                                                                           \
    ROW(SCALAR, lw_range_scalar)
LW_DECLARE_KERNELS(lw_range_kernel, LW_RANGE_KERNELS)

#endif
