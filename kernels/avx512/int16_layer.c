#include "kernels/int16_layer.h"

#include "kernels/avx512/floats.h"

enum { TILE_VECTORS = 4 };

LW_INLINE ints widen_weights(const uint8_t *source) {
    return (ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)source));
}

LW_INLINE ints spread_inputs(const uint8_t *source) {
    int64_t four;
    memcpy(&four, source, sizeof four);
    return (ints)_mm512_set1_epi64(four);
}

/* GCC copies the accumulator around the intrinsic, which costs a tile its registers. */
LW_INLINE ints add_products(ints sums, ints inputs, ints weights) {
#if defined(__GNUC__) && !defined(__clang__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
    return sums;
#else
    return (ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)inputs, (__m512i)weights);
#endif
}

LW_INLINE bool any_negative(ints values) {
    return _mm512_movepi32_mask((__m512i)values);
}

LW_INLINE ints load_tap_inputs(const uint8_t *source, size_t count) {
    return (ints)_mm512_cvtepu16_epi32(load_halves(source, count));
}

LW_INLINE ints load_tap_weights(const uint8_t *source, size_t count) {
    return (ints)_mm512_cvtepi8_epi32(is_whole(count) ? _mm_loadu_si128((const __m128i *)source)
                                                      : _mm_maskz_loadu_epi8(mask_of_first(count), source));
}

#include "kernels/avx2/int16_layer_template.h"

const lw_int16_layer_kernel lw_int16_layer_avx512 = {
    LW_TIER_AVX512,  "gemm_int16_avx512", "depthwise_int16_avx512", 16, 4, TILE_ROWS, 100,
    multiply_panels, multiply_taps};
