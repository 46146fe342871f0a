/* The roundings of docs/reference/arithmetic.md, one value at a time. */
#ifndef LW_KERNELS_SHARED_ROUNDING_H
#define LW_KERNELS_SHARED_ROUNDING_H

#include "kernels/common.h"

static inline int32_t lw_clamp(int64_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : (int32_t)value;
}

/* Adding 1.5 * 2^23 leaves no bits for a fraction. Any output saturates long before 2^20. */
static inline int32_t lw_round_even(float value) {
    const float bounded = value < -0x1p20F ? -0x1p20F : value > 0x1p20F ? 0x1p20F : value;
    return (int32_t)(bounded + 0x1.8p23F) - 0xc00000;
}

/* A cast would take a long routine on a Cortex-M, and on i386 follow the x87's rounding mode. A bit that is
 * shifted out sticks to the lowest one, so the one rounding still sees it. */
static inline float lw_nearest_float(int64_t value) {
    float unit = 1;
    for (; value != (int32_t)value; unit *= 2)
        value = value >> 1 | (value & 1);
    return (float)(int32_t)value * unit;
}

/* value * multiplier * 2^(exponent - 31), as LW_REQUANT_DOUBLE_ROUND rounds it. */
int32_t lw_double_round(int32_t value, int32_t multiplier, int32_t exponent);

#endif
