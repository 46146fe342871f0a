/* Every output stage, on one vector of 16 columns at a time; and the usual ones on four. */
#include "kernels/output.h"

#include "kernels/avx512/sink.h"

/* The 64-bit fields are for the even and for the odd columns. */
typedef struct strip {
    __m512 scale, bias, output_scale, min, max;
    __m512i zero_point, low, high; /* The bounds are less the zero point. */
    __m512i multiplier[2];
    __m512i left, right, half;  /* Double rounding. */
    __m512i nudge[2], shift[2]; /* Single rounding. */
} strip;

enum { ODD_LANES = 0xaaaa };

LW_INLINE __mmask16 first_lanes(size_t count) {
    return (__mmask16)((1U << lw_min_size(count, 16)) - 1);
}

LW_INLINE strip open_strip(const lw_stage *stage, size_t column, lw_stage_form form) {
    strip opened = {.scale = _mm512_loadu_ps(stage->scales + column),
                    .bias = _mm512_loadu_ps(stage->float_bias + column),
                    .output_scale = _mm512_set1_ps(stage->output_scale),
                    .min = _mm512_set1_ps(stage->min),
                    .max = _mm512_set1_ps(stage->max),
                    .zero_point = _mm512_set1_epi32(stage->zero_point),
                    .low = _mm512_set1_epi32(stage->low - stage->zero_point),
                    .high = _mm512_set1_epi32(stage->high - stage->zero_point)};
    if (form.kind <= LW_STAGE_REQUANT)
        return opened;
    const __m512i exponent = _mm512_loadu_si512(stage->exponents + column);
    const __m512i shift = _mm512_sub_epi32(_mm512_set1_epi32(31), exponent);
    opened.multiplier[0] = _mm512_loadu_si512(stage->multipliers + column);
    opened.multiplier[1] = _mm512_srli_epi64(opened.multiplier[0], 32);
    opened.left = _mm512_max_epi32(exponent, _mm512_setzero_si512());
    opened.right = _mm512_sub_epi32(opened.left, exponent);
    opened.half = _mm512_srli_epi32(_mm512_sllv_epi32(_mm512_set1_epi32(1), opened.right), 1);
    opened.shift[0] = _mm512_maskz_mov_epi32(ODD_LANES >> 1, shift);
    opened.shift[1] = _mm512_srli_epi64(shift, 32);
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++)
        opened.nudge[odd] = _mm512_srli_epi64(_mm512_sllv_epi64(_mm512_set1_epi64(1), opened.shift[odd]), 1);
    return opened;
}

LW_INLINE __m512i product(const strip *columns, __m512i sum, int odd) {
    return _mm512_mul_epi32(odd ? _mm512_srli_epi64(sum, 32) : sum, columns->multiplier[odd]);
}

LW_INLINE __m512i double_round(const strip *columns, __m512i sum, bool shifts_left) {
    if (shifts_left) {
        const __m512i raised = _mm512_sllv_epi32(sum, columns->left);
        const __m512i limit = _mm512_xor_si512(_mm512_srai_epi32(sum, 31), _mm512_set1_epi32(INT32_MAX));
        sum = _mm512_mask_mov_epi32(
            limit, _mm512_cmpeq_epi32_mask(_mm512_srav_epi32(raised, columns->left), sum), raised);
    }
    const __m512i nudge = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_add_epi64(product(columns, sum, 0), nudge),
                  odd = _mm512_add_epi64(product(columns, sum, 1), nudge);
    const __m512i high =
        _mm512_mask_mov_epi32(_mm512_srli_epi64(even, 31), ODD_LANES, _mm512_add_epi64(odd, odd));
    const __m512i magnitude =
        _mm512_srlv_epi32(_mm512_add_epi32(_mm512_abs_epi32(high), columns->half), columns->right);
    return _mm512_mask_sub_epi32(magnitude, _mm512_movepi32_mask(high), _mm512_setzero_si512(), magnitude);
}

