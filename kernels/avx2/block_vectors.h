/* What the block kernels of avx2 and avxvnni share: all but the multiplies. */
#ifndef LW_KERNELS_AVX2_BLOCK_VECTORS_H
#define LW_KERNELS_AVX2_BLOCK_VECTORS_H

#include "kernels/avx2/floats.h"
#include "kernels/shared/block_rows.h"

enum {
    MAX_VECTORS = 2,
    SLAB_K = 768,
    SLAB_PANELS = 1,
    REGISTERS = 16,
    EXPANDING_ROWS = 11,
    EVERY_FORMAT = false
};

LW_INLINE words multiply_pairs(words a, words b) {
    return (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

LW_INLINE words load_unsigned(const uint8_t *source) {
    return (words)_mm256_cvtepu8_epi32(_mm_loadu_si64(source));
}

LW_INLINE words load_signed(const uint8_t *source) {
    return (words)_mm256_cvtepi8_epi32(_mm_loadu_si64(source));
}

LW_INLINE words load_byte_pairs(const uint8_t *source) {
    return (words)_mm256_cvtepu8_epi16(lw_load16(source));
}

LW_INLINE words load_shared_words(const uint8_t *source, size_t part) {
    return (words)lw_load32(source) >> 4 * part;
}

LW_INLINE words load_shared_bytes(const uint8_t *source, size_t part) {
    return load_unsigned(source) >> 4 * part;
}

LW_INLINE words look_up(words values) {
    return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(lw_load16(lw_block_table)),
                                      (__m256i)values);
}

#endif
