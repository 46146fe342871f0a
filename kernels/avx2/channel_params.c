/* Per-column preparation, and the corrections that come before the output stage. */
#include "kernels/avx2/bytes.h"
#include "kernels/output.h"

/* Each function copies its job, since a store through any pointer could otherwise change the fields. */
void lw_offsets_avx2(const lw_offsets_job *job, size_t from, size_t to) {
    const lw_offsets_job copy = *job;
    const __m256i k = _mm256_set1_epi32(copy.k), input_zero = _mm256_set1_epi32(copy.input_zero);
    const __m256i common_zero = _mm256_set1_epi32(copy.zero_point),
                  common_term = _mm256_mullo_epi32(common_zero, k);
    for (; from + 8 <= to; from += 8) {
        __m256i zero = common_zero, term = common_term;
        if (copy.zero_points) {
            zero = _mm256_add_epi32(zero, lw_load32(copy.zero_points + 4 * from));
            term = _mm256_mullo_epi32(zero, k);
        }
        const __m256i centred = _mm256_sub_epi32(lw_load32(copy.sums + 4 * from), term);
        const __m256i bias = copy.bias ? lw_load32(copy.bias + 4 * from) : _mm256_setzero_si256();
        lw_store32(copy.offsets + from, _mm256_sub_epi32(bias, _mm256_mullo_epi32(centred, input_zero)));
        lw_store32(copy.weight_zeros + from, zero);
        lw_store32(copy.centred_sums + from, centred);
    }
    if (from < to)
        lw_output_scalar.offsets(job, from, to);
}

void lw_scales_avx2(const lw_scales_job *job, size_t from, size_t to) {
    const lw_scales_job copy = *job;
    const __m256 input = _mm256_set1_ps(copy.input_scale), output = _mm256_set1_ps(copy.output_scale);
    for (; from + 8 <= to; from += 8) {
        __m256 weights = _mm256_castsi256_ps(lw_load32(copy.stored + 4 * from));
        if (copy.inverse)
            weights = _mm256_div_ps(_mm256_set1_ps(1), weights);
        _mm256_storeu_ps(copy.scales + from, _mm256_div_ps(_mm256_mul_ps(input, weights), output));
    }
    if (from < to)
        lw_output_scalar.scales(job, from, to);
}

/* Both factors of a zero point's correction need not fit int16, so this is a full multiply. */
void lw_subtract_products_avx2(const lw_results *results, const int32_t *by_row, const int32_t *by_column) {
    const lw_results copy = *results;
    for (size_t n = 0; n < copy.columns; n += 16) {
        const __m256i low = lw_load32(by_column + n), high = lw_load32(by_column + n + 8);
        for (size_t line = 0; line < copy.lines; line++) {
            int32_t *sums = lw_results_row(&copy, line, 0) + n;
            for (size_t row = 0; row < copy.rows; row++, sums += copy.row_step) {
                const __m256i factor = lw_broadcast4(by_row + line * copy.rows + row);
                lw_store32(sums, _mm256_sub_epi32(lw_load32(sums), _mm256_mullo_epi32(factor, low)));
                lw_store32(sums + 8, _mm256_sub_epi32(lw_load32(sums + 8), _mm256_mullo_epi32(factor, high)));
            }
        }
    }
}

void lw_add_bias_avx2(const lw_results *results, const int32_t *bias) {
    const __m256i zero = _mm256_setzero_si256();
    for (size_t n = 0; n < results->columns; n += 8) {
        /* Saturating is clamping first, to what the bias leaves room for. */
        const __m256i term = lw_load32(bias + n);
        const __m256i low = _mm256_sub_epi32(_mm256_set1_epi32(INT32_MIN), _mm256_min_epi32(term, zero));
        const __m256i high = _mm256_sub_epi32(_mm256_set1_epi32(INT32_MAX), _mm256_max_epi32(term, zero));
        for (size_t line = 0; line < results->lines; line++) {
            for (size_t row = 0; row < results->rows; row++) {
                int32_t *sums = lw_results_row(results, line, row) + n;
                lw_store32(sums, _mm256_add_epi32(
                                     _mm256_min_epi32(_mm256_max_epi32(lw_load32(sums), low), high), term));
            }
        }
    }
}
