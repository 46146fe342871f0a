/* Elementwise commands, pools and softmax, on shapes from real networks. */
#include "bench/harness/peers.h"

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
    {"add", "com.microsoft.QLinearAdd", &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_UINT8, 0},
    {"multiply", "com.microsoft.QLinearMul", &pairs, LW_OP_BINARY, LW_BINARY_MULTIPLY, LW_UINT8, 0},
    {"add-fixed", NULL, &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_INT8, 1},
    {"max-pool", "MaxPool", &windows, LW_OP_POOL, LW_POOL_MAX, LW_UINT8, 0},
    {"average-pool", "com.microsoft.QLinearAveragePool", &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_UINT8, 0},
    {"average-pool-fixed", NULL, &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_INT8, 1},
    {"global-pool", "com.microsoft.QLinearGlobalAveragePool", &globals, LW_OP_POOL, LW_POOL_AVERAGE, LW_UINT8,
     0},
    {"table", "com.microsoft.QLinearSigmoid", &images, LW_OP_ACTIVATION, LW_FUNCTION_TABLE, LW_UINT8, 0},
    {"sigmoid", "Sigmoid", &images, LW_OP_ACTIVATION, LW_FUNCTION_SIGMOID, LW_FP32, 0},
    {"tanh", "Tanh", &images, LW_OP_ACTIVATION, LW_FUNCTION_TANH, LW_FP32, 0},
    {"silu", "com.microsoft.QuickGelu<alpha = 1.0>", &images, LW_OP_ACTIVATION, LW_FUNCTION_SILU, LW_FP32, 0},
    {"gelu", "Gelu", &images, LW_OP_ACTIVATION, LW_FUNCTION_GELU, LW_FP32, 0},
    {"hard-swish", "HardSwish", &images, LW_OP_ACTIVATION, LW_FUNCTION_HARD_SWISH, LW_FP32, 0},
    {"softmax", "Softmax", &rows, LW_OP_SOFTMAX, 0, LW_FP32, 0},
    {"softmax-fixed", "com.microsoft.QLinearSoftmax<opset = 13>", &rows, LW_OP_SOFTMAX, 0, LW_UINT8, 0},
    {"add-int16", NULL, &pairs, LW_OP_BINARY, LW_BINARY_ADD, LW_INT16, 1},
    {"multiply-int16", NULL, &pairs, LW_OP_BINARY, LW_BINARY_MULTIPLY, LW_INT16, 1},
    {"average-pool-int16", NULL, &windows, LW_OP_POOL, LW_POOL_AVERAGE, LW_INT16, 1},
    {"tanh-int16", NULL, &images, LW_OP_ACTIVATION, LW_FUNCTION_TANH, LW_INT16, 0},
    {"softmax-int16", NULL, &rows, LW_OP_SOFTMAX, 0, LW_INT16, 0},
    {"mean", NULL, &globals, LW_OP_REDUCE, LW_REDUCE_MEAN, LW_INT8, 0},
    {"dynamic-quantize", "DynamicQuantizeLinear", &tokens, LW_OP_DYNAMIC_QUANTIZE, 0, LW_FP32, 0},
    {"dynamic-quantize-rows", NULL, &tokens, LW_OP_DYNAMIC_QUANTIZE, 0, LW_FP32, 1},
};

#define INPUT_SCALE 0.047F

/* Uniform integers, or floats from -4 to 4. The scale and the offset are those for uint8. */
static lw_tensor make_operand(uint32_t dtype, const int64_t *sizes, float scale, int32_t offset) {
    static uint64_t seed;
    const size_t count = (size_t)(sizes[0] * sizes[1] * sizes[2] * sizes[3]);
    void *data = bench_alloc(count * lw_dtype_bytes(dtype));
    for (size_t i = 0; i < count; i++) {
        if (dtype == LW_FP32)
            ((float *)data)[i] = (float)(bench_random(&seed) >> 40) * 0x1p-21F - 4;
        else if (dtype == LW_INT16)
            ((uint16_t *)data)[i] = (uint16_t)bench_random(&seed);
        else
            ((uint8_t *)data)[i] = (uint8_t)bench_random(&seed);
    }
    lw_tensor tensor = lw_dense(dtype, data, 4, sizes);
    if (dtype == LW_INT16)
        lw_set_scale(&tensor, scale / 128, 0);
    else if (dtype != LW_FP32)
        lw_set_scale(&tensor, scale, dtype == LW_INT8 ? offset - 128 : offset);
    return tensor;
}

/* The operands are x, y and, unless its dtype is absent, z. A QLinear operator also takes the quantization of
 * each. */
