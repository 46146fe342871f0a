/* Quantizes rows for the block kernels of all AArch64 tiers. */
#include "kernels/shared/block_rows.h"

#include <arm_neon.h>

typedef int32x4_t magnitudes;

LW_INLINE float32x4_t quarter_of(const uint8_t *unit, size_t quarter) {
    return vreinterpretq_f32_u8(vld1q_u8(unit + 16 * quarter));
}

LW_INLINE magnitudes no_magnitudes(void) {
    return vdupq_n_s32(0);
}

LW_INLINE magnitudes take_magnitudes(magnitudes seen, const uint8_t *unit) {
    LW_UNROLL
    for (size_t quarter = 0; quarter < 4; quarter++)
        seen = vmaxq_s32(seen, vreinterpretq_s32_f32(vabsq_f32(quarter_of(unit, quarter))));
    return seen;
}

LW_INLINE int32_t greatest_magnitude(magnitudes seen) {
    return vmaxvq_s32(seen);
}

LW_INLINE int8x16_t quantize_half(const uint8_t *unit, size_t quarter, float r) {
    const int32x4_t first = vcvtnq_s32_f32(vmulq_n_f32(quarter_of(unit, quarter), r));
    const int32x4_t second = vcvtnq_s32_f32(vmulq_n_f32(quarter_of(unit, quarter + 1), r));
    return vreinterpretq_s8_s16(vuzp1q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(second)));
}

LW_INLINE unit_bytes quantize_unit(const uint8_t *unit, float r) {
    return (unit_bytes)vuzp1q_s8(quantize_half(unit, 0, r), quantize_half(unit, 2, r));
}

LW_INLINE unit_sums add_pairs_of(unit_sums sums, unit_bytes q) {
    return (unit_sums)vpadalq_s8((int16x8_t)sums, (int8x16_t)q);
}

LW_INLINE uint32_t fold_sums(unit_sums sums) {
    const int16x4_t half = vadd_s16(vget_low_s16((int16x8_t)sums), vget_high_s16((int16x8_t)sums));
    return vget_lane_u32(vreinterpret_u32_s16(vadd_s16(half, vext_s16(half, half, 2))), 0);
}

#include "kernels/shared/block_rows_template.h"

void lw_quantize_rows_neon(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared) {
    quantize_rows(layout, rows, prepared);
}
