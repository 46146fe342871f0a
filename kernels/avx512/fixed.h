/* Both fixed-point modes in ten instructions, for sums below 2^30 in magnitude and no positive exponent.
 *
 * With r = -exponent, the high half of 2 * sum * M + nudge is the product over 2^31, rounded, plus half of
 * 2^r. A shift by r then rounds it again; for the tie to go away from zero, a negative sum first takes 1 off.
 * To round only once, the nudge has just the half of 2^r. Nothing wraps, since each term is below 2^62.
 *
 * If the stage rounds up, seven are enough: the result is the high half of sum * M + nudge / 2, shifted by r
 * - 1. */
#ifndef LW_KERNELS_AVX512_FIXED_H
#define LW_KERNELS_AVX512_FIXED_H

#include "kernels/output.h"

#include <immintrin.h>

/* For 16 columns. The 64-bit fields are for the even and for the odd ones. */
typedef struct lw_fixed512 {
    __m512i multiplier[2], nudge[2];
    __m512i right;
    __m512i sign_shift; /* 31 gives a sum's sign, and 32 gives 0. */
} lw_fixed512;

LW_INLINE lw_fixed512 lw_open_fixed(__m512i multipliers, __m512i exponents, const lw_stage *stage) {
    const lw_stage_kind kind = stage->kind;
    const __m512i right = _mm512_sub_epi32(_mm512_setzero_si512(), exponents),
                  low_half = _mm512_set1_epi64(stage->rounds_up ? 1LL << 30 : 1LL << 31);
    const __mmask16 twice = kind == LW_STAGE_DOUBLE_ROUND ? _mm512_test_epi32_mask(right, right) : 0;
    const __m512i rights[] = {_mm512_maskz_mov_epi32(0x5555, right), _mm512_srli_epi64(right, 32)};
    lw_fixed512 fixed = {.multiplier = {multipliers, _mm512_srli_epi64(multipliers, 32)},
                         .right = _mm512_sub_epi32(right, _mm512_set1_epi32(stage->rounds_up)),
                         .sign_shift = _mm512_mask_set1_epi32(_mm512_set1_epi32(32), twice, 31)};
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        fixed.nudge[odd] = _mm512_sllv_epi64(low_half, rights[odd]);
        if (kind == LW_STAGE_DOUBLE_ROUND)
            fixed.nudge[odd] |= low_half;
    }
    return fixed;
}

LW_INLINE __m512i lw_scale_fixed(__m512i sums, const lw_fixed512 *fixed, bool rounds_up) {
    const __m512i doubled = rounds_up ? sums : _mm512_add_epi32(sums, sums);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32(doubled, fixed->multiplier[0]), fixed->nudge[0]),
                  odd = _mm512_add_epi64(
                      _mm512_mul_epi32(_mm512_shuffle_epi32(doubled, _MM_PERM_CDAB), fixed->multiplier[1]),
                      fixed->nudge[1]);
    const __m512i high = _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
    return _mm512_srav_epi32(
        rounds_up ? high : _mm512_sub_epi32(high, _mm512_srlv_epi32(sums, fixed->sign_shift)), fixed->right);
}

#endif
