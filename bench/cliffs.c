/* Layers that differ from a plain neighbour in one thing, and should cost about as much per operation. */
#include "bench/harness/layer.h"

typedef struct step {
    const char *item;
    const struct step *neighbour;
    bench_shape shape;
    bool added;
} step;

/* A step that the filter wants brings its neighbour along. */
static void add_once(step *at) {
    if (at->added)
        return;
    bench_case test = bench_shape_case(&at->shape, bench_options.threads);
    test.beside = at->neighbour ? bench_text("%s/lanewise", at->neighbour->item) : NULL;
    bench_add(at->item, "lanewise", &test);
    at->added = true;
}

static step *add(const char *kind, const char *name, step *neighbour, bench_shape shape) {
    step *at = bench_alloc(sizeof *at);
    *at = (step){bench_text("cliffs/%s/%s", kind, name), neighbour, shape, false};
    if (bench_wanted(at->item)) {
        if (neighbour)
            add_once(neighbour);
        add_once(at);
    }
    return at;
}

static void sweep_types(const char *kind, step *plain) {
    static const struct {
        const char *name;
        uint32_t variant, output_dtype;
    } types[] = {{"int8-input", BENCH_INT8_INPUT, LW_INT8},
                 {"input-zero-point", BENCH_INPUT_ZERO_POINT, 0},
                 {"uint8-weights", BENCH_UINT8_WEIGHTS, 0},
                 {"channel-zero-points", BENCH_WEIGHT_ZERO_POINTS | BENCH_INPUT_ZERO_POINT, 0},
                 {"double-round", BENCH_DOUBLE_ROUND, 0},
                 {"single-round", BENCH_SINGLE_ROUND, 0},
                 {"int16-output", 0, LW_INT16},
                 {"int32-output", 0, LW_INT32},
                 {"fp32-output", 0, LW_FP32},
                 {"bf16-output", 0, LW_BF16},
                 {"fp16-output", 0, LW_FP16}};
    for (size_t i = 0; i < BENCH_COUNT(types); i++) {
        bench_shape shape = plain->shape;
        shape.variant = types[i].variant;
        shape.output_dtype = types[i].output_dtype;
        add(kind, types[i].name, plain, shape);
    }
}

static void sweep_channels(const char *kind, step *plain) {
    const bool depthwise = plain->shape.groups > 1;
    for (int32_t change = -1; change <= 1; change += 2) {
        bench_shape in = plain->shape, out = plain->shape;
        in.in_channels += change;
        out.out_channels += change;
        if (depthwise)
            out.in_channels = out.groups = out.out_channels;
        else
            add(kind, bench_text("in-channels=%d", in.in_channels), plain, in);
        add(kind, bench_text("out-channels=%d", out.out_channels), plain, out);
    }
}

static void sweep_windows(const char *kind, step *plain) {
    static const int32_t kernels[] = {1, 2, 4, 5, 7};
    for (size_t i = 0; i < BENCH_COUNT(kernels); i++) {
        bench_shape shape = plain->shape;
        shape.kernel = kernels[i];
        shape.pad = kernels[i] / 2;
        /* A depthwise 1x1 layer only scales its channels: there is no sum to spread the output stage over. */
        if (shape.kernel > 1 || shape.groups == 1)
            add(kind, bench_text("kernel=%d", shape.kernel), plain, shape);
    }
    for (int32_t dilation = 2; dilation <= 4; dilation *= 2) {
        bench_shape shape = plain->shape;
        shape.dilation = shape.pad = dilation;
        add(kind, bench_text("dilation=%d", dilation), plain, shape);
    }
    bench_shape strided = plain->shape;
    strided.height = strided.width = 2 * strided.height;
    strided.stride = 2;
    add(kind, "stride=2", plain, strided);
}

/* Each M stands beside the one before it. */
static void sweep_rows(void) {
    static const int32_t rows[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                   13, 14, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65};
    step *previous = NULL;
    for (size_t i = 0; i < BENCH_COUNT(rows); i++)
        previous = add("rows", bench_text("m=%d", rows[i]), previous, bench_gemm(rows[i], 768, 768));
}

/* Each group size stands beside the one twice as large, starting from a single group. */
static void sweep_groups(step *plain) {
    step *previous = plain;
    bench_shape shape = plain->shape;
    for (int32_t size = shape.in_channels / 2; size >= 1; size /= 2) {
        shape.groups = shape.in_channels / size;
        previous = add("groups", bench_text("size=%d", size), previous, shape);
    }
}

static step *sweep(const char *kind, bench_shape shape) {
    step *plain = add(kind, "plain", NULL, shape);
    sweep_types(kind, plain);
    sweep_channels(kind, plain);
    if (shape.kernel)
        sweep_windows(kind, plain);
    return plain;
}

BENCH_SUITE(cliffs, "odd sizes, windows, groups, types and modes, each beside its plain neighbour") {
    sweep_rows();
    sweep("gemm", bench_gemm(128, 256, 256));
    sweep("small-m", bench_gemm(1, 768, 768));
    sweep_groups(sweep("conv", bench_conv(28, 128, 128, 3, 1, 1)));
    step *depthwise = sweep("depthwise", bench_conv(28, 128, 128, 3, 1, 128));
    add("depthwise", "multiplier=2", depthwise, bench_conv(28, 64, 128, 3, 1, 64));
}
