/* The loops of lw_gemm_kernel.multiply, for panels of 16 columns in four NEON vectors. A tier defines:
 *
 *   TILE_ROWS
 *   multiply_rows(job, tile, panel, start, sums, rows)
 *       sums the first `rows` rows of a tile, starting from the 16 offsets at `start`
 *   correct_offsets(job, panel, offsets, buffer)
 *       only with CORRECTS_PANELS: returns the `start` to use for that panel */
#include "kernels/neon/sink.h"

LW_INLINE void multiply_tile(const lw_gemm_job *job, size_t first_row, size_t column, const uint8_t *panel,
                             const int32_t *start, int rows) {
    int32x4_t sums[TILE_ROWS][4];
    multiply_rows(job, job->input + (ptrdiff_t)first_row * job->input_stride, panel, start, sums, rows);
    lw_store_rows(&job->sink, job->sink.data + (ptrdiff_t)first_row * job->sink.stride, column,
                  job->columns - column, sums, rows);
}

static void multiply(const lw_gemm_job *job) {
    const uint8_t *panel = job->panels;
    for (size_t column = 0; column < job->columns; column += 16, panel += job->panel_bytes) {
        const int32_t *start = job->sink.offsets + column;
#ifdef CORRECTS_PANELS
        int32_t corrected[16];
        start = correct_offsets(job, panel, start, corrected);
#endif
        size_t row = 0;
        for (; row + TILE_ROWS <= job->rows; row += TILE_ROWS)
            multiply_tile(job, row, column, panel, start, TILE_ROWS);
        LW_UNROLL
        for (int rows = 1; rows < TILE_ROWS; rows++)
            if (row + (size_t)rows == job->rows)
                multiply_tile(job, row, column, panel, start, rows);
    }
}