/* Without a positive exponent, the result fits int32. */
LW_INLINE __m512i single_round(const strip *columns, __m512i sum, bool shifts_left) {
    __m512i wide[2];
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        wide[odd] = _mm512_srav_epi64(_mm512_add_epi64(product(columns, sum, odd), columns->nudge[odd]),
                                      columns->shift[odd]);
        if (shifts_left)
            wide[odd] = _mm512_min_epi64(_mm512_max_epi64(wide[odd], _mm512_set1_epi64(INT32_MIN)),
                                         _mm512_set1_epi64(INT32_MAX));
    }
    return _mm512_mask_mov_epi32(wide[0], ODD_LANES, _mm512_slli_epi64(wide[1], 32));
}

LW_INLINE __m512 scaled(const strip *columns, __m512i sum, float row_scale, lw_stage_form form) {
    __m512 scale = form.per_row ? _mm512_mul_ps(_mm512_set1_ps(row_scale), columns->scale) : columns->scale;
    if (form.per_row && form.kind == LW_STAGE_REQUANT)
        scale = _mm512_div_ps(scale, columns->output_scale);
    return _mm512_mul_ps(_mm512_cvtepi32_ps(sum), scale);
}

LW_INLINE void store_floats(const strip *columns, __m512 value, uint8_t *out, __mmask16 mask,
                            lw_stage_kind kind) {
    value = _mm512_min_ps(columns->max, _mm512_max_ps(columns->min, _mm512_add_ps(value, columns->bias)));
    if (kind == LW_STAGE_FP32) {
        _mm512_mask_storeu_ps(out, mask, value);
    } else if (kind == LW_STAGE_FP16) {
        _mm256_mask_storeu_epi16(out, mask, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
    } else {
        /* Only arithmetic makes NaNs here, so they are quiet; rounding could carry out of one. */
        const __m512i bits = _mm512_castps_si512(value);
        const __m512i nudge = _mm512_add_epi32(
            _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1)), _mm512_set1_epi32(0x7fff));
        const __m512i rounded =
            _mm512_mask_add_epi32(bits, _mm512_cmp_ps_mask(value, value, _CMP_ORD_Q), bits, nudge);
        _mm256_mask_storeu_epi16(out, mask, _mm512_cvtepi32_epi16(_mm512_srli_epi32(rounded, 16)));
    }
}

/* An integer result, before its zero point and its bounds. */
LW_INLINE __m512i requantize(const strip *columns, __m512i sum, float row_scale, lw_stage_form form) {
    if (form.kind == LW_STAGE_DOUBLE_ROUND)
        return double_round(columns, sum, form.shifts_left);
    if (form.kind == LW_STAGE_SINGLE_ROUND)
        return single_round(columns, sum, form.shifts_left);
    if (form.kind == LW_STAGE_INT32)
        return sum;
    /* What is too low converts to INT32_MIN, which is right as it is. */
    return _mm512_cvtps_epi32(_mm512_min_ps(scaled(columns, sum, row_scale, form), _mm512_set1_ps(0x1p20F)));
}

LW_INLINE void finish_row(const strip *columns, const int32_t *sums, float row_scale, uint8_t *out,
                          size_t count, lw_stage_form form) {
    const __mmask16 mask = first_lanes(count);
    __m512i value = _mm512_loadu_si512(sums);
    if (form.kind != LW_STAGE_INT32 && form.kind < LW_STAGE_REQUANT) {
        store_floats(columns, scaled(columns, value, row_scale, form), out, mask, form.kind);
        return;
    }
    value = requantize(columns, value, row_scale, form);
    value = _mm512_min_epi32(_mm512_max_epi32(value, columns->low), columns->high);
    if (form.element_bytes == 4)
        _mm512_mask_storeu_epi32(out, mask, value);
    else if (form.element_bytes == 2)
        _mm256_mask_storeu_epi16(out, mask,
                                 _mm512_cvtepi32_epi16(_mm512_add_epi32(value, columns->zero_point)));
    else
        _mm_mask_storeu_epi8(out, mask, _mm512_cvtepi32_epi8(_mm512_add_epi32(value, columns->zero_point)));
}