static void add(const char *item, const void *command, size_t bytes, const char *onnx_operator, lw_tensor x,
                lw_tensor z, lw_tensor y) {
    bench_case test = bench_command(command, bytes, bench_options.threads);
    test.bytes = (double)(x.storage.nbytes + z.storage.nbytes + y.storage.nbytes);
    bench_graph graph = {
        .inputs = {{"x", &x}, {z.dtype ? "z" : NULL, &z}}, .outputs = {{"y", &y}}, .opset = 21};
    const bool is_quantized = onnx_operator && strstr(onnx_operator, "QLinear");
    const char *const names[] = {"xs", "xz", "ys", "yz", "zs", "zz"};
    lw_tensor pairs_of[6];
    for (size_t i = 0; is_quantized && i < (z.dtype ? 6U : 4U); i++) {
        const lw_quant *quant = &(const lw_tensor *[]){&x, &y, &z}[i / 2]->quant;
        void *value = bench_alloc(sizeof(float));
        if (i % 2)
            *(uint8_t *)value = (uint8_t)quant->zero_point;
        else
            *(float *)value = quant->scale;
        pairs_of[i] = lw_dense(i % 2 ? x.dtype : LW_FP32, value, 0, NULL);
        graph.constants[i] = (bench_value){names[i], &pairs_of[i]};
    }
    if (onnx_operator)
        graph.nodes = bench_text("y%s = %s(x%s)", x.dtype == y.dtype ? "" : ", scale, zero", onnx_operator,
                                 !is_quantized ? ""
                                 : z.dtype     ? ", xs, xz, z, zs, zz, ys, yz"
                                               : ", xs, xz, ys, yz");
    bench_add_beside_graph(item, &test, onnx_operator ? &graph : NULL);
}

static void add_pool(const char *item, const family *kind, const shape *size, lw_tensor input) {
    const uint32_t window = (uint32_t)size->more[0], stride = (uint32_t)size->more[1],
                   pad = (uint32_t)size->more[2];
    const bool channels_first = size->more[3], is_max = kind->function == LW_POOL_MAX;
    int64_t sizes[4];
    memcpy(sizes, size->sizes, sizeof sizes);
    for (int axis = 1 + channels_first; axis < 3 + channels_first; axis++)
        sizes[axis] = window ? (sizes[axis] + 2 * size->more[2] - window) / stride + 1 : 1;
    lw_tensor output = make_operand(kind->dtype, sizes, INPUT_SCALE, 120);
    lw_set_axes(&input, channels_first ? "NCHW" : "NHWC");
    lw_set_axes(&output, channels_first ? "NCHW" : "NHWC");
    if (kind->op_type == LW_OP_REDUCE) {
        const lw_reduce_command command =
            lw_make_reduce(kind->function, &input, channels_first ? 12 : 6, &output);
        add(item, &command, sizeof command, NULL, input, (lw_tensor){0}, output);
        return;
    }
    lw_pool_command command = lw_make_pool(kind->function, &input, &output);
    command.params.requant = kind->variant;
    for (int i = 0; i < 2; i++) {
        command.window[i] = window;
        command.stride[i] = stride;
        command.pad_before[i] = command.pad_after[i] = pad;
    }
    const char *name = is_max && !channels_first ? "com.microsoft.NhwcMaxPool" : kind->onnx_operator;
    const char *order = is_max ? "" : bench_text("channels_last = %d%s", !channels_first, window ? ", " : "");
    const char *moves =
        !window ? ""
                : bench_text("kernel_shape = [%u, %u], strides = [%u, %u], pads = [%u, %u, %u, %u]", window,
                             window, stride, stride, pad, pad, pad, pad);
    add(item, &command, sizeof command, name ? bench_text("%s<%s%s>", name, order, moves) : NULL, input,
        (lw_tensor){0}, output);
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

static void add_case(const char *item, const family *kind, const shape *size) {
    const lw_tensor input = make_operand(kind->dtype, size->sizes, INPUT_SCALE, 120), none = {0};
    if (kind->op_type == LW_OP_POOL || kind->op_type == LW_OP_REDUCE) {
        add_pool(item, kind, size, input);
    } else if (kind->op_type == LW_OP_BINARY) {
        const lw_tensor other =
            make_operand(kind->dtype, size->more[0] ? size->more : size->sizes, 0.031F, 131);
        lw_binary_command command = lw_make_binary(kind->function, &input, &other, NULL);
        command.output = make_operand(kind->dtype, size->sizes, 0.083F, 125);
        command.params.requant = kind->variant;
        add(item, &command, sizeof command, kind->onnx_operator, input, other, command.output);
    } else if (kind->op_type == LW_OP_DYNAMIC_QUANTIZE) {
        lw_tensor output = make_operand(LW_UINT8, size->sizes, 1, 0);
        const size_t bytes = 4 * (size_t)size->sizes[2];
        (kind->variant ? lw_set_row_scales : lw_set_dynamic_scale)(&output, bench_alloc(bytes),
                                                                   bench_alloc(bytes));
        const lw_dynamic_quantize_command command = lw_make_dynamic_quantize(&input, &output);
        add(item, &command, sizeof command, kind->onnx_operator, input, none, output);
    } else if (kind->op_type == LW_OP_SOFTMAX) {
        const lw_tensor output = make_operand(kind->dtype, size->sizes, 1.0F / 256, 0);
        const lw_softmax_command command = lw_make_softmax(&input, &output);
        add(item, &command, sizeof command, kind->onnx_operator, input, none, output);
    } else {
        const lw_tensor output = make_operand(kind->dtype, size->sizes, 1.0F / 256, 0);
        const lw_activation_command command = make_activation(kind->function, &input, &output);
        add(item, &command, sizeof command, kind->onnx_operator, input, none, output);
    }
}

BENCH_SUITE(operations, "additions, pools, activations, softmax, means and dynamic quantization") {
    for (const family *kind = families; kind < families + BENCH_COUNT(families); kind++) {
        for (const shape *size = *kind->shapes; size->name; size++) {
            const char *item = bench_text("operations/%s/%s", kind->name, size->name);
            if (bench_wanted(item))
                add_case(item, kind, size);
        }
    }
}
