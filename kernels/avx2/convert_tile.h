/* Transposing within the halves of AVX2 registers. */
#ifndef LW_KERNELS_AVX2_CONVERT_TILE_H
#define LW_KERNELS_AVX2_CONVERT_TILE_H

#include "kernels/avx2/convert_rows.h"

LW_INLINE __m256i interleave(__m256i a, __m256i b, ptrdiff_t bytes, bool high) {
    if (bytes == 1)
        return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    if (bytes == 2)
        return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    if (bytes == 4)
        return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
}

/* Each half of `count` registers holds a tile, row-major. Interleaving the first registers with the last
 * rotates the bits of every element's index left by one, so log2(rows) rounds transpose the tile. */
LW_INLINE void transpose_halves(__m256i *v, ptrdiff_t count, ptrdiff_t rows, ptrdiff_t bytes) {
    __m256i next[16];
    LW_UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)rows); round++) {
        LW_UNROLL
        for (ptrdiff_t i = 0; i < count; i++)
            next[i] = interleave(v[i / 2], v[i / 2 + count / 2], bytes, i % 2);
        LW_UNROLL
        for (ptrdiff_t i = 0; i < count; i++)
            v[i] = next[i];
    }
}

#endif
