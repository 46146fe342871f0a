/* The self-test's layers with an int16 input: both fixed-point modes, and sums on either side of 2^31. */
#include "trial.h"

#include <string.h>

/* With `wide`, the bias is INT64 and takes the sums past int32. */
static void add_stage(trial *now, lw_gemm_command *command, int64_t columns, bool wide) {
    command->requant = draw_below(now, 2) ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_SINGLE_ROUND;
    command->bias = DRAW_TENSOR(now, wide ? LW_INT64 : LW_INT32, columns);
    command->multipliers = DRAW_TENSOR(now, LW_INT32, columns, 2);
    const size_t bytes = wide ? 8 : 4;
    int32_t *pairs = data_of(&command->multipliers);
    for (int64_t n = 0; n < columns; n++) {
        const int64_t bias = ((int64_t)draw_below(now, 1 << 20) - (1 << 19)) * (wide ? 1 << 14 : 1);
        memcpy((uint8_t *)data_of(&command->bias) + (size_t)n * bytes, &bias, bytes);
        pairs[2 * n] = (1 << 30) + (int32_t)draw_below(now, 1 << 30);
        pairs[2 * n + 1] = wide ? -18 : -11;
    }
    lw_set_scale(&command->output, 1, 0);
}

static void test_product(trial *now, uint32_t dtype, int64_t m, int64_t k, int64_t n, bool wide) {
    const lw_tensor input = DRAW_TENSOR(now, LW_INT16, m, k);
    const lw_tensor weights = DRAW_TENSOR(now, dtype, k, n);
    const lw_tensor output = DRAW_TENSOR(now, LW_INT16, m, n);
    lw_gemm_command command = lw_make_gemm(&input, &weights, NULL, &output);
    add_stage(now, &command, n, wide);
    run_and_hash(now, &command, sizeof command, &output);
    if (dtype != LW_INT8)
        return;
    pack_weights(now, &command, sizeof command, &command.weights);
    run_and_hash(now, &command, sizeof command, &output);
}

/* 3 x 3 at stride 2, from 7 x 13 pixels to 4 x 7, and back. */
static void test_windows(trial *now, uint32_t groups, int64_t channels) {
    const lw_tensor input = DRAW_TENSOR(now, LW_INT16, 1, 7, 13, channels);
    const lw_tensor weights = DRAW_TENSOR(now, LW_INT8, channels, 3, 3, channels / groups);
    const lw_tensor output = DRAW_TENSOR(now, LW_INT16, 1, 4, 7, channels);
    union {
        lw_gemm_command start;
        lw_transposed_conv_command back;
    } block = {.back.conv = lw_make_conv(&input, &weights, NULL, &output)};
    lw_conv_command *conv = &block.back.conv;
    add_stage(now, &block.start, channels, false);
    conv->groups = groups;
    for (int axis = 0; axis < 2; axis++) {
        conv->stride[axis] = 2;
        conv->pad_before[axis] = conv->pad_after[axis] = 1;
    }
    run_and_hash(now, conv, sizeof *conv, &output);
    conv->header.op_type = LW_OP_TRANSPOSED_CONV;
    conv->input = output;
    conv->output = input;
    lw_set_scale(&conv->output, 1, 5);
    run_and_hash(now, &block, sizeof block.back, &input);
}

void test_int16_layers(trial *now) {
    test_product(now, LW_INT8, 1, 70, 149, false);
    test_product(now, LW_INT8, 15, 300, 39, false);
    test_product(now, LW_INT8, 9, 520, 13, true);
    test_product(now, LW_INT16, 5, 33, 7, true);
    test_windows(now, 1, 19);
    test_windows(now, 21, 21);
    test_windows(now, 3, 12);
}
