/* kernels/shared/lanes.h for AVX2, with what the pool and softmax templates ask for. */
#ifndef LW_KERNELS_AVX2_LANES_H
#define LW_KERNELS_AVX2_LANES_H

#include "kernels/avx2/floats.h"
#include "kernels/shared/lanes.h"

/* Rows of fewer than 8 bytes are rare, and their branches would otherwise stand at every load and store. */
LW_OUTLINE __m128i load_few_bytes(const uint8_t *source, size_t count) {
    const row_ends ends = load_ends(source, count);
    return _mm_set_epi64x((int64_t)ends.tail, (int64_t)ends.head);
}

LW_OUTLINE void store_few_bytes(uint8_t *target, __m128i values, size_t count) {
    store_ends(target, (row_ends){.head = (uint64_t)_mm_cvtsi128_si64(values)}, count);
}

LW_INLINE bytes load_bytes(const uint8_t *source, size_t count) {
    if (count == VECTOR_BYTES)
        return (bytes)lw_load32(source);
    if (count >= 16)
        return (bytes)lw_join(lw_load16(source), lw_load16(source + count - 16));
    return (bytes)_mm256_broadcastsi128_si256(
        count >= 8 ? _mm_unpacklo_epi64(_mm_loadu_si64(source), _mm_loadu_si64(source + count - 8))
                   : load_few_bytes(source, count));
}

LW_INLINE void store_bytes(uint8_t *target, bytes values, size_t count) {
    const __m128i low = _mm256_castsi256_si128((__m256i)values);
    if (count == VECTOR_BYTES) {
        lw_store32(target, (__m256i)values);
    } else if (count >= 16) {
        lw_store16(target, low);
        lw_store16(target + count - 16, _mm256_extracti128_si256((__m256i)values, 1));
    } else if (count >= 8) {
        _mm_storeu_si64(target, low);
        _mm_storeu_si64(target + count - 8, _mm_unpackhi_epi64(low, low));
    } else {
        store_few_bytes(target, low, count);
    }
}

LW_INLINE bytes shuffle(bytes values, bytes picks) {
    return (bytes)_mm256_shuffle_epi8((__m256i)values, (__m256i)picks);
}

LW_INLINE bytes narrow(const ints parts[4], int32_t offset) {
    const __m256i shift = _mm256_set1_epi16((int16_t)offset);
    return (bytes)_mm256_packus_epi16(
        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)parts[0], (__m256i)parts[1]), shift),
        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)parts[2], (__m256i)parts[3]), shift));
}

LW_INLINE bytes max_bytes(bytes a, bytes b) {
    return (bytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

LW_INLINE bytes min_bytes(bytes a, bytes b) {
    return (bytes)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

#define HAS_HALVES_BELOW
LW_INLINE bool has_halves_below(const ints parts[4], int32_t limit) {
    const __m256i least = _mm256_min_epu16(_mm256_min_epu16((__m256i)parts[0], (__m256i)parts[1]),
                                           _mm256_min_epu16((__m256i)parts[2], (__m256i)parts[3]));
    const __m256i shortfall = _mm256_subs_epu16(_mm256_set1_epi32(limit), least);
    return !_mm256_testz_si256(shortfall, shortfall);
}

/* clang moves a constant factor's sign extension out of a loop, and then takes three multiplies for one. */
LW_INLINE __m256i multiply_even(__m256i a, __m256i b) {
#ifdef __clang__
    __m256i product;
    __asm__("vpmuldq %2, %1, %0" : "=x"(product) : "x"(a), "x"(b));
    return product;
#else
    return _mm256_mul_epi32(a, b);
#endif
}

LW_INLINE ints times(ints a, ints b) {
    const __m256i half = _mm256_set1_epi64x(1 << 30);
    const __m256i even = _mm256_add_epi64(multiply_even((__m256i)a, (__m256i)b), half);
    const __m256i odd = _mm256_add_epi64(
        multiply_even(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32)), half);
    return (ints)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xaa);
}

/* Each 16 bytes of the result are these. */
LW_INLINE bytes repeat_16(const uint8_t *source) {
    return (bytes)_mm256_broadcastsi128_si256(lw_load16(source));
}

/* Each byte of `second` whose selector has its top bit set, and otherwise that of `first`. */
LW_INLINE bytes by_top_bit(bytes selectors, bytes first, bytes second) {
    return (bytes)_mm256_blendv_epi8((__m256i)first, (__m256i)second, (__m256i)selectors);
}

LW_INLINE shorts widen_half(bytes values, int half) {
    const __m256i zero = _mm256_setzero_si256();
    return (shorts)(half ? _mm256_unpackhi_epi8((__m256i)values, zero)
                         : _mm256_unpacklo_epi8((__m256i)values, zero));
}

LW_INLINE ints widen_shorts(shorts values, int half) {
    const __m256i zero = _mm256_setzero_si256();
    return (ints)(half ? _mm256_unpackhi_epi16((__m256i)values, zero)
                       : _mm256_unpacklo_epi16((__m256i)values, zero));
}

LW_INLINE ints sum_bytes(bytes values) {
    return (ints)_mm256_sad_epu8((__m256i)values, _mm256_setzero_si256());
}

/* Adds up the lanes that sum_bytes returns, of which the odd ones are 0. */
LW_INLINE int32_t sum_of_ints(ints values) {
    const __m128i half =
        _mm_add_epi32(_mm256_castsi256_si128((__m256i)values), _mm256_extracti128_si256((__m256i)values, 1));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_unpackhi_epi64(half, half)));
}

LW_INLINE uint8_t greatest_byte(bytes values) {
    const __m256i below = (__m256i)~values;
    const __m128i half = _mm_min_epu8(_mm256_castsi256_si128(below), _mm256_extracti128_si256(below, 1));
    return (uint8_t)~_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8))));
}

LW_INLINE bool any_byte(bytes mask) {
    return _mm256_movemask_epi8((__m256i)mask) != 0;
}

#endif
