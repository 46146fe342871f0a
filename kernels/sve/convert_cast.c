/* Casts to and from float32 at any vector length. Loads widen and stores narrow, and a predicate ends a row.
 */
#include "kernels/shared/convert_rows.h"

#include <arm_sve.h>

LW_INLINE svint32_t load_lanes(svbool_t live, const void *source, unsigned dtype) {
    if (dtype == LW_INT8)
        return svld1sb_s32(live, source);
    if (dtype == LW_UINT8)
        return svld1ub_s32(live, source);
    if (dtype == LW_INT16)
        return svld1sh_s32(live, source);
    return lw_cast_bytes(dtype) == 2 ? svld1uh_s32(live, source) : svld1_s32(live, source);
}

LW_INLINE void store_lanes(svbool_t live, void *target, svint32_t lanes, size_t bytes) {
    if (bytes == 1)
        svst1b_s32(live, target, lanes);
    else if (bytes == 2)
        svst1h_s32(live, target, lanes);
    else
        svst1_s32(live, target, lanes);
}

LW_INLINE svfloat32_t scaled(svbool_t live, svfloat32_t value, svfloat32_t scales, const lw_cast *cast) {
    return cast->divide ? svdiv_x(live, value, scales) : svmul_x(live, value, scales);
}

/* With 32 bits stored, the difference has 33, but its magnitude fits uint32. */
LW_INLINE svfloat32_t difference(svbool_t live, svint32_t stored, svint32_t zeros, unsigned dtype) {
    if (lw_cast_bytes(dtype) < 4)
        return svcvt_f32_x(live, svsub_x(live, stored, zeros));
    const int32_t flip = dtype == LW_UINT32 ? INT32_MIN : 0;
    const svint32_t a = sveor_x(live, stored, flip), b = sveor_x(live, zeros, flip);
    const svfloat32_t size = svcvt_f32_x(live, svreinterpret_u32(svabd_x(live, a, b)));
    return svneg_m(size, svcmplt(live, a, b), size);
}

LW_INLINE svfloat32_t round_whole(svbool_t live, svfloat32_t value, unsigned mode) {
    if (mode == LW_ROUND_TO_EVEN)
        return svrintn_x(live, value);
    if (mode == LW_ROUND_TO_POS_INF)
        return svrintp_x(live, value);
    if (mode == LW_ROUND_TO_NEG_INF)
        return svrintm_x(live, value);
    return mode == LW_ROUND_HALF_AWAY ? svrinta_x(live, value) : svrintz_x(live, value);
}

/* clamp(whole + zeros). A NaN is quiet once it is scaled, so fmaxnm replaces it. */
LW_INLINE svint32_t clamped_sum(svbool_t live, svfloat32_t whole, svint32_t zeros, unsigned dtype) {
    whole = svmaxnm_x(live, whole, -0x1p32F);
    if (lw_cast_bytes(dtype) < 4) {
        const int32_t values = 1 << 8 * lw_cast_bytes(dtype);
        const int32_t least = dtype == LW_INT8 || dtype == LW_INT16 ? -values / 2 : 0;
        const svint32_t sum = svqadd(svcvt_s32_x(live, whole), zeros);
        return svmin_x(live, svmax_x(live, sum, least), least + values - 1);
    }
    /* Counted from the dtype's minimum. One of the two steps is always 0. */
    const uint32_t flip = dtype == LW_INT32 ? 1U << 31 : 0;
    const svuint32_t up = svqadd(sveor_x(live, svreinterpret_u32(zeros), flip), svcvt_u32_x(live, whole));
    return svreinterpret_s32(sveor_x(live, svqsub(up, svcvt_u32_x(live, svneg_x(live, whole))), flip));
}

LW_INLINE svint32_t bf16_bits(svbool_t live, svfloat32_t value, bool to_even) {
    const svuint32_t bits = svreinterpret_u32(value), high = svlsr_x(live, bits, 16);
    const svuint32_t nudged = svadd_x(live, svadd_x(live, bits, 0x7fff), svand_x(live, high, 1));
    return svreinterpret_s32(svsel(svcmpuo(live, value, value), svorr_x(live, high, 0x40),
                                   to_even ? svlsr_x(live, nudged, 16) : high));
}

