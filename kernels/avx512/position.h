/* Four byte taps per lane, and a whole position per vector. */
#ifndef LW_KERNELS_AVX512_POSITION_H
#define LW_KERNELS_AVX512_POSITION_H

#include "kernels/depthwise.h"

#include "kernels/avx2/bytes.h"
#include "kernels/avx512/sink.h"

#define LANE_TAPS 4
enum { PIXEL_TILE = 8 };

typedef __m512i position;

typedef struct outlet {
    lw_bounds512 bounds;
    const float *scales;
    ptrdiff_t stride;
    size_t channels;
} outlet;

LW_INLINE position load_position(const void *source) {
    return _mm512_loadu_si512(source);
}

LW_INLINE void store_position(uint8_t *target, position lanes) {
    _mm512_storeu_si512(target, lanes);
}

LW_INLINE position splat_lane(uint32_t lane) {
    return _mm512_set1_epi32((int32_t)lane);
}

LW_INLINE position xor_positions(position a, position b) {
    return _mm512_xor_si512(a, b);
}

LW_INLINE position subtract_product(position sums, position a, position b) {
    return _mm512_sub_epi32(sums, _mm512_mullo_epi32(a, b));
}

/* Masked broadcasts from memory leave the shuffle port free. */
LW_INLINE position load_quarters(const uint8_t *a, const uint8_t *b, const uint8_t *c, const uint8_t *d) {
    position all = _mm512_broadcast_i32x4(lw_load16(a));
    all = _mm512_mask_broadcast_i32x4(all, 0x00f0, lw_load16(b));
    all = _mm512_mask_broadcast_i32x4(all, 0x0f00, lw_load16(c));
    return _mm512_mask_broadcast_i32x4(all, 0xf000, lw_load16(d));
}

LW_INLINE position load_windows(const uint8_t *pixel, const uint8_t *windows) {
    return load_quarters(pixel + windows[0], pixel + windows[1], pixel + windows[2], pixel + windows[3]);
}

LW_INLINE position shuffle(position windows, position by) {
    return _mm512_shuffle_epi8(windows, by);
}

LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    const position order = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    return shuffle(lw_transpose_lanes(load_quarters(rows[0], rows[1], rows[2], rows[3])), order);
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    return _mm512_add_epi32(
        _mm512_mullo_epi32(_mm512_cvtepu8_epi32(lw_load16(firsts)), splat_lane(0x01010101)),
        splat_lane(0x03020100 + (uint32_t)plane * 0x04040404));
}

LW_INLINE position dot(position sums, position inputs, position weights) {
    return lw_dot512(sums, inputs, weights);
}

LW_INLINE outlet open_outlet(const lw_sink *sink, size_t channels) {
    return (outlet){lw_open_bounds(sink), sink->scales, sink->stride, channels};
}

LW_INLINE void store_pixels(const outlet *to, uint8_t *out, const position *sums, int pixels) {
    if (to->scales) {
        lw_store_narrow_rows(&to->bounds, sums, pixels, to->scales, out, to->stride, to->channels);
        return;
    }
    LW_UNROLL
    for (int i = 0; i < pixels; i++)
        store_position(out + i * to->stride, sums[i]);
}

#endif
