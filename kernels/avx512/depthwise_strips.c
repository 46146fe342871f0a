/* Depthwise convolution with any window, and groups of 4, 8 or 16 channels. Each strip is staged in L1, then
 * multiplied a few lines at a time, and then finished. */
#include "kernels/avx512/strip.h"

enum {
    TILE_LINES = 6,
    MOST_LINES = 56,
    MOST_STRIDE = 8,
    STAGED_BYTES = 24 << 10,
    MOST_STAGED_BYTES = 96 << 10
};

/* A staged row is four vectors for every four taps; for groups, one vector for each tap. */
static size_t row_vectors(const lw_sliding_shape *shape) {
    return shape->group == 1 ? (shape->width + 3) / 4 * 4 : shape->width;
}

static size_t staged_rows(const lw_sliding_shape *shape, size_t lines) {
    return (lines - 1) * shape->y_stride + shape->height;
}

static lw_sliding_needs needs(const lw_sliding_shape *shape) {
    const size_t group = shape->group, row_bytes = row_vectors(shape) * sizeof(__m512i);
    if ((group != 1 && group != 4 && group != 8 && group != 16) || shape->width > LW_STRIP_MOST_WIDTH ||
        shape->y_stride > MOST_STRIDE || shape->height * row_bytes > MOST_STAGED_BYTES)
        return (lw_sliding_needs){0};
    /* Tall windows get more room, or a job would be all border. */
    const size_t rows =
        STAGED_BYTES / row_bytes > 2 * shape->height ? STAGED_BYTES / row_bytes : 2 * shape->height;
    const size_t lines = lw_min_size((rows - shape->height) / shape->y_stride + 1, MOST_LINES);
    const size_t vectors =
        staged_rows(shape, lines) * row_vectors(shape) + 2 * lines * 4 + lw_strip_steps(shape) / 16 + 1;
    return (lw_sliding_needs){lw_strip_block_bytes(shape), vectors * sizeof(__m512i), lines};
}

/* Tap `x` of a row, flipped. */
LW_INLINE __m512i load_tap(const lw_sliding_job *job, const lw_strip *strip, uintptr_t start, size_t row,
                           size_t x, bool whole, __m512i fill) {
    const uintptr_t at = start + x * (size_t)job->pixel_stride;
    __m512i bytes = fill;
    if (__builtin_expect(row - job->above < job->source_rows, 1))
        bytes =
            whole ? _mm512_loadu_si512(lw_address(at)) : lw_load_tap(strip, at, x, strip->in.pieces, fill);
    return bytes ^ _mm512_set1_epi8((char)job->flip);
}

/* Stages `taps` taps of every row, from `x` on. One tap of depthwise is joined by the three below it. */
LW_INLINE void stage_taps(const lw_sliding_job *job, const lw_strip *strip, size_t x, int taps, bool grouped,
                          bool whole, __m512i *staged) {
    const size_t vectors = row_vectors(&job->shape), rows = staged_rows(&job->shape, job->lines);
    const size_t lead = !grouped && taps == 1 ? 3 : 0, row_stride = (size_t)job->row_stride;
    const __m512i fill = _mm512_set1_epi8((char)*job->fill);
    uintptr_t start = strip->in.start;
    __m512i bytes[4];
    LW_UNROLL
    for (size_t row = 0; row < lead; row++, start += row_stride)
        bytes[row + 1] = load_tap(job, strip, start, row, x, whole, fill);
    for (size_t row = lead; row < lead + rows; row++, start += row_stride, staged += vectors) {
        LW_UNROLL
        for (size_t i = 0; i < 4; i++) {
            if (i < lead)
                bytes[i] = bytes[i + 1];
            else if (i < lead + (size_t)taps)
                bytes[i] = load_tap(job, strip, start, row, x + i - lead, whole, fill);
            else
                bytes[i] = bytes[i - 1];
        }
        if (grouped)
            *staged = bytes[0];
        else
            lw_interleave_taps(bytes[0], bytes[1], bytes[2], bytes[3], staged);
    }
}

