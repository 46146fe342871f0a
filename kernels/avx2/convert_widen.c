/* Casts to float32. */
#include "kernels/avx2/convert_rows.h"

enum { ANY_PAIRS, ONE_MULTIPLIER };

LW_INLINE __m256 floats_of_doubles(__m256d low, __m256d high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

/* The difference has 33 bits, which a double holds. */
LW_INLINE __m256d wide_difference(__m128i stored, __m128i zero, unsigned dtype) {
    if (dtype == LW_INT32)
        return _mm256_sub_pd(_mm256_cvtepi32_pd(stored), _mm256_cvtepi32_pd(zero));
    const __m256d lowered = _mm256_cvtepi32_pd(_mm_xor_si128(stored, _mm_set1_epi32(INT32_MIN)));
    return _mm256_add_pd(lowered, _mm256_sub_pd(_mm256_set1_pd(0x1p31), _mm256_cvtepi32_pd(zero)));
}

LW_INLINE __m256i load_short_integers(const uint8_t *source, unsigned dtype) {
    if (lw_cast_bytes(dtype) == 2)
        return dtype == LW_INT16 ? _mm256_cvtepi16_epi32(lw_load16(source))
                                 : _mm256_cvtepu16_epi32(lw_load16(source));
    const __m128i bytes = _mm_loadl_epi64((const __m128i *)source);
    return dtype == LW_INT8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes);
}

LW_INLINE __m256 dequantize(const cast_row *row, size_t at, const uint8_t *source, cast_kind kind) {
    const __m256i zero = kind.form == ONE_MULTIPLIER ? row->zero_point : zero_points(row, at);
    __m256 offset;
    if (kind.source_bytes < 4)
        offset = _mm256_cvtepi32_ps(_mm256_sub_epi32(load_short_integers(source, kind.dtype), zero));
    else if (kind.dtype == LW_INT32 && (kind.form == ONE_MULTIPLIER || !row->zero_points))
        offset = _mm256_cvtepi32_ps(lw_load32(source));
    else
        offset = floats_of_doubles(
            wide_difference(lw_load16(source), _mm256_castsi256_si128(zero), kind.dtype),
            wide_difference(lw_load16(source + 16), _mm256_extracti128_si256(zero, 1), kind.dtype));
    return kind.form == ONE_MULTIPLIER ? _mm256_mul_ps(offset, row->scale) : scaled(row, at, offset);
}

LW_INLINE void widen(const cast_row *row, size_t first, size_t vectors, cast_kind kind) {
    LW_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const size_t at = first + 8 * v;
        const uint8_t *source = row->source + at * kind.source_bytes;
        __m256 value;
        if (kind.dtype == LW_BF16)
            value = _mm256_castsi256_ps(_mm256_slli_epi32(load_short_integers(source, LW_UINT16), 16));
        else if (kind.dtype == LW_FP16)
            value = _mm256_cvtph_ps(lw_load16(source));
        else if (kind.dtype == LW_FP64)
            value = floats_of_doubles(_mm256_castsi256_pd(lw_load32(source)),
                                      _mm256_castsi256_pd(lw_load32(source + 32)));
        else
            value = dequantize(row, at, source, kind);
        lw_store32(row->target + 4 * at, _mm256_castps_si256(value));
    }
}

LW_INLINE void to_float(const lw_rows *rows, const lw_cast *cast, unsigned dtype) {
    cast_kind kind = {LW_TO_FLOAT(dtype), dtype, ANY_PAIRS, lw_cast_bytes(dtype), 4, false};
    /* Whether the difference from the zero point fits 32 bits. */
    const bool fits = dtype == LW_INT32 ? !cast->zero_points : kind.source_bytes < 4 && lw_is_scaled(dtype);
    if (fits && !cast->per_element && !cast->divide) {
        kind.form = ONE_MULTIPLIER;
        each_group(rows, cast, kind, take_pair, widen);
    } else {
        each_group(rows, cast, kind, take_pair, widen);
    }
}

#define KERNEL(dtype)                                                                                        \
    static void from_##dtype(const lw_rows *rows, const void *cast) {                                        \
        to_float(rows, cast, LW_##dtype);                                                                    \
    }
#define ROW(dtype) [LW_TO_FLOAT(LW_##dtype)] = from_##dtype,

LW_VECTOR_DTYPES(KERNEL)
const lw_convert_kernels lw_widen_avx2 = {LW_TIER_AVX2, {LW_VECTOR_DTYPES(ROW)}};
