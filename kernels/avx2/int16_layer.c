#include "kernels/int16_layer.h"

#include "kernels/avx2/floats.h"

enum { TILE_VECTORS = 2 };

LW_INLINE ints widen_weights(const uint8_t *source) {
    return (ints)_mm256_cvtepi8_epi16(lw_load16(source));
}

LW_INLINE ints spread_inputs(const uint8_t *source) {
    int64_t four;
    memcpy(&four, source, sizeof four);
    return (ints)_mm256_set1_epi64x(four);
}

/* The empty statement keeps GCC from making all of a step's products first, for which it lacks registers. */
LW_INLINE ints add_products(ints sums, ints inputs, ints weights) {
    sums = add_ints(sums, (ints)_mm256_madd_epi16((__m256i)inputs, (__m256i)weights));
    __asm__("" : "+x"(sums));
    return sums;
}

LW_INLINE bool any_negative(ints values) {
    return _mm256_movemask_ps((__m256)values);
}

LW_INLINE ints load_tap_inputs(const uint8_t *source, size_t count) {
    return (ints)_mm256_cvtepu16_epi32(load_halves(source, count));
}

LW_INLINE ints load_tap_weights(const uint8_t *source, size_t count) {
    return (ints)_mm256_cvtepi8_epi32(count == LANES ? _mm_loadl_epi64((const __m128i *)source)
                                                     : _mm256_castsi256_si128(load_part(source, count)));
}

#include "kernels/avx2/int16_layer_template.h"

const lw_int16_layer_kernel lw_int16_layer_avx2 = {
    LW_TIER_AVX2, "gemm_int16_avx2", "depthwise_int16_avx2", 16, 4, TILE_ROWS,
    70,           multiply_panels,   multiply_taps};