#include "kernels/shared/finish_template.h"

/* Four strips together fill whole cache lines, and their bytes are packed with fewer instructions. */
LW_INLINE void finish_wide_row(const strip columns[4], const lw_bounds512 *bounds, const int32_t *sums,
                               float row_scale, uint8_t *out, lw_stage_form form) {
    __m512i values[4];
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        if (form.kind == LW_STAGE_FP32)
            finish_row(columns + v, sums + 16 * v, row_scale, out + 64 * v, 16, form);
        else
            values[v] = requantize(columns + v, _mm512_loadu_si512(sums + 16 * v), row_scale, form);
    }
    if (form.kind != LW_STAGE_FP32)
        _mm512_storeu_si512(out, lw_transpose_lanes(lw_pack_bytes(bounds, values)));
}

/* Gives how many columns it has done. */
LW_INLINE size_t finish_wide(const lw_results *shared, const lw_stage *stage, lw_stage_form form) {
    const lw_results results = *shared;
    const float *row_scales = stage->row_scales;
    /* The bounds of a signed output are raised to 0..255, where the packs saturate. */
    const int32_t raise = stage->low < 0 || stage->zero_point < 0 ? 128 : 0;
    const lw_bounds512 bounds = lw_open_bounds(&(lw_sink){.zero_point = (uint8_t)(stage->zero_point + raise),
                                                          .low = (uint8_t)(stage->low + raise),
                                                          .high = (uint8_t)(stage->high + raise),
                                                          .flip = (uint8_t)raise});
    size_t column = 0;
    for (; column + 64 <= results.columns; column += 64) {
        const strip columns[] = {open_strip(stage, column, form), open_strip(stage, column + 16, form),
                                 open_strip(stage, column + 32, form), open_strip(stage, column + 48, form)};
        for (size_t line = 0; line < results.lines; line++) {
            const int32_t *sums = lw_results_row(&results, line, 0) + column;
            uint8_t *out = lw_results_out(&results, line, 0) + column * form.element_bytes;
            for (size_t row = 0; row < results.rows; row++)
                finish_wide_row(columns, &bounds, sums + row * results.row_step,
                                form.per_row ? row_scales[row] : 0, out + (ptrdiff_t)row * results.row_stride,
                                form);
        }
    }
    return column;
}

static size_t finish_usual(const lw_results *results, const lw_stage *stage) {
    if (stage->kind == LW_STAGE_FP32)
        return stage->row_scales
                   ? finish_wide(results, stage, (lw_stage_form){LW_STAGE_FP32, 4, true, false})
                   : finish_wide(results, stage, (lw_stage_form){LW_STAGE_FP32, 4, false, false});
    if (stage->element_bytes != 1)
        return 0;
    if (stage->kind == LW_STAGE_REQUANT)
        return stage->row_scales
                   ? 0
                   : finish_wide(results, stage, (lw_stage_form){LW_STAGE_REQUANT, 1, false, false});
    if (stage->shifts_left)
        return 0;
    return stage->kind == LW_STAGE_DOUBLE_ROUND
               ? finish_wide(results, stage, (lw_stage_form){LW_STAGE_DOUBLE_ROUND, 1, false, false})
               : finish_wide(results, stage, (lw_stage_form){LW_STAGE_SINGLE_ROUND, 1, false, false});
}

static void finish_all(const lw_results *results, const lw_stage *stage) {
    const size_t done = results->columns < 64 ? 0 : finish_usual(results, stage);
    lw_results rest = *results;
    lw_stage later = *stage;
    rest.sums += done;
    rest.out += done * stage->element_bytes;
    rest.columns -= done;
    lw_skip_stage_columns(&later, done);
    finish(&rest, &later);
}

const lw_output_kernel lw_output_avx512 = {LW_TIER_AVX512, LW_COLUMN_STEPS(avx512), finish_all};
