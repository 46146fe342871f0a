/* Four byte taps per lane, on the 256-bit vpdpbusd. */
#ifndef LW_KERNELS_AVXVNNI_POSITION_H
#define LW_KERNELS_AVXVNNI_POSITION_H

#include "kernels/avx2/position.h"
#include "kernels/avxvnni/dot.h"

#define LANE_TAPS 4

/* Once permuted, each half holds four channels of rows 0, 2, 1 and 3. */
LW_INLINE __m256i transpose_bytes(__m256i quads) {
    const __m128i order = _mm_setr_epi8(0, 8, 4, 12, 1, 9, 5, 13, 2, 10, 6, 14, 3, 11, 7, 15);
    return _mm256_shuffle_epi8(_mm256_permute4x64_epi64(quads, 0xd8), lw_join(order, order));
}

LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    const __m256i top = lw_join(lw_load16(rows[0]), lw_load16(rows[1])),
                  bottom = lw_join(lw_load16(rows[2]), lw_load16(rows[3]));
    return make_position(transpose_bytes(_mm256_unpacklo_epi32(top, bottom)),
                         transpose_bytes(_mm256_unpackhi_epi32(top, bottom)));
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    return spread_firsts(firsts, 0x01010101, 0x03020100 + (uint32_t)plane * 0x04040404);
}

LW_INLINE position dot(position sums, position inputs, position weights) {
    return (position){lw_dot256(sums.low, (__m256i)inputs.low, (__m256i)weights.low),
                      lw_dot256(sums.high, (__m256i)inputs.high, (__m256i)weights.high)};
}

#endif
