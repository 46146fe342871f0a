/* Per-column preparation, and the corrections that come before the output stage. */
#include "kernels/neon/bytes.h"
#include "kernels/output.h"

void lw_offsets_neon(const lw_offsets_job *shared, size_t from, size_t to) {
    const lw_offsets_job job = *shared;
    const int32x4_t none = vdupq_n_s32(0), common_zero = vdupq_n_s32(job.zero_point);
    for (; from + 4 <= to; from += 4) {
        const int32x4_t zero =
            job.zero_points ? vaddq_s32(common_zero, lw_load_words(job.zero_points + 4 * from)) : common_zero;
        const int32x4_t centred = vmlsq_n_s32(lw_load_words(job.sums + 4 * from), zero, job.k);
        const int32x4_t bias = job.bias ? lw_load_words(job.bias + 4 * from) : none;
        vst1q_s32(job.offsets + from, vmlsq_n_s32(bias, centred, job.input_zero));
        vst1q_s32(job.weight_zeros + from, zero);
        vst1q_s32(job.centred_sums + from, centred);
    }
    if (from < to)
        lw_output_scalar.offsets(shared, from, to);
}

void lw_scales_neon(const lw_scales_job *shared, size_t from, size_t to) {
    const lw_scales_job job = *shared;
    for (; from + 4 <= to; from += 4) {
        const float32x4_t stored = vreinterpretq_f32_s32(lw_load_words(job.stored + 4 * from));
        const float32x4_t product =
            vmulq_n_f32(job.inverse ? vdivq_f32(vdupq_n_f32(1), stored) : stored, job.input_scale);
        /* Division is slow on small cores, and a float output has no scale. */
        vst1q_f32(job.scales + from,
                  job.output_scale == 1 ? product : vdivq_f32(product, vdupq_n_f32(job.output_scale)));
    }
    if (from < to)
        lw_output_scalar.scales(shared, from, to);
}

/* Subtracts the products, or else adds `by_column` alone, saturating. */
LW_INLINE void correct(const lw_results *shared, const int32_t *by_row, const int32_t *by_column,
                       bool products) {
    const lw_results results = *shared;
    for (size_t n = 0; n < results.columns; n += 16) {
        const int32x4x4_t terms = vld1q_s32_x4(by_column + n);
        for (size_t line = 0; line < results.lines; line++) {
            for (size_t row = 0; row < results.rows; row++) {
                int32_t *sums = lw_results_row(&results, line, row) + n;
                const int32_t factor = products ? by_row[line * results.rows + row] : 0;
                int32x4x4_t values = vld1q_s32_x4(sums);
                LW_UNROLL
                for (size_t v = 0; v < 4; v++)
                    vst1q_s32(sums + 4 * v, products ? vmlsq_n_s32(values.val[v], terms.val[v], factor)
                                                     : vqaddq_s32(values.val[v], terms.val[v]));
            }
        }
    }
}

void lw_subtract_products_neon(const lw_results *results, const int32_t *by_row, const int32_t *by_column) {
    correct(results, by_row, by_column, true);
}

void lw_add_bias_neon(const lw_results *results, const int32_t *bias) {
    correct(results, NULL, bias, false);
}
