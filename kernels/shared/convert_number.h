/* Any value of any dtype, held exactly, and rounded once to any other in integer arithmetic. */
#ifndef LW_KERNELS_SHARED_CONVERT_NUMBER_H
#define LW_KERNELS_SHARED_CONVERT_NUMBER_H

#include "kernels/convert.h"

typedef struct lw_number_format {
    uint8_t bytes;
    uint8_t fraction_bits; /* 0 for an integer. */
    bool is_signed;
} lw_number_format;

static inline lw_number_format lw_number_format_of(unsigned dtype) {
    static const lw_number_format formats[LW_DTYPE_SLOTS] = {
        [LW_DTYPE_SLOT(LW_INT8)] = {1, 0, true},  [LW_DTYPE_SLOT(LW_UINT8)] = {1, 0, false},
        [LW_DTYPE_SLOT(LW_INT16)] = {2, 0, true}, [LW_DTYPE_SLOT(LW_UINT16)] = {2, 0, false},
        [LW_DTYPE_SLOT(LW_INT32)] = {4, 0, true}, [LW_DTYPE_SLOT(LW_UINT32)] = {4, 0, false},
        [LW_DTYPE_SLOT(LW_INT64)] = {8, 0, true}, [LW_DTYPE_SLOT(LW_BF16)] = {2, 7, true},
        [LW_DTYPE_SLOT(LW_FP16)] = {2, 10, true}, [LW_DTYPE_SLOT(LW_FP32)] = {4, 23, true},
        [LW_DTYPE_SLOT(LW_FP64)] = {8, 52, true},
    };
    return formats[LW_DTYPE_SLOT(dtype)];
}

/* The value is magnitude * 2^exponent. With the exponent LW_NOT_FINITE, the magnitude is the fraction field,
 * aligned to bit 63: zero for an infinity. */
typedef struct lw_number {
    uint64_t magnitude;
    int exponent;
    bool negative;
} lw_number;

enum { LW_NOT_FINITE = 1 << 16 };

static inline int lw_exponent_bias(lw_number_format format) {
    return (1 << (8 * format.bytes - 2 - format.fraction_bits)) - 1;
}

static inline lw_number lw_number_of_integer(int64_t value) {
    return (lw_number){value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 0, value < 0};
}

static inline lw_number lw_number_of_float(uint64_t bits, lw_number_format format) {
    const int bias = lw_exponent_bias(format), width = format.fraction_bits;
    const int field = (int)(bits >> width) & (2 * bias + 1);
    const uint64_t one = (uint64_t)1 << width, fraction = bits & (one - 1);
    const bool negative = bits >> (8 * format.bytes - 1);
    if (field == 2 * bias + 1)
        return (lw_number){fraction << 1 << (63 - width), LW_NOT_FINITE, negative};
    return (lw_number){field ? fraction | one : fraction, (field ? field : 1) - bias - width, negative};
}

/* The magnitude over 2^shift, rounded; shift is positive. */
static inline uint64_t lw_round_off(lw_number number, int shift, unsigned mode) {
    const uint64_t half = (uint64_t)1 << 63;
    const uint64_t whole = shift < 64 ? number.magnitude >> shift : 0;
    const uint64_t rest = shift <= 64 ? number.magnitude << (64 - shift) : number.magnitude != 0;
    switch (mode) {
    case LW_ROUND_TO_ZERO:
        return whole;
    case LW_ROUND_TO_POS_INF:
        return whole + (rest && !number.negative);
    case LW_ROUND_TO_NEG_INF:
        return whole + (rest && number.negative);
    case LW_ROUND_HALF_AWAY:
        return whole + (rest >= half);
    default:
        return whole + (rest > half - (whole & 1));
    }
}

static inline uint64_t lw_float_of_number(lw_number number, lw_number_format format, unsigned mode) {
    const int bias = lw_exponent_bias(format), width = format.fraction_bits;
    const uint64_t sign = (uint64_t)number.negative << (8 * format.bytes - 1);
    const uint64_t infinity = (uint64_t)(2 * bias + 1) << width;
    if (number.magnitude == 0)
        return number.exponent == LW_NOT_FINITE ? sign | infinity : sign;
    if (number.exponent == LW_NOT_FINITE)
        return sign | infinity | (number.magnitude | (uint64_t)1 << 63) >> 1 >> (63 - width);
    const int top = number.exponent + 63 - __builtin_clzll(number.magnitude);
    if (top > bias)
        return sign | (infinity - (mode == LW_ROUND_TO_ZERO));
    /* The leading one adds 1 to the exponent field, and so does a carry out of the fraction. */
    const int field = top + bias > 1 ? top + bias : 1, shift = field - bias - width - number.exponent;
    const uint64_t digits = shift > 0 ? lw_round_off(number, shift, mode) : number.magnitude << -shift;
    return sign | (((uint64_t)(field - 1) << width) + digits);
}

/* Saturates to int64. A NaN gives the minimum. */
static inline int64_t lw_integer_of_number(lw_number number, unsigned mode) {
    uint64_t whole = number.magnitude;
    if (number.exponent == LW_NOT_FINITE)
        return whole || number.negative ? INT64_MIN : INT64_MAX;
    if (number.exponent < 0)
        whole = lw_round_off(number, -number.exponent, mode);
    else if (whole)
        whole = number.exponent > __builtin_clzll(whole) ? UINT64_MAX : whole << number.exponent;
    if (whole > INT64_MAX)
        return number.negative ? INT64_MIN : INT64_MAX;
    return number.negative ? -(int64_t)whole : (int64_t)whole;
}

#endif
