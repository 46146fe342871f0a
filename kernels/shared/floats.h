/* The vocabulary of the float templates, which gives the same bits on every tier. Include a tier's floats.h,
 * which defines the types `floats` and `ints` and the functions that are only declared here.
 *
 * LANES is 1, 4, 8 or 16. On sve and highway it is no constant and vectors have no size, so a template that
 * serves them uses no operators on vectors, puts none in an array or a struct, and is also valid C++. The
 * other tiers define FIXED_LANES. */
#ifndef LW_KERNELS_SHARED_FLOATS_H
#define LW_KERNELS_SHARED_FLOATS_H

#include "kernels/shared/fma.h"

#include <lanewise/tensor.h>

enum { MOST_LANES = 16 };

/* A tier whose multiply_add may be a call defines COMPACT_FLOATS. Inlining and unrolling gain it little, so
 * it keeps one copy of each function that is marked so. */
#ifdef COMPACT_FLOATS
enum { COMPACT = true };
#define INLINE_UNLESS_COMPACT static __attribute__((noinline, unused))
#define UNROLL_UNLESS_COMPACT
#else
enum { COMPACT = false };
#define INLINE_UNLESS_COMPACT LW_INLINE
#define UNROLL_UNLESS_COMPACT LW_UNROLL
#endif

/* `count` is from 1 to LANES, and the address has any alignment. A load zeroes the other lanes. A store of
 * 16-bit floats rounds as CONVERT does, to even. */
LW_INLINE floats load_floats(const void *source, size_t count);
LW_INLINE floats load_bf16(const void *source, size_t count);
LW_INLINE floats load_fp16(const void *source, size_t count);
LW_INLINE void store_floats(void *target, floats values, size_t count);
LW_INLINE void store_bf16(void *target, floats values, size_t count);
LW_INLINE void store_fp16(void *target, floats values, size_t count);
/* `count` pairs of neighbouring floats. */
LW_INLINE void load_pairs(const void *source, floats *firsts, floats *seconds, size_t count);
LW_INLINE void store_pairs(void *target, floats firsts, floats seconds, size_t count);

LW_INLINE floats spread(float value);
LW_INLINE floats add(floats a, floats b);
LW_INLINE floats subtract(floats a, floats b);
LW_INLINE floats multiply(floats a, floats b);
LW_INLINE floats divide(floats a, floats b);
LW_INLINE floats multiply_add(floats a, floats b, floats c); /* a * b + c, rounded once */

LW_INLINE floats greater_of(floats a, floats b); /* a > b ? a : b */
LW_INLINE floats lesser_of(floats a, floats b);  /* a < b ? a : b */
/* Clamps that keep a NaN, and take one instruction on Arm too. The bound is neither zero nor NaN. */
LW_INLINE floats at_least(floats values, float bound);
LW_INLINE floats at_most(floats values, float bound);

LW_INLINE floats if_below(floats a, floats b, floats then, floats otherwise);
LW_INLINE floats if_equal(floats a, floats b, floats then, floats otherwise);
/* The first `count` lanes of `then`, from 0 to LANES, and the rest of `otherwise`. */
LW_INLINE floats first_lanes(size_t count, floats then, floats otherwise);

/* Lanes of int32. Sums and products wrap, and a shift to the right brings in zeros. */
LW_INLINE ints spread_int(int32_t value);
LW_INLINE ints bits_of(floats values);
LW_INLINE floats from_bits(ints bits);
LW_INLINE floats to_floats(ints values);
LW_INLINE ints round_even(floats values); /* For magnitudes below 2^31. */
LW_INLINE ints add_ints(ints a, ints b);
LW_INLINE ints multiply_ints(ints a, ints b);
LW_INLINE ints and_bits(ints a, ints b);
LW_INLINE ints or_bits(ints a, ints b);
LW_INLINE ints xor_bits(ints a, ints b);
LW_INLINE ints shift_left(ints bits, int count);
LW_INLINE ints shift_right(ints bits, int count);

/* Adds the upper half of the lanes to the lower, again and again. */
LW_INLINE float sum_of_lanes(floats values);
/* Tiers differ in whether they pass over a NaN, and in which of two zeros they take. */
LW_INLINE float greatest_lane(floats values);

/* Floats and vectors of a fixed size have the same operators. `words` is the unsigned twin of `ints`. */
#ifdef FIXED_LANES
LW_INLINE floats add(floats a, floats b) {
    return a + b;
}

LW_INLINE floats subtract(floats a, floats b) {
    return a - b;
}

LW_INLINE floats multiply(floats a, floats b) {
    return a * b;
}

