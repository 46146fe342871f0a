/* The output stage, as docs/reference/arithmetic.md states it. */
#include "kernels/output.h"

#include "kernels/shared/convert_number.h"
#include "kernels/shared/rounding.h"

static int32_t wrap_subtract_product(int32_t from, int32_t a, int32_t b) {
    return (int32_t)((uint32_t)from - (uint32_t)a * (uint32_t)b);
}

static void offsets(const lw_offsets_job *job, size_t from, size_t to) {
    for (size_t n = from; n < to; n++) {
        const int32_t zero = job->zero_point + (job->zero_points ? lw_load_i32(job->zero_points + 4 * n) : 0);
        const int32_t centred = wrap_subtract_product(lw_load_i32(job->sums + 4 * n), job->k, zero);
        job->offsets[n] =
            wrap_subtract_product(job->bias ? lw_load_i32(job->bias + 4 * n) : 0, job->input_zero, centred);
        job->weight_zeros[n] = zero;
        job->centred_sums[n] = centred;
    }
}

static void scales(const lw_scales_job *job, size_t from, size_t to) {
    for (size_t n = from; n < to; n++) {
        const float stored = lw_load_f32(job->stored + 4 * n);
        job->scales[n] = job->input_scale * (job->inverse ? 1 / stored : stored) / job->output_scale;
    }
}

static void subtract_products(const lw_results *results, const int32_t *by_row, const int32_t *by_column) {
    for (size_t line = 0; line < results->lines; line++) {
        for (size_t row = 0; row < results->rows; row++, by_row++) {
            int32_t *sums = lw_results_row(results, line, row);
            for (size_t n = 0; n < results->columns; n++)
                sums[n] = wrap_subtract_product(sums[n], *by_row, by_column[n]);
        }
    }
}

static void add_bias(const lw_results *results, const int32_t *bias) {
    for (size_t line = 0; line < results->lines; line++) {
        for (size_t row = 0; row < results->rows; row++) {
            int32_t *sums = lw_results_row(results, line, row);
            for (size_t n = 0; n < results->columns; n++)
                sums[n] = lw_clamp((int64_t)sums[n] + bias[n], INT32_MIN, INT32_MAX);
        }
    }
}

static float scaled(const lw_stage *stage, float sum, size_t row, size_t n) {
    const float scale = stage->row_scales ? stage->row_scales[row] * stage->scales[n] / stage->output_scale
                                          : stage->scales[n];
    return sum * scale;
}

static int64_t single_round(int32_t sum, int32_t multiplier, int32_t exponent) {
    return ((int64_t)sum * multiplier + ((int64_t)1 << (30 - exponent))) >> (31 - exponent);
}

static uint32_t float_result(const lw_stage *stage, float value) {
    if (value < stage->min)
        value = stage->min;
    if (value > stage->max)
        value = stage->max;
    const uint32_t bits = (uint32_t)lw_load_i32(&value);
    if (stage->kind == LW_STAGE_FP32)
        return bits;
    const lw_number_format narrow = lw_number_format_of(stage->kind == LW_STAGE_BF16 ? LW_BF16 : LW_FP16);
    return (uint32_t)lw_float_of_number(lw_number_of_float(bits, lw_number_format_of(LW_FP32)), narrow,
                                        LW_ROUND_TO_EVEN);
}

static inline uint32_t result(const lw_stage *stage, int32_t sum, float float_sum, size_t row, size_t n) {
    int64_t value = sum;
    if (stage->kind == LW_STAGE_REQUANT)
        value = lw_round_even(scaled(stage, float_sum, row, n));
    else if (stage->kind == LW_STAGE_DOUBLE_ROUND)
        value = lw_double_round(sum, stage->multipliers[n], stage->exponents[n]);
    else if (stage->kind == LW_STAGE_SINGLE_ROUND)
        value = single_round(sum, stage->multipliers[n], stage->exponents[n]);
    else if (stage->kind != LW_STAGE_INT32)
        return float_result(stage, scaled(stage, float_sum, row, n) + stage->float_bias[n]);
    return (uint32_t)lw_clamp(value + stage->zero_point, stage->low, stage->high);
}

