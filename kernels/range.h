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

extern const lw_range_kernel lw_range_scalar, lw_range_helium, lw_range_highway, lw_range_avx2, lw_range_neon;

#endif
