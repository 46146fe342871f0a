/* kernels/shared/floats.h for NEON. */
#ifndef LW_KERNELS_NEON_FLOATS_H
#define LW_KERNELS_NEON_FLOATS_H

#define VECTOR_BYTES 16
#include "kernels/neon/bytes.h"
#define OWN_CLAMPS
#include "kernels/shared/floats_fixed.h"

LW_INLINE uint16x4_t load_halves(const void *source, size_t count) {
    return vreinterpret_u16_u8(
        count == LANES ? vld1_u8(source) : vget_low_u8(lw_load_tail(source, 0, 2 * count, vdupq_n_u8(0))));
}

LW_INLINE void store_halves(void *target, uint16x4_t halves, size_t count) {
    lw_store_some(target, vreinterpretq_u8_u16(vcombine_u16(halves, halves)), 2 * count);
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    const uint8_t *first = source;
    if (count == LANES)
        return (floats)vld1q_u8(first);
    return (floats){lw_load_f32(first), count > 1 ? lw_load_f32(first + 4) : 0,
                    count > 2 ? lw_load_f32(first + 8) : 0, 0};
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    return (floats)vshll_n_u16(load_halves(source, count), 16);
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    return (floats)vcvt_f32_f16(vreinterpret_f16_u16(load_halves(source, count)));
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    lw_store_up_to16(target, (uint8x16_t)values, 4 * count);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    store_halves(target, vmovn_u32((uint32x4_t)bf16_bits_of(values)), count);
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    store_halves(target, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)values)), count);
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return (floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

/* NEON's own maximum and minimum treat NaNs and zeros otherwise than a comparison does. */
LW_INLINE floats at_least(floats values, float bound) {
    return (floats)vmaxq_f32((float32x4_t)values, vdupq_n_f32(bound));
}

LW_INLINE floats at_most(floats values, float bound) {
    return (floats)vminq_f32((float32x4_t)values, vdupq_n_f32(bound));
}

LW_INLINE ints round_even(floats values) {
    return (ints)vcvtnq_s32_f32((float32x4_t)values);
}

LW_INLINE float sum_of_lanes(floats values) {
    return vaddv_f32(vadd_f32(vget_low_f32((float32x4_t)values), vget_high_f32((float32x4_t)values)));
}

LW_INLINE float greatest_lane(floats values) {
    return vmaxvq_f32((float32x4_t)values);
}

LW_INLINE floats unzip_lanes(floats low, floats high, bool odd) {
    const float32x4x2_t both = vuzpq_f32((float32x4_t)low, (float32x4_t)high);
    return (floats)both.val[odd];
}

LW_INLINE floats zip_lanes(floats a, floats b, bool upper) {
    const float32x4x2_t both = vzipq_f32((float32x4_t)a, (float32x4_t)b);
    return (floats)both.val[upper];
}

#endif
