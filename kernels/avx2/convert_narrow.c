/* Casts from float32. */
#include "kernels/avx2/convert_rows.h"

/* The last two round to even, with one pair for a whole row. */
enum { ANY_PAIRS, ONE_MULTIPLIER, ONE_DIVISOR };

LW_INLINE void prepare(cast_row *row, cast_kind kind) {
    take_pair(row, kind);
    row->limit = _mm256_set1_ps(LW_PAST_SHORT_INTEGERS);
    if (kind.form == ONE_DIVISOR) {
        row->reciprocal = _mm256_div_ps(_mm256_set1_ps(1), row->scale);
        row->limit = _mm256_mul_ps(row->limit, row->scale);
    }
}

/* Rounds to whole numbers, except for ties to even, which the conversion to an integer does. */
LW_INLINE __m256 round_directed(__m256 value, unsigned mode) {
    if (mode == LW_ROUND_TO_EVEN)
        return value;
    if (mode == LW_ROUND_TO_POS_INF)
        return _mm256_ceil_ps(value);
    if (mode == LW_ROUND_TO_NEG_INF)
        return _mm256_floor_ps(value);
    if (mode == LW_ROUND_HALF_AWAY)
        value = _mm256_add_ps(
            value, _mm256_or_ps(_mm256_and_ps(value, _mm256_set1_ps(-0.0F)), _mm256_set1_ps(LW_ALMOST_HALF)));
    return _mm256_round_ps(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

/* The minimum lets a NaN through. That, and whatever is too negative, converts to INT32_MIN. */
LW_INLINE __m256i short_steps(const cast_row *row, size_t at, __m256 value, unsigned form) {
    if (form == ONE_DIVISOR) {
        value = _mm256_min_ps(row->limit, value);
        const __m256 guess = _mm256_mul_ps(value, row->reciprocal);
        return _mm256_cvtps_epi32(
            _mm256_fmadd_ps(_mm256_fnmadd_ps(guess, row->scale, value), row->reciprocal, guess));
    }
    value = form == ONE_MULTIPLIER ? _mm256_mul_ps(value, row->scale)
                                   : round_directed(scaled(row, at, value), row->round_mode);
    return _mm256_cvtps_epi32(_mm256_min_ps(row->limit, value));
}

LW_INLINE __m256i add_zero_points(const cast_row *row, size_t at, __m256i steps, unsigned form) {
    return _mm256_add_epi32(_mm256_max_epi32(steps, _mm256_set1_epi32(-LW_PAST_SHORT_INTEGERS)),
                            form == ANY_PAIRS ? zero_points(row, at) : row->zero_point);
}

LW_INLINE __m256i bf16_bits(__m256 value, unsigned mode) {
    const __m256i bits = _mm256_castps_si256(value), high = _mm256_srli_epi32(bits, 16);
    const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(value, value, _CMP_UNORD_Q));
    const __m256i quiet = _mm256_or_si256(high, _mm256_set1_epi32(0x40));
    if (mode == LW_ROUND_TO_ZERO)
        return _mm256_blendv_epi8(high, quiet, is_nan);
    const __m256i bias =
        _mm256_add_epi32(_mm256_and_si256(high, _mm256_set1_epi32(1)), _mm256_set1_epi32(0x7fff));
    return _mm256_blendv_epi8(_mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16), quiet, is_nan);
}

/* Doubles hold the sum with the zero point exactly wherever it is in range. */
LW_INLINE __m128i long_integers(__m128 whole, __m128i zero, unsigned dtype) {
    const __m256d shift = _mm256_set1_pd(dtype == LW_UINT32 ? 0x1p31 : 0);
    const __m256d sum = _mm256_add_pd(_mm256_cvtps_pd(whole), _mm256_sub_pd(_mm256_cvtepi32_pd(zero), shift));
    const __m128i bits = _mm256_cvtpd_epi32(_mm256_min_pd(_mm256_set1_pd(INT32_MAX), sum));
    return dtype == LW_UINT32 ? _mm_xor_si128(bits, _mm_set1_epi32(INT32_MIN)) : bits;
}

