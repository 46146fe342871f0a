/* The self-test's GEMMs and convolutions: every shape with every output stage, plain or packed. */
#include "trial.h"

#include <string.h>

typedef struct stage {
    uint32_t dtype, requant, bias;
    bool clamps, per_row, shifts_left;
} stage;

static const stage stages[] = {
    {.dtype = LW_UINT8, .bias = LW_INT32},
    {.dtype = LW_INT8, .bias = LW_INT32, .clamps = true},
    {.dtype = LW_INT8, .per_row = true},
    {.dtype = LW_INT16, .bias = LW_INT32},
    {.dtype = LW_INT32, .bias = LW_INT32},
    {.dtype = LW_FP32, .bias = LW_FP32, .per_row = true},
    {.dtype = LW_BF16, .bias = LW_INT32, .clamps = true},
    {.dtype = LW_FP16, .bias = LW_FP32},
    {.dtype = LW_INT8, .requant = LW_REQUANT_DOUBLE_ROUND, .bias = LW_INT32, .clamps = true},
    {.dtype = LW_INT16, .requant = LW_REQUANT_DOUBLE_ROUND, .shifts_left = true},
    {.dtype = LW_UINT8, .requant = LW_REQUANT_SINGLE_ROUND, .bias = LW_INT32},
    {.dtype = LW_INT16, .requant = LW_REQUANT_SINGLE_ROUND, .shifts_left = true},
};

typedef struct conv_shape {
    int64_t height, width, channels, filters;
    uint32_t groups, kernel, stride, dilation;
} conv_shape;

static uint32_t draw_byte_dtype(trial *now) {
    return draw_below(now, 2) ? LW_INT8 : LW_UINT8;
}

static int32_t middle_of(const lw_tensor *bytes) {
    return bytes->dtype == LW_UINT8 ? 128 : 0;
}

/* For each row, or each index of an axis; with zero points within `spread` of the middle. */
static void draw_scales(trial *now, lw_tensor *tensor, int axis, int64_t count, uint32_t spread) {
    float *scales = take_memory(now, (uint64_t)count * sizeof *scales);
    int32_t *zero_points = take_memory(now, (uint64_t)count * sizeof *zero_points);
    for (int64_t i = 0; i < count; i++) {
        scales[i] = draw_scale(now, -6);
        zero_points[i] = middle_of(tensor) + (int32_t)draw_below(now, 2 * spread + 1) - (int32_t)spread;
    }
    if (axis < 0)
        lw_set_row_scales(tensor, scales, zero_points);
    else
        lw_set_axis_scales(tensor, (uint32_t)axis, scales, zero_points);
}

/* With an INT32 output, some are large enough to saturate. */
static lw_tensor draw_bias(trial *now, const stage *kind, int64_t columns) {
    if (kind->bias == LW_ABSENT)
        return (lw_tensor){0};
    const lw_tensor bias = DRAW_TENSOR(now, kind->bias, columns);
    int32_t *values = data_of(&bias);
    if (kind->bias == LW_FP32)
        draw_eighths(now, bias);
    for (int64_t i = 0; kind->bias == LW_INT32 && i < columns; i++)
        values[i] =
            kind->dtype == LW_INT32 ? values[i] | 0x7fff0000 * (int32_t)(i % 2) : values[i] % (1 << 15);
    return bias;
}

static lw_tensor draw_multipliers(trial *now, const stage *kind, int64_t columns) {
    const lw_tensor multipliers = DRAW_TENSOR(now, LW_INT32, columns, 2);
    int32_t *pairs = data_of(&multipliers);
    for (int64_t i = 0; i < columns; i++) {
        pairs[2 * i] = (int32_t)draw_below(now, 1U << 31);
        pairs[2 * i + 1] = (int32_t)draw_below(now, kind->shifts_left ? 14 : 4) - 11;
    }
    return multipliers;
}

