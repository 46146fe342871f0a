/* GEMM on vpdpbusd, which wraps and so is exact. Rows are read where they lie, and panels as bytes. */
#include "kernels/avx512/gemm_strip.h"
#include "kernels/shared/twice.h"

enum { WIDE_ROWS = 6, STREAM_BYTES = 192 << 10 };

/* The quad at `k`; or, with `joint`, the one that joins the tile's run to the next. */
LW_INLINE __m512i load_quad(const lw_tile_rows *tile, int row, size_t k, bool joint) {
    const __m512i quad = _mm512_set1_epi32(lw_load_i32(tile->start[row] + k));
    return joint
               ? _mm512_ternarylogic_epi32(quad, _mm512_set1_epi32((int32_t)tile->run->kept),
                                           _mm512_set1_epi32(lw_load_i32(tile->start[row] + tile->run->next)),
                                           0xe2)
               : quad;
}

LW_INLINE void add_quad(__m512i sums[][MAX_PANELS], const lw_tile_rows *tile, size_t k, const uint8_t *panel,
                        size_t panel_bytes, int rows, int panels, bool joint) {
    __m512i weights[MAX_PANELS];
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p++)
        weights[p] = _mm512_loadu_si512(panel + p * panel_bytes);
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        const __m512i quad = load_quad(tile, row, k, joint);
        LW_UNROLL
        for (int p = 0; p < panels; p++)
            sums[row][p] = lw_dot512(sums[row][p], quad, weights[p]);
    }
}

LW_INLINE void sum_tile(strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count, int rows,
                        int panels) {
    const lw_gemm_job *job = &at->job;
    const size_t panel_bytes = job->panel_bytes;
    lw_tile_rows tile = lw_open_tile(job, &at->whole_row, first_row, count, rows);
    const uint8_t *panel = job->panels + tile.skipped;
    lw_lookahead ahead = at->ahead;
    claim_output(at, first_row, rows, panels);
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p++) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][p] = _mm512_loadu_si512(job->sink.offsets + 16 * p);
    }
    for (; tile.run != tile.end; tile.run++) {
        const size_t end = tile.run->to;
        for (size_t k = tile.run->from; k != end; k += 4, panel += LW_QUAD_BYTES) {
            __asm__("" : "+r"(k)); /* Or GCC adds to a pointer for each row. */
            if (panels == 4)
                lw_look_ahead(&ahead, 1);
            add_quad(sums, &tile, k, panel, panel_bytes, rows, panels, false);
        }
        if (tile.run->kept) {
            add_quad(sums, &tile, end, panel, panel_bytes, rows, panels, true);
            panel += LW_QUAD_BYTES;
        }
    }
    at->ahead = ahead;
}

typedef enum octet_kind { TWO_QUADS, ONE_QUAD, JOINT } octet_kind;

/* A lone panel would take a load for every multiply. So a vector holds eight k of eight columns instead: one
 * load of a row serves both halves of the panel, and a panel of up to eight columns takes half the
 * multiplies.
 */
LW_INLINE void add_octets(__m512i sums[][2], const lw_tile_rows *tile, size_t k, const uint8_t *panel,
                          int rows, int halves, octet_kind kind) {
    const __m512i order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i first = _mm512_loadu_si512(panel), second = kind == TWO_QUADS
                                                                  ? _mm512_loadu_si512(panel + LW_QUAD_BYTES)
                                                                  : _mm512_setzero_si512();
    const __m512i weights[] = {halves == 1 ? _mm512_permutex2var_epi32(first, order, second)
                                           : _mm512_unpacklo_epi32(first, second),
                               _mm512_unpackhi_epi32(first, second)};
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        const __m512i octet = kind == TWO_QUADS
                                  ? _mm512_broadcastq_epi64(_mm_loadu_si64(tile->start[row] + k))
                                  : load_quad(tile, row, k, kind == JOINT);
        LW_UNROLL
        for (int half = 0; half < halves; half++)
            sums[row][half] = lw_dot512(sums[row][half], octet, weights[half]);
    }
}

