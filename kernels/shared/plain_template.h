/* The vector form of kernels/scalar/plain.c, for arithmetic on floats. Include a tier's floats.h first. */
#include "kernels/plain.h"
#include "kernels/shared/join_rows.h"

LW_INLINE floats combined(uint32_t function, floats a, floats b) {
    if (function <= LW_BINARY_MULTIPLY)
        return function == LW_BINARY_ADD ? a + b : a * b;
    if (function <= LW_BINARY_DIVIDE)
        return function == LW_BINARY_SUBTRACT ? a - b : a / b;
    if (function <= LW_BINARY_MINIMUM)
        return function == LW_BINARY_MAXIMUM ? greater_of(a, b) : lesser_of(a, b);
    return function == LW_BINARY_PRELU ? if_below(a, spread(0), a * b, a) : (a - b) * (a - b);
}

static void combine_floats(const lw_block *given, const void *constants) {
    const lw_block block = *given;
    const lw_plain_stage stage = *(const lw_plain_stage *)constants;
    for (size_t row = 0; row < block.rows; row++) {
        const uint8_t *a = lw_block_in(&block, 0, row), *b = lw_block_in(&block, 1, row);
        floats x = spread(lw_load_f32(a)), y = spread(lw_load_f32(b));
        for (size_t at = 0; at < block.columns; at += LANES) {
            const size_t count = lw_min_size(block.columns - at, LANES);
            if (!block.in[0].repeated)
                x = load_floats(a + 4 * at, count);
            if (!block.in[1].repeated)
                y = load_floats(b + 4 * at, count);
            const floats raised = greater_of(spread(stage.min), combined(stage.function, x, y));
            store_floats(lw_block_out(&block, row) + 4 * at, lesser_of(spread(stage.max), raised), count);
        }
    }
}

static void combine_plain(const lw_block *block, const lw_plain_stage *stage) {
    static const size_t bytes[] = {4, 4, 4};
    if (!stage->is_float || stage->function >= LW_BINARY_EQUAL)
        lw_plain_scalar.run(block, stage);
    else if (block->columns <= 32 && lw_can_join_rows(block, bytes))
        lw_run_joined(block, bytes, combine_floats, stage);
    else
        combine_floats(block, stage);
}
