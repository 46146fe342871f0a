/* The fixed-point softmax, and the steps of it that every tier shares. A fraction has 31 bits after the
 * point. */
#ifndef LW_KERNELS_SOFTMAX_H
#define LW_KERNELS_SOFTMAX_H

#include "kernels/rows.h"

/* A value's distance below its row's greatest, times M * 2^(e - 31), is the exponent in units of 2^-26. */
typedef struct lw_softmax_stage {
    int32_t multiplier[2];
    int32_t radius; /* Greater distances count as 0. */
    uint8_t in_flip, out_flip;
    int16_t zero_point; /* The input's, for lw_l2_normalize. */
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

/* The other functions of a row of 8-bit values. They end a model, on a few values, so all tiers share them.
 */
void lw_softmax_to_int16(const lw_block *block, const lw_softmax_stage *stage);
void lw_log_softmax(const lw_block *block, const lw_softmax_stage *stage);
void lw_l2_normalize(const lw_block *block, const lw_softmax_stage *stage);

/* Exponents have 26 bits after the point, and a sum of weights 19. */
enum { LW_EXPONENT_BITS = 26, LW_QUARTER = 1 << (LW_EXPONENT_BITS - 2), LW_SUM_SHIFT = 12 };

/* The fractions 1/3 and exp(-1/8); then exp(-1/4), exp(-1/2), exp(-1), ... exp(-16). */
enum { LW_THIRD = 715827883, LW_EXP_EIGHTH = 1895147668, LW_EXP_STEPS = 7 };
extern const int32_t lw_exp_steps[LW_EXP_STEPS];

/* exp(-distance), as a fraction. */
int32_t lw_softmax_weight(const lw_softmax_stage *stage, int32_t distance);

/* A weight, times the fraction, divided by 2^shift, is a probability in units of 1/256. */
typedef struct lw_reciprocal {
    int32_t fraction, shift;
} lw_reciprocal;

/* `sum` is at least 1.0, since the greatest value is part of it. */
lw_reciprocal lw_softmax_reciprocal(uint64_t sum);

#endif
