/* Two int16 taps per lane. Inputs are at most 255 and weights less their zero point 255, so vpmaddwd is
 * exact. */
#include "kernels/avx2/pairs.h"
#include "kernels/avx2/position.h"

#define LANE_TAPS 2

LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    return make_position(lw_pair_bytes(rows[0], rows[1]), lw_pair_bytes(rows[0] + 8, rows[1] + 8));
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    return spread_firsts(firsts, 0x00010001, 0x80018000 + (uint32_t)plane * 0x00020002);
}

LW_INLINE __m256i to_eight_weights(__m256i lanes, const int32_t *zeros, size_t count) {
    const __m256i weights = _mm256_srai_epi16(_mm256_slli_epi16(lanes, 8), 8);
    if (!zeros)
        return weights;
    const __m256i zero = lw_load32(zeros);
    return _mm256_sub_epi16(
        weights,
        _mm256_blend_epi16(zero, count == 2 ? _mm256_slli_epi32(zero, 16) : _mm256_setzero_si256(), 0xaa));
}

LW_INLINE position to_weights(position lanes, const int32_t *zeros, size_t count) {
    return make_position(to_eight_weights((__m256i)lanes.low, zeros, count),
                         to_eight_weights((__m256i)lanes.high, zeros ? zeros + 8 : NULL, count));
}

LW_INLINE position dot(position sums, position inputs, position weights) {
    __m256i low = _mm256_madd_epi16((__m256i)inputs.low, (__m256i)weights.low);
    __m256i high = _mm256_madd_epi16((__m256i)inputs.high, (__m256i)weights.high);
    LW_PIN(low);
    LW_PIN(high);
    sums.low += (lw_sums32)low;
    sums.high += (lw_sums32)high;
    return sums;
}

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_avx2 = {LW_FEATURES(AVX2), "depthwise_avx2", LANE_TAPS, false, 30,
                                               pack_rows,         pack_groups,      multiply};
