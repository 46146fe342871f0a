/* F(4 x 4, 3 x 3) and F(2 x 2, 3 x 3) in int16, multiplied by the identity in identity.h.
 *
 * F(4): the filter rows are scaled by 24, except the last, which gets 6 there and 4 in the output transform.
 * Transformed inputs reach 10^2 * 128 and filters 12^2 * 128, so their sums fit int16. A result is 576 S:
 * times the inverse of 9 modulo 2^32, that is 64 S, which is exact while |S| < 2^25.
 * F(2): the filter rows are doubled, and a result is 4 S, exact while |S| < 2^29.
 * Inputs are at most 128 in magnitude, which turns those bounds into limits on the weights. */
#include "kernels/winograd.h"

#include "kernels/avx2/identity.h"

enum { MAX_SIDE = 6, INVERSE_OF_9 = 0x38e38e39 };

#define ADD16 _mm256_add_epi16
#define SUB16 _mm256_sub_epi16
#define ADD32 _mm256_add_epi32
#define SUB32 _mm256_sub_epi32

/* The three one-dimensional transforms. */
LW_INLINE void filter_line(const __m256i g[3], __m256i *u, int m) {
    const __m256i ends = ADD16(g[0], g[2]);
    if (m == 2) {
        u[0] = ADD16(g[0], g[0]);
        u[1] = ADD16(ends, g[1]);
        u[2] = SUB16(ends, g[1]);
        u[3] = ADD16(g[2], g[2]);
        return;
    }
    const __m256i even = ADD16(g[0], _mm256_slli_epi16(g[2], 2)), odd = ADD16(g[1], g[1]);
    u[0] = _mm256_mullo_epi16(g[0], _mm256_set1_epi16(6));
    u[1] = _mm256_mullo_epi16(ADD16(ends, g[1]), _mm256_set1_epi16(-4));
    u[2] = _mm256_mullo_epi16(SUB16(ends, g[1]), _mm256_set1_epi16(-4));
    u[3] = ADD16(even, odd);
    u[4] = SUB16(even, odd);
    u[5] = _mm256_mullo_epi16(g[2], _mm256_set1_epi16(6));
}

LW_INLINE void input_line(const __m256i *d, __m256i *v, int m) {
    if (m == 2) {
        v[0] = SUB16(d[0], d[2]);
        v[1] = ADD16(d[1], d[2]);
        v[2] = SUB16(d[2], d[1]);
        v[3] = SUB16(d[1], d[3]);
        return;
    }
    const __m256i even4 = SUB16(d[4], _mm256_slli_epi16(d[2], 2)),
                  odd4 = SUB16(d[3], _mm256_slli_epi16(d[1], 2));
    const __m256i even = SUB16(d[4], d[2]), odd = SUB16(d[3], d[1]), odd2 = ADD16(odd, odd);
    v[0] = ADD16(_mm256_slli_epi16(SUB16(d[0], d[2]), 2), even);
    v[1] = ADD16(even4, odd4);
    v[2] = SUB16(even4, odd4);
    v[3] = ADD16(even, odd2);
    v[4] = SUB16(even, odd2);
    v[5] = SUB16(SUB16(d[5], d[3]), ADD16(odd2, odd2));
}

LW_INLINE void output_line(const __m256i *p, __m256i *y, int m) {
    const __m256i sum12 = ADD32(p[1], p[2]), difference12 = SUB32(p[1], p[2]);
    if (m == 2) {
        y[0] = ADD32(p[0], sum12);
        y[1] = SUB32(difference12, p[3]);
        return;
    }
    const __m256i sum34 = ADD32(p[3], p[4]), difference34 = SUB32(p[3], p[4]),
                  twice = ADD32(difference34, difference34);
    y[0] = ADD32(ADD32(p[0], sum12), sum34);
    y[1] = ADD32(difference12, twice);
    y[2] = ADD32(sum12, _mm256_slli_epi32(sum34, 2));
    y[3] = ADD32(difference12, _mm256_slli_epi32(ADD32(twice, p[5]), 2));
}

/* The even or the odd bytes of nine half quads, transformed. Returns their magnitudes' sums. */
LW_INLINE __m256i transform_pairs(const uint8_t *taps, size_t tap_bytes, bool odd,
                                  __m256i u[MAX_SIDE][MAX_SIDE], int m) {
    __m256i across[3][MAX_SIDE], magnitudes = _mm256_setzero_si256();
    LW_UNROLL
    for (size_t y = 0; y < 3; y++) {
        __m256i g[3];
        LW_UNROLL
        for (size_t x = 0; x < 3; x++) {
            const __m256i bytes = lw_load32(taps + (3 * y + x) * tap_bytes);
            g[x] = odd ? _mm256_srai_epi16(bytes, 8) : lw_even_bytes(bytes);
            magnitudes = ADD16(magnitudes, _mm256_abs_epi16(g[x]));
        }
        filter_line(g, across[y], m);
    }
    for (int x = 0; x < m + 2; x++)
        filter_line((const __m256i[]){across[0][x], across[1][x], across[2][x]}, u[x], m);
    return _mm256_madd_epi16(magnitudes, _mm256_set1_epi16(1));
}

