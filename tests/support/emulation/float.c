#include "tests/support/emulation/stand_in.h"

#define ON_HALVES(half, v) JOIN(half((__m256)LOW(v)), half((__m256)HIGH(v)))

/* The last argument of these two, and of the truncation, only suppresses exceptions. */
#define BY_HALVES(name, half)                                                                                \
    STAND_IN(__m512i, name)(__m512 a, __m512 b, int exceptions) {                                            \
        (void)exceptions;                                                                                    \
        return JOIN(half((__m256)LOW(a), (__m256)LOW(b)), half((__m256)HIGH(a), (__m256)HIGH(b)));           \
    }

BY_HALVES(min_ps_512, _mm256_min_ps)
BY_HALVES(max_ps_512, _mm256_max_ps)

/* Bits 0 and 1 of `mode` choose a direction, unless bit 2 leaves that to MXCSR. */
#define WITH_ROUNDING(instruction, values, mode)                                                             \
    ((mode) & 4          ? instruction(values, 4)                                                            \
     : ((mode) & 3) == 0 ? instruction(values, 0)                                                            \
     : ((mode) & 3) == 1 ? instruction(values, 1)                                                            \
     : ((mode) & 3) == 2 ? instruction(values, 2)                                                            \
                         : instruction(values, 3))

static __m512i round_to_whole(__m512 values, int mode) {
    return JOIN(WITH_ROUNDING(_mm256_round_ps, (__m256)LOW(values), mode),
                WITH_ROUNDING(_mm256_round_ps, (__m256)HIGH(values), mode));
}

STAND_IN(i32x16, mask_rndscale_ps_512)(__m512 values, int mode, i32x16 old, unsigned mask, int exceptions) {
    (void)exceptions;
    if (mode >> 4)
        __builtin_trap(); /* Keeping fraction bits is not emulated. */
    i32x16 result = (i32x16)round_to_whole(values, mode);
    KEEP_UNMASKED(result, old, mask);
    return result;
}

STAND_IN(i32x16, mask_cvttps2dq_512)(__m512 values, i32x16 old, unsigned mask, int exceptions) {
    (void)exceptions;
    i32x16 result = (i32x16)ON_HALVES(_mm256_cvttps_epi32, values);
    KEEP_UNMASKED(result, old, mask);
    return result;
}

STAND_IN(i32x16, mask_cvtps2dq_512)(__m512 values, i32x16 old, unsigned mask, int mode) {
    return lw_stand_in_mask_cvttps2dq_512((__m512)round_to_whole(values, mode), old, mask, 0);
}

STAND_IN(i16x16, mask_vcvtps2ph_512)(__m512 values, int mode, i16x16 old, unsigned mask) {
    i16x16 result = (i16x16)_mm256_set_m128i(WITH_ROUNDING(_mm256_cvtps_ph, (__m256)HIGH(values), mode),
                                             WITH_ROUNDING(_mm256_cvtps_ph, (__m256)LOW(values), mode));
    KEEP_UNMASKED(result, old, mask);
    return result;
}
