/* kernels/shared/floats.h with one lane. */
#ifndef LW_KERNELS_SCALAR_FLOATS_H
#define LW_KERNELS_SCALAR_FLOATS_H

#include "kernels/shared/convert_number.h"

#define FIXED_LANES
#define COMPACT_FLOATS
enum { LANES = 1 };
typedef float floats;
typedef int32_t ints;
typedef uint32_t words;

#include "kernels/shared/floats.h"

LW_INLINE uint32_t load_half(const void *source) {
    uint16_t half;
    memcpy(&half, source, sizeof half);
    return half;
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    (void)count;
    return lw_load_f32(source);
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    (void)count;
    return lw_float_of_bits(load_half(source) << 16);
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    (void)count;
    const uint32_t half = load_half(source), size = half & 0x7fff;
    uint32_t bits = (size << 13) + ((127 - 15) << 23);
    if (size < 0x400)
        bits = lw_bits_of_float((float)size * 0x1p-24F);
    else if (size >= 0x7c00)
        bits |= size == 0x7c00 ? 0x7f800000 : 0x7fc00000;
    return lw_float_of_bits(bits | (half ^ size) << 16);
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    (void)count;
    memcpy(target, &values, sizeof values);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    (void)count;
    memcpy(target, &(uint16_t){(uint16_t)bf16_bits_of(values)}, 2);
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    (void)count;
    const lw_number number = lw_number_of_float(lw_bits_of_float(values), lw_number_format_of(LW_FP32));
    const uint64_t half = lw_float_of_number(number, lw_number_format_of(LW_FP16), LW_ROUND_TO_EVEN);
    memcpy(target, &(uint16_t){(uint16_t)half}, 2);
}

LW_INLINE void load_pairs(const void *source, floats *firsts, floats *seconds, size_t count) {
    *firsts = load_floats(source, count);
    *seconds = load_floats((const uint8_t *)source + 4, count);
}

LW_INLINE void store_pairs(void *target, floats firsts, floats seconds, size_t count) {
    store_floats(target, firsts, count);
    store_floats((uint8_t *)target + 4, seconds, count);
}

LW_INLINE floats spread(float value) {
    return value;
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return lw_fma(a, b, c);
}

LW_INLINE floats if_below(floats a, floats b, floats then, floats otherwise) {
    return a < b ? then : otherwise;
}

LW_INLINE floats if_equal(floats a, floats b, floats then, floats otherwise) {
    return a == b ? then : otherwise;
}

LW_INLINE floats first_lanes(size_t count, floats then, floats otherwise) {
    return count ? then : otherwise;
}

LW_INLINE ints spread_int(int32_t value) {
    return value;
}

LW_INLINE ints bits_of(floats values) {
    return (ints)lw_bits_of_float(values);
}

LW_INLINE floats from_bits(ints bits) {
    return lw_float_of_bits((uint32_t)bits);
}

LW_INLINE floats to_floats(ints values) {
    return (float)values;
}

/* From 2^23 on, a float has no fraction. */
LW_INLINE ints round_even(floats values) {
    const float shift = with_sign(0x1p23F, values);
    return (ints)(magnitude(values) < 0x1p23F ? values + shift - shift : values);
}

LW_INLINE float sum_of_lanes(floats values) {
    return values;
}

LW_INLINE float greatest_lane(floats values) {
    return values;
}

#endif
