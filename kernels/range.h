/* The least and greatest of some values: of int32 to check scales, zero points and biases, and of floats to
 * choose a quantization. */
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

#endif