LW_INLINE __m256i to_long_integers(const cast_row *row, size_t at, __m256 value, unsigned dtype) {
    value = round_directed(scaled(row, at, value), row->round_mode);
    if (dtype == LW_INT32 && !row->zero_points)
        return _mm256_xor_si256(_mm256_cvtps_epi32(value), _mm256_castps_si256(_mm256_cmp_ps(
                                                               value, _mm256_set1_ps(0x1p31F), _CMP_GE_OQ)));
    value = _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    const __m256i zero = zero_points(row, at);
    return _mm256_set_m128i(
        long_integers(_mm256_extractf128_ps(value, 1), _mm256_extracti128_si256(zero, 1), dtype),
        long_integers(_mm256_castps256_ps128(value), _mm256_castsi256_si128(zero), dtype));
}

LW_INLINE __m256 load_floats(const cast_row *row, size_t at) {
    return _mm256_castsi256_ps(lw_load32(row->source + 4 * at));
}

/* For the types that need no packing. */
LW_INLINE void narrow_each(const cast_row *row, size_t first, size_t vectors, cast_kind kind) {
    for (size_t at = first; at != first + 8 * vectors; at += 8) {
        const __m256 value = load_floats(row, at);
        uint8_t *target = row->target + at * kind.target_bytes;
        if (kind.dtype == LW_FP64) {
            lw_store32(target, _mm256_castpd_si256(_mm256_cvtps_pd(_mm256_castps256_ps128(value))));
            lw_store32(target + 32, _mm256_castpd_si256(_mm256_cvtps_pd(_mm256_extractf128_ps(value, 1))));
        } else {
            lw_store32(target, to_long_integers(row, at, value, kind.dtype));
        }
    }
}

LW_INLINE void narrow_to_fp16(const cast_row *row, size_t first, size_t vectors, cast_kind kind) {
    LW_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const __m256 value = load_floats(row, first + 8 * v);
        lw_store16(row->target + 2 * first + 16 * v, kind.form == LW_ROUND_TO_ZERO
                                                         ? _mm256_cvtps_ph(value, _MM_FROUND_TO_ZERO)
                                                         : _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
    }
}

LW_INLINE __m256i unpacked(const cast_row *row, size_t at, cast_kind kind) {
    if (kind.dtype == LW_BF16)
        return bf16_bits(load_floats(row, at), kind.form);
    const __m256i steps = short_steps(row, at, load_floats(row, at), kind.form);
    return kind.target_bytes == 1 && kind.form != ANY_PAIRS ? steps
                                                            : add_zero_points(row, at, steps, kind.form);
}

/* Two vectors as 16-bit numbers, in the order 0, 2, 1, 3 of their quarters. */
LW_INLINE __m256i packed(const cast_row *row, size_t at, size_t second, cast_kind kind) {
    const __m256i a = unpacked(row, at, kind), b = second ? unpacked(row, at + second, kind) : a;
    if (kind.dtype == LW_BF16 || (kind.target_bytes == 2 && kind.is_unsigned))
        return _mm256_packus_epi32(a, b);
    if (kind.target_bytes == 2 || kind.form == ANY_PAIRS)
        return _mm256_packs_epi32(a, b);
    return _mm256_adds_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(row->zero_point, row->zero_point));
}

