/* Block-quantized weights with sdot. */
#include "kernels/shared/block_rows.h"

enum { DOT = LW_SIGNED_WEIGHTS, EXPANDING_ROWS = 11, EVERY_FORMAT = false };

#include "kernels/neon/blocks_template.h"

LW_INLINE int32x4_t dot_unit(variant kind, int32x4_t sums, const words steps[4], int8x16_t row) {
    (void)kind;
    sums = vdotq_laneq_s32(sums, (int8x16_t)steps[0], row, 0);
    sums = vdotq_laneq_s32(sums, (int8x16_t)steps[1], row, 1);
    sums = vdotq_laneq_s32(sums, (int8x16_t)steps[2], row, 2);
    return vdotq_laneq_s32(sums, (int8x16_t)steps[3], row, 3);
}

LW_INLINE void add_unit(variant kind, shape size, const uint8_t *q, const uint8_t *unit, tile_words *sums) {
    add_unit_by_rows(kind, size, q, unit, sums);
}

const lw_block_kernel lw_blocks_dotprod = BLOCK_KERNEL(LW_TIER_DOTPROD, "blocks_dotprod", 55);
