#include "kernels/depthwise_in_place.h"

static void run(const lw_in_place_job *given) {
    const lw_in_place_job job = *given;
    const uint8_t flip = job.signed_input ? 0x80 : 0;
    const int32_t zero = job.input_zero + flip;
    for (size_t pixel = 0; pixel < job.pixels; pixel++) {
        for (size_t channel = 0; channel < job.channels; channel++) {
            int32_t sum = job.offsets[channel];
            for (ptrdiff_t y = 0; y < (ptrdiff_t)job.taps[0]; y++) {
                const uint8_t *input =
                    job.input + (ptrdiff_t)pixel * job.pixel_stride + y * job.input_strides[0] + channel;
                const int8_t *weights = job.weights + y * job.weight_strides[0] + channel;
                for (ptrdiff_t x = 0; x < (ptrdiff_t)job.taps[1]; x++)
                    sum += ((input[x * job.input_strides[1]] ^ flip) - zero) *
                           (weights[x * job.weight_strides[1]] - job.weight_zeros[channel]);
            }
            job.sums[pixel * job.row_step + channel] = sum;
        }
    }
}

const lw_in_place_kernel lw_depthwise_in_place_scalar = {LW_TIER_SCALAR, "depthwise_scalar", run};
