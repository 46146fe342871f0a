#ifndef LW_KERNELS_AVXVNNI_DOT_H
#define LW_KERNELS_AVXVNNI_DOT_H

#include "kernels/avx2/bytes.h"

/* vpdpbusd. GCC copies the accumulator around the intrinsic, which costs a tile its registers. */
LW_INLINE lw_sums32 lw_dot256(lw_sums32 sums, __m256i input, __m256i weights) {
#if defined(__GNUC__) && !defined(__clang__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(input), "x"(weights));
    return sums;
#else
    return (lw_sums32)_mm256_dpbusd_avx_epi32((__m256i)sums, input, weights);
#endif
}

/* vpdpwssd, likewise. */
LW_INLINE lw_sums32 lw_dot_pairs256(lw_sums32 sums, __m256i a, __m256i b) {
#if defined(__GNUC__) && !defined(__clang__)
    __asm__ volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
#else
    return (lw_sums32)_mm256_dpwssd_avx_epi32((__m256i)sums, a, b);
#endif
}

#endif
