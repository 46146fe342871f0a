/* Block-quantized weights with vpmaddubsw. Its products add up in int16 for 16 or 32 k. */
#include "kernels/avx2/block_vectors.h"

enum { DOT = LW_INT16_SUMS, CHAINS = 1 };

LW_INLINE words dot(words sums, words weights, words inputs) {
    sums = (words)((lw_sums16)sums + (lw_sums16)_mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs));
    LW_PIN(sums);
    return sums;
}

LW_INLINE words add_pairs(words sums, words a, words b) {
    return sums + multiply_pairs(a, b);
}

#define WIDENS_BYTES
static void quantize_rows(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared);

#include "kernels/avx2/blocks_template.h"
/* This header uses what the template defines. */
#include "kernels/avx2/blocks_int16.h"

const lw_block_kernel lw_blocks_avx2 = BLOCK_KERNEL(LW_TIER_AVX2, "blocks_avx2", 110);
