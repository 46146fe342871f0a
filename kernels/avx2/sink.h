/* A final sink's output stage on 256-bit vectors. */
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
    bool adjusts;   /* There is a clamp or a flip. */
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
                       columns,
                       sink->low || sink->high < 255 || sink->flip};
}

LW_INLINE void lw_next_panel(lw_outlet *outlet) {
    outlet->data += outlet->scales ? 16 : 64;
    outlet->scales = outlet->scales ? outlet->scales + 16 : NULL;
    outlet->offsets += 16;
    outlet->columns -= 16;
}

enum { LW_MOST_SINK_ROWS = 6 };

/* Each step is taken for all rows before the next, so that few instructions wait in the scheduler. */
LW_INLINE void lw_narrow_rows(const lw_outlet *outlet, const __m256 scales[2], lw_sums32 sums[][2], int rows,
                              int vectors, __m128i *bytes) {
    __m256 values[LW_MOST_SINK_ROWS][2];
    __m256i words[LW_MOST_SINK_ROWS];
    LW_UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        values[i / vectors][i % vectors] = _mm256_cvtepi32_ps((__m256i)sums[i / vectors][i % vectors]);
        LW_PIN(values[i / vectors][i % vectors]);
    }

    LW_UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        values[i / vectors][i % vectors] =
            _mm256_mul_ps(values[i / vectors][i % vectors], scales[i % vectors]);
        LW_PIN(values[i / vectors][i % vectors]);
    }
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        words[row] = _mm256_packs_epi32(_mm256_cvtps_epi32(values[row][0]),
                                        _mm256_cvtps_epi32(values[row][vectors - 1]));
        LW_PIN(words[row]);
    }
    LW_UNROLL
    for (int row = 0; row < rows; row += 2) {
        const __m256i first = _mm256_adds_epi16(words[row], outlet->zero_point);
        __m256i pair = _mm256_packus_epi16(
            first, row + 1 < rows ? _mm256_adds_epi16(words[row + 1], outlet->zero_point) : first);
        if (outlet->adjusts)
            pair = _mm256_xor_si256(_mm256_min_epu8(_mm256_max_epu8(pair, outlet->low), outlet->high),
                                    outlet->flip);
        const __m128i low = _mm256_castsi256_si128(pair), high = _mm256_extracti128_si256(pair, 1);
        bytes[row] = _mm_unpacklo_epi32(low, high);
        bytes[row + 1] = _mm_unpackhi_epi32(low, high);
    }
}

/* Stores `rows` rows of sums from `out` on; their offsets are already in. With 1 vector, at most 8 columns
 * are left. */
LW_INLINE void lw_store_rows(const lw_outlet *outlet, uint8_t *out, lw_sums32 sums[][2], int rows,
                             int vectors) {
    const ptrdiff_t stride = outlet->stride;
    const size_t columns = outlet->columns;
    if (!outlet->scales) {
        LW_UNROLL
        for (int row = 0; row < rows; row++, out += stride) {
            lw_store32(out, (__m256i)sums[row][0]);
            lw_store32(out + 32, (__m256i)sums[row][vectors - 1]);
        }
        return;
    }
    __m128i bytes[LW_MOST_SINK_ROWS];
    const __m256 scales[] = {_mm256_loadu_ps(outlet->scales), _mm256_loadu_ps(outlet->scales + 8)};
    lw_narrow_rows(outlet, scales, sums, rows, vectors, bytes);
    if (vectors == 2 && __builtin_expect(columns >= 16, 1)) {
        LW_UNROLL
        for (int row = 0; row < rows; row++, out += stride)
            lw_store16(out, bytes[row]);
    } else if (columns == 8) {
        LW_UNROLL
        for (int row = 0; row < rows; row++, out += stride)
            _mm_storeu_si64(out, bytes[row]);
    } else {
        LW_UNROLL
        for (int row = 0; row < rows; row++, out += stride)
            lw_store_some(out, bytes[row], columns);
    }
}

#endif
