/* A final sink's output stage on 512-bit vectors, and the multiply-add that feeds it. */
#ifndef LW_KERNELS_AVX512_SINK_H
#define LW_KERNELS_AVX512_SINK_H

#include "kernels/output.h"

#include <immintrin.h>

typedef struct lw_bounds512 {
    __m512i zero_point, low, high, flip;
    bool adjusts; /* There is a clamp or a flip. */
} lw_bounds512;

LW_INLINE lw_bounds512 lw_open_bounds(const lw_sink *sink) {
    return (lw_bounds512){_mm512_set1_epi16(sink->zero_point), _mm512_set1_epi8((char)sink->low),
                          _mm512_set1_epi8((char)sink->high), _mm512_set1_epi8((char)sink->flip),
                          sink->low || sink->high < 255 || sink->flip};
}

/* Transposes a 4 x 4 matrix of 32-bit lanes. */
LW_INLINE __m512i lw_transpose_lanes(__m512i lanes) {
    return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                    lanes);
}

LW_INLINE __m128i lw_quarter(__m512i bytes, int which) {
    return which == 0   ? _mm512_castsi512_si128(bytes)
           : which == 1 ? _mm512_extracti32x4_epi32(bytes, 1)
           : which == 2 ? _mm512_extracti32x4_epi32(bytes, 2)
                        : _mm512_extracti32x4_epi32(bytes, 3);
}

/* Asks for a cache line that will be stored to; any address will do. Stores leave in order, so each one that
 * misses the cache holds up all the others, and the hardware does not foresee those that walk down an image.
 */
LW_INLINE void lw_claim_line(uintptr_t address) {
    __builtin_prefetch((const void *)address, 1); // NOLINT(performance-no-int-to-ptr)
}

/* Lowered to AVX2, an access with a mask of bytes has a branch for each, so a file gets only one copy of it.
 */
#ifdef LW_EMULATE_X86
#define LW_MASKED LW_OUTLINE
#else
#define LW_MASKED LW_INLINE
#endif

LW_MASKED __m512i lw_load_masked(__m512i others, __mmask64 mask, const void *source) {
    return _mm512_mask_loadu_epi8(others, mask, source);
}

/* Stores the masked bytes of one of 1, 2 or 4 equal parts of a vector. */
LW_MASKED void lw_store_part(void *target, __mmask64 mask, __m512i bytes, int part, int parts) {
    if (parts == 1)
        _mm512_mask_storeu_epi8(target, mask, bytes);
    else if (parts == 2)
        _mm256_mask_storeu_epi8(target, (__mmask32)mask,
                                part ? _mm512_extracti64x4_epi64(bytes, 1) : _mm512_castsi512_si256(bytes));
    else
        _mm_mask_storeu_epi8(target, (__mmask16)mask, lw_quarter(bytes, part));
}

LW_INLINE __m512i lw_scale_sums(__m512i sums, __m512 scales) {
    return _mm512_cvtps_epi32(_mm512_mul_ps(_mm512_cvtepi32_ps(sums), scales));
}

LW_INLINE __m512i lw_adjust_bytes(const lw_bounds512 *bounds, __m512i bytes) {
    return _mm512_xor_si512(_mm512_min_epu8(_mm512_max_epu8(bytes, bounds->low), bounds->high), bounds->flip);
}

/* Finishes four vectors of scaled sums. Each quarter of the result holds that quarter of all four. */
LW_INLINE __m512i lw_pack_bytes(const lw_bounds512 *bounds, const __m512i scaled[4]) {
    const __m512i bytes =
        _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(scaled[0], scaled[1]), bounds->zero_point),
                            _mm512_adds_epi16(_mm512_packs_epi32(scaled[2], scaled[3]), bounds->zero_point));
    return __builtin_expect(bounds->adjusts, 0) ? lw_adjust_bytes(bounds, bytes) : bytes;
}

/* Stores `rows` rows of one panel, of `columns` bytes or 16 if that is more. */
LW_INLINE void lw_store_narrow_rows(const lw_bounds512 *bounds, const __m512i *sums, int rows,
                                    const float *scales, uint8_t *out, ptrdiff_t stride, size_t columns) {
    const __mmask16 mask = (__mmask16)((1U << lw_min_size(columns, 16)) - 1);
    LW_UNROLL
    for (int row = 0; row < rows; row += 4) {
        __m512i scaled[4];
        LW_UNROLL
        for (int i = 0; i < 4; i++)
            scaled[i] =
                row + i < rows ? lw_scale_sums(sums[row + i], _mm512_loadu_ps(scales)) : scaled[i - 1];
        const __m512i bytes = lw_transpose_lanes(lw_pack_bytes(bounds, scaled));
        LW_UNROLL
        for (int i = 0; i < 4; i++)
            if (row + i < rows)
                lw_store_part(out + (row + i) * stride, mask, bytes, i, 4);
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
