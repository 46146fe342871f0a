/* The functions of a lw_sliding_kernel for depthwise 3 x 3 at stride 1 or 2.
 *
 * A tile is up to four pixels of two lines (one line at stride 2). It runs through all channels with a table
 * of pointers to its input pixels, in which padding points at a pixel of zero points. Channels go in blocks
 * of 16, and the last block is the last 16: it may overlap the one before.
 *
 * Before this, a tier defines BLOCK_BYTES, the size of a block's prepared weights, and SPECIALISE_FLIPS, as
 * true if an input without a flip deserves code of its own. After it, it defines prepare_block and
 * multiply_tile. */
#include "kernels/shared/twice.h"

enum {
    LW_SLIDING_BLOCK = LW_SLIDING_PANEL,
    LW_SLIDING_ROWS = 4,
    TILE_PIXELS = 4,
    TILE_COLUMNS = 2 * TILE_PIXELS + 1
};

static lw_sliding_needs needs(const lw_sliding_shape *shape) {
    const bool takes = shape->group == 1 && !shape->turned && shape->height == 3 && shape->width == 3 &&
                       shape->y_stride == shape->x_stride && shape->x_stride <= 2;
    return (lw_sliding_needs){.block_bytes = takes ? BLOCK_BYTES : 0};
}

/* `panel` is [9][16] int8, and `zeros` its 16 zero points or NULL. */
LW_INLINE void prepare_block(const uint8_t *panel, const int32_t *zeros, size_t stride, uint8_t *weights);

static void prepare(const lw_sliding_shape *shape, const lw_sliding_weights *weights, uint8_t *prepared) {
    enum { PANEL_BYTES = 9 * LW_SLIDING_BLOCK };
    for (size_t first = 0; first < weights->channels; first += LW_SLIDING_BLOCK, prepared += BLOCK_BYTES) {
        const size_t column = lw_min_size(first, weights->channels - LW_SLIDING_BLOCK),
                     overlap = first - column;
        const uint8_t *panel = weights->panels + 9 * first;
        uint8_t joined[PANEL_BYTES];
        for (size_t row = 0; overlap && row < PANEL_BYTES; row += LW_SLIDING_BLOCK) {
            memcpy(joined + row, panel - PANEL_BYTES + row + LW_SLIDING_BLOCK - overlap, overlap);
            memcpy(joined + row + overlap, panel + row, LW_SLIDING_BLOCK - overlap);
        }
        prepare_block(overlap ? joined : panel, weights->zeros ? weights->zeros + column : NULL,
                      shape->x_stride, prepared);
    }
}

/* The addresses of one column of a tile, so that one vector addition moves on to the next. */
typedef uintptr_t column_addresses __attribute__((vector_size(LW_SLIDING_ROWS * sizeof(uintptr_t))));

/* The inputs of a tile, as [column][row], at the job's first channel, and its outputs. */
typedef struct tile_places {
    const uint8_t *at[TILE_COLUMNS][LW_SLIDING_ROWS];
    uint8_t *out;
    bool second_line;
} tile_places;

/* All channels of a tile. `stride` and `pixels` are constants. */
LW_INLINE void multiply_tile(const lw_sliding_job *job, const tile_places *inputs, int stride, int pixels,
                             bool flips);

/* Where the rows of the tiles in one line start, and how far their pixels lie apart. */
typedef struct tile_rows {
    column_addresses next, step;
} tile_rows;

/* Fills in the addresses of one column of a tile whose first column is `first`, counted with the padding. */
LW_INLINE void find_column(const lw_sliding_job *job, tile_rows *rows, tile_places *inputs, size_t first,
                           size_t column) {
    const column_addresses fill = (column_addresses){0} + (uintptr_t)job->fill;
    if (__builtin_expect(first + column - job->before < job->source_pixels, 1))
        memcpy((void *)inputs->at[column], &rows->next, sizeof rows->next);
    else
        memcpy((void *)inputs->at[column], &fill, sizeof fill);
    rows->next += rows->step;
}

LW_INLINE void run_tiles(const lw_sliding_job *job, tile_rows *rows, tile_places *inputs, int stride,
                         bool flips) {
    for (size_t pixel = 0; pixel + TILE_PIXELS <= job->pixels; pixel += TILE_PIXELS) {
        tile_rows columns = *rows;
        LW_UNROLL
        for (int column = 0; column < (TILE_PIXELS - 1) * stride + 3; column++)
            find_column(job, &columns, inputs, pixel * (size_t)stride, (size_t)column);
        __asm__("" : "+m"(*inputs)); /* The addresses stay in memory: there are too many for registers. */
        multiply_tile(job, inputs, stride, TILE_PIXELS, flips);
        rows->next += rows->step * (uintptr_t)(stride * TILE_PIXELS);
        inputs->out += TILE_PIXELS * job->sink.stride;
    }
}

/* The pixels that the whole tiles leave at the end of a line. */
LW_INLINE void run_last_tile(const lw_sliding_job *job, tile_rows *rows, tile_places *inputs, int stride) {
    const size_t left = job->pixels % TILE_PIXELS;
    for (size_t column = 0; column < (left - 1) * (size_t)stride + 3; column++)
        find_column(job, rows, inputs, (job->pixels - left) * (size_t)stride, column);
    __asm__("" : "+m"(*inputs));
    LW_UNROLL
    for (int pixels = 1; pixels < TILE_PIXELS; pixels++)
        if (left == (size_t)pixels)
            multiply_tile(job, inputs, stride, pixels, !SPECIALISE_FLIPS || job->flip);
}

LW_INLINE void run_lines(const lw_sliding_job *job, int stride) {
    for (size_t line = 0; line < job->lines; line += 3 - (size_t)stride) {
        tile_rows rows = {0};
        LW_UNROLL
        for (size_t i = 0; i < LW_SLIDING_ROWS; i++) {
            const size_t row = line * (size_t)stride + i - job->above;
            const bool inside = row < job->source_rows;
            const uintptr_t start = (uintptr_t)job->source + row * (uintptr_t)job->row_stride -
                                    job->before * (uintptr_t)job->pixel_stride;
            rows.next[i] = inside ? start : (uintptr_t)job->fill;
            rows.step[i] = inside ? (uintptr_t)job->pixel_stride : 0;
        }
        tile_places inputs;
        inputs.out = job->sink.data + (ptrdiff_t)line * job->line_stride;
        inputs.second_line = line + 1 < job->lines;
        if (!SPECIALISE_FLIPS || job->flip)
            run_tiles(job, &rows, &inputs, stride, true);
        else
            run_tiles(job, &rows, &inputs, stride, false);
        if (job->pixels % TILE_PIXELS)
            run_last_tile(job, &rows, &inputs, stride);
    }
}

LW_SIMPLIFIED_TWICE(static, multiply, (const lw_sliding_job *shared), (shared)) {
    const lw_sliding_job job = *shared;
    if (job.shape.x_stride == 1)
        run_lines(&job, 1);
    else
        run_lines(&job, 2);
}
