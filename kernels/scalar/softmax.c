#include "kernels/softmax.h"

#include "kernels/shared/rounding.h"

const int32_t lw_exp_steps[LW_EXP_STEPS] = {1672461947, 1302514674, 790015084, 290630308,
                                            39332535,   720401,     242};

static int32_t times(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* For a value that is not negative. */
static int32_t halved(int32_t value, int shift) {
    return (int32_t)(((uint32_t)value + (1U << (shift - 1))) >> shift);
}

/* The exponent is whole quarters, each bit of which has its factor, and a rest in [-1/4, 0), for which four
 * terms of the series about -1/8 serve. */
static int32_t weight(const lw_softmax_stage *stage, int32_t distance) {
    if (distance > stage->radius)
        return 0;
    const int32_t exponent = lw_double_round(-distance, stage->multiplier[0], stage->multiplier[1]);
    if (exponent == 0)
        return INT32_MAX;
    const int32_t rest = (exponent & (LW_QUARTER - 1)) - LW_QUARTER;
    const int32_t x = rest * 32 + (1 << 28), square = times(x, x);
    const int32_t higher = times(halved(times(square, square), 2) + times(square, x), LW_THIRD);
    int32_t result = LW_EXP_EIGHTH + times(LW_EXP_EIGHTH, x + halved(higher + square, 1));
    for (int bit = 0; bit < LW_EXP_STEPS; bit++)
        if ((rest - exponent) & (LW_QUARTER << bit))
            result = times(result, lw_exp_steps[bit]);
    return result;
}

/* The sum is scaled into [1/2, 1), and three Newton steps from 48/17 - 32/17 d invert it, with 29 bits after
 * the point. From a sum of 512 on, every probability rounds to 0. */
lw_reciprocal lw_softmax_reciprocal(uint64_t sum) {
    if (sum >> 28)
        return (lw_reciprocal){0, 31};
    const int spare = __builtin_clz((unsigned)sum);
    const int32_t d = (int32_t)(sum << (spare - 1));
    int32_t x = 1515870810 + times(d, -1010580540);
    for (int step = 0; step < 3; step++)
        x += 4 * times(x, (1 << 29) - times(d, x));
    return (lw_reciprocal){lw_clamp(2 * (int64_t)x, 0, INT32_MAX), 35 - spare};
}

static void run(const lw_block *block, const lw_softmax_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row), flip = stage->in_flip;
        uint8_t *out = lw_block_out(block, row);
        int32_t greatest = 0;
        uint64_t sum = 0;
        for (size_t i = 0; i < block->columns; i++)
            greatest = (in[i] ^ flip) > greatest ? in[i] ^ flip : greatest;
        for (size_t i = 0; i < block->columns; i++)
            sum += (uint32_t)halved(weight(stage, greatest - (in[i] ^ flip)), LW_SUM_SHIFT);
        const lw_reciprocal by = lw_softmax_reciprocal(sum);
        for (size_t i = 0; i < block->columns; i++) {
            const int32_t share = times(weight(stage, greatest - (in[i] ^ flip)), by.fraction);
            out[i] = (uint8_t)(lw_clamp(halved(share, by.shift), 0, 255) ^ stage->out_flip);
        }
    }
}

const lw_softmax_kernel lw_softmax_scalar = {LW_TIER_SCALAR, run};
