/* kernels/int16_layer.h for x86. Panels have 16 columns and groups of 4. A load widens the weights of
 * LANES / 2 columns, and a row's four inputs are broadcast, so each column has two lanes of sums.
 *
 * A tier defines TILE_VECTORS, which is 2 or 4, and these:
 *   ints widen_weights(source), spread_inputs(source)
 *   ints add_products(ints sums, inputs, weights)
 *   bool any_negative(ints)
 *   ints load_tap_inputs(source, count)    Without their sign: a lane's upper half is 0, and adds nothing.
 *   ints load_tap_weights(source, count) */

enum { TILE_ROWS = 6, VECTOR_COLUMNS = LANES / 2, GROUP_BYTES = 64 };

LW_INLINE ints load_sums(const int32_t *source) {
    ints sums;
    memcpy(&sums, source, sizeof sums);
    return sums;
}

LW_INLINE void store_sums(int32_t *target, ints sums) {
    memcpy(target, &sums, sizeof sums);
}

/* Neighbouring lanes, those of `low` first. */
LW_INLINE ints add_pairs(ints low, ints high) {
    return add_ints((ints)unzip_lanes((floats)low, (floats)high, false),
                    (ints)unzip_lanes((floats)low, (floats)high, true));
}

/* Takes `rows` at a time from `*row` on, while there are so many. Returns lanes whose top bit is set if a sum
 * was not small. */
LW_INLINE words multiply_tiles(const lw_int16_gemm_job *job, size_t *row, size_t column, size_t rows,
                               size_t vectors) {
    const uint8_t *panel = job->panels + column / 16 * job->panel_bytes + column % 16 * 4;
    words excess = {0};
    for (; *row + rows <= job->rows; *row += rows) {
        const uint8_t *input = job->input + (ptrdiff_t)*row * job->input_stride, *group = panel;
        ints sums[TILE_ROWS][TILE_VECTORS] = {0};
        const uint8_t *const end = input + 2 * job->k;
        do {
            ints weights[TILE_VECTORS];
            LW_UNROLL
            for (size_t v = 0; v < vectors; v++)
                weights[v] = widen_weights(group + v / 2 * job->panel_bytes + v % 2 * 4 * VECTOR_COLUMNS);
            LW_UNROLL
            for (size_t r = 0; r < rows; r++) {
                const ints inputs = spread_inputs(input + (ptrdiff_t)r * job->input_stride);
                LW_UNROLL
                for (size_t v = 0; v < vectors; v++)
                    sums[r][v] = add_products(sums[r][v], inputs, weights[v]);
            }
            group += GROUP_BYTES;
        } while ((input += 8) < end);
        LW_UNROLL
        for (size_t r = 0; r < rows; r++) {
            LW_UNROLL
            for (size_t v = 0; v < vectors; v += 2) {
                const size_t n = column + v * VECTOR_COLUMNS;
                const ints total = add_ints(load_sums(job->start + (*row + r) * job->start_step + n),
                                            add_pairs(sums[r][v], sums[r][v + 1]));
                store_sums(job->sums + (*row + r) * job->row_step + n, total);
                excess |= (words)total + LW_SMALL_SUM;
            }
        }
    }
    return excess;
}

LW_INLINE words multiply_columns(const lw_int16_gemm_job *job, size_t column, size_t vectors) {
    size_t row = 0;
    words excess = multiply_tiles(job, &row, column, TILE_ROWS, vectors);
    excess |= multiply_tiles(job, &row, column, 2, vectors);
    return excess | multiply_tiles(job, &row, column, 1, vectors);
}

static bool multiply_panels(const lw_int16_gemm_job *given) {
    const lw_int16_gemm_job job = *given;
    words excess = {0};
    for (size_t column = 0; column < job.columns; column += (size_t)TILE_VECTORS * VECTOR_COLUMNS) {
        if (TILE_VECTORS == 2 || job.columns - column > LANES)
            excess |= multiply_columns(&job, column, TILE_VECTORS);
        else if (job.columns - column > VECTOR_COLUMNS)
            excess |= multiply_columns(&job, column, 2);
        else
            excess |= multiply_columns(&job, column, 1);
    }
    return !any_negative((ints)excess);
}

enum { TAP_LANES = LANES };
typedef ints tap_sums, tap_values;
#include "kernels/shared/int16_taps_template.h"
