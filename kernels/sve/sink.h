/* A final sink's output stage on SVE. */
#ifndef LW_KERNELS_SVE_SINK_H
#define LW_KERNELS_SVE_SINK_H

#include "kernels/output.h"

#include <arm_sve.h>

/* The lanes of 32 bits, from `column` on, that lie before `end`. */
LW_INLINE svbool_t lw_columns_before(size_t column, size_t end) {
    return svwhilelt_b32_u64(column, end);
}

/* round_even(value) + zero_point, clamped, in the low 16 bits. Whole bounds may clamp before rounding, and
 * adding 1.5 * 2^23 then leaves the rounded number in the low bits. */
LW_INLINE svint32_t lw_requantize(svfloat32_t value, float least, float most, int32_t zero_point) {
    const svbool_t all = svptrue_b8();
    const svfloat32_t clamped = svmin_n_f32_x(all, svmax_n_f32_x(all, value, least), most);
    return svadd_n_s32_x(all, svreinterpret_s32_f32(svadd_n_f32_x(all, clamped, 0x1.8p23F)), zero_point);
}

/* A sink, with its bounds less the zero point. A flip of 0x80 is the same as adding it. */
typedef struct lw_sve_outlet {
    const float *scales;
    ptrdiff_t stride;
    float least, most;
    int32_t zero_point;
} lw_sve_outlet;

LW_INLINE lw_sve_outlet lw_open_sve_outlet(const lw_sink *sink) {
    return (lw_sve_outlet){sink->scales, sink->stride, (float)(sink->low - sink->zero_point),
                           (float)(sink->high - sink->zero_point), sink->zero_point + sink->flip};
}

/* Stores one vector of each of `rows` rows. `out` is column 0 of the first, and the offsets are already in.
 * Vectors of unknown size cannot form an array, so kernels keep arrays of pointers to them. */
LW_INLINE void lw_store_sve_rows(const lw_sve_outlet *to, uint8_t *out, size_t column, svbool_t lanes,
                                 svint32_t *const *sums, int rows) {
    if (!to->scales) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            svst1_s32(lanes, (int32_t *)(out + row * to->stride) + column, *sums[row]);
        return;
    }
    const svfloat32_t scales = svld1_f32(lanes, to->scales + column);
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        const svfloat32_t value =
            svmul_f32_x(svptrue_b8(), svcvt_f32_s32_x(svptrue_b8(), *sums[row]), scales);
        svst1b_s32(lanes, (int8_t *)out + row * to->stride + column,
                   lw_requantize(value, to->least, to->most, to->zero_point));
    }
}

#endif
