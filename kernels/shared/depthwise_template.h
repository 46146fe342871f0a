/* The loops of the three functions of a lw_depthwise_kernel. A tier defines, before this, what
 * staging_template.h needs, and:
 *
 *   PIXEL_TILE                    4 or 8 outputs that share a load of the weights
 *   load_position(source)
 *   dot(sums, inputs, weights)
 *   subtract_product(sums, a, b)  on int32 lanes
 *   outlet                        with open_outlet(sink, channels) and store_pixels(outlet, out, sums,
 * pixels) */
#include "kernels/shared/staging_template.h"
#include "kernels/shared/twice.h"

LW_INLINE void add_tap(position *sums, const uint8_t *staged, size_t pixel_step, position weights,
                       int pixels) {
    LW_UNROLL
    for (size_t i = 0; i < (size_t)pixels; i++)
        sums[i] = dot(sums[i], load_position(staged + i * pixel_step), weights);
}

LW_INLINE void multiply_pixels(const lw_depthwise_job *job, const outlet *to, const uint8_t *staged,
                               uint8_t *out, size_t pixel_step, int pixels) {
    const position offsets = load_position(job->sink.offsets);
    const lw_tap *const end = job->taps + job->tap_count;
    position sums[PIXEL_TILE];
    LW_UNROLL
    for (int i = 0; i < pixels; i++)
        sums[i] = offsets;
    /* A weight less its zero point does not fit a byte, so the zero points multiply the window's sum. */
    if (LANE_TAPS == 4 && job->weight_zeros) {
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            sums[i] = splat_lane(0);
        for (const lw_tap *tap = job->taps; tap != end; tap++)
            add_tap(sums, staged + tap->offset, pixel_step, splat_lane(0x01010101U >> (32 - 8 * tap->count)),
                    pixels);
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            sums[i] = subtract_product(offsets, sums[i], load_position(job->weight_zeros));
    }
    const uint8_t *weights = job->work;
    const lw_tap *tap = job->taps;
    do {
        const uint8_t *first = staged + tap->offset;
        __asm__(""
                : "+r"(first)); /* Or GCC keeps a pointer for each pixel, and adds the offset to them all. */
        add_tap(sums, first, pixel_step, load_position(weights), pixels);
        weights += LW_POSITION_BYTES;
    } while (++tap != end);
    store_pixels(to, out, sums, pixels);
}

LW_INLINE void multiply_tiles(const lw_depthwise_job *job, const outlet *to, const uint8_t *staged,
                              uint8_t *out, size_t pixel_step) {
    for (size_t done = 0; done + PIXEL_TILE <= job->pixels; done += PIXEL_TILE)
        multiply_pixels(job, to, staged + done * pixel_step, out + (ptrdiff_t)done * job->sink.stride,
                        pixel_step, PIXEL_TILE);
}

LW_SIMPLIFIED_TWICE(static, multiply, (const lw_depthwise_job *shared), (shared)) {
    const lw_depthwise_job job = *shared;
    prepare_weights(shared);
    const outlet to = open_outlet(&job.sink, job.channels);
    for (size_t line = 0; line < job.lines; line++) {
        const uint8_t *staged = job.staged + line * job.line_step;
        uint8_t *out = job.sink.data + (ptrdiff_t)line * job.line_stride;
        if (job.pixel_step == LW_POSITION_BYTES)
            multiply_tiles(&job, &to, staged, out, LW_POSITION_BYTES);
        else
            multiply_tiles(&job, &to, staged, out, job.pixel_step);
        size_t done = job.pixels - job.pixels % PIXEL_TILE;
        LW_UNROLL
        for (int pixels = PIXEL_TILE - 1; pixels > 0; pixels--) {
            if (pixels <= 4 && done + (size_t)pixels <= job.pixels) {
                multiply_pixels(&job, &to, staged + done * job.pixel_step,
                                out + (ptrdiff_t)done * job.sink.stride, job.pixel_step, pixels);
                done += (size_t)pixels;
            }
        }
    }
}