LW_INLINE void sum_lone_tile(const strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count,
                             int rows, int halves) {
    lw_tile_rows tile = lw_open_tile(&at->job, &at->whole_row, first_row, count, rows);
    const uint8_t *panel = at->job.panels + tile.skipped;
    claim_output(at, first_row, rows, 1);
    __m512i pairs[LW_MOST_TILE_ROWS][2];
    const __m512i offsets = _mm512_loadu_si512(at->job.sink.offsets), zero = _mm512_setzero_si512();
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        pairs[row][0] = halves == 1 ? _mm512_cvtepu32_epi64(_mm512_castsi512_si256(offsets))
                                    : _mm512_unpacklo_epi32(offsets, zero);
        pairs[row][1] = _mm512_unpackhi_epi32(offsets, zero);
    }
    for (; tile.run != tile.end; tile.run++) {
        const size_t end = tile.run->to;
        size_t k = tile.run->from;
        for (; k + 4 < end; k += 8, panel += 2 * LW_QUAD_BYTES) {
            __asm__("" : "+r"(k));
            add_octets(pairs, &tile, k, panel, rows, halves, TWO_QUADS);
        }
        if (k != end) {
            add_octets(pairs, &tile, k, panel, rows, halves, ONE_QUAD);
            panel += LW_QUAD_BYTES;
        }
        if (tile.run->kept) {
            add_octets(pairs, &tile, end, panel, rows, halves, JOINT);
            panel += LW_QUAD_BYTES;
        }
    }
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        const __m512 low = _mm512_castsi512_ps(pairs[row][0]), high = _mm512_castsi512_ps(pairs[row][1]);
        sums[row][0] = halves == 1
                           ? _mm512_zextsi256_si512(_mm512_cvtepi64_epi32(
                                 _mm512_add_epi32(pairs[row][0], _mm512_srli_epi64(pairs[row][0], 32))))
                           : _mm512_add_epi32(_mm512_castps_si512(_mm512_shuffle_ps(low, high, 0x88)),
                                              _mm512_castps_si512(_mm512_shuffle_ps(low, high, 0xdd)));
    }
}

/* Tiles of several heights share one copy of the epilogue, which takes far more code than their loops. This
 * gives a value to the rows that a lower tile lacks. */
LW_INLINE void clear_rows(__m512i sums[][MAX_PANELS], int from, int to) {
    LW_UNROLL
    for (int row = from; row < to; row++) {
        LW_UNROLL
        for (int p = 0; p < MAX_PANELS; p++)
            sums[row][p] = _mm512_setzero_si512();
    }
}

/* The last two tiles share their rows evenly: a tile of one or two would wait for its sums and its weights.
 */
LW_SIMPLIFIED_TWICE(static __attribute__((noinline)), multiply_four, (strip * at), (at)) {
    __m512i sums[LW_MOST_TILE_ROWS][MAX_PANELS];
    size_t row = 0, left = at->job.rows;
    for (; left >= WIDE_ROWS + 4 || left == WIDE_ROWS; left -= WIDE_ROWS, row += WIDE_ROWS) {
        sum_tile(at, sums, row, WIDE_ROWS, WIDE_ROWS, 4);
        store_any_tile(at, sums, row, WIDE_ROWS, WIDE_ROWS, 4);
    }
    while (left) {
        const size_t some = left > WIDE_ROWS ? (left + 1) / 2 : left;
        clear_rows(sums, 0, WIDE_ROWS - 1);
        LW_UNROLL
        for (int rows = 1; rows < WIDE_ROWS; rows++)
            if (some == (size_t)rows)
                sum_tile(at, sums, row, (size_t)rows, rows, 4);
        store_tile(at, sums, row, some, WIDE_ROWS - 1, 4);
        row += some;
        left -= some;
    }
}

