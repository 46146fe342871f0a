/* Every output stage, on 16 columns at a time. */
#include "kernels/output.h"

#include "kernels/avx2/bytes.h"

/* Eight columns. The 64-bit fields are for the even and for the odd ones. */
typedef struct eight {
    __m256 scale, bias;
    __m256i multiplier[2];
    __m256i left, right, half;             /* Double rounding. */
    __m256i nudge[2], shift[2], excess[2]; /* Single rounding. */
} eight;

typedef struct strip {
    eight columns[2];
    __m256 output_scale, min, max;
    __m256i zero_point, low, high; /* int16 for an output of bytes, else int32. */
} strip;

LW_INLINE void open_fixed_point(eight *columns, const lw_stage *stage, size_t column) {
    const __m256i exponent = lw_load32(stage->exponents + column), one = _mm256_set1_epi64x(1);
    const __m256i shift = _mm256_sub_epi32(_mm256_set1_epi32(31), exponent),
                  top = _mm256_set1_epi64x(INT64_MIN);
    columns->multiplier[0] = lw_load32(stage->multipliers + column);
    columns->multiplier[1] = _mm256_srli_epi64(columns->multiplier[0], 32);
    columns->left = _mm256_max_epi32(exponent, _mm256_setzero_si256());
    columns->right = _mm256_sub_epi32(columns->left, exponent);
    columns->half = _mm256_srli_epi32(_mm256_sllv_epi32(_mm256_set1_epi32(1), columns->right), 1);
    columns->shift[0] = _mm256_blend_epi32(shift, _mm256_setzero_si256(), 0xaa);
    columns->shift[1] = _mm256_srli_epi64(shift, 32);
    /* There is no arithmetic shift of 64 bits: 2^63 is added before a logical one, and taken off after. */
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        columns->nudge[odd] =
            _mm256_or_si256(_mm256_sllv_epi64(one, _mm256_sub_epi64(columns->shift[odd], one)), top);
        columns->excess[odd] = _mm256_srlv_epi64(top, columns->shift[odd]);
    }
}

LW_INLINE strip open_strip(const lw_stage *stage, size_t column, lw_stage_form form) {
    const bool bytes = form.element_bytes == 1;
    strip opened = {.output_scale = _mm256_set1_ps(stage->output_scale),
                    .min = _mm256_set1_ps(stage->min),
                    .max = _mm256_set1_ps(stage->max),
                    .zero_point = bytes ? _mm256_set1_epi16((int16_t)stage->zero_point)
                                        : _mm256_set1_epi32(stage->zero_point),
                    .low = bytes ? _mm256_set1_epi16((int16_t)stage->low)
                                 : _mm256_set1_epi32(stage->low - stage->zero_point),
                    .high = bytes ? _mm256_set1_epi16((int16_t)stage->high)
                                  : _mm256_set1_epi32(stage->high - stage->zero_point)};
    LW_UNROLL
    for (size_t v = 0; v < 2; v++) {
        opened.columns[v].scale = _mm256_loadu_ps(stage->scales + column + 8 * v);
        const __m256 bias = _mm256_loadu_ps(stage->float_bias + column + 8 * v);
        opened.columns[v].bias = form.kind != LW_STAGE_BF16
                                     ? bias
                                     : _mm256_blendv_ps(bias, _mm256_set1_ps(__builtin_nanf("")),
                                                        _mm256_cmp_ps(bias, bias, _CMP_UNORD_Q));
        if (form.kind > LW_STAGE_REQUANT)
            open_fixed_point(&opened.columns[v], stage, column + 8 * v);
    }
    return opened;
}

/* `value` where `fits`, and elsewhere the end of the int32 range that has the sign of `sign`. */
LW_INLINE __m256i saturate(__m256i value, __m256i fits, __m256i sign) {
    return _mm256_blendv_epi8(_mm256_xor_si256(_mm256_srai_epi32(sign, 31), _mm256_set1_epi32(INT32_MAX)),
                              value, fits);
}