/* Completes a command that has its input, weights and output. A GEMM's fields are a convolution's first. */
static lw_gemm_command draw_stage(trial *now, lw_gemm_command layer, const stage *kind, int column_axis) {
    const int64_t columns = layer.weights.logical.sizes[column_axis];
    draw_quantization(now, &layer.input, -6);
    if (kind->per_row && layer.header.op_type == LW_OP_GEMM)
        draw_scales(now, &layer.input, -1, layer.input.logical.sizes[0], 100);
    draw_scales(now, &layer.weights, column_axis, columns, draw_below(now, 3) ? 0 : 9);
    if (kind->dtype == LW_INT16)
        lw_set_scale(&layer.output, draw_scale(now, -8), -77);
    else if (lw_dtype_bytes(kind->dtype) == 1)
        lw_set_scale(&layer.output, draw_scale(now, -1), middle_of(&layer.output) + 5);
    layer.bias = draw_bias(now, kind, columns);
    layer.requant = kind->requant;
    if (kind->requant != LW_REQUANT_FLOAT)
        layer.multipliers = draw_multipliers(now, kind, columns);
    if (kind->clamps) {
        layer.activation = LW_ACTIVATION_CLAMP;
        layer.min = -20;
        layer.max = 100;
    }
    return layer;
}

static void run_layer(trial *now, const void *block, size_t bytes, lw_tensor *weights,
                      const lw_tensor *output, bool packs) {
    if (packs)
        pack_weights(now, block, bytes, weights);
    run_and_hash(now, block, bytes, output);
}

/* `layer` is the GEMM or CONV command within the block. */
#define RUN_LAYER(now, block, layer, packs)                                                                  \
    run_layer(now, &(block), sizeof(block), &(layer).weights, &(layer).output, packs)

static lw_gemm_command draw_gemm(trial *now, const int64_t sizes[3], const stage *kind) {
    const int64_t m = sizes[0], n = sizes[1], k = sizes[2];
    const uint32_t input_dtype = draw_byte_dtype(now), weights_dtype = draw_byte_dtype(now);
    const lw_tensor input = DRAW_TENSOR(now, input_dtype, m, k), output = DRAW_TENSOR(now, kind->dtype, m, n);
    lw_tensor weights = DRAW_TENSOR(now, weights_dtype, k, n);
    if (draw_below(now, 2))
        weights =
            lw_strided(weights_dtype, data_of(&weights), 2, weights.logical.sizes, (const int64_t[]){1, k});
    return draw_stage(now, lw_make_gemm(&input, &weights, NULL, &output), kind, 1);
}

void test_gemm(trial *now) {
    static const int64_t shapes[][3] = {{1, 83, 70}, {2, 33, 257}, {5, 16, 3}, {13, 131, 48}, {39, 22, 93}};
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            lw_gemm_command command = draw_gemm(now, shapes[shape], &stages[i]);
            RUN_LAYER(now, command, command, (shape + i) % 2);
        }
    }
}

/* Few of the weights are large, as after training, so that packing for AVX2 adds an appendix. */
void test_peaked_weights(trial *now) {
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        const lw_tensor input = DRAW_TENSOR(now, LW_UINT8, 25, 204),
                        weights = DRAW_TENSOR(now, LW_INT8, 204, 40),
                        output = DRAW_TENSOR(now, stages[i].dtype, 25, 40);
        int8_t *values = data_of(&weights);
        for (size_t at = 0; at < weights.storage.nbytes; at++)
            values[at] = (int8_t)(values[at] / (draw_below(now, 20) ? 8 : 1));
        lw_gemm_command command =
            draw_stage(now, lw_make_gemm(&input, &weights, NULL, &output), &stages[i], 1);
        RUN_LAYER(now, command, command, true);
    }
}

/* The kernel is odd and padded by half. A transposed convolution has stride - 1 of output padding. */
static int64_t output_size(int64_t size, const conv_shape *shape, bool transposed) {
    return transposed ? size * shape->stride : (size - 1) / shape->stride + 1;
}

static lw_conv_command draw_conv(trial *now, const conv_shape *shape, const stage *kind, bool transposed) {
    const uint32_t input_dtype = draw_byte_dtype(now), weights_dtype = draw_byte_dtype(now);
    const lw_tensor input = DRAW_TENSOR(now, input_dtype, 1, shape->height, shape->width, shape->channels);
    const lw_tensor weights = DRAW_TENSOR(now, weights_dtype, shape->filters, shape->kernel, shape->kernel,
                                          shape->channels / shape->groups);
    const lw_tensor output = DRAW_TENSOR(now, kind->dtype, 1, output_size(shape->height, shape, transposed),
                                         output_size(shape->width, shape, transposed), shape->filters);
    lw_conv_command command = lw_make_conv(&input, &weights, NULL, &output);
    lw_gemm_command common;
    memcpy(&common, &command, sizeof common);
    common = draw_stage(now, common, kind, 0);
    memcpy(&command, &common, sizeof common);
    command.groups = shape->groups;
    for (int axis = 0; axis < 2; axis++) {
        command.stride[axis] = shape->stride;
        command.dilation[axis] = shape->dilation;
        command.pad_before[axis] = command.pad_after[axis] = shape->kernel / 2 * shape->dilation;
    }
    return command;
}

