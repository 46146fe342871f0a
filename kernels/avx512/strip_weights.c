/* Prepares the blocks that strip.h describes. */
#include "kernels/avx512/strip.h"

#include "kernels/avx512/position.h"

/* One block, and for each 128-bit lane the panel that fills it. */
typedef struct source {
    const uint8_t *panels[4];
    size_t columns[4];
    __m512i zeros; /* As bytes, in the channels' own order. */
} source;

/* From the channels' own order to that of the sums. */
LW_INLINE void arrange(const __m512i natural[4], bool grouped, __m512i arranged[4]) {
    if (grouped)
        lw_pick_elements(natural, 16, 4, 1, arranged);
    else
        lw_pick_elements(natural, 16, 1, 4, arranged);
}

LW_INLINE void arrange_columns(const source *from, const void *values, bool grouped, void *arranged) {
    __m512i natural[4];
    LW_UNROLL
    for (int lane = 0; lane < 4; lane++)
        natural[lane] = _mm512_loadu_si512((const int32_t *)values + from->columns[lane]);
    arrange(natural, grouped, arranged);
}

LW_INLINE void write_stage(const source *from, const lw_stage *stage, bool grouped, lw_strip_block *block) {
    if (stage->kind == LW_STAGE_REQUANT) {
        arrange_columns(from, stage->scales, grouped, block->scales);
        return;
    }
    __m512i multipliers[4], exponents[4];
    arrange_columns(from, stage->multipliers, grouped, multipliers);
    arrange_columns(from, stage->exponents, grouped, exponents);
    for (int v = 0; v < 4; v++)
        block->fixed[v] = lw_open_fixed(multipliers[v], exponents[v], stage);
    block->rounds_up = stage->rounds_up;
}

/* One step, from `count` rows of the panels that lie `k_step` apart from row `k` on; or from the zero points
 * in their place. */
LW_INLINE void interleave_rows(const source *from, size_t k, size_t k_step, size_t count, bool grouped,
                               bool of_zeros, __m512i step[4]) {
    __m512i rows[4];
    LW_UNROLL
    for (size_t i = 0; i < 4; i++) {
        const size_t at = (k + i * k_step) * LW_SLIDING_PANEL;
        rows[i] = i >= count ? _mm512_setzero_si512()
                  : of_zeros ? from->zeros
                             : load_quarters(from->panels[0] + at, from->panels[1] + at, from->panels[2] + at,
                                             from->panels[3] + at);
        rows[i] = grouped ? lw_transpose_bytes(rows[i]) : rows[i];
    }
    lw_interleave_taps(rows[0], rows[1], rows[2], rows[3], step);
}

/* One step, from panels that hold quads already. */
LW_INLINE void arrange_quads(const source *from, size_t k, __m512i step[4]) {
    __m512i quads[4];
    LW_UNROLL
    for (int lane = 0; lane < 4; lane++)
        quads[lane] = _mm512_loadu_si512(from->panels[lane] + k * LW_SLIDING_PANEL);
    arrange(quads, true, step);
}

LW_INLINE void write_steps(const lw_sliding_shape *shape, const source *from, bool of_zeros,
                           __m512i (*step)[4]) {
    const size_t height = shape->height, width = shape->width, group = shape->group;
    const size_t down = (shape->turned ? 1 : width) * group, across = (shape->turned ? height : 1) * group;
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; group == 1 && x + 1 < width; x += 4)
            interleave_rows(from, y * down + x * across, across, width - x, false, of_zeros, *step++);
        for (size_t x = 0; group > 1 && x < width; x++) {
            for (size_t k = y * down + x * across, end = k + group; k < end; k += 4) {
                if (group < LW_SLIDING_PANEL || of_zeros)
                    interleave_rows(from, k, 1, 4, true, of_zeros, *step++);
                else
                    arrange_quads(from, k, *step++);
            }
        }
    }
    for (size_t y = 0; lw_strip_has_column(shape) && y < height; y += 4)
        interleave_rows(from, y * down + (width - 1) * across, down, height - y, false, of_zeros, *step++);
}

void lw_prepare_strips_avx512(const lw_sliding_shape *shape, const lw_sliding_weights *weights,
                              uint8_t *prepared) {
    const size_t k = shape->height * shape->width * shape->group;
    for (size_t first = 0; first < weights->channels; first += LW_STRIP_CHANNELS) {
        const size_t count = lw_min_size(weights->channels - first, LW_STRIP_CHANNELS);
        const size_t last_lane = 4 / lw_strip_slots(count) - 1;
        lw_strip_block *block = (lw_strip_block *)prepared;
        source from = {.zeros = _mm512_setzero_si512()};
        LW_UNROLL
        for (size_t lane = 0; lane < 4; lane++) {
            from.columns[lane] =
                first + lw_min_size(lane & last_lane, (count - 1) / LW_SLIDING_PANEL) * LW_SLIDING_PANEL;
            from.panels[lane] = weights->panels + from.columns[lane] * k;
        }
        arrange_columns(&from, weights->offsets, shape->group > 1, block->offsets);
        if (weights->stage)
            write_stage(&from, weights->stage, shape->group > 1, block);
        if (weights->zeros) {
            uint8_t zeros[4][LW_SLIDING_PANEL];
            for (size_t lane = 0; lane < 4; lane++)
                lw_store16(zeros[lane],
                           _mm512_cvtepi32_epi8(_mm512_loadu_si512(weights->zeros + from.columns[lane])));
            from.zeros = _mm512_loadu_si512(zeros);
        }
        for (size_t of_zeros = 0; of_zeros <= (weights->zeros != NULL); of_zeros++)
            write_steps(shape, &from, of_zeros, block->steps + of_zeros * lw_strip_steps(shape));
        prepared += lw_strip_block_bytes(shape);
    }
}