/* Toward zero, what was rounded outward steps back. */
LW_INLINE svint32_t fp16_bits(svbool_t live, svfloat32_t value, bool to_even) {
    const svfloat16_t near = svcvt_f16_x(live, value);
    const svint32_t bits = svreinterpret_s32(near);
    return to_even ? bits : svsub_m(svacgt(live, svcvt_f32_x(live, near), value), bits, 1);
}

LW_INLINE svint32_t cast_lanes(svbool_t live, svint32_t given, svfloat32_t scales, svint32_t zeros,
                               const lw_cast *cast, unsigned dtype, bool to_float) {
    const svfloat32_t value = svreinterpret_f32(given);
    const bool to_even = cast->round_mode == LW_ROUND_TO_EVEN;
    if (dtype == LW_BF16)
        return to_float ? svlsl_x(live, given, 16) : bf16_bits(live, value, to_even);
    if (dtype == LW_FP16)
        return to_float ? svreinterpret_s32(svcvt_f32_x(live, svreinterpret_f16(given)))
                        : fp16_bits(live, value, to_even);
    if (to_float)
        return svreinterpret_s32(scaled(live, difference(live, given, zeros, dtype), scales, cast));
    return clamped_sum(live, round_whole(live, scaled(live, value, scales, cast), cast->round_mode), zeros,
                       dtype);
}

LW_INLINE void cast_row(const uint8_t *source, uint8_t *target, size_t count, const lw_cast *cast,
                        unsigned dtype, bool to_float) {
    const size_t source_bytes = to_float ? lw_cast_bytes(dtype) : 4,
                 target_bytes = to_float ? 4 : lw_cast_bytes(dtype);
    svfloat32_t scales = svdup_f32(lw_load_f32(cast->scales));
    svint32_t zeros = svdup_s32(cast->zero_points ? lw_load_i32(cast->zero_points) : 0);
    for (size_t at = 0; at < count; at += svcntw()) {
        const svbool_t live = svwhilelt_b32_u64(at, count);
        if (cast->per_element)
            scales = svld1_f32(live, (const void *)(cast->scales + 4 * at));
        if (cast->per_element && cast->zero_points)
            zeros = svld1_s32(live, (const void *)(cast->zero_points + 4 * at));
        const svint32_t given = load_lanes(live, source + at * source_bytes, to_float ? dtype : LW_INT32);
        store_lanes(live, target + at * target_bytes,
                    cast_lanes(live, given, scales, zeros, cast, dtype, to_float), target_bytes);
    }
}

LW_INLINE void cast_doubles(const uint8_t *source, uint8_t *target, size_t count, bool to_float) {
    for (size_t at = 0; at < count; at += svcntd()) {
        const svbool_t live = svwhilelt_b64_u64(at, count);
        if (to_float)
            svst1w_u64(
                live, (void *)(target + 4 * at),
                svreinterpret_u64(svcvt_f32_x(live, svld1_f64(live, (const void *)(source + 8 * at)))));
        else
            svst1_f64(
                live, (void *)(target + 8 * at),
                svcvt_f64_x(live, svreinterpret_f32(svld1uw_u64(live, (const void *)(source + 4 * at)))));
    }
}

LW_INLINE void each_row(const lw_rows *rows, lw_cast all, unsigned dtype, bool to_float, bool plain) {
    const lw_rows r = *rows;
    (void)plain;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++) {
        const lw_cast cast = lw_cast_of_row(all, row);
        if (dtype == LW_FP64)
            cast_doubles(r.source + row * r.source_stride, r.target + row * r.target_stride, r.count,
                         to_float);
        else
            cast_row(r.source + row * r.source_stride, r.target + row * r.target_stride, r.count, &cast,
                     dtype, to_float);
    }
}

/* At 128 bits NEON takes fewer instructions, since it stores whole vectors; its short rows go to scalar. */
LW_INLINE void cast_rows(const lw_rows *rows, const lw_cast *cast, unsigned dtype, bool to_float) {
    if (svcntb() == 16 && rows->count >= 8)
        lw_casts_neon.slots[to_float ? LW_TO_FLOAT(dtype) : LW_FROM_FLOAT(dtype)](rows, cast);
    else
        lw_cast_in_forms(rows, cast, dtype, to_float, each_row);
}

LW_VECTOR_DTYPES(LW_CAST_KERNELS)
const lw_convert_kernels lw_casts_sve = {LW_TIER_SVE, {LW_VECTOR_DTYPES(LW_CAST_SLOTS)}};