static __attribute__((noinline)) void open_fixed_point(strip *at, size_t panels) {
    for (size_t p = 0; p < panels; p++)
        at->fixed[p] = lw_open_fixed(_mm512_loadu_si512(at->stage.multipliers + 16 * p),
                                     _mm512_loadu_si512(at->stage.exponents + 16 * p), &at->stage);
}

static inline void open_stage(strip *at, size_t panels) {
    if (at->job.stage && at->job.sink.scales)
        open_fixed_point(at, panels);
}

static inline void skip_columns(strip *at, size_t count, size_t panels) {
    at->job.panels += panels * at->job.panel_bytes;
    lw_skip_columns(&at->job.sink, count);
    if (at->job.row_sums)
        at->job.weight_zeros += count;
    if (at->job.stage)
        lw_skip_stage_columns(&at->stage, count);
}

/* One plain row takes two strips at once, or it would wait for its four sums. */
static void multiply_eight(strip *at) {
    const lw_gemm_job *job = &at->job;
    const size_t panel_bytes = job->panel_bytes;
    const uint8_t *input = job->input, *panel = job->panels;
    __m512i sums[2][MAX_PANELS];
    LW_UNROLL
    for (size_t p = 0; p < 2 * (size_t)MAX_PANELS; p++)
        sums[p / MAX_PANELS][p % MAX_PANELS] = _mm512_loadu_si512(job->sink.offsets + 16 * p);
    for (const uint8_t *end = input + at->whole_row.to; input != end; input += 4, panel += LW_QUAD_BYTES) {
        const __m512i quad = _mm512_set1_epi32(lw_load_i32(input));
        LW_UNROLL
        for (size_t p = 0; p < 2 * (size_t)MAX_PANELS; p++)
            sums[p / MAX_PANELS][p % MAX_PANELS] = lw_dot512(sums[p / MAX_PANELS][p % MAX_PANELS], quad,
                                                             _mm512_loadu_si512(panel + p * panel_bytes));
    }
    LW_UNROLL
    for (int half = 0; half < 2; half++) {
        open_stage(at, MAX_PANELS);
        store_tile(at, &sums[half], 0, 1, 1, MAX_PANELS);
        skip_columns(at, 16 * (size_t)MAX_PANELS, MAX_PANELS);
    }
}

/* Weights from beyond L2 come quickest as one stream, so one plain row takes them panel after panel.
 * Prefetching them in software would slow that by a quarter or more. */
static void multiply_stream(strip *at) {
    enum { WAYS = 8 };
    const lw_gemm_job *job = &at->job;
    const size_t quads = at->whole_row.to / 4;
    __m512i sums[1][MAX_PANELS];
    for (size_t p = 0; p < MAX_PANELS; p++) {
        const uint8_t *input = job->input, *panel = job->panels + p * job->panel_bytes;
        __m512i parts[WAYS] = {_mm512_loadu_si512(job->sink.offsets + 16 * p)};
        for (size_t left = quads / WAYS; left; left--) {
            LW_UNROLL
            for (size_t i = 0; i < WAYS; i++, input += 4, panel += LW_QUAD_BYTES) {
                parts[i] =
                    lw_dot512(parts[i], _mm512_set1_epi32(lw_load_i32(input)), _mm512_loadu_si512(panel));
            }
        }
        for (size_t left = quads % WAYS; left; left--, input += 4, panel += LW_QUAD_BYTES)
            parts[0] = lw_dot512(parts[0], _mm512_set1_epi32(lw_load_i32(input)), _mm512_loadu_si512(panel));
        LW_UNROLL
        for (size_t i = 1; i < WAYS; i++)
            parts[0] = _mm512_add_epi32(parts[0], parts[i]);
        sums[0][p] = parts[0];
    }
    open_stage(at, MAX_PANELS);
    store_tile(at, sums, 0, 1, 1, MAX_PANELS);
    skip_columns(at, 16 * (size_t)MAX_PANELS, MAX_PANELS);
}

