/* lanewise demo: layers of ResNet-18 and ResNet-50, from FP32 in NCHW to BF16 in NHWC. */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct layer {
    const char *name;
    int64_t side, channels, filters, kernel, stride;
} layer;

static const layer layers[] = {
    {"stem", 224, 3, 64, 7, 2},     {"stage 1", 56, 64, 64, 3, 1},   {"expand", 56, 64, 256, 1, 1},
    {"stage 2", 56, 64, 128, 3, 2}, {"stage 3", 14, 256, 256, 3, 1}, {"stage 4", 7, 512, 512, 3, 1},
};

/* One layer on one tier. The tensors own their memory. */
typedef struct pipeline {
    lw_context context;
    lw_convert_command quantize;
    lw_conv_command conv;
    lw_info info;
} pipeline;

typedef struct operands {
    lw_tensor image, weights, bias;
    float *scales;
} operands;

static lw_tensor new_tensor(uint32_t dtype, const char *layout, int64_t n, int64_t side, int64_t channels) {
    lw_tensor tensor = lw_dense(dtype, NULL, 4, (const int64_t[]){n, side, side, channels});
    check(lw_lay_out(&tensor, layout, NULL, &tensor, &last_error), NULL);
    tensor.storage.addr = (uintptr_t)allocate(tensor.storage.nbytes);
    return tensor;
}

/* From -2^15 to 2^15 - 1, the same in every run. */
static int32_t next_random(uint32_t *state) {
    *state = *state * 1664525U + 1013904223U;
    return (int32_t)(*state >> 16) - 32768;
}

static operands make_operands(const layer *shape) {
    operands made = {
        .image = new_tensor(LW_FP32, "NCHW", 1, shape->side, shape->channels),
        .weights = new_tensor(LW_INT8, "NHWC", shape->filters, shape->kernel, shape->channels),
        .bias = lw_vector(LW_INT32, allocate((uint64_t)shape->filters * sizeof(int32_t)), shape->filters),
        .scales = allocate((uint64_t)shape->filters * sizeof(float)),
    };
    uint32_t state = 1;
    float *pixels = data_of(&made.image);
    int8_t *weights = data_of(&made.weights);
    int32_t *bias = data_of(&made.bias);
    for (uint64_t i = 0; i < made.image.storage.nbytes / sizeof(float); i++)
        pixels[i] = (float)next_random(&state) / 12000;
    for (uint64_t i = 0; i < made.weights.storage.nbytes; i++)
        weights[i] = (int8_t)(next_random(&state) / 257);
    for (int64_t i = 0; i < shape->filters; i++) {
        bias[i] = next_random(&state);
        made.scales[i] = 0.001F + (float)i / 1e6F;
    }
    lw_set_axis_scales(&made.weights, 0, made.scales, NULL);
    return made;
}

static void make_pipeline(pipeline *made, const layer *shape, const operands *given, const char *tier) {
    const int64_t pad = shape->kernel / 2, side = (shape->side + 2 * pad - shape->kernel) / shape->stride + 1;
    lw_tensor quantized = new_tensor(LW_UINT8, "NHWC", 1, shape->side, shape->channels);
    const lw_tensor output = new_tensor(LW_BF16, "NHWC", 1, side, shape->filters);
    lw_set_scale(&quantized, 0.02F, 121);
    *made = (pipeline){.context = LW_CONTEXT_INIT,
                       .quantize = lw_make_convert(&given->image, &quantized),
                       .conv = lw_make_conv(&quantized, &given->weights, &given->bias, &output)};
    made->context.isa = tier;
    lw_conv_command *conv = &made->conv;
    for (int axis = 0; axis < 2; axis++) {
        conv->stride[axis] = (uint32_t)shape->stride;
        conv->pad_before[axis] = conv->pad_after[axis] = (uint32_t)pad;
    }
    check(lw_query(&made->context, conv, sizeof *conv, &made->info, &last_error), shape->name);
    const size_t bytes = (size_t)made->info.packed_bytes;
    void *packed = allocate(bytes);
    check(lw_pack_weights(&made->context, conv, sizeof *conv, packed, bytes, &last_error), shape->name);
    lw_set_packed(&conv->weights, packed, bytes);
    check(lw_query(&made->context, conv, sizeof *conv, &made->info, &last_error), shape->name);
}

