/* Lanewise's own functions, which docs/reference/functions.md specifies to the bit. Include a tier's floats.h
 * first. tools/scripts/fit_functions.py makes the coefficients. A NaN gives a NaN. */
#ifndef LW_KERNELS_SHARED_FUNCTIONS_H
#define LW_KERNELS_SHARED_FUNCTIONS_H

#include <lanewise/operations.h>

#include <float.h>

#define LOG2_E 0x1.715476p0F
/* It is off by less than 1/20 of a float's last place, so one step reduces an argument well enough. */
#define LN_2 0x1.62e430p-1F
/* Adding this rounds to a whole number n, and leaves n + 127 in the low bits: the exponent field of 2^n. */
#define ROUNDER (0x1.8p23F + 127)

/* By Horner's rule. The coefficients are lowest first. */
INLINE_UNLESS_COMPACT floats polynomial(floats x, const float *coefficients, size_t count) {
    floats sum = spread(coefficients[count - 1]);
    UNROLL_UNLESS_COMPACT
    for (size_t i = 2; i <= count; i++)
        sum = multiply_add(sum, x, spread(coefficients[count - i]));
    return sum;
}

/* 2^n, from n + ROUNDER. It is 0 for n = -127, and infinity for n = 128. */
LW_INLINE floats power_of_two(floats rounded) {
    return from_bits(shift_left(bits_of(rounded), 23));
}

/* exp(x) / 2^n, where `rounded` is n + ROUNDER. */
INLINE_UNLESS_COMPACT floats exp_fraction(floats x, floats rounded) {
    static const float terms[] = {
        1, 0x1.fffff6p-1F, 0x1.fffdc6p-2F, 0x1.555a7ap-3F, 0x1.573a1ep-5F, 0x1.0fa318p-7F};
    const floats r = multiply_add(subtract(rounded, spread(ROUNDER)), spread(-LN_2), x);
    return polynomial(r, terms, LW_COUNT_OF(terms));
}

/* The bits of exp_of in fewer steps, for x up to 88. It is 1 at 0, and 0 from -88 down. */
INLINE_UNLESS_COMPACT floats exp_without_overflow(floats x) {
    x = at_least(x, -88);
    const floats rounded = multiply_add(x, spread(LOG2_E), spread(ROUNDER));
    return multiply(exp_fraction(x, rounded), power_of_two(rounded));
}

/* The greatest float stands in for 2^128. */
LW_INLINE floats exp_of(floats x) {
    x = at_most(at_least(x, -88), 89);
    const floats rounded = multiply_add(x, spread(LOG2_E), spread(ROUNDER));
    return multiply(exp_fraction(x, rounded), at_most(power_of_two(rounded), FLT_MAX));
}

/* For k * x from -89 to 88, exp(-k * x) is power * (even - odd) / (even + odd), where `even` is
 * odd * coth(k * odd / 2). So a sigmoid takes one division, and keeps its relative accuracy where it is tiny.
 * k is 1 or 2. */
LW_INLINE void exp_as_ratio(floats x, float k, floats *power, floats *even, floats *odd) {
    const floats rounded = multiply_add(x, spread(-LOG2_E * k), spread(ROUNDER));
    *power = power_of_two(rounded);
    *odd = multiply_add(subtract(spread(ROUNDER), rounded), spread(-LN_2 / k), x);
    const floats square = multiply(*odd, *odd);
    *even =
        multiply_add(multiply_add(square, spread(-0x1.6aa37ap-9F * k * k * k), spread(0x1.55551ep-3F * k)),
                     square, spread(2 / k));
}

/* For x from -89 up. */
INLINE_UNLESS_COMPACT floats sigmoid_of_bounded(floats x) {
    floats power, even, odd;
    exp_as_ratio(at_most(x, 88), 1, &power, &even, &odd);
    const floats sum = add(even, odd);
    return divide(sum, multiply_add(power, subtract(even, odd), sum));
}

LW_INLINE floats sigmoid_of(floats x) {
    return sigmoid_of_bounded(at_least(x, -89));
}

/* The lower bound also keeps -infinity from meeting a zero. */
LW_INLINE floats silu_of(floats x) {
    x = at_least(x, -89);
    return multiply(x, sigmoid_of_bounded(x));
}

/* Near 0 the power is 1, so nothing cancels in the numerator. */
INLINE_UNLESS_COMPACT floats tanh_of(floats x) {
    floats power, even, odd;
    exp_as_ratio(at_most(at_least(x, -16), 16), 2, &power, &even, &odd);
    const floats less = subtract(power, spread(1)), more = add(power, spread(1));
    return divide(multiply_add(negated(less), even, multiply(more, odd)),
                  multiply_add(more, even, negated(multiply(less, odd))));
}

/* x times a polynomial in x^2. Each of those below is positive, and so may overflow unharmed. */
LW_INLINE floats odd_polynomial(floats x, const float *coefficients, size_t count) {
    return multiply(x, polynomial(multiply(x, x), coefficients, count));
}

LW_INLINE floats erf_of(floats x) {
    static const float terms[] = {0x1.20dd76p+0F,  0x1.a4f19ap-4F,   -0x1.9423f8p-13F, -0x1.449388p-11F,
                                  0x1.6e8accp-14F, -0x1.79e018p-18F, 0x1.2c46aep-23F};
    return tanh_of(odd_polynomial(x, terms, LW_COUNT_OF(terms)));
}

INLINE_UNLESS_COMPACT floats times_sigmoid(floats x, const float *coefficients, size_t count) {
    x = at_least(x, -89);
    return multiply(x, sigmoid_of(odd_polynomial(x, coefficients, count)));
}

static const float gelu_terms[] = {0x1.988460p+0F,  0x1.29a400p-4F,   -0x1.11690cp-14F, -0x1.cff412p-14F,
                                   0x1.0a1808p-17F, -0x1.1c1e8cp-22F, 0x1.e32654p-29F};

LW_INLINE floats gelu_of(floats x) {
    return times_sigmoid(x, gelu_terms, LW_COUNT_OF(gelu_terms));
}

/* The terms are sqrt(8 / pi), and 0.044715 times that. */
LW_INLINE floats gelu_tanh_of(floats x) {
    static const float terms[] = {0x1.988454p+0F, 0x1.2444f2p-4F};
    return times_sigmoid(x, terms, LW_COUNT_OF(terms));
}

LW_INLINE floats hard_swish_of(floats x) {
    x = at_least(x, -3);
    return multiply(x, at_most(multiply(add(x, spread(3)), spread(1.0F / 6)), 1));
}

/* `function` should be a constant. */
INLINE_UNLESS_COMPACT floats function_of(floats x, uint32_t function) {
    switch (function) {
    case LW_FUNCTION_SIGMOID:
        return sigmoid_of(x);
    case LW_FUNCTION_TANH:
        return tanh_of(x);
    case LW_FUNCTION_SILU:
        return silu_of(x);
    case LW_FUNCTION_GELU:
        return gelu_of(x);
    case LW_FUNCTION_EXP:
        return exp_of(x);
    case LW_FUNCTION_ERF:
        return erf_of(x);
    case LW_FUNCTION_GELU_TANH:
        return gelu_tanh_of(x);
    default:
        return hard_swish_of(x);
    }
}

#endif
