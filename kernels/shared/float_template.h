/* The float activations and softmax. Every tier, scalar too, does these operations in this order, with
 * SLEEF's expf of the family without fused multiply-adds, and so gets the same bits.
 *
 * A tier defines LANES and the type `floats`, which takes C's arithmetic operators, and then:
 *   floats exponential(floats), spread(float)
 *   floats greater_of(a, b), lesser_of(a, b)    a > b ? a : b, and a < b ? a : b
 *   floats if_below(a, b, then, otherwise)      a < b ? then : otherwise
 *   floats magnitude(floats), with_sign(positive, sign_from)
 *   floats load_floats(source, count, fill)     the lanes from `count` on are `fill`
 *   void store_floats(target, floats, count)
 *   float greatest_lane(floats), sum_of_lanes(floats)    adding the upper half to the lower, again and again
 */
#include "kernels/between.h"

/* The exponentials of a batch are taken in a loop of their own: a call costs every vector register. */
enum { BATCH_VECTORS = 32, PARTIAL_SUMS = 16 };

LW_INLINE floats exponent_of(floats x, uint32_t function) {
    if (function == LW_FUNCTION_TANH)
        return magnitude(x) * -2.0F;
    return function == LW_FUNCTION_GELU ? x * x * -0.5F : -x;
}

/* Near 0 the difference would cancel, and the series takes over. */
LW_INLINE floats tanh_of(floats x, floats power) {
    const floats size = magnitude(x), square = x * x;
    const floats series = ((square * (62.0F / 2835) - 17.0F / 315) * square + 2.0F / 15) * square - 1.0F / 3;
    return with_sign(
        if_below(size, spread(0.25F), size + size * square * series, (1.0F - power) / (1.0F + power)), x);
}

/* The normal distribution's tail is its density times a polynomial in t (Abramowitz and Stegun, 26.2.17). */
LW_INLINE floats gelu_of(floats x, floats power) {
    const floats size = lesser_of(magnitude(x), spread(16)), t = 1.0F / (size * 0.2316419F + 1.0F);
    const floats ratio =
        (((t * 0.530702715F - 0.726576013F) * t + 0.710706871F) * t - 0.142248368F) * t + 0.127414796F;
    return greater_of(spread(0), x) - ratio * (t * size * power);
}

/* The lower bounds keep -infinity from meeting a zero or another infinity. */
LW_INLINE floats function_of(floats x, floats power, uint32_t function) {
    if (function == LW_FUNCTION_SIGMOID)
        return 1.0F / (1.0F + power);
    if (function == LW_FUNCTION_SILU)
        return greater_of(spread(-128), x) / (1.0F + power);
    if (function == LW_FUNCTION_TANH)
        return tanh_of(x, power);
    if (function == LW_FUNCTION_GELU)
        return gelu_of(x, power);
    x = greater_of(spread(-3), x);
    return x * lesser_of((x + 3.0F) * (1.0F / 6), spread(1));
}

LW_INLINE floats power_of(floats x, uint32_t function) {
    if (function == LW_FUNCTION_HARD_SWISH)
        return x;
    return exponential(exponent_of(x, function));
}

LW_INLINE void activate_batch(const uint8_t *in, uint8_t *out, size_t count, uint32_t function) {
    floats powers[BATCH_VECTORS];
    const size_t whole = count / LANES, rest = count % LANES;
    for (size_t v = 0; v < whole; v++)
        powers[v] = power_of(load_floats(in + v * sizeof(floats), LANES, 0), function);
    for (size_t v = 0; v < whole; v++) {
        const floats x = load_floats(in + v * sizeof(floats), LANES, 0);
        store_floats(out + v * sizeof(floats), function_of(x, powers[v], function), LANES);
    }
    if (rest) {
        const floats x = load_floats(in + whole * sizeof(floats), rest, 0);
        store_floats(out + whole * sizeof(floats), function_of(x, power_of(x, function), function), rest);
    }
}

LW_INLINE void activate_rows(const lw_block *block, uint32_t function) {
    const size_t batch = (size_t)BATCH_VECTORS * LANES;
    for (size_t row = 0; row < block->rows; row++)
        for (size_t at = 0; at < block->columns; at += batch)
            activate_batch(lw_block_in(block, 0, row) + 4 * at, lw_block_out(block, row) + 4 * at,
                           lw_min_size(batch, block->columns - at), function);
}

static void activate(const lw_block *block, uint32_t function) {
    if (function == LW_FUNCTION_SIGMOID)
        activate_rows(block, LW_FUNCTION_SIGMOID);
    else if (function == LW_FUNCTION_TANH)
        activate_rows(block, LW_FUNCTION_TANH);
    else if (function == LW_FUNCTION_SILU)
        activate_rows(block, LW_FUNCTION_SILU);
    else if (function == LW_FUNCTION_GELU)
        activate_rows(block, LW_FUNCTION_GELU);
    else
        activate_rows(block, LW_FUNCTION_HARD_SWISH);
}

/* A NaN may or may not be passed over here: either way its exponential makes the whole row NaN. */
LW_INLINE float greatest_of(const uint8_t *in, size_t whole, floats last) {
    floats best[4] = {last, last, last, last};
    size_t v = 0;
    for (; v + 4 <= whole; v += 4) {
        LW_UNROLL
        for (size_t i = 0; i < 4; i++)
            best[i] = greater_of(load_floats(in + (v + i) * sizeof(floats), LANES, 0), best[i]);
    }
    for (; v < whole; v++)
        best[0] = greater_of(load_floats(in + v * sizeof(floats), LANES, 0), best[0]);
    return greatest_lane(greater_of(greater_of(best[0], best[1]), greater_of(best[2], best[3])));
}

/* Element i goes to partial sum i % 16. Lanes past the end hold -infinity, and add 0. */
LW_INLINE void softmax_row(const uint8_t *in, uint8_t *out, size_t count, float beta) {
    enum { SUM_VECTORS = PARTIAL_SUMS / LANES };
    const size_t whole = count / LANES, rest = count % LANES;
    floats last =
        rest ? load_floats(in + whole * sizeof(floats), rest, -__builtin_inff()) : spread(-__builtin_inff());
    const floats greatest = spread(greatest_of(in, whole, last));
    floats sums[SUM_VECTORS];
    for (size_t i = 0; i < SUM_VECTORS; i++)
        sums[i] = spread(0);
    for (size_t v = 0; v < whole; v++) {
        const floats power = exponential((load_floats(in + v * sizeof(floats), LANES, 0) - greatest) * beta);
        store_floats(out + v * sizeof(floats), power, LANES);
        sums[v % SUM_VECTORS] += power;
    }
    if (rest) {
        last = exponential((last - greatest) * beta);
        sums[whole % SUM_VECTORS] += last;
    }
    for (size_t half = SUM_VECTORS / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            sums[i] += sums[i + half];
    const float scale = 1 / sum_of_lanes(sums[0]);
    for (size_t v = 0; v < whole; v++)
        store_floats(out + v * sizeof(floats), load_floats(out + v * sizeof(floats), LANES, 0) * scale,
                     LANES);
    if (rest)
        store_floats(out + whole * sizeof(floats), last * scale, rest);
}

static void softmax(const lw_block *block, float beta) {
    for (size_t row = 0; row < block->rows; row++)
        softmax_row(lw_block_in(block, 0, row), lw_block_out(block, row), block->columns, beta);
}
