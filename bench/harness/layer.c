#include "bench/harness/layer.h"

#include <math.h>
#include <string.h>

/* Outputs are centred, and spread so that about 1% of them clamp. That keeps a sequence of layers alive. */
#define MIDDLE 128.0
#define OUTPUT_DEVIATION 50.0
#define UNIFORM_DEVIATION 73.9

bench_shape bench_gemm(int32_t m, int32_t k, int32_t n) {
    return (bench_shape){m, 1, k, n, .stride = 1, .groups = 1, .dilation = 1};
}

bench_shape bench_conv(int32_t size, int32_t in, int32_t out, int32_t kernel, int32_t stride,
                       int32_t groups) {
    return (bench_shape){size, size, in, out, kernel, stride, kernel / 2, groups, .dilation = 1};
}

int32_t bench_output_size(const bench_shape *shape, int32_t input_size) {
    if (shape->kernel == 0)
        return input_size;
    return (input_size + 2 * shape->pad - shape->dilation * (shape->kernel - 1) - 1) / shape->stride + 1;
}

static size_t depth_of(const bench_shape *shape) {
    const size_t taps = shape->kernel ? (size_t)shape->kernel * (size_t)shape->kernel : 1;
    return taps * (size_t)(shape->in_channels / shape->groups);
}

static size_t output_count(const bench_layer *layer) {
    return (size_t)layer->out_height * (size_t)layer->out_width * (size_t)layer->shape.out_channels;
}

static uint32_t output_dtype(const bench_shape *shape) {
    return shape->output_dtype ? shape->output_dtype : LW_UINT8;
}

/* Drawing from a table is quick enough for the 39 million weights of the largest shape. */
static const float *weight_table(void) {
    static float table[1 << 16];
    uint64_t state = 1;
    for (size_t i = 0; table[BENCH_COUNT(table) - 1] == 0; i++) {
        const uint64_t bits = bench_random(&state);
        const double u = ((double)(bits >> 32) + 0.5) / 0x1p32, v = ((uint32_t)bits + 0.5) / 0x1p32;
        table[i] = (float)(bench_options.uniform_weights ? u - 0.5 : sqrt(-2 * log(u)) * cos(2 * M_PI * v));
    }
    return table;
}

/* One output channel: weights stretched to 127 as a quantizer does, then a scale and bias to match. */
static void fill_channel(const bench_layer *layer, size_t channel, double input_deviation, float *draws,
                         uint64_t *state) {
    const size_t depth = depth_of(&layer->shape);
    const float *table = weight_table();
    float largest = 0;
    uint64_t bits = 0;
    for (size_t k = 0; k < depth; k++) {
        bits = k % 4 ? bits >> 16 : bench_random(state);
        draws[k] = table[(uint16_t)bits];
        largest = fabsf(draws[k]) > largest ? fabsf(draws[k]) : largest;
    }
    const float stretch = 127 / largest;
    int8_t *weights = layer->weights + channel * depth;
    int64_t sum = 0, squares = 0;
    for (size_t k = 0; k < depth; k++) {
        const int64_t weight = (int32_t)(draws[k] * stretch + 128.5F) - 128;
        weights[k] = (int8_t)weight;
        sum += weight;
        squares += weight * weight;
    }
    const double scale = OUTPUT_DEVIATION / (input_deviation * sqrt((double)squares));
    layer->scales[channel] = (float)scale;
    layer->bias[channel] = (int32_t)(MIDDLE / scale - MIDDLE * (double)sum);
}

static uint8_t *uniform_bytes(size_t count, uint64_t *state) {
    uint8_t *bytes = bench_alloc(count + sizeof(uint64_t));
    for (size_t i = 0; i < count; i += sizeof(uint64_t)) {
        const uint64_t bits = bench_random(state);
        memcpy(bytes + i, &bits, sizeof bits);
    }
    return bytes;
}

bench_layer bench_make_layer(const bench_shape *shape, uint8_t *input, uint64_t seed) {
    const size_t channels = (size_t)shape->out_channels, depth = depth_of(shape);
    const size_t input_count = (size_t)shape->height * (size_t)shape->width * (size_t)shape->in_channels;
    bench_layer layer = {.shape = *shape,
                         .source = -1,
                         .out_height = bench_output_size(shape, shape->height),
                         .out_width = bench_output_size(shape, shape->width),
                         .weights = bench_alloc(channels * depth),
                         .bias = bench_alloc(channels * sizeof(int32_t)),
                         .scales = bench_alloc(channels * sizeof(float))};
    layer.input = input ? input : uniform_bytes(input_count, &seed);
    layer.output = bench_alloc(output_count(&layer) * lw_dtype_bytes(output_dtype(shape)));
    float *draws = bench_alloc(depth * sizeof *draws);
    for (size_t channel = 0; channel < channels; channel++)
        fill_channel(&layer, channel, input ? OUTPUT_DEVIATION : UNIFORM_DEVIATION, draws, &seed);
    return layer;
}

