/* Block-quantized weights with smlal. Multiplying takes far longer than unpacking, so nothing is expanded. */
#include "kernels/shared/block_rows.h"

enum { DOT = LW_SIGNED_WEIGHTS, EXPANDING_ROWS = 0, EVERY_FORMAT = true };

#include "kernels/neon/blocks_template.h"

/* Each int16 has one k of one column, for two steps. */
typedef struct products {
    int16x8_t low, high;
} products;

LW_INLINE products add_step(products sums, words weights, int32x4_t inputs) {
    const int8x16_t a = (int8x16_t)weights, b = vreinterpretq_s8_s32(inputs);
    return (products){vmlal_s8(sums.low, vget_low_s8(a), vget_low_s8(b)), vmlal_high_s8(sums.high, a, b)};
}

/* An int16 holds eight products of 5 bits, and two of 8 bits, since no q is -128. */
LW_INLINE int32x4_t dot_unit(variant kind, int32x4_t sums, const words steps[4], int8x16_t row) {
    const int32x4_t inputs = vreinterpretq_s32_s8(row);
    const products none = {vdupq_n_s16(0), vdupq_n_s16(0)};
    const bool is_narrow = kind.bits && kind.bits <= 5 && !kind.has_table;
    const products first =
        add_step(add_step(none, steps[0], vdupq_laneq_s32(inputs, 0)), steps[1], vdupq_laneq_s32(inputs, 1));
    const products last = add_step(add_step(is_narrow ? first : none, steps[2], vdupq_laneq_s32(inputs, 2)),
                                   steps[3], vdupq_laneq_s32(inputs, 3));
    if (is_narrow)
        return vpadalq_s16(sums, vpaddq_s16(last.low, last.high));
    return vaddq_s32(sums, vpaddq_s32(vpadalq_s16(vpaddlq_s16(first.low), last.low),
                                      vpadalq_s16(vpaddlq_s16(first.high), last.high)));
}

LW_INLINE void add_unit(variant kind, shape size, const uint8_t *q, const uint8_t *unit, tile_words *sums) {
    add_unit_by_rows(kind, size, q, unit, sums);
}

const lw_block_kernel lw_blocks_neon = BLOCK_KERNEL(LW_TIER_NEON, "blocks_neon", 12);
