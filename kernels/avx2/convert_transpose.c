/* Transposes in register tiles. */
#include "kernels/avx2/convert_tile.h"

/* Where the tile in the upper halves lies in the source, if there is one. */
typedef enum second_tile { NONE, BELOW, BESIDE } second_tile;

typedef struct tile_kind {
    ptrdiff_t bytes, rows, columns; /* Of one half. A row or a column of it takes 8 or 16 bytes. */
    second_tile second;
} tile_kind;

/* One line of 16 bytes, or two of 8. */
LW_INLINE __m128i load_lines(const uint8_t *source, ptrdiff_t stride, ptrdiff_t line_bytes) {
    if (line_bytes == 16 || (__builtin_constant_p(stride) && stride == 8))
        return lw_load16(source);
    return _mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i *)source),
                              _mm_loadl_epi64((const __m128i *)(source + stride)));
}

LW_INLINE void store_lines(uint8_t *target, ptrdiff_t stride, ptrdiff_t line_bytes, __m128i lines) {
    if (line_bytes == 16 || (__builtin_constant_p(stride) && stride == 8)) {
        lw_store16(target, lines);
    } else {
        _mm_storel_epi64((__m128i *)target, lines);
        _mm_storel_epi64((__m128i *)(target + stride), _mm_unpackhi_epi64(lines, lines));
    }
}

/* Hides a pointer's value and keeps accesses in order, or compilers keep an address for every row, and spill
 * them. */
#define STEP(pointer, bytes) __asm__ volatile("" : "=r"(pointer) : "0"((pointer) + (bytes)) : "memory")

LW_INLINE void load_tile(__m256i *v, const uint8_t *source, ptrdiff_t stride, tile_kind kind) {
    const ptrdiff_t line = kind.columns * kind.bytes, count = kind.rows * line / 16;
    LW_UNROLL
    for (ptrdiff_t i = 0; i < count; i++) {
        if (i)
            STEP(source, 16 / line * stride);
        const __m128i low = load_lines(source, stride, line);
        if (kind.second == BELOW)
            v[i] = _mm256_set_m128i(load_lines(source + kind.rows * stride, stride, line), low);
        else
            v[i] = kind.second == BESIDE ? lw_load32(source) : _mm256_zextsi128_si256(low);
    }
}

LW_INLINE void store_tile(const __m256i *v, uint8_t *target, ptrdiff_t stride, tile_kind kind) {
    const ptrdiff_t line = kind.rows * kind.bytes, count = kind.columns * line / 16;
    LW_UNROLL
    for (ptrdiff_t i = 0; i < count; i++) {
        if (i)
            STEP(target, 16 / line * stride);
        if (kind.second == BELOW)
            lw_store32(target, v[i]);
        else
            store_lines(target, stride, line, _mm256_castsi256_si128(v[i]));
        if (kind.second == BESIDE)
            store_lines(target + kind.columns * stride, stride, line, _mm256_extracti128_si256(v[i], 1));
    }
}

LW_INLINE void transpose_tile(const lw_rows *r, tile_kind kind) {
    __m256i v[16];
    load_tile(v, r->source, r->source_stride, kind);
    transpose_halves(v, kind.rows * kind.columns * kind.bytes / 16, kind.rows, kind.bytes);
    store_tile(v, r->target, r->target_stride, kind);
}

/* Rows a large power of two apart compete for the same few places in the cache. */
static bool source_is_touchier(const lw_rows *r) {
    return (r->source_stride & -r->source_stride) >= (r->target_stride & -r->target_stride);
}

/* Tiles at an edge overlap their neighbours. The inner loop finishes the lines of the touchier side. */
LW_INLINE void transpose_tiles(lw_rows r, tile_kind kind) {
    const ptrdiff_t height = kind.rows << (kind.second == BELOW),
                    width = kind.columns << (kind.second == BESIDE);
    const ptrdiff_t last_row = (ptrdiff_t)r.rows - height, last_column = (ptrdiff_t)r.count - width;
    const bool along = source_is_touchier(&r) ? last_column : !last_row;
    const ptrdiff_t outer_step = along ? height : width, outer_last = along ? last_row : last_column;
    const ptrdiff_t inner_step = along ? width : height, inner_last = along ? last_column : last_row;
    const ptrdiff_t source_inner = along ? kind.bytes : r.source_stride,
                    target_inner = along ? r.target_stride : kind.bytes;
    for (ptrdiff_t o = 0; o < outer_last + outer_step; o += outer_step) {
        const ptrdiff_t outer = o < outer_last ? o : outer_last;
        const uint8_t *source = r.source + outer * (along ? r.source_stride : kind.bytes);
        uint8_t *target = r.target + outer * (along ? kind.bytes : r.target_stride);
        for (ptrdiff_t i = 0; i < inner_last + inner_step; i += inner_step) {
            const ptrdiff_t inner = i < inner_last ? i : inner_last;
            lw_rows tile = r;
            tile.source = source + inner * source_inner;
            tile.target = target + inner * target_inner;
            transpose_tile(&tile, kind);
        }
    }
}

static void transpose_1(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_rows r = *rows;
    if (r.rows >= 16 && r.count >= 32 && (r.rows < 32 || source_is_touchier(&r))) {
        transpose_tiles(r, (tile_kind){1, 16, 16, BESIDE});
    } else if (r.rows >= 32 && r.count >= 16) {
        transpose_tiles(r, (tile_kind){1, 16, 16, BELOW});
    } else if (r.rows >= 16 && r.count >= 16) {
        transpose_tiles(r, (tile_kind){1, 16, 16, NONE});
    } else if (r.count >= 32 && r.target_stride == 8) {
        r.target_stride = 8;
        transpose_tiles(r, (tile_kind){1, 8, 16, BESIDE});
    } else if (r.count >= 32) {
        transpose_tiles(r, (tile_kind){1, 8, 16, BESIDE});
    } else if (r.rows >= 32 && r.source_stride == 8) {
        r.source_stride = 8;
        transpose_tiles(r, (tile_kind){1, 16, 8, BELOW});
    } else if (r.rows >= 32) {
        transpose_tiles(r, (tile_kind){1, 16, 8, BELOW});
    } else {
        transpose_tiles(r, (tile_kind){1, 8, 8, NONE});
    }
}

static void transpose_2(const lw_rows *rows, const void *unused) {
    (void)unused;
    if (rows->count >= 16 && (rows->rows < 16 || source_is_touchier(rows)))
        transpose_tiles(*rows, (tile_kind){2, 8, 8, BESIDE});
    else if (rows->rows >= 16)
        transpose_tiles(*rows, (tile_kind){2, 8, 8, BELOW});
    else
        transpose_tiles(*rows, (tile_kind){2, 8, 8, NONE});
}

static void transpose_4(const lw_rows *rows, const void *unused) {
    (void)unused;
    transpose_tiles(*rows, (tile_kind){4, 4, 4, BELOW});
}

static void transpose_8(const lw_rows *rows, const void *unused) {
    (void)unused;
    transpose_tiles(*rows, (tile_kind){8, 2, 2, BELOW});
}

const lw_convert_kernels lw_transposes_avx2 = {
    LW_TIER_AVX2,
    {[LW_SLOT_TRANSPOSE] = transpose_1, transpose_2, transpose_4, transpose_8},
};
