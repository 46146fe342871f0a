/* Copying and summing rows of input. */
#include "kernels/gemm.h"
#include "kernels/neon/bytes.h"

void lw_copy_rows_neon(const lw_byte_rows *shared, uint8_t *packed, size_t stride) {
    const lw_byte_rows rows = *shared;
    const uint8x16_t flip = vdupq_n_u8(rows.flip);
    for (size_t row = 0; row < rows.count; row++, packed += stride) {
        const uint8_t *source = rows.data + (ptrdiff_t)row * rows.stride;
        size_t k = 0;
        for (; k + 32 <= rows.k; k += 32) {
            const uint8x16_t low = vld1q_u8(source + k), high = vld1q_u8(source + k + 16);
            vst1q_u8(packed + k, veorq_u8(low, flip));
            vst1q_u8(packed + k + 16, veorq_u8(high, flip));
        }
        for (; k < rows.k; k += 16)
            vst1q_u8(packed + k, lw_load_up_to16(source, k, rows.k, flip));
    }
}

LW_INLINE uint32_t sum_row(const uint8_t *source, size_t end, uint8x16_t flip) {
    uint32x4_t sums = vdupq_n_u32(0);
    size_t k = 0;
    for (; k + 32 <= end; k += 32)
        sums = vpadalq_u16(sums, vpadalq_u8(vpaddlq_u8(veorq_u8(vld1q_u8(source + k), flip)),
                                            veorq_u8(vld1q_u8(source + k + 16), flip)));
    for (; k < end; k += 16)
        sums = vpadalq_u16(sums, vpaddlq_u8(lw_load_up_to16(source, k, end, flip)));
    return vaddvq_u32(sums);
}

static void sum_rows(const lw_byte_rows *rows, int32_t *sums) {
    const uint8x16_t flip = vdupq_n_u8(rows->flip);
    for (size_t row = 0; row < rows->count; row++)
        sums[row] = (int32_t)sum_row(rows->data + (ptrdiff_t)row * rows->stride, rows->k, flip);
}

const lw_row_sums_kernel lw_row_sums_neon = {LW_TIER_NEON, sum_rows};
