/* kernels/shared/floats.h for AVX2. */
#ifndef LW_KERNELS_AVX2_FLOATS_H
#define LW_KERNELS_AVX2_FLOATS_H

#define VECTOR_BYTES 32
#include "kernels/avx2/bytes.h"
#define OWN_GREATER_AND_LESSER
#include "kernels/shared/floats_fixed.h"

/* From 1 to 31 bytes. Not inlined, since they are long and serve only the ends of rows. */
static __attribute__((noinline, unused)) __m256i load_part(const uint8_t *source, size_t bytes) {
    const __m128i none = _mm_setzero_si128();
    return bytes > 16 ? lw_join(lw_load16(source), lw_load_tail(source, 16, bytes, none))
                      : lw_join(lw_load_tail(source, 0, bytes, none), none);
}

static __attribute__((noinline, unused)) void store_part(uint8_t *target, __m256i values, size_t bytes) {
    lw_store_up_to16(target, _mm256_castsi256_si128(values), bytes);
    if (bytes > 16)
        lw_store_some(target + 16, _mm256_extracti128_si256(values, 1), bytes - 16);
}

LW_INLINE __m128i load_halves(const void *source, size_t count) {
    return count == LANES ? lw_load16(source) : _mm256_castsi256_si128(load_part(source, 2 * count));
}

LW_INLINE void store_halves(void *target, __m128i halves, size_t count) {
    lw_store_up_to16(target, halves, 2 * count);
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    return (floats)(count == LANES ? lw_load32(source) : load_part(source, 4 * count));
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    return (floats)((words)_mm256_cvtepu16_epi32(load_halves(source, count)) << 16);
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    return _mm256_cvtph_ps(load_halves(source, count));
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    if (count == LANES)
        lw_store32(target, (__m256i)values);
    else
        store_part(target, (__m256i)values, 4 * count);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    const __m256i bits = (__m256i)bf16_bits_of(values);
    store_halves(target, _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)),
                 count);
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    store_halves(target, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT), count);
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

LW_INLINE floats greater_of(floats a, floats b) {
    return _mm256_max_ps(a, b);
}

LW_INLINE floats lesser_of(floats a, floats b) {
    return _mm256_min_ps(a, b);
}

LW_INLINE ints round_even(floats values) {
    return (ints)_mm256_cvtps_epi32(values);
}

LW_INLINE float sum_of_lanes(floats values) {
    __m128 some = _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
    some += _mm_movehl_ps(some, some);
    return some[0] + some[1];
}

LW_INLINE float greatest_lane(floats values) {
    __m128 some = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    some = _mm_max_ps(some, _mm_movehl_ps(some, some));
    return _mm_max_ss(some, _mm_movehdup_ps(some))[0];
}

LW_INLINE floats unzip_lanes(floats low, floats high, bool odd) {
    const __m256 picked = odd ? _mm256_shuffle_ps(low, high, 0xdd) : _mm256_shuffle_ps(low, high, 0x88);
    return (floats)_mm256_permute4x64_pd((__m256d)picked, 0xd8);
}

LW_INLINE floats zip_lanes(floats a, floats b, bool upper) {
    const __m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    return upper ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
}

#endif
