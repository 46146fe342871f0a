/* The loop that takes an AVX2 cast over its rows. */
#ifndef LW_KERNELS_AVX2_CONVERT_ROWS_H
#define LW_KERNELS_AVX2_CONVERT_ROWS_H

#include "kernels/avx2/bytes.h"
#include "kernels/shared/convert_rows.h"

/* A row, and what was worked out for it. */
typedef struct cast_row {
    const uint8_t *source, *scales, *zero_points;
    uint8_t *target;
    __m256 scale, reciprocal, limit;
    __m256i zero_point;
    bool per_element, divide;
    unsigned round_mode;
} cast_row;

/* A kernel's constants. `form` is its own to define. */
typedef struct cast_kind {
    unsigned slot, dtype, form;
    size_t source_bytes, target_bytes;
    bool is_unsigned; /* For a narrowing: the target is the unsigned form of `dtype`. */
} cast_kind;

typedef void (*prepare_fn)(cast_row *row, cast_kind kind);
/* Converts 1 or 4 vectors of 8 elements, from element `at` on. */
typedef void (*group_fn)(const cast_row *row, size_t at, size_t vectors, cast_kind kind);

LW_INLINE void take_pair(cast_row *row, cast_kind kind) {
    (void)kind;
    row->scale = _mm256_set1_ps(lw_load_f32(row->scales));
    row->zero_point = _mm256_set1_epi32(row->zero_points ? lw_load_i32(row->zero_points) : 0);
}

LW_INLINE __m256 scaled(const cast_row *row, size_t at, __m256 value) {
    const __m256 scale = row->per_element ? _mm256_castsi256_ps(lw_load32(row->scales + 4 * at)) : row->scale;
    return row->divide ? _mm256_div_ps(value, scale) : _mm256_mul_ps(value, scale);
}

LW_INLINE __m256i zero_points(const cast_row *row, size_t at) {
    return row->per_element && row->zero_points ? lw_load32(row->zero_points + 4 * at) : row->zero_point;
}

LW_INLINE void each_group(const lw_rows *rows, const lw_cast *cast, cast_kind kind, prepare_fn prepare,
                          group_fn convert) {
    const size_t count = lw_vector_count(rows, 8);
    cast_row row = {.source = rows->source,
                    .target = rows->target,
                    .scales = cast->scales,
                    .zero_points = cast->zero_points,
                    .per_element = cast->per_element,
                    .divide = cast->divide,
                    .round_mode = cast->round_mode};
    prepare(&row, kind);
    for (size_t left = rows->rows;;) {
        size_t at = 0;
        for (; at + 32 <= count; at += 32)
            convert(&row, at, 4, kind);
        for (; at < count; at += 8)
            convert(&row, lw_min_size(at, count - 8), 1, kind);
        if (--left == 0)
            break;
        row.source += rows->source_stride;
        row.target += rows->target_stride;
        if (cast->param_stride) {
            row.scales += cast->param_stride;
            row.zero_points = row.zero_points ? row.zero_points + cast->param_stride : NULL;
            prepare(&row, kind);
        }
    }
    if (count < rows->count)
        lw_finish_rows(rows, cast, count, kind.slot, kind.source_bytes, kind.target_bytes);
}

#endif
