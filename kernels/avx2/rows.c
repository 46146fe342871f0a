/* Copying and summing rows of input. */
#include "kernels/avx2/bytes.h"
#include "kernels/gemm.h"

void lw_copy_rows_avx2(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    const __m256i flip = _mm256_set1_epi8((char)rows->flip);
    const size_t end = rows->k;
    for (size_t row = 0; row < rows->count; row++, packed += stride) {
        const uint8_t *source = rows->data + (ptrdiff_t)row * rows->stride;
        size_t k = 0;
        for (; k + 32 <= end; k += 32)
            lw_store32(packed + k, _mm256_xor_si256(lw_load32(source + k), flip));
        for (; k < end; k += 16)
            lw_store16(packed + k,
                       lw_load_tail(source, k, lw_min_size(k + 16, end), _mm256_castsi256_si128(flip)));
    }
}

LW_INLINE __m128i sum_row(const uint8_t *source, size_t end, __m256i flip) {
    __m256i wide = _mm256_setzero_si256();
    size_t k = 0;
    for (; k + 32 <= end; k += 32)
        wide = _mm256_add_epi64(
            wide, _mm256_sad_epu8(_mm256_xor_si256(lw_load32(source + k), flip), _mm256_setzero_si256()));
    __m128i sum = _mm_add_epi64(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    for (; k < end; k += 16) {
        const __m128i bytes = lw_load_tail(source, k, lw_min_size(k + 16, end), _mm256_castsi256_si128(flip));
        sum = _mm_add_epi64(sum, _mm_sad_epu8(bytes, _mm_setzero_si128()));
    }
    return _mm_add_epi64(sum, _mm_unpackhi_epi64(sum, sum));
}

static void sum_rows(const lw_byte_rows *rows, int32_t *sums) {
    const __m256i flip = _mm256_set1_epi8((char)rows->flip);
    for (size_t row = 0; row < rows->count; row++)
        sums[row] = _mm_cvtsi128_si32(sum_row(rows->data + (ptrdiff_t)row * rows->stride, rows->k, flip));
}

const lw_row_sums_kernel lw_row_sums_avx2 = {LW_TIER_AVX2, sum_rows};
