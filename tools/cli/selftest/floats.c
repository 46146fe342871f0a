/* The self-test's float layers: each dtype of weights, plain and packed, with each step of the epilogue. */
#include "trial.h"

static const uint32_t dtypes[] = {LW_FP32, LW_BF16, LW_FP16};

/* Keeps each value's sign and fraction, and brings its magnitude below 2. The least FP16 are denormal. */
static lw_tensor tamed(lw_tensor tensor) {
    const size_t bytes = lw_dtype_bytes(tensor.dtype);
    uint8_t *values = data_of(&tensor);
    for (size_t top = bytes - 1; top < tensor.storage.nbytes; top += bytes)
        values[top] = (uint8_t)((values[top] & 0xbf) | (tensor.dtype == LW_FP16 ? 0 : 0x3c));
    return tensor;
}

static lw_fusion draw_fusion(trial *now, const lw_tensor *output, uint32_t function) {
    return (lw_fusion){
        .residual = tamed(draw_tensor(now, output->dtype, output->logical.rank, output->logical.sizes)),
        .sum_params = {0, LW_ACTIVATION_CLAMP, -1.5F, 2},
        .function = function};
}

static void test_products(trial *now, uint32_t dtype, uint32_t other) {
    static const int64_t sizes[][3] = {{1, 70, 149}, {3, 33, 64}, {13, 140, 87}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const lw_tensor input = tamed(DRAW_TENSOR(now, i ? LW_FP32 : other, sizes[i][0], sizes[i][1]));
        const lw_tensor weights = tamed(DRAW_TENSOR(now, dtype, sizes[i][1], sizes[i][2]));
        const lw_tensor bias = tamed(DRAW_TENSOR(now, other, sizes[i][2]));
        const lw_tensor output = DRAW_TENSOR(now, i == 1 ? other : LW_FP32, sizes[i][0], sizes[i][2]);
        lw_fused_gemm_command command = {.gemm = lw_make_gemm(&input, &weights, &bias, &output)};
        run_and_hash(now, &command, sizeof command, &output);
        pack_weights(now, &command, sizeof command, &command.gemm.weights);
        command.fusion = draw_fusion(now, &output, i ? 0 : LW_FUNCTION_HARD_SWISH);
        run_and_hash(now, &command, sizeof command, &output);
    }
}

/* 3 x 3 at stride 2, from 7 x 9 pixels to 4 x 5, and back. */
static void test_windows(trial *now, uint32_t dtype, uint32_t groups, int64_t channels) {
    const lw_tensor input = tamed(DRAW_TENSOR(now, dtype, 1, 7, 9, channels));
    const lw_tensor weights = tamed(DRAW_TENSOR(now, dtype, channels, 3, 3, channels / groups));
    const lw_tensor output = DRAW_TENSOR(now, LW_FP32, 1, 4, 5, channels);
    lw_transposed_conv_command back = {.conv = lw_make_conv(&input, &weights, NULL, &output)};
    lw_conv_command *conv = &back.conv;
    conv->groups = groups;
    for (int axis = 0; axis < 2; axis++) {
        conv->stride[axis] = 2;
        conv->pad_before[axis] = conv->pad_after[axis] = 1;
    }
    run_and_hash(now, conv, sizeof *conv, &output);
    conv->header.op_type = LW_OP_TRANSPOSED_CONV;
    conv->input = output;
    conv->output = input;
    conv->activation = LW_ACTIVATION_CLAMP;
    conv->max = 6;
    pack_weights(now, &back, sizeof back, &conv->weights);
    run_and_hash(now, &back, sizeof back, &input);
}

void test_float_layers(trial *now) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        test_products(now, dtypes[i], dtypes[(i + 1) % COUNT_OF(dtypes)]);
        test_windows(now, dtypes[i], 1, 19);
        test_windows(now, dtypes[i], 21, 21);
        test_windows(now, dtypes[i], 6, 12);
    }
}
