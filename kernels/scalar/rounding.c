#include "kernels/shared/rounding.h"

int32_t lw_double_round(int32_t value, int32_t multiplier, int32_t exponent) {
    const int left = exponent > 0 ? exponent : 0, right = left - exponent;
    const int64_t raised = lw_clamp(value * ((int64_t)1 << left), INT32_MIN, INT32_MAX);
    const int64_t high = (raised * multiplier + (1 << 30)) >> 31, half = (int64_t)1 << right >> 1;
    return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
}

#if defined(__FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA)
float lw_fma(float a, float b, float c) {
    return __builtin_fmaf(a, b, c);
}
#else
/* The product is exact in a double. An inexact sum is moved to whichever neighbour of the true one is odd,
 * which no rounding to float can take for a tie. */
float lw_fma(float a, float b, float c) {
    const double product = (double)a * b;
    double sum = product + c;
    const double from_c = sum - product, lost = (product - (sum - from_c)) + (c - from_c);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (lost != 0)
        bits = (bits - ((lost < 0) != (sum < 0))) | 1;
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}
#endif
