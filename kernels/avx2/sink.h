/* The fused output stage on 256-bit vectors. */
#ifndef LW_KERNELS_AVX2_SINK_H
#define LW_KERNELS_AVX2_SINK_H

#include "kernels/avx2/bytes.h"
#include "kernels/output.h"

/* A sink, aimed at one panel of 16 columns. */
typedef struct lw_outlet {
    __m256i zero_point, low, high, flip;
    uint8_t *data;
    ptrdiff_t stride;
    const int32_t *offsets;
    const float *scales;
    size_t columns; /* From this panel to the end. */
} lw_outlet;

LW_INLINE lw_outlet lw_open_outlet(const lw_sink *sink, size_t columns) {
    return (lw_outlet){_mm256_set1_epi16(sink->zero_point),
                       _mm256_set1_epi8((char)sink->low),
                       _mm256_set1_epi8((char)sink->high),
                       _mm256_set1_epi8((char)sink->flip),
                       sink->data,
                       sink->stride,
                       sink->offsets,
                       sink->scales,
                       columns};
}

LW_INLINE void lw_next_panel(lw_outlet *outlet) {
    outlet->data += outlet->scales ? 16 : 64;
    outlet->scales = outlet->scales ? outlet->scales + 16 : NULL;
    outlet->offsets += 16;
    outlet->columns -= 16;
}

LW_INLINE __m256i lw_scale_row(const lw_outlet *outlet, const lw_sums32 sums[2], int vectors) {
    __m256i rounded[2];
    LW_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++)
        rounded[v] = _mm256_cvtps_epi32(
            _mm256_mul_ps(_mm256_cvtepi32_ps((__m256i)sums[v]), _mm256_load_ps(outlet->scales + 8 * v)));
    return _mm256_adds_epi16(_mm256_packs_epi32(rounded[0], rounded[vectors - 1]), outlet->zero_point);
}

/* Stores `rows` rows of sums from `out` on; their offsets are already in. With 1 vector, 8 columns are left.
 */
LW_INLINE void lw_store_rows(const lw_outlet *outlet, uint8_t *out, lw_sums32 sums[][2], int rows,
                             int vectors) {
    const ptrdiff_t stride = outlet->stride;
    const size_t columns = outlet->columns;
    if (!outlet->scales) {
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            lw_store32(out + row * stride, (__m256i)sums[row][0]);
            lw_store32(out + row * stride + 32, (__m256i)sums[row][vectors - 1]);
        }
        return;
    }
    __m256i pairs[4];
    LW_UNROLL
    for (int row = 0; row < rows; row += 2) {
        const __m256i first = lw_scale_row(outlet, sums[row], vectors);
        __m256i bytes =
            _mm256_packus_epi16(first, row + 1 < rows ? lw_scale_row(outlet, sums[row + 1], vectors) : first);
        bytes = _mm256_xor_si256(_mm256_min_epu8(_mm256_max_epu8(bytes, outlet->low), outlet->high),
                                 outlet->flip);
        pairs[row / 2] = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    }
    if (vectors == 2 && __builtin_expect(columns >= 16, 1)) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            lw_store16(out + row * stride, row & 1 ? _mm256_extracti128_si256(pairs[row / 2], 1)
                                                   : _mm256_castsi256_si128(pairs[row / 2]));
        return;
    }
    LW_UNROLL
    for (int row = 0; row < rows; row++)
        lw_store_some(out + row * stride,
                      row & 1 ? _mm256_extracti128_si256(pairs[row / 2], 1)
                              : _mm256_castsi256_si128(pairs[row / 2]),
                      columns);
}

#endif
