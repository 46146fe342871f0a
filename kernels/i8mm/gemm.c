/* GEMM on smmla, which multiplies two rows by two columns over 8 k, wraps, and so is exact. */
#include "kernels/gemm.h"

#include "kernels/neon/bytes.h"

enum { TILE_ROWS = LW_PAIRED_TILE_ROWS, OCTET_BYTES = 128 };

void lw_pair_rows_i8mm(const lw_byte_rows *shared, uint8_t *packed, size_t stride) {
    const lw_byte_rows rows = *shared;
    const uint8x16_t flip = vdupq_n_u8(rows.flip);
    for (size_t row = 0; row < rows.count; row += 2) {
        const uint8_t *top = rows.data + (ptrdiff_t)row * rows.stride;
        const uint8_t *bottom = row + 1 < rows.count ? top + rows.stride : top;
        uint8_t *pair = packed + lw_paired_row_offset(row, stride);
        for (size_t k = 0; k < rows.k; k += 16) {
            const uint8x16_t a = lw_load_up_to16(top, k, rows.k, flip),
                             b = lw_load_up_to16(bottom, k, rows.k, flip);
            vst1q_u8(pair + TILE_ROWS * k, lw_zip(a, b, 8, 0));
            vst1q_u8(pair + TILE_ROWS * (k + 8), lw_zip(a, b, 8, 1));
        }
    }
}

/* The instruction is named to fix the loop's order: there are no registers for another. */
LW_INLINE void add_square(int32x4_t *square, int8x16_t rows, int8x16_t columns) {
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(*square) : "w"(rows), "w"(columns) : "memory");
}

/* Two offsets, for both rows. With the intrinsic, one load would serve all pairs, through copies. */
LW_INLINE int32x4_t load_twice(const int32_t *offsets) {
    int32x4_t square;
    __asm__ volatile("ld1r {%0.2d}, [%1]" : "=w"(square) : "r"(offsets) : "memory");
    return square;
}

/* squares[pair][v] is columns 2v and 2v + 1 of the pair's first row, and then of its second. */
LW_INLINE void add_octet(int32x4_t squares[][8], const int8_t *input, const int8_t *weights, size_t pairs) {
    int8x16_t inputs[TILE_ROWS / 2];
    LW_UNROLL
    for (size_t pair = 0; pair < pairs; pair++)
        inputs[pair] = vld1q_s8(input + 16 * pair);
    LW_UNROLL
    for (size_t v = 0; v < 8; v += 2) {
        const int8x16_t columns[2] = {vld1q_s8(weights + 16 * v), vld1q_s8(weights + 16 * v + 16)};
        LW_UNROLL
        for (size_t i = 0; i < 2 * pairs; i++)
            add_square(&squares[i % pairs][v + i / pairs], inputs[i % pairs], columns[i / pairs]);
    }
    /* Or GCC moves the last sums through the registers that the inputs leave. */
    LW_UNROLL
    for (size_t pair = 0; pair < pairs; pair++)
        __asm__ volatile("" : : "w"(inputs[pair]));
}

LW_INLINE void multiply_rows(const lw_gemm_job *job, const uint8_t *tile, const uint8_t *panel,
                             const int32_t *start, int32x4_t sums[][4], int rows) {
    const int8_t *input = (const int8_t *)tile, *weights = (const int8_t *)panel;
    const size_t pairs = ((size_t)rows + 1) / 2;
    int32x4_t squares[TILE_ROWS / 2][8];
    LW_UNROLL
    for (size_t v = 0; v < 8; v++) {
        LW_UNROLL
        for (size_t pair = 0; pair < pairs; pair++)
            squares[pair][v] = load_twice(start + 2 * v);
    }
    for (const int8_t *end = weights + lw_bytes_to_multiply(job, 8); weights != end;
         weights += OCTET_BYTES, input += 8 * (size_t)TILE_ROWS)
        add_octet(squares, input, weights, pairs);
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        LW_UNROLL
        for (size_t row = 0; row < (size_t)rows; row++)
            sums[row][v] =
                vreinterpretq_s32_u8(lw_zip(vreinterpretq_u8_s32(squares[row / 2][2 * v]),
                                            vreinterpretq_u8_s32(squares[row / 2][2 * v + 1]), 8, row % 2));
    }
}

#include "kernels/neon/gemm_template.h"

const lw_gemm_kernel lw_gemm_6x16_i8mm = {
    .features = LW_FEATURES(I8MM),
    .name = "gemm_6x16_i8mm",
    .tile_columns = 16,
    LW_SMMLA_OPERANDS,
    .macs_per_ns = 250,
    .multiply = multiply,
};
