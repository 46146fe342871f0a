/* multiply_taps of kernels/int16_layer.h. A tier defines TAP_LANES, which divides 16, the types `tap_sums`
 * and `tap_values`, and these. `count` is from 1 to TAP_LANES, and nothing past it is read. tap_sums
 * load_sums(const int32_t *), void store_sums(int32_t *, tap_sums) tap_values load_tap_inputs(source, count),
 * load_tap_weights(source, count) tap_sums add_products(tap_sums, inputs, weights) */

enum { TAP_PIXELS = 4 };

/* Takes `pixels` at a time from `pixel` on, while there are so many. Returns the first that is left. */
LW_INLINE size_t multiply_pixels(const lw_int16_taps_job *job, size_t pixel, size_t channel, size_t count,
                                 ptrdiff_t pixels) {
    const uint8_t *first_weights =
        job->weights + channel / LW_TAPS_PANEL * job->panel_bytes + channel % LW_TAPS_PANEL;
    for (; pixel + (size_t)pixels <= job->pixels; pixel += (size_t)pixels) {
        const uint8_t *first_input = job->input + (ptrdiff_t)pixel * job->pixel_stride + 2 * channel;
        tap_sums sums[TAP_PIXELS];
        LW_UNROLL
        for (ptrdiff_t i = 0; i < pixels; i++)
            sums[i] = load_sums(job->start + channel);
        for (ptrdiff_t y = 0; y < (ptrdiff_t)job->taps[0]; y++) {
            for (ptrdiff_t x = 0; x < (ptrdiff_t)job->taps[1]; x++) {
                const uint8_t *input = first_input + y * job->input_strides[0] + x * job->input_strides[1];
                const tap_values weights = load_tap_weights(
                    first_weights + y * job->weight_strides[0] + x * job->weight_strides[1], count);
                LW_UNROLL
                for (ptrdiff_t i = 0; i < pixels; i++)
                    sums[i] =
                        add_products(sums[i], load_tap_inputs(input + i * job->pixel_stride, count), weights);
            }
        }
        LW_UNROLL
        for (ptrdiff_t i = 0; i < pixels; i++)
            store_sums(job->sums + (pixel + (size_t)i) * job->row_step + channel, sums[i]);
    }
    return pixel;
}

LW_INLINE void multiply_channels(const lw_int16_taps_job *job, size_t channel, size_t count) {
    multiply_pixels(job, multiply_pixels(job, 0, channel, count, TAP_PIXELS), channel, count, 1);
}

static void multiply_taps(const lw_int16_taps_job *given) {
    const lw_int16_taps_job job = *given;
    size_t channel = 0;
    for (; channel + TAP_LANES <= job.channels; channel += TAP_LANES)
        multiply_channels(&job, channel, TAP_LANES);
    if (channel < job.channels)
        multiply_channels(&job, channel, job.channels - channel);
}
