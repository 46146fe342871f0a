/* GEMM for a few rows, which streams the panels once and as bytes.
 *
 * vpmaddubsw saturates on whole input bytes, so each is split into two nibbles. A pair of products is then at
 * most 2 * 15 * 128 in magnitude, and eight pairs add up in int16. A packed row holds, for each 16 k, the
 * low nibbles and then the high ones. */
#include "kernels/avx2/sink.h"
#include "kernels/gemm.h"

enum { SAFE_QUADS = 8, MAX_ROWS = 11, AHEAD = 1024, STREAM_BYTES = 512 << 10 };

static void pack_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    const __m128i flip = _mm_set1_epi8((char)rows->flip), nibble = _mm_set1_epi8(15);
    for (size_t row = 0; row < rows->count; row++, packed += stride) {
        const uint8_t *source = rows->data + (ptrdiff_t)row * rows->stride;
        for (size_t k = 0, end = rows->k; k < end; k += 16) {
            const __m128i bytes = k + 16 <= end ? _mm_xor_si128(lw_load16(source + k), flip)
                                                : lw_load_tail(source, k, end, flip);
            lw_store16(packed + 2 * k, _mm_and_si128(bytes, nibble));
            lw_store16(packed + 2 * k + 16, _mm_and_si128(_mm_srli_epi16(bytes, 4), nibble));
        }
    }
}

/* The two streams of a tile are two rows on one panel, or one row on two panels. */
typedef struct streams {
    const uint8_t *input[2], *panel[2];
} streams;

LW_INLINE void add_quad(lw_sums16 low[2][2], lw_sums16 high[2][2], const streams *at, size_t quad, int rows,
                        int panels) {
    __m256i weights[2], a = _mm256_setzero_si256(), b = a;
    LW_UNROLL
    for (int s = 0; s < rows * panels; s++) {
        if (s < rows) {
            a = lw_broadcast4(at->input[s] + quad / 4 * 32 + quad % 4 * 4);
            b = lw_broadcast4(at->input[s] + quad / 4 * 32 + quad % 4 * 4 + 16);
        }
        if (rows == 2 && s == 0)
            __builtin_prefetch(at->panel[0] + 64 * quad + AHEAD);
        LW_UNROLL
        for (size_t v = 0; v < 2; v++) {
            if (s < panels) {
                weights[v] = lw_load32(at->panel[s] + 64 * quad + 32 * v);
                LW_PIN(weights[v]);
            }
            low[s][v] += (lw_sums16)_mm256_maddubs_epi16(a, weights[v]);
            high[s][v] += (lw_sums16)_mm256_maddubs_epi16(b, weights[v]);
            LW_PIN(low[s][v]);
            LW_PIN(high[s][v]);
        }
    }
}

LW_INLINE void add_quads(lw_sums32 sums[2][2], const streams *at, size_t quads, bool is_whole, int rows,
                         int panels) {
    lw_sums16 low[2][2] = {0}, high[2][2] = {0};
    if (is_whole) {
        LW_UNROLL
        for (size_t quad = 0; quad < SAFE_QUADS; quad++)
            add_quad(low, high, at, quad, rows, panels);
    } else {
        for (size_t quad = 0; quad < quads; quad++)
            add_quad(low, high, at, quad, rows, panels);
    }
    LW_UNROLL
    for (int i = 0; i < 2 * rows * panels; i++) {
        const __m256i both =
            _mm256_add_epi32(_mm256_madd_epi16((__m256i)low[i / 2][i % 2], _mm256_set1_epi16(1)),
                             _mm256_madd_epi16((__m256i)high[i / 2][i % 2], _mm256_set1_epi16(16)));
        sums[i / 2][i % 2] += (lw_sums32)both;
    }
}

LW_INLINE void multiply_tile(const lw_gemm_job *job, lw_outlet *outlet, const uint8_t *panel, size_t row,
                             int rows, int panels) {
    const uint8_t *input = job->input + (ptrdiff_t)row * job->input_stride;
    streams at = {{input, input + (rows - 1) * job->input_stride},
                  {panel, panel + (size_t)(panels - 1) * job->panel_bytes}};
    lw_sums32 sums[2][2];
    LW_UNROLL
    for (ptrdiff_t i = 0; i < (ptrdiff_t)2 * rows * panels; i++)
        sums[i / 2][i % 2] = (lw_sums32)lw_load32(outlet->offsets + 8 * (panels == 2 ? i : i % 2));
    size_t quads = (job->k + 3) / 4;
    for (; quads >= SAFE_QUADS; quads -= SAFE_QUADS) {
        add_quads(sums, &at, SAFE_QUADS, true, rows, panels);
        LW_UNROLL
        for (int s = 0; s < 2; s++) {
            at.input[s] += (size_t)8 * SAFE_QUADS;
            at.panel[s] += (size_t)64 * SAFE_QUADS;
        }
    }
    if (quads)
        add_quads(sums, &at, quads, false, rows, panels);
    lw_store_rows(outlet, outlet->data + (ptrdiff_t)row * outlet->stride, sums, rows, 2);
    if (panels == 2) {
        lw_next_panel(outlet);
        lw_store_rows(outlet, outlet->data, sums + 1, 1, 2);
    }
}

static void multiply(const lw_gemm_job *job) {
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    /* Two streams are a little quicker from cache, but large weights seldom lie there. From memory, one
     * stream that is left to the CPU's own prefetcher is twice as fast. */
    const bool pairs_panels = job->rows == 1 && job->columns * job->k <= STREAM_BYTES;
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet)) {
        const uint8_t *panel = job->panels + column / 16 * job->panel_bytes;
        if (pairs_panels && outlet.columns > 16) {
            multiply_tile(job, &outlet, panel, 0, 1, 2);
            column += 16;
            continue;
        }
        for (size_t row = 0; row + 2 <= job->rows; row += 2)
            multiply_tile(job, &outlet, panel, row, 2, 1);
        if (job->rows & 1)
            multiply_tile(job, &outlet, panel, job->rows - 1, 1, 1);
    }
}

const lw_gemm_kernel lw_gemm_few_rows_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "gemm_small_avx2",
    .max_rows = MAX_ROWS,
    .tile_rows = 2,
    .tile_columns = 32,
    .panel_columns = 16,
    .k_group = 4,
    .k_align = 16,
    .bytes_per_k = 2,
    .macs_per_ns = 75,
    .pack_rows = pack_rows,
    .multiply = multiply,
};
