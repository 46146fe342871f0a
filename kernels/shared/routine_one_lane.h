/* The steps of routines_template.h for a tier that works on one value at a time, but for its rescalings and
 * sums. */
#ifndef LW_KERNELS_SHARED_ROUTINE_ONE_LANE_H
#define LW_KERNELS_SHARED_ROUTINE_ONE_LANE_H

#include "kernels/routines.h"

enum { LANES = 1 };
typedef int32_t ints;
typedef bool lanes;

LW_INLINE lanes first_lanes(int32_t count) {
    (void)count;
    return true;
}

LW_INLINE ints load(uint32_t dtype, const void *source, lanes live) {
    int16_t half;
    int32_t word;
    (void)live;
    if (dtype == LW_INT8)
        return *(const int8_t *)source;
    if (dtype == LW_INT16)
        return __builtin_memcpy(&half, source, 2), half;
    if (dtype == LW_INT32)
        return __builtin_memcpy(&word, source, 4), word;
    return *(const uint8_t *)source;
}

LW_INLINE void store(uint32_t dtype, void *target, ints value, lanes live) {
    (void)live;
    if (dtype == LW_INT16)
        __builtin_memcpy(target, &(int16_t){(int16_t)value}, 2);
    else if (dtype == LW_INT32)
        __builtin_memcpy(target, &value, 4);
    else
        *(uint8_t *)target = (uint8_t)value;
}

LW_INLINE ints spread(int32_t value) {
    return value;
}

LW_INLINE ints greater(ints a, ints b) {
    return a > b ? a : b;
}

LW_INLINE ints lesser(ints a, ints b) {
    return a < b ? a : b;
}

/* A macro, so that only one side is worked out. */
#define where_negative(value, then, otherwise) ((value) < 0 ? (then) : (otherwise))

LW_INLINE ints wrapping_product(ints a, ints b) {
    return (int32_t)((uint32_t)a * (uint32_t)b);
}

LW_INLINE ints wrapping_difference(ints a, ints b) {
    return (int32_t)((uint32_t)a - (uint32_t)b);
}

LW_INLINE int32_t add_lanes(int32_t so_far, ints value, lanes live) {
    (void)live;
    return so_far + value;
}

LW_INLINE int32_t greatest_lane(int32_t so_far, ints value, lanes live) {
    (void)live;
    return greater(so_far, value);
}

LW_INLINE ints look_up_words(const int32_t *table, ints index) {
    return table[index];
}

LW_INLINE ints look_up_halves(const uint16_t *table, ints index) {
    return table[index];
}

LW_INLINE void shift_down(int8_t *data, ptrdiff_t by, ptrdiff_t bytes) {
    const int8_t *const end = data + bytes;
    for (const int8_t *whole = end - (bytes & 3); data != whole; data += 4)
        store(LW_INT32, data, load(LW_INT32, data + by, true), true);
    for (; data != end; data++)
        *data = data[by];
}

/* Adds the products of `count` pairs to a sum, which wraps. */
LW_INLINE int32_t dot_singly(uint32_t dtype, int32_t sum, const int8_t *a, const int8_t *b, int32_t count) {
    for (const size_t bytes = lw_integer_bytes(dtype); count; count--, a += bytes, b += bytes)
        sum = (int32_t)((uint32_t)sum + (uint32_t)(load(dtype, a, true) * load(dtype, b, true)));
    return sum;
}

#endif