LW_INLINE floats divide(floats a, floats b) {
    return a / b;
}

LW_INLINE ints add_ints(ints a, ints b) {
    return (ints)((words)a + (words)b);
}

LW_INLINE ints multiply_ints(ints a, ints b) {
    return (ints)((words)a * (words)b);
}

LW_INLINE ints and_bits(ints a, ints b) {
    return a & b;
}

LW_INLINE ints or_bits(ints a, ints b) {
    return a | b;
}

LW_INLINE ints xor_bits(ints a, ints b) {
    return a ^ b;
}

LW_INLINE ints shift_left(ints bits, int count) {
    return (ints)((words)bits << count);
}

LW_INLINE ints shift_right(ints bits, int count) {
    return (ints)((words)bits >> count);
}
#endif

/* A tier that has instructions for either pair defines the macro and the functions. */
#ifndef OWN_GREATER_AND_LESSER
LW_INLINE floats greater_of(floats a, floats b) {
    return if_below(b, a, a, b);
}

LW_INLINE floats lesser_of(floats a, floats b) {
    return if_below(a, b, a, b);
}
#endif

#ifndef OWN_CLAMPS
LW_INLINE floats at_least(floats values, float bound) {
    return greater_of(spread(bound), values);
}

LW_INLINE floats at_most(floats values, float bound) {
    return lesser_of(spread(bound), values);
}
#endif

/* The compiler folds a minus into a multiply_add. */
LW_INLINE floats negated(floats values) {
#ifdef FIXED_LANES
    return -values;
#else
    return from_bits(xor_bits(bits_of(values), spread_int(INT32_MIN)));
#endif
}

LW_INLINE floats magnitude(floats values) {
    return from_bits(and_bits(bits_of(values), spread_int(INT32_MAX)));
}

LW_INLINE floats with_sign(floats positive, floats sign_from) {
    return from_bits(or_bits(bits_of(positive), and_bits(bits_of(sign_from), spread_int(INT32_MIN))));
}

/* The dtype is LW_FP32, LW_BF16 or LW_FP16. */
LW_INLINE floats load_as(unsigned dtype, const void *source, size_t count) {
    if (dtype == LW_FP32)
        return load_floats(source, count);
    return dtype == LW_BF16 ? load_bf16(source, count) : load_fp16(source, count);
}

/* The BF16 nearest to each value, in the low half of its lane. A NaN becomes quiet. */
LW_INLINE ints bf16_bits_of(floats values) {
    const ints bits = bits_of(values), odd = and_bits(shift_right(bits, 16), spread_int(1));
    const floats rounded = from_bits(add_ints(add_ints(bits, spread_int(0x7fff)), odd));
    const floats quiet = from_bits(or_bits(bits, spread_int(0x400000)));
    return shift_right(bits_of(if_equal(values, values, rounded, quiet)), 16);
}

/* Sixteen floats, as 16 / LANES vectors. They stay in registers if the tier has FIXED_LANES and every index
 * is a constant. A sum along a row adds element i to float i % 16, and ends with sum_of_sixteen. */
#ifdef FIXED_LANES
typedef struct sixteen {
    floats parts[MOST_LANES / LANES];
} sixteen;

LW_INLINE floats get_part(const sixteen *all, size_t part) {
    return all->parts[part];
}

LW_INLINE void set_part(sixteen *all, size_t part, floats values) {
    all->parts[part] = values;
}
#else
typedef struct sixteen {
    float lanes[MOST_LANES];
} sixteen;

LW_INLINE floats get_part(const sixteen *all, size_t part) {
    return load_floats(all->lanes + part * LANES, LANES);
}

LW_INLINE void set_part(sixteen *all, size_t part, floats values) {
    store_floats(all->lanes + part * LANES, values, LANES);
}
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a new variable
#ifdef VECTOR_BYTES
#define FOR_SIXTEEN(part)                                                                                    \
    LW_UNROLL                                                                                                \
    for (size_t part = 0; (part) < MOST_LANES / LANES; (part)++)
#else
#define FOR_SIXTEEN(part) for (size_t part = 0; (part) < MOST_LANES / LANES; (part)++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

LW_INLINE sixteen sixteen_zeros(void) {
    sixteen zeros;
    memset(&zeros, 0, sizeof zeros);
    return zeros;
}

LW_INLINE float sum_of_sixteen(sixteen sums) {
    for (size_t half = MOST_LANES / LANES / 2; half; half /= 2)
        for (size_t part = 0; part < half; part++)
            set_part(&sums, part, add(get_part(&sums, part), get_part(&sums, part + half)));
    return sum_of_lanes(get_part(&sums, 0));
}

#endif
