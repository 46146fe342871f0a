/* Casts between float32 and the 8-bit and 16-bit types. A mask takes each row's tail, in place too. */
#include "kernels/convert.h"

#include <immintrin.h>

/* The last two round to even, with one pair for a whole row. */
enum { ANY_PAIRS, ONE_MULTIPLIER, ONE_DIVISOR };

typedef struct cast_row {
    __m512 scale, reciprocal, limit;
    __m512i zero_point;
    const uint8_t *source, *scales, *zero_points;
    uint8_t *target;
    bool per_element, divide;
    unsigned round_mode;
} cast_row;

/* The 16 elements from `at` on, or those in the mask. */
typedef struct lanes {
    size_t at;
    __mmask16 mask;
} lanes;

LW_INLINE bool is_byte(unsigned dtype) {
    return dtype == LW_INT8 || dtype == LW_UINT8;
}

LW_INLINE bool is_integer(unsigned dtype) {
    return dtype != LW_BF16 && dtype != LW_FP16;
}

LW_INLINE __m512 scaled(const cast_row *row, lanes part, __m512 value, unsigned form) {
    if (form == ONE_MULTIPLIER)
        return _mm512_mul_ps(value, row->scale);
    const __m512 scale = row->per_element
                             ? _mm512_mask_loadu_ps(row->scale, part.mask, row->scales + 4 * part.at)
                             : row->scale;
    return row->divide ? _mm512_div_ps(value, scale) : _mm512_mul_ps(value, scale);
}

LW_INLINE __m512i zero_points(const cast_row *row, lanes part, unsigned form) {
    if (form == ANY_PAIRS && row->per_element && row->zero_points)
        return _mm512_maskz_loadu_epi32(part.mask, row->zero_points + 4 * part.at);
    return row->zero_point;
}

LW_INLINE __m512 widened(const cast_row *row, lanes part, unsigned dtype, unsigned form) {
    __m512i stored;
    if (is_byte(dtype)) {
        const __m128i bytes = _mm_maskz_loadu_epi8(part.mask, row->source + part.at);
        stored = dtype == LW_INT8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes);
    } else {
        const __m256i words = _mm256_maskz_loadu_epi16(part.mask, row->source + 2 * part.at);
        if (dtype == LW_FP16)
            return _mm512_cvtph_ps(words);
        stored = dtype == LW_INT16 ? _mm512_cvtepi16_epi32(words) : _mm512_cvtepu16_epi32(words);
    }
    if (dtype == LW_BF16)
        return _mm512_castsi512_ps(_mm512_slli_epi32(stored, 16));
    return scaled(row, part, _mm512_cvtepi32_ps(_mm512_sub_epi32(stored, zero_points(row, part, form))),
                  form);
}

LW_INLINE void widen(const cast_row *row, lanes part, unsigned dtype, unsigned form) {
    _mm512_mask_storeu_ps(row->target + 4 * part.at, part.mask, widened(row, part, dtype, form));
}

