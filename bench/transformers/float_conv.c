/* Float convolution, with a bias and a ReLU: the stems of vision and speech transformers, and layers of the
 * usual convolutional networks. Each contestant has its own layout: channels last, and for ONNX Runtime
 * first. */
#include "bench/harness/peers.h"

typedef struct shape {
    const char *name;
    int64_t height, width, channels, n, groups, kernel, stride;
} shape;

/* An image of height 1 has a kernel of height 1. */
static const shape shapes[] = {
    {"resnet-3x3-14", 14, 14, 256, 256, 1, 3, 1},   {"depthwise-14", 14, 14, 576, 576, 576, 3, 1},
    {"vit-patches", 224, 224, 3, 768, 1, 16, 16},   {"whisper-stem", 1, 3000, 80, 512, 1, 3, 1},
    {"resnet-first", 224, 224, 3, 64, 1, 7, 2},     {"mobilenet-first", 224, 224, 3, 32, 1, 3, 2},
    {"resnet-3x3-56", 56, 56, 64, 64, 1, 3, 1},     {"resnet-3x3-7", 7, 7, 512, 512, 1, 3, 1},
    {"resnet-1x1-28", 28, 28, 128, 512, 1, 1, 1},   {"mobilenet-1x1-56", 56, 56, 144, 24, 1, 1, 1},
    {"depthwise-112", 112, 112, 32, 32, 32, 3, 1},  {"depthwise-56-stride-2", 56, 56, 144, 144, 144, 3, 2},
    {"depthwise-7x7", 28, 28, 192, 192, 192, 7, 1}, {"depthwise-times-2", 28, 28, 64, 128, 64, 3, 1},
    {"groups-of-4", 56, 56, 128, 128, 32, 3, 1},    {"groups-of-8", 28, 28, 256, 256, 32, 3, 1},
    {"groups-of-32", 7, 7, 1024, 1024, 32, 3, 1},
};

/* The memory of a dense [N, C, H, W], with its axes listed as [N, H, W, C]. */
static lw_tensor channels_last(const lw_tensor *planar) {
    lw_tensor view;
    bench_check(lw_permute(planar, (uint32_t[]){0, 2, 3, 1}, &view, &bench_error));
    return view;
}

static void add_conv(const shape *size) {
    const char *item = bench_text("transformers/fp32-conv/%s", size->name);
    if (!bench_wanted(item))
        return;
    const int64_t rows = size->height > 1 ? size->kernel : 1, depth = size->channels / size->groups;
    const int pad = size->kernel % 2 ? (int)size->kernel / 2 : 0, top = rows > 1 ? pad : 0,
              stride = (int)size->stride;
    const int64_t height = (size->height + 2 * (int64_t)top - rows) / stride + 1;
    const int64_t width = (size->width + 2 * (int64_t)pad - size->kernel) / stride + 1;
    const lw_tensor x = BENCH_FLOATS(1, size->channels, size->height, size->width), b = BENCH_FLOATS(size->n);
    const lw_tensor w = BENCH_FLOATS(size->n, depth, rows, size->kernel),
                    y = BENCH_FLOATS(1, size->n, height, width);
    const lw_tensor input = BENCH_FLOATS(1, size->height, size->width, size->channels);
    const lw_tensor output = BENCH_FLOATS(1, height, width, size->n);
    const lw_tensor planar_input = channels_last(&x), planar_output = channels_last(&y),
                    weights = channels_last(&w);
    bench_convert(&planar_input, &input);

    lw_conv_command command = lw_make_conv(&input, &weights, &b, &output);
    command.groups = (uint32_t)size->groups;
    command.stride[0] = command.stride[1] = (uint32_t)stride;
    command.pad_before[0] = command.pad_after[0] = (uint32_t)top;
    command.pad_before[1] = command.pad_after[1] = (uint32_t)pad;
    command.activation = LW_ACTIVATION_CLAMP;
    command.max = __builtin_inff();
    bench_pack(&command, sizeof command, &command.weights);
    bench_case test = bench_command(&command, sizeof command, bench_options.threads);
    test.operations = 2 * (double)(height * width * size->n * depth * rows * size->kernel);
    test.run(test.state);
    bench_convert(&output, &planar_output);
    const char *nodes =
        bench_text("t = Conv<group = %d, strides = [%d, %d], pads = [%d, %d, %d, %d]>(x, w, b) y = Relu(t)",
                   (int)size->groups, stride, stride, top, pad, top, pad);
    /* From opset 22 on, ONNX Runtime 1.24 does not choose its blocked kernels. */
    bench_add_beside_graph(
        item, &test,
        &(bench_graph){
            nodes, {{"x", &x}}, {{"w", &w}, {"b", &b}}, {{"y", &y}}, .optimize = true, .opset = 21});
}

BENCH_SUITE(transformers, "float convolution") {
    for (size_t i = 0; i < (bench_options.brief ? 2 : BENCH_COUNT(shapes)); i++)
        add_conv(&shapes[i]);
}
