/* The part of kernels/shared/floats.h that the compiler's vector types give. A tier defines VECTOR_BYTES. */
#ifndef LW_KERNELS_SHARED_FLOATS_FIXED_H
#define LW_KERNELS_SHARED_FLOATS_FIXED_H

#include <stdint.h>

#define FIXED_LANES
enum { LANES = VECTOR_BYTES / 4 };
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

#include "kernels/shared/floats.h"

LW_INLINE ints lane_numbers(void) {
    static const int32_t numbers[MOST_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ints loaded;
    memcpy(&loaded, numbers, sizeof loaded);
    return loaded;
}

LW_INLINE ints choose(ints mask, ints then, ints otherwise) {
    return (mask & then) | (~mask & otherwise);
}

/* Subtracting 0 changes no float, where adding it would change -0. */
LW_INLINE floats spread(float value) {
    return value - (floats){0};
}

LW_INLINE floats if_below(floats a, floats b, floats then, floats otherwise) {
    return (floats)choose(a < b, (ints)then, (ints)otherwise);
}

LW_INLINE floats if_equal(floats a, floats b, floats then, floats otherwise) {
    return (floats)choose(a == b, (ints)then, (ints)otherwise);
}

LW_INLINE floats first_lanes(size_t count, floats then, floats otherwise) {
    return (floats)choose(lane_numbers() < (int32_t)count, (ints)then, (ints)otherwise);
}

LW_INLINE ints spread_int(int32_t value) {
    return (ints){0} + value;
}

LW_INLINE ints bits_of(floats values) {
    return (ints)values;
}

LW_INLINE floats from_bits(ints bits) {
    return (floats)bits;
}

LW_INLINE floats to_floats(ints values) {
    return __builtin_convertvector(values, floats);
}

/* The tier defines these too. The first takes the even or the odd lanes of `low`, then those of `high`. The
 * second takes lanes of `a` and `b` in turn, from their lower or their upper halves. */
LW_INLINE floats unzip_lanes(floats low, floats high, bool odd);
LW_INLINE floats zip_lanes(floats a, floats b, bool upper);

LW_INLINE void load_pairs(const void *source, floats *firsts, floats *seconds, size_t count) {
    floats low = load_floats(source, lw_min_size(2 * count, LANES));
    floats high = 2 * count > LANES ? load_floats((const uint8_t *)source + VECTOR_BYTES, 2 * count - LANES)
                                    : spread(0);
#if VECTOR_BYTES == 64 && !defined(__clang__)
    __asm__("" : "+v"(low), "+v"(high)); /* Or GCC loads each of them twice. */
#endif
    *firsts = unzip_lanes(low, high, false);
    *seconds = unzip_lanes(low, high, true);
}

LW_INLINE void store_pairs(void *target, floats firsts, floats seconds, size_t count) {
    store_floats(target, zip_lanes(firsts, seconds, false), lw_min_size(2 * count, LANES));
    if (2 * count > LANES)
        store_floats((uint8_t *)target + VECTOR_BYTES, zip_lanes(firsts, seconds, true), 2 * count - LANES);
}

#endif
