/* Rotary embedding, for every tier. Include a tier's floats.h first. */
#include "kernels/transformer.h"

LW_INLINE void turn(floats *first, floats *second, floats cosines, floats sines) {
    const floats x = *first, y = *second;
    *first = multiply_add(x, cosines, negated(multiply(y, sines)));
    *second = multiply_add(x, sines, multiply(y, cosines));
}

typedef struct turning {
    const uint8_t *in, *cos, *sin;
    uint8_t *out;
    size_t pairs;
} turning;

LW_INLINE void turn_halves(const turning *row, size_t at, size_t count) {
    floats x = load_floats(row->in + 4 * at, count), y = load_floats(row->in + 4 * (row->pairs + at), count);
    turn(&x, &y, load_floats(row->cos + 4 * at, count), load_floats(row->sin + 4 * at, count));
    store_floats(row->out + 4 * at, x, count);
    store_floats(row->out + 4 * (row->pairs + at), y, count);
}

LW_INLINE void turn_neighbours(const turning *row, size_t at, size_t count) {
    floats x, y;
    load_pairs(row->in + 8 * at, &x, &y, count);
    turn(&x, &y, load_floats(row->cos + 4 * at, count), load_floats(row->sin + 4 * at, count));
    store_pairs(row->out + 8 * at, x, y, count);
}

static void rotary(const lw_block *given_block, const lw_angles *given_angles) {
    const lw_block block = *given_block;
    const lw_angles angles = *given_angles;
    const size_t pairs = angles.pairs, whole = COMPACT ? 0 : pairs - pairs % LANES;
    for (size_t i = 0; i < block.rows; i++) {
        const turning row = {lw_block_in(&block, 0, i), angles.cos.data + (ptrdiff_t)i * angles.cos.stride,
                             angles.sin.data + (ptrdiff_t)i * angles.sin.stride, lw_block_out(&block, i),
                             pairs};
        if (angles.interleaved) {
            for (size_t at = 0; at < whole; at += LANES)
                turn_neighbours(&row, at, LANES);
            for (size_t at = whole; at < pairs; at += LANES)
                turn_neighbours(&row, at, lw_min_size(pairs - at, LANES));
        } else {
            for (size_t at = 0; at < whole; at += LANES)
                turn_halves(&row, at, LANES);
            for (size_t at = whole; at < pairs; at += LANES)
                turn_halves(&row, at, lw_min_size(pairs - at, LANES));
        }
        if (2 * pairs < block.columns && row.out != row.in)
            memcpy(row.out + 8 * pairs, row.in + 8 * pairs, 4 * (block.columns - 2 * pairs));
    }
}
