/* Quantized addition and multiplication. No float on the way is denormal, so flushing changes nothing. */
#include "kernels/binary.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

/* Values less `zero`. */
LW_INLINE int32x4_t load(const uint8_t *source, uint8_t flip, int32_t zero, mve_pred16_t live) {
    const int32x4_t values =
        flip ? vldrbq_z_s32((const int8_t *)source, live) : vreinterpretq_s32_u32(vldrbq_z_u32(source, live));
    return vsubq_n_s32(values, zero);
}

/* For e <= 0. */
LW_INLINE int32x4_t rescale(int32x4_t value, int32_t multiplier, int32_t exponent) {
    return lw_round_twice(value, vdupq_n_s32(multiplier), vdupq_n_s32(exponent));
}

LW_INLINE int32x4_t combine_fixed(const lw_binary_stage *stage, int32x4_t a, int32x4_t b) {
    const int32_t(*pairs)[2] = stage->multipliers, exponent = pairs[2][1];
    const int32x4_t raw = stage->kind == LW_MULTIPLY_FIXED
                              ? vmulq_s32(a, b)
                              : vaddq_s32(rescale(vshlq_n_s32(a, LW_ADD_HEADROOM), pairs[0][0], pairs[0][1]),
                                          rescale(vshlq_n_s32(b, LW_ADD_HEADROOM), pairs[1][0], pairs[1][1]));
    return exponent > 0 ? vqrdmulhq_n_s32(vqshlq_r_s32(raw, exponent), pairs[2][0])
                        : rescale(raw, pairs[2][0], exponent);
}

#if LW_HELIUM_FLOATS
/* With the output's zero point. */
LW_INLINE int32x4_t combine_floats(const lw_binary_stage *stage, int32x4_t a, int32x4_t b) {
    const float32x4_t constant = vdupq_n_f32(stage->constant);
    if (stage->kind == LW_MULTIPLY_FLOAT)
        return vcvtnq_s32_f32(
            vaddq_f32(vmulq_n_f32(vcvtq_f32_s32(vmulq_s32(a, b)), stage->ratios[0]), constant));
    return vcvtnq_s32_f32(vfmaq_n_f32(vfmaq_n_f32(constant, vcvtq_f32_s32(b), stage->ratios[1]),
                                      vcvtq_f32_s32(a), stage->ratios[0]));
}
#else
#define combine_floats combine_fixed /* It is never reached. */
#endif

LW_INLINE void run_row(const lw_block *block, size_t row, const lw_binary_stage *stage, bool fixed) {
    const uint8_t *a = lw_block_in(block, 0, row), *b = lw_block_in(block, 1, row);
    int8_t *out = (int8_t *)lw_block_out(block, row);
    const bool centred = stage->kind != LW_ADD_FLOAT;
    const int32_t zero = fixed ? stage->out.zero_point : 0;
    const int32x4_t low = vdupq_n_s32(stage->bounds.low - zero),
                    high = vdupq_n_s32(stage->bounds.high - zero);
    for (ptrdiff_t left = (ptrdiff_t)block->columns; left > 0; left -= 4, a += 4, b += 4, out += 4) {
        const mve_pred16_t live = vctp32q((uint32_t)left);
        const int32x4_t x = load(a, stage->in[0].flip, centred ? stage->in[0].zero_point : 0, live);
        const int32x4_t y = load(b, stage->in[1].flip, centred ? stage->in[1].zero_point : 0, live);
        const int32x4_t result = fixed ? combine_fixed(stage, x, y) : combine_floats(stage, x, y);
        vstrbq_p_s32(out, lw_clamp_and_add(result, low, high, zero), live);
    }
}

static void run(const lw_block *block, const lw_binary_stage *given) {
    if (block->in[0].repeated || block->in[1].repeated || (!LW_HELIUM_FLOATS && given->kind < LW_ADD_FIXED)) {
        lw_binary_scalar.run(block, given);
        return;
    }
    const lw_binary_stage stage = *given;
    for (size_t row = 0; row < block->rows; row++) {
        if (!LW_HELIUM_FLOATS || stage.kind >= LW_ADD_FIXED)
            run_row(block, row, &stage, true);
        else
            run_row(block, row, &stage, false);
    }
}

const lw_binary_kernel lw_binary_helium = {LW_TIER_HELIUM, run};
#endif
