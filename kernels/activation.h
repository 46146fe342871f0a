/* Functions of one tensor: a table for bytes, and arithmetic for floats. */
#ifndef LW_KERNELS_ACTIVATION_H
#define LW_KERNELS_ACTIVATION_H

#include "kernels/rows.h"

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
