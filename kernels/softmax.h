/* The steps of the fixed-point softmax, which every tier shares. A fraction has 31 bits after the point. */
#ifndef LW_KERNELS_SOFTMAX_H
#define LW_KERNELS_SOFTMAX_H

#include "kernels/between.h"

/* Exponents have 26 bits after the point, and a sum of weights 19. */
enum { LW_EXPONENT_BITS = 26, LW_QUARTER = 1 << (LW_EXPONENT_BITS - 2), LW_SUM_SHIFT = 12 };

/* The fractions 1/3 and exp(-1/8); then exp(-1/4), exp(-1/2), exp(-1), ... exp(-16). */
enum { LW_THIRD = 715827883, LW_EXP_EIGHTH = 1895147668, LW_EXP_STEPS = 7 };
extern const int32_t lw_exp_steps[LW_EXP_STEPS];

/* A weight, times the fraction, divided by 2^shift, is a probability in units of 1/256. */
typedef struct lw_reciprocal {
    int32_t fraction, shift;
} lw_reciprocal;

/* `sum` is at least 1.0, since the greatest value is part of it. */
lw_reciprocal lw_softmax_reciprocal(uint64_t sum);

#endif