static void run_convs(trial *now, const conv_shape *shapes, size_t count) {
    for (size_t shape = 0; shape < count; shape++) {
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            lw_conv_command command = draw_conv(now, &shapes[shape], &stages[i], false);
            RUN_LAYER(now, command, command, (shape + i) % 2);
        }
    }
}

/* A first layer, a pointwise one, wide groups, and one that suits Winograd's method. */
void test_convolution(trial *now) {
    static const conv_shape shapes[] = {{11, 13, 3, 24, 1, 5, 2, 1},
                                        {5, 7, 40, 19, 1, 1, 1, 1},
                                        {5, 6, 28, 34, 2, 3, 2, 2},
                                        {8, 12, 32, 16, 1, 3, 1, 1}};
    run_convs(now, shapes, COUNT_OF(shapes));
}

/* Then a channel multiplier, and narrow groups. */
void test_depthwise(trial *now) {
    static const conv_shape shapes[] = {{5, 11, 37, 37, 37, 3, 1, 1},
                                        {7, 13, 24, 24, 24, 3, 2, 1},
                                        {6, 9, 18, 18, 18, 5, 1, 2},
                                        {4, 5, 7, 21, 7, 3, 1, 1},
                                        {4, 7, 30, 20, 5, 3, 1, 1}};
    run_convs(now, shapes, COUNT_OF(shapes));
}

void test_transposed(trial *now) {
    static const conv_shape shapes[] = {{3, 5, 9, 19, 1, 3, 2, 1}, {4, 3, 8, 10, 2, 5, 3, 2}};
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        const uint32_t padding = shapes[shape].stride - 1;
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            lw_transposed_conv_command block = {.conv = draw_conv(now, &shapes[shape], &stages[i], true),
                                                .output_padding = {padding, padding}};
            block.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
            RUN_LAYER(now, block, block.conv, (shape + i) % 2);
        }
    }
}

/* A residual, a table or both, by turns. */
static lw_fusion draw_fusion(trial *now, const lw_tensor *output, size_t turn) {
    lw_fusion fusion = {.result_scale = draw_scale(now, -1), .result_zero_point = middle_of(output) - 3};
    if (turn % 3 != 0)
        fusion.table = DRAW_TENSOR(now, output->dtype, LW_TABLE_BYTES);
    if (turn % 3 == 1)
        return fusion;
    fusion.residual = draw_tensor(now, draw_byte_dtype(now), output->logical.rank, output->logical.sizes);
    draw_quantization(now, &fusion.residual, -3);
    fusion.sum_params.requant = draw_below(now, 2) ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_FLOAT;
    fusion.residual_first = draw_below(now, 2);
    return fusion;
}

/* After a GEMM, a convolution that suits Winograd's method, and a depthwise one. */
void test_fusion(trial *now) {
    static const conv_shape shapes[] = {{8, 12, 32, 16, 1, 3, 1, 1}, {5, 11, 37, 37, 37, 3, 1, 1}};
    size_t turn = 0;
    for (const stage *kind = stages; kind < stages + COUNT_OF(stages); kind++) {
        if (lw_dtype_bytes(kind->dtype) != 1)
            continue;
        lw_fused_gemm_command product = {.gemm = draw_gemm(now, (const int64_t[]){13, 51, 48}, kind)};
        product.fusion = draw_fusion(now, &product.gemm.output, turn++);
        RUN_LAYER(now, product, product.gemm, turn % 2);
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
            lw_fused_conv_command block = {.conv = draw_conv(now, &shapes[shape], kind, false)};
            block.fusion = draw_fusion(now, &block.conv.output, turn + shape);
            RUN_LAYER(now, block, block.conv, turn % 2);
        }
    }
}
