/* Depthwise 3 x 3 at stride 1 or 2. The weights and the rows that the next lines need stay in registers. */
#include "kernels/avx512/strip.h"

enum { MOST_LINES = 56 };

/* Each of these cases has a loop of its own. */
typedef struct variant {
    bool whole, has_zeros;
} variant;

static lw_sliding_needs needs(const lw_sliding_shape *shape) {
    const bool takes = shape->group == 1 && shape->height == 3 && shape->width == 3 && shape->y_stride <= 2;
    return (lw_sliding_needs){.block_bytes = takes ? lw_strip_block_bytes(shape) : 0,
                              .most_lines = MOST_LINES};
}

/* All that the loop down a strip reads, where no store can change it. */
typedef struct walk {
    __m512i weights[3][4], fill;
    uintptr_t in, out;
    size_t row, rows; /* Of the source. */
    size_t row_stride, pixel_stride, line_stride, in_pieces, out_pieces, in_ahead, out_ahead;
    int stride;
    bool flips, has_zeros;
} walk;

/* A row's three taps; the fourth byte of each element meets a weight of zero. A weight less its zero point
 * does not fit a byte, so the zero points are multiplied apart. */
typedef struct row {
    __m512i quads[4], by_zeros[4];
} row;

LW_INLINE void load_row(walk *now, const lw_strip *strip, variant kind, row *next) {
    __m512i taps[] = {now->fill, now->fill, now->fill};
    if (__builtin_expect(now->row < now->rows, 1)) {
        LW_UNROLL
        for (size_t x = 0; x < 3; x++) {
            const uintptr_t at = now->in + x * now->pixel_stride;
            taps[x] = kind.whole ? _mm512_loadu_si512(lw_address(at))
                                 : lw_load_tap(strip, at, x, now->in_pieces, now->fill);
        }
    }
    if (__builtin_expect(now->flips, 0)) {
        LW_UNROLL
        for (size_t x = 0; x < 3; x++)
            taps[x] ^= _mm512_set1_epi8(INT8_MIN);
    }
    lw_interleave_taps(taps[0], taps[1], taps[2], taps[2], next->quads);
    LW_UNROLL
    for (int v = 0; v < 4; v++) {
        next->by_zeros[v] = _mm512_setzero_si512();
        if (now->has_zeros)
            next->by_zeros[v] = lw_dot512(next->by_zeros[v], next->quads[v], strip->block->steps[3][v]);
    }
    LW_UNROLL
    for (int x = 0; x < now->stride; x++)
        __builtin_prefetch(lw_address(now->in + now->in_ahead - (size_t)x * now->pixel_stride), 0, 2);
    now->in += now->row_stride;
    now->row++;
}

LW_INLINE void add_row(const walk *now, __m512i sums[4], const __m512i *start, const row *inputs, int y) {
    LW_UNROLL
    for (int v = 0; v < 4; v++)
        sums[v] = lw_dot512(now->has_zeros ? _mm512_sub_epi32(start[v], inputs->by_zeros[v]) : start[v],
                            inputs->quads[v], now->weights[y][v]);
}

/* A row ends one line's sums, and goes into those of the lines below. */
LW_INLINE void run_strip(const lw_sliding_job *job, const lw_strip *strip, const lw_bounds512 *bounds,
                         int stride, variant kind) {
    const lw_strip_block *block = strip->block;
    walk now = {.fill = _mm512_set1_epi8((char)*job->fill),
                .in = strip->in.start,
                .out = strip->out.start,
                .row = -job->above,
                .rows = job->source_rows,
                .row_stride = (size_t)job->row_stride,
                .pixel_stride = (size_t)job->pixel_stride,
                .line_stride = (size_t)job->line_stride,
                .in_pieces = strip->in.pieces,
                .out_pieces = strip->out.pieces,
                .in_ahead = strip->in.ahead,
                .out_ahead = strip->out.ahead,
                .stride = stride,
                .flips = job->flip,
                .has_zeros = kind.has_zeros};
    LW_UNROLL
    for (int i = 0; i < 12; i++)
        now.weights[i / 4][i % 4] = block->steps[i / 4][i % 4];
    row inputs;
    __m512i begun[4], half[4], sums[4];
    load_row(&now, strip, kind, &inputs);
    add_row(&now, begun, block->offsets, &inputs, 0);
    if (stride == 1) {
        load_row(&now, strip, kind, &inputs);
        add_row(&now, half, begun, &inputs, 1);
        add_row(&now, begun, block->offsets, &inputs, 0);
    }
    size_t left = job->lines;
    do {
        if (stride == 2) {
            load_row(&now, strip, kind, &inputs);
            add_row(&now, half, begun, &inputs, 1);
        }
        load_row(&now, strip, kind, &inputs);
        add_row(&now, sums, half, &inputs, 2);
        if (stride == 1)
            add_row(&now, half, begun, &inputs, 1);
        add_row(&now, begun, block->offsets, &inputs, 0);
        if (__builtin_expect(!job->sink.scales, 0))
            lw_store_strip_sums(strip, now.out, sums, false);
        else if (kind.whole)
            _mm512_storeu_si512(lw_address(now.out), lw_finish_sums(bounds, block, sums, job->is_fixed));
        else
            lw_store_strip(strip, now.out, now.out_pieces,
                           lw_finish_sums(bounds, block, sums, job->is_fixed));
        lw_claim_line(now.out + now.out_ahead);
        now.out += now.line_stride;
    } while (--left);
}

LW_INLINE void run_strips(const lw_sliding_job *job, int stride) {
    const lw_bounds512 bounds = lw_open_bounds(&job->sink);
    lw_strip strip;
    for (size_t channel = 0; channel < job->channels; channel += LW_STRIP_CHANNELS) {
        bool inside = false;
        lw_open_block(&strip, job, channel);
        for (size_t pixel = 0; pixel < job->pixels; pixel += strip.slots) {
            lw_open_strip(&strip, job, channel, pixel, 3, &inside);
            if (job->weight_zeros)
                run_strip(job, &strip, &bounds, stride, (variant){.has_zeros = true});
            else if (strip.whole)
                run_strip(job, &strip, &bounds, stride, (variant){.whole = true});
            else
                run_strip(job, &strip, &bounds, stride, (variant){0});
        }
    }
}

static void multiply(const lw_sliding_job *shared) {
    const lw_sliding_job job = *shared;
    if (job.shape.y_stride == 1)
        run_strips(&job, 1);
    else
        run_strips(&job, 2);
}

const lw_sliding_kernel lw_depthwise_3x3_avx512 = {
    .features = LW_FEATURES(AVX512),
    .name = "depthwise_3x3_avx512",
    .macs_per_ns = 70,
    .block_channels = LW_STRIP_CHANNELS,
    .block_by_block = true,
    .takes_fixed_point = true,
    .needs = needs,
    .prepare = lw_prepare_strips_avx512,
    .multiply = multiply,
};