static void free_pipeline(const pipeline *used) {
    free(data_of(&used->conv.input));
    free(data_of(&used->conv.weights));
    free(data_of(&used->conv.output));
}

/* Runs a command at least once, until `budget` seconds are used, and gives the shortest time. */
static double best_seconds(const lw_context *context, const void *command, size_t bytes, double budget) {
    double best = 1e9;
    const double start = seconds_now();
    for (double before = start;;) {
        check(lw_execute(context, command, bytes, &last_error), NULL);
        const double after = seconds_now();
        best = after - before < best ? after - before : best;
        if (after - start >= budget)
            return best;
        before = after;
    }
}

static bool same_bytes(const lw_tensor *a, const lw_tensor *b) {
    return memcmp(data_of(a), data_of(b), (size_t)a->storage.nbytes) == 0;
}

static bool run_layer(const layer *shape) {
    const operands given = make_operands(shape);
    pipeline tuned, scalar;
    make_pipeline(&tuned, shape, &given, NULL);
    make_pipeline(&scalar, shape, &given, "scalar");
    best_seconds(&scalar.context, &scalar.quantize, sizeof scalar.quantize, 0);
    const double scalar_time = best_seconds(&scalar.context, &scalar.conv, sizeof scalar.conv, 0);
    const double quantize_time = best_seconds(&tuned.context, &tuned.quantize, sizeof tuned.quantize, 0.02);
    const double time = best_seconds(&tuned.context, &tuned.conv, sizeof tuned.conv, 0.1);
    const bool same = same_bytes(&tuned.conv.input, &scalar.conv.input) &&
                      same_bytes(&tuned.conv.output, &scalar.conv.output);

    const double moved = (double)(given.image.storage.nbytes + tuned.conv.input.storage.nbytes);
    const double operations = 2.0 * (double)facts_of(&tuned.conv.output).elements *
                              (double)(shape->kernel * shape->kernel * shape->channels);
    char sizes[64];
    snprintf(sizes, sizeof sizes, "%dx%dx%d, %dx%d/%d to %d", (int)shape->side, (int)shape->side,
             (int)shape->channels, (int)shape->kernel, (int)shape->kernel, (int)shape->stride,
             (int)shape->filters);
    printf("%-8s %-24s %8.1f %7.2f %7.1f %8.1fx  %-9s %s\n", shape->name, sizes, moved / quantize_time / 1e9,
           time * 1e3, operations / time / 1e9, scalar_time / time, same ? "identical" : "DIFFERENT",
           tuned.info.kernel);
    fflush(stdout);

    free_pipeline(&tuned);
    free_pipeline(&scalar);
    free(data_of(&given.image));
    free(data_of(&given.weights));
    free(data_of(&given.bias));
    free(given.scales);
    return same;
}

static void run(const arguments *given) {
    (void)given;
    lw_machine machine;
    check(lw_query_machine(NULL, &machine, &last_error), NULL);
    printf("Lanewise %s, tier %s, one thread, best of repeated runs on random data.\n"
           "Each layer: quantize FP32 NCHW to uint8 NHWC, pack int8 weights, convolve to BF16.\n\n",
           machine.version, machine.tier);
    printf("%-33s %8s %15s %20s\n", "", "quantize", "convolution", "against scalar");
    printf("%-8s %-24s %8s %7s %7s %9s  %-9s %s\n", "layer", "shape", "GB/s", "ms", "GOP/s", "speed", "bits",
           "kernel");
    size_t different = 0;
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        different += !run_layer(&layers[i]);
    if (different)
        fail("%zu of %zu layers differ from scalar", different, COUNT_OF(layers));
    printf("\nAll %zu layers match the scalar kernels bit for bit.\n", COUNT_OF(layers));
}

const subcommand demo_command = {
    .name = "demo",
    .operands = "",
    .summary = "Run ResNet-shaped layers, check them against scalar, and show their speed",
    .run = run,
};
