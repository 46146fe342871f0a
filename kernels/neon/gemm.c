/* GEMM on widening multiplies, with two products summed in int16 before they widen again.
 *
 * a0 w0 + a1 w1 can be 32768, but a difference of two products lies within +-32640. With ~a = -a - 1,
 *
 *     a0 w0 + a1 w1 = (a0 w0 - ~a1 w1) - w1
 *
 * and the last term belongs to the column alone. So 16 products take smull, smlsl and sadalp. Index 0 stands
 * for the even quads of k and index 1 for the odd ones. A packed row holds each quad twice, once for each
 * column in 8 bytes of a panel, and the odd ones are inverted. */
#include "kernels/gemm.h"

#include "kernels/neon/bytes.h"

enum { TILE_ROWS = 2, QUAD_BYTES = 64 };

static void pack_rows(const lw_byte_rows *shared, uint8_t *packed, size_t stride) {
    const lw_byte_rows rows = *shared;
    const uint8x16_t flip = veorq_u8(vdupq_n_u8(rows.flip), vreinterpretq_u8_u64(vdupq_n_u64(~0ULL << 32)));
    for (size_t row = 0; row < rows.count; row++, packed += stride) {
        for (size_t k = 0; k < rows.k; k += 16) {
            const uint8x16_t bytes = veorq_u8(
                lw_load_up_to16(rows.data + (ptrdiff_t)row * rows.stride, k, rows.k, vdupq_n_u8(0)), flip);
            vst1q_u8(packed + 2 * k, lw_zip(bytes, bytes, 4, 0));
            vst1q_u8(packed + 2 * k + 16, lw_zip(bytes, bytes, 4, 1));
        }
    }
}

#define CORRECTS_PANELS

LW_INLINE const int32_t *correct_offsets(const lw_gemm_job *job, const uint8_t *panel, const int32_t *offsets,
                                         int32_t *corrected) {
    int32x4_t sums[4] = {0};
    for (size_t at = QUAD_BYTES; at < lw_bytes_to_multiply(job, 4); at += 2 * (size_t)QUAD_BYTES) {
        LW_UNROLL
        for (size_t v = 0; v < 4; v++)
            sums[v] = vpadalq_s16(sums[v], vpaddlq_s8(vld1q_s8((const int8_t *)panel + at + 16 * v)));
    }
    LW_UNROLL
    for (size_t v = 0; v < 4; v++)
        vst1q_s32(corrected + 4 * v, vsubq_s32(vld1q_s32(offsets + 4 * v), sums[v]));
    return corrected;
}

LW_INLINE int8x8x2_t load_pair(const int8_t *source) {
    return (int8x8x2_t){{vld1_s8(source), vld1_s8(source + 8)}};
}

/* An even quad, and the odd one after it if `both`. halves[row][v] has two lanes for each of two columns.
 * Weights load well ahead of their use, for cores that run in order. */
LW_INLINE void add_quads(int32x4_t halves[][8], const int8_t *input, ptrdiff_t stride, const int8_t *weights,
                         int rows, bool both) {
    int8x8x2_t even = load_pair(weights), inputs[TILE_ROWS];
    LW_UNROLL
    for (int row = 0; row < rows; row++)
        inputs[row] = load_pair(input + row * stride);
    LW_UNROLL
    for (size_t v = 0; v < 8; v += 2) {
        const int8x8x2_t odd = both ? load_pair(weights + QUAD_BYTES + 8 * v) : even;
        int16x8_t products[2 * TILE_ROWS];
        LW_UNROLL
        for (size_t i = 0; i < 2 * (size_t)rows; i++) {
            products[i] = vmull_s8(inputs[i / 2].val[0], even.val[i % 2]);
            LW_PIN(products[i]);
        }
        if (v + 2 < 8)
            even = load_pair(weights + 8 * (v + 2));
        LW_UNROLL
        for (size_t i = 0; i < 2 * (size_t)rows; i++) {
            if (both)
                products[i] = vmlsl_s8(products[i], inputs[i / 2].val[1], odd.val[i % 2]);
            LW_PIN(products[i]);
        }
        LW_UNROLL
        for (size_t i = 0; i < 2 * (size_t)rows; i++) {
            halves[i / 2][v + i % 2] = vpadalq_s16(halves[i / 2][v + i % 2], products[i]);
            LW_PIN(halves[i / 2][v + i % 2]);
        }
    }
}

LW_INLINE void multiply_rows(const lw_gemm_job *job, const uint8_t *tile, const uint8_t *panel,
                             const int32_t *start, int32x4_t sums[][4], int rows) {
    const int8_t *input = (const int8_t *)tile, *weights = (const int8_t *)panel;
    const ptrdiff_t stride = job->input_stride;
    const size_t quads = (job->k + 3) / 4;
    int32x4_t halves[TILE_ROWS][8];
    LW_UNROLL
    for (int i = 0; i < 8 * rows; i++)
        halves[i / 8][i % 8] = vdupq_n_s32(0);
    for (size_t left = quads / 2; left; left--, input += 16, weights += 2 * (size_t)QUAD_BYTES)
        add_quads(halves, input, stride, weights, rows, true);
    if (quads % 2)
        add_quads(halves, input, stride, weights, rows, false);
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        LW_UNROLL
        for (size_t v = 0; v < 4; v++)
            sums[row][v] =
                vaddq_s32(vpaddq_s32(halves[row][2 * v], halves[row][2 * v + 1]), vld1q_s32(start + 4 * v));
    }
}

#include "kernels/neon/gemm_template.h"

const lw_gemm_kernel lw_gemm_2x16_neon = {
    .features = LW_FEATURES(NEON),
    .name = "gemm_2x16_neon",
    .tile_rows = TILE_ROWS,
    .tile_columns = 16,
    .panel_columns = 16,
    .k_group = 4,
    .signed_input = true,
    .k_align = 16,
    .bytes_per_k = 2,
    .macs_per_ns = 12,
    .pack_rows = pack_rows,
    .multiply = multiply,
};