static uint8_t *store(const lw_stage *stage, uint32_t bits, uint8_t *out) {
    for (unsigned byte = 0; byte < stage->element_bytes; byte++)
        *out++ = (uint8_t)(bits >> 8 * byte);
    return out;
}

static void finish(const lw_results *results, const lw_stage *stage) {
    for (size_t line = 0; line < results->lines; line++) {
        for (size_t row = 0; row < results->rows; row++) {
            const int32_t *sums = lw_results_row(results, line, row);
            uint8_t *out = lw_results_out(results, line, row);
            for (size_t n = 0; n < results->columns; n++)
                out = store(stage, result(stage, sums[n], (float)sums[n], row, n), out);
        }
    }
}

void lw_sink_one(const lw_sink *sink, uint8_t *row, size_t column, uint32_t sum) {
    const int32_t total = (int32_t)(sum + (uint32_t)sink->offsets[column]);
    if (!sink->scales) {
        memcpy(row + 4 * column, &total, 4);
        return;
    }
    const int32_t value = lw_round_even((float)total * sink->scales[column]) + sink->zero_point;
    row[column] = (uint8_t)(lw_clamp(value, sink->low, sink->high) ^ sink->flip);
}

const lw_output_kernel lw_output_scalar = {LW_TIER_SCALAR,    offsets,  scales,
                                           subtract_products, add_bias, finish};

static int64_t *wide_row(const lw_results *results, size_t row) {
    return (int64_t *)lw_results_row(results, 0, row);
}

static void subtract_wide_products(const lw_results *results, const int32_t *by_row,
                                   const int32_t *by_column) {
    for (size_t row = 0; row < results->rows; row++)
        for (size_t n = 0; n < results->columns; n++)
            wide_row(results, row)[n] -= (int64_t)by_row[row] * by_column[n];
}

static void add_wide_bias(const lw_results *results, const int32_t *bias) {
    for (size_t row = 0; row < results->rows; row++)
        for (size_t n = 0; n < results->columns; n++)
            wide_row(results, row)[n] += bias[n];
}

/* A fixed-point mode with an exponent of -right. The sum is below 2^40, so its product with the multiplier is
 * taken in two parts. */
static int64_t wide_fixed_point(lw_stage_kind kind, int64_t sum, int32_t multiplier, int right) {
    const int64_t upper = (sum >> 31) * multiplier, lower = (sum & INT32_MAX) * multiplier;
    if (kind == LW_STAGE_SINGLE_ROUND)
        return (upper + ((lower + ((int64_t)1 << (30 + right))) >> 31)) >> right;
    const int64_t high = upper + ((lower + (1 << 30)) >> 31), half = (int64_t)1 << right >> 1;
    return (high + half - (high < 0 && right)) >> right;
}

static uint32_t wide_result(const lw_stage *stage, int64_t sum, size_t row, size_t n) {
    if (stage->kind <= LW_STAGE_REQUANT || stage->exponents[n] > 0)
        return result(stage, lw_clamp(sum, INT32_MIN, INT32_MAX), lw_nearest_float(sum), row, n);
    const int64_t value = wide_fixed_point(stage->kind, sum, stage->multipliers[n], -stage->exponents[n]);
    return (uint32_t)lw_clamp(value + stage->zero_point, stage->low, stage->high);
}

static void finish_wide(const lw_results *results, const lw_stage *stage) {
    for (size_t row = 0; row < results->rows; row++) {
        uint8_t *out = lw_results_out(results, 0, row);
        for (size_t n = 0; n < results->columns; n++)
            out = store(stage, wide_result(stage, wide_row(results, row)[n], row, n), out);
    }
}

const lw_output_kernel lw_output_wide = {LW_TIER_SCALAR,         offsets,       scales,
                                         subtract_wide_products, add_wide_bias, finish_wide};
