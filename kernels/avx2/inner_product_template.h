/* The loops that multiply by the identity. Before this, a tier with vpdpwssd defines DOT_PAIRS(sums, a, b).
 */
#include "kernels/avx2/inner_product.h"

/* Four k. All 16 registers are in use, and the pins keep the one order that neither spills nor stalls. */
LW_INLINE void add_quad(lw_sums32 sums[][2], int rows, int vectors, const uint8_t *inputs,
                        const uint8_t *weights) {
    __m256i even[2], odd[2];
    LW_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++) {
        even[v] = lw_load32(weights + 64 * v);
        odd[v] = lw_load32(weights + 64 * v + 32);
        LW_PIN(even[v]);
        LW_PIN(odd[v]);
    }
    LW_UNROLL
    for (ptrdiff_t row = 0; row < rows; row++) {
        __m256i a = lw_broadcast4(inputs + 32 * row), b = lw_broadcast4(inputs + 32 * row + 4), left[2],
                right[2];
        LW_PIN(a);
        LW_PIN(b);
        LW_UNROLL
        for (int v = 0; v < vectors; v++) {
            left[v] = _mm256_add_epi16(a, odd[v]);
            LW_PIN(left[v]);
        }
        LW_UNROLL
        for (int v = 0; v < vectors; v++) {
            right[v] = _mm256_add_epi16(b, even[v]);
            LW_PIN(right[v]);
        }
#ifdef DOT_PAIRS
        LW_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = DOT_PAIRS(sums[row][v], left[v], right[v]);
#else
        LW_UNROLL
        for (int v = 0; v < vectors; v++) {
            left[v] = _mm256_madd_epi16(left[v], right[v]);
            LW_PIN(left[v]);
        }
        LW_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[row][v] += (lw_sums32)left[v];
            LW_PIN(sums[row][v]);
        }
#endif
    }
}

/* `start` is the offsets less the column terms. */
LW_INLINE void multiply_tile(lw_sums32 sums[][2], int rows, int vectors, const lw_sums32 start[2],
                             const uint8_t *tile, const uint8_t *terms, const uint8_t *weights, size_t quads,
                             lw_lookahead *ahead) {
    LW_UNROLL
    for (ptrdiff_t row = 0; row < rows; row++) {
        LW_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = start[v] - (lw_sums32)lw_broadcast4(terms + 4 * row);
    }
    /* Only whole tiles are worth unrolling. */
    const size_t chunks = rows == LW_PRODUCT_ROWS ? quads / 4 : 0;
    for (const uint8_t *end = tile + chunks * LW_CHUNK_BYTES; tile != end; tile += LW_CHUNK_BYTES) {
        lw_look_ahead(ahead, 2);
        LW_UNROLL
        for (size_t quad = 0; quad < 4; quad++, weights += LW_WIDE_QUAD_BYTES)
            add_quad(sums, rows, vectors, tile + 8 * quad, weights);
    }
    if (rows == LW_PRODUCT_ROWS)
        for (const uint8_t *end = tile + quads % 4 * 8; tile != end; tile += 8, weights += LW_WIDE_QUAD_BYTES)
            add_quad(sums, rows, vectors, tile, weights);
    else
        for (size_t quad = 0; quad < quads; quad++, weights += LW_WIDE_QUAD_BYTES)
            add_quad(sums, rows, vectors, tile + quad / 4 * LW_CHUNK_BYTES + quad % 4 * 8, weights);
}

LW_INLINE void multiply_rows(const lw_inner_product_job *job, const lw_outlet *outlet, int vectors) {
    const size_t quads = job->quads, values_bytes = (quads + 3) / 4 * LW_CHUNK_BYTES;
    const uint8_t *tile = job->tiles, *weights = job->wide + LW_TERMS_BYTES;
    lw_lookahead ahead = job->ahead;
    uint8_t *out = outlet->data;
    lw_sums32 start[2], sums[LW_PRODUCT_ROWS][2];
    for (ptrdiff_t v = 0; v < 2; v++)
        start[v] =
            (lw_sums32)_mm256_sub_epi32(lw_load32(outlet->offsets + 8 * v), lw_load32(job->wide + 32 * v));
    for (size_t tiles = job->rows / LW_PRODUCT_ROWS; tiles; tiles--) {
        multiply_tile(sums, LW_PRODUCT_ROWS, vectors, start, tile, tile + values_bytes, weights, quads,
                      &ahead);
        lw_store_rows(outlet, out, sums, LW_PRODUCT_ROWS, vectors);
        tile += values_bytes + (size_t)LW_PRODUCT_ROWS * LW_PRODUCT_ROW_EXTRA;
        out += LW_PRODUCT_ROWS * outlet->stride;
    }
    LW_UNROLL
    for (int rows = 1; rows < LW_PRODUCT_ROWS; rows++) {
        if (job->rows % LW_PRODUCT_ROWS == (size_t)rows) {
            multiply_tile(sums, rows, vectors, start, tile, tile + values_bytes, weights, quads, &ahead);
            lw_store_rows(outlet, out, sums, rows, vectors);
        }
    }
}
