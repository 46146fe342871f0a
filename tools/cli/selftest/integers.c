/* The self-test's 16-bit functions, further arithmetic and reductions. */
#include "trial.h"

static lw_tensor draw_rows(trial *now, uint32_t dtype, int64_t rows, int64_t columns, int exponent) {
    lw_tensor tensor = DRAW_TENSOR(now, dtype, 1, rows, columns);
    if (dtype == LW_INT16)
        lw_set_scale(&tensor, draw_scale(now, exponent - 8), 0);
    else
        draw_quantization(now, &tensor, exponent);
    return tensor;
}

static void try_arithmetic(trial *now, uint32_t dtype, uint32_t function) {
    const bool compares = function >= LW_BINARY_EQUAL, floats = dtype == LW_FP32;
    const lw_tensor a = floats ? DRAW_EIGHTHS(now, 1, 5, 43) : draw_rows(now, dtype, 5, 43, -4);
    lw_tensor b = floats ? DRAW_EIGHTHS(now, 1, 1, 43) : draw_rows(now, dtype, 1, 43, -5);
    lw_tensor output = compares || floats ? DRAW_TENSOR(now, compares ? LW_UINT8 : dtype, 1, 5, 43)
                                          : draw_rows(now, dtype, 5, 43, -3);
    if (function == LW_BINARY_MAXIMUM || function == LW_BINARY_MINIMUM)
        b.quant = output.quant = a.quant;
    lw_binary_command command = lw_make_binary(function, &a, &b, &output);
    command.params.requant = LW_REQUANT_DOUBLE_ROUND;
    run_and_hash(now, &command, sizeof command, &output);
}

static void try_int16_functions(trial *now) {
    static const uint32_t functions[] = {LW_FUNCTION_SIGMOID, LW_FUNCTION_TANH, LW_FUNCTION_RSQRT};
    const lw_tensor input = draw_rows(now, LW_INT16, 5, 43, -4);
    lw_tensor output = DRAW_TENSOR(now, LW_INT16, 1, 5, 43);
    lw_set_scale(&output, 0x1p-15F, 0);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const lw_activation_command command = lw_make_activation(functions[i], &input, NULL, &output);
        run_and_hash(now, &command, sizeof command, &output);
    }
    const lw_softmax_command softmax = lw_make_softmax(&input, &output);
    run_and_hash(now, &softmax, sizeof softmax, &output);
    output = DRAW_TENSOR(now, LW_INT16, 1, 4, 43);
    for (uint32_t function = LW_POOL_MAX; function <= LW_POOL_AVERAGE; function++) {
        lw_pool_command pool = lw_make_pool(function, &input, &output);
        pool.params.requant = LW_REQUANT_DOUBLE_ROUND;
        pool.window[0] = 3;
        pool.pad_before[0] = 1;
        run_and_hash(now, &pool, sizeof pool, &output);
    }
}

static void try_row_function(trial *now, uint32_t function, uint32_t dtype, float scale, int32_t zero_point) {
    const lw_tensor input = draw_rows(now, LW_INT8, 5, 43, -5);
    lw_tensor output = DRAW_TENSOR(now, dtype, 1, 5, 43);
    lw_set_scale(&output, scale, zero_point);
    const lw_row_command command = lw_make_row_function(function, &input, &output);
    run_and_hash(now, &command, sizeof command, &output);
}

void test_integer_functions(trial *now) {
    for (uint32_t function = LW_BINARY_ADD; function <= LW_BINARY_LESS_OR_EQUAL; function++) {
        try_arithmetic(now, LW_INT8, function);
        try_arithmetic(now, LW_INT16, function);
        if (function != LW_BINARY_DIVIDE)
            try_arithmetic(now, LW_FP32, function);
    }
    try_int16_functions(now);
    try_row_function(now, LW_ROW_SOFTMAX, LW_INT16, 0x1p-16F, INT16_MIN);
    try_row_function(now, LW_ROW_LOG_SOFTMAX, LW_INT8, 0x1p-4F, INT8_MAX);
    try_row_function(now, LW_ROW_L2_NORMALIZE, LW_INT8, 0x1p-7F, 0);
}

void test_reductions(trial *now) {
    for (uint32_t i = 0; i < 4 * (LW_REDUCE_ARG_MIN + 1); i++) {
        const uint32_t function = i / 4, dtype = i % 2 ? LW_INT8 : LW_INT16, axis = 1 + i / 2 % 2;
        const int64_t rows = axis == 1 ? 1 : 7, columns = axis == 1 ? 43 : 1;
        const lw_tensor input = draw_rows(now, dtype, 7, 43, -4);
        const lw_tensor output =
            function <= LW_REDUCE_MEAN
                ? draw_rows(now, dtype, rows, columns, function == LW_REDUCE_SUM ? -1 : -5)
                : DRAW_TENSOR(now, function >= LW_REDUCE_ARG_MAX ? LW_INT32 : dtype, 1, rows, columns);
        const lw_reduce_command command = lw_make_reduce(function, &input, 1U << axis, &output);
        run_and_hash(now, &command, sizeof command, &output);
    }
}
