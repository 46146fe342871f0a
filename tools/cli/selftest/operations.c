/* The self-test's operations without weights, and preprocessing. */
#include "trial.h"

static lw_tensor draw_image(trial *now, uint32_t dtype, int64_t height, int64_t width, int exponent) {
    lw_tensor image = DRAW_TENSOR(now, dtype, 1, height, width, 43);
    draw_quantization(now, &image, exponent);
    return image;
}

static void try_binary(trial *now, uint32_t dtype, uint32_t requant) {
    const lw_tensor a = draw_image(now, dtype, 3, 5, -4);
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t function = i % 2 ? LW_BINARY_MULTIPLY : LW_BINARY_ADD;
        const lw_tensor b = draw_image(now, dtype, i / 2 ? 1 : 3, 5, -4);
        const lw_tensor output = draw_image(now, dtype, 3, 5, i % 2 ? -1 : -3);
        lw_binary_command command = lw_make_binary(function, &a, &b, &output);
        command.params.requant = requant;
        run_and_hash(now, &command, sizeof command, &output);
    }
}

static void try_pool(trial *now, uint32_t dtype, uint32_t function, uint32_t requant) {
    const lw_tensor input = draw_image(now, dtype, 7, 9, -4);
    lw_tensor output = draw_image(now, dtype, 4, 5, -4), global = draw_image(now, dtype, 1, 1, -4);
    if (function == LW_POOL_MAX || requant != LW_REQUANT_FLOAT)
        output.quant = global.quant = input.quant;
    lw_pool_command command = lw_make_pool(function, &input, &global);
    command.params.requant = requant;
    run_and_hash(now, &command, sizeof command, &global);
    command.output = output;
    for (int axis = 0; axis < 2; axis++) {
        command.window[axis] = 3;
        command.stride[axis] = 2;
        command.pad_before[axis] = command.pad_after[axis] = 1;
    }
    run_and_hash(now, &command, sizeof command, &output);
}

static void try_table(trial *now, uint32_t dtype) {
    const lw_tensor input = draw_image(now, dtype, 3, 5, -5), table = DRAW_TENSOR(now, dtype, LW_TABLE_BYTES);
    const lw_tensor output = draw_image(now, dtype, 3, 5, 0);
    const lw_activation_command command = lw_make_activation(LW_FUNCTION_TABLE, &input, &table, &output);
    run_and_hash(now, &command, sizeof command, &output);
}

static void try_softmax(trial *now, uint32_t dtype, int64_t length, int exponent) {
    lw_tensor input = DRAW_TENSOR(now, dtype, 5, length), output = DRAW_TENSOR(now, dtype, 5, length);
    draw_quantization(now, &input, exponent);
    lw_set_scale(&output, 1.0F / 256, dtype == LW_INT8 ? -128 : 0);
    const lw_softmax_command command = lw_make_softmax(&input, &output);
    run_and_hash(now, &command, sizeof command, &output);
}

static void try_dynamic_quantize(trial *now, uint32_t dtype) {
    const lw_tensor input = DRAW_TENSOR(now, LW_FP32, 5, 77);
    lw_tensor output = DRAW_TENSOR(now, dtype, 5, 77);
    float scales[5] = {0};
    int32_t zero_points[5] = {0};
    draw_eighths(now, input);
    lw_set_row_scales(&output, scales, dtype == LW_INT8 ? NULL : zero_points);
    const lw_dynamic_quantize_command command = lw_make_dynamic_quantize(&input, &output);
    run_and_hash(now, &command, sizeof command, &output);
    hash_bytes(&now->hash, scales, sizeof scales);
    hash_bytes(&now->hash, zero_points, sizeof zero_points);
}

void test_binary(trial *now) {
    for (uint32_t i = 0; i < 4; i++)
        try_binary(now, i % 2 ? LW_INT8 : LW_UINT8, i / 2 ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_FLOAT);
}

void test_pool(trial *now) {
    for (int i = 0; i < 2; i++) {
        const uint32_t dtype = i ? LW_INT8 : LW_UINT8;
        try_pool(now, dtype, LW_POOL_MAX, LW_REQUANT_FLOAT);
        try_pool(now, dtype, LW_POOL_AVERAGE, LW_REQUANT_FLOAT);
        try_pool(now, dtype, LW_POOL_AVERAGE, LW_REQUANT_DOUBLE_ROUND);
        try_pool(now, dtype, LW_POOL_AVERAGE_PADDED, LW_REQUANT_FLOAT);
    }
}

void test_tables(trial *now) {
    try_table(now, LW_UINT8);
    try_table(now, LW_INT8);
}

void test_softmax(trial *now) {
    try_softmax(now, LW_INT8, 12, -5);
    try_softmax(now, LW_UINT8, 43, -7);
    try_softmax(now, LW_INT8, 301, -3);
}

void test_dynamic_quantize(trial *now) {
    try_dynamic_quantize(now, LW_UINT8);
    try_dynamic_quantize(now, LW_INT8);
}

static void test_frame(trial *now, const lw_tensor *frame, uint32_t color) {
    static const uint32_t dtypes[] = {LW_FP32, LW_INT8, LW_BF16};
    for (uint32_t i = 0; i < 9; i++) {
        lw_tensor output = DRAW_TENSOR(now, dtypes[i % 3], 21, i / 3 % 2 ? 75 : 29, i < 6 ? 3 : 1);
        if (output.dtype == LW_INT8)
            lw_set_scale(&output, 0.02F, -14);
        lw_preproc_command command = lw_make_preproc(frame, &output);
        command.color_in = color;
        command.interpolation = (i + i / 3 + color) % 3;
        command.fit = draw_below(now, 3);
        command.yuv_matrix = draw_below(now, 2);
        command.yuv_range = draw_below(now, 2);
        for (int channel = 0; channel < 3; channel++) {
            command.normalize_scale[channel] = draw_scale(now, -6);
            command.normalize_bias[channel] = -draw_scale(now, 0);
        }
        run_and_hash(now, &command, sizeof command, &output);
    }
}

void test_preprocessing(trial *now) {
    const lw_tensor picture = DRAW_TENSOR(now, LW_UINT8, 30, 54, 3),
                    planes = DRAW_TENSOR(now, LW_UINT8, 48, 54);
    test_frame(now, &picture, LW_COLOR_RGB);
    test_frame(now, &picture, LW_COLOR_BGR);
    test_frame(now, &planes, LW_COLOR_NV12);
    test_frame(now, &planes, LW_COLOR_I420);
}