LW_INLINE void narrow_packed(const cast_row *row, size_t at, size_t vectors, cast_kind kind) {
    uint8_t *target = row->target + at * kind.target_bytes;
    const __m256i a = packed(row, at, vectors == 4 ? 8 : 0, kind);
    const __m256i b = vectors == 4 ? packed(row, at + 16, 8, kind) : a;
    if (kind.target_bytes == 1) {
        const __m256i bytes = _mm256_permutevar8x32_epi32(kind.is_unsigned ? _mm256_packus_epi16(a, b)
                                                                           : _mm256_packs_epi16(a, b),
                                                          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        if (vectors == 4)
            lw_store32(target, bytes);
        else
            _mm_storel_epi64((__m128i *)target, _mm256_castsi256_si128(bytes));
    } else if (vectors == 4) {
        lw_store32(target, _mm256_permute4x64_epi64(a, 0xd8));
        lw_store32(target + 32, _mm256_permute4x64_epi64(b, 0xd8));
    } else {
        lw_store16(target, _mm256_castsi256_si128(_mm256_permute4x64_epi64(a, 0xd8)));
    }
}

LW_INLINE void in_form(const lw_rows *rows, const lw_cast *cast, unsigned dtype, bool is_unsigned,
                       unsigned form) {
    const unsigned stored = !is_unsigned ? dtype : dtype == LW_INT8 ? LW_UINT8 : LW_UINT16;
    const cast_kind kind = {LW_FROM_FLOAT(stored), dtype, form, 4, lw_cast_bytes(dtype), is_unsigned};
    if (dtype == LW_FP16)
        each_group(rows, cast, kind, take_pair, narrow_to_fp16);
    else if (kind.target_bytes > 2)
        each_group(rows, cast, kind, take_pair, narrow_each);
    else if (dtype == LW_BF16)
        each_group(rows, cast, kind, take_pair, narrow_packed);
    else
        each_group(rows, cast, kind, prepare, narrow_packed);
}

/* For the 16-bit floats, the form is the rounding mode. */
LW_INLINE void from_float(const lw_rows *rows, const lw_cast *cast, unsigned dtype, bool is_unsigned) {
    const bool to_even = cast->round_mode == LW_ROUND_TO_EVEN;
    const bool plain = lw_cast_bytes(dtype) <= 2 && to_even && !cast->per_element;
    if (dtype == LW_BF16 || dtype == LW_FP16) {
        if (to_even)
            in_form(rows, cast, dtype, is_unsigned, LW_ROUND_TO_EVEN);
        else
            in_form(rows, cast, dtype, is_unsigned, LW_ROUND_TO_ZERO);
    } else if (plain && !cast->divide) {
        in_form(rows, cast, dtype, is_unsigned, ONE_MULTIPLIER);
    } else if (plain && lw_reciprocals_suffice(rows, cast)) {
        in_form(rows, cast, dtype, is_unsigned, ONE_DIVISOR);
    } else {
        in_form(rows, cast, dtype, is_unsigned, ANY_PAIRS);
    }
}

#define KERNEL(dtype)                                                                                        \
    static void to_##dtype(const lw_rows *rows, const void *cast) {                                          \
        from_float(rows, cast, LW_##dtype, false);                                                           \
    }
/* Short unsigned integers differ from signed ones in one instruction for each store, so they share their
 * loops. */
#define TWO_KERNELS(dtype)                                                                                   \
    static __attribute__((noinline)) void to_either_##dtype(const lw_rows *rows, const void *cast,           \
                                                            bool is_unsigned) {                              \
        from_float(rows, cast, LW_##dtype, is_unsigned);                                                     \
    }                                                                                                        \
    static void to_##dtype(const lw_rows *rows, const void *cast) {                                          \
        to_either_##dtype(rows, cast, false);                                                                \
    }                                                                                                        \
    static void to_U##dtype(const lw_rows *rows, const void *cast) {                                         \
        to_either_##dtype(rows, cast, true);                                                                 \
    }

TWO_KERNELS(INT8)
TWO_KERNELS(INT16)
KERNEL(BF16)
KERNEL(FP16)
KERNEL(INT32)
KERNEL(UINT32)
KERNEL(FP64)

#define ROW(dtype) [LW_FROM_FLOAT(LW_##dtype)] = to_##dtype,
const lw_convert_kernels lw_narrow_avx2 = {LW_TIER_AVX2, {LW_VECTOR_DTYPES(ROW)}};
