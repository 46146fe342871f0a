/* What the templates for 8-bit tensors are written in, beside kernels/shared/floats.h.
 *
 * A tier's lanes.h includes its floats.h and this, and then defines:
 *   bytes load_bytes(source, count)    With fewer than VECTOR_BYTES, they lie in any lanes, the other lanes
 *   store_bytes(target, bytes, count)  repeat them, and the store puts each back where it came from.
 *   bytes shuffle(bytes, picks)        Within each 16 bytes. A pick of 128 gives 0.
 *   bytes narrow(ints parts[4], offset)    Undoes `widen`, adding the offset and saturating to 0..255.
 *   bytes max_bytes(a, b), min_bytes(a, b)
 *   ints times(a, b)                   (a * b + 2^30) >> 31, with one of them above INT32_MIN. */
#ifndef LW_KERNELS_SHARED_LANES_H
#define LW_KERNELS_SHARED_LANES_H

#include "kernels/rows.h"

typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES)));

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a new variable
#define FOR_PARTS(part)                                                                                      \
    LW_UNROLL                                                                                                \
    for (int part = 0; (part) < 4; (part)++)
// NOLINTEND(bugprone-macro-parentheses)

LW_INLINE bytes shuffle(bytes values, bytes picks);
LW_INLINE bytes max_bytes(bytes a, bytes b);
LW_INLINE bytes min_bytes(bytes a, bytes b);

LW_INLINE bytes spread_byte(int32_t value) {
    return (bytes){0} + (uint8_t)value;
}

/* Picks that put quarter `part` of each 16 bytes into the lowest, or the highest, byte of each lane. */
LW_INLINE bytes picks_for(int part, bool highest) {
    const words index = (words)((lane_numbers() & 3) + 4 * part);
    return (bytes)(highest ? index << 24 | 0x808080 : index | 0x80808000);
}

LW_INLINE ints widen(bytes values, int part) {
    return (ints)shuffle(values, picks_for(part, false));
}

/* An output's bounds, counted from its dtype's minimum. */
typedef struct byte_limits {
    bytes low, high, flip;
} byte_limits;

LW_INLINE byte_limits limits_of(lw_bounds bounds, uint8_t flip) {
    return (byte_limits){spread_byte(bounds.low + flip), spread_byte(bounds.high + flip), spread_byte(flip)};
}

LW_INLINE bytes limited(bytes counted, const byte_limits *limits) {
    return min_bytes(max_bytes(counted, limits->low), limits->high) ^ limits->flip;
}

/* Two pieces of a row of 1 to 16 bytes, which overlap unless the count is a power of two. */
typedef struct row_ends {
    uint64_t head, tail;
} row_ends;

LW_INLINE row_ends load_ends(const uint8_t *source, size_t count) {
    row_ends ends;
    if (count >= 8) {
        memcpy(&ends.head, source, 8);
        memcpy(&ends.tail, source + count - 8, 8);
    } else if (count >= 4) {
        ends.head = (uint32_t)lw_load_i32(source) | (uint64_t)lw_load_i32(source + count - 4) << 32;
        ends.tail = ends.head;
    } else {
        ends.head = source[0] * 0x0101010101010000U | (unsigned)source[count / 2] << 8 | source[count - 1];
        ends.tail = ends.head;
    }
    return ends;
}

LW_INLINE void store_ends(uint8_t *target, row_ends ends, size_t count) {
    if (count >= 8) {
        memcpy(target, &ends.head, 8);
        memcpy(target + count - 8, &ends.tail, 8);
    } else if (count >= 4) {
        memcpy(target, &(uint32_t){(uint32_t)ends.head}, 4);
        memcpy(target + count - 4, &(uint32_t){(uint32_t)(ends.head >> 32)}, 4);
    } else {
        target[0] = (uint8_t)(ends.head >> 16);
        target[count / 2] = (uint8_t)(ends.head >> 8);
        target[count - 1] = (uint8_t)ends.head;
    }
}

LW_INLINE bytes load_bytes(const uint8_t *source, size_t count);
LW_INLINE void store_bytes(uint8_t *target, bytes values, size_t count);

/* With one input, `b` is zero. */
typedef bytes (*byte_fn)(bytes a, bytes b, const void *constants);

/* What the caller knows of the inputs, as a constant. */
typedef enum input_form { ONE_INPUT, ANY_TWO, SECOND_REPEATED } input_form;

LW_INLINE bytes map_vector(const lw_source *in, const bytes *firsts, input_form form, size_t at, size_t count,
                           byte_fn map, const void *constants) {
    bytes a = firsts[0], b = firsts[1];
    if (form != ANY_TWO || __builtin_expect(!in[0].repeated, 1))
        a = load_bytes(in[0].data + at, count);
    if (form == ANY_TWO && __builtin_expect(!in[1].repeated, 1))
        b = load_bytes(in[1].data + at, count);
    return map(a, b, constants);
}

/* A row's last vector overlaps the one before it, and is worked out first, in case the row is in place. */
LW_INLINE void map_block(const lw_block *given, input_form form, byte_fn map, const void *constants) {
    lw_block block = *given;
    const size_t count = lw_min_size(block.columns, VECTOR_BYTES), end = block.columns - count;
    for (;;) {
        const bytes firsts[2] = {spread_byte(*block.in[0].data),
                                 spread_byte(form == ONE_INPUT ? 0 : *block.in[1].data)};
        const bytes last = map_vector(block.in, firsts, form, end, count, map, constants);
        for (size_t at = 0; at < end; at += VECTOR_BYTES)
            store_bytes(block.out + at, map_vector(block.in, firsts, form, at, VECTOR_BYTES, map, constants),
                        VECTOR_BYTES);
        store_bytes(block.out + end, last, count);
        if (--block.rows == 0)
            return;
        block.out += block.out_stride;
        block.in[0].data += block.in[0].stride;
        if (form != ONE_INPUT)
            block.in[1].data += block.in[1].stride;
    }
}

#endif
