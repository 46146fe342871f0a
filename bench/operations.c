/* Elementwise commands, pools and softmax, on shapes from real networks, and the views that stand in for
 * others. */
#include "bench/operations.h"

#include <string.h>

typedef struct shape {
    const char *name;
    int64_t sizes[4];
    int64_t
        more[4]; /* A second input's sizes if they differ; or a pool's window, stride, padding and order. */
} shape;

#define SHAPES(...) ((const shape[]){__VA_ARGS__, {.name = NULL}})
#define PLAIN(label, ...)                                                                                    \
    {                                                                                                        \
        .name = label, .sizes = { __VA_ARGS__ }                                                              \
    }

static const shape *const images =
    SHAPES(PLAIN("7x7x64", 1, 7, 7, 64), PLAIN("14x14x256", 1, 14, 14, 256), PLAIN("56x56x64", 1, 56, 56, 64),
           PLAIN("160x160x64", 1, 160, 160, 64));
static const shape *const pairs =
    SHAPES(PLAIN("7x7x160", 1, 7, 7, 160), PLAIN("14x14x256", 1, 14, 14, 256),
           PLAIN("56x56x256", 1, 56, 56, 256), {"28x28x240-by-channel", {1, 28, 28, 240}, {1, 1, 1, 240}},
           {"56x56x16-by-channel", {1, 56, 56, 16}, {1, 1, 1, 16}},
           {"240x28x28-by-plane", {1, 240, 28, 28}, {1, 240, 1, 1}},
           {"160x160x3-by-channel", {1, 160, 160, 3}, {1, 1, 1, 3}},
           {"56x56x24-by-pixel", {1, 56, 56, 24}, {1, 56, 56, 1}});
static const shape *const windows = SHAPES(
    {"112x112x64-3s2", {1, 112, 112, 64}, {3, 2, 1}}, {"56x56x128-2s2", {1, 56, 56, 128}, {2, 2, 0}},
    {"20x20x256-5s1", {1, 20, 20, 256}, {5, 1, 2}}, {"112x112x24-3s2", {1, 112, 112, 24}, {3, 2, 1}},
    {"14x14x16-2s2", {1, 14, 14, 16}, {2, 2, 0}}, {"nchw-64x112x112-3s2", {1, 64, 112, 112}, {3, 2, 1, 1}},
    {"nchw-1x224x224-2s2", {1, 1, 224, 224}, {2, 2, 0, 1}}, {"224x224x3-2s2", {1, 224, 224, 3}, {2, 2, 0}});
static const shape *const globals =
    SHAPES(PLAIN("8x8x64", 1, 8, 8, 64), PLAIN("7x7x2048", 1, 7, 7, 2048), PLAIN("56x56x72", 1, 56, 56, 72),
           {"nchw-512x7x7", {1, 512, 7, 7}, {0, 0, 0, 1}}, {"nchw-72x56x56", {1, 72, 56, 56}, {0, 0, 0, 1}},
           PLAIN("224x224x1", 1, 224, 224, 1), {"nchw-1x224x224", {1, 1, 224, 224}, {0, 0, 0, 1}},
           PLAIN("112x112x3", 1, 112, 112, 3), PLAIN("56x56x16", 1, 56, 56, 16),
           {"nchw-960x4x4", {1, 960, 4, 4}, {0, 0, 0, 1}});
static const shape *const rows =
    SHAPES(PLAIN("1x1000", 1, 1, 1, 1000), PLAIN("1917x21", 1, 1, 1917, 21),
           PLAIN("12x128x128", 1, 12, 128, 128), PLAIN("1x32000", 1, 1, 1, 32000),
           PLAIN("4420x2", 1, 1, 4420, 2), PLAIN("4420x5", 1, 1, 4420, 5), PLAIN("2000x12", 1, 1, 2000, 12));
static const shape *const tokens = SHAPES(PLAIN("1x4096", 1, 1, 1, 4096), PLAIN("128x768", 1, 1, 128, 768),
                                          PLAIN("384x3072", 1, 1, 384, 3072));

typedef struct family {
    const char *name, *onnx_operator; /* NULL: ONNX Runtime has no such arithmetic. */
    const shape *const *shapes;
    uint32_t op_type, function, dtype;
    uint32_t variant; /* Fixed point; or for a dynamic quantization, per row. */
} family;

