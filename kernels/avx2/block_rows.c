/* Quantizes rows for the block kernels of all x86 tiers from avx2 on. */
#include "kernels/shared/block_rows.h"

#include "kernels/avx2/bytes.h"

typedef __m256i magnitudes;

LW_INLINE magnitudes no_magnitudes(void) {
    return _mm256_setzero_si256();
}

LW_INLINE magnitudes take_magnitudes(magnitudes seen, const uint8_t *unit) {
    const __m256i no_sign = _mm256_set1_epi32(INT32_MAX);
    return _mm256_max_epi32(seen,
                            _mm256_max_epi32(lw_load32(unit) & no_sign, lw_load32(unit + 32) & no_sign));
}

LW_INLINE int32_t greatest_magnitude(magnitudes seen) {
    __m128i some = _mm_max_epi32(_mm256_castsi256_si128(seen), _mm256_extracti128_si256(seen, 1));
    some = _mm_max_epi32(some, _mm_shuffle_epi32(some, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(some, _mm_shuffle_epi32(some, 0xb1)));
}

LW_INLINE unit_bytes quantize_unit(const uint8_t *unit, float r) {
    const __m256i shorts = _mm256_packs_epi32(_mm256_cvtps_epi32((__m256)lw_load32(unit) * r),
                                              _mm256_cvtps_epi32((__m256)lw_load32(unit + 32) * r));
    const __m128i mixed =
        _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
    return (unit_bytes)_mm_shuffle_epi32(mixed, 0xd8);
}

LW_INLINE unit_sums add_pairs_of(unit_sums sums, unit_bytes q) {
    return sums + (unit_sums)_mm_maddubs_epi16(_mm_set1_epi8(1), (__m128i)q);
}

LW_INLINE uint32_t fold_sums(unit_sums sums) {
    const __m128i some = _mm_add_epi16((__m128i)sums, _mm_shuffle_epi32((__m128i)sums, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi16(some, _mm_shuffle_epi32(some, 0xb1)));
}

#include "kernels/shared/block_rows_template.h"

void lw_quantize_rows_avx2(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared) {
    quantize_rows(layout, rows, prepared);
}
