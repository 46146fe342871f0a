/* Loads and stores of whole and partial vectors, which touch no byte past the end. */
#ifndef LW_KERNELS_NEON_BYTES_H
#define LW_KERNELS_NEON_BYTES_H

#include "kernels/common.h"

#include <arm_neon.h>

/* The value is complete here, and no load moves across. Inner loops that fill the register file fix their
 * order with this: a compiler's own would spill, or would stall a core that runs in order. */
#define LW_PIN(vector) __asm__ volatile("" : "+w"(vector) : : "memory")

/* At any alignment. */
LW_INLINE int32x4_t lw_load_words(const void *source) {
    return vreinterpretq_s32_u8(vld1q_u8(source));
}

LW_INLINE void lw_store_words(void *target, int32x4_t words) {
    vst1q_u8(target, vreinterpretq_u8_s32(words));
}

/* Interleaves the lower halves of two vectors, or with `half` 1 the upper ones, in units of `bytes`. */
LW_INLINE uint8x16_t lw_zip(uint8x16_t a, uint8x16_t b, size_t bytes, size_t half) {
    if (bytes == 1)
        return half ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
    if (bytes == 2) {
        const uint16x8_t x = vreinterpretq_u16_u8(a), y = vreinterpretq_u16_u8(b);
        return vreinterpretq_u8_u16(half ? vzip2q_u16(x, y) : vzip1q_u16(x, y));
    }
    if (bytes == 4) {
        const uint32x4_t x = vreinterpretq_u32_u8(a), y = vreinterpretq_u32_u8(b);
        return vreinterpretq_u8_u32(half ? vzip2q_u32(x, y) : vzip1q_u32(x, y));
    }
    const uint64x2_t x = vreinterpretq_u64_u8(a), y = vreinterpretq_u64_u8(b);
    return vreinterpretq_u8_u64(half ? vzip2q_u64(x, y) : vzip1q_u64(x, y));
}

/* Interleaves 2, 4 or 8 vectors in units of `bytes`: unit 0 of each in turn, then unit 1, and so on. */
LW_INLINE void lw_interleave(uint8x16_t *vectors, size_t count, size_t bytes) {
    LW_UNROLL
    for (size_t round = 0; round < (size_t)__builtin_ctzll(count); round++) {
        uint8x16_t mixed[8];
        LW_UNROLL
        for (size_t i = 0; i < count; i++)
            mixed[i] = lw_zip(vectors[i / 2], vectors[i / 2 + count / 2], bytes, i % 2);
        LW_UNROLL
        for (size_t i = 0; i < count; i++)
            vectors[i] = mixed[i];
    }
}

/* Moves byte i + shift to byte i, for a shift from -16 to 16, and fills with zeros. */
LW_INLINE uint8x16_t lw_shift_bytes(uint8x16_t bytes, ptrdiff_t shift) {
    const uint8x16_t places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vqtbl1q_u8(bytes, vaddq_u8(places, vdupq_n_u8((uint8_t)shift)));
}

/* Bytes [from, end) of a row, at most 16, each ^ flip; the rest is zero. Bytes before `from` may be read. */
LW_INLINE uint8x16_t lw_load_tail(const uint8_t *row, size_t from, size_t end, uint8x16_t flip) {
    uint8x16_t last; /* Its top bytes are the row's last ones. */
    if (end >= 16) {
        last = vld1q_u8(row + end - 16);
    } else if (end >= 8) {
        const uint64x1_t head =
            vshl_u64(vreinterpret_u64_u8(vld1_u8(row)), vdup_n_s64(8 * (16 - (int64_t)end)));
        last = vcombine_u8(vreinterpret_u8_u64(head), vld1_u8(row + end - 8));
    } else {
        last = flip;
        for (size_t i = 0; i < end; i++)
            last = vextq_u8(last, vld1q_dup_u8(row + i), 1);
    }
    return lw_shift_bytes(veorq_u8(last, flip), 16 - (ptrdiff_t)(end - from));
}

/* The 16 bytes from `from` on of a row that ends at `end`, or as many as are left. */
LW_INLINE uint8x16_t lw_load_up_to16(const uint8_t *row, size_t from, size_t end, uint8x16_t flip) {
    return __builtin_expect(from + 16 <= end, 1) ? veorq_u8(vld1q_u8(row + from), flip)
                                                 : lw_load_tail(row, from, end, flip);
}

/* The first `count` bytes, which is below 16. */
LW_INLINE void lw_store_some(uint8_t *target, uint8x16_t bytes, size_t count) {
    if (count & 8) {
        vst1_u8(target, vget_low_u8(bytes));
        bytes = vextq_u8(bytes, bytes, 8);
    }
    if (count & 4) {
        memcpy(target + (count & 8), &(uint32_t){vgetq_lane_u32(vreinterpretq_u32_u8(bytes), 0)}, 4);
        bytes = vextq_u8(bytes, bytes, 4);
    }
    if (count & 2) {
        memcpy(target + (count & 12), &(uint16_t){vgetq_lane_u16(vreinterpretq_u16_u8(bytes), 0)}, 2);
        bytes = vextq_u8(bytes, bytes, 2);
    }
    if (count & 1)
        vst1q_lane_u8(target + (count & 14), bytes, 0);
}

/* The first `count` bytes, or all 16 if it is more. */
LW_INLINE void lw_store_up_to16(uint8_t *target, uint8x16_t bytes, size_t count) {
    if (__builtin_expect(count >= 16, 1))
        vst1q_u8(target, bytes);
    else
        lw_store_some(target, bytes, count);
}

/* Two vectors, saturated to int16. */
LW_INLINE int16x8_t lw_narrow_words(int32x4_t low, int32x4_t high) {
    return vqmovn_high_s32(vqmovn_s32(low), high);
}

/* Eight weights less their zero points, which may be NULL. */
LW_INLINE int16x8_t lw_less_zeros(int16x8_t weights, const int32_t *zeros) {
    return zeros ? vsubq_s16(weights, lw_narrow_words(vld1q_s32(zeros), vld1q_s32(zeros + 4))) : weights;
}

#endif
