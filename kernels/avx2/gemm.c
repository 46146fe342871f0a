/* GEMM by the identity in identity.h. Panels stay bytes in memory, and each is widened once per block of
 * rows. */
#include "kernels/gemm.h"

#include "kernels/avx2/inner_product.h"

LW_INLINE void pack_tile(const lw_byte_rows *rows, size_t first, uint8_t *tile, bool flips) {
    const __m256i flip = _mm256_set1_epi8(flips ? INT8_MIN : 0);
    const size_t end = rows->k;
    const uint8_t *source[LW_PRODUCT_ROWS];
    __m256i terms[LW_PRODUCT_ROWS];
    LW_UNROLL
    for (size_t row = 0; row < LW_PRODUCT_ROWS; row++) {
        source[row] = rows->data + (ptrdiff_t)lw_min_size(first + row, rows->count - 1) * rows->stride;
        terms[row] = _mm256_setzero_si256();
    }
    size_t k = 0;
    for (; k + 16 <= end; k += 16) {
        LW_UNROLL
        for (size_t row = 0; row < LW_PRODUCT_ROWS; row++) {
            const __m256i bytes = _mm256_broadcastsi128_si256(lw_load16(source[row] + k));
            const __m256i values = lw_spread_row(_mm256_xor_si256(bytes, flip), false);
            lw_store32(tile + 8 * k + 32 * row, values);
            terms[row] = lw_add_row_terms(terms[row], values);
        }
    }
    if (k < end) {
        LW_UNROLL
        for (size_t row = 0; row < LW_PRODUCT_ROWS; row++) {
            const __m128i bytes = lw_load_tail(source[row], k, end, _mm256_castsi256_si128(flip));
            const __m256i values = lw_spread_row(lw_join(bytes, bytes), false);
            lw_store32(tile + 8 * k + 32 * row, values);
            terms[row] = lw_add_row_terms(terms[row], values);
        }
    }
    lw_store16(tile + (end + 15) / 16 * LW_CHUNK_BYTES, lw_sum_row_terms(terms));
}

static void pack_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    for (size_t row = 0; row < rows->count; row += LW_PRODUCT_ROWS) {
        if (rows->flip)
            pack_tile(rows, row, packed + row * stride, true);
        else
            pack_tile(rows, row, packed + row * stride, false);
    }
}

static void widen(const uint8_t *panel, size_t quads, uint8_t *wide) {
    __m256i terms[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
    for (size_t quad = 0; quad < quads; quad++) {
        LW_UNROLL
        for (size_t v = 0; v < 2; v++) {
            const __m256i bytes = lw_load32(panel + 64 * quad + 32 * v);
            const __m256i even = lw_even_bytes(bytes), odd = _mm256_srai_epi16(bytes, 8);
            lw_store32(wide + LW_TERMS_BYTES + LW_WIDE_QUAD_BYTES * quad + 64 * v, even);
            lw_store32(wide + LW_TERMS_BYTES + LW_WIDE_QUAD_BYTES * quad + 64 * v + 32, odd);
            terms[v] = _mm256_add_epi32(terms[v], _mm256_madd_epi16(even, odd));
        }
    }
    lw_store32(wide, terms[0]);
    lw_store32(wide + 32, terms[1]);
}

static void multiply(const lw_gemm_job *job) {
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    lw_inner_product_job rows = {.tiles = job->input,

                                 .rows = job->rows,
                                 .quads = (job->k + 3) / 4,
                                 .wide = job->work,
                                 .ahead.step = lw_lookahead_step(64, job->rows)};
    const uint8_t *panel = job->panels;
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet)) {
        widen(panel, rows.quads, job->work);
        panel += job->panel_bytes;
        rows.ahead.next = (uintptr_t)panel;
        lw_multiply_wide_avx2(&rows, &outlet);
    }
}

const lw_gemm_kernel lw_gemm_4x16_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "gemm_4x16_avx2",
    .tile_rows = LW_PRODUCT_ROWS,
    .tile_columns = 16,
    .panel_columns = 16,
    .k_group = 4,
    .k_align = 16,
    .bytes_per_k = 2,
    .row_extra = LW_PRODUCT_ROW_EXTRA,
    .work_per_k = LW_WIDE_QUAD_BYTES / 4,
    .extra_rows = 2,
    .extra_columns = 12,
    .macs_per_ns = 84,
    .pack_rows = pack_rows,
    .multiply = multiply,
};
