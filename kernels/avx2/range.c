#include "kernels/range.h"

#include <immintrin.h>

static lw_range range(const uint8_t *values, size_t count) {
    if (count < 8)
        return lw_range_scalar.range(values, count);
    /* Starting from the last vector leaves no tail: reading a value twice changes nothing. */
    __m256i least = _mm256_loadu_si256((const __m256i *)(values + 4 * (count - 8))), most = least;
    for (size_t i = 0; i + 8 < count; i += 8) {
        const __m256i next = _mm256_loadu_si256((const __m256i *)(values + 4 * i));
        least = _mm256_min_epi32(least, next);
        most = _mm256_max_epi32(most, next);
    }
    /* ~x reverses the order, so one minimum reduces both. */
    most = _mm256_xor_si256(most, _mm256_set1_epi32(-1));
    __m256i both = _mm256_min_epi32(_mm256_unpacklo_epi32(least, most), _mm256_unpackhi_epi32(least, most));
    both = _mm256_min_epi32(both, _mm256_unpackhi_epi64(both, both));
    const __m128i pair = _mm_min_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    return (lw_range){_mm_cvtsi128_si32(pair), ~_mm_extract_epi32(pair, 1)};
}

const lw_range_kernel lw_range_avx2 = {LW_TIER_AVX2, range};
