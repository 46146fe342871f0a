/* The block kernel of the tiers with NEON's vectors, which hold a whole unit of a row in one. A tier defines
 * DOT, EXPANDING_ROWS and EVERY_FORMAT, and afterwards add_unit, usually as add_unit_by_rows with its own
 * dot_unit. */
#include "kernels/neon/floats.h"

enum { REGISTERS = 32, CHAINS = 1, MAX_VECTORS = 4, SLAB_K = 768, SLAB_PANELS = 1 };

#define quantize_rows lw_quantize_rows_neon

LW_INLINE words multiply_pairs(words a, words b) {
    const int16x8_t first = (int16x8_t)a, second = (int16x8_t)b;
    return (words)vpaddq_s32(vmull_s16(vget_low_s16(first), vget_low_s16(second)),
                             vmull_high_s16(first, second));
}

LW_INLINE words add_pairs(words sums, words a, words b) {
    return sums + multiply_pairs(a, b);
}

LW_INLINE uint8x8_t load_four(const uint8_t *source) {
    return vreinterpret_u8_s32(vdup_n_s32(lw_load_i32(source)));
}

LW_INLINE words load_unsigned(const uint8_t *source) {
    return (words)vmovl_u16(vget_low_u16(vmovl_u8(load_four(source))));
}

LW_INLINE words load_signed(const uint8_t *source) {
    return (words)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load_four(source)))));
}

LW_INLINE words load_byte_pairs(const uint8_t *source) {
    return (words)vmovl_u8(vld1_u8(source));
}

LW_INLINE words load_shared_words(const uint8_t *source, size_t part) {
    return (words)vld1q_u8(source + part % 2 * VECTOR_BYTES) >> part / 2 * 4;
}

LW_INLINE words load_shared_bytes(const uint8_t *source, size_t part) {
    return load_unsigned(source + part % 2 * LANES) >> part / 2 * 4;
}

LW_INLINE words look_up(words values) {
    return (words)vqtbl1q_u8(vld1q_u8(lw_block_table), (uint8x16_t)values);
}

LW_INLINE words held(words loaded) {
    return loaded;
}

#include "kernels/shared/blocks_template.h"

/* Adds the products of a vector's four steps with one row's unit. */
LW_INLINE int32x4_t dot_unit(variant kind, int32x4_t sums, const words steps[4], int8x16_t row);

LW_INLINE void add_unit_by_rows(variant kind, shape size, const uint8_t *q, const uint8_t *unit,
                                tile_words *sums) {
    EACH(vector, size.vectors) {
        words steps[4];
        EACH(step, 4)
        steps[step] = unpack(kind, unit, vector, step);
        EACH(row, size.rows)
        sums->of[row][vector] = (words)dot_unit(kind, (int32x4_t)sums->of[row][vector], steps,
                                                vld1q_s8((const int8_t *)q + LW_UNIT_K * row));
    }
}
