/* The loops of lw_window_kernel.multiply. After including this, a tier defines multiply_tile. */

enum { TILE_PIXELS = 4, TILE_COLUMNS = 2 * TILE_PIXELS + 1 };

/* The inputs of a tile, as [column][row], at the job's first channel. */
typedef struct window {
    const uint8_t *at[TILE_COLUMNS][LW_WINDOW_ROWS];
} window;

/* All channels of a tile. Every argument after `out` is a constant. */
LW_INLINE void multiply_tile(const lw_window_job *job, const window *inputs, uint8_t *out, int stride,
                             int pixels, bool flips);

LW_INLINE void run_tile(const lw_window_job *job, size_t pixel, int stride, int pixels, bool flips) {
    const int columns = (pixels - 1) * stride + 3, rows = stride == 1 ? 4 : 3;
    window inputs;
    LW_UNROLL
    for (int column = 0; column < columns; column++) {
        const size_t x = pixel * (size_t)stride + (size_t)column - job->before;
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            inputs.at[column][row] = x < job->source_pixels && job->rows[row]
                                         ? job->rows[row] + (ptrdiff_t)x * job->pixel_stride
                                         : job->fill;
    }
    multiply_tile(job, &inputs, job->sink.data + (ptrdiff_t)pixel * job->sink.stride, stride, pixels, flips);
}

LW_INLINE void run_line(const lw_window_job *job, int stride, bool flips) {
    size_t pixel = 0;
    for (; pixel + TILE_PIXELS <= job->pixels; pixel += TILE_PIXELS)
        run_tile(job, pixel, stride, TILE_PIXELS, flips);
    LW_UNROLL
    for (int pixels = 1; pixels < TILE_PIXELS; pixels++)
        if (pixel + (size_t)pixels == job->pixels)
            run_tile(job, pixel, stride, pixels, flips);
}

static void multiply(const lw_window_job *shared) {
    const lw_window_job job = *shared;
    if (job.stride == 1 && job.flip)
        run_line(&job, 1, true);
    else if (job.stride == 1)
        run_line(&job, 1, false);
    else if (job.flip)
        run_line(&job, 2, true);
    else
        run_line(&job, 2, false);
}
