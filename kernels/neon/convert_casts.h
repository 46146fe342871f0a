/* Casts to and from float32, eight elements at a time. The i8mm tier compiles them again for BF16. */
#ifndef LW_KERNELS_NEON_CONVERT_CASTS_H
#define LW_KERNELS_NEON_CONVERT_CASTS_H

#include "kernels/neon/bytes.h"
#include "kernels/shared/convert_rows.h"

/* The scales and zero points of four elements. */
typedef struct pairs {
    float32x4_t scales;
    int32x4_t zeros;
} pairs;

LW_INLINE float32x4_t load_floats(const uint8_t *source) {
    return vreinterpretq_f32_u8(vld1q_u8(source));
}

LW_INLINE void store_floats(uint8_t *target, float32x4_t value) {
    vst1q_u8(target, vreinterpretq_u8_f32(value));
}

LW_INLINE pairs pairs_at(const lw_cast *cast, pairs of_row, size_t at) {
    if (!cast->per_element)
        return of_row;
    return (pairs){load_floats(cast->scales + 4 * at),
                   cast->zero_points ? lw_load_words(cast->zero_points + 4 * at) : of_row.zeros};
}

LW_INLINE float32x4_t scaled(float32x4_t value, pairs by, const lw_cast *cast) {
    return cast->divide ? vdivq_f32(value, by.scales) : vmulq_f32(value, by.scales);
}

/* The difference has 33 bits, but its magnitude fits uint32. */
LW_INLINE float32x4_t long_difference(int32x4_t stored, int32x4_t zeros, unsigned dtype) {
    const int32x4_t flip = vdupq_n_s32(dtype == LW_UINT32 ? INT32_MIN : 0);
    const int32x4_t a = veorq_s32(stored, flip), b = veorq_s32(zeros, flip);
    const float32x4_t size = vcvtq_f32_u32(vreinterpretq_u32_s32(vabdq_s32(a, b)));
    return vbslq_f32(vcltq_s32(a, b), vnegq_f32(size), size);
}

LW_INLINE int32x4_t load_short_integers(const uint8_t *source, unsigned dtype, size_t half) {
    if (dtype == LW_UINT16) {
        const uint16x8_t all = vreinterpretq_u16_u8(vld1q_u8(source));
        return vreinterpretq_s32_u32(half ? vmovl_high_u16(all) : vmovl_u16(vget_low_u16(all)));
    }
    const int16x8_t all = dtype == LW_INT16  ? vreinterpretq_s16_u8(vld1q_u8(source))
                          : dtype == LW_INT8 ? vmovl_s8(vreinterpret_s8_u8(vld1_u8(source)))
                                             : vreinterpretq_s16_u16(vmovl_u8(vld1_u8(source)));
    return half ? vmovl_high_s16(all) : vmovl_s16(vget_low_s16(all));
}

/* One half of the eight elements at `source`. */
LW_INLINE float32x4_t widen(const uint8_t *source, size_t half, pairs by, const lw_cast *cast,
                            unsigned dtype) {
    if (dtype == LW_BF16)
        return vreinterpretq_f32_u8(lw_zip(vdupq_n_u8(0), vld1q_u8(source), 2, half));
    if (dtype == LW_FP16) {
        const float16x8_t all = vreinterpretq_f16_u8(vld1q_u8(source));
        return half ? vcvt_high_f32_f16(all) : vcvt_f32_f16(vget_low_f16(all));
    }
    if (dtype == LW_FP64)
        return vcvt_high_f32_f64(vcvt_f32_f64(vreinterpretq_f64_u8(vld1q_u8(source + 32 * half))),
                                 vreinterpretq_f64_u8(vld1q_u8(source + 32 * half + 16)));
    if (lw_cast_bytes(dtype) < 4)
        return scaled(vcvtq_f32_s32(vsubq_s32(load_short_integers(source, dtype, half), by.zeros)), by, cast);
    const int32x4_t stored = lw_load_words(source + 16 * half);
    return scaled(dtype == LW_INT32 && !cast->zero_points ? vcvtq_f32_s32(stored)
                                                          : long_difference(stored, by.zeros, dtype),
                  by, cast);
}

/* Ties to even are left for the conversion to an integer. */
LW_INLINE float32x4_t round_directed(float32x4_t value, unsigned mode) {
    if (mode == LW_ROUND_TO_EVEN)
        return value;
    if (mode == LW_ROUND_TO_POS_INF)
        return vrndpq_f32(value);
    if (mode == LW_ROUND_TO_NEG_INF)
        return vrndmq_f32(value);
    return mode == LW_ROUND_HALF_AWAY ? vrndaq_f32(value) : vrndq_f32(value);
}

/* Saturated to 32 bits. A NaN is quiet once it is scaled, so fmaxnm replaces it. */
LW_INLINE int32x4_t quantize(float32x4_t value, pairs by, const lw_cast *cast, unsigned dtype) {
    value = vmaxnmq_f32(round_directed(scaled(value, by, cast), cast->round_mode), vdupq_n_f32(-0x1p32F));
    if (lw_cast_bytes(dtype) < 4 || (dtype == LW_INT32 && !cast->zero_points))
        return vqaddq_s32(vcvtnq_s32_f32(value), by.zeros);
    /* Counted from the dtype's minimum. One of the two steps is always 0. */
    const uint32x4_t flip = vdupq_n_u32(dtype == LW_INT32 ? 1U << 31 : 0);
    const uint32x4_t up = vqaddq_u32(veorq_u32(vreinterpretq_u32_s32(by.zeros), flip), vcvtnq_u32_f32(value));
    return vreinterpretq_s32_u32(veorq_u32(vqsubq_u32(up, vcvtnq_u32_f32(vnegq_f32(value))), flip));
}

