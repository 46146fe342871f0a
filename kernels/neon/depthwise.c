/* Two int16 taps on smlal. It multiplies lane by lane, so a position of inputs or weights keeps its taps
 * apart: the 16 channels of the first, then those of the second. */
#define LANE_TAPS 2

#include "kernels/neon/position.h"

LW_INLINE int16x8_t shorts_of(position lanes, size_t i) {
    return vreinterpretq_s16_s32(lanes.v[i]);
}

LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    POSITION_OF(lw_zip(vld1q_u8(rows[i / 2]), vdupq_n_u8(0), 1, i % 2));
}

/* Eight channels look into two windows. An index past them gives the zero of a high byte. */
LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    const uint8x16_t places =
        vaddq_u8(vld1q_u8(firsts), vreinterpretq_u8_u64(vdupq_n_u64(0x1010101000000000)));
    POSITION_OF(
        lw_zip(vaddq_u8(places, vdupq_n_u8((uint8_t)(2 * plane + i / 2))), vdupq_n_u8(0xff), 1, i % 2));
}

LW_INLINE position shuffle(position windows, position by) {
    POSITION_OF(vqtbl2q_u8((uint8x16x2_t){{bytes_of(windows, i % 2 * 2), bytes_of(windows, i % 2 * 2 + 1)}},
                           bytes_of(by, i)));
}

LW_INLINE position to_weights(position lanes, const int32_t *zeros, size_t count) {
    POSITION_OF(lw_less_zeros(vmovl_s8(vmovn_s16(shorts_of(lanes, i))),
                              zeros && i / 2 < count ? zeros + i % 2 * 8 : NULL));
}

LW_INLINE position dot(position sums, position inputs, position weights) {
    LW_UNROLL
    for (size_t i = 0; i < 8; i++) {
        const int16x8_t a = shorts_of(inputs, i / 2), b = shorts_of(weights, i / 2);
        const int32x4_t sum = sums.v[i % 4];
        sums.v[i % 4] = i % 2 ? vmlal_high_s16(sum, a, b) : vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b));
    }
    return sums;
}

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_neon = {LW_FEATURES(NEON), "depthwise_neon", LANE_TAPS, false, 4,
                                               pack_rows,         pack_groups,      multiply};
