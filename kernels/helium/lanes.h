/* What the Helium kernels share. Loads of words and halfwords fault unless they are aligned, so whatever may
 * be unaligned moves as bytes. */
#ifndef LW_KERNELS_HELIUM_LANES_H
#define LW_KERNELS_HELIUM_LANES_H

#include "kernels/common.h"

#include <arm_mve.h>

/* The predicate register, in a list of clobbers. Clang has no name for it, so assembly that sets it stands in
 * a function that is not inlined and has no other predicates. */
#ifdef __clang__
#define LW_PREDICATE "cc"
#else
#define LW_PREDICATE "p0"
#endif

/* Whether the vector unit has floats. */
#define LW_HELIUM_FLOATS (__ARM_FEATURE_MVE & 2)

/* Up to four words, and zeros after them. */
LW_INLINE int32x4_t lw_load_words(const uint8_t *source, mve_pred16_t live) {
    return vreinterpretq_s32_u8(vldrbq_z_u8(source, live));
}

LW_INLINE void lw_store_words(uint8_t *target, int32x4_t words, mve_pred16_t live) {
    vstrbq_p_u8(target, vreinterpretq_u8_s32(words), live);
}

/* (value * multiplier + 2^30) >> 31, then divided by 2^-shift with ties away from zero; shift <= 0. The
 * rounding shift takes ties up, so a negative number that is shifted at all is first lowered by 1. */
LW_INLINE int32x4_t lw_round_twice(int32x4_t value, int32x4_t multiplier, int32x4_t shift) {
    const int32x4_t high = vqrdmulhq_s32(value, multiplier);
    return vrshlq_s32(vaddq_s32(high, vshrq_n_s32(vandq_s32(high, shift), 31)), shift);
}

/* The bounds have the zero point taken off, so that adding it cannot overflow. */
LW_INLINE int32x4_t lw_clamp_and_add(int32x4_t value, int32x4_t low, int32x4_t high, int32_t zero_point) {
    return vaddq_n_s32(vminq_s32(vmaxq_s32(value, low), high), zero_point);
}

#endif
