/* Four byte taps per lane, on SVE's sdot. Staging moves 16 bytes of each row, which is NEON's work. A block
 * has 16 channels, so it fills vectors of up to 64 bytes. */
#define LANE_TAPS 4

#include "kernels/neon/position.h"
#include "kernels/sve/sink.h"

#include "kernels/shared/staging_template.h"

enum { MOST_PIXELS = 8 };

LW_INLINE void add_tap(svint32_t *const *sums, svbool_t lanes, const int8_t *staged, size_t pixel_step,
                       svint8_t weights, int pixels) {
    LW_UNROLL
    for (size_t i = 0; i < (size_t)pixels; i++)
        *sums[i] = svdot_s32(*sums[i], svld1_s8(lanes, staged + i * pixel_step), weights);
}

/* One vector of channels, from `channel` on. */
LW_INLINE void multiply_pixels(const lw_depthwise_job *job, const lw_sve_outlet *to, size_t line,
                               size_t pixel, size_t channel, int pixels) {
    /* Every byte of a channel that exists; as a predicate of wider lanes, it means the same. */
    const svbool_t lanes = svwhilelt_b8_u64(LANE_TAPS * channel, LANE_TAPS * job->channels);
    const int8_t *staged =
        (const int8_t *)job->staged + line * job->line_step + pixel * job->pixel_step + LANE_TAPS * channel;
    const svint32_t offsets = svld1_s32(lanes, job->sink.offsets + channel);
    svint32_t a, b, c, d, e, f, g, h, *const sums[MOST_PIXELS] = {&a, &b, &c, &d, &e, &f, &g, &h};
    LW_UNROLL
    for (int i = 0; i < pixels; i++)
        *sums[i] = job->weight_zeros ? svdup_n_s32(0) : offsets;
    /* A weight less its zero point does not fit a byte, so the zero points multiply the window's sum. */
    if (job->weight_zeros) {
        for (const lw_tap *tap = job->taps; tap != job->taps + job->tap_count; tap++)
            add_tap(sums, lanes, staged + tap->offset, job->pixel_step,
                    svreinterpret_s8_u32(svdup_n_u32(0x01010101U >> (32 - 8 * tap->count))), pixels);
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            *sums[i] = svmls_s32_x(lanes, offsets, *sums[i], svld1_s32(lanes, job->weight_zeros + channel));
    }
    const int8_t *weights = (const int8_t *)job->work + LANE_TAPS * channel;
    for (size_t t = 0; t < job->tap_count; t++)
        add_tap(sums, lanes, staged + job->taps[t].offset, job->pixel_step,
                svld1_s8(lanes, weights + t * LW_POSITION_BYTES), pixels);
    lw_store_sve_rows(to, job->sink.data + (ptrdiff_t)line * job->line_stride + (ptrdiff_t)pixel * to->stride,
                      channel, lanes, sums, pixels);
}

static void multiply(const lw_depthwise_job *shared) {
    const lw_depthwise_job job = *shared;
    const lw_sve_outlet to = lw_open_sve_outlet(&job.sink);
    prepare_weights(shared);
    for (size_t line = 0; line < job.lines; line++) {
        for (size_t channel = 0; channel < job.channels; channel += svcntw()) {
            size_t pixel = 0;
            for (; pixel + MOST_PIXELS <= job.pixels; pixel += MOST_PIXELS)
                multiply_pixels(&job, &to, line, pixel, channel, MOST_PIXELS);
            LW_UNROLL
            for (int power = 2; power >= 0; power--) {
                if (job.pixels >> power & 1) {
                    multiply_pixels(&job, &to, line, pixel, channel, 1 << power);
                    pixel += 1U << power;
                }
            }
        }
    }
}

const lw_depthwise_kernel lw_depthwise_sve = {LW_FEATURES(SVE), "depthwise_sve", LANE_TAPS, true, 25,
                                              pack_rows,        pack_groups,     multiply};
