/* The members of lw_output_kernel that come before `finish`. Include a tier's floats.h first, and define TIER
 * as its name. Each function copies its job, since a store through any pointer could otherwise change the
 * fields. */
#include "kernels/output.h"

// NOLINTBEGIN(misc-definitions-in-headers): one file of each tier includes it.

LW_INLINE ints load_ints(const void *source, size_t count) {
    return bits_of(load_floats(source, count));
}

LW_INLINE void store_ints(void *target, ints values) {
    store_floats(target, from_bits(values), LANES);
}

LW_INLINE ints less_product(ints from, ints a, int32_t b) {
    return add_ints(from, multiply_ints(a, spread_int((int32_t)(0U - (uint32_t)b))));
}

LW_INLINE void find_offsets(const lw_offsets_job *job, size_t n, size_t count) {
    ints zero = spread_int(job->zero_point), bias = spread_int(0);
    if (job->zero_points)
        zero = add_ints(zero, load_ints(job->zero_points + 4 * n, count));
    if (job->bias)
        bias = load_ints(job->bias + 4 * n, count);
    const ints centred = less_product(load_ints(job->sums + 4 * n, count), zero, job->k);
    store_ints(job->offsets + n, less_product(bias, centred, job->input_zero));
    store_ints(job->weight_zeros + n, zero);
    store_ints(job->centred_sums + n, centred);
}

void LW_OF_TIER(lw_offsets, TIER)(const lw_offsets_job *shared, size_t from, size_t to) {
    const lw_offsets_job job = *shared;
    for (; from + LANES <= to; from += LANES)
        find_offsets(&job, from, LANES);
    if (from < to)
        find_offsets(&job, from, to - from);
}

LW_INLINE void find_scales(const lw_scales_job *job, size_t n, size_t count) {
    floats scales = first_lanes(count, load_floats(job->stored + 4 * n, count), spread(1));
    scales = multiply(spread(job->input_scale), job->inverse ? divide(spread(1), scales) : scales);
    /* Division is slow on small cores, and a float output has no scale. */
    store_floats(job->scales + n, job->output_scale == 1 ? scales : divide(scales, spread(job->output_scale)),
                 LANES);
}

void LW_OF_TIER(lw_scales, TIER)(const lw_scales_job *shared, size_t from, size_t to) {
    const lw_scales_job job = *shared;
    for (; from + LANES <= to; from += LANES)
        find_scales(&job, from, LANES);
    if (from < to)
        find_scales(&job, from, to - from);
}

/* A sum has wrapped if its sign is that of neither term. It then takes the end of the range on their side. */
LW_INLINE ints add_saturating(ints a, ints b) {
    const ints sum = add_ints(a, b), end = add_ints(shift_right(a, 31), spread_int(INT32_MAX));
    const ints wrapped = shift_right(and_bits(xor_bits(sum, a), xor_bits(sum, b)), 31);
    return xor_bits(sum, multiply_ints(xor_bits(sum, end), wrapped));
}

/* Subtracts the products, or else adds `by_column`. */
LW_INLINE void correct(const lw_results *shared, const int32_t *by_row, const int32_t *by_column,
                       bool products) {
    const lw_results results = *shared;
    for (size_t line = 0; line < results.lines; line++) {
        for (size_t row = 0; row < results.rows; row++) {
            int32_t *sums = lw_results_row(&results, line, row);
            const int32_t factor = products ? *by_row++ : 0;
            for (size_t n = 0; n < results.columns; n += LW_COLUMN_PAD) {
                LW_UNROLL
                for (size_t part = 0; part < LW_COLUMN_PAD / 4; part++) {
                    const size_t at = n + part * LANES;
                    if (part * LANES >= LW_COLUMN_PAD)
                        break;
                    const ints sum = load_ints(sums + at, LANES), term = load_ints(by_column + at, LANES);
                    store_ints(sums + at,
                               products ? less_product(sum, term, factor) : add_saturating(sum, term));
                }
            }
        }
    }
}

void LW_OF_TIER(lw_subtract_products, TIER)(const lw_results *results, const int32_t *by_row,
                                            const int32_t *by_column) {
    correct(results, by_row, by_column, true);
}

void LW_OF_TIER(lw_add_bias, TIER)(const lw_results *results, const int32_t *bias) {
    correct(results, NULL, bias, false);
}
// NOLINTEND(misc-definitions-in-headers)
