/* The float activations and softmax, for every tier. Include a tier's floats.h first. */
#include "kernels/activation.h"
#include "kernels/shared/functions.h"

/* With `factors`, each result is multiplied by one of them. */
LW_INLINE void map_with(const uint8_t *in, const uint8_t *factors, uint8_t *out, size_t count,
                        uint32_t function) {
    for (size_t at = 0; at < count; at += LANES) {
        floats y = function_of(load_floats(in + 4 * at, LANES), function);
        if (factors)
            y = multiply(y, load_floats(factors + 4 * at, LANES));
        store_floats(out + 4 * at, y, LANES);
    }
}

/* The steps of gelu_of. They form so long a chain that a CPU would run out of room for waiting instructions,
 * so each vector's polynomial is worked out beside the sigmoid of the one before. */
LW_INLINE void map_gelu(const uint8_t *in, const uint8_t *factors, uint8_t *out, size_t count) {
    floats x = spread(0), argument = x;
    for (size_t at = 0; count && at <= count; at += LANES) {
        const floats next = at_least(load_floats(in + 4 * (at < count ? at : at - LANES), LANES), -89);
        const floats next_argument = odd_polynomial(next, gelu_terms, LW_COUNT_OF(gelu_terms));
        if (at) {
            floats y = multiply(x, sigmoid_of(argument));
            if (factors)
                y = multiply(y, load_floats(factors + 4 * (at - LANES), LANES));
            store_floats(out + 4 * (at - LANES), y, LANES);
        }
        x = next;
        argument = next_argument;
    }
}

/* `count` is a multiple of LANES. */
static void map_vectors(const uint8_t *in, const uint8_t *factors, uint8_t *out, size_t count,
                        uint32_t function) {
    if (COMPACT) {
        map_with(in, factors, out, count, function);
        return;
    }
#define CASE(name)                                                                                           \
    case name:                                                                                               \
        map_with(in, factors, out, count, name);                                                             \
        break
    switch (function) {
        CASE(LW_FUNCTION_SIGMOID);
        CASE(LW_FUNCTION_TANH);
        CASE(LW_FUNCTION_SILU);
        CASE(LW_FUNCTION_EXP);
        CASE(LW_FUNCTION_ERF);
        CASE(LW_FUNCTION_GELU_TANH);
    case LW_FUNCTION_GELU:
        map_gelu(in, factors, out, count);
        break;
    default:
        map_with(in, factors, out, count, LW_FUNCTION_HARD_SWISH);
    }
#undef CASE
}

/* A row's last few elements pass through a whole vector in memory, so each function is compiled only once. */
static void map_rows(const lw_block *block, uint32_t function, bool gated) {
    const size_t rest = block->columns % LANES, whole = block->columns - rest;
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row), *factors = gated ? lw_block_in(block, 1, row) : NULL;
        uint8_t *out = lw_block_out(block, row);
        map_vectors(in, factors, out, whole, function);
        if (rest) {
            float last[MOST_LANES];
            store_floats(last, load_floats(in + 4 * whole, rest), LANES);
            map_vectors((const uint8_t *)last, NULL, (uint8_t *)last, LANES, function);
            const floats y = load_floats(last, LANES);
            store_floats(out + 4 * whole, gated ? multiply(y, load_floats(factors + 4 * whole, rest)) : y,
                         rest);
        }
    }
}

static void activate(const lw_block *block, uint32_t function) {
    map_rows(block, function, false);
}

static void gate(const lw_block *block, uint32_t function) {
    map_rows(block, function, true);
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

INLINE_UNLESS_COMPACT floats weights_of(floats scores, float greatest, float beta) {
    const floats below = subtract(scores, spread(greatest));
    return exp_without_overflow(beta == 1 ? below : multiply(below, spread(beta)));
}

/* Stores the weights of whole groups of 16, leaves the rest in `last`, and gives the sum of all. Meanwhile it
 * fetches the next row. */
LW_INLINE float weigh_row(const uint8_t *in, const uint8_t *next, uint8_t *out, size_t count, float greatest,
                          float beta, sixteen *last) {
    const size_t whole = count - count % MOST_LANES;
    sixteen sums = sixteen_zeros();
    for (size_t first = 0; first < whole; first += MOST_LANES) {
        __builtin_prefetch(next + 4 * first);
        FOR_SIXTEEN (part) {
            const size_t at = first + part * LANES;
            const floats weights = weights_of(load_floats(in + 4 * at, LANES), greatest, beta);
            store_floats(out + 4 * at, weights, LANES);
            set_part(&sums, part, add(get_part(&sums, part), weights));
        }
    }
    if (whole < count) {
        *last = sixteen_zeros();
        for (size_t at = whole; at < count; at += LANES) {
            const floats scores = load_scores(in + 4 * at, lw_min_size(count - at, LANES));
            set_part(last, (at - whole) / LANES, weights_of(scores, greatest, beta));
        }
        FOR_SIXTEEN (part)
            set_part(&sums, part, add(get_part(&sums, part), get_part(last, part)));
    }
    return sum_of_sixteen(sums);
}

LW_INLINE void share_out(uint8_t *out, size_t count, floats scale, const sixteen *last) {
    const size_t whole = count - count % MOST_LANES;
    for (size_t first = 0; first < whole; first += MOST_LANES) {
        FOR_SIXTEEN (part) {
            uint8_t *weights = out + 4 * (first + part * LANES);
            store_floats(weights, multiply(load_floats(weights, LANES), scale), LANES);
        }
    }
    for (size_t at = whole; at < count; at += LANES)
        store_floats(out + 4 * at, multiply(get_part(last, (at - whole) / LANES), scale),
                     lw_min_size(count - at, LANES));
}

/* Each pass waits for the result of the one before. So the search for the next row's greatest value comes
 * between a row's sum and its use. */
static void softmax(const lw_block *given, float beta) {
    const lw_block block = *given;
    float greatest = 0, scale = 0;
    sixteen last = sixteen_zeros();
    for (size_t row = 0;; row++) {
        if (row < block.rows)
            greatest = greatest_of(lw_block_in(&block, 0, row), block.columns);
        if (row)
            share_out(lw_block_out(&block, row - 1), block.columns, spread(scale), &last);
        if (row == block.rows)
            return;
        const uint8_t *next = lw_block_in(&block, 0, lw_min_size(row + 1, block.rows - 1));
        scale = 1 / weigh_row(lw_block_in(&block, 0, row), next, lw_block_out(&block, row), block.columns,
                              greatest, beta, &last);
    }
}
