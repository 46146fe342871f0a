/* Depthwise 3 x 3 on smlal. A block's weights are [9][16] int16, less their zero points. */
#include "kernels/depthwise_sliding.h"

#include "kernels/neon/sink.h"

enum { TAP_BYTES = 2 * LW_SLIDING_PANEL, BLOCK_BYTES = 10 * TAP_BYTES };

#define SPECIALISE_FLIPS true
#include "kernels/shared/depthwise_3x3_template.h"

LW_INLINE void prepare_block(const uint8_t *panel, const int32_t *zeros, size_t stride, uint8_t *weights) {
    (void)stride;
    for (size_t i = 0; i < 9 * (size_t)LW_SLIDING_BLOCK; i += 8) {
        const int16x8_t values = vmovl_s8(vld1_s8((const int8_t *)panel + i));
        vst1q_s16((int16_t *)weights + i, lw_less_zeros(values, zeros ? zeros + i % LW_SLIDING_BLOCK : NULL));
    }
}

LW_INLINE void add_eight(int32x4_t sums[2], uint16x8_t unsigned_inputs, int16x8_t weights) {
    const int16x8_t inputs = vreinterpretq_s16_u16(unsigned_inputs);
    sums[0] = vmlal_s16(sums[0], vget_low_s16(inputs), vget_low_s16(weights));
    sums[1] = vmlal_high_s16(sums[1], inputs, weights);
}

/* One row of the inputs, times one of the kernel. */
LW_INLINE void add_row(int32x4_t sums[][4], const tile_places *inputs, size_t row, size_t channel,
                       const int16_t *prepared, int stride, int pixels, bool flips) {
    int16x8_t weights[6];
    LW_UNROLL
    for (size_t i = 0; i < 6; i++)
        weights[i] = vld1q_s16(prepared + 8 * i);
    LW_UNROLL
    for (int column = 0; column < (pixels - 1) * stride + 3; column++) {
        const uint8x16_t bytes =
            veorq_u8(vld1q_u8(inputs->at[column][row] + channel), vdupq_n_u8(flips << 7));
        const uint16x8_t low = vmovl_u8(vget_low_u8(bytes)), high = vmovl_high_u8(bytes);
        LW_UNROLL
        for (int pixel = 0; pixel < pixels; pixel++) {
            const ptrdiff_t x = column - pixel * stride;
            if (x >= 0 && x < 3) {
                add_eight(sums[pixel], low, weights[2 * x]);
                add_eight(sums[pixel] + 2, high, weights[2 * x + 1]);
            }
        }
    }
}

LW_INLINE void multiply_tile(const lw_sliding_job *job, const tile_places *inputs, int stride, int pixels,
                             bool flips) {
    const uint8_t *prepared = job->weights;
    for (size_t next = 0; next < job->channels; next += LW_SLIDING_BLOCK, prepared += BLOCK_BYTES) {
        const size_t channel = lw_min_size(next, job->channels - LW_SLIDING_BLOCK);
        for (size_t line = 0; line < 1U + (stride == 1 && inputs->second_line); line++) {
            int32x4_t sums[TILE_PIXELS][4];
            LW_UNROLL
            for (size_t i = 0; i < 4 * (size_t)pixels; i++)
                sums[i / 4][i % 4] = vld1q_s32(job->sink.offsets + channel + i % 4 * 4);
            _Pragma("GCC unroll 1") for (size_t y = 0; y < 3; y++)
                add_row(sums, inputs, line + y, channel, (const int16_t *)(prepared + 3 * y * TAP_BYTES),
                        stride, pixels, flips);
            lw_store_rows(&job->sink, inputs->out + (ptrdiff_t)line * job->line_stride, channel,
                          LW_SLIDING_BLOCK, sums, pixels);
        }
    }
}

const lw_sliding_kernel lw_depthwise_3x3_neon = {
    .features = LW_FEATURES(NEON),
    .name = "depthwise_3x3_neon",
    .macs_per_ns = 5,
    .block_channels = LW_SLIDING_BLOCK,
    .needs = needs,
    .prepare = prepare,
    .multiply = multiply,
};
