#define NARROWER(kind) lw_##kind##_scalar
#include "kernels/avx2/lanes.h"

#include "kernels/shared/integer_lanes.h"

LW_INLINE ints load_ints(uint32_t dtype, const uint8_t *source) {
    if (dtype == LW_INT16)
        return (ints)_mm256_cvtepi16_epi32(lw_load16(source));
    if (dtype == LW_INT32)
        return (ints)lw_load32(source);
    const __m128i eight = _mm_loadu_si64(source);
    return (ints)(dtype == LW_INT8 ? _mm256_cvtepi8_epi32(eight) : _mm256_cvtepu8_epi32(eight));
}

LW_INLINE __m128i half_of(ints values, bool upper) {
    return upper ? _mm256_extracti128_si256((__m256i)values, 1) : _mm256_castsi256_si128((__m256i)values);
}

LW_INLINE void store_ints(uint32_t dtype, uint8_t *target, ints values) {
    if (dtype == LW_INT32) {
        lw_store32(target, (__m256i)values);
        return;
    }
    const __m128i packed = _mm_packs_epi32(half_of(values, false), half_of(values, true));
    if (dtype == LW_INT16)
        lw_store16(target, packed);
    else
        _mm_storeu_si64(target, _mm_shuffle_epi8(packed, _mm_set1_epi64x(0x0e0c0a0806040200)));
}

LW_INLINE ints max_ints(ints a, ints b) {
    return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

LW_INLINE ints min_ints(ints a, ints b) {
    return (ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

LW_INLINE ints abs_ints(ints values) {
    return (ints)_mm256_abs_epi32((__m256i)values);
}

LW_INLINE ints signed_like(ints sizes, ints values) {
    return (ints)_mm256_sign_epi32((__m256i)sizes, (__m256i)values);
}

LW_INLINE int32_t sum_of_int_lanes(ints values) {
    __m128i some = _mm_add_epi32(half_of(values, false), half_of(values, true));
    some = _mm_add_epi32(some, _mm_unpackhi_epi64(some, some));
    return _mm_cvtsi128_si32(_mm_add_epi32(some, _mm_srli_epi64(some, 32)));
}

LW_INLINE int32_t greatest_int_lane(ints values) {
    __m128i some = _mm_max_epi32(half_of(values, false), half_of(values, true));
    some = _mm_max_epi32(some, _mm_unpackhi_epi64(some, some));
    return _mm_cvtsi128_si32(_mm_max_epi32(some, _mm_srli_epi64(some, 32)));
}

#include "kernels/shared/pairs_template.h"

#include "kernels/shared/fold_template.h"
#include "kernels/shared/integer_template.h"

const lw_integer_kernel lw_integers_avx2 = {LW_TIER_AVX2, map_integers};
const lw_fold_kernel lw_fold_avx2 = {LW_TIER_AVX2, fold_integers};
