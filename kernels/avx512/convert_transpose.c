/* Transposes in register tiles. Each quarter of the registers holds a square whose rows take 16 bytes, and a
 * tile's four squares lie side by side, one above the other, or two by two. */
#include "kernels/avx2/bytes.h"
#include "kernels/convert.h"

/* How many squares lie side by side in the source. */
typedef enum tile_shape { TALL = 1, SQUARE = 2, WIDE = 4 } tile_shape;

/* Hides a pointer's value and keeps accesses in order, or compilers keep an address for every row, and spill
 * them. */
#define STEP(pointer, bytes) __asm__ volatile("" : "=r"(pointer) : "0"((pointer) + (bytes)) : "memory")

LW_INLINE __m512i interleave(__m512i a, __m512i b, ptrdiff_t bytes, bool high) {
    if (bytes == 1)
        return high ? _mm512_unpackhi_epi8(a, b) : _mm512_unpacklo_epi8(a, b);
    return high ? _mm512_unpackhi_epi32(a, b) : _mm512_unpacklo_epi32(a, b);
}

/* Interleaving the first registers with the last rotates the bits of every element's index left by one, so
 * log2(side) rounds transpose each square. */
LW_INLINE void transpose_quarters(__m512i *v, ptrdiff_t bytes) {
    const ptrdiff_t side = 16 / bytes;
    __m512i next[16];
    LW_UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        LW_UNROLL
        for (ptrdiff_t i = 0; i < side; i++)
            next[i] = interleave(v[i / 2], v[i / 2 + side / 2], bytes, i % 2);
        LW_UNROLL
        for (ptrdiff_t i = 0; i < side; i++)
            v[i] = next[i];
    }
}

/* One row of each square. `below` leads from a square to the one under it. */
LW_INLINE __m512i load_rows(const uint8_t *source, ptrdiff_t below, tile_shape shape) {
    if (shape == WIDE)
        return _mm512_loadu_si512(source);
    if (shape == SQUARE)
        return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)source)),
                                  _mm256_loadu_si256((const __m256i *)(source + below)), 1);
    __m512i rows = _mm512_castsi128_si512(lw_load16(source));
    rows = _mm512_inserti32x4(rows, lw_load16(source + below), 1);
    rows = _mm512_inserti32x4(rows, lw_load16(source + 2 * below), 2);
    return _mm512_inserti32x4(rows, lw_load16(source + 3 * below), 3);
}

