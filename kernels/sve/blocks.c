/* Block-quantized weights with SVE's sdot. */
#include "kernels/shared/block_rows.h"
#include "kernels/sve/floats.h"

#define quantize_rows lw_quantize_rows_neon

LW_INLINE ints dot(ints sums, ints weights, const uint8_t *step) {
    return svdot_s32(sums, svreinterpret_s8_s32(weights),
                     svreinterpret_s8_s32(svdup_n_s32(lw_load_i32(step))));
}

LW_INLINE ints load_unsigned(const uint8_t *source) {
    return svld1ub_s32(mask_of_first(LANES), source);
}

LW_INLINE ints look_up(ints values) {
    return svreinterpret_s32_u8(
        svtbl_u8(svld1rq_u8(svptrue_b8(), lw_block_table), svreinterpret_u8_s32(values)));
}

#include "kernels/shared/blocks_sizeless_template.h"

const lw_block_kernel lw_blocks_sve = {LW_TIER_SVE, "blocks_sve", LW_BLOCK_COLUMNS, 40,        0,
                                       row_bytes,   quantize,     multiply_blocks,  dequantize};