LW_INLINE void stage(const lw_sliding_job *job, const lw_strip *strip, bool whole, __m512i *staged) {
    const size_t width = job->shape.width;
    for (size_t x = 0; job->shape.group > 1 && x < width; x++)
        stage_taps(job, strip, x, 1, true, whole, staged + x);
    for (size_t x = 0; job->shape.group == 1 && x < width; x += 4) {
        LW_UNROLL
        for (int taps = 1; taps <= 4; taps++)
            if (lw_min_size(width - x, 4) == (size_t)taps)
                stage_taps(job, strip, x, taps, false, whole, staged + x);
    }
}

/* For each step, the bytes from the start of a line's window to its inputs. */
static void list_steps(const lw_sliding_shape *shape, uint32_t *place) {
    const size_t vectors = row_vectors(shape), row_steps = lw_strip_row_steps(shape);
    for (size_t y = 0; y < shape->height; y++)
        for (size_t i = 0; i < row_steps; i++)
            *place++ = (uint32_t)((y * vectors + (shape->group == 1 ? 4 * i : i >> shape->group / 8)) *
                                  sizeof(__m512i));
    for (size_t y = 0; lw_strip_has_column(shape) && y < shape->height; y += 4)
        *place++ = (uint32_t)(((y + 1) * vectors - 4) * sizeof(__m512i));
}

/* The sums of some lines, all four vectors of each. */
typedef struct tile {
    const __m512i *staged; /* The first line's window. */
    size_t line_vectors;   /* From one line's window to the next. */
    size_t step_count;
    const uint32_t *places;
    const __m512i *orders; /* For groups: see add_grouped_step. They repeat after four steps. */
    const __m512i (*steps)[4];
    const __m512i *start;
    __m512i (*sums)[4];
} tile;

LW_INLINE void add_depthwise_step(__m512i sums[][4], const __m512i *staged, size_t line_vectors,
                                  const __m512i step[4], int lines) {
    const __m512i weights[] = {step[0], step[1], step[2], step[3]};
    LW_UNROLL
    for (int line = 0; line < lines; line++, staged += line_vectors) {
        __asm__("" : "+r"(staged)); /* Or GCC keeps an offset for each load, and spills them. */
        LW_UNROLL
        for (int v = 0; v < 4; v++)
            sums[line][v] = lw_dot512(sums[line][v], staged[v], weights[v]);
    }
}

/* `order` gives every element the same four channels of its own group. */
LW_INLINE void add_grouped_step(__m512i sums[][4], const __m512i *staged, size_t line_vectors, __m512i order,
                                const __m512i step[4], int lines) {
    const __m512i weights[] = {step[0], step[1], step[2], step[3]};
    LW_UNROLL
    for (int line = 0; line < lines; line++, staged += line_vectors) {
        __asm__("" : "+r"(staged));
        const __m512i inputs = _mm512_shuffle_epi8(*staged, order);
        LW_UNROLL
        for (size_t v = 0; v < 4; v++)
            sums[line][v] = lw_dot512(sums[line][v], inputs, weights[v]);
    }
}

LW_INLINE void multiply_tile(const tile *at, int lines, bool grouped) {
    const size_t line_vectors = at->line_vectors;
    const __m512i(*step)[4] = at->steps;
    __m512i sums[TILE_LINES][4];
    LW_UNROLL
    for (int v = 0; v < 4; v++) {
        LW_UNROLL
        for (int line = 0; line < lines; line++)
            sums[line][v] = at->start[v];
    }
    size_t i = 0;
    do {
        const __m512i *staged = (const __m512i *)((const uint8_t *)at->staged + at->places[i]);
        if (grouped)
            add_grouped_step(sums, staged, line_vectors, at->orders[i % 4], *step++, lines);
        else
            add_depthwise_step(sums, staged, line_vectors, *step++, lines);
    } while (++i != at->step_count);
    LW_UNROLL
    for (int line = 0; line < lines; line++) {
        LW_UNROLL
        for (int v = 0; v < 4; v++)
            at->sums[line][v] = sums[line][v];
    }
}

/* The last two tiles share their lines evenly, since one or two lines would wait for their sums. */
LW_INLINE void multiply_lines_as(tile at, size_t left, bool grouped) {
    while (left) {
        const size_t some = left >= TILE_LINES + 4 ? TILE_LINES : left > TILE_LINES ? (left + 1) / 2 : left;
        LW_UNROLL
        for (int lines = TILE_LINES; lines > 0; lines--)
            if (some == (size_t)lines)
                multiply_tile(&at, lines, grouped);
        at.staged += some * at.line_vectors;
        at.sums += some;
        left -= some;
    }
}

