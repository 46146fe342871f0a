/* A final sink's output stage on 512-bit vectors, and the multiply-add that feeds it. */
#ifndef LW_KERNELS_AVX512_SINK_H
#define LW_KERNELS_AVX512_SINK_H

#include "kernels/output.h"

#include <immintrin.h>

typedef struct lw_bounds512 {
    __m512i zero_point, low, high, flip;
} lw_bounds512;

LW_INLINE lw_bounds512 lw_open_bounds(const lw_sink *sink) {
    return (lw_bounds512){_mm512_set1_epi16(sink->zero_point), _mm512_set1_epi8((char)sink->low),
                          _mm512_set1_epi8((char)sink->high), _mm512_set1_epi8((char)sink->flip)};
}

/* Transposes a 4 x 4 matrix of 32-bit lanes. */
LW_INLINE __m512i lw_transpose_lanes(__m512i lanes) {
    return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                    lanes);
}

/* Requantizes up to four vectors of sums to 16 bytes each. Vector i takes the scales from i * scale_step on.
 */
LW_INLINE __m512i lw_narrow(const lw_bounds512 *bounds, const __m512i *sums, int count, const float *scales,
                            size_t scale_step) {
    __m512i rounded[4], words[2];
    LW_UNROLL
    for (int i = 0; i < 4; i++) {
        const size_t v = (size_t)(i < count ? i : count - 1);
        rounded[i] = _mm512_cvtps_epi32(
            _mm512_mul_ps(_mm512_cvtepi32_ps(sums[v]), _mm512_loadu_ps(scales + v * scale_step)));
    }
    words[0] = _mm512_adds_epi16(_mm512_packs_epi32(rounded[0], rounded[1]), bounds->zero_point);
    words[1] = count <= 2 ? words[0]
                          : _mm512_adds_epi16(_mm512_packs_epi32(rounded[2], rounded[3]), bounds->zero_point);
    const __m512i bytes =
        _mm512_min_epu8(_mm512_max_epu8(_mm512_packus_epi16(words[0], words[1]), bounds->low), bounds->high);
    return lw_transpose_lanes(_mm512_xor_si512(bytes, bounds->flip));
}

/* Stores `rows` rows of one panel, of `columns` bytes or 16 if that is more. */
LW_INLINE void lw_store_narrow_rows(const lw_bounds512 *bounds, const __m512i *sums, int rows,
                                    const float *scales, uint8_t *out, ptrdiff_t stride, size_t columns) {
    const __mmask16 mask = (__mmask16)((1U << lw_min_size(columns, 16)) - 1);
    LW_UNROLL
    for (int row = 0; row < rows; row += 4) {
        const __m512i bytes = lw_narrow(bounds, sums + row, rows - row, scales, 0);
        const __m128i parts[] = {_mm512_castsi512_si128(bytes), _mm512_extracti32x4_epi32(bytes, 1),
                                 _mm512_extracti32x4_epi32(bytes, 2), _mm512_extracti32x4_epi32(bytes, 3)};
        LW_UNROLL
        for (int i = 0; i < 4; i++)
            if (row + i < rows)
                _mm_mask_storeu_epi8(out + (row + i) * stride, mask, parts[i]);
    }
}

/* vpdpbusd. GCC copies the accumulator around the intrinsic, which costs a tile its registers. */
LW_INLINE __m512i lw_dot512(__m512i sums, __m512i input, __m512i weights) {
#if defined(__GNUC__) && !defined(__clang__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(input), "v"(weights));
    return sums;
#else
    return _mm512_dpbusd_epi32(sums, input, weights);
#endif
}

#endif
