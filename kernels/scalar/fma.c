#include "kernels/shared/fma.h"

/* The product is exact in a double. An inexact sum is moved to whichever neighbour of the true one is odd,
 * which no rounding to float can take for a tie. If the sum is not finite, `lost` is NaN. */
float lw_fma_in_doubles(float a, float b, float c) {
    const double product = (double)a * b;
    double sum = product + c;
    const double from_c = sum - product, lost = (product - (sum - from_c)) + (c - from_c);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (lost < 0 || lost > 0)
        bits = (bits - ((lost < 0) != (sum < 0))) | 1;
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}

/* The value is scaled by a power of 4 into [2^48, 2^50), so the root has 25 bits. The last one decides the
 * rounding, since no root lies halfway between two floats. */
float lw_sqrt_by_digits(float value) {
    if (!(value > 0 && value < __builtin_inff()))
        return value < 0 ? __builtin_nanf("") : value;
    const uint32_t bits = lw_bits_of_float(value), field = bits >> 23;
    uint64_t square = field ? (bits & 0x7fffff) | 0x800000 : bits << 1;
    int32_t exponent = (int32_t)field - 150;
    for (; square >> 48 == 0 || exponent % 2; exponent--)
        square <<= 1;
    uint32_t root = 0;
    for (uint32_t digit = 1 << 24; digit; digit >>= 1)
        if ((uint64_t)(root | digit) * (root | digit) <= square)
            root |= digit;
    return lw_float_of_bits(((uint32_t)(exponent / 2 + 150) << 23) + (root + 1) / 2);
}