LW_INLINE void sum_narrow_tile(strip *at, __m512i sums[][MAX_PANELS], size_t row, size_t count, int rows,
                               int halves) {
    if (halves > 2)
        sum_tile(at, sums, row, count, rows, halves / 2);
    else
        sum_lone_tile(at, sums, row, count, rows, halves);
    clear_rows(sums, rows, LW_MOST_TILE_ROWS);
}

/* Narrow strips take taller tiles, so that enough sums are in flight to hide the latency. */
LW_INLINE void multiply_narrow(strip *at, int halves) {
    const size_t rows = at->job.rows;
    for (size_t row = 0, count; row < rows; row += count) {
        __m512i sums[LW_MOST_TILE_ROWS][MAX_PANELS];
        count = rows - row >= LW_MOST_TILE_ROWS ? LW_MOST_TILE_ROWS : lw_min_size(rows - row, 4);
        if (count == LW_MOST_TILE_ROWS)
            sum_narrow_tile(at, sums, row, LW_MOST_TILE_ROWS, LW_MOST_TILE_ROWS, halves);
        else if (halves == 6 && count <= 2)
            sum_narrow_tile(at, sums, row, count, 2, halves);
        else
            sum_narrow_tile(at, sums, row, count, 4, halves);
        store_tile(at, sums, row, count, LW_MOST_TILE_ROWS, (halves + 1) / 2);
    }
}

#define NARROW(name, halves)                                                                                 \
    LW_SIMPLIFIED_TWICE(static __attribute__((noinline)), name, (strip * at), (at)) {                        \
        multiply_narrow(at, halves);                                                                         \
    }
NARROW(multiply_half, 1)
NARROW(multiply_one, 2)
NARROW(multiply_two, 4)
NARROW(multiply_three, 6)

static void multiply(const lw_gemm_job *job) {
    const size_t tiles = (job->rows + WIDE_ROWS - 1) / WIDE_ROWS;
    /* With few tiles the weights are the limit, and the hardware's own prefetcher streams them faster. */
    const size_t ahead_step = tiles < 4 ? 0 : (MAX_PANELS * LW_QUAD_BYTES + tiles - 1) / tiles;
    strip at;
    at.bounds = lw_open_bounds(&job->sink);
    at.job = *job;
    at.mask = ~0ULL;
    at.dense = false;
    at.whole_row = lw_whole_row(job);
    if (job->stage)
        at.stage = *job->stage;
    size_t columns = job->columns;
    const bool one_row = job->rows == 1 && !job->runs, is_large = columns * job->k > STREAM_BYTES;
    for (; one_row && is_large && columns >= 64; columns -= 64)
        multiply_stream(&at);
    for (; one_row && columns >= 128; columns -= 128)
        multiply_eight(&at);
    while (columns) {
        /* Five or six panels go as three and the rest, since wider strips take fewer loads. */
        const size_t left = (columns + 15) / 16, panels = left == 5 || left == 6 ? 3 : lw_min_size(left, 4);
        const size_t some = lw_min_size(columns, 16 * panels);
        at.mask = _bzhi_u64(~0ULL, (unsigned)some);
        at.dense = some == 16 * panels && job->sink.stride == (ptrdiff_t)some;
        at.ahead = (lw_lookahead){(uintptr_t)at.job.panels + panels * job->panel_bytes, ahead_step};
        open_stage(&at, panels);
        if (panels == 4)
            multiply_four(&at);
        else if (panels == 3)
            multiply_three(&at);
        else if (panels == 2)
            multiply_two(&at);
        else if (columns > 8)
            multiply_one(&at);
        else
            multiply_half(&at);
        columns -= some;
        skip_columns(&at, some, panels);
    }
}

const lw_gemm_kernel lw_gemm_6x64_avx512 = {
    .features = LW_FEATURES(AVX512),
    .name = "gemm_6x64_avx512",
    .tile_rows = WIDE_ROWS,
    .tile_columns = 16 * MAX_PANELS,
    LW_IN_PLACE_OPERANDS,
    .takes_stages = true,
    .macs_per_ns = 375,
    .multiply = multiply,
};
