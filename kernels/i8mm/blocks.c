/* Block-quantized weights with usmmla for expanded records, and usdot for packed ones. usmmla multiplies two
 * columns by two rows over 8 k, and gives the sums in the order [column][row]. */
#include "kernels/shared/block_rows.h"

enum { DOT = LW_UNSIGNED_WEIGHTS, EXPANDING_ROWS = 7, EVERY_FORMAT = false };
#define MULTIPLIES_MATRICES

#include "kernels/neon/blocks_template.h"

LW_INLINE int32x4_t dot_unit(variant kind, int32x4_t sums, const words steps[4], int8x16_t row) {
    (void)kind;
    sums = vusdotq_laneq_s32(sums, (uint8x16_t)steps[0], row, 0);
    sums = vusdotq_laneq_s32(sums, (uint8x16_t)steps[1], row, 1);
    sums = vusdotq_laneq_s32(sums, (uint8x16_t)steps[2], row, 2);
    return vusdotq_laneq_s32(sums, (uint8x16_t)steps[3], row, 3);
}

LW_INLINE void zip(words *a, words *b, bool undo) {
    const uint32x4x2_t both =
        undo ? vuzpq_u32((uint32x4_t)*a, (uint32x4_t)*b) : vzipq_u32((uint32x4_t)*a, (uint32x4_t)*b);
    *a = (words)both.val[0];
    *b = (words)both.val[1];
}

/* Of each two steps, the first becomes columns 0 and 1 over their 8 k, and the second columns 2 and 3. */
LW_INLINE void arrange_steps(words steps[4]) {
    zip(&steps[0], &steps[1], false);
    zip(&steps[2], &steps[3], false);
}

/* Likewise for each two rows. */
LW_INLINE void arrange_sums(variant kind, bool undo, tile_words *sums) {
    EACH(pair, kind.bits ? 0 : LW_BLOCK_ROWS / 2)
    EACH(vector, MAX_VECTORS)
    zip(&sums->of[2 * pair][vector], &sums->of[2 * pair + 1][vector], undo);
}

LW_INLINE void add_unit(variant kind, shape size, const uint8_t *q, const uint8_t *unit, tile_words *sums) {
    if (kind.bits) {
        add_unit_by_rows(kind, size, q, unit, sums);
        return;
    }
    EACH(step, 4)
    EACH(pair, LW_BLOCK_ROWS / 2) {
        const uint64x2_t first = (uint64x2_t)load_words(q + 2 * pair * LW_UNIT_K);
        const uint64x2_t second = (uint64x2_t)load_words(q + (2 * pair + 1) * LW_UNIT_K);
        const int8x16_t rows = (int8x16_t)(step < 2 ? vzip1q_u64(first, second) : vzip2q_u64(first, second));
        EACH(vector, MAX_VECTORS) {
            words *own = &sums->of[2 * pair + step % 2][vector];
            *own = (words)vusmmlaq_s32((int32x4_t)*own, (uint8x16_t)unpack(kind, unit, vector, step), rows);
        }
    }
}

const lw_block_kernel lw_blocks_i8mm = BLOCK_KERNEL(LW_TIER_I8MM, "blocks_i8mm", 80);
