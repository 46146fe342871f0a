/* The parts of depthwise_template.h that the Arm tiers share. */
#ifndef LW_KERNELS_NEON_POSITION_H
#define LW_KERNELS_NEON_POSITION_H

#include "kernels/depthwise.h"
#include "kernels/neon/sink.h"

typedef struct position {
    uint8x16_t v[4];
} position;

/* The position whose vector `i` is `vector`. */
#define POSITION_OF(vector)                                                                                  \
    position made;                                                                                           \
    LW_UNROLL                                                                                                \
    for (size_t i = 0; i < 4; i++)                                                                           \
        made.v[i] = (vector);                                                                                \
    return made

LW_INLINE int32x4_t words_of(position lanes, size_t i) {
    return vreinterpretq_s32_u8(lanes.v[i]);
}

LW_INLINE position load_position(const void *source) {
    POSITION_OF(vld1q_u8((const uint8_t *)source + 16 * i));
}

LW_INLINE void store_position(uint8_t *target, position lanes) {
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        vst1q_u8(target + 16 * i, lanes.v[i]);
}

LW_INLINE position splat_lane(uint32_t lane) {
    POSITION_OF(vreinterpretq_u8_u32(vdupq_n_u32(lane)));
}

LW_INLINE position xor_positions(position a, position b) {
    POSITION_OF(veorq_u8(a.v[i], b.v[i]));
}

LW_INLINE position subtract_product(position sums, position a, position b) {
    POSITION_OF(vreinterpretq_u8_s32(vmlsq_s32(words_of(sums, i), words_of(a, i), words_of(b, i))));
}

LW_INLINE position load_windows(const uint8_t *pixel, const uint8_t *windows) {
    POSITION_OF(vld1q_u8(pixel + windows[i]));
}

#if LANE_TAPS == 4
LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    position lanes = {{vld1q_u8(rows[0]), vld1q_u8(rows[1]), vld1q_u8(rows[2]), vld1q_u8(rows[3])}};
    lw_interleave(lanes.v, 4, 1);
    return lanes;
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    const position each = interleave((const uint8_t *const[]){firsts, firsts, firsts, firsts});
    const position steps = splat_lane(0x03020100 + (uint32_t)plane * 0x04040404);
    POSITION_OF(vaddq_u8(each.v[i], steps.v[i]));
}

LW_INLINE position shuffle(position windows, position by) {
    POSITION_OF(vqtbl1q_u8(windows.v[i], by.v[i]));
}
#endif

enum { PIXEL_TILE = 4 };

typedef struct outlet {
    const lw_sink *sink;
    size_t channels;
} outlet;

LW_INLINE outlet open_outlet(const lw_sink *sink, size_t channels) {
    return (outlet){sink, channels};
}

LW_INLINE void store_pixels(const outlet *to, uint8_t *out, const position *sums, int pixels) {
    int32x4_t rows[PIXEL_TILE][4];
    LW_UNROLL
    for (size_t i = 0; i < 4 * (size_t)pixels; i++)
        rows[i / 4][i % 4] = words_of(sums[i / 4], i % 4);
    lw_store_rows(to->sink, out, 0, to->channels, rows, pixels);
}

#endif