/* Brings the odd lanes to where vpmuldq reads them. From memory, this is only a load. */
LW_INLINE __m256i odd_lanes(__m256i lanes) {
    return _mm256_castps_si256(_mm256_movehdup_ps(_mm256_castsi256_ps(lanes)));
}

LW_INLINE __m256i double_round(const eight *columns, __m256i sum, __m256i odd_sum, bool shifts_left) {
    if (shifts_left) {
        const __m256i raised = _mm256_sllv_epi32(sum, columns->left);
        sum = saturate(raised, _mm256_cmpeq_epi32(_mm256_srav_epi32(raised, columns->left), sum), sum);
        odd_sum = odd_lanes(sum);
    }
    const __m256i nudge = _mm256_set1_epi64x(1 << 30);
    const __m256i even = _mm256_add_epi64(_mm256_mul_epi32(sum, columns->multiplier[0]), nudge);
    const __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(odd_sum, columns->multiplier[1]), nudge);
    const __m256i high = _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xaa);
    return _mm256_sign_epi32(
        _mm256_srlv_epi32(_mm256_add_epi32(_mm256_abs_epi32(high), columns->half), columns->right), high);
}

LW_INLINE __m256i low_halves(const __m256i wide[2]) {
    return _mm256_blend_epi32(wide[0], _mm256_slli_epi64(wide[1], 32), 0xaa);
}

/* Without a positive exponent, the result fits int32. */
LW_INLINE __m256i single_round(const eight *columns, __m256i sum, __m256i odd_sum, bool shifts_left) {
    __m256i wide[2];
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        const __m256i product = _mm256_mul_epi32(odd ? odd_sum : sum, columns->multiplier[odd]);
        wide[odd] = _mm256_srlv_epi64(_mm256_add_epi64(product, columns->nudge[odd]), columns->shift[odd]);
        if (shifts_left)
            wide[odd] = _mm256_sub_epi64(wide[odd], columns->excess[odd]);
    }
    const __m256i low = low_halves(wide);
    if (!shifts_left)
        return _mm256_sub_epi32(low, low_halves(columns->excess));
    const __m256i high = _mm256_blend_epi32(_mm256_srli_epi64(wide[0], 32), wide[1], 0xaa);
    return saturate(low, _mm256_cmpeq_epi32(_mm256_srai_epi32(low, 31), high), high);
}

/* No NaN here has low bits that rounding could carry out of. */
LW_INLINE __m256i round_to_bf16(__m256 value) {
    const __m256i bits = _mm256_castps_si256(value);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd), 16);
}

/* Eight results in int32 lanes: a float's bits, or an integer before its zero point and clamp. */
LW_INLINE __m256i compute(const strip *all, const eight *columns, const int32_t *sums, float row_scale,
                          lw_stage_form form) {
    const __m256i sum = lw_load32(sums);
    const int32_t *again = sums;
    __asm__("" : "+r"(again)); /* A second load is cheaper than a shuffle. */
    if (form.kind == LW_STAGE_INT32)
        return sum;
    if (form.kind == LW_STAGE_DOUBLE_ROUND)
        return double_round(columns, sum, odd_lanes(lw_load32(again)), form.shifts_left);
    if (form.kind == LW_STAGE_SINGLE_ROUND)
        return single_round(columns, sum, odd_lanes(lw_load32(again)), form.shifts_left);
    __m256 scale = form.per_row ? _mm256_mul_ps(_mm256_set1_ps(row_scale), columns->scale) : columns->scale;
    if (form.per_row && form.kind == LW_STAGE_REQUANT)
        scale = _mm256_div_ps(scale, all->output_scale);
    __m256 value = _mm256_mul_ps(_mm256_cvtepi32_ps(sum), scale);
    /* What is too low converts to INT32_MIN, which is right as it is. */
    if (form.kind == LW_STAGE_REQUANT)
        return _mm256_cvtps_epi32(_mm256_min_ps(value, _mm256_set1_ps(0x1p20F)));
    value = _mm256_min_ps(all->max, _mm256_max_ps(all->min, _mm256_add_ps(value, columns->bias)));
    return form.kind == LW_STAGE_BF16 ? round_to_bf16(value) : _mm256_castps_si256(value);
}

