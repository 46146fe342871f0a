#include "kernels/shared/rounding.h"

int32_t lw_double_round(int32_t value, int32_t multiplier, int32_t exponent) {
    const int left = exponent > 0 ? exponent : 0, right = left - exponent;
    const int64_t raised = lw_clamp(value * ((int64_t)1 << left), INT32_MIN, INT32_MAX);
    const int64_t high = (raised * multiplier + (1 << 30)) >> 31, half = (int64_t)1 << right >> 1;
    return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
}
