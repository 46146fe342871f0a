#include "kernels/depthwise.h"

enum { LANE_TAPS = 4, WINDOW = 16 };

/* Byte `channel` of the source, at a staged column. */
static uint8_t input_at(const lw_staging_job *job, ptrdiff_t row, size_t column, size_t channel) {
    const size_t pixel = column - job->before;
    if ((size_t)row >= job->source_rows || pixel >= job->pixels)
        return job->fill ^ job->flip;
    return (job->source + row * job->row_stride + (ptrdiff_t)pixel * job->pixel_stride)[channel] ^ job->flip;
}

static void stage_plane(const lw_staging_job *job, size_t plane, bool by_rows) {
    uint8_t *staged = job->staged + plane * job->plane_bytes;
    for (size_t i = 0; i < job->rows; i++) {
        const ptrdiff_t row = job->first_row + (ptrdiff_t)(i * job->row_step);
        for (size_t column = 0; column < job->before + job->pixels + job->after; column++)
            for (size_t n = 0; n < LW_BLOCK_CHANNELS; n++)
                for (size_t tap = 0; tap < LANE_TAPS; tap++)
                    *staged++ = by_rows ? input_at(job, row + (ptrdiff_t)tap, column, n)
                                        : input_at(job, row, column,
                                                   job->windows[n / 4] +
                                                       (job->firsts[n] + plane * LANE_TAPS + tap) % WINDOW);
    }
}

static void pack_rows(const lw_staging_job *job) {
    stage_plane(job, 0, true);
}

static void pack_groups(const lw_staging_job *job) {
    for (size_t plane = 0; plane < job->planes; plane++)
        stage_plane(job, plane, false);
}

static uint32_t sum_window(const lw_depthwise_job *job, const uint8_t *staged, size_t n) {
    const int32_t zero = job->weight_zeros ? job->weight_zeros[n] : 0;
    uint32_t sum = 0;
    for (const lw_tap *tap = job->taps; tap < job->taps + job->tap_count; tap++) {
        const int8_t *lane = (const int8_t *)staged + tap->offset + n * LANE_TAPS;
        for (size_t i = 0; i < tap->count; i++)
            sum += (uint32_t)(lane[i] *
                              ((int8_t)job->panel[(tap->first_k + i * job->k_step) * LW_BLOCK_CHANNELS + n] -
                               zero));
    }
    return sum;
}

static void multiply(const lw_depthwise_job *job) {
    for (size_t line = 0; line < job->lines; line++) {
        for (size_t pixel = 0; pixel < job->pixels; pixel++) {
            const uint8_t *staged = job->staged + line * job->line_step + pixel * job->pixel_step;
            uint8_t *out =
                job->sink.data + (ptrdiff_t)line * job->line_stride + (ptrdiff_t)pixel * job->sink.stride;
            for (size_t n = 0; n < job->channels; n++)
                lw_sink_one(&job->sink, out, n, sum_window(job, staged, n));
        }
    }
}

const lw_depthwise_kernel lw_depthwise_scalar = {LW_FEATURES(SCALAR), "depthwise_scalar", LANE_TAPS, true, 1,
                                                 pack_rows,           pack_groups,        multiply};