static __attribute__((noinline)) void multiply_lines(const tile *at, size_t lines) {
    if (at->orders)
        multiply_lines_as(*at, lines, true);
    else
        multiply_lines_as(*at, lines, false);
}

/* A weight less its zero point does not fit a byte, so the zero points are multiplied apart. */
static void subtract_zeros(tile at, size_t lines) {
    static const __m512i none[4];
    __m512i(*sums)[4] = at.sums, (*products)[4] = sums + lines;
    at.steps += at.step_count;
    at.start = none;
    at.sums = products;
    multiply_lines(&at, lines);
    for (size_t line = 0; line < lines; line++)
        for (size_t v = 0; v < 4; v++)
            sums[line][v] = _mm512_sub_epi32(sums[line][v], products[line][v]);
}

static void store_final(const lw_sliding_job *job, const lw_strip *strip, __m512i (*sums)[4]) {
    const lw_bounds512 bounds = lw_open_bounds(&job->sink);
    const size_t pieces = strip->out.pieces;
    uintptr_t out = strip->out.start;
    for (size_t line = 0; line < job->lines; line++, out += (size_t)job->line_stride) {
        lw_claim_line(out + strip->out.ahead);
        const __m512i bytes = lw_finish_sums(&bounds, strip->block, sums[line], job->is_fixed);
        lw_store_strip(strip, out, pieces, job->shape.group > 1 ? lw_transpose_bytes(bytes) : bytes);
    }
}

LW_INLINE void store_raw(const lw_sliding_job *job, const lw_strip *strip, __m512i (*sums)[4], bool grouped) {
    uintptr_t out = strip->out.start;
    for (size_t line = 0; line < job->lines; line++, out += (size_t)job->line_stride)
        lw_store_strip_sums(strip, out, sums[line], grouped);
}

static void multiply(const lw_sliding_job *shared) {
    const lw_sliding_job job = *shared;
    const lw_sliding_shape *shape = &job.shape;
    const size_t vectors = row_vectors(shape);
    __m512i *staged = (__m512i *)job.work;
    __m512i orders[4];
    const __m512i within = _mm512_set1_epi8((char)(shape->group - 4));
    for (int i = 0; i < 4; i++)
        orders[i] = (_mm512_set4_epi32(0x0f0e0d0c, 0x0b0a0908, 0x07060504, 0x03020100) & ~within) |
                    (_mm512_set1_epi8((char)(4 * i)) & within);
    __m512i(*sums)[4] = (__m512i(*)[4])(staged + staged_rows(shape, job.lines) * vectors);
    uint32_t *places = (uint32_t *)(sums + 2 * job.lines);
    list_steps(shape, places);
    tile at = {.staged = staged,
               .line_vectors = shape->y_stride * vectors,
               .step_count = lw_strip_steps(shape),
               .places = places,
               .orders = shape->group > 1 ? orders : NULL,
               .sums = sums};
    lw_strip strip;
    for (size_t channel = 0; channel < job.channels; channel += LW_STRIP_CHANNELS) {
        bool inside = false;
        lw_open_block(&strip, &job, channel);
        at.steps = strip.block->steps;
        at.start = strip.block->offsets;
        for (size_t pixel = 0; pixel < job.pixels; pixel += strip.slots) {
            lw_open_strip(&strip, &job, channel, pixel, shape->width, &inside);
            if (strip.whole)
                stage(&job, &strip, true, staged);
            else
                stage(&job, &strip, false, staged);
            multiply_lines(&at, job.lines);
            if (job.weight_zeros)
                subtract_zeros(at, job.lines);
            if (job.sink.scales)
                store_final(&job, &strip, at.sums);
            else if (shape->group > 1)
                store_raw(&job, &strip, at.sums, true);
            else
                store_raw(&job, &strip, at.sums, false);
        }
    }
}

const lw_sliding_kernel lw_depthwise_strips_avx512 = {
    .features = LW_FEATURES(AVX512),
    .name = "depthwise_strips_avx512",
    .macs_per_ns = 70,
    .lane_taps = 4,
    .block_channels = LW_STRIP_CHANNELS,
    .block_by_block = true,
    .takes_fixed_point = true,
    .needs = needs,
    .prepare = lw_prepare_strips_avx512,
    .multiply = multiply,
};