LW_INLINE __m512i round_to_integers(__m512 value, unsigned mode) {
    if (mode == LW_ROUND_TO_EVEN)
        return _mm512_cvtps_epi32(value);
    if (mode == LW_ROUND_TO_POS_INF)
        return _mm512_cvt_roundps_epi32(value, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
    if (mode == LW_ROUND_TO_NEG_INF)
        return _mm512_cvt_roundps_epi32(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    if (mode == LW_ROUND_HALF_AWAY)
        value = _mm512_add_ps(
            value, _mm512_or_ps(_mm512_and_ps(value, _mm512_set1_ps(-0.0F)), _mm512_set1_ps(LW_ALMOST_HALF)));
    return _mm512_cvttps_epi32(value);
}

/* The minimum lets a NaN through. That, and whatever is too negative, converts to INT32_MIN. */
LW_INLINE __m512i steps_of(const cast_row *row, lanes part, __m512 value, unsigned form) {
    if (form == ONE_DIVISOR) {
        value = _mm512_min_ps(row->limit, value);
        const __m512 guess = _mm512_mul_ps(value, row->reciprocal);
        value = _mm512_fmadd_ps(_mm512_fnmadd_ps(guess, row->scale, value), row->reciprocal, guess);
    } else {
        value = _mm512_min_ps(row->limit, scaled(row, part, value, form));
    }
    return round_to_integers(value, form == ANY_PAIRS ? row->round_mode : LW_ROUND_TO_EVEN);
}

LW_INLINE __m512i quantized(const cast_row *row, lanes part, __m512 value, unsigned dtype, unsigned form) {
    const int span = is_byte(dtype) ? 0x100 : 0x10000,
              least = dtype == LW_INT8 || dtype == LW_INT16 ? -span / 2 : 0;
    const __m512i steps = steps_of(row, part, value, form);
    const __m512i zero = zero_points(row, part, form);
    const __m512i raised = _mm512_max_epi32(steps, _mm512_sub_epi32(_mm512_set1_epi32(least), zero));
    return _mm512_min_epi32(_mm512_add_epi32(raised, zero), _mm512_set1_epi32(least + span - 1));
}

/* Not the BF16 instruction, which flushes denormals. */
LW_INLINE __m512i bf16_bits(__m512 value, bool to_even) {
    const __m512i bits = _mm512_castps_si512(value), high = _mm512_srli_epi32(bits, 16);
    const __m512i bias =
        _mm512_add_epi32(_mm512_and_si512(high, _mm512_set1_epi32(1)), _mm512_set1_epi32(0x7fff));
    return _mm512_mask_or_epi32(to_even ? _mm512_srli_epi32(_mm512_add_epi32(bits, bias), 16) : high,
                                _mm512_cmp_ps_mask(value, value, _CMP_UNORD_Q), high,
                                _mm512_set1_epi32(0x40));
}

LW_INLINE void narrow(const cast_row *row, lanes part, unsigned dtype, unsigned form) {
    const __m512 value = _mm512_maskz_loadu_ps(part.mask, row->source + 4 * part.at);
    const bool to_even = form != ANY_PAIRS;
    if (is_byte(dtype)) {
        _mm_mask_storeu_epi8(row->target + part.at, part.mask,
                             _mm512_cvtepi32_epi8(quantized(row, part, value, dtype, form)));
        return;
    }
    __m256i words;
    if (dtype == LW_FP16)
        words = to_even ? _mm512_maskz_cvtps_ph(part.mask, value, _MM_FROUND_TO_NEAREST_INT)
                        : _mm512_maskz_cvtps_ph(part.mask, value, _MM_FROUND_TO_ZERO);
    else
        words = _mm512_cvtepi32_epi16(dtype == LW_BF16 ? bf16_bits(value, to_even)
                                                       : quantized(row, part, value, dtype, form));
    _mm256_mask_storeu_epi16(row->target + 2 * part.at, part.mask, words);
}

/* 32 elements as 16-bit numbers, four from each vector in turn. A byte's steps and zero point saturate. */
LW_INLINE __m512i packed(const cast_row *row, size_t at, unsigned dtype, unsigned form) {
    const __m512 a = _mm512_loadu_ps(row->source + 4 * at), b = _mm512_loadu_ps(row->source + 4 * at + 64);
    if (dtype == LW_BF16)
        return _mm512_packus_epi32(bf16_bits(a, true), bf16_bits(b, true));
    const __m512i steps = _mm512_packs_epi32(steps_of(row, (lanes){at, 0xffff}, a, form),
                                             steps_of(row, (lanes){at + 16, 0xffff}, b, form));
    return _mm512_adds_epi16(steps, _mm512_packs_epi32(row->zero_point, row->zero_point));
}

/* 32 or 64 elements to bytes, with one pair. */
LW_INLINE void narrow_to_bytes(const cast_row *row, size_t at, size_t count, unsigned dtype, unsigned form) {
    const __m512i a = packed(row, at, dtype, form), b = count == 64 ? packed(row, at + 32, dtype, form) : a;
    const __m512i bytes =
        _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                 dtype == LW_INT8 ? _mm512_packs_epi16(a, b) : _mm512_packus_epi16(a, b));
    if (count == 64)
        _mm512_storeu_si512(row->target + at, bytes);
    else
        _mm256_storeu_si256((__m256i *)(row->target + at), _mm512_castsi512_si256(bytes));
}

/* The common casts pack several vectors into one store. Returns how many elements that took. */
LW_INLINE size_t narrow_packed(const cast_row *row, size_t count, unsigned dtype, unsigned form) {
    size_t at = 0;
    if (dtype == LW_BF16 && form != ANY_PAIRS) {
        for (; at + 32 <= count; at += 32)
            _mm512_storeu_si512(row->target + 2 * at,
                                _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                                         packed(row, at, dtype, form)));
    } else if (is_byte(dtype) && form != ANY_PAIRS) {
        for (; at + 64 <= count; at += 64)
            narrow_to_bytes(row, at, 64, dtype, form);
        if (at + 32 <= count) {
            narrow_to_bytes(row, at, 32, dtype, form);
            at += 32;
        }
    }
    return at;
}

