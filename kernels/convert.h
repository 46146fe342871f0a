/* The converter's kernels. Each works on a few rows, at any alignment, and touches no byte outside them.
 * Casts go through float32, and the converter chains them with moves in cache-sized blocks. */
#ifndef LW_KERNELS_CONVERT_H
#define LW_KERNELS_CONVERT_H

#include "kernels/common.h"

#include <lanewise/command.h>

/* `rows` and `count` are at least 1. Strides are the bytes from row to row. */
typedef struct lw_rows {
    const uint8_t *source;
    uint8_t *target;
    ptrdiff_t source_stride, target_stride;
    size_t rows, count;
} lw_rows;

typedef struct lw_cast {
    /* Floats and int32, unaligned. Only integers are scaled; for plain ones these point at 1 and NULL. */
    const uint8_t *scales, *zero_points; /* No zero points means zeros. */
    ptrdiff_t param_stride;              /* Bytes from row to row, in both arrays. */
    bool per_element;                    /* Otherwise one pair serves a whole row. */
    bool divide;                         /* By the scale, instead of multiplying. */
    uint8_t round_mode;                  /* Never LW_ROUND_DEFAULT. */
    uint8_t source_dtype, target_dtype;
} lw_cast;

enum { LW_WINDOW_BYTES = 16, LW_MAX_WINDOWS = 8, LW_NO_BYTE = 0x80 };

/* 16 bytes of the source. Byte i of the result is byte picks[i] of them, or zero for LW_NO_BYTE. */
typedef struct lw_window {
    uint8_t picks[LW_WINDOW_BYTES];
    ptrdiff_t offset;
} lw_window;

/* Step s of a row writes 16 bytes at s * target_step: the OR of the windows, taken from s * source_step. */
typedef struct lw_shuffle {
    const lw_window *windows;
    size_t window_count; /* 1 to LW_MAX_WINDOWS */
    ptrdiff_t source_step, target_step;
} lw_shuffle;

/* What `detail` points at, and what `count` counts, depends on the slot. */
typedef void (*lw_convert_fn)(const lw_rows *rows, const void *detail);

enum {
    LW_DTYPE_SLOTS = 11,
    LW_MIN_TRANSPOSE = 8,
    LW_MAX_INTERLEAVE = 4,
    LW_MIN_PLANE_BYTES = 32,

    /* Copies rows of `count` bytes. */
    LW_SLOT_COPY = 0,
    /* The same, past the caches. The stores are visible to other threads after LW_SLOT_FENCE. */
    LW_SLOT_STREAM,
    LW_SLOT_FENCE,
    /* `count` steps of an lw_shuffle. */
    LW_SLOT_SHUFFLE,
    /* Plus log2 of the element's 1 to 8 bytes. Source row r, of `count` elements, becomes target column r.
     * There are at least LW_MIN_TRANSPOSE rows and columns. */
    LW_SLOT_TRANSPOSE,
    /* The same for bytes, with any number of rows and columns. */
    LW_SLOT_THIN_TRANSPOSE = LW_SLOT_TRANSPOSE + 4,
    /* Plus log2 of 1 to 4 bytes. The same, for 2 to LW_MAX_INTERLEAVE planes of LW_MIN_PLANE_BYTES or more on
     * one side, and pixels without gaps on the other. */
    LW_SLOT_INTERLEAVE,
    /* The rest take an lw_cast and rows of `count` elements, and work in place if the sizes are equal.
     * This one rounds the exact value once, and ignores scales. */
    LW_SLOT_EXACT = LW_SLOT_INTERLEAVE + 3,
    /* Plus LW_DTYPE_SLOT. To float32, always to even: f32(f32(q - zero_point) * scale) for an integer. */
    LW_SLOT_TO_FLOAT,
    /* Plus LW_DTYPE_SLOT. From float32: clamp(round(f32(x * scale)) + zero_point) for an integer. */
    LW_SLOT_FROM_FLOAT = LW_SLOT_TO_FLOAT + LW_DTYPE_SLOTS,
    LW_SLOT_COUNT = LW_SLOT_FROM_FLOAT + LW_DTYPE_SLOTS
};

#define LW_DTYPE_SLOT(dtype) ((dtype) < LW_FP64 ? (dtype) - LW_INT8 : (dtype) - LW_FP64 + LW_UINT32)
#define LW_TO_FLOAT(dtype) (LW_SLOT_TO_FLOAT + LW_DTYPE_SLOT(dtype))
#define LW_FROM_FLOAT(dtype) (LW_SLOT_FROM_FLOAT + LW_DTYPE_SLOT(dtype))

/* The dtypes that vector tiers cast to and from float32. */
#define LW_SHORT_DTYPES(X) X(INT8) X(UINT8) X(INT16) X(UINT16) X(BF16) X(FP16)
#define LW_VECTOR_DTYPES(X) LW_SHORT_DTYPES(X) X(INT32) X(UINT32) X(FP64)

/* Adding this and truncating rounds half away. With 0.5 itself, the float just below 0.5 would sum to 1. */
#define LW_ALMOST_HALF 0x1.fffffep-2F

/* No zero point brings this many steps back into the range of an 8-bit or 16-bit integer. */
enum { LW_PAST_SHORT_INTEGERS = 1 << 17 };

/* With r = f32(1 / s) and q = f32(x * r), fma(fma(-q, s, x), r, q) is f32(x / s) unless something overflows
 * or underflows; tests/dispatch/exhaustive checks every pair of fractions that comes near enough to a tie to
 * differ. For these scales nothing does while the quotient is from 1/4 to LW_PAST_SHORT_INTEGERS. */
static inline bool lw_reciprocals_suffice(const lw_rows *rows, const lw_cast *cast) {
    for (ptrdiff_t row = cast->param_stride ? (ptrdiff_t)rows->rows : 1; row--;) {
        const float scale = lw_load_f32(cast->scales + row * cast->param_stride);
        if (scale < 0x1p-60F || scale > 0x1p60F)
            return false;
    }
    return true;
}

/* Any slot may be NULL, and then the next table's serves. The scalar tables have the copy and every cast;
 * without the other moves, the converter copies. */
typedef struct lw_convert_kernels {
    lw_tier tier;
    lw_convert_fn slots[LW_SLOT_COUNT];
} lw_convert_kernels;

/* For each slot, the first row that fills it counts. i8mm's one instruction for BF16 beats SVE's seven. */
#define LW_CONVERT_KERNELS(ROW)                                                                              \
    ROW(HELIUM, lw_convert_helium)                                                                           \
    ROW(I8MM, lw_casts_i8mm)                                                                                 \
    ROW(SVE, lw_casts_sve)                                                                                   \
    ROW(NEON, lw_moves_neon)                                                                                 \
    ROW(NEON, lw_casts_neon)                                                                                 \
    ROW(AVX512, lw_moves_avx512)                                                                             \
    ROW(AVX512, lw_transposes_avx512)                                                                        \
    ROW(AVX512, lw_casts_avx512)                                                                             \
    ROW(AVX2, lw_moves_avx2)                                                                                 \
    ROW(AVX2, lw_transposes_avx2)                                                                            \
    ROW(AVX2, lw_interleaves_avx2)                                                                           \
    ROW(AVX2, lw_widen_avx2)                                                                                 \
    ROW(AVX2, lw_narrow_avx2)                                                                                \
    ROW(HIGHWAY, lw_convert_highway)                                                                         \
    ROW(SCALAR, lw_moves_scalar)                                                                             \
    ROW(SCALAR, lw_casts_scalar)
LW_DECLARE_KERNELS(lw_convert_kernels, LW_CONVERT_KERNELS)

#endif
