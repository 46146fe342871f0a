/* kernels/shared/lanes.h for AVX-512. */
#ifndef LW_KERNELS_AVX512_LANES_H
#define LW_KERNELS_AVX512_LANES_H

#include "kernels/avx512/floats.h"
#include "kernels/shared/lanes.h"

/* Unlike kernels/shared/lanes.h's rule, spare lanes are 0: only a softmax would mind. */
LW_INLINE bytes load_bytes(const uint8_t *source, size_t count) {
    if (count == VECTOR_BYTES)
        return (bytes)_mm512_loadu_si512(source);
    return (bytes)_mm512_maskz_loadu_epi8((1ULL << count) - 1, source);
}

LW_INLINE void store_bytes(uint8_t *target, bytes values, size_t count) {
    if (count == VECTOR_BYTES)
        _mm512_storeu_si512(target, (__m512i)values);
    else
        _mm512_mask_storeu_epi8(target, (1ULL << count) - 1, (__m512i)values);
}

LW_INLINE bytes shuffle(bytes values, bytes picks) {
    return (bytes)_mm512_shuffle_epi8((__m512i)values, (__m512i)picks);
}

LW_INLINE bytes narrow(const ints parts[4], int32_t offset) {
    const __m512i shift = _mm512_set1_epi16((int16_t)offset);
    return (bytes)_mm512_packus_epi16(
        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)parts[0], (__m512i)parts[1]), shift),
        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)parts[2], (__m512i)parts[3]), shift));
}

LW_INLINE bytes max_bytes(bytes a, bytes b) {
    return (bytes)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

LW_INLINE bytes min_bytes(bytes a, bytes b) {
    return (bytes)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

#define HAS_HALVES_BELOW
LW_INLINE bool has_halves_below(const ints parts[4], int32_t limit) {
    const __m512i least = _mm512_min_epu16(_mm512_min_epu16((__m512i)parts[0], (__m512i)parts[1]),
                                           _mm512_min_epu16((__m512i)parts[2], (__m512i)parts[3]));
    const __m512i shortfall = _mm512_subs_epu16(_mm512_set1_epi32(limit), least);
    return _mm512_test_epi32_mask(shortfall, shortfall) != 0;
}

LW_INLINE ints times(ints a, ints b) {
    const __m512i half = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32((__m512i)a, (__m512i)b), half);
    const __m512i odd = _mm512_add_epi64(
        _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32)), half);
    return (ints)_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
}

#endif