LW_INLINE void take_pair(cast_row *row, const lw_cast *cast, ptrdiff_t offset, unsigned form) {
    row->scales = cast->scales + offset;
    row->zero_points = cast->zero_points ? cast->zero_points + offset : NULL;
    row->scale = _mm512_set1_ps(lw_load_f32(row->scales));
    row->zero_point = _mm512_set1_epi32(row->zero_points ? lw_load_i32(row->zero_points) : 0);
    row->limit = _mm512_set1_ps(LW_PAST_SHORT_INTEGERS);
    if (form == ONE_DIVISOR) {
        row->reciprocal = _mm512_set1_ps(1 / lw_load_f32(row->scales));
        row->limit = _mm512_mul_ps(row->limit, row->scale);
    }
}

typedef void (*lanes_fn)(const cast_row *row, lanes part, unsigned dtype, unsigned form);

LW_INLINE void each_vector(lw_rows r, const lw_cast *cast, unsigned dtype, unsigned form, lanes_fn convert) {
    const __mmask16 tail = (__mmask16)((1U << r.count % 16) - 1);
    cast_row row = {.per_element = cast->per_element, .divide = cast->divide, .round_mode = cast->round_mode};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)r.rows; i++) {
        if (i == 0 || cast->param_stride)
            take_pair(&row, cast, i * cast->param_stride, form);
        row.source = r.source + i * r.source_stride;
        row.target = r.target + i * r.target_stride;
        size_t at = convert == narrow ? narrow_packed(&row, r.count, dtype, form) : 0;
        for (; at + 16 <= r.count; at += 16)
            convert(&row, (lanes){at, 0xffff}, dtype, form);
        if (tail)
            convert(&row, (lanes){at, tail}, dtype, form);
    }
}

/* The 16-bit floats have no pairs: for them ANY_PAIRS only means rounding to zero. */
LW_INLINE void cast_rows(const lw_rows *rows, const lw_cast *cast, unsigned dtype, lanes_fn convert) {
    const bool plain = cast->round_mode == LW_ROUND_TO_EVEN && !cast->per_element;
    if (is_integer(dtype) ? plain && !cast->divide : convert == widen || cast->round_mode == LW_ROUND_TO_EVEN)
        each_vector(*rows, cast, dtype, ONE_MULTIPLIER, convert);
    else if (is_integer(dtype) && convert == narrow && plain && lw_reciprocals_suffice(rows, cast))
        each_vector(*rows, cast, dtype, ONE_DIVISOR, convert);
    else
        each_vector(*rows, cast, dtype, ANY_PAIRS, convert);
}

#define KERNELS(dtype)                                                                                       \
    static void from_##dtype(const lw_rows *rows, const void *cast) {                                        \
        cast_rows(rows, cast, LW_##dtype, widen);                                                            \
    }                                                                                                        \
    static void to_##dtype(const lw_rows *rows, const void *cast) {                                          \
        cast_rows(rows, cast, LW_##dtype, narrow);                                                           \
    }
#define ROWS(dtype) [LW_TO_FLOAT(LW_##dtype)] = from_##dtype, [LW_FROM_FLOAT(LW_##dtype)] = to_##dtype,

LW_SHORT_DTYPES(KERNELS)
const lw_convert_kernels lw_casts_avx512 = {LW_TIER_AVX512, {LW_SHORT_DTYPES(ROWS)}};