LW_INLINE void store_up_to32(uint8_t *out, __m256i bytes, size_t count) {
    if (__builtin_expect(count >= 32, 1)) {
        lw_store32(out, bytes);
        return;
    }
    lw_store_up_to16(out, _mm256_castsi256_si128(bytes), count);
    if (count > 16)
        lw_store_some(out + 16, _mm256_extracti128_si256(bytes, 1), count - 16);
}

LW_INLINE void finish_row(const strip *all, const int32_t *sums, float row_scale, uint8_t *out,
                          size_t columns, lw_stage_form form) {
    __m256i values[2];
    LW_UNROLL
    for (size_t v = 0; v < 2; v++) {
        values[v] = compute(all, &all->columns[v], sums + 8 * v, row_scale, form);
        if (form.kind == LW_STAGE_INT32 || (form.kind >= LW_STAGE_REQUANT && form.element_bytes == 2))
            values[v] = _mm256_min_epi32(_mm256_max_epi32(values[v], all->low), all->high);
        if (form.kind >= LW_STAGE_REQUANT && form.element_bytes == 2)
            values[v] = _mm256_add_epi32(values[v], all->zero_point);
    }
    const __m256i words = _mm256_packs_epi32(values[0], values[1]);
    if (form.element_bytes == 4) {
        store_up_to32(out, values[0], 4 * columns);
        if (columns > 8)
            store_up_to32(out + 32, values[1], 4 * columns - 32);
    } else if (form.kind == LW_STAGE_FP16) {
        store_up_to32(out,
                      lw_join(_mm256_cvtps_ph(_mm256_castsi256_ps(values[0]), _MM_FROUND_TO_NEAREST_INT),
                              _mm256_cvtps_ph(_mm256_castsi256_ps(values[1]), _MM_FROUND_TO_NEAREST_INT)),
                      2 * columns);
    } else if (form.element_bytes == 2) {
        store_up_to32(out, _mm256_permute4x64_epi64(words, 0xd8), 2 * columns);
    } else {
        const __m256i clamped = _mm256_min_epi16(
            _mm256_max_epi16(_mm256_adds_epi16(words, all->zero_point), all->low), all->high);
        const __m256i bytes = _mm256_shuffle_epi8(clamped, _mm256_set1_epi64x(0x0e0c0a0806040200));
        lw_store_up_to16(
            out, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)),
            columns);
    }
}

#include "kernels/shared/finish_template.h"

/* A fixed-point stage that rounds up, as one with a ReLU does, has a shorter way to bytes. With r =
 * -exponent, both roundings are one nudge, and the result is the high half of sum * M + nudge, shifted by r
 * - 1. Nothing wraps, since each term is below 2^62. The high halves come in the order 0, 2, 1, 3. */
typedef struct rising {
    __m256i multiplier[2], nudge[2], right;
} rising;

LW_INLINE rising open_rising(const lw_stage *stage, size_t column) {
    const __m256i zero = _mm256_setzero_si256(), half = _mm256_set1_epi64x(1 << 30);
    const __m256i right = _mm256_sub_epi32(zero, lw_load32(stage->exponents + column)),
                  first = stage->kind == LW_STAGE_DOUBLE_ROUND ? half : zero,
                  multipliers = lw_load32(stage->multipliers + column);
    return (rising){{multipliers, _mm256_srli_epi64(multipliers, 32)},
                    {_mm256_sllv_epi64(half, _mm256_blend_epi32(right, zero, 0xaa)) | first,
                     _mm256_sllv_epi64(half, _mm256_srli_epi64(right, 32)) | first},
                    _mm256_shuffle_epi32(_mm256_add_epi32(right, _mm256_set1_epi32(-1)), 0xd8)};
}

