/* The columns that the GEMM kernel has in hand, and how a tile of their sums reaches the sink. */
#ifndef LW_KERNELS_AVX512_GEMM_STRIP_H
#define LW_KERNELS_AVX512_GEMM_STRIP_H

#include "kernels/avx2/bytes.h"
#include "kernels/avx2/lookahead.h"
#include "kernels/avx512/fixed.h"
#include "kernels/avx512/sink.h"
#include "kernels/shared/gemm_tile.h"

enum { MAX_PANELS = 4, CLAIMED_ROWS = 16 };

/* Up to four panels, which all rows pass before the next ones are touched. */
typedef struct strip {
    lw_bounds512 bounds;
    lw_fixed512 fixed[MAX_PANELS];
    lw_gemm_job job; /* Its panels and its sink start at the strip's first column. */
    lw_stage stage;  /* Likewise; valid if the job has one. */
    __mmask64 mask;  /* Of the columns that exist. */
    bool dense;      /* The output's rows are just the strip's columns, one after the other. */
    lw_run whole_row;
    lw_lookahead ahead;
} strip;

typedef enum scaling { BY_FLOATS, BY_FIXED_POINT, ROUNDING_UP } scaling;

/* A vector of bytes holds one row of three or four panels, two rows of two, or four rows of one. */
LW_INLINE void store_bytes(const strip *at, __m512i sums[][MAX_PANELS], uint8_t *out, size_t count, int rows,
                           int panels, scaling how) {
    const int joined = 4 / panels;
    const ptrdiff_t stride = at->job.sink.stride;
    const __mmask64 mask = at->mask;
    const bool dense = joined > 1 && at->dense && count % (size_t)joined == 0;
    const lw_bounds512 bounds = at->bounds;
    __m512 scales[MAX_PANELS];
    LW_UNROLL
    for (size_t p = 0; p < (size_t)panels; p++)
        scales[p] = _mm512_loadu_ps(at->job.sink.scales + 16 * p);
    LW_UNROLL
    for (int row = 0; row < rows; row += joined) {
        if ((size_t)row >= count)
            continue; /* clang would make a return part of the loop's bound, and then not unroll it. */
        __m512i scaled[4];
        LW_UNROLL
        for (int v = 0; v < 4; v++) {
            if (v >= joined * panels)
                scaled[v] = scaled[v - 1];
            else if (how != BY_FLOATS)
                scaled[v] = lw_scale_fixed(sums[row + v / panels][v % panels], &at->fixed[v % panels],
                                           how == ROUNDING_UP);
            else
                scaled[v] = lw_scale_sums(sums[row + v / panels][v % panels], scales[v % panels]);
        }
        const __m512i bytes = lw_transpose_lanes(lw_pack_bytes(&bounds, scaled));
        if (dense) {
            _mm512_storeu_si512(out + row * 16 * panels, bytes);
            continue;
        }
        LW_UNROLL
        for (int i = 0; i < joined; i++) {
            if ((size_t)row + (size_t)i >= count)
                return;
            lw_store_part(out + (row + i) * stride, mask, bytes, i, joined);
        }
    }
}

LW_INLINE void store_floats(const strip *at, __m512i sums[][MAX_PANELS], uint8_t *out, size_t count, int rows,
                            int panels) {
    const lw_stage *stage = &at->stage;
    const ptrdiff_t stride = at->job.sink.stride;
    const float *scales = stage->scales, *bias = stage->float_bias;
    const __m512 min = _mm512_set1_ps(stage->min), max = _mm512_set1_ps(stage->max);
    const __mmask16 last = (__mmask16)(at->mask >> 16 * (panels - 1));
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        if ((size_t)row >= count)
            return;
        LW_UNROLL
        for (size_t p = 0; p < (size_t)panels; p++) {
            uint8_t *target = out + row * stride + 64 * p;
            const __m512 scaled =
                _mm512_mul_ps(_mm512_cvtepi32_ps(sums[row][p]), _mm512_loadu_ps(scales + 16 * p));
            const __m512 value = _mm512_add_ps(scaled, _mm512_loadu_ps(bias + 16 * p));
            lw_claim_line((uintptr_t)target + CLAIMED_ROWS * (size_t)stride + 63);
            _mm512_mask_storeu_ps(target, p + 1 == (size_t)panels ? last : 0xffff,
                                  _mm512_min_ps(max, _mm512_max_ps(min, value)));
        }
    }
}

/* The end of each row of a later tile. Where it starts, the row or the strip before has been. */
LW_INLINE void claim_output(const strip *at, size_t first_row, int rows, int panels) {
    const size_t stride = (size_t)at->job.sink.stride;
    uintptr_t end =
        (uintptr_t)at->job.sink.data + (first_row + CLAIMED_ROWS) * stride + 16 * (size_t)panels - 1;
    LW_UNROLL
    for (int row = 0; row < rows; row += 4 / panels, end += 4 / (size_t)panels * stride)
        lw_claim_line(end);
}

LW_INLINE void store_sums(__m512i sums[][MAX_PANELS], uint8_t *out, ptrdiff_t stride, size_t count, int rows,
                          int panels) {
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        if ((size_t)row >= count)
            return;
        LW_UNROLL
        for (size_t p = 0; p < (size_t)panels; p++)
            _mm512_storeu_si512(out + row * stride + 64 * p, sums[row][p]);
    }
}

