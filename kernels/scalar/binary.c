#include "kernels/binary.h"
#include "kernels/shared/fma.h"
#include "kernels/shared/rounding.h"

static int32_t rescale(int32_t value, const int32_t multiplier[2]) {
    return lw_double_round(value, multiplier[0], multiplier[1]);
}

static int64_t result(const lw_binary_stage *stage, int32_t a, int32_t b) {
    if (stage->kind == LW_ADD_FLOAT)
        return lw_round_even(
            lw_fma((float)a, stage->ratios[0], lw_fma((float)b, stage->ratios[1], stage->constant)));
    a -= stage->in[0].zero_point;
    b -= stage->in[1].zero_point;
    if (stage->kind == LW_MULTIPLY_FLOAT)
        return lw_round_even((float)(a * b) * stage->ratios[0] + stage->constant);
    const int32_t raw = stage->kind == LW_MULTIPLY_FIXED
                            ? a * b
                            : rescale(a * (1 << LW_ADD_HEADROOM), stage->multipliers[0]) +
                                  rescale(b * (1 << LW_ADD_HEADROOM), stage->multipliers[1]);
    return (int64_t)rescale(raw, stage->multipliers[2]) + stage->out.zero_point;
}

static void run(const lw_block *block, const lw_binary_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *a = lw_block_in(block, 0, row), *b = lw_block_in(block, 1, row);
        uint8_t *out = lw_block_out(block, row);
        for (size_t i = 0; i < block->columns; i++, a += !block->in[0].repeated, b += !block->in[1].repeated)
            out[i] = (uint8_t)lw_clamp(
                result(stage, lw_byte_value(*a, stage->in[0].flip), lw_byte_value(*b, stage->in[1].flip)),
                stage->bounds.low, stage->bounds.high);
    }
}

const lw_binary_kernel lw_binary_scalar = {LW_TIER_SCALAR, run};
