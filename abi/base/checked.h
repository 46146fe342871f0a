/* Size arithmetic that cannot wrap: results stick at LW_TOO_BIG, which every limit is below. */
#ifndef LW_ABI_BASE_CHECKED_H
#define LW_ABI_BASE_CHECKED_H

#include <stdint.h>

#define LW_TOO_BIG ((int64_t)1 << 61)

/* On a 32-bit core these are long, so firmware keeps one copy of each: the linker picks among weak ones. */
#ifdef LW_SMALL_STACK
#define LW_SHARED __attribute__((weak))
#else
#define LW_SHARED static inline
#endif

/* Operands are not negative. */
LW_SHARED int64_t lw_product(int64_t a, int64_t b) {
    int64_t result;
    return __builtin_mul_overflow(a, b, &result) || result > LW_TOO_BIG ? LW_TOO_BIG : result;
}

LW_SHARED int64_t lw_sum(int64_t a, int64_t b) {
    int64_t result;
    return __builtin_add_overflow(a, b, &result) || result > LW_TOO_BIG ? LW_TOO_BIG : result;
}

LW_SHARED int64_t lw_magnitude(int64_t value) {
    if (value <= -LW_TOO_BIG || value >= LW_TOO_BIG)
        return LW_TOO_BIG;
    return value < 0 ? -value : value;
}

LW_SHARED int64_t lw_ceil_div(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0);
}

LW_SHARED int64_t lw_round_up(int64_t value, int64_t multiple) {
    return lw_product(lw_ceil_div(value, multiple), multiple);
}

/* Both are positive. */
static inline int64_t lw_gcd(int64_t a, int64_t b) {
    for (int64_t rest = a % b; rest; rest = a % b) {
        a = b;
        b = rest;
    }
    return b;
}

/* Takes the lowest digit off a number in mixed radix, such as the index of an item of work. */
LW_SHARED int64_t lw_take_digit(int64_t *number, int64_t radix) {
    const int64_t whole = *number;
    *number = whole < radix ? 0 : whole / radix;
    return whole - *number * radix;
}

static inline int64_t lw_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t lw_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

#endif
