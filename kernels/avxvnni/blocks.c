/* Block-quantized weights with vpdpbusd. */
#include "kernels/avx2/block_vectors.h"
#include "kernels/avxvnni/dot.h"

enum { DOT = LW_UNSIGNED_WEIGHTS, CHAINS = 2 };

LW_INLINE words dot(words sums, words weights, words inputs) {
    return lw_dot256(sums, (__m256i)weights, (__m256i)inputs);
}

LW_INLINE words add_pairs(words sums, words a, words b) {
    return lw_dot_pairs256(sums, (__m256i)a, (__m256i)b);
}

#include "kernels/avx2/blocks_template.h"

const lw_block_kernel lw_blocks_avxvnni = BLOCK_KERNEL(LW_TIER_AVXVNNI, "blocks_avxvnni", 160);
