/* Copies, and casts between float32 and the integers of 8 and 16 bits or BF16. Vector floats flush denormals
 * and cannot divide, so rows for which that would show go to the scalar kernels. */
#include "kernels/convert.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"
#include "kernels/range.h"

/* Rows of one byte, four at a time. This is what transposes 8-bit tensors. */
static void gather_bytes(const lw_rows *rows) {
    const uint32x4_t lanes = vidupq_n_u32(0, 1);
    const uint32x4_t from = vmulq_n_u32(lanes, (uint32_t)rows->source_stride);
    const uint32x4_t to = vmulq_n_u32(lanes, (uint32_t)rows->target_stride);
    const lw_rows r = *rows;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row += 4) {
        const mve_pred16_t live = vctp32q(r.rows - (size_t)row);
        const uint32x4_t bytes = vldrbq_gather_offset_z_u32(r.source + row * r.source_stride, from, live);
        vstrbq_scatter_offset_p_u32(r.target + row * r.target_stride, to, bytes, live);
    }
}

static void copy(const lw_rows *rows, const void *unused) {
    (void)unused;
    if (rows->count == 1 && rows->rows > 2) {
        gather_bytes(rows);
        return;
    }
    const size_t advance = (rows->count + 15) & ~(size_t)15;
    const uint8_t *source = rows->source;
    uint8_t *target = rows->target;
    size_t left = rows->rows;
    __asm__ volatile("1: dlstp.8 lr, %[count]\n"
                     "2: vldrb.8 q0, [%[source]], #16\n"
                     "vstrb.8 q0, [%[target]], #16\n"
                     "letp lr, 2b\n"
                     "add %[source], %[source_next]\n"
                     "add %[target], %[target_next]\n"
                     "subs %[left], #1\n"
                     "bne 1b"
                     : [source] "+&r"(source), [target] "+&r"(target), [left] "+&r"(left)
                     : [count] "r"(rows->count), [source_next] "r"((size_t)rows->source_stride - advance),
                       [target_next] "r"((size_t)rows->target_stride - advance)
                     : "lr", "q0", "cc", "memory");
}

LW_INLINE int32x4_t load_integers(const uint8_t *source, uint32_t dtype, size_t i, mve_pred16_t live) {
    if (dtype == LW_INT8)
        return vldrbq_z_s32((const int8_t *)source + i, live);
    if (dtype == LW_UINT8)
        return vreinterpretq_s32_u32(vldrbq_z_u32(source + i, live));
    if (dtype == LW_INT16)
        return vldrhq_z_s32((const int16_t *)source + i, live);
    return vreinterpretq_s32_u32(vldrhq_z_u32((const uint16_t *)source + i, live));
}

#if LW_HELIUM_FLOATS
/* Scales from 2^-60 to 2^60, with which nothing that matters is denormal; and halfwords that are aligned. */
static bool suits_vectors(const lw_rows *rows, const lw_cast *cast, const uint8_t *integers, ptrdiff_t stride,
                          uint32_t dtype) {
    if (dtype != LW_INT8 && dtype != LW_UINT8 && (((uintptr_t)integers | (uintptr_t)stride) & 1))
        return false;
    if (!cast->per_element)
        return lw_reciprocals_suffice(rows, cast);
    const lw_range bits = lw_range_helium.range(cast->scales, rows->count);
    return (cast->param_stride == 0 || rows->rows == 1) && bits.least >= (127 - 60) << 23 &&
           bits.most <= (127 + 60) << 23;
}

LW_INLINE int32x4_t load_params(const uint8_t *row, bool per_element, size_t i, mve_pred16_t live) {
    return per_element ? lw_load_words(row + 4 * i, live) : vdupq_n_s32(lw_load_i32(row));
}

static void dequantize(const lw_rows *rows, const void *detail) {
    const lw_cast cast = *(const lw_cast *)detail;
    if (cast.divide || !suits_vectors(rows, &cast, rows->source, rows->source_stride, cast.source_dtype)) {
        lw_casts_scalar.slots[LW_TO_FLOAT(LW_INT8)](rows, detail);
        return;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->rows; row++) {
        const uint8_t *source = rows->source + row * rows->source_stride;
        const ptrdiff_t at = row * cast.param_stride;
        uint8_t *target = rows->target + row * rows->target_stride;
        for (size_t i = 0, count = rows->count; i < count; i += 4) {
            const mve_pred16_t live = vctp32q(count - i);
            int32x4_t values = load_integers(source, cast.source_dtype, i, live);
            if (cast.zero_points)
                values = vsubq_s32(values, load_params(cast.zero_points + at, cast.per_element, i, live));
            const float32x4_t scales =
                vreinterpretq_f32_s32(load_params(cast.scales + at, cast.per_element, i, live));
            lw_store_words(target + 4 * i, vreinterpretq_s32_f32(vmulq_f32(vcvtq_f32_s32(values), scales)),
                           live);
        }
    }
}

