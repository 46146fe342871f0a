/* Every output stage, on 16 columns at a time: what finish_template.h needs. */
#ifndef LW_KERNELS_NEON_STRIP_H
#define LW_KERNELS_NEON_STRIP_H

#include "kernels/neon/bytes.h"
#include "kernels/output.h"

typedef struct four {
    float32x4_t scale, bias;
    int32x4_t multiplier;
    int32x4_t left, right; /* Double rounding. A shift to the right is a negative count. */
    int64x2_t shift[2];    /* Single rounding. */
} four;

typedef struct strip {
    four columns[4];
    float32x4_t output_scale, min, max;
    int32_t zero_point, low, high;
} strip;

LW_INLINE strip open_strip(const lw_stage *stage, size_t column, lw_stage_form form) {
    strip opened = {.output_scale = vdupq_n_f32(stage->output_scale),
                    .min = vdupq_n_f32(stage->min),
                    .max = vdupq_n_f32(stage->max),
                    .zero_point = stage->zero_point,
                    .low = stage->low,
                    .high = stage->high};
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        four *columns = &opened.columns[v];
        columns->scale = vld1q_f32(stage->scales + column + 4 * v);
        columns->bias = vld1q_f32(stage->float_bias + column + 4 * v);
        if (form.kind <= LW_STAGE_REQUANT)
            continue;
        const int32x4_t exponent = vld1q_s32(stage->exponents + column + 4 * v);
        const int32x4_t shift = vsubq_s32(exponent, vdupq_n_s32(31));
        columns->multiplier = vld1q_s32(stage->multipliers + column + 4 * v);
        columns->left = vmaxq_s32(exponent, vdupq_n_s32(0));
        columns->right = vminq_s32(exponent, vdupq_n_s32(0));
        columns->shift[0] = vmovl_s32(vget_low_s32(shift));
        columns->shift[1] = vmovl_high_s32(shift);
    }
    return opened;
}

/* srshl rounds halves up, so a negative number that it will shift is first lowered by 1. As the multiplier
 * is not negative, `high` is above INT32_MIN. */
LW_INLINE int32x4_t double_round(const four *columns, int32x4_t sum, bool shifts_left) {
    const int32x4_t high =
        vqrdmulhq_s32(shifts_left ? vqshlq_s32(sum, columns->left) : sum, columns->multiplier);
    return vrshlq_s32(vsraq_n_s32(high, vandq_s32(high, columns->right), 31), columns->right);
}

LW_INLINE int32x4_t single_round(const four *columns, int32x4_t sum) {
    const int64x2_t low = vmull_s32(vget_low_s32(sum), vget_low_s32(columns->multiplier));
    const int64x2_t high = vmull_high_s32(sum, columns->multiplier);
    return vqmovn_high_s64(vqmovn_s64(vrshlq_s64(low, columns->shift[0])),
                           vrshlq_s64(high, columns->shift[1]));
}

/* Four results: a float's bits, or an integer before its zero point and clamp. */
LW_INLINE int32x4_t compute(const strip *all, const four *columns, int32x4_t sum, float row_scale,
                            lw_stage_form form) {
    if (form.kind == LW_STAGE_INT32)
        return vminq_s32(vmaxq_s32(sum, vdupq_n_s32(all->low)), vdupq_n_s32(all->high));
    if (form.kind == LW_STAGE_DOUBLE_ROUND)
        return double_round(columns, sum, form.shifts_left);
    if (form.kind == LW_STAGE_SINGLE_ROUND)
        return single_round(columns, sum);
    float32x4_t scale = form.per_row ? vmulq_n_f32(columns->scale, row_scale) : columns->scale;
    if (form.per_row && form.kind == LW_STAGE_REQUANT)
        scale = vdivq_f32(scale, all->output_scale);
    float32x4_t value = vmulq_f32(vcvtq_f32_s32(sum), scale);
    if (form.kind == LW_STAGE_REQUANT)
        return vcvtnq_s32_f32(value);
    /* fmax and fmin would put -0 below +0. */
    value = vaddq_f32(value, columns->bias);
    value = vbslq_f32(vcltq_f32(value, all->min), all->min, value);
    return vreinterpretq_s32_f32(vbslq_f32(vcgtq_f32(value, all->max), all->max, value));
}

#if defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
LW_INLINE int16x8_t round_to_bf16(float32x4_t low, float32x4_t high) {
    return vreinterpretq_s16_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(low), high));
}
#else
/* Only arithmetic makes NaNs here, so they are quiet; rounding could carry out of one. */
LW_INLINE uint32x4_t bf16_nudge(float32x4_t value) {
    const uint32x4_t is_odd = vtstq_u32(vreinterpretq_u32_f32(value), vdupq_n_u32(0x10000));
    return vandq_u32(vsubq_u32(vdupq_n_u32(0x7fff), is_odd), vceqq_f32(value, value));
}

LW_INLINE int16x8_t round_to_bf16(float32x4_t low, float32x4_t high) {
    return vreinterpretq_s16_u16(vaddhn_high_u32(vaddhn_u32(vreinterpretq_u32_f32(low), bf16_nudge(low)),
                                                 vreinterpretq_u32_f32(high), bf16_nudge(high)));
}
#endif

/* Eight finished elements of 1 or 2 bytes. */
LW_INLINE int16x8_t narrow(const strip *all, int32x4_t low, int32x4_t high, lw_stage_form form) {
    if (form.kind == LW_STAGE_BF16)
        return round_to_bf16(vreinterpretq_f32_s32(low), vreinterpretq_f32_s32(high));
    if (form.kind == LW_STAGE_FP16)
        return vreinterpretq_s16_f16(
            vcvt_high_f16_f32(vcvt_f16_f32(vreinterpretq_f32_s32(low)), vreinterpretq_f32_s32(high)));
    const int32x4_t zero = vdupq_n_s32(all->zero_point);
    const int16x8_t value =
        form.element_bytes == 1
            ? vqaddq_s16(lw_narrow_words(low, high), vdupq_n_s16((int16_t)all->zero_point))
            : lw_narrow_words(vqaddq_s32(low, zero), vqaddq_s32(high, zero));
    return vminq_s16(vmaxq_s16(value, vdupq_n_s16((int16_t)all->low)), vdupq_n_s16((int16_t)all->high));
}

LW_INLINE void finish_row(const strip *all, const int32_t *sums, float row_scale, uint8_t *out,
                          size_t columns, lw_stage_form form) {
    int32x4_t values[4];
    uint8x16_t bytes[4];
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        values[v] = compute(all, &all->columns[v], vld1q_s32(sums + 4 * v), row_scale, form);
        bytes[v] = vreinterpretq_u8_s32(values[v]);
    }
    if (form.element_bytes < 4) {
        bytes[0] = vreinterpretq_u8_s16(narrow(all, values[0], values[1], form));
        bytes[1] = vreinterpretq_u8_s16(narrow(all, values[2], values[3], form));
    }
    if (form.element_bytes == 1)
        bytes[0] = vuzp1q_u8(bytes[0], bytes[1]);
    if (__builtin_expect(columns >= 16, 1)) {
        LW_UNROLL
        for (size_t v = 0; v < form.element_bytes; v++)
            vst1q_u8(out + 16 * v, bytes[v]);
        return;
    }
    size_t left = columns * form.element_bytes;
    LW_UNROLL
    for (size_t v = 1; v < form.element_bytes; v++) {
        if (left >= 16) {
            vst1q_u8(out, bytes[0]);
            bytes[0] = bytes[v];
            out += 16;
            left -= 16;
        }
    }
    lw_store_some(out, bytes[0], left);
}

#endif
