#include "dispatch/layer/drivers/deep.h"

#include "dispatch/call/scratch.h"

static size_t row_stride(const lw_gemm_kernel *kernel, size_t k) {
    return lw_align(k, kernel->k_align) * kernel->bytes_per_k + kernel->row_extra;
}

/* Where the slice that starts at `first_k` lies in a packed block of rows. */
static size_t slice_offset(const lw_matmul_plan *plan, size_t first_k) {
    const lw_gemm_kernel *kernel = plan->kernel;
    const size_t rows = kernel->unit_rows ? lw_align(plan->block_rows, kernel->unit_rows) : plan->block_rows;
    return first_k / LW_SLICE_K * rows * row_stride(kernel, LW_SLICE_K);
}

void lw_pack_slices(const lw_matmul_plan *plan, const lw_byte_rows *rows, size_t first_row, uint8_t *packed) {
    lw_byte_rows slice = *rows;
    for (size_t k = 0; k < rows->k; k += LW_SLICE_K) {
        slice.data = rows->data + k;
        slice.k = lw_min_size(LW_SLICE_K, rows->k - k);
        const size_t stride = row_stride(plan->kernel, slice.k);
        plan->kernel->pack_rows(&slice, packed + slice_offset(plan, k) + first_row * stride, stride);
    }
}

int32_t *lw_multiply_slices(const lw_matmul_plan *plan, const lw_channel_params *columns, lw_gemm_job *job) {
    const lw_layer *layer = plan->common.layer;
    const uint8_t *input = job->input, *panels = job->panels;
    const uint32_t *partial = (const uint32_t *)job->sink.data;
    int64_t *sums = (int64_t *)(job->sink.data + 4 * plan->sum_count);
    const size_t row_step = (size_t)job->sink.stride / 4, all_k = job->k;
    const int64_t input_zero =
        layer->per_row ? 0
                       : layer->input.view.quant.zero_point + lw_input_shift(layer, columns->signed_input);
    for (size_t row = 0; row < job->rows; row++)
        for (size_t n = 0; n < job->columns; n++)
            sums[row * row_step + n] = -input_zero * columns->centred_sums[n];
    for (size_t k = 0; k < all_k; k += LW_SLICE_K) {
        job->k = lw_min_size(LW_SLICE_K, all_k - k);
        job->panels = panels + k * plan->kernel->panel_columns;
        job->input = input + (lw_packs_slices(plan) ? slice_offset(plan, k) : k);
        if (lw_packs_slices(plan))
            job->input_stride = (ptrdiff_t)row_stride(plan->kernel, job->k);
        plan->kernel->multiply(job);
        /* The sink has added the columns' offsets, which may have wrapped. */
        for (size_t row = 0; row < job->rows; row++)
            for (size_t n = 0; n < job->columns; n++)
                sums[row * row_step + n] +=
                    (int32_t)(partial[row * row_step + n] - (uint32_t)columns->offsets[n]);
    }
    return (int32_t *)sums;
}
