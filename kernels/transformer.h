/* The kernels of the norms and of rotary embedding. All data are FP32, at any alignment. */
#ifndef LW_KERNELS_TRANSFORMER_H
#define LW_KERNELS_TRANSFORMER_H

#include "kernels/rows.h"

/* Each pointer may be NULL. */
typedef struct lw_norm_stage {
    const uint8_t *bias, *gain, *beta;
    float epsilon;
    bool centres; /* It is a layer norm. */
} lw_norm_stage;

/* The block's second input is the residual, or NULL. `sum` is NULL unless the block has one row. It is apart
 * from the output, and may be one of the inputs. */
typedef struct lw_norm_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_norm_stage *stage, uint8_t *sum);
} lw_norm_kernel;

#define LW_NORM_KERNELS(ROW)                                                                                 \
    ROW(AVX512, lw_norm_avx512)                                                                              \
    ROW(AVX2, lw_norm_avx2)                                                                                  \
    ROW(SVE, lw_norm_sve)                                                                                    \
    ROW(NEON, lw_norm_neon)                                                                                  \
    ROW(HIGHWAY, lw_norm_highway)                                                                            \
    ROW(SCALAR, lw_norm_scalar)
LW_DECLARE_KERNELS(lw_norm_kernel, LW_NORM_KERNELS)

/* For each row of a block, `pairs` cosines and sines. There is at least one, and a row holds twice as many.
 */
typedef struct lw_angles {
    lw_source cos, sin;
    size_t pairs;
    bool interleaved;
} lw_angles;

typedef struct lw_rotary_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_angles *angles);
} lw_rotary_kernel;

#define LW_ROTARY_KERNELS(ROW)                                                                               \
    ROW(AVX512, lw_rotary_avx512)                                                                            \
    ROW(AVX2, lw_rotary_avx2)                                                                                \
    ROW(SVE, lw_rotary_sve)                                                                                  \
    ROW(NEON, lw_rotary_neon)                                                                                \
    ROW(HIGHWAY, lw_rotary_highway)                                                                          \
    ROW(SCALAR, lw_rotary_scalar)
LW_DECLARE_KERNELS(lw_rotary_kernel, LW_ROTARY_KERNELS)

#endif
