/* What makes a GEMM or convolution bad. */
#include "tests/abi/commands/sample.h"

#include <math.h>

#define RESET reset_gemm

static lw_conv_command *const command = &s.command;

/* Dense, in the same memory, and with the same scale if it is per tensor. */
static void reshape(lw_tensor *tensor, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    const lw_tensor old = *tensor;
    *tensor = lw_dense(dtype, NULL, rank, sizes);
    tensor->storage.addr = old.storage.addr;
    if (old.quant.scheme == LW_QUANT_PER_TENSOR)
        tensor->quant = old.quant;
}

#define RESHAPE(tensor, type, ...)                                                                           \
    reshape(&command->tensor, type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                      \
            (int64_t[]){__VA_ARGS__})

static void clamp(float min, float max) {
    command->activation = LW_ACTIVATION_CLAMP;
    command->min = min;
    command->max = max;
}

Test(gemm, dtypes) {
    REFUSED("gemm: input.dtype is uint16, but must be int8, uint8, int16 or a float",
            RESHAPE(input, LW_UINT16, 2, 3));
    REFUSED("weights.dtype is fp32, but must be int8 or uint8", RESHAPE(weights, LW_FP32, 3, 4));
    REFUSED("output.dtype is uint16, but must be", RESHAPE(output, LW_UINT16, 2, 4));
    REFUSED("output.dtype is fp64", set_plain_output(LW_FP64));
    REFUSED("bias.dtype is fp32, but must be int32, or fp32 with a float output",
            command->bias.dtype = LW_FP32);
    REFUSED("bias.dtype is fp32", command->bias.dtype = LW_FP32, set_plain_output(LW_INT32));
    REFUSED("bias.dtype is bf16", command->bias.dtype = LW_BF16, set_plain_output(LW_BF16));
}

Test(gemm, shapes) {
    REFUSED("input.rank is 1, but", RESHAPE(input, LW_UINT8, 3));
    REFUSED("weights.rank is 3, but must be 2", RESHAPE(weights, LW_INT8, 1, 3, 4));
    REFUSED("output.rank is 3, but the input's is 2", RESHAPE(output, LW_UINT8, 1, 2, 4));
    REFUSED("weights.sizes[0] is 5, but", RESHAPE(weights, LW_INT8, 5, 4));
    REFUSED("output.sizes[0] is 3, but", RESHAPE(output, LW_UINT8, 3, 4));
    REFUSED("output.sizes[1] is 5, but", RESHAPE(output, LW_UINT8, 2, 5));
    REFUSED("weights.sizes[0] is 1, but", RESHAPE(input, LW_UINT8, 2, 2, 3),
            RESHAPE(weights, LW_INT8, 1, 3, 4), RESHAPE(output, LW_UINT8, 2, 2, 4));
    REFUSED("bias.rank is 2, but must be 1", RESHAPE(bias, LW_INT32, 1, 4));
    REFUSED("bias.sizes[0] is 1, but there are 4 output channels", RESHAPE(bias, LW_INT32, 1));
}

Test(gemm, quantization) {
    const float *scales = s.data.scales;
    REFUSED("input.quant.quant_axis is 1", lw_set_axis_scales(&command->input, 1, scales, NULL));
    REFUSED("weights.quant.quant_axis is 0", lw_set_axis_scales(&command->weights, 0, scales, NULL));
    REFUSED("weights.quant.scheme is 128", lw_set_row_scales(&command->weights, scales, NULL));
    REFUSED("output.quant.scheme is 2", lw_set_axis_scales(&command->output, 1, scales, NULL));
    REFUSED("output.quant.scheme is 0, but an output of uint8 must be quantized", set_plain_output(LW_UINT8));
    REFUSED("output.quant.scheme is 1, but an output of int32 must be plain",
            RESHAPE(output, LW_INT32, 2, 4));
}

Test(gemm, a_scale_product_in_use_must_be_finite) {
    REFUSED_ON_EXECUTION("is not finite", command->input.quant.scale = s.data.scales[2] = 1e20F);
    REFUSED_ON_EXECUTION("is not finite", s.data.scales[3] = 1e20F, command->output.quant.scale = 1e-20F);
    REFUSED_ON_EXECUTION("is not finite", command->weights.flags = LW_INVERSE_SCALE,
                         s.data.scales[1] = 1e-40F);
    REFUSED_ON_EXECUTION("is not finite", command->input.quant.scale = s.data.scales[0] = 1e20F,
                         set_plain_output(LW_FP32));
    ACCEPTED(command->input.quant.scale = s.data.scales[0] = 1e20F, set_plain_output(LW_INT32));
    ACCEPTED(reset_fixed_point(), command->input.quant.scale = s.data.scales[0] = 1e20F);
}

Test(gemm, clamp) {
    REFUSED("activation is 2, but must be 0 (none) or 1 (clamp)", command->activation = 2);
    REFUSED("min is 2 and max is 1", clamp(2, 1));
    REFUSED("min is nan", clamp(NAN, 1));
    REFUSED("max is nan", clamp(0, NAN), set_plain_output(LW_FP32));
    REFUSED("min is 0.5, but must be whole or infinite", clamp(0.5F, 1));
    REFUSED("max is 300.5, but must be whole or infinite", clamp(0, 300.5F));
    ACCEPTED(clamp(0.5F, 0.5F), set_plain_output(LW_FP16));
    ACCEPTED(command->min = NAN);
}

#undef RESET
#define RESET reset_fixed_point

