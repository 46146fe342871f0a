/* The exact int16 inner product of the avx2 tier, by Winograd's identity:
 *
 *     a0 w0 + a1 w1 = (a0 + w1)(a1 + w0) - a0 a1 - w0 w1
 *
 * The last two terms belong to a row and to a column alone, and are summed beforehand. So 32 products take
 * one vpmaddwd and three additions, in place of two and two, and multipliers are the scarcer unit. The sums
 * in parentheses must fit int16; all else wraps in int32.
 *
 * A wide panel is 16 int32 column terms, then for each four k: the pairs (w0, w2) and then (w1, w3) of
 * columns 0 to 7, and the same of columns 8 to 15. A tile of four rows holds, for each 16 k, 32 bytes of each
 * row in the order (a0, a2, a1, a3), padded with zeros; and then the four int32 row terms in 32 bytes. */
#ifndef LW_KERNELS_AVX2_INNER_PRODUCT_H
#define LW_KERNELS_AVX2_INNER_PRODUCT_H

#include "kernels/avx2/lookahead.h"
#include "kernels/avx2/sink.h"

enum {
    LW_PRODUCT_ROWS = 4,
    LW_PRODUCT_ROW_EXTRA = 8,
    LW_CHUNK_BYTES = 32 * LW_PRODUCT_ROWS, /* Of 16 k in a tile. */
    LW_TERMS_BYTES = 64,
    LW_WIDE_QUAD_BYTES = 128
};

/* Spreads 16 bytes, present in both halves, to int16 in a row's order; `high` puts them in the upper bytes.
 */
LW_INLINE __m256i lw_spread_row(__m256i bytes, bool high) {
    const __m256i order = _mm256_setr_epi16(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    return _mm256_shuffle_epi8(bytes,
                               high ? _mm256_or_si256(_mm256_slli_epi16(order, 8), _mm256_set1_epi16(0x80))
                                    : _mm256_or_si256(order, _mm256_set1_epi16(INT16_MIN)));
}

LW_INLINE __m256i lw_add_row_terms(__m256i terms, __m256i values) {
    return _mm256_add_epi32(terms, _mm256_madd_epi16(values, _mm256_srli_epi64(values, 32)));
}

/* The terms of four rows, which lw_add_row_terms leaves in the even lanes. */
LW_INLINE __m128i lw_sum_row_terms(const __m256i terms[LW_PRODUCT_ROWS]) {
    const __m256i low = _mm256_or_si256(terms[0], _mm256_slli_epi64(terms[1], 32));
    const __m256i high = _mm256_or_si256(terms[2], _mm256_slli_epi64(terms[3], 32));
    const __m256i sums = _mm256_add_epi32(_mm256_unpacklo_epi64(low, high), _mm256_unpackhi_epi64(low, high));
    return _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
}

/* The even bytes of a panel, sign-extended. */
LW_INLINE __m256i lw_even_bytes(__m256i bytes) {
    return _mm256_maddubs_epi16(_mm256_set1_epi16(1), bytes);
}

/* The step, for each 16 k, that spreads the next panel, of `quad_bytes` for each four k, over the tiles of
 * this one. */
LW_INLINE size_t lw_lookahead_step(size_t quad_bytes, size_t rows) {
    const size_t tiles = (rows + LW_PRODUCT_ROWS - 1) / LW_PRODUCT_ROWS;
    return lw_min_size((4 * quad_bytes + tiles - 1) / tiles, 128);
}

/* Rows, and what they are multiplied by. */
typedef struct lw_inner_product_job {
    const uint8_t *tiles;
    size_t rows, quads;
    const uint8_t *wide;
    lw_lookahead ahead;
} lw_inner_product_job;

/* All rows times one wide panel, plus the outlet's offsets. */
void lw_multiply_wide_avx2(const lw_inner_product_job *job, const lw_outlet *outlet);

#endif
