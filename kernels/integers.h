/* Fixed-point functions of each element, on integers of 8, 16 and 32 bits. docs/reference/integers.md has the
 * formulas.
 */
#ifndef LW_KERNELS_INTEGERS_H
#define LW_KERNELS_INTEGERS_H

#include "kernels/rows.h"

/* x and y are the inputs less their zero points. R0, R1 and R2 rescale by the stage's multipliers, as
 * lw_double_round does. The terms are X = R0(x * 2^headroom) and Y = R1(y * 2^headroom). Differences and
 * products wrap at 32 bits. The output is the result plus its zero point, within the bounds. */
typedef enum lw_integer_kind {
    /* Of one input. */
    LW_INTEGER_COPY,    /* x */
    LW_INTEGER_RESCALE, /* R2(x) */
    LW_INTEGER_MEAN,    /* x / divisor, with ties away from zero; |x| + divisor / 2 is below 2^31 */
    /* These two take int16 with a zero point of 0. multipliers[0] holds TFLite's input multiplier, from 1 to
     * 32767, and the shift to the right that follows it, from 0 to 31. */
    LW_INTEGER_SIGMOID,
    LW_INTEGER_TANH,

    /* Of two. */
    LW_INTEGER_SUM,                /* R2(X + Y), where neither term's exponent is positive */
    LW_INTEGER_DIFFERENCE,         /* R2(X - Y), likewise */
    LW_INTEGER_SQUARED_DIFFERENCE, /* R2((X - Y)^2), likewise */
    LW_INTEGER_PRODUCT,            /* R2(x * y) */
    LW_INTEGER_PRELU,              /* R0(x) unless x is negative, and then R2(x * y) */
    LW_INTEGER_GREATER,            /* The greater of x and y */
    LW_INTEGER_LESSER,
    /* These two take int16, and a second input of int32, and give int16. */
    LW_INTEGER_WEIGHT, /* A softmax's exp(R2(x - y)), for x <= y, from lw_exp_table */
    LW_INTEGER_SHARE,  /* x * (y >> 5), divided by 2^(y & 31) with ties up; x and y >> 5 are below 2^15 */

    /* Every tier leaves the rest to the scalar kernel. */
    LW_INTEGER_COMPARISON,     /* Bit 0, 1 or 2 of `outcomes`, as X is below Y, equal to it or above it */
    LW_INTEGER_QUOTIENT,       /* R2(x / y), through y's reciprocal */
    LW_INTEGER_FLOAT_QUOTIENT, /* x / y * ratio in floats, with ties to even, and within 2^20 */
    LW_INTEGER_RSQRT           /* Of one input: R2(1 / sqrt(x)) */
} lw_integer_kind;

typedef struct lw_integer_format {
    uint32_t dtype; /* LW_INT8, LW_UINT8, LW_INT16 or LW_INT32 */
    int32_t zero_point;
} lw_integer_format;

typedef struct lw_integer_stage {
    lw_integer_kind kind;
    lw_integer_format in[2], out;
    lw_bounds bounds;
    int32_t multipliers[3][2]; /* (M, e). M may be 0, and e is from -31 to 30. */
    int32_t headroom, divisor, outcomes;
    float ratio; /* Positive and finite. */
} lw_integer_stage;

/* A block without a second input has NULL for its data. Either of two inputs may be `repeated`. */
typedef struct lw_integer_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_integer_stage *stage);
} lw_integer_kernel;

#define LW_INTEGER_KERNELS(ROW)                                                                              \
    ROW(HELIUM, lw_integers_helium)                                                                          \
    ROW(AVX512, lw_integers_avx512)                                                                          \
    ROW(AVX2, lw_integers_avx2)                                                                              \
    ROW(NEON, lw_integers_neon)                                                                              \
    ROW(SCALAR, lw_integers_scalar)
LW_DECLARE_KERNELS(lw_integer_kernel, LW_INTEGER_KERNELS)

/* The size of an element of int8, uint8, int16, int32 or fp32. */
static inline size_t lw_integer_bytes(uint32_t dtype) {
    return dtype == LW_INT16 ? 2 : dtype == LW_INT8 || dtype == LW_UINT8 ? 1 : 4;
}

static inline int32_t lw_load_integer(uint32_t dtype, const uint8_t *source) {
    int16_t half;
    if (dtype == LW_INT8 || dtype == LW_UINT8)
        return lw_byte_value(*source, dtype == LW_INT8 ? 128 : 0);
    if (dtype != LW_INT16)
        return lw_load_i32(source);
    memcpy(&half, source, sizeof half);
    return half;
}

static inline void lw_store_integer(uint32_t dtype, uint8_t *target, int32_t value) {
    if (dtype == LW_INT8 || dtype == LW_UINT8)
        *target = (uint8_t)value;
    else if (dtype == LW_INT16)
        memcpy(target, &(int16_t){(int16_t)value}, 2);
    else
        memcpy(target, &value, 4);
}

/* Tables to interpolate in. Each has one spare entry, so that any entry may be read with its successor.
 *   65536 / (1 + exp(-i / 24)), for i up to 255
 *   32768 * exp(10 * (i / 512 - 1)), for i up to 512
 *   32768 / (1 + i / 512), for i up to 512 */
extern const uint16_t lw_sigmoid_table[257], lw_exp_table[514], lw_reciprocal_table[514];

/* In one of the last two, at a position from 0 to 65535. */
static inline int32_t lw_interpolate(const uint16_t *table, int32_t position) {
    const int32_t base = table[position >> 7], slope = table[(position >> 7) + 1] - base;
    return base + ((slope * (position & 127) + 64) >> 7);
}

#endif
