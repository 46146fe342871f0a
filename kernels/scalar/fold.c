#include "kernels/fold.h"

#include <float.h>

static int32_t fold_integers(const lw_fold *fold, const uint8_t *first) {
    int32_t extreme = fold->least ? INT32_MAX : INT32_MIN;
    uint32_t sum = 0, index = 0, number = 0;
    for (size_t line = 0; line < fold->lines; line++) {
        ptrdiff_t offset = lw_line_offset(fold, line);
        for (size_t i = 0; i < fold->taps[0]; i++, number++, offset += fold->strides[0]) {
            const int32_t value = lw_load_integer(fold->dtype, first + offset);
            sum += (uint32_t)value;
            if (fold->least ? value < extreme : value > extreme)
                extreme = value, index = number;
        }
    }
    return fold->kind == LW_FOLD_EXTREME ? extreme : (int32_t)(fold->kind == LW_FOLD_SUM ? sum : index);
}

/* An extreme passes over NaNs. So does an index, unless the first tap is one. */
static int32_t fold_floats(const lw_fold *fold, const uint8_t *first) {
    float extreme = fold->kind == LW_FOLD_INDEX ? lw_load_f32(first)
                    : fold->least               ? FLT_MAX
                                                : -FLT_MAX,
          sum = 0;
    uint32_t index = 0, number = 0;
    for (size_t line = 0; line < fold->lines; line++) {
        ptrdiff_t offset = lw_line_offset(fold, line);
        for (size_t i = 0; i < fold->taps[0]; i++, number++, offset += fold->strides[0]) {
            const float value = lw_load_f32(first + offset);
            sum += value;
            if (fold->least ? value < extreme : value > extreme)
                extreme = value, index = number;
        }
    }
    return fold->kind == LW_FOLD_INDEX ? (int32_t)index
                                       : lw_load_i32(fold->kind == LW_FOLD_SUM ? &sum : &extreme);
}

static void run(const lw_fold *fold, int32_t *totals) {
    for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)fold->pixels; pixel++) {
        for (size_t c = 0; c < fold->channels; c++) {
            const uint8_t *first = fold->in + pixel * fold->pixel_step + c * lw_integer_bytes(fold->dtype);
            *totals++ = fold->dtype == LW_FP32 ? fold_floats(fold, first) : fold_integers(fold, first);
        }
    }
}

const lw_fold_kernel lw_fold_scalar = {LW_TIER_SCALAR, run};
