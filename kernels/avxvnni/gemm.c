/* GEMM on the 256-bit vpdpbusd, which wraps and so is exact. Rows are read where they lie, and panels as
 * bytes. */
#include "kernels/shared/gemm_tile.h"

#include "kernels/avx2/sink.h"
#include "kernels/avxvnni/dot.h"
#include "kernels/shared/twice.h"

enum { MAX_ROWS = 6, MAX_PANELS = 4 };

/* The quad at `k`; or, with `joint`, the one that joins the tile's run to the next. */
LW_INLINE void add_quad(lw_sums32 sums[][MAX_ROWS][2], const lw_tile_rows *tile, size_t k,
                        const uint8_t *panel, size_t panel_bytes, int rows, int panels, bool joint) {
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p++) {
        const __m256i low = lw_load32(panel + p * panel_bytes),
                      high = lw_load32(panel + p * panel_bytes + 32);
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            __m256i quad = lw_broadcast4(tile->start[row] + k);
            if (joint)
                quad = _mm256_blendv_epi8(lw_broadcast4(tile->start[row] + tile->run->next), quad,
                                          lw_broadcast4(&tile->run->kept));
            sums[p][row][0] = lw_dot256(sums[p][row][0], quad, low);
            sums[p][row][1] = lw_dot256(sums[p][row][1], quad, high);
        }
    }
}

/* Leaves the outlet at the tile's last panel. */
LW_INLINE void multiply_tile(const lw_gemm_job *job, const lw_run *whole_row, lw_outlet *outlet,
                             const uint8_t *panel, size_t first_row, int rows, int panels) {
    const size_t panel_bytes = job->panel_bytes;
    lw_tile_rows tile = lw_open_tile(job, whole_row, first_row, (size_t)rows, rows);
    lw_sums32 sums[MAX_PANELS][MAX_ROWS][2];
    LW_UNROLL
    for (size_t v = 0; v < 2 * (size_t)panels; v++) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            sums[v / 2][row][v % 2] = (lw_sums32)lw_load32(outlet->offsets + 8 * v);
    }
    for (panel += tile.skipped; tile.run != tile.end; tile.run++) {
        const size_t end = tile.run->to;
        for (size_t k = tile.run->from; k != end; k += 4, panel += LW_QUAD_BYTES) {
            __asm__("" : "+r"(k)); /* Or GCC adds to a pointer for each row. */
            add_quad(sums, &tile, k, panel, panel_bytes, rows, panels, false);
        }
        if (tile.run->kept) {
            add_quad(sums, &tile, end, panel, panel_bytes, rows, panels, true);
            panel += LW_QUAD_BYTES;
        }
    }
    LW_UNROLL
    for (int p = 0; p < panels; p++) {
        if (p)
            lw_next_panel(outlet);
        lw_store_rows(outlet, outlet->data + (ptrdiff_t)first_row * outlet->stride, sums[p], rows, 2);
    }
}

/* It works on copies, which no store can change. */
LW_SIMPLIFIED_TWICE(static, multiply_panel,
                    (const lw_gemm_job *shared_job, const lw_run *whole_row, const lw_outlet *shared_outlet,
                     const uint8_t *panel),
                    (shared_job, whole_row, shared_outlet, panel)) {
    const lw_gemm_job copy = *shared_job, *job = &copy;
    lw_outlet own = *shared_outlet, *outlet = &own;
    size_t row = 0;
    for (; row + MAX_ROWS <= job->rows; row += MAX_ROWS)
        multiply_tile(job, whole_row, outlet, panel, row, MAX_ROWS, 1);
    LW_UNROLL
    for (int rows = 1; rows < MAX_ROWS; rows++)
        if (row + (size_t)rows == job->rows)
            multiply_tile(job, whole_row, outlet, panel, row, rows, 1);
}

static void multiply(const lw_gemm_job *job) {
    const lw_run whole_row = lw_whole_row(job);
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet))
        multiply_panel(job, &whole_row, &outlet, job->panels + column / 16 * job->panel_bytes);
}

/* One or two rows take several panels at once, so that enough sums are in flight to hide the latency. */
static void multiply_small(const lw_gemm_job *job) {
    const lw_run whole_row = lw_whole_row(job);
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet)) {
        const uint8_t *panel = job->panels + column / 16 * job->panel_bytes;
        if (job->rows == 1 && outlet.columns > 48) {
            multiply_tile(job, &whole_row, &outlet, panel, 0, 1, MAX_PANELS);
            column += 48;
        } else if (job->rows == 2 && outlet.columns > 16) {
            multiply_tile(job, &whole_row, &outlet, panel, 0, 2, 2);
            column += 16;
        } else {
            multiply_panel(job, &whole_row, &outlet, panel);
        }
    }
}

const lw_gemm_kernel lw_gemm_6x16_avxvnni = {
    .features = LW_FEATURES(AVXVNNI),
    .name = "gemm_6x16_avxvnni",
    .tile_rows = MAX_ROWS,
    .tile_columns = 16,
    LW_IN_PLACE_OPERANDS,
    .extra_rows = 2,
    .macs_per_ns = 186,
    .multiply = multiply,
};

const lw_gemm_kernel lw_gemm_few_rows_avxvnni = {
    .features = LW_FEATURES(AVXVNNI),
    .name = "gemm_small_avxvnni",
    .max_rows = 2,
    .tile_rows = 2,
    .tile_columns = 16 * MAX_PANELS,
    LW_IN_PLACE_OPERANDS,
    .macs_per_ns = 100,
    .multiply = multiply_small,
};
