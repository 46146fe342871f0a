/* A final sink's output stage on NEON. */
#ifndef LW_KERNELS_NEON_SINK_H
#define LW_KERNELS_NEON_SINK_H

#include "kernels/neon/bytes.h"
#include "kernels/output.h"

enum { LW_MOST_SINK_ROWS = 6 };

/* Stores `rows` rows of the 16 sums from `column` on, of which `columns` or more exist. `out` is column 0 of
 * the first row, and the offsets are already in. */
LW_INLINE void lw_store_rows(const lw_sink *sink, uint8_t *out, size_t column, size_t columns,
                             int32x4_t sums[][4], int rows) {
    const ptrdiff_t stride = sink->stride;
    if (!sink->scales) {
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            LW_UNROLL
            for (size_t v = 0; v < 4; v++)
                lw_store_words(out + row * stride + 4 * column + 16 * v, sums[row][v]);
        }
        return;
    }
    uint8x16_t bytes[LW_MOST_SINK_ROWS];
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        int32x4_t rounded[4];
        LW_UNROLL
        for (size_t v = 0; v < 4; v++)
            rounded[v] = vcvtnq_s32_f32(
                vmulq_f32(vcvtq_f32_s32(sums[row][v]), vld1q_f32(sink->scales + column + 4 * v)));
        const int16x8_t zero_point = vdupq_n_s16(sink->zero_point);
        const uint8x16_t value =
            vqmovun_high_s16(vqmovun_s16(vqaddq_s16(lw_narrow_words(rounded[0], rounded[1]), zero_point)),
                             vqaddq_s16(lw_narrow_words(rounded[2], rounded[3]), zero_point));
        bytes[row] = veorq_u8(vminq_u8(vmaxq_u8(value, vdupq_n_u8(sink->low)), vdupq_n_u8(sink->high)),
                              vdupq_n_u8(sink->flip));
    }
    if (__builtin_expect(columns >= 16, 1)) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            vst1q_u8(out + row * stride + column, bytes[row]);
        return;
    }
    LW_UNROLL
    for (int row = 0; row < rows; row++)
        lw_store_some(out + row * stride + column, bytes[row], columns);
}

#endif