Test(gemm, multipliers) {
    REFUSED("requant is 3, but must be", command->requant = 3);
    REFUSED("with requant 0 (float) the tensor must be absent", command->requant = LW_REQUANT_FLOAT);
    REFUSED("multipliers.dtype is 0 (absent)", command->multipliers.dtype = LW_ABSENT);
    REFUSED("multipliers.dtype is fp32", command->multipliers.dtype = LW_FP32);
    REFUSED("multipliers.rank is 1", RESHAPE(multipliers, LW_INT32, 2));
    REFUSED("multipliers.sizes are [2, 2], but must be [4, 2] or [1, 2]",
            RESHAPE(multipliers, LW_INT32, 2, 2));
    REFUSED("multipliers.sizes are [4, 1]", RESHAPE(multipliers, LW_INT32, 4, 1));
    REFUSED("output.dtype is int32, which is not quantized", set_plain_output(LW_INT32));
    REFUSED_ON_EXECUTION("multipliers[3] is (-1, 0)", s.data.multipliers[3][0] = -1);
    REFUSED_ON_EXECUTION("multipliers[0] is (1073741824, 31)", s.data.multipliers[0][1] = 31);
    REFUSED_ON_EXECUTION("multipliers[2] is (1073741824, -32)", s.data.multipliers[2][1] = -32);
}

#undef RESET
#define RESET reset_conv

Test(conv, shapes) {
    ACCEPTED((void)0);
    REFUSED("conv: weights.sizes[3] is 3, but the input has 6 channels in 1 group",
            RESHAPE(weights, LW_INT8, 4, 3, 3, 3));
    REFUSED("weights.sizes[3] is 6, but the input has 6 channels in 2 groups", command->groups = 2);
    REFUSED("groups is 3, but must divide", command->groups = 3, RESHAPE(weights, LW_INT8, 4, 3, 3, 2));
    REFUSED("groups is 4294967295", command->groups = UINT32_MAX);
    REFUSED("input.rank is 2", RESHAPE(input, LW_UINT8, 5, 6));
    REFUSED("input.rank is 6", RESHAPE(input, LW_UINT8, 1, 1, 1, 5, 5, 6));
    REFUSED("weights.rank is 3, but the input's is 4", RESHAPE(weights, LW_INT8, 4, 3, 6));
    REFUSED("output.rank is 3", RESHAPE(output, LW_UINT8, 3, 3, 4));
    REFUSED("weights.sizes[1] is 0, but a kernel size is at least 1", RESHAPE(weights, LW_INT8, 4, 0, 3, 6));
    REFUSED("output.sizes[0] is 2, but the input's batch size is 1", RESHAPE(output, LW_UINT8, 2, 3, 3, 4));
    REFUSED("output.sizes[3] is 5, but the weights have 4", RESHAPE(output, LW_UINT8, 1, 3, 3, 5));
}

Test(conv, windows) {
    REFUSED("output.sizes[2] is 3, but an input of 5 with padding 0 and 0, kernel 3, dilation 1 and stride 2 "
            "gives 2",
            command->stride[1] = 2);
    REFUSED("gives 4", command->pad_after[0] = 1);
    REFUSED("gives 8589934593", command->pad_before[0] = command->pad_after[0] = UINT32_MAX);
    REFUSED("output.sizes[1] is 3", command->dilation[0] = UINT32_MAX);
    /* Rounding toward zero would give 1 here, for a window that does not fit. */
    REFUSED("output.sizes[1] is 1", command->dilation[0] = 3, command->stride[0] = 4,
            RESHAPE(output, LW_UINT8, 1, 1, 3, 4));
    REFUSED("reserved is not zero", command->reserved = 1);
}

Test(conv, tags_and_quantization) {
    REFUSED("weights.sizes[3] is 6, but the input has 5 channels", lw_set_axes(&command->input, "NCHW"));
    REFUSED("input.axis_semantics tags every axis, but none as C", lw_set_axes(&command->input, "NDHW"));
    REFUSED("input must be quantized per tensor",
            lw_set_axis_scales(&command->input, 3, s.data.scales, NULL));
    REFUSED("weights.quant.quant_axis is 3", lw_set_axis_scales(&command->weights, 3, s.data.scales, NULL));
    ACCEPTED(lw_set_axes(&command->input, "NCHH"));
}

static lw_status query_product(int64_t matrices, int64_t n, lw_error *error) {
    const lw_tensor x = lw_dense(LW_INT8, NULL, 3, (int64_t[]){matrices, 1, 4});
    const lw_tensor w = lw_dense(LW_INT8, NULL, 3, (int64_t[]){matrices, 4, n});
    const lw_tensor y = lw_dense(LW_INT32, NULL, 3, (int64_t[]){matrices, 1, n});
    const lw_gemm_command product = lw_make_gemm(&x, &w, NULL, &y);
    return lw_query(NULL, &product, sizeof product, NULL, error);
}

Test(gemm, columns_and_matrices_have_limits) {
    const int64_t most = 1 << 30;
    lw_error error;
    cr_expect_eq(query_product(1, most, NULL), LW_OK);
    cr_expect_eq(query_product(most, 1, NULL), LW_OK);
    EXPECT_FAILURE(query_product(1, most + 1, &error), error, LW_UNSUPPORTED, "2^30 output channels");
    EXPECT_FAILURE(query_product(most + 1, 1, &error), error, LW_UNSUPPORTED, "1073741825 matrices");
}
