/* The kernels that arithmetic limits, not memory, gain from the wider vectors. */
#include "kernels/activation.h"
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

LW_INLINE ints times(ints a, ints b) {
    const __m512i half = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32((__m512i)a, (__m512i)b), half);
    const __m512i odd = _mm512_add_epi64(
        _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32)), half);
    return (ints)_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
}

/* Word i of the four vectors of `pairs` holds entries i and i + 128 of the table. */
LW_INLINE __m512i pairs_at(__m512i indices, const __m512i pairs[4]) {
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(64)),
                                   _mm512_permutex2var_epi16(pairs[0], indices, pairs[1]),
                                   _mm512_permutex2var_epi16(pairs[2], indices, pairs[3]));
}

LW_INLINE bytes look_up(bytes indices, bytes unused, const void *pairs) {
    (void)unused;
    const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaa;
    const __m512i even = pairs_at((__m512i)indices, pairs),
                  odd = pairs_at((__m512i)((shorts)indices >> 8), pairs);
    const __m512i low = _mm512_mask_blend_epi8(odd_bytes, even, (__m512i)((shorts)odd << 8));
    const __m512i high = _mm512_mask_blend_epi8(odd_bytes, (__m512i)((shorts)even >> 8), odd);
    return (bytes)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)indices), low, high);
}

LW_INLINE shorts load_as_shorts(const uint8_t *source) {
    return (shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)source));
}

static void lookup(const lw_block *block, const uint8_t table[LW_TABLE_BYTES]) {
    __m512i pairs[4];
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        pairs[i] = (__m512i)(load_as_shorts(table + 32 * i) | load_as_shorts(table + 128 + 32 * i) << 8);
    map_block(block, ONE_INPUT, look_up, pairs);
}

#include "kernels/shared/binary_template.h"

const lw_binary_kernel lw_binary_avx512 = {LW_TIER_AVX512, binary};
const lw_lookup_kernel lw_lookup_avx512 = {LW_TIER_AVX512, lookup};