LW_INLINE void store_rows(uint8_t *target, ptrdiff_t below, __m512i rows, tile_shape shape) {
    if (shape == TALL) {
        _mm512_storeu_si512(target, rows);
    } else if (shape == SQUARE) {
        rows = _mm512_shuffle_i64x2(rows, rows, _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu_si256((__m256i *)target, _mm512_castsi512_si256(rows));
        _mm256_storeu_si256((__m256i *)(target + below), _mm512_extracti64x4_epi64(rows, 1));
    } else {
        _mm_storeu_si128((__m128i *)target, _mm512_castsi512_si128(rows));
        _mm_storeu_si128((__m128i *)(target + below), _mm512_extracti32x4_epi32(rows, 1));
        _mm_storeu_si128((__m128i *)(target + 2 * below), _mm512_extracti32x4_epi32(rows, 2));
        _mm_storeu_si128((__m128i *)(target + 3 * below), _mm512_extracti32x4_epi32(rows, 3));
    }
}

LW_INLINE void transpose_tile(const uint8_t *source, ptrdiff_t source_stride, uint8_t *target,
                              ptrdiff_t target_stride, ptrdiff_t bytes, tile_shape shape) {
    const ptrdiff_t side = 16 / bytes;
    __m512i v[16];
    LW_UNROLL
    for (ptrdiff_t i = 0; i < side; i++) {
        if (i)
            STEP(source, source_stride);
        v[i] = load_rows(source, side * source_stride, shape);
    }
    transpose_quarters(v, bytes);
    LW_UNROLL
    for (ptrdiff_t i = 0; i < side; i++) {
        if (i)
            STEP(target, target_stride);
        store_rows(target, side * target_stride, v[i], shape);
    }
}

/* Rows a large power of two apart compete for the same few places in the cache. */
static bool source_is_touchier(const lw_rows *r) {
    return (r->source_stride & -r->source_stride) >= (r->target_stride & -r->target_stride);
}

/* Tiles at an edge overlap their neighbours. The inner loop finishes the lines of the touchier side. */
LW_INLINE void transpose_tiles(lw_rows r, ptrdiff_t bytes, tile_shape shape) {
    const ptrdiff_t height = 64 / bytes / shape, width = 16 / bytes * shape;
    const ptrdiff_t last_row = (ptrdiff_t)r.rows - height, last_column = (ptrdiff_t)r.count - width;
    const bool along = source_is_touchier(&r);
    for (ptrdiff_t row = 0, column = 0;;) {
        transpose_tile(r.source + row * r.source_stride + column * bytes, r.source_stride,
                       r.target + column * r.target_stride + row * bytes, r.target_stride, bytes, shape);
        if (column < last_column && (along || row == last_row)) {
            column = column + width < last_column ? column + width : last_column;
            row = along ? row : 0;
        } else if (row < last_row) {
            row = row + height < last_row ? row + height : last_row;
            column = along ? 0 : column;
        } else {
            return;
        }
    }
}

LW_INLINE __mmask64 first_bytes(size_t count) {
    return _bzhi_u64(~0ULL, (unsigned)count);
}

/* A tile of bytes with too few rows or columns passes through memory, where masks can trim it. */
typedef union thin_tile {
    __m512i vectors[16];
    __m128i quarters[16][4];
} thin_tile;

static __attribute__((noinline)) void transpose_thin_tile(thin_tile *tile) {
    __m512i v[16];
    LW_UNROLL
    for (size_t i = 0; i < 16; i++)
        v[i] = tile->vectors[i];
    transpose_quarters(v, 1);
    LW_UNROLL
    for (size_t i = 0; i < 16; i++)
        tile->vectors[i] = v[i];
}

/* Up to 16 planes become pixels. This and its inverse are not inlined, so that others take no stack for a
 * tile. */
static __attribute__((noinline)) void pack_planes(lw_rows r) {
    const __mmask16 channels = (__mmask16)first_bytes(r.rows);
    thin_tile tile;
    for (size_t first = 0; first < r.count; first += 64) {
        const size_t pixels = lw_min_size(r.count - first, 64);
        for (size_t i = 0; i < r.rows; i++)
            tile.vectors[i] = _mm512_maskz_loadu_epi8(first_bytes(pixels),
                                                      r.source + (ptrdiff_t)i * r.source_stride + first);
        transpose_thin_tile(&tile);
        for (size_t i = 0; i < pixels; i++)
            _mm_mask_storeu_epi8(r.target + (ptrdiff_t)(first + i) * r.target_stride, channels,
                                 tile.quarters[i % 16][i / 16]);
    }
}

/* Pixels of up to 16 bytes become planes. */
static __attribute__((noinline)) void unpack_pixels(lw_rows r) {
    const __mmask16 channels = (__mmask16)first_bytes(r.count);
    thin_tile tile;
    for (size_t first = 0; first < r.rows; first += 64) {
        const size_t pixels = lw_min_size(r.rows - first, 64);
        for (size_t i = 0; i < pixels; i++)
            tile.quarters[i % 16][i / 16] =
                _mm_maskz_loadu_epi8(channels, r.source + (ptrdiff_t)(first + i) * r.source_stride);
        transpose_thin_tile(&tile);
        for (size_t i = 0; i < r.count; i++)
            _mm512_mask_storeu_epi8(r.target + (ptrdiff_t)i * r.target_stride + first, first_bytes(pixels),
                                    tile.vectors[i]);
    }
}

/* How many tiles of bytes it takes, or SIZE_MAX if none fits. */
LW_INLINE size_t count_tiles(const lw_rows *r, tile_shape shape) {
    const size_t height = 64 / (size_t)shape, width = 16 * (size_t)shape;
    return r->rows < height || r->count < width
               ? SIZE_MAX
               : (r->rows + height - 1) / height * ((r->count + width - 1) / width);
}

/* Returns false if no tile fits. Rows that compete for the cache are taken a whole line at a time. */
LW_INLINE bool transpose_bytes(const lw_rows *r) {
    enum { COMPETING_STRIDE = 2048 };
    size_t wide = count_tiles(r, WIDE), tall = count_tiles(r, TALL);
    const size_t square = count_tiles(r, SQUARE);
    if (tall != SIZE_MAX && r->target_stride % (COMPETING_STRIDE / 2) == 0)
        tall = 0;
    else if (wide != SIZE_MAX && r->source_stride % COMPETING_STRIDE == 0)
        wide = 0;
    if (square != SIZE_MAX && square <= wide && square <= tall)
        transpose_tiles(*r, 1, SQUARE);
    else if (tall != SIZE_MAX && tall <= wide)
        transpose_tiles(*r, 1, TALL);
    else if (wide != SIZE_MAX)
        transpose_tiles(*r, 1, WIDE);
    else
        return false;
    return true;
}

static void transpose_1(const lw_rows *rows, const void *unused) {
    if (transpose_bytes(rows))
        return;
    if (lw_min_size(rows->rows, rows->count) >= LW_MIN_TRANSPOSE)
        lw_transposes_avx2.slots[LW_SLOT_TRANSPOSE](rows, unused);
    else if (rows->rows <= rows->count)
        pack_planes(*rows);
    else
        unpack_pixels(*rows);
}

/* There are always rows and columns enough for the square. Rows of the target that are whole pages apart
 * compete for the cache, and AVX2's tile writes half as many at a time. */
static void transpose_4(const lw_rows *rows, const void *unused) {
    if (rows->target_stride % 4096 == 0)
        lw_transposes_avx2.slots[LW_SLOT_TRANSPOSE + 2](rows, unused);
    else
        transpose_tiles(*rows, 4, SQUARE);
}

const lw_convert_kernels lw_transposes_avx512 = {
    LW_TIER_AVX512,
    {[LW_SLOT_TRANSPOSE] = transpose_1,
     [LW_SLOT_TRANSPOSE + 2] = transpose_4,
     [LW_SLOT_THIN_TRANSPOSE] = transpose_1},
};