static const family families[] = {
    {"add", "QLinearAdd", &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_UINT8, 0},
    {"multiply", "QLinearMul", &pairs, LW_OP_BINARY, LW_BINARY_MULTIPLY, LW_UINT8, 0},
    {"add-fixed", NULL, &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_INT8, 1},
    {"max-pool", "MaxPool", &windows, LW_OP_POOL, LW_POOL_MAX, LW_UINT8, 0},
    {"average-pool", "QLinearAveragePool", &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_UINT8, 0},
    {"average-pool-fixed", NULL, &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_INT8, 1},
    {"global-pool", "QLinearGlobalAveragePool", &globals, LW_OP_POOL, LW_POOL_AVERAGE, LW_UINT8, 0},
    {"table", "QLinearSigmoid", &images, LW_OP_ACTIVATION, LW_FUNCTION_TABLE, LW_UINT8, 0},
    {"sigmoid", "Sigmoid", &images, LW_OP_ACTIVATION, LW_FUNCTION_SIGMOID, LW_FP32, 0},
    {"tanh", "Tanh", &images, LW_OP_ACTIVATION, LW_FUNCTION_TANH, LW_FP32, 0},
    {"silu", "QuickGelu", &images, LW_OP_ACTIVATION, LW_FUNCTION_SILU, LW_FP32, 0},
    {"gelu", "Gelu", &images, LW_OP_ACTIVATION, LW_FUNCTION_GELU, LW_FP32, 0},
    {"hard-swish", "HardSwish", &images, LW_OP_ACTIVATION, LW_FUNCTION_HARD_SWISH, LW_FP32, 0},
    {"softmax", "Softmax", &rows, LW_OP_SOFTMAX, 0, LW_FP32, 0},
    {"softmax-fixed", "QLinearSoftmax", &rows, LW_OP_SOFTMAX, 0, LW_UINT8, 0},
    {"add-int16", NULL, &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_INT16, 1},
    {"multiply-int16", NULL, &pairs, LW_OP_BINARY, LW_BINARY_MULTIPLY, LW_INT16, 1},
    {"average-pool-int16", NULL, &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_INT16, 1},
    {"tanh-int16", NULL, &images, LW_OP_ACTIVATION, LW_FUNCTION_TANH, LW_INT16, 0},
    {"softmax-int16", NULL, &rows, LW_OP_SOFTMAX, 0, LW_INT16, 0},
    {"mean", NULL, &globals, LW_OP_REDUCE, LW_REDUCE_MEAN, LW_INT8, 0},
    {"dynamic-quantize", "DynamicQuantizeLinear", &tokens, LW_OP_DYNAMIC_QUANTIZE, 0, LW_FP32, 0},
    {"dynamic-quantize-rows", NULL, &tokens, LW_OP_DYNAMIC_QUANTIZE, 0, LW_FP32, 1},
};

typedef union any_command {
    lw_binary_command binary;
    lw_pool_command pool;
    lw_activation_command activation;
    lw_softmax_command softmax;
    lw_dynamic_quantize_command dynamic_quantize;
    lw_reduce_command reduce;
} any_command;

#define INPUT_SCALE 0.047F

static bench_operation_fn peers;

void bench_set_operation_peers(bench_operation_fn add_peers) {
    peers = add_peers;
}

/* Uniform integers, or floats from -4 to 4. The scale and the offset are those for uint8. */
static lw_tensor make_operand(bench_operand *made, uint32_t dtype, const int64_t *sizes, float scale,
                              int32_t offset) {
    static uint64_t seed;
    const size_t count = (size_t)(sizes[0] * sizes[1] * sizes[2] * sizes[3]);
    *made = (bench_operand){.data = bench_alloc(count * lw_dtype_bytes(dtype)),
                            .dtype = dtype,
                            .scale = dtype == LW_INT16 ? scale / 128 : scale,
                            .zero_point = dtype == LW_INT16  ? 0
                                          : dtype == LW_INT8 ? offset - 128
                                                             : offset};
    memcpy(made->sizes, sizes, sizeof made->sizes);
    for (size_t i = 0; i < count; i++) {
        if (dtype == LW_FP32)
            ((float *)made->data)[i] = (float)(bench_random(&seed) >> 40) * 0x1p-21F - 4;
        else if (dtype == LW_INT16)
            ((uint16_t *)made->data)[i] = (uint16_t)bench_random(&seed);
        else
            ((uint8_t *)made->data)[i] = (uint8_t)bench_random(&seed);
    }
    lw_tensor tensor = lw_dense(dtype, made->data, 4, sizes);
    if (dtype != LW_FP32)
        lw_set_scale(&tensor, made->scale, made->zero_point);
    return tensor;
}

