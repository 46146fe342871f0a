#include "kernels/softmax.h"

#include "kernels/shared/fixed_point.h"

const int32_t lw_exp_steps[LW_EXP_STEPS] = {1672461947, 1302514674, 790015084, 290630308,
                                            39332535,   720401,     242};

/* For a value that is not negative. */
static int32_t halved(int32_t value, int shift) {
    return (int32_t)(((uint32_t)value + (1U << (shift - 1))) >> shift);
}

/* The exponent is whole quarters, each bit of which has its factor, and a rest in [-1/4, 0), for which four
 * terms of the series about -1/8 serve. */
int32_t lw_softmax_weight(const lw_softmax_stage *stage, int32_t distance) {
    if (distance > stage->radius)
        return 0;
    const int32_t exponent = lw_double_round(-distance, stage->multiplier[0], stage->multiplier[1]);
    if (exponent == 0)
        return INT32_MAX;
    const int32_t rest = (exponent & (LW_QUARTER - 1)) - LW_QUARTER;
    const int32_t x = rest * 32 + (1 << 28), square = lw_times(x, x);
    const int32_t higher = lw_times(halved(lw_times(square, square), 2) + lw_times(square, x), LW_THIRD);
    int32_t result = LW_EXP_EIGHTH + lw_times(LW_EXP_EIGHTH, x + halved(higher + square, 1));
    for (int bit = 0; bit < LW_EXP_STEPS; bit++)
        if ((rest - exponent) & (LW_QUARTER << bit))
            result = lw_times(result, lw_exp_steps[bit]);
    return result;
}

/* The sum is scaled into [1/2, 1). From a sum of 512 on, every probability rounds to 0. */
lw_reciprocal lw_softmax_reciprocal(uint64_t sum) {
    if (sum >> 28)
        return (lw_reciprocal){0, 31};
    const int spare = __builtin_clz((unsigned)sum);
    return (lw_reciprocal){lw_half_reciprocal((int32_t)(sum << (spare - 1))), 35 - spare};
}

/* Returns the sum of a row's weights. */
LW_INLINE uint64_t weigh_row(const uint8_t *in, size_t count, const lw_softmax_stage *stage,
                             int32_t *greatest) {
    const uint8_t flip = stage->in_flip;
    int32_t most = 0;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        most = (in[i] ^ flip) > most ? in[i] ^ flip : most;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)halved(lw_softmax_weight(stage, most - (in[i] ^ flip)), LW_SUM_SHIFT);
    *greatest = most;
    return sum;
}

static void run(const lw_block *block, const lw_softmax_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row), flip = stage->in_flip;
        uint8_t *out = lw_block_out(block, row);
        int32_t greatest;
        const lw_reciprocal by = lw_softmax_reciprocal(weigh_row(in, block->columns, stage, &greatest));
        for (size_t i = 0; i < block->columns; i++) {
            const int32_t share = lw_times(lw_softmax_weight(stage, greatest - (in[i] ^ flip)), by.fraction);
            out[i] = (uint8_t)(lw_clamp(halved(share, by.shift), 0, 255) ^ stage->out_flip);
        }
    }
}

const lw_softmax_kernel lw_softmax_scalar = {LW_TIER_SCALAR, run};

void lw_softmax_to_int16(const lw_block *block, const lw_softmax_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        int32_t greatest;
        const int32_t sum = lw_clamp((int64_t)weigh_row(in, block->columns, stage, &greatest), 0, INT32_MAX);
        const int spare = __builtin_clz((unsigned)sum);
        const int32_t fraction = lw_half_reciprocal(sum << (spare - 1));
        for (size_t i = 0; i < block->columns; i++) {
            const int32_t share =
                lw_times(lw_softmax_weight(stage, greatest - (in[i] ^ stage->in_flip)), fraction);
            const int16_t result = (int16_t)(lw_clamp(halved(share, 27 - spare), 0, 65535) - 32768);
            memcpy(lw_block_out(block, row) + 2 * i, &result, 2);
        }
    }
}

/* The logarithm of a sum of weights, with 26 bits after the point. The sum is 2^(power / 4) times r / c,
 * where c = 2^(-1/4) and r is near it, and a ratio of polynomials in r - c gives the logarithm of r / c. With
 * k = 1 / c, the fractions are 11 k / 240, 2 / k - k, k / 20, k / 4 and log(2). */
static int32_t logarithm(int32_t sum) {
    enum { C = 1805811301 };
    const int spare = __builtin_clz((unsigned)sum),
              room = __builtin_clz((unsigned)lw_times(sum, LW_SQRT_HALF)) - 1;
    const int32_t first = lw_raised(lw_times(sum << (spare - 1), LW_SQRT_HALF), 1),
                  second = lw_raised(sum, room);
    const int32_t power = spare < room + 1 ? 4 * (12 - spare) + 1 : 4 * (12 - room) - 1;
    const int32_t r = first < second ? first : second, q = 2 * (r - C), square = lw_times(q, q);
    const int32_t above = lw_times(q, r) + lw_times(lw_times(q, square), 117049297);
    const int32_t below =
        lw_times((int32_t)(((int64_t)r + C + 1) / 2), 1057819769 + q + lw_times(127690142, square)) +
        lw_times(638450708, q);
    const int32_t ratio = lw_times(lw_lowered(above, 6), lw_half_reciprocal(below / 2 + (1 << 30)));
    return 2 * (lw_times(power * (1 << 23), 1488522236) + ratio);
}

/* A result has 4 bits after the point. Distances past the radius, which is at least 15.5, give the least one.
 */
void lw_log_softmax(const lw_block *block, const lw_softmax_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        int32_t greatest;
        const int32_t log_sum =
            logarithm(lw_clamp((int64_t)weigh_row(in, block->columns, stage, &greatest), 0, INT32_MAX));
        for (size_t i = 0; i < block->columns; i++) {
            const int32_t distance = greatest - (in[i] ^ stage->in_flip);
            const int64_t exponent = lw_double_round(-distance, stage->multiplier[0], stage->multiplier[1]);
            const int32_t steps = lw_lowered(lw_clamp(exponent - log_sum, INT32_MIN, INT32_MAX), 22);
            lw_block_out(block, row)[i] =
                (uint8_t)((distance > stage->radius ? 0 : lw_clamp(steps + 255, 0, 255)) ^ stage->out_flip);
        }
    }
}

void lw_l2_normalize(const lw_block *block, const lw_softmax_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        int64_t sum = 0;
        int32_t root[2];
        for (size_t i = 0; i < block->columns; i++) {
            const int64_t x = lw_byte_value(in[i], stage->in_flip) - stage->zero_point;
            sum += x * x;
        }
        lw_inverse_root(lw_clamp(sum, 0, INT32_MAX), root);
        for (size_t i = 0; i < block->columns; i++) {
            const int32_t x = lw_byte_value(in[i], stage->in_flip) - stage->zero_point;
            lw_block_out(block, row)[i] =
                (uint8_t)((lw_clamp(lw_double_round(x, root[0], root[1] + 7), -128, 127) + 128) ^
                          stage->out_flip);
        }
    }
}
