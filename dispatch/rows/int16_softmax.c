#include "dispatch/rows/int16_softmax.h"

#include "kernels/shared/rounding.h"

/* The second input of LW_INTEGER_SHARE. The sum is at least 32766, and is scaled into [1, 2) for the table.
 */
static int32_t share_of(int32_t sum) {
    const int spare = __builtin_clz((unsigned)sum);
    const int32_t scaled = (int32_t)((((uint32_t)sum << (spare - 1)) + (1 << 13)) >> 14);
    return lw_interpolate(lw_reciprocal_table, lw_clamp(scaled - 65536, 0, 65535)) << 5 | (31 - spare);
}

enum { MOST_ROWS = LW_FIRMWARE ? 16 : 64, SHORT_ROW = 15 };

/* The second input has a value for each row. Short rows without gaps go as one, with that value written out.
 */
static void map_rows(const lw_integer_kernel *kernel, const lw_block *block, const lw_integer_stage *stage) {
    int32_t values[LW_FIRMWARE ? 1 : MOST_ROWS * SHORT_ROW + SHORT_ROW + 1];
    const ptrdiff_t dense = 2 * (ptrdiff_t)block->columns;
    if (LW_FIRMWARE || block->columns > SHORT_ROW || block->in[0].stride != dense ||
        block->out_stride != dense) {
        kernel->run(block, stage);
        return;
    }
    for (size_t row = 0; row < block->rows; row++) {
        const int32_t value = lw_load_i32(lw_block_in(block, 1, row));
        int32_t *own = values + row * block->columns;
        for (size_t i = 0; i <= SHORT_ROW; i++) /* A constant count makes a few vector stores. */
            own[i] = value;
    }
    kernel->run(&(lw_block){{block->in[0], {(const uint8_t *)values, 0, false}},
                            block->out,
                            0,
                            1,
                            block->rows * block->columns},
                stage);
}

/* The weights wait in the output until their sum is known. */
void lw_run_int16_softmax(const lw_folding *folding, const int32_t multiplier[2], const lw_block *block) {
    enum { CACHED_VALUES = 8192 };
    int32_t per_row[MOST_ROWS];
    lw_integer_stage stage = folding->finish;
    stage.in[0] = (lw_integer_format){LW_INT16, 0};
    stage.in[1] = (lw_integer_format){LW_INT32, 0};
    memcpy(stage.multipliers[2], multiplier, sizeof stage.multipliers[2]);
    lw_fold fold = {
        .dtype = LW_INT16, .channels = 1, .rank = 1, .taps = {block->columns}, .strides = {2}, .lines = 1};
    const size_t most = lw_min_size(MOST_ROWS, CACHED_VALUES / block->columns + 1);
    for (size_t first = 0; first < block->rows; first += most) {
        lw_block some = lw_rows_of_block(block, first, lw_min_size(most, block->rows - first));
        some.in[0].repeated = false;
        some.in[1] = (lw_source){(const uint8_t *)per_row, sizeof *per_row, true};
        fold.pixels = some.rows;
        for (int pass = 0; pass < 2; pass++) {
            fold.kind = pass ? LW_FOLD_SUM : LW_FOLD_EXTREME;
            fold.in = some.in[0].data;
            fold.pixel_step = some.in[0].stride;
            folding->kernel->run(&fold, per_row);
            for (size_t row = 0; pass && row < some.rows; row++)
                per_row[row] = share_of(per_row[row]);
            stage.kind = pass ? LW_INTEGER_SHARE : LW_INTEGER_WEIGHT;
            map_rows(folding->finisher, &some, &stage);
            some.in[0] = (lw_source){some.out, some.out_stride, false};
        }
    }
}
