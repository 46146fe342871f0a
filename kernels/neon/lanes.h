/* kernels/shared/lanes.h for NEON, with what the pool and softmax templates ask for. */
#ifndef LW_KERNELS_NEON_LANES_H
#define LW_KERNELS_NEON_LANES_H

#include "kernels/neon/floats.h"
#include "kernels/shared/lanes.h"

LW_INLINE bytes load_bytes(const uint8_t *source, size_t count) {
    if (count == VECTOR_BYTES)
        return (bytes)vld1q_u8(source);
    const row_ends ends = load_ends(source, count);
    return (bytes)vcombine_u8(vcreate_u8(ends.head), vcreate_u8(ends.tail));
}

LW_INLINE void store_bytes(uint8_t *target, bytes values, size_t count) {
    const uint64x2_t halves = (uint64x2_t)values;
    if (count == VECTOR_BYTES)
        vst1q_u8(target, (uint8x16_t)values);
    else
        store_ends(target, (row_ends){vgetq_lane_u64(halves, 0), vgetq_lane_u64(halves, 1)}, count);
}

LW_INLINE bytes shuffle(bytes values, bytes picks) {
    return (bytes)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)picks);
}

LW_INLINE bytes narrow(const ints parts[4], int32_t offset) {
    const int16x8_t shift = vdupq_n_s16((int16_t)offset);
    const int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)parts[0]), (int32x4_t)parts[1]);
    const int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)parts[2]), (int32x4_t)parts[3]);
    return (bytes)vqmovun_high_s16(vqmovun_s16(vqaddq_s16(low, shift)), vqaddq_s16(high, shift));
}

LW_INLINE bytes max_bytes(bytes a, bytes b) {
    return (bytes)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
}

LW_INLINE bytes min_bytes(bytes a, bytes b) {
    return (bytes)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}

LW_INLINE ints times(ints a, ints b) {
    return (ints)vqrdmulhq_s32((int32x4_t)a, (int32x4_t)b);
}

LW_INLINE shorts widen_half(bytes values, int half) {
    return (shorts)(half ? vmovl_high_u8((uint8x16_t)values) : vmovl_u8(vget_low_u8((uint8x16_t)values)));
}

LW_INLINE ints widen_shorts(shorts values, int half) {
    return (ints)(half ? vmovl_high_u16((uint16x8_t)values) : vmovl_u16(vget_low_u16((uint16x8_t)values)));
}

LW_INLINE ints sum_bytes(bytes values) {
    return (ints)vpaddlq_u16(vpaddlq_u8((uint8x16_t)values));
}

LW_INLINE int32_t sum_of_ints(ints values) {
    return vaddvq_s32((int32x4_t)values);
}

LW_INLINE uint8_t greatest_byte(bytes values) {
    return vmaxvq_u8((uint8x16_t)values);
}

LW_INLINE bool any_byte(bytes mask) {
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

#endif