LW_INLINE void store_integers(uint8_t *target, int32x4_t low, int32x4_t high, unsigned dtype) {
    const int16x8_t both = lw_narrow_words(low, high);
    if (dtype == LW_INT8) {
        vst1_u8(target, vreinterpret_u8_s8(vqmovn_s16(both)));
    } else if (dtype == LW_UINT8) {
        vst1_u8(target, vqmovun_s16(both));
    } else if (dtype == LW_INT16) {
        vst1q_u8(target, vreinterpretq_u8_s16(both));
    } else if (dtype == LW_UINT16) {
        vst1q_u8(target, vreinterpretq_u8_u16(vqmovun_high_s32(vqmovun_s32(low), high)));
    } else {
        lw_store_words(target, low);
        lw_store_words(target + 16, high);
    }
}

/* The result is the upper half of each lane. */
LW_INLINE uint16x8_t nudged_for_bf16(float32x4_t value, bool to_even) {
    const uint32x4_t bits = vreinterpretq_u32_f32(value);
    const uint32x4_t nudge = vsubq_u32(vdupq_n_u32(0x7fff), vtstq_u32(bits, vdupq_n_u32(0x10000)));
    return vreinterpretq_u16_u32(vbslq_u32(vceqq_f32(value, value), to_even ? vaddq_u32(bits, nudge) : bits,
                                           vorrq_u32(bits, vdupq_n_u32(0x400000))));
}

LW_INLINE uint16x8_t to_bf16(float32x4_t low, float32x4_t high, bool to_even) {
#if defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
    /* It keeps denormals and payloads, given the FPCR that every call sets. */
    if (to_even)
        return vreinterpretq_u16_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(low), high));
#endif
    return vuzp2q_u16(nudged_for_bf16(low, to_even), nudged_for_bf16(high, to_even));
}

/* Toward zero, what was rounded outward steps back; from infinity, that is to the largest number. */
LW_INLINE uint16x8_t to_fp16(float32x4_t low, float32x4_t high, bool to_even) {
    const float16x8_t near = vcvt_high_f16_f32(vcvt_f16_f32(low), high);
    if (to_even)
        return vreinterpretq_u16_f16(near);
    const uint16x8_t outward =
        vuzp1q_u16(vreinterpretq_u16_u32(vcagtq_f32(vcvt_f32_f16(vget_low_f16(near)), low)),
                   vreinterpretq_u16_u32(vcagtq_f32(vcvt_high_f32_f16(near), high)));
    return vaddq_u16(vreinterpretq_u16_f16(near), outward);
}

LW_INLINE void store_doubles(uint8_t *target, float32x4_t value) {
    vst1q_u8(target, vreinterpretq_u8_f64(vcvt_f64_f32(vget_low_f32(value))));
    vst1q_u8(target + 16, vreinterpretq_u8_f64(vcvt_high_f64_f32(value)));
}

LW_INLINE void cast_eight(const uint8_t *source, uint8_t *target, size_t at, pairs of_row,
                          const lw_cast *cast, unsigned dtype, bool to_float) {
    const pairs first = pairs_at(cast, of_row, at), second = pairs_at(cast, of_row, at + 4);
    const bool to_even = cast->round_mode == LW_ROUND_TO_EVEN;
    source += at * (to_float ? lw_cast_bytes(dtype) : 4);
    target += at * (to_float ? 4 : lw_cast_bytes(dtype));
    const float32x4_t low = to_float ? widen(source, 0, first, cast, dtype) : load_floats(source);
    const float32x4_t high = to_float ? widen(source, 1, second, cast, dtype) : load_floats(source + 16);
    if (to_float) {
        store_floats(target, low);
        store_floats(target + 16, high);
    } else if (lw_is_scaled(dtype)) {
        store_integers(target, quantize(low, first, cast, dtype), quantize(high, second, cast, dtype), dtype);
    } else if (dtype == LW_FP64) {
        store_doubles(target, low);
        store_doubles(target + 32, high);
    } else {
        vst1q_u8(target, vreinterpretq_u8_u16(dtype == LW_BF16 ? to_bf16(low, high, to_even)
                                                               : to_fp16(low, high, to_even)));
    }
}

LW_INLINE void each_row(const lw_rows *rows, lw_cast all, unsigned dtype, bool to_float, bool unrolled) {
    const lw_rows r = *rows;
    const size_t count = lw_vector_count(rows, 8);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++) {
        const lw_cast cast = lw_cast_of_row(all, row);
        const uint8_t *source = r.source + row * r.source_stride;
        uint8_t *target = r.target + row * r.target_stride;
        const pairs of_row = {vdupq_n_f32(lw_load_f32(cast.scales)),
                              vdupq_n_s32(cast.zero_points ? lw_load_i32(cast.zero_points) : 0)};
        size_t at = 0;
        for (; unrolled && at + 32 <= count; at += 32) {
            LW_UNROLL
            for (size_t step = 0; step < 32; step += 8)
                cast_eight(source, target, at + step, of_row, &cast, dtype, to_float);
        }
        for (; at < count; at += 8)
            cast_eight(source, target, lw_min_size(at, count - 8), of_row, &cast, dtype, to_float);
    }
}

LW_INLINE void cast_rows(const lw_rows *rows, const lw_cast *cast, unsigned dtype, bool to_float) {
    lw_cast_in_forms(rows, cast, dtype, to_float, each_row);
    lw_finish_cast(rows, cast, lw_vector_count(rows, 8), dtype, to_float);
}

#endif
