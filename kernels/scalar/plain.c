#include "kernels/plain.h"
#include "kernels/shared/fma.h"
#include "kernels/shared/rounding.h"

static float of_floats(uint32_t function, float a, float b) {
    switch (function) {
    case LW_BINARY_ADD:
        return a + b;
    case LW_BINARY_MULTIPLY:
        return a * b;
    case LW_BINARY_SUBTRACT:
        return a - b;
    case LW_BINARY_DIVIDE:
        return a / b;
    case LW_BINARY_SQUARED_DIFFERENCE:
        return (a - b) * (a - b);
    case LW_BINARY_PRELU:
        return a >= 0 ? a : a * b;
    default:
        return (function == LW_BINARY_MAXIMUM ? a > b : a < b) ? a : b;
    }
}

/* The caller keeps the lowest 32 bits. */
static int64_t of_integers(uint32_t function, int64_t a, int64_t b) {
    switch (function) {
    case LW_BINARY_ADD:
        return a + b;
    case LW_BINARY_MULTIPLY:
        return a * b;
    case LW_BINARY_SUBTRACT:
        return a - b;
    case LW_BINARY_DIVIDE:
        return b ? a / b : lw_clamp(a * INT32_MAX * 2, INT32_MIN, INT32_MAX);
    case LW_BINARY_SQUARED_DIFFERENCE:
        return (uint32_t)(a - b) * (uint32_t)(a - b);
    case LW_BINARY_PRELU:
        return a >= 0 ? a : a * b;
    default:
        return (function == LW_BINARY_MAXIMUM ? a > b : a < b) ? a : b;
    }
}

static void combine(const lw_plain_stage *stage, const uint8_t *a, const uint8_t *b, uint8_t *row,
                    size_t column) {
    const float x = lw_load_f32(a), y = lw_load_f32(b);
    const int32_t i = lw_load_i32(a), j = lw_load_i32(b);
    if (stage->function >= LW_BINARY_EQUAL) {
        const int outcome = !stage->is_float ? (i >= j) + (i > j) : x < y ? 0 : x == y ? 1 : x > y ? 2 : 3;
        row[column] = lw_outcomes_of(stage->function) >> outcome & 1;
    } else if (stage->is_float) {
        const float value = of_floats(stage->function, x, y);
        memcpy(row + 4 * column,
               value < stage->min   ? &stage->min
               : value > stage->max ? &stage->max
                                    : &value,
               4);
    } else {
        const int32_t value = (int32_t)(uint32_t)of_integers(stage->function, i, j);
        memcpy(row + 4 * column, &(int32_t){lw_clamp(value, stage->bounds.low, stage->bounds.high)}, 4);
    }
}

static void run(const lw_block *block, const lw_plain_stage *stage) {
    for (size_t row = 0; row < block->rows; row++)
        for (size_t i = 0; i < block->columns; i++)
            combine(stage, lw_block_in(block, 0, row) + (block->in[0].repeated ? 0 : 4 * i),
                    lw_block_in(block, 1, row) + (block->in[1].repeated ? 0 : 4 * i),
                    lw_block_out(block, row), i);
}

const lw_plain_kernel lw_plain_scalar = {LW_TIER_SCALAR, run};

/* From 2^23 on every float is whole, so adding that much rounds to even. A zero keeps the sign of x. */
static float whole(uint32_t function, float x) {
    const float size = __builtin_fabsf(x), raised = size + 0x1p23F;
    if (!(size < 0x1p23F))
        return x;
    const float nearest = __builtin_copysignf(raised - 0x1p23F, x);
    const int step =
        function == LW_FUNCTION_FLOOR ? -(nearest > x) : function == LW_FUNCTION_CEIL && nearest < x;
    return __builtin_copysignf(nearest + (float)step, x);
}

static float function_of(uint32_t function, float x) {
    if (function <= LW_FUNCTION_SQRT)
        return function == LW_FUNCTION_SQRT ? lw_sqrt(x) : 1 / lw_sqrt(x);
    return function == LW_FUNCTION_ABS ? __builtin_fabsf(x) : whole(function, x);
}

void lw_plain_function(const lw_block *block, uint32_t function) {
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t at = 0; at < 4 * block->columns; at += 4) {
            const float result = function_of(function, lw_load_f32(lw_block_in(block, 0, row) + at));
            memcpy(lw_block_out(block, row) + at, &result, 4);
        }
    }
}
