#ifndef LW_KERNELS_AVX2_PAIRS_H
#define LW_KERNELS_AVX2_PAIRS_H

#include "kernels/common.h"

#include <immintrin.h>

/* Lane n gets byte n of `top` and of `bottom`, as two int16. No instruction here crosses the halves. */
LW_INLINE __m256i lw_pair_bytes(const uint8_t *top, const uint8_t *bottom) {
    const __m256i both = _mm256_blend_epi32(_mm256_broadcastq_epi64(_mm_loadu_si64(top)),
                                            _mm256_broadcastq_epi64(_mm_loadu_si64(bottom)), 0xcc);
    const __m256i order = _mm256_setr_epi16(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    return _mm256_shuffle_epi8(both, _mm256_or_si256(order, _mm256_set1_epi16(INT16_MIN)));
}

#endif
