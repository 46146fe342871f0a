/* The float activations and softmax, for every tier. Include a tier's floats.h first. */
#include "kernels/between.h"
#include "kernels/shared/functions.h"

LW_INLINE void map_vectors(const uint8_t *in, uint8_t *out, size_t count, uint32_t function) {
    for (size_t at = 0; at < count; at += LANES)
        store_floats(out + 4 * at, function_of(load_floats(in + 4 * at, LANES), function), LANES);
}

/* `count` is a multiple of LANES. */
static void activate_vectors(const uint8_t *in, uint8_t *out, size_t count, uint32_t function) {
#define CASE(name)                                                                                           \
    case name:                                                                                               \
        map_vectors(in, out, count, name);                                                                   \
        break
    switch (function) {
        CASE(LW_FUNCTION_SIGMOID);
        CASE(LW_FUNCTION_TANH);
        CASE(LW_FUNCTION_SILU);
        CASE(LW_FUNCTION_GELU);
        CASE(LW_FUNCTION_EXP);
        CASE(LW_FUNCTION_ERF);
        CASE(LW_FUNCTION_GELU_TANH);
    default:
        map_vectors(in, out, count, LW_FUNCTION_HARD_SWISH);
    }
#undef CASE
}

static void activate(const lw_block *block, uint32_t function) {
    const size_t rest = block->columns % LANES, whole = block->columns - rest;
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        uint8_t *out = lw_block_out(block, row);
        activate_vectors(in, out, whole, function);
        if (rest) {
            float last[MOST_LANES];
            store_floats(last, load_floats(in + 4 * whole, rest), LANES);
            activate_vectors((const uint8_t *)last, (uint8_t *)last, LANES, function);
            store_floats(out + 4 * whole, load_floats(last, LANES), rest);
        }
    }
}

/* Lanes past the end hold -infinity. */
LW_INLINE floats load_scores(const uint8_t *in, size_t count) {
    return first_lanes(count, load_floats(in, count), spread(-__builtin_inff()));
}

/* A NaN may or may not be passed over here: either way its exponential makes the whole row NaN. */
LW_INLINE float greatest_of(const uint8_t *in, size_t count) {
    if (count < LANES)
        return greatest_lane(load_scores(in, count));
    floats a = load_floats(in + 4 * (count - LANES), LANES), b = a, c = a, d = a;
    size_t at = 0;
    for (; at + 4 * (size_t)LANES <= count; at += 4 * (size_t)LANES) {
        a = greater_of(a, load_floats(in + 4 * at, LANES));
        b = greater_of(b, load_floats(in + 4 * (at + LANES), LANES));
        c = greater_of(c, load_floats(in + 4 * (at + 2 * (size_t)LANES), LANES));
        d = greater_of(d, load_floats(in + 4 * (at + 3 * (size_t)LANES), LANES));
    }
    for (; at + LANES < count; at += LANES)
        a = greater_of(a, load_floats(in + 4 * at, LANES));
    return greatest_lane(greater_of(greater_of(a, b), greater_of(c, d)));
}

LW_INLINE void softmax_row(const uint8_t *in, uint8_t *out, size_t count, float beta) {
    const floats greatest = spread(greatest_of(in, count));
    sixteen sums = sixteen_zeros();
    for (size_t at = 0; at < count; at += LANES) {
        const size_t some = lw_min_size(count - at, LANES), part = at % MOST_LANES / LANES;
        const floats power =
            exp_without_overflow(multiply(subtract(load_scores(in + 4 * at, some), greatest), spread(beta)));
        store_floats(out + 4 * at, power, some);
        set_part(&sums, part, add(get_part(&sums, part), power));
    }
    const floats scale = spread(1 / sum_of_sixteen(sums));
    for (size_t at = 0; at < count; at += LANES) {
        const size_t some = lw_min_size(count - at, LANES);
        store_floats(out + 4 * at, multiply(load_floats(out + 4 * at, some), scale), some);
    }
}

static void softmax(const lw_block *block, float beta) {
    for (size_t row = 0; row < block->rows; row++)
        softmax_row(lw_block_in(block, 0, row), lw_block_out(block, row), block->columns, beta);
}
