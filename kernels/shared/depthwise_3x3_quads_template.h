/* The functions of a lw_sliding_kernel for tiers with four byte taps per lane, from the definitions that
 * depthwise_template.h takes. A lane holds a column of four rows, which serves both lines: their weights are
 * (w0, w1, w2, 0) and (0, w0, w1, w2). A block's weights are [line][kernel column] positions. */
enum { BLOCK_BYTES = 6 * LW_POSITION_BYTES };

#define SPECIALISE_FLIPS false
#include "kernels/shared/depthwise_3x3_template.h"

LW_INLINE void prepare_block(const uint8_t *panel, const int32_t *zeros, size_t stride, uint8_t *weights) {
    (void)zeros;
    static const uint8_t none[LW_SLIDING_BLOCK];
    for (size_t x = 0; x < 3; x++) {
        const uint8_t *const rows[] = {none, panel + 16 * x, panel + 16 * (x + 3), panel + 16 * (x + 6),
                                       none};
        store_position(weights + x * LW_POSITION_BYTES, interleave(rows + 1));
        if (stride == 1)
            store_position(weights + (x + 3) * LW_POSITION_BYTES, interleave(rows));
    }
}

LW_INLINE void add_line(position *sums, const position *columns, const position weights[3], int stride,
                        int pixels) {
    LW_UNROLL
    for (int x = 0; x < 3; x++) {
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            sums[i] = dot(sums[i], columns[i * stride + x], weights[x]);
    }
}

LW_INLINE void multiply_line(const lw_sliding_job *job, const position *columns, const uint8_t *prepared,
                             size_t channel, uint8_t *out, int line, int stride, int pixels) {
    const position offsets = load_position(job->sink.offsets + channel);
    position sums[TILE_PIXELS], weights[3];
    LW_UNROLL
    for (int i = 0; i < pixels; i++)
        sums[i] = offsets;
    /* A weight less its zero point does not fit a byte, so the zero points multiply the window's sum. */
    if (job->weight_zeros) {
        weights[0] = weights[1] = weights[2] = splat_lane(0x010101U << 8 * line);
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            sums[i] = splat_lane(0);
        add_line(sums, columns, weights, stride, pixels);
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            sums[i] = subtract_product(offsets, sums[i], load_position(job->weight_zeros + channel));
    }
    LW_UNROLL
    for (size_t x = 0; x < 3; x++)
        weights[x] = load_position(prepared + (3 * (size_t)line + x) * LW_POSITION_BYTES);
    add_line(sums, columns, weights, stride, pixels);
    lw_sink sink = job->sink;
    sink.scales = sink.scales ? sink.scales + channel : NULL;
    const outlet to = open_outlet(&sink, LW_SLIDING_BLOCK);
    store_pixels(&to, out + (sink.scales ? channel : 4 * channel), sums, pixels);
}

LW_INLINE void multiply_tile(const lw_sliding_job *job, const tile_places *inputs, int stride, int pixels,
                             bool flips) {
    uint8_t *out = inputs->out;
    const int count = (pixels - 1) * stride + 3;
    const uint8_t *prepared = job->weights;
    for (size_t next = 0; next < job->channels; next += LW_SLIDING_BLOCK, prepared += BLOCK_BYTES) {
        const size_t channel = lw_min_size(next, job->channels - LW_SLIDING_BLOCK);
        position columns[TILE_COLUMNS];
        LW_UNROLL
        for (int x = 0; x < count; x++) {
            const uint8_t *const *at = inputs->at[x];
            const uint8_t *const rows[] = {at[0] + channel, at[1] + channel, at[2] + channel,
                                           at[4 - stride] + channel};
            columns[x] = flips ? xor_positions(interleave(rows), splat_lane(job->flip * 0x01010101U))
                               : interleave(rows);
        }
        multiply_line(job, columns, prepared, channel, out, 0, stride, pixels);
        if (stride == 1 && inputs->second_line)
            multiply_line(job, columns, prepared, channel, out + job->line_stride, 1, stride, pixels);
    }
}
