/* Attention's kernels along a row. Include kernels/attention.h and a tier's floats.h first. */
#include "kernels/shared/functions.h"

#define MINUS_INFINITY (-__builtin_inff())

/* A boolean mask is finite, so a factor of 0 adds nothing. */
LW_INLINE void mask_vector(float *scores, const uint8_t *mask, size_t count, floats hides, floats factor) {
    const floats given = load_floats(mask, count);
    const floats sum = multiply_add(given, factor, load_floats(scores, count));
    store_floats(scores, if_equal(given, hides, spread(MINUS_INFINITY), sum), count);
}

static void mask_scores(float *scores, const uint8_t *mask, size_t count, bool boolean) {
    const floats hides = spread(boolean ? 0 : MINUS_INFINITY), factor = spread(boolean ? 0 : 1);
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        mask_vector(scores + at, mask + 4 * at, LANES, hides, factor);
    if (at < count)
        mask_vector(scores + at, mask + 4 * at, count - at, hides, factor);
}

/* `count` is a multiple of LANES. */
LW_INLINE float greatest_score(const float *scores, size_t count) {
    floats even = spread(-FLT_MAX), odd = even;
    size_t at = 0;
    for (; at + 4 * LANES <= count; at += 4 * LANES) {
        const float *four = scores + at;
        even = greater_of(even, greater_of(load_floats(four, LANES), load_floats(four + LANES, LANES)));
        odd = greater_of(
            odd, greater_of(load_floats(four + 2 * LANES, LANES), load_floats(four + 3 * LANES, LANES)));
    }
    for (; at < count; at += LANES)
        even = greater_of(even, load_floats(scores + at, LANES));
    return greatest_lane(greater_of(even, odd));
}

/* The steps of exp_without_overflow, but for its clamp: below the least exponent they may give anything. A
 * macro takes each step for several vectors at once, so that few instructions wait in the scheduler. */
#define SUBTRACT(i)                                                                                          \
    const floats x##i = subtract(load_floats(scores + at + (i) * (size_t)LANES, LANES), greatest);
#define ROUND(i) const floats rounded##i = multiply_add(x##i, spread(LOG2_E), spread(ROUNDER));
#define FRACTION(i) const floats fraction##i = exp_fraction(x##i, rounded##i);
#define STORE(i)                                                                                             \
    const ints whole##i = store_weights(scores + at + (i) * (size_t)LANES, x##i,                             \
                                        multiply(fraction##i, power_of_two(rounded##i)));
#define FOUR(STEP) STEP(0) STEP(1) STEP(2) STEP(3)

/* Returns them as integers. Adding to the exponent field multiplies; it makes 0 tiny, which rounds to 0. */
LW_INLINE ints store_weights(float *target, floats x, floats exponential) {
    const floats weights = if_below(x, spread(LW_LEAST_EXPONENT), spread(0), exponential);
    store_floats(target, weights, LANES);
    return round_even(from_bits(add_ints(bits_of(weights), spread_int(LW_WEIGHT_BITS << 23))));
}

/* The sum is kept twice: modulo 2^32, and without the low 16 bits of each term. Over 2^14 weights the second
 * falls short by less than 2^30, so together they give it exactly. */
static float weigh(float *scores, size_t count) {
    const size_t last = (count - 1) & ~(size_t)(LANES - 1), end = last + LANES;
    store_floats(scores + last,
                 first_lanes(count - last, load_floats(scores + last, LANES), spread(MINUS_INFINITY)), LANES);
    const floats greatest = spread(greatest_score(scores, end));
    int64_t sum = 0;
    for (size_t at = 0; at < end;) {
        ints wrapped = spread_int(0), coarse = wrapped;
        const size_t stop = lw_min_size(end, at + (1 << 14));
        for (; at + 4 * LANES <= stop; at += 4 * LANES) {
            FOUR(SUBTRACT)
            FOUR(ROUND)
            FOUR(FRACTION)
            FOUR(STORE) const ints first = add_ints(whole0, whole1), second = add_ints(whole2, whole3);
            wrapped = add_ints(wrapped, add_ints(first, second));
            coarse = add_ints(coarse, add_ints(shift_right(first, 16), shift_right(second, 16)));
        }
        for (; at < stop; at += LANES) {
            SUBTRACT(0) ROUND(0) FRACTION(0) STORE(0) wrapped = add_ints(wrapped, whole0);
            coarse = add_ints(coarse, shift_right(whole0, 16));
        }
        uint32_t lanes[2][MOST_LANES], low = 0, high = 0;
        store_floats(lanes[0], from_bits(wrapped), LANES);
        store_floats(lanes[1], from_bits(coarse), LANES);
        for (size_t lane = 0; lane < LANES; lane++) {
            low += lanes[0][lane];
            high += lanes[1][lane];
        }
        sum += ((int64_t)high << 16) + (uint32_t)(low - (high << 16));
    }
    return lw_normalizer(sum);
}

/* Returns `nans` with a 1 added wherever a result is NaN. */
LW_INLINE floats scale_vector(uint8_t *target, const uint8_t *source, size_t count, floats factor,
                              floats nans) {
    const floats scaled = multiply_add(load_floats(source, count), factor, spread(0));
    store_floats(target, scaled, count);
    return if_equal(scaled, scaled, nans, spread(1));
}

static bool scale_rows(const lw_float_rows *target, const uint8_t *source, ptrdiff_t source_stride,
                       const float *factors, size_t factor_step) {
    const size_t count = target->count;
    floats nans = spread(0);
    for (size_t row = 0; row < target->rows; row++) {
        uint8_t *to = target->data + (ptrdiff_t)row * target->stride;
        const uint8_t *from = source + (ptrdiff_t)row * source_stride;
        const floats factor = spread(factors[row * factor_step]);
        size_t at = 0;
        for (; at + LANES <= count; at += LANES)
            nans = scale_vector(to + 4 * at, from + 4 * at, LANES, factor, nans);
        if (at < count)
            nans = scale_vector(to + 4 * at, from + 4 * at, count - at, factor, nans);
    }
    return greatest_lane(nans) > 0;
}
