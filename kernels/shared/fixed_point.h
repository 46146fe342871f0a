/* Steps of TFLite's fixed-point arithmetic, one value at a time. A fraction has 31 bits after the point. */
#ifndef LW_KERNELS_SHARED_FIXED_POINT_H
#define LW_KERNELS_SHARED_FIXED_POINT_H

#include "kernels/shared/rounding.h"

enum { LW_SQRT_HALF = 1518500250 }; /* As a fraction. */

/* One of them is above INT32_MIN. */
static inline int32_t lw_times(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* With ties away from zero. The shift is from 1 to 31. */
static inline int32_t lw_lowered(int32_t value, int shift) {
    return (int32_t)(((int64_t)value + (1 << (shift - 1)) - (value < 0)) >> shift);
}

static inline int32_t lw_raised(int32_t value, int shift) {
    return lw_clamp(value * ((int64_t)1 << shift), INT32_MIN, INT32_MAX);
}

/* The fraction 1 / 2d, for a fraction d from 1/2 up. Three Newton steps from 48/17 - 32/17 d invert it, with
 * 29 bits after the point. For any other d they may wrap. */
static inline int32_t lw_half_reciprocal(int32_t d) {
    int32_t x = 1515870810 + lw_times(d, -1010580540);
    for (int step = 0; step < 3; step++)
        x = (int32_t)((uint32_t)x + 4 * (uint32_t)lw_times(x, (1 << 29) - lw_times(d, x)));
    return lw_clamp(2 * (int64_t)x, -INT32_MAX, INT32_MAX);
}

/* The (M, e) of 1 / sqrt(value). For a value of 1 or less it is just below 1. */
void lw_inverse_root(int32_t value, int32_t multiplier[2]);

#endif
