/* Block-quantized weights with vpdpbusd. A vector is a whole panel. */
#include "kernels/avx2/bytes.h"
#include "kernels/avx512/floats.h"
#include "kernels/avx512/sink.h"
#include "kernels/shared/block_rows.h"

enum { REGISTERS = 32, DOT = LW_UNSIGNED_WEIGHTS, MAX_VECTORS = 2, CHAINS = 2 };
enum { SLAB_K = 512, SLAB_PANELS = 2, EXPANDING_ROWS = 63, EVERY_FORMAT = true };

LW_INLINE words dot(words sums, words weights, words inputs) {
    return (words)lw_dot512((__m512i)sums, (__m512i)weights, (__m512i)inputs);
}

LW_INLINE words multiply_pairs(words a, words b) {
    return (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

LW_INLINE words add_pairs(words sums, words a, words b) {
    return (words)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

LW_INLINE words load_unsigned(const uint8_t *source) {
    return (words)_mm512_cvtepu8_epi32(lw_load16(source));
}

LW_INLINE words load_signed(const uint8_t *source) {
    return (words)_mm512_cvtepi8_epi32(lw_load16(source));
}

LW_INLINE words load_byte_pairs(const uint8_t *source) {
    return (words)_mm512_cvtepu8_epi16(lw_load32(source));
}

LW_INLINE words own_nibbles(words shared) {
    return shared >> (words){0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4, 4, 4, 4, 4};
}

LW_INLINE words load_shared_words(const uint8_t *source, size_t part) {
    (void)part;
    return own_nibbles((words)_mm512_broadcast_i64x4(lw_load32(source)));
}

LW_INLINE words load_shared_bytes(const uint8_t *source, size_t part) {
    (void)part;
    return own_nibbles((words)_mm512_cvtepu8_epi32(_mm_broadcastq_epi64(_mm_loadu_si64(source))));
}

LW_INLINE words look_up(words values) {
    return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(lw_load16(lw_block_table)), (__m512i)values);
}

#include "kernels/avx2/blocks_template.h"

const lw_block_kernel lw_blocks_avx512 = BLOCK_KERNEL(LW_TIER_AVX512, "blocks_avx512", 170);