LW_INLINE __m256i round_up(const rising *columns, const int32_t *sums, const int32_t *again) {
    const __m256i even = _mm256_mul_epi32(lw_load32(sums), columns->multiplier[0]),
                  odd = _mm256_mul_epi32(odd_lanes(lw_load32(again)), columns->multiplier[1]);
    const __m256 high =
        _mm256_shuffle_ps(_mm256_castsi256_ps(_mm256_add_epi64(even, columns->nudge[0])),
                          _mm256_castsi256_ps(_mm256_add_epi64(odd, columns->nudge[1])), 0xdd);
    return _mm256_srav_epi32(_mm256_castps_si256(high), columns->right);
}

LW_INLINE __m256i round_row_up(const rising columns[2], const int32_t *sums, __m256i zero_point) {
    const int32_t *again = sums;
    __asm__("" : "+r"(again));
    return _mm256_adds_epi16(
        _mm256_packs_epi32(round_up(&columns[0], sums, again), round_up(&columns[1], sums + 8, again + 8)),
        zero_point);
}

LW_INLINE void store_row(uint8_t *out, __m128i bytes, size_t columns) {
    if (__builtin_expect(columns >= 16, 1))
        lw_store16(out, bytes);
    else if (columns == 8)
        _mm_storeu_si64(out, bytes);
    else
        lw_store_some(out, bytes, columns);
}

/* Two rows share their last steps. Bytes are clamped as int8, so a range that needs uint8 is lowered by 128.
 */
static __attribute__((noinline)) void finish_rising(const lw_results *shared, const lw_stage *stage) {
    const lw_results results = *shared;
    const int32_t lowering = stage->high > INT8_MAX ? 128 : 0;
    const __m256i zero_point = _mm256_set1_epi16((int16_t)(stage->zero_point - lowering)),
                  low = _mm256_set1_epi8((char)(stage->low - lowering)),
                  high = _mm256_set1_epi8((char)(stage->high - lowering)),
                  flip = _mm256_set1_epi8((char)lowering),
                  order = _mm256_broadcastsi128_si256(
                      _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
    const bool adjusts = lowering || stage->low > INT8_MIN || stage->high < INT8_MAX;
    for (size_t column = 0; column < results.columns; column += 16) {
        const rising columns[] = {open_rising(stage, column), open_rising(stage, column + 8)};
        for (size_t line = 0; line < results.lines; line++) {
            const int32_t *sums = lw_results_row(&results, line, 0) + column;
            uint8_t *out = lw_results_out(&results, line, 0) + column;
            for (size_t row = 0; row < results.rows; row += 2) {
                const bool has_second = row + 1 < results.rows;
                const __m256i first = round_row_up(columns, sums + row * results.row_step, zero_point);
                __m256i bytes = _mm256_packs_epi16(
                    first, has_second ? round_row_up(columns, sums + (row + 1) * results.row_step, zero_point)
                                      : first);
                if (adjusts)
                    bytes = _mm256_min_epi8(_mm256_max_epi8(bytes, low), high) ^ flip;
                bytes = _mm256_shuffle_epi8(bytes, order);
                const __m128i even = _mm256_castsi256_si128(bytes), odd = _mm256_extracti128_si256(bytes, 1);
                store_row(out + (ptrdiff_t)row * results.row_stride, _mm_unpacklo_epi32(even, odd),
                          results.columns - column);
                if (has_second)
                    store_row(out + (ptrdiff_t)(row + 1) * results.row_stride, _mm_unpackhi_epi32(even, odd),
                              results.columns - column);
            }
        }
    }
}

static void finish_any(const lw_results *results, const lw_stage *stage) {
    const bool rises = stage->kind > LW_STAGE_REQUANT && stage->element_bytes == 1 && stage->rounds_up &&
                       !stage->shifts_left;
    (rises ? finish_rising : finish)(results, stage);
}

const lw_output_kernel lw_output_avx2 = {LW_TIER_AVX2, LW_COLUMN_STEPS(avx2), finish_any};
