/* GEMM on vpdpbusd, which wraps and so is exact. Rows are read where they lie, and panels as bytes. */
#include "kernels/gemm.h"

#include "kernels/avx512/sink.h"

enum { MAX_ROWS = 8, MAX_PANELS = 8, AHEAD = 512 };

LW_INLINE void store_tile(const lw_gemm_job *job, __m512i sums[][MAX_PANELS], size_t first_row, size_t column,
                          int rows, int panels) {
    const ptrdiff_t stride = job->sink.stride;
    const float *scales = job->sink.scales;
    const size_t columns = job->columns - column;
    uint8_t *out = job->sink.data + (ptrdiff_t)first_row * stride;
    if (!scales) {
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            LW_UNROLL
            for (size_t p = 0; p < (size_t)panels; p++)
                _mm512_storeu_si512(out + row * stride + 4 * column + 64 * p, sums[row][p]);
        }
        return;
    }
    const lw_bounds512 bounds = lw_open_bounds(&job->sink);
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p += 4) {
        const __mmask64 mask = _bzhi_u64(
            ~0ULL, (unsigned)lw_min_size(columns - 16 * p, lw_min_size(64, 16 * ((size_t)panels - p))));
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            _mm512_mask_storeu_epi8(
                out + row * stride + column + 16 * p, mask,
                lw_narrow(&bounds, sums[row] + p, panels - (int)p, scales + column + 16 * p, 16));
    }
}

LW_INLINE void multiply_tile(const lw_gemm_job *job, size_t first_row, size_t column, int rows, int panels) {
    const ptrdiff_t stride = job->input_stride;
    const size_t panel_bytes = job->panel_bytes;
    const uint8_t *input = job->input + (ptrdiff_t)first_row * stride,
                  *panel = job->panels + column / 16 * panel_bytes;
    __m512i sums[MAX_ROWS][MAX_PANELS];
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p++) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][p] = _mm512_loadu_si512(job->sink.offsets + column + 16 * p);
    }
    for (const uint8_t *end = panel + lw_bytes_to_multiply(job, 4); panel != end; panel += 64, input += 4) {
        __m512i weights[MAX_PANELS];
        LW_UNROLL
        for (size_t p = 0; p < (size_t)panels; p++) {
            weights[p] = _mm512_loadu_si512(panel + p * panel_bytes);
            if (rows > 2)
                __builtin_prefetch(panel + p * panel_bytes + AHEAD);
        }
        LW_UNROLL
        for (int row = 0; row < rows; row++) {
            const __m512i quad = _mm512_set1_epi32(lw_load_i32(input + row * stride));
            LW_UNROLL
            for (int p = 0; p < panels; p++)
                sums[row][p] = lw_dot512(sums[row][p], quad, weights[p]);
        }
    }
    store_tile(job, sums, first_row, column, rows, panels);
}

/* Narrow strips take taller tiles, so that enough sums are in flight to hide the latency. */
LW_INLINE void multiply_strip(const lw_gemm_job *job, size_t column, int panels) {
    const int tall = panels == 4 ? 6 : MAX_ROWS;
    size_t row = 0;
    for (; row + (size_t)tall <= job->rows; row += (size_t)tall)
        multiply_tile(job, row, column, tall, panels);
    LW_UNROLL
    for (int power = 2; power >= 0; power--) {
        if ((job->rows - row) >> power & 1) {
            multiply_tile(job, row, column, 1 << power, panels);
            row += (size_t)1 << power;
        }
    }
}

static void multiply_from(const lw_gemm_job *job, size_t column) {
    while (column < job->columns) {
        /* Five or six panels go as three and the rest: a lone panel is bound by its loads. */
        const size_t left = (job->columns - column + 15) / 16,
                     panels = left == 5 || left == 6 ? 3 : lw_min_size(left, 4);
        LW_UNROLL
        for (int count = 1; count <= 4; count++)
            if (panels == (size_t)count)
                multiply_strip(job, column, count);
        column += 16 * panels;
    }
}

static void multiply(const lw_gemm_job *job) {
    multiply_from(job, 0);
}

/* One or two rows stream eight panels at once. */
static void multiply_small(const lw_gemm_job *job) {
    size_t column = 0;
    for (; job->rows <= 2 && column + (size_t)16 * (MAX_PANELS - 1) < job->columns;
         column += (size_t)16 * MAX_PANELS) {
        if (job->rows == 1)
            multiply_tile(job, 0, column, 1, MAX_PANELS);
        else
            multiply_tile(job, 0, column, 2, MAX_PANELS);
    }
    multiply_from(job, column);
}

const lw_gemm_kernel lw_gemm_6x64_avx512 = {
    .tier = LW_TIER_AVX512,
    .name = "gemm_6x64_avx512",
    .tile_rows = 6,
    .tile_columns = 64,
    LW_VNNI_OPERANDS,
    .macs_per_ns = 250,
    .multiply = multiply,
};

const lw_gemm_kernel lw_gemm_small_avx512 = {
    .tier = LW_TIER_AVX512,
    .name = "gemm_small_avx512",
    .max_rows = 2,
    .tile_rows = 2,
    .tile_columns = 16 * MAX_PANELS,
    LW_VNNI_OPERANDS,
    .macs_per_ns = 100,
    .multiply = multiply_small,
};