static lw_tensor image(const bench_shape *shape, uint32_t dtype, const void *data, int64_t height,
                       int64_t width, int64_t channels) {
    if (shape->kernel == 0)
        return lw_matrix(dtype, data, height, channels);
    return lw_dense(dtype, data, 4, (const int64_t[]){1, height, width, channels});
}

static lw_tensor describe_weights(const bench_layer *layer) {
    const bench_shape *shape = &layer->shape;
    const int64_t n = shape->out_channels, k = shape->in_channels / shape->groups;
    const bool is_unsigned = shape->variant & BENCH_UINT8_WEIGHTS;
    const bool uneven = shape->variant & BENCH_WEIGHT_ZERO_POINTS;
    const uint32_t dtype = is_unsigned ? LW_UINT8 : LW_INT8;
    int32_t *zero_points = is_unsigned || uneven ? bench_alloc((size_t)n * sizeof *zero_points) : NULL;
    for (int32_t channel = 0; zero_points && channel < n; channel++)
        zero_points[channel] = (is_unsigned ? 128 : 0) + (uneven ? channel % 15 - 7 : 0);
    const size_t count = (size_t)n * depth_of(shape);
    const uint8_t *values = (const uint8_t *)layer->weights;
    if (is_unsigned) {
        uint8_t *shifted = bench_alloc(count);
        for (size_t i = 0; i < count; i++)
            shifted[i] = values[i] ^ 0x80;
        values = shifted;
    }
    lw_tensor weights =
        shape->kernel ? lw_dense(dtype, values, 4, (const int64_t[]){n, shape->kernel, shape->kernel, k})
                      : lw_strided(dtype, values, 2, (const int64_t[]){k, n}, (const int64_t[]){1, k});
    lw_set_axis_scales(&weights, shape->kernel ? 0 : 1, layer->scales, zero_points);
    return weights;
}

static lw_tensor describe_multipliers(const bench_layer *layer) {
    const size_t channels = (size_t)layer->shape.out_channels;
    int32_t *rows = bench_alloc(channels * 2 * sizeof *rows);
    for (size_t channel = 0; channel < channels; channel++)
        bench_check(lw_multiplier(layer->scales[channel], rows + 2 * channel, &bench_error));
    return lw_matrix(LW_INT32, rows, (int64_t)channels, 2);
}

/* A GEMM's block is the start of a convolution's. */
static lw_conv_command describe(const bench_layer *layer) {
    const bench_shape *shape = &layer->shape;
    const uint32_t dtype = output_dtype(shape);
    lw_tensor input = image(shape, shape->variant & BENCH_INT8_INPUT ? LW_INT8 : LW_UINT8, layer->input,
                            shape->height, shape->width, shape->in_channels);
    lw_tensor output =
        image(shape, dtype, layer->output, layer->out_height, layer->out_width, shape->out_channels);
    lw_set_scale(&input, 1, shape->variant & BENCH_INPUT_ZERO_POINT ? 37 : 0);
    if (dtype == LW_UINT8 || dtype == LW_INT8 || dtype == LW_INT16)
        lw_set_scale(&output, 1, 0);
    const lw_tensor weights = describe_weights(layer);
    const lw_tensor bias = lw_vector(LW_INT32, layer->bias, shape->out_channels);
    lw_conv_command command = lw_make_conv(&input, &weights, &bias, &output);
    if (shape->kernel == 0)
        command.header.op_type = LW_OP_GEMM;
    if (shape->variant & (BENCH_DOUBLE_ROUND | BENCH_SINGLE_ROUND)) {
        command.requant =
            shape->variant & BENCH_DOUBLE_ROUND ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_SINGLE_ROUND;
        command.multipliers = describe_multipliers(layer);
    }
    command.groups = (uint32_t)shape->groups;
    for (int axis = 0; axis < 2; axis++) {
        command.stride[axis] = (uint32_t)shape->stride;
        command.dilation[axis] = (uint32_t)shape->dilation;
        command.pad_before[axis] = command.pad_after[axis] = (uint32_t)shape->pad;
    }
    return command;
}

bench_case bench_layer_case(const bench_layer *layer, uint32_t threads) {
    lw_conv_command command = describe(layer);
    const size_t bytes = layer->shape.kernel ? sizeof(lw_conv_command) : sizeof(lw_gemm_command);
    bench_pack(&command, bytes, &command.weights);
    bench_case test = bench_command(&command, bytes, threads);
    test.operations = 2.0 * (double)output_count(layer) * (double)depth_of(&layer->shape);
    return test;
}

bench_case bench_shape_case(const bench_shape *shape, uint32_t threads) {
    const bench_layer layer = bench_make_layer(shape, NULL, 0);
    return bench_layer_case(&layer, threads);
}