/* Here and below, a tile has `rows` rows, of which `count` exist. */
LW_INLINE void subtract_row_sums(const strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count,
                                 int rows, int panels) {
    if (__builtin_expect(at->job.row_sums != NULL, 0)) {
        LW_UNROLL
        for (size_t row = 0; row < (size_t)rows; row++) {
            if (row >= count)
                break;
            const __m512i row_sum = _mm512_set1_epi32(at->job.row_sums[first_row + row]);
            LW_UNROLL
            for (size_t p = 0; p < (size_t)panels; p++)
                sums[row][p] = _mm512_sub_epi32(
                    sums[row][p],
                    _mm512_mullo_epi32(row_sum, _mm512_loadu_si512(at->job.weight_zeros + 16 * p)));
        }
    }
}

LW_INLINE void store_unless_fixed(const strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count,
                                  int rows, int panels) {
    const ptrdiff_t stride = at->job.sink.stride;
    uint8_t *out = at->job.sink.data + (ptrdiff_t)first_row * stride;
    if (at->job.sink.scales)
        store_bytes(at, sums, out, count, rows, panels, BY_FLOATS);
    else if (at->job.stage)
        store_floats(at, sums, out, count, rows, panels);
    else
        store_sums(sums, out, stride, count, rows, panels);
}

LW_INLINE void store_any_tile(const strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count,
                              int rows, int panels) {
    uint8_t *out = at->job.sink.data + (ptrdiff_t)first_row * at->job.sink.stride;
    subtract_row_sums(at, sums, first_row, count, rows, panels);
    if (!at->job.sink.scales || !at->job.stage)
        store_unless_fixed(at, sums, first_row, count, rows, panels);
    else if (at->stage.rounds_up)
        store_bytes(at, sums, out, count, rows, panels, ROUNDING_UP);
    else
        store_bytes(at, sums, out, count, rows, panels, BY_FIXED_POINT);
}

/* The next three are for sums that lie in memory, in steps of the rows that fill one vector of bytes. This
 * one keeps its constants in registers, since narrow layers in fixed point spend much of their time here. */
LW_INLINE void store_fixed_rows(const strip *at, __m512i spilled[][MAX_PANELS], uint8_t *out, size_t count,
                                int panels, scaling how) {
    const int joined = 4 / panels;
    strip copy;
    copy.bounds = at->bounds, copy.mask = at->mask, copy.dense = at->dense, copy.job.sink = at->job.sink;
    LW_UNROLL
    for (int p = 0; p < panels; p++)
        copy.fixed[p] = at->fixed[p];
    for (size_t row = 0; row < count; row += (size_t)joined, out += joined * copy.job.sink.stride)
        store_bytes(&copy, spilled + row, out, count - row, joined, panels, how);
}

LW_OUTLINE void store_fixed_tile(const strip *at, __m512i spilled[][MAX_PANELS], size_t first_row,
                                 size_t count, int panels) {
    uint8_t *out = at->job.sink.data + (ptrdiff_t)first_row * at->job.sink.stride;
    LW_UNROLL
    for (int width = 1; width <= MAX_PANELS; width++) {
        if (width == panels && at->stage.rounds_up)
            store_fixed_rows(at, spilled, out, count, width, ROUNDING_UP);
        else if (width == panels)
            store_fixed_rows(at, spilled, out, count, width, BY_FIXED_POINT);
    }
}

LW_OUTLINE void store_spilled_tile(const strip *at, __m512i spilled[][MAX_PANELS], size_t first_row,
                                   size_t count, int panels) {
    const bool is_fixed = at->job.sink.scales && at->job.stage;
    LW_UNROLL
    for (int width = 1; width <= MAX_PANELS; width++) {
        const int joined = 4 / width;
        for (size_t row = 0; width == panels && row < count; row += (size_t)joined) {
            __m512i sums[4][MAX_PANELS];
            LW_UNROLL
            for (int i = 0; i < joined * width; i++)
                sums[i / width][i % width] = spilled[row + (size_t)(i / width)][i % width];
            subtract_row_sums(at, sums, first_row + row, count - row, joined, width);
            if (is_fixed)
                store_sums(sums, (uint8_t *)spilled[row], sizeof *spilled, (size_t)joined, joined, width);
            else
                store_unless_fixed(at, sums, first_row + row, count - row, joined, width);
        }
    }
    if (is_fixed)
        store_fixed_tile(at, spilled, first_row, count, panels);
}

/* Only the usual epilogues are unrolled for every shape of tile. The others take far more code, and so much
 * time that a trip through memory adds little. */
LW_INLINE void store_tile(const strip *at, __m512i sums[][MAX_PANELS], size_t first_row, size_t count,
                          int rows, int panels) {
    uint8_t *out = at->job.sink.data + (ptrdiff_t)first_row * at->job.sink.stride;
    if (at->job.row_sums || at->job.stage) {
        __m512i spilled[LW_MOST_TILE_ROWS][MAX_PANELS];
        store_sums(sums, (uint8_t *)spilled, sizeof *spilled, (size_t)rows, rows, panels);
        (at->job.sink.scales && !at->job.row_sums ? store_fixed_tile : store_spilled_tile)(
            at, spilled, first_row, count, panels);
    } else if (at->job.sink.scales) {
        store_bytes(at, sums, out, count, rows, panels, BY_FLOATS);
    } else {
        store_sums(sums, out, at->job.sink.stride, count, rows, panels);
    }
}

#endif