/* x / scale, by the correction that lw_reciprocals_suffice describes. Past the limit all results saturate. */
LW_INLINE float32x4_t divide(float32x4_t x, float32x4_t scale, float reciprocal) {
    const float32x4_t first = vmulq_n_f32(x, reciprocal);
    const float32x4_t corrected = vfmaq_n_f32(first, vfmsq_f32(x, first, scale), reciprocal);
    return vpselq_f32(first, corrected, vcmpgtq_n_f32(vabsq_f32(first), LW_PAST_SHORT_INTEGERS));
}

static void quantize(const lw_rows *rows, const void *detail) {
    const lw_cast cast = *(const lw_cast *)detail;
    const uint32_t dtype = cast.target_dtype;
    const bool away = cast.round_mode == LW_ROUND_HALF_AWAY, wide = dtype == LW_INT16 || dtype == LW_UINT16;
    if ((cast.round_mode != LW_ROUND_TO_EVEN && !away) || (cast.divide && cast.per_element) ||
        !suits_vectors(rows, &cast, rows->target, rows->target_stride, dtype)) {
        lw_casts_scalar.slots[LW_FROM_FLOAT(LW_INT8)](rows, detail);
        return;
    }
    const int32_t least = dtype == LW_INT8 ? INT8_MIN : dtype == LW_INT16 ? INT16_MIN : 0;
    const int32x4_t low = vdupq_n_s32(least), high = vdupq_n_s32(least + (wide ? UINT16_MAX : UINT8_MAX));
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->rows; row++) {
        const uint8_t *source = rows->source + row * rows->source_stride;
        const ptrdiff_t at = row * cast.param_stride;
        uint8_t *target = rows->target + row * rows->target_stride;
        const float reciprocal = 1 / lw_load_f32(cast.scales + at);
        for (size_t i = 0, count = rows->count; i < count; i += 4) {
            const mve_pred16_t live = vctp32q(count - i);
            const float32x4_t x = vreinterpretq_f32_s32(lw_load_words(source + 4 * i, live));
            const float32x4_t scales =
                vreinterpretq_f32_s32(load_params(cast.scales + at, cast.per_element, i, live));
            const float32x4_t steps = cast.divide ? divide(x, scales, reciprocal) : vmulq_f32(x, scales);
            int32x4_t values = away ? vcvtaq_s32_f32(steps) : vcvtnq_s32_f32(steps);
            if (cast.zero_points)
                values = vqaddq_s32(values, load_params(cast.zero_points + at, cast.per_element, i, live));
            values = vpselq_s32(vminq_s32(vmaxq_s32(values, low), high), low, vcmpeqq_f32(x, x));
            if (wide)
                vstrhq_p_s32((int16_t *)target + i, values, live);
            else
                vstrbq_p_s32((int8_t *)target + i, values, live);
        }
    }
}
#endif

/* Either way, in integers. */
static void cast_bf16(const lw_rows *rows, const void *detail) {
    const lw_cast *cast = detail;
    const bool widens = cast->source_dtype == LW_BF16, rounds = cast->round_mode == LW_ROUND_TO_EVEN;
    if ((widens ? (uintptr_t)rows->source | (uintptr_t)rows->source_stride
                : (uintptr_t)rows->target | (uintptr_t)rows->target_stride) &
        1) {
        lw_casts_scalar.slots[widens ? LW_TO_FLOAT(LW_BF16) : LW_FROM_FLOAT(LW_BF16)](rows, detail);
        return;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->rows; row++) {
        const uint8_t *source = rows->source + row * rows->source_stride;
        uint8_t *target = rows->target + row * rows->target_stride;
        for (size_t i = 0, count = rows->count; i < count; i += 4) {
            const mve_pred16_t live = vctp32q(count - i);
            if (widens) {
                lw_store_words(target + 4 * i, vshlq_n_s32(load_integers(source, LW_UINT16, i, live), 16),
                               live);
                continue;
            }
            const uint32x4_t bits = vreinterpretq_u32_s32(lw_load_words(source + 4 * i, live));
            const uint32x4_t odd = vshrq_n_u32(vshlq_n_u32(bits, 15), 31);
            const uint32x4_t rounded = rounds ? vaddq_n_u32(vaddq_u32(bits, odd), 0x7fff) : bits;
            const mve_pred16_t is_nan = vcmphiq_n_u32(vshlq_n_u32(bits, 1), 0xff000000);
            const uint32x4_t result = vpselq_u32(vorrq_n_u32(bits, 0x400000), rounded, is_nan);
            vstrhq_p_u32((uint16_t *)target + i, vshrq_n_u32(result, 16), live);
        }
    }
}

#define BOTH_WAYS(dtype) [LW_TO_FLOAT(dtype)] = dequantize, [LW_FROM_FLOAT(dtype)] = quantize

const lw_convert_kernels lw_convert_helium = {
    LW_TIER_HELIUM,
    {
        [LW_SLOT_COPY] = copy,
#if LW_HELIUM_FLOATS
        BOTH_WAYS(LW_INT8),
        BOTH_WAYS(LW_UINT8),
        BOTH_WAYS(LW_INT16),
        BOTH_WAYS(LW_UINT16),
#endif
        [LW_TO_FLOAT(LW_BF16)] = cast_bf16,
        [LW_FROM_FLOAT(LW_BF16)] = cast_bf16,
    },
};
#endif
