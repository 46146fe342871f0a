#include "kernels/attention.h"

#include "kernels/avx512/floats.h"
#include "kernels/shared/attention_template.h"

/* Eight elements of each of two keys. */
LW_INLINE floats load_two(unsigned dtype, const uint8_t *low, const uint8_t *high) {
    if (dtype == LW_FP32)
        return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps((const float *)low)),
                                  _mm256_loadu_ps((const float *)high), 1);
    const __m256i halves = _mm256_loadu2_m128i((const __m128i_u *)high, (const __m128i_u *)low);
    return dtype == LW_FP16 ? (floats)_mm512_cvtph_ps(halves)
                            : (floats)((words)_mm512_cvtepu16_epi32(halves) << 16);
}

LW_INLINE void load_transposed(unsigned dtype, const uint8_t *keys, ptrdiff_t stride, floats *columns) {
    /* Within 128-bit lanes first. The lanes of fours[h][i] then hold elements i and i + 4 of the four keys
     * from 8h on, and the same of the next four. */
    floats fours[2][4];
    LW_UNROLL
    for (ptrdiff_t h = 0; h < 2; h++) {
        const uint8_t *key = keys + 8 * h * stride;
        floats rows[4];
        LW_UNROLL
        for (size_t j = 0; j < 4; j++, key += stride) {
            __asm__("" : "+r"(key)); /* Or compilers keep an offset for each key, and spill them. */
            rows[j] = load_two(dtype, key, key + 4 * stride);
        }
        const floats low01 = _mm512_shuffle_ps(rows[0], rows[1], 0x44),
                     high01 = _mm512_shuffle_ps(rows[0], rows[1], 0xee);
        const floats low23 = _mm512_shuffle_ps(rows[2], rows[3], 0x44),
                     high23 = _mm512_shuffle_ps(rows[2], rows[3], 0xee);
        fours[h][0] = _mm512_shuffle_ps(low01, low23, 0x88);
        fours[h][1] = _mm512_shuffle_ps(low01, low23, 0xdd);
        fours[h][2] = _mm512_shuffle_ps(high01, high23, 0x88);
        fours[h][3] = _mm512_shuffle_ps(high01, high23, 0xdd);
    }
    LW_UNROLL
    for (size_t i = 0; i < 4; i++) {
        columns[i] = _mm512_shuffle_f32x4(fours[0][i], fours[1][i], 0x88);
        columns[i + 4] = _mm512_shuffle_f32x4(fours[0][i], fours[1][i], 0xdd);
    }
}

#include "kernels/shared/score_template.h"

const lw_attention_kernel lw_attention_avx512 = {LW_TIER_AVX512, score, 24, mask_scores, weigh, scale_rows};
