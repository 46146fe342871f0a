#include "kernels/attention.h"

#include "kernels/avx2/floats.h"
#include "kernels/shared/attention_template.h"

/* Four elements of each of two keys. */
LW_INLINE floats load_two(unsigned dtype, const uint8_t *low, const uint8_t *high) {
    if (dtype == LW_FP32)
        return (floats)lw_join(lw_load16(low), lw_load16(high));
    const __m128i halves = _mm_unpacklo_epi64(_mm_loadu_si64(low), _mm_loadu_si64(high));
    return dtype == LW_FP16 ? (floats)_mm256_cvtph_ps(halves)
                            : (floats)((words)_mm256_cvtepu16_epi32(halves) << 16);
}

LW_INLINE void load_transposed(unsigned dtype, const uint8_t *keys, ptrdiff_t stride, floats *columns) {
    floats both[2][4];
    LW_UNROLL
    for (size_t j = 0; j < 4; j++, keys += stride) {
        __asm__("" : "+r"(keys)); /* Or compilers keep an offset for each key, and spill them. */
        both[0][j] = load_two(dtype, keys, keys + 4 * stride);
        const uint8_t *later = keys + (dtype == LW_FP32 ? 16 : 8);
        both[1][j] = load_two(dtype, later, later + 4 * stride);
    }
    LW_UNROLL
    for (size_t k = 0; k < LW_KEY_STEP; k += 4) {
        const floats *rows = both[k / 4];
        const floats low01 = _mm256_shuffle_ps(rows[0], rows[1], 0x44),
                     high01 = _mm256_shuffle_ps(rows[0], rows[1], 0xee);
        const floats low23 = _mm256_shuffle_ps(rows[2], rows[3], 0x44),
                     high23 = _mm256_shuffle_ps(rows[2], rows[3], 0xee);
        columns[k] = _mm256_shuffle_ps(low01, low23, 0x88);
        columns[k + 1] = _mm256_shuffle_ps(low01, low23, 0xdd);
        columns[k + 2] = _mm256_shuffle_ps(high01, high23, 0x88);
        columns[k + 3] = _mm256_shuffle_ps(high01, high23, 0xdd);
    }
}

#include "kernels/shared/score_template.h"

const lw_attention_kernel lw_attention_avx2 = {LW_TIER_AVX2, score, 8, mask_scores, weigh, scale_rows};