/* Position x * (m + 2) + y holds column x and row y of a transformed tile. */
LW_INLINE void transform_filters(const uint8_t *taps, size_t tap_bytes, size_t first, size_t count,
                                 size_t channels, uint8_t *filters, int32_t *magnitudes, int m) {
    const size_t filter_bytes = lw_winograd_filter_bytes(channels);
    for (size_t half = 0; half < (count + 3) / 4 * 2; half++) {
        __m256i even[MAX_SIDE][MAX_SIDE], odd[MAX_SIDE][MAX_SIDE];
        int32_t *sums = magnitudes + half % 2 * 8;
        const __m256i more = ADD32(transform_pairs(taps + 32 * half, tap_bytes, false, even, m),
                                   transform_pairs(taps + 32 * half, tap_bytes, true, odd, m));
        lw_store32(sums, ADD32(lw_load32(sums), more));
        uint8_t *filter = filters;
        for (int x = 0; x < m + 2; x++) {
            for (int y = 0; y < m + 2; y++, filter += filter_bytes) {
                uint8_t *terms = filter + half % 2 * 32,
                        *place = filter + LW_TERMS_BYTES + first / 4 * LW_WIDE_QUAD_BYTES + 64 * half;
                const __m256i so_far = first == 0 && half < 2 ? _mm256_setzero_si256() : lw_load32(terms);
                lw_store32(terms, ADD32(so_far, _mm256_madd_epi16(even[x][y], odd[x][y])));
                lw_store32(place, even[x][y]);
                lw_store32(place + 32, odd[x][y]);
            }
        }
    }
}

/* Where a tile's row lies within a position. */
static inline size_t row_offset(size_t tile, size_t channels) {
    return tile / LW_IDENTITY_ROWS * LW_IDENTITY_ROWS * lw_winograd_row_bytes(channels) +
           tile % LW_IDENTITY_ROWS * 32;
}

/* Neighbouring tiles share two columns, which go through the vertical transform once. */
LW_INLINE void transform_inputs(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs,
                                size_t first, size_t count, int m) {
    const __m256i flip = _mm256_set1_epi8((char)patch->flip);
    const size_t row_stride = patch->row_stride, pixel_stride = patch->pixel_stride,
                 position_bytes = inputs->position_bytes;
    for (size_t channel = 0; channel < inputs->channels; channel += 16) {
        const uint8_t *pixel = patch->data + channel;
        __m256i down[MAX_SIDE][MAX_SIDE];
        for (size_t tile = 0; tile < count; tile++) {
            for (int x = tile ? 2 : 0; x < m + 2; x++, pixel += pixel_stride) {
                __m256i d[MAX_SIDE];
                LW_UNROLL
                for (size_t y = 0; y < (size_t)m + 2; y++) {
                    const __m256i bytes = _mm256_broadcastsi128_si256(lw_load16(pixel + y * row_stride));
                    d[y] = _mm256_srai_epi16(lw_spread_row(_mm256_xor_si256(bytes, flip), true), 8);
                }
                input_line(d, down[x], m);
            }
            uint8_t *row =
                inputs->data + row_offset(first + tile, inputs->channels) + channel / 16 * LW_CHUNK_BYTES;
            for (int y = 0; y < m + 2; y++, row += position_bytes) {
                __m256i d[MAX_SIDE], v[MAX_SIDE];
                LW_UNROLL
                for (int x = 0; x < m + 2; x++)
                    d[x] = down[x][y];
                down[0][y] = d[m];
                down[1][y] = d[m + 1];
                input_line(d, v, m);
                LW_UNROLL
                for (size_t x = 0; x < (size_t)m + 2; x++)
                    lw_store32(row + x * ((size_t)m + 2) * position_bytes, v[x]);
            }
        }
    }
}

/* The spare rows of a last tile hold anything, and their terms are never used. */
LW_INLINE void seal_inputs(const lw_winograd_inputs *inputs, size_t tiles, int m) {
    const size_t row_bytes = lw_winograd_row_bytes(inputs->channels) - LW_IDENTITY_ROW_EXTRA;
    for (size_t position = 0; position < (size_t)(m + 2) * (size_t)(m + 2); position++) {
        uint8_t *tile = inputs->data + position * inputs->position_bytes;
        for (size_t done = 0; done < tiles;
             done += LW_IDENTITY_ROWS, tile += LW_IDENTITY_ROWS * (row_bytes + LW_IDENTITY_ROW_EXTRA)) {
            __m256i terms[LW_IDENTITY_ROWS] = {0};
            for (size_t offset = 0; offset < row_bytes; offset += 32) {
                LW_UNROLL
                for (size_t row = 0; row < LW_IDENTITY_ROWS; row++)
                    terms[row] =
                        lw_add_row_terms(terms[row], lw_load32(tile + LW_IDENTITY_ROWS * offset + 32 * row));
            }
            lw_store16(tile + LW_IDENTITY_ROWS * row_bytes, lw_sum_row_terms(terms));
        }
    }
}

