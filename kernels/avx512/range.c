#include "kernels/range.h"

#include <immintrin.h>

static lw_range range(const uint8_t *values, size_t count) {
    if (count < 32)
        return lw_range_avx2.range(values, count);
    /* Starting from the last two vectors leaves no tail: reading a value twice changes nothing. */
    __m512i least[2], most[2];
    LW_UNROLL
    for (size_t v = 0; v < 2; v++)
        least[v] = most[v] = _mm512_loadu_si512(values + 4 * (count - 32) + 64 * v);
    for (size_t i = 0; i + 32 < count; i += 32) {
        LW_UNROLL
        for (size_t v = 0; v < 2; v++) {
            const __m512i next = _mm512_loadu_si512(values + 4 * i + 64 * v);
            least[v] = _mm512_min_epi32(least[v], next);
            most[v] = _mm512_max_epi32(most[v], next);
        }
    }
    return (lw_range){_mm512_reduce_min_epi32(_mm512_min_epi32(least[0], least[1])),
                      _mm512_reduce_max_epi32(_mm512_max_epi32(most[0], most[1]))};
}

const lw_range_kernel lw_range_avx512 = {LW_TIER_AVX512, range};
