#include "kernels/gemm.h"

static void pack_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    for (size_t row = 0; row < rows->count; row++)
        for (size_t k = 0; k < rows->k; k++)
            packed[row * stride + k] = (rows->data + (ptrdiff_t)row * rows->stride)[k] ^ rows->flip;
}

/* With one column per panel, a panel is simply that column's weights. */
static void multiply(const lw_gemm_job *job) {
    for (size_t column = 0; column < job->columns; column++) {
        const int8_t *weights = (const int8_t *)job->panels + column * job->panel_bytes;
        for (size_t row = 0; row < job->rows; row++) {
            const int8_t *input = (const int8_t *)job->input + (ptrdiff_t)row * job->input_stride;
            uint32_t sum = 0;
            for (size_t k = 0; k < job->k; k++)
                sum += (uint32_t)(input[k] * weights[k]);
            lw_sink_one(&job->sink, job->sink.data + (ptrdiff_t)row * job->sink.stride, column, sum);
        }
    }
}

const lw_gemm_kernel lw_gemm_1x1_scalar = {
    .features = LW_FEATURES(SCALAR),
    .name = "gemm_1x1_scalar",
    .tile_rows = 1,
    .tile_columns = 1,
    .panel_columns = 1,
    .k_group = 1,
    .signed_input = true,
    .rows_in_place = true,
    .k_align = 1,
    .bytes_per_k = 1,
    .macs_per_ns = 2,
    .pack_rows = pack_rows,
    .multiply = multiply,
};

static void sum_rows(const lw_byte_rows *rows, int32_t *sums) {
    for (size_t row = 0; row < rows->count; row++) {
        int32_t sum = 0;
        for (size_t k = 0; k < rows->k; k++)
            sum += (rows->data + (ptrdiff_t)row * rows->stride)[k] ^ rows->flip;
        sums[row] = sum;
    }
}

const lw_row_sums_kernel lw_row_sums_scalar = {LW_TIER_SCALAR, sum_rows};
