/* The parts of depthwise_template.h that the Arm tiers share. */
#ifndef LW_KERNELS_NEON_POSITION_H
#define LW_KERNELS_NEON_POSITION_H

#include "kernels/depthwise.h"
#include "kernels/neon/sink.h"

/* In the type of the sums: GCC copies a sum whose type changes on every turn of a loop. */
typedef struct position {
    int32x4_t v[4];
} position;

/* The position whose vector `i` has the bits of `vector`. */
#define POSITION_OF(vector)                                                                                  \
    position made;                                                                                           \
    LW_UNROLL                                                                                                \
    for (size_t i = 0; i < 4; i++)                                                                           \
        made.v[i] = (int32x4_t)(vector);                                                                     \
    return made

LW_INLINE uint8x16_t bytes_of(position lanes, size_t i) {
    return vreinterpretq_u8_s32(lanes.v[i]);
}

LW_INLINE position load_position(const void *source) {
    POSITION_OF(vld1q_u8((const uint8_t *)source + 16 * i));
}

LW_INLINE void store_position(uint8_t *target, position lanes) {
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        lw_store_words(target + 16 * i, lanes.v[i]);
}

LW_INLINE position splat_lane(uint32_t lane) {
    POSITION_OF(vdupq_n_u32(lane));
}

LW_INLINE position xor_positions(position a, position b) {
    POSITION_OF(veorq_s32(a.v[i], b.v[i]));
}

LW_INLINE position subtract_product(position sums, position a, position b) {
    POSITION_OF(vmlsq_s32(sums.v[i], a.v[i], b.v[i]));
}

LW_INLINE position load_windows(const uint8_t *pixel, const uint8_t *windows) {
    POSITION_OF(vld1q_u8(pixel + windows[i]));
}

#if LANE_TAPS == 4
LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    uint8x16_t bytes[] = {vld1q_u8(rows[0]), vld1q_u8(rows[1]), vld1q_u8(rows[2]), vld1q_u8(rows[3])};
    lw_interleave(bytes, 4, 1);
    POSITION_OF(bytes[i]);
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    const position each = interleave((const uint8_t *const[]){firsts, firsts, firsts, firsts});
    const position steps = splat_lane(0x03020100 + (uint32_t)plane * 0x04040404);
    POSITION_OF(vaddq_u8(bytes_of(each, i), bytes_of(steps, i)));
}

LW_INLINE position shuffle(position windows, position by) {
    POSITION_OF(vqtbl1q_u8(bytes_of(windows, i), bytes_of(by, i)));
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
        rows[i / 4][i % 4] = sums[i / 4].v[i % 4];
    lw_store_rows(to->sink, out, 0, to->channels, rows, pixels);
}

#endif
