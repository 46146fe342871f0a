/* The kernels that arithmetic limits, not memory, gain from the wider vectors. */
#include "kernels/activation.h"
#include "kernels/avx512/lanes.h"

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
