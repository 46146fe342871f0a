/* kernels/shared/floats.h for AVX-512. */
#ifndef LW_KERNELS_AVX512_FLOATS_H
#define LW_KERNELS_AVX512_FLOATS_H

#define VECTOR_BYTES 64
#define OWN_GREATER_AND_LESSER
#include "kernels/shared/floats_fixed.h"

#include <immintrin.h>

LW_INLINE __mmask16 mask_of_first(size_t count) {
    return (__mmask16)((1U << count) - 1);
}

/* Only where the compiler knows it: a mask costs less than a branch. */
LW_INLINE bool is_whole(size_t count) {
    return __builtin_constant_p(count) && count == LANES;
}

LW_INLINE __m256i load_halves(const void *source, size_t count) {
    return is_whole(count) ? _mm256_loadu_si256(source)
                           : _mm256_maskz_loadu_epi16(mask_of_first(count), source);
}

LW_INLINE void store_halves(void *target, __m256i halves, size_t count) {
    if (is_whole(count))
        _mm256_storeu_si256(target, halves);
    else
        _mm256_mask_storeu_epi16(target, mask_of_first(count), halves);
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    return is_whole(count) ? _mm512_loadu_ps(source) : _mm512_maskz_loadu_ps(mask_of_first(count), source);
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    return (floats)((words)_mm512_cvtepu16_epi32(load_halves(source, count)) << 16);
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    return _mm512_cvtph_ps(load_halves(source, count));
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    if (is_whole(count))
        _mm512_storeu_ps(target, values);
    else
        _mm512_mask_storeu_ps(target, mask_of_first(count), values);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    store_halves(target, _mm512_cvtepi32_epi16((__m512i)bf16_bits_of(values)), count);
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    store_halves(target, _mm512_maskz_cvtps_ph(0xffff, values, _MM_FROUND_TO_NEAREST_INT), count);
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

LW_INLINE floats greater_of(floats a, floats b) {
    return _mm512_max_ps(a, b);
}

LW_INLINE floats lesser_of(floats a, floats b) {
    return _mm512_min_ps(a, b);
}

LW_INLINE ints round_even(floats values) {
    return (ints)_mm512_cvtps_epi32(values);
}

LW_INLINE float sum_of_lanes(floats values) {
    const __m256 half = _mm512_castps512_ps256(values) + _mm512_extractf32x8_ps(values, 1);
    __m128 some = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
    some += _mm_movehl_ps(some, some);
    return some[0] + some[1];
}

LW_INLINE float greatest_lane(floats values) {
    const __m256 half = _mm256_max_ps(_mm512_castps512_ps256(values), _mm512_extractf32x8_ps(values, 1));
    __m128 some = _mm_max_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    some = _mm_max_ps(some, _mm_movehl_ps(some, some));
    return _mm_max_ss(some, _mm_movehdup_ps(some))[0];
}

LW_INLINE floats unzip_lanes(floats low, floats high, bool odd) {
    return (floats)_mm512_permutex2var_epi32((__m512i)low, (__m512i)(2 * lane_numbers() + (int32_t)odd),
                                             (__m512i)high);
}

LW_INLINE floats zip_lanes(floats a, floats b, bool upper) {
    const ints lanes = lane_numbers();
    const ints picks = (lanes >> 1) + (lanes & 1) * LANES + (upper ? LANES / 2 : 0);
    return (floats)_mm512_permutex2var_epi32((__m512i)a, (__m512i)picks, (__m512i)b);
}

#endif
