/* GEMM on sdot, which wraps and so is exact. Rows are read where they lie, 16 k at a time. */
#include "kernels/gemm.h"

#include "kernels/neon/bytes.h"

enum { TILE_ROWS = LW_ARM_TILE_ROWS, QUAD_BYTES = 64 };

LW_INLINE int32x4_t dot_quad(int32x4_t sums, int8x16_t weights, int8x16_t inputs, size_t quad) {
    switch (quad) {
    case 0:
        return vdotq_laneq_s32(sums, weights, inputs, 0);
    case 1:
        return vdotq_laneq_s32(sums, weights, inputs, 1);
    case 2:
        return vdotq_laneq_s32(sums, weights, inputs, 2);
    default:
        return vdotq_laneq_s32(sums, weights, inputs, 3);
    }
}

/* 24 sums and 6 inputs leave two registers: one vector of weights loads while the other is in use. */
LW_INLINE void add_quads(int32x4_t sums[][4], const int8_t *input, ptrdiff_t stride, const int8_t *weights,
                         int rows, size_t quads) {
    int8x16_t inputs[TILE_ROWS], next = vld1q_s8(weights);
    LW_UNROLL
    for (int row = 0; row < rows; row++)
        inputs[row] = quads == 4 ? vld1q_s8(input + row * stride)
                                 : vreinterpretq_s8_s32(vdupq_n_s32(lw_load_i32(input + row * stride)));
    LW_UNROLL
    for (size_t v = 0; v < 4 * quads; v++) {
        const int8x16_t now = next;
        if (v + 1 < 4 * quads)
            next = vld1q_s8(weights + 16 * (v + 1));
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            sums[row][v % 4] = dot_quad(sums[row][v % 4], now, inputs[row], v / 4);
            LW_PIN(sums[row][v % 4]);
        }
    }
}

LW_INLINE void multiply_rows(const lw_gemm_job *job, const uint8_t *tile, const uint8_t *panel,
                             const int32_t *start, int32x4_t sums[][4], int rows) {
    const int8_t *input = (const int8_t *)tile, *weights = (const int8_t *)panel;
    const ptrdiff_t stride = job->input_stride;
    const size_t quads = job->panel_bytes / QUAD_BYTES;
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = vld1q_s32(start + 4 * v);
    }
    for (size_t left = quads / 4; left; left--, input += 16, weights += 4 * (size_t)QUAD_BYTES)
        add_quads(sums, input, stride, weights, rows, 4);
    for (size_t left = quads % 4; left; left--, input += 4, weights += QUAD_BYTES)
        add_quads(sums, input, stride, weights, rows, 1);
}

#include "kernels/neon/gemm_template.h"

const lw_gemm_kernel lw_gemm_6x16_dotprod = {
    .tier = LW_TIER_DOTPROD,
    .name = "gemm_6x16_dotprod",
    .tile_columns = 16,
    LW_SDOT_OPERANDS,
    .macs_per_ns = 70,
    .multiply = multiply,
};