static lw_pool_command make_pool(const family *kind, const shape *size, lw_tensor input,
                                 bench_operation *job) {
    const uint32_t window = (uint32_t)size->more[0], stride = (uint32_t)size->more[1],
                   pad = (uint32_t)size->more[2];
    const bool channels_first = size->more[3];
    int64_t sizes[4];
    memcpy(sizes, size->sizes, sizeof sizes);
    for (int axis = 1 + channels_first; axis < 3 + channels_first; axis++)
        sizes[axis] = window ? (sizes[axis] + 2 * size->more[2] - window) / stride + 1 : 1;
    lw_tensor output = make_operand(&job->output, kind->dtype, sizes, INPUT_SCALE, 120);
    lw_set_axes(&input, channels_first ? "NCHW" : "NHWC");
    lw_set_axes(&output, channels_first ? "NCHW" : "NHWC");
    job->window = (int32_t)window, job->stride = (int32_t)stride, job->pad = (int32_t)pad;
    job->channels_first = channels_first;
    lw_pool_command command = lw_make_pool(kind->function, &input, &output);
    command.params.requant = kind->variant;
    for (int i = 0; i < 2; i++) {
        command.window[i] = window;
        command.stride[i] = stride;
        command.pad_before[i] = command.pad_after[i] = pad;
    }
    return command;
}

/* The table is made beforehand, as ONNX Runtime's is. */
static lw_activation_command make_activation(uint32_t function, const lw_tensor *input,
                                             const lw_tensor *output) {
    if (function != LW_FUNCTION_TABLE)
        return lw_make_activation(function, input, NULL, output);
    uint8_t *entries = bench_alloc(LW_TABLE_BYTES);
    bench_check(lw_activation_table(LW_FUNCTION_SIGMOID, input, output, entries, &bench_error));
    const lw_tensor table = lw_vector(output->dtype, entries, LW_TABLE_BYTES);
    return lw_make_activation(function, input, &table, output);
}

static void make_command(const family *kind, const shape *size, bench_operation *job, any_command *command) {
    const lw_tensor input = make_operand(&job->input, kind->dtype, size->sizes, INPUT_SCALE, 120);
    if (kind->op_type == LW_OP_POOL) {
        command->pool = make_pool(kind, size, input, job);
    } else if (kind->op_type == LW_OP_REDUCE) {
        const lw_tensor output = make_pool(kind, size, input, job).output;
        command->reduce = lw_make_reduce(kind->function, &input, job->channels_first ? 12 : 6, &output);
    } else if (kind->op_type == LW_OP_BINARY) {
        const lw_tensor other =
            make_operand(&job->other, kind->dtype, size->more[0] ? size->more : size->sizes, 0.031F, 131);
        const lw_tensor output = make_operand(&job->output, kind->dtype, size->sizes, 0.083F, 125);
        command->binary = lw_make_binary(kind->function, &input, &other, &output);
        command->binary.params.requant = kind->variant;
    } else if (kind->op_type == LW_OP_DYNAMIC_QUANTIZE) {
        lw_tensor output = make_operand(&job->output, LW_UINT8, size->sizes, 1, 0);
        const size_t bytes = 4 * (size_t)size->sizes[2];
        (kind->variant ? lw_set_row_scales : lw_set_dynamic_scale)(&output, bench_alloc(bytes),
                                                                   bench_alloc(bytes));
        command->dynamic_quantize = lw_make_dynamic_quantize(&input, &output);
    } else {
        const lw_tensor output = make_operand(&job->output, kind->dtype, size->sizes, 1.0F / 256, 0);
        if (kind->op_type == LW_OP_SOFTMAX)
            command->softmax = lw_make_softmax(&input, &output);
        else
            command->activation = make_activation(kind->function, &input, &output);
    }
}

static double bytes_of(const bench_operand *operand) {
    const int64_t *sizes = operand->sizes;
    return (double)(sizes[0] * sizes[1] * sizes[2] * sizes[3]) * (double)lw_dtype_bytes(operand->dtype);
}

/* To the end of the block itself: a check of the zeros after it would be timed too. */
static size_t block_bytes(uint32_t op_type) {
    static const size_t bytes[] = {sizeof(lw_binary_command), sizeof(lw_pool_command),
                                   sizeof(lw_activation_command), sizeof(lw_softmax_command),
                                   sizeof(lw_dynamic_quantize_command)};
    return op_type == LW_OP_REDUCE ? sizeof(lw_reduce_command) : bytes[op_type - LW_OP_BINARY];
}

BENCH_SUITE(operations, "additions, pools, activations, softmax, means and dynamic quantization") {
    for (const family *kind = families; kind < families + BENCH_COUNT(families); kind++) {
        for (const shape *size = *kind->shapes; size->name; size++) {
            const char *item = bench_text("operations/%s/%s", kind->name, size->name);
            if (!bench_wanted(item))
                continue;
            bench_operation job = {.onnx_operator = kind->onnx_operator};
            any_command command;
            make_command(kind, size, &job, &command);
            bench_case test = bench_command(&command, block_bytes(kind->op_type), bench_options.threads);
            test.bytes = bytes_of(&job.input) + bytes_of(&job.other) + bytes_of(&job.output);
            bench_add(item, "lanewise", &test);
            if (peers && kind->onnx_operator) {
                test.run(test.state);
                peers(item, &job, test.bytes);
            }
        }
    }
}
