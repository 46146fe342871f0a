/* Panels have 16 columns and groups of 4. One load sorts a group by k, and each k is then widened and
 * multiplied by a lane of each row. */
#include "kernels/int16_layer.h"

#include <arm_neon.h>

enum { TILE_ROWS = 4, TAP_LANES = 8 };

#define ADD_LANE(lane)                                                                                       \
    {                                                                                                        \
        const int16x8_t low = vmovl_s8(vget_low_s8(group.val[lane])), high = vmovl_high_s8(group.val[lane]); \
        LW_UNROLL                                                                                            \
        for (size_t r = 0; r < rows; r++) {                                                                  \
            sums[r][0] = vmlal_lane_s16(sums[r][0], vget_low_s16(low), inputs[r], lane);                     \
            sums[r][1] = vmlal_high_lane_s16(sums[r][1], low, inputs[r], lane);                              \
            sums[r][2] = vmlal_lane_s16(sums[r][2], vget_low_s16(high), inputs[r], lane);                    \
            sums[r][3] = vmlal_high_lane_s16(sums[r][3], high, inputs[r], lane);                             \
        }                                                                                                    \
    }

/* Returns lanes whose top bit is set if a sum was not small. */
LW_INLINE uint32x4_t multiply_tile(const lw_int16_gemm_job *job, size_t row, size_t column, size_t rows) {
    const int8_t *panel = (const int8_t *)job->panels + column / 16 * job->panel_bytes;
    const uint8_t *input = job->input + (ptrdiff_t)row * job->input_stride;
    int32x4_t sums[TILE_ROWS][4];
    LW_UNROLL
    for (size_t i = 0; i < 4 * rows; i++)
        sums[i / 4][i % 4] = vld1q_s32(job->start + (row + i / 4) * job->start_step + column + i % 4 * 4);
    for (size_t k = 0; k < job->k; k += 4) {
        const int8x16x4_t group = vld4q_s8(panel + 16 * k);
        int16x4_t inputs[TILE_ROWS];
        LW_UNROLL
        for (size_t r = 0; r < rows; r++)
            inputs[r] = vreinterpret_s16_u8(vld1_u8(input + (ptrdiff_t)r * job->input_stride + 2 * k));
        ADD_LANE(0)
        ADD_LANE(1)
        ADD_LANE(2)
        ADD_LANE(3)
    }
    uint32x4_t excess = vdupq_n_u32(0);
    LW_UNROLL
    for (size_t i = 0; i < 4 * rows; i++) {
        vst1q_s32(job->sums + (row + i / 4) * job->row_step + column + i % 4 * 4, sums[i / 4][i % 4]);
        excess |= vreinterpretq_u32_s32(sums[i / 4][i % 4]) + LW_SMALL_SUM;
    }
    return excess;
}

static bool multiply(const lw_int16_gemm_job *given) {
    const lw_int16_gemm_job job = *given;
    uint32x4_t excess = vdupq_n_u32(0);
    for (size_t column = 0; column < job.columns; column += 16) {
        size_t row = 0;
        for (; row + TILE_ROWS <= job.rows; row += TILE_ROWS)
            excess |= multiply_tile(&job, row, column, TILE_ROWS);
        for (; row < job.rows; row++)
            excess |= multiply_tile(&job, row, column, 1);
    }
    return !(vmaxvq_u32(excess) >> 31);
}

typedef int32x4x2_t tap_sums;
typedef int16x8_t tap_values;

LW_INLINE tap_sums load_sums(const int32_t *source) {
    return (tap_sums){{vld1q_s32(source), vld1q_s32(source + 4)}};
}

LW_INLINE void store_sums(int32_t *target, tap_sums sums) {
    vst1q_s32(target, sums.val[0]);
    vst1q_s32(target + 4, sums.val[1]);
}

static __attribute__((noinline)) uint8x16_t load_part(const uint8_t *source, size_t bytes) {
    uint8_t padded[16] = {0};
    for (size_t i = 0; i < bytes; i++)
        padded[i] = source[i];
    return vld1q_u8(padded);
}

LW_INLINE tap_values load_tap_inputs(const uint8_t *source, size_t count) {
    return vreinterpretq_s16_u8(count == TAP_LANES ? vld1q_u8(source) : load_part(source, 2 * count));
}

LW_INLINE tap_values load_tap_weights(const uint8_t *source, size_t count) {
    return vmovl_s8(
        vreinterpret_s8_u8(count == TAP_LANES ? vld1_u8(source) : vget_low_u8(load_part(source, count))));
}

LW_INLINE tap_sums add_products(tap_sums sums, tap_values inputs, tap_values weights) {
    return (tap_sums){{vmlal_s16(sums.val[0], vget_low_s16(inputs), vget_low_s16(weights)),
                       vmlal_high_s16(sums.val[1], inputs, weights)}};
}

#include "kernels/shared/int16_taps_template.h"

const lw_int16_layer_kernel lw_int16_layer_neon = {
    LW_TIER_NEON, "gemm_int16_neon", "depthwise_int16_neon", 16, 4, TILE_ROWS, 20, multiply, multiply_taps};
