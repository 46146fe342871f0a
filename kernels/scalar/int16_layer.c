#include "kernels/int16_layer.h"

static int32_t input_at(const uint8_t *row, size_t index) {
    int16_t value;
    memcpy(&value, row + 2 * index, sizeof value);
    return value;
}

static bool multiply(const lw_int16_gemm_job *job) {
    bool small = true;
    for (size_t row = 0; row < job->rows; row++) {
        const uint8_t *input = job->input + (ptrdiff_t)row * job->input_stride;
        for (size_t n = 0; n < job->columns; n++) {
            const int8_t *weights = (const int8_t *)job->panels + n * job->panel_bytes;
            int32_t sum = job->start[row * job->start_step + n];
            for (size_t k = 0; k < job->k; k++)
                sum += input_at(input, k) * weights[k];
            job->sums[row * job->row_step + n] = sum;
            small &= sum >= -LW_SMALL_SUM && sum < LW_SMALL_SUM;
        }
    }
    return small;
}

static void multiply_taps(const lw_int16_taps_job *job) {
    for (size_t pixel = 0; pixel < job->pixels; pixel++) {
        const uint8_t *input = job->input + (ptrdiff_t)pixel * job->pixel_stride;
        for (size_t c = 0; c < job->channels; c++) {
            const int8_t *weights =
                (const int8_t *)job->weights + c / LW_TAPS_PANEL * job->panel_bytes + c % LW_TAPS_PANEL;
            int32_t sum = job->start[c];
            for (ptrdiff_t y = 0; y < (ptrdiff_t)job->taps[0]; y++)
                for (ptrdiff_t x = 0; x < (ptrdiff_t)job->taps[1]; x++)
                    sum += input_at(input + y * job->input_strides[0] + x * job->input_strides[1], c) *
                           weights[y * job->weight_strides[0] + x * job->weight_strides[1]];
            job->sums[pixel * job->row_step + c] = sum;
        }
    }
}

int64_t lw_dot_int16(const uint8_t *a, const uint8_t *b, size_t count) {
    int64_t sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += (int64_t)input_at(a, k) * input_at(b, k);
    return sum;
}

const lw_int16_layer_kernel lw_int16_layer_scalar = {
    LW_TIER_SCALAR, "gemm_int16_scalar", "depthwise_int16_scalar", 1, 1, 1, 2, multiply, multiply_taps};
