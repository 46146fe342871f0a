/* The loops over rows and tiles that the converter's vector tiers share. This is valid C++ too. */
#ifndef LW_KERNELS_SHARED_CONVERT_ROWS_H
#define LW_KERNELS_SHARED_CONVERT_ROWS_H

#include "kernels/convert.h"

/* For LW_VECTOR_DTYPES. */
LW_INLINE size_t lw_cast_bytes(unsigned dtype) {
    if (dtype == LW_INT8 || dtype == LW_UINT8)
        return 1;
    return dtype >= LW_FP64 ? 8 : dtype == LW_INT32 || dtype == LW_UINT32 ? 4 : 2;
}

LW_INLINE bool lw_is_scaled(unsigned dtype) {
    return dtype != LW_BF16 && dtype != LW_FP16 && dtype != LW_FP64;
}

/* The cast with its pairs moved on to those of a row. */
LW_INLINE lw_cast lw_cast_of_row(lw_cast cast, ptrdiff_t row) {
    cast.scales += row * cast.param_stride;
    if (cast.zero_points)
        cast.zero_points += row * cast.param_stride;
    return cast;
}

/* The elements of each row that vectors take. The last vector overlaps the one before, except in place. */
LW_INLINE size_t lw_vector_count(const lw_rows *rows, size_t lanes) {
    return rows->count < lanes || rows->source == rows->target ? rows->count & ~(lanes - 1) : rows->count;
}

/* The scalar kernel in `slot` takes the elements from `first` on, of every row. */
void lw_finish_rows(const lw_rows *rows, const lw_cast *cast, size_t first, unsigned slot,
                    size_t source_bytes, size_t target_bytes);

LW_INLINE void lw_finish_cast(const lw_rows *rows, const lw_cast *cast, size_t first, unsigned dtype,
                              bool to_float) {
    if (first < rows->count)
        lw_finish_rows(rows, cast, first, to_float ? LW_TO_FLOAT(dtype) : LW_FROM_FLOAT(dtype),
                       to_float ? lw_cast_bytes(dtype) : 4, to_float ? 4 : lw_cast_bytes(dtype));
}

/* A `plain` cast has one pair for a whole row and rounds to even, and the compiler knows it. */
typedef void (*lw_cast_fn)(const lw_rows *rows, lw_cast cast, unsigned dtype, bool to_float, bool plain);

/* Gives the common casts loops of their own. */
LW_INLINE void lw_cast_in_forms(const lw_rows *rows, const lw_cast *given, unsigned dtype, bool to_float,
                                lw_cast_fn run) {
    lw_cast cast = *given;
    cast.per_element = lw_is_scaled(dtype) && cast.per_element;
    const bool plain = !cast.per_element && (to_float || cast.round_mode == LW_ROUND_TO_EVEN);
    const bool divides = lw_is_scaled(dtype) && cast.divide;
    if (!plain || (divides && (to_float || lw_cast_bytes(dtype) == 4))) {
        run(rows, cast, dtype, to_float, false);
        return;
    }
    cast.per_element = false;
    cast.round_mode = LW_ROUND_TO_EVEN;
    if (divides) {
        cast.divide = true;
        run(rows, cast, dtype, to_float, true);
    } else {
        cast.divide = false;
        run(rows, cast, dtype, to_float, true);
    }
}

/* A dtype's two kernels and their slots, for a file that defines cast_rows(rows, cast, dtype, to_float). */
#define LW_CAST_KERNELS(dtype)                                                                               \
    static void from_##dtype(const lw_rows *rows, const void *cast) {                                        \
        cast_rows(rows, cast, LW_##dtype, true);                                                             \
    }                                                                                                        \
    static void to_##dtype(const lw_rows *rows, const void *cast) {                                          \
        cast_rows(rows, cast, LW_##dtype, false);                                                            \
    }
#define LW_CAST_SLOTS(dtype)                                                                                 \
    [LW_TO_FLOAT(LW_##dtype)] = from_##dtype, [LW_FROM_FLOAT(LW_##dtype)] = to_##dtype,

/* Transposes LW_MIN_TRANSPOSE rows of `width` elements. */
typedef void (*lw_tile_fn)(const uint8_t *source, ptrdiff_t source_stride, uint8_t *target,
                           ptrdiff_t target_stride, size_t bytes, size_t width);

/* Tiles at an edge overlap their neighbours. */
LW_INLINE void lw_each_tile(lw_rows r, size_t bytes, size_t width, lw_tile_fn transpose) {
    for (size_t band = 0; band < r.rows; band += LW_MIN_TRANSPOSE) {
        const size_t row = lw_min_size(band, r.rows - LW_MIN_TRANSPOSE);
        const uint8_t *source = r.source + (ptrdiff_t)row * r.source_stride;
        for (size_t next = 0; next < r.count; next += width) {
            const size_t column = lw_min_size(next, r.count - width);
            transpose(source + column * bytes, r.source_stride,
                      r.target + (ptrdiff_t)column * r.target_stride + row * bytes, r.target_stride, bytes,
                      width);
        }
    }
}

/* In tiles whose rows fill 16 bytes, or 8 if there are no more. */
LW_INLINE void lw_transpose_rows(const lw_rows *rows, size_t bytes, lw_tile_fn transpose) {
    if (bytes == 1 && rows->count < 16)
        lw_each_tile(*rows, 1, 8, transpose);
    else
        lw_each_tile(*rows, bytes, 16 / bytes, transpose);
}

/* Packs 16 bytes of each plane into pixels, or unpacks them. */
typedef void (*lw_pixels_fn)(const uint8_t *source, uint8_t *target, ptrdiff_t plane_stride, size_t channels);

LW_INLINE void lw_each_pixel_step(lw_rows r, size_t channels, size_t bytes, bool packing, lw_pixels_fn move) {
    const size_t length = (packing ? r.count : r.rows) * bytes;
    for (size_t next = 0; next < length; next += 16) {
        const size_t at = lw_min_size(next, length - 16);
        if (packing)
            move(r.source + at, r.target + at * channels, r.source_stride, channels);
        else
            move(r.source + at * channels, r.target + at, r.target_stride, channels);
    }
}

LW_INLINE void lw_interleave_rows(const lw_rows *rows, size_t bytes, lw_pixels_fn pack, lw_pixels_fn unpack) {
    LW_UNROLL
    for (size_t channels = 2; channels <= LW_MAX_INTERLEAVE; channels++) {
        if (rows->rows == channels)
            lw_each_pixel_step(*rows, channels, bytes, true, pack);
        else if (rows->count == channels)
            lw_each_pixel_step(*rows, channels, bytes, false, unpack);
    }
}

#endif
