/* The rows of one tile, for the GEMM kernels that read rows in place and in runs. */
#ifndef LW_KERNELS_SHARED_GEMM_TILE_H
#define LW_KERNELS_SHARED_GEMM_TILE_H

#include "kernels/gemm.h"

enum { LW_MOST_TILE_ROWS = 8, LW_QUAD_BYTES = 64 /* Of four k in a panel of 16 columns. */ };

typedef struct lw_tile_rows {
    const uint8_t *start[LW_MOST_TILE_ROWS];
    const lw_run *run, *end; /* Those that are not zeros in every row. */
    size_t skipped;          /* Bytes of a panel that the runs before them would take. */
} lw_tile_rows;

/* Plain rows are this one run. */
static inline lw_run lw_whole_row(const lw_gemm_job *job) {
    return (lw_run){.to = (uint32_t)(lw_bytes_to_multiply(job, 4) / 16)};
}

/* A tile of `rows` rows, of which `count` exist: the others repeat the last. */
LW_INLINE lw_tile_rows lw_open_tile(const lw_gemm_job *job, const lw_run *whole_row, size_t first,
                                    size_t count, int rows) {
    const lw_row_runs *runs = job->runs;
    lw_tile_rows tile;
    if (!runs) {
        tile.start[0] = job->input + (ptrdiff_t)first * job->input_stride;
        LW_UNROLL
        for (size_t row = 1; row < (size_t)rows; row++)
            tile.start[row] = tile.start[row - 1] + (row < count ? job->input_stride : 0);
        tile.run = whole_row;
        tile.end = whole_row + 1;
        tile.skipped = 0;
        return tile;
    }
    LW_UNROLL
    for (size_t row = 0; row < (size_t)rows; row++)
        tile.start[row] = job->input + runs->starts[first + lw_min_size(row, count - 1)];
    const size_t first_run = runs->ranges[first + count - 1].first;
    tile.run = runs->runs + first_run;
    tile.end = runs->runs + runs->ranges[first].end;
    tile.skipped = first_run * (runs->runs->to - runs->runs->from) * 16;
    return tile;
}

#endif
