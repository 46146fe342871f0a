#include "kernels/avx2/lanes.h"

LW_INLINE floats greater_of(floats a, floats b) {
    return _mm256_max_ps(a, b);
}

LW_INLINE floats lesser_of(floats a, floats b) {
    return _mm256_min_ps(a, b);
}

LW_INLINE floats load_floats(const uint8_t *source, size_t count, float fill) {
    if (count == LANES)
        return (floats)lw_load32(source);
    const __m128i none = _mm_setzero_si128();
    const __m256i some = count > 4 ? lw_join(lw_load16(source), lw_load_tail(source, 16, 4 * count, none))
                                   : lw_join(lw_load_tail(source, 0, 4 * count, none), none);
    return (floats)choose(lane_numbers() < (int32_t)count, (ints)some, (ints)spread(fill));
}

LW_INLINE void store_floats(uint8_t *target, floats values, size_t count) {
    if (count == LANES) {
        lw_store32(target, (__m256i)values);
        return;
    }
    lw_store_up_to16(target, _mm256_castsi256_si128((__m256i)values), 4 * count);
    if (count > 4)
        lw_store_some(target + 16, _mm256_extracti128_si256((__m256i)values, 1), 4 * count - 16);
}

LW_INLINE float greatest_lane(floats values) {
    __m128 some = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    some = _mm_max_ps(some, _mm_movehl_ps(some, some));
    return _mm_max_ss(some, _mm_movehdup_ps(some))[0];
}

LW_INLINE float sum_of_lanes(floats values) {
    __m128 some = _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
    some += _mm_movehl_ps(some, some);
    return some[0] + some[1];
}

#include "kernels/shared/extremes_template.h"

const lw_extremes_kernel lw_extremes_avx2 = {LW_TIER_AVX2, extremes};

#ifdef LW_WITH_SLEEF
#include <sleef.h>

#define exponential Sleef_cinz_expf8_u10avx
#include "kernels/shared/float_template.h"

const lw_float_kernel lw_float_avx2 = {LW_TIER_AVX2, activate, softmax};
#endif
