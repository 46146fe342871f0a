/* The parts of depthwise_template.h that all tiers with 256-bit vectors share. */
#ifndef LW_KERNELS_AVX2_POSITION_H
#define LW_KERNELS_AVX2_POSITION_H

#include "kernels/avx2/sink.h"
#include "kernels/depthwise.h"

enum { PIXEL_TILE = 4 };

typedef struct position {
    lw_sums32 low, high;
} position;

typedef lw_outlet outlet;

LW_INLINE position make_position(__m256i low, __m256i high) {
    return (position){(lw_sums32)low, (lw_sums32)high};
}

LW_INLINE position load_position(const void *source) {
    return make_position(lw_load32(source), lw_load32((const uint8_t *)source + 32));
}

LW_INLINE void store_position(uint8_t *target, position lanes) {
    lw_store32(target, (__m256i)lanes.low);
    lw_store32(target + 32, (__m256i)lanes.high);
}

LW_INLINE position splat_lane(uint32_t lane) {
    return make_position(_mm256_set1_epi32((int32_t)lane), _mm256_set1_epi32((int32_t)lane));
}

LW_INLINE position xor_positions(position a, position b) {
    return (position){a.low ^ b.low, a.high ^ b.high};
}

LW_INLINE position subtract_product(position sums, position a, position b) {
    return (position){sums.low - a.low * b.low, sums.high - a.high * b.high};
}

LW_INLINE position load_windows(const uint8_t *pixel, const uint8_t *windows) {
    return make_position(lw_join(lw_load16(pixel + windows[0]), lw_load16(pixel + windows[1])),
                         lw_join(lw_load16(pixel + windows[2]), lw_load16(pixel + windows[3])));
}

LW_INLINE position shuffle(position windows, position by) {
    return make_position(_mm256_shuffle_epi8((__m256i)windows.low, (__m256i)by.low),
                         _mm256_shuffle_epi8((__m256i)windows.high, (__m256i)by.high));
}

/* Lane n is firsts[n] * spread + steps. */
LW_INLINE position spread_firsts(const uint8_t *firsts, uint32_t spread, uint32_t steps) {
    const position each = make_position(_mm256_cvtepu8_epi32(_mm_loadu_si64(firsts)),
                                        _mm256_cvtepu8_epi32(_mm_loadu_si64(firsts + 8)));
    return (position){each.low * spread + steps, each.high * spread + steps};
}

LW_INLINE outlet open_outlet(const lw_sink *sink, size_t channels) {
    return lw_open_outlet(sink, channels);
}

LW_INLINE void store_pixels(const outlet *to, uint8_t *out, const position *sums, int pixels) {
    lw_sums32 rows[PIXEL_TILE][2];
    LW_UNROLL
    for (int i = 0; i < pixels; i++) {
        rows[i][0] = sums[i].low;
        rows[i][1] = sums[i].high;
    }
    lw_store_rows(to, out, rows, pixels, 2);
}

#endif
