/* kernels/shared/floats.h for SVE. */
#ifndef LW_KERNELS_SVE_FLOATS_H
#define LW_KERNELS_SVE_FLOATS_H

#include <arm_sve.h>
#include <stddef.h>

/* Lanes past these are never loaded, stored or folded. */
#define LANES ((size_t)(svcntw() >= 16 ? 16 : svcntw() >= 8 ? 8 : 4))
typedef svfloat32_t floats;
typedef svint32_t ints;

#define OWN_CLAMPS
#include "kernels/shared/floats.h"

LW_INLINE svbool_t mask_of_first(size_t count) {
    return svwhilelt_b32_u64(0, count);
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    return svld1_f32(mask_of_first(count), source);
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    return from_bits(shift_left(svld1uh_s32(mask_of_first(count), source), 16));
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    return svcvt_f32_f16_x(svptrue_b8(), svreinterpret_f16_s32(svld1uh_s32(mask_of_first(count), source)));
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    svst1_f32(mask_of_first(count), target, values);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    svst1h_s32(mask_of_first(count), target, bf16_bits_of(values));
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    svst1h_s32(mask_of_first(count), target, svreinterpret_s32_f16(svcvt_f16_f32_x(svptrue_b8(), values)));
}

LW_INLINE void load_pairs(const void *source, floats *firsts, floats *seconds, size_t count) {
    const svfloat32x2_t both = svld2_f32(mask_of_first(count), source);
    *firsts = svget2_f32(both, 0);
    *seconds = svget2_f32(both, 1);
}

LW_INLINE void store_pairs(void *target, floats firsts, floats seconds, size_t count) {
    svst2_f32(mask_of_first(count), target, svcreate2_f32(firsts, seconds));
}

LW_INLINE floats spread(float value) {
    return svdup_n_f32(value);
}

LW_INLINE floats add(floats a, floats b) {
    return svadd_f32_x(svptrue_b8(), a, b);
}

LW_INLINE floats subtract(floats a, floats b) {
    return svsub_f32_x(svptrue_b8(), a, b);
}

LW_INLINE floats multiply(floats a, floats b) {
    return svmul_f32_x(svptrue_b8(), a, b);
}

LW_INLINE floats divide(floats a, floats b) {
    return svdiv_f32_x(svptrue_b8(), a, b);
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return svmad_f32_x(svptrue_b8(), a, b, c);
}

LW_INLINE floats at_least(floats values, float bound) {
    return svmax_n_f32_x(svptrue_b8(), values, bound);
}

LW_INLINE floats at_most(floats values, float bound) {
    return svmin_n_f32_x(svptrue_b8(), values, bound);
}

LW_INLINE floats if_below(floats a, floats b, floats then, floats otherwise) {
    return svsel_f32(svcmplt_f32(svptrue_b8(), a, b), then, otherwise);
}

LW_INLINE floats if_equal(floats a, floats b, floats then, floats otherwise) {
    return svsel_f32(svcmpeq_f32(svptrue_b8(), a, b), then, otherwise);
}

LW_INLINE floats first_lanes(size_t count, floats then, floats otherwise) {
    return svsel_f32(mask_of_first(count), then, otherwise);
}

LW_INLINE ints spread_int(int32_t value) {
    return svdup_n_s32(value);
}

LW_INLINE ints bits_of(floats values) {
    return svreinterpret_s32_f32(values);
}

LW_INLINE floats from_bits(ints bits) {
    return svreinterpret_f32_s32(bits);
}

LW_INLINE floats to_floats(ints values) {
    return svcvt_f32_s32_x(svptrue_b8(), values);
}

LW_INLINE ints round_even(floats values) {
    return svcvt_s32_f32_x(svptrue_b8(), svrintn_f32_x(svptrue_b8(), values));
}

LW_INLINE ints add_ints(ints a, ints b) {
    return svadd_s32_x(svptrue_b8(), a, b);
}

LW_INLINE ints multiply_ints(ints a, ints b) {
    return svmul_s32_x(svptrue_b8(), a, b);
}

LW_INLINE ints and_bits(ints a, ints b) {
    return svand_s32_x(svptrue_b8(), a, b);
}

LW_INLINE ints or_bits(ints a, ints b) {
    return svorr_s32_x(svptrue_b8(), a, b);
}

LW_INLINE ints xor_bits(ints a, ints b) {
    return sveor_s32_x(svptrue_b8(), a, b);
}

LW_INLINE ints shift_left(ints bits, int count) {
    return svlsl_n_s32_x(svptrue_b8(), bits, (uint32_t)count);
}

LW_INLINE ints shift_right(ints bits, int count) {
    return svreinterpret_s32_u32(svlsr_n_u32_x(svptrue_b8(), svreinterpret_u32_s32(bits), (uint32_t)count));
}

/* SVE's own sum adds neighbours first. */
LW_INLINE float sum_of_lanes(floats values) {
    for (size_t half = LANES / 2; half; half /= 2)
        values = add(values, svtbl_f32(values, svindex_u32((uint32_t)half, 1)));
    return svlastb_f32(mask_of_first(1), values);
}

LW_INLINE float greatest_lane(floats values) {
    return svmaxv_f32(mask_of_first(LANES), values);
}

#endif
