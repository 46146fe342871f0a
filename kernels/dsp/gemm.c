/* Sums of products for the general code, which takes the 8-bit layers that no routine does: those with other
 * dtypes, layouts or roundings. */
#include "kernels/gemm.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"

/* Adds one row times two columns to `sums`. Each four values of the row are split as the weights are. */
LW_INLINE void add_row(const uint8_t *row, const int8_t *weights, ptrdiff_t to_second, size_t k,
                       int32_t sums[2]) {
    int32_t first = sums[0], second = sums[1];
    const int8_t *const end = weights + k;
    for (const int8_t *whole = end - k % 4; weights != whole; weights += 4, row += 4) {
        const uint32_t low = lw_load_word(row), w = lw_load_word(weights),
                       v = lw_load_word(weights + to_second);
        const uint32_t even = lw_even_bytes(low, 0), odd = lw_odd_bytes(low, 0);
        first = lw_add_products(lw_add_products(first, even, lw_even_bytes(w, 0)), odd, lw_odd_bytes(w, 0));
        second = lw_add_products(lw_add_products(second, even, lw_even_bytes(v, 0)), odd, lw_odd_bytes(v, 0));
    }
    for (; weights != end; weights++, row++) {
        const int32_t value = (int8_t)*row;
        first = (int32_t)((uint32_t)first + (uint32_t)(value * weights[0]));
        second = (int32_t)((uint32_t)second + (uint32_t)(value * weights[to_second]));
    }
    sums[0] = first;
    sums[1] = second;
}

/* An odd last column is done twice, and its copy goes to the padding of the sums. */
static void multiply(const lw_gemm_job *job) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)job->rows; row++) {
        int32_t *sums = (int32_t *)(job->sink.data + row * job->sink.stride);
        for (size_t n = 0; n < job->columns; n += 2) {
            sums[n] = job->sink.offsets[n];
            sums[n + 1] = job->sink.offsets[n + 1];
            add_row(job->input + row * job->input_stride, (const int8_t *)job->panels + n * job->panel_bytes,
                    n + 1 < job->columns ? (ptrdiff_t)job->panel_bytes : 0, job->k, sums + n);
        }
    }
}

static void flip_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    lw_gemm_1x1_scalar.pack_rows(rows, packed, stride);
}

const lw_gemm_kernel lw_gemm_1x2_dsp = {
    .features = LW_FEATURES(DSP),
    .name = "gemm_1x2_dsp",
    .tile_rows = 1,
    .tile_columns = 2,
    .panel_columns = 1,
    .k_group = 1,
    .signed_input = true,
    .rows_in_place = true,
    .k_align = 1,
    .bytes_per_k = 1,
    .pack_rows = flip_rows,
    .multiply = multiply,
};

static void sum_rows(const lw_byte_rows *rows, int32_t *sums) {
    const uint32_t flips = rows->flip * 0x01010101U;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        const uint8_t *next = rows->data + row * rows->stride, *end = next + rows->k;
        int32_t sum = 0;
        for (const uint8_t *whole = end - rows->k % 4; next != whole; next += 4)
            __asm__("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(lw_load_word(next) ^ flips), "r"(0));
        while (next != end)
            sum += *next++ ^ rows->flip;
        sums[row] = sum;
    }
}

const lw_row_sums_kernel lw_row_sums_dsp = {LW_TIER_DSP, sum_rows};
#endif