LW_INLINE void multiply(const lw_winograd_inputs *inputs, size_t tiles, const uint8_t *filters,
                        int32_t *products, int m) {
    static const int32_t no_offsets[LW_WINOGRAD_COLUMNS];
    const size_t positions = (size_t)(m + 2) * (size_t)(m + 2),
                 filter_bytes = lw_winograd_filter_bytes(inputs->channels);
    lw_outlet outlet = {
        .stride = (ptrdiff_t)positions * 64, .offsets = no_offsets, .columns = LW_WINOGRAD_COLUMNS};
    lw_identity_job job = {.rows = tiles,
                           .quads = (inputs->channels + 3) / 4,
                           .ahead.step = lw_lookahead_step(LW_WIDE_QUAD_BYTES, tiles)};
    for (size_t position = 0; position < positions; position++) {
        job.tiles = inputs->data + position * inputs->position_bytes;
        job.wide = filters + position * filter_bytes;
        job.ahead.next = (uintptr_t)job.wide + filter_bytes;
        outlet.data = (uint8_t *)(products + position * LW_WINOGRAD_COLUMNS);
        lw_multiply_wide_avx2(&job, &outlet);
    }
}

LW_INLINE void transform_outputs(const int32_t *products, size_t tiles, const int32_t *offsets, int32_t *sums,
                                 size_t row_step, size_t line_step, int m) {
    const size_t side = (size_t)m + 2;
    for (size_t half = 0; half < 2 * tiles; half++) {
        const size_t tile = half / 2, column = half % 2 * 8;
        const __m256i offset = lw_load32(offsets + column);
        __m256i down[MAX_SIDE][MAX_SIDE - 2], p[MAX_SIDE], results[MAX_SIDE - 2];
        LW_UNROLL
        for (size_t x = 0; x < side; x++) {
            LW_UNROLL
            for (size_t y = 0; y < side; y++)
                p[y] = lw_load32(products + ((tile * side + x) * side + y) * LW_WINOGRAD_COLUMNS + column);
            output_line(p, down[x], m);
        }
        LW_UNROLL
        for (size_t y = 0; y < (size_t)m; y++) {
            LW_UNROLL
            for (size_t x = 0; x < side; x++)
                p[x] = down[x][y];
            output_line(p, results, m);
            LW_UNROLL
            for (size_t x = 0; x < (size_t)m; x++) {
                const __m256i sum =
                    m == 2 ? _mm256_srai_epi32(results[x], 2)
                           : _mm256_srai_epi32(
                                 _mm256_mullo_epi32(results[x], _mm256_set1_epi32(INVERSE_OF_9)), 6);
                lw_store32(sums + y * line_step + (tile * (size_t)m + x) * row_step + column,
                           ADD32(sum, offset));
            }
        }
    }
}

#define WINOGRAD_KERNEL(m, tag, weight_limit)                                                                \
    static void filters_##m(const uint8_t *taps, size_t tap_bytes, size_t first, size_t count,               \
                            size_t channels, uint8_t *filters, int32_t *magnitudes) {                        \
        transform_filters(taps, tap_bytes, first, count, channels, filters, magnitudes, m);                  \
    }                                                                                                        \
    static void inputs_##m(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,   \
                           size_t count) {                                                                   \
        transform_inputs(patch, inputs, first, count, m);                                                    \
    }                                                                                                        \
    static void seal_##m(const lw_winograd_inputs *inputs, size_t tiles) {                                   \
        seal_inputs(inputs, tiles, m);                                                                       \
    }                                                                                                        \
    static void multiply_##m(const lw_winograd_inputs *inputs, size_t tiles, const uint8_t *filters,         \
                             int32_t *products) {                                                            \
        multiply(inputs, tiles, filters, products, m);                                                       \
    }                                                                                                        \
    static void outputs_##m(const int32_t *products, size_t tiles, const int32_t *offsets, int32_t *sums,    \
                            size_t row_step, size_t line_step) {                                             \
        transform_outputs(products, tiles, offsets, sums, row_step, line_step, m);                           \
    }                                                                                                        \
    const lw_winograd_kernel lw_winograd_##m##x##m##_avx2 = {LW_TIER_AVX2, "winograd_" #m "x" #m "_avx2",    \
                                                             tag,          m,                                \
                                                             weight_limit, filters_##m,                      \
                                                             inputs_##m,   seal_##m,                         \
                                                             multiply_##m, outputs_##m}

WINOGRAD_KERNEL(4, 0x31344657 /* "WF41" */, 1 << 18);
WINOGRAD_KERNEL(2, 0x31324657 /* "WF21" */, 1 << 22);
