/* Addition and multiplication of 8-bit tensors. */
#ifndef LW_KERNELS_BINARY_H
#define LW_KERNELS_BINARY_H

#include "kernels/rows.h"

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

#endif
