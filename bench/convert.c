/* Conversions beside memcpy of as many bytes: "near" with a source of about 128 KiB, "far" with 64 MiB. */
#include "bench/convert.h"

#include <string.h>

enum { FAR_BYTES = 66 << 20, MAX_CHANNELS = 1024, ZERO_POINT = 3 };

#define NCHW {BENCH_NCHW, 0}
#define NHWC {BENCH_NHWC, 0}
#define BLOCKS(size) {BENCH_BLOCKS, size}
#define TILES(size) {BENCH_TILES, size}
#define F32 LW_FP32

typedef struct job {
    const char *name;
    int32_t channels;
    uint32_t from, to;
    bench_layout from_layout, to_layout;
    uint32_t options;
} job;

/* Job options, beside a rounding mode in the low byte. */
enum { PER_CHANNEL = 0x100, INVERSE = 0x200, ODD_SIZES = 0x400, MISALIGNED = 0x800 };
/* The height and width of the images out of cache, if they are not to be a power of two. */
#define SIDE_OF(pixels) ((pixels) << 16)

/* Each pair of layouts, both ways: alone, with quantization and with BF16. */
#define FUSED(there, back, channels, a, b, options)                                                          \
    {there "/fp32", channels, F32, F32, a, b, options}, {back "/fp32", channels, F32, F32, b, a, options},   \
        {there "/int8", channels, LW_INT8, LW_INT8, a, b, options},                                          \
        {back "/int8", channels, LW_INT8, LW_INT8, b, a, options},                                           \
        {there "/quantize", channels, F32, LW_INT8, a, b, options},                                          \
        {back "/quantize", channels, F32, LW_INT8, b, a, options},                                           \
        {back "/dequantize", channels, LW_INT8, F32, b, a, options},                                         \
        {there "/to-bf16", channels, F32, LW_BF16, a, b, options}, {                                         \
        back "/from-bf16", channels, LW_BF16, F32, b, a, options                                             \
    }

static const job headline[] = {
    {"contiguous/quantize", 64, F32, LW_INT8, NCHW, NCHW, 0},
    {"contiguous/dequantize", 64, LW_INT8, F32, NCHW, NCHW, 0},
    {"contiguous/to-bf16", 64, F32, LW_BF16, NCHW, NCHW, 0},
    {"contiguous/from-bf16", 64, LW_BF16, F32, NCHW, NCHW, 0},
    {"contiguous/to-fp16", 64, F32, LW_FP16, NCHW, NCHW, 0},
    {"contiguous/from-fp16", 64, LW_FP16, F32, NCHW, NCHW, 0},
    FUSED("nchw-nhwc-3", "nhwc-nchw-3", 3, NCHW, NHWC, 0),
    FUSED("nchw-nhwc-64", "nhwc-nchw-64", 64, NCHW, NHWC, 0),
    FUSED("nchw-nhwc-256", "nhwc-nchw-256", 256, NCHW, NHWC, 0),
    FUSED("tile-32", "untile-32", 1, NCHW, TILES(32), 0),
    FUSED("nchw-blocks-8", "blocks-8-nchw", 64, NCHW, BLOCKS(8), 0),
    FUSED("nhwc-blocks-16", "blocks-16-nhwc", 64, NHWC, BLOCKS(16), 0),
    FUSED("nchw-nhwc-96", "nhwc-nchw-96", 96, NCHW, NHWC, SIDE_OF(300) | MISALIGNED),
    FUSED("tile-32-cut", "untile-32-cut", 1, NCHW, TILES(32), SIDE_OF(1500) | ODD_SIZES | MISALIGNED),
};

#define PLANES(size) {BENCH_PLANES, size}
#define SLICE {BENCH_SLICE, 0}
#define HALF {BENCH_HALF, 0}
#define MIRROR {BENCH_MIRROR, 0}
#define WIDTHS(there, back, channels, a, b, options)                                                         \
    {there "/1", channels, LW_INT8, LW_INT8, a, b, options},                                                 \
        {back "/1", channels, LW_INT8, LW_INT8, b, a, options},                                              \
        {there "/2", channels, LW_BF16, LW_BF16, a, b, options},                                             \
        {back "/2", channels, LW_BF16, LW_BF16, b, a, options},                                              \
        {there "/4", channels, F32, F32, a, b, options}, {                                                   \
        back "/4", channels, F32, F32, b, a, options                                                         \
    }

static const job others[] = {
    WIDTHS("nchw-nhwc-2", "nhwc-nchw-2", 2, NCHW, NHWC, 0),
    WIDTHS("nchw-nhwc-4", "nhwc-nchw-4", 4, NCHW, NHWC, 0),
    WIDTHS("nchw-nhwc-7", "nhwc-nchw-7", 7, NCHW, NHWC, ODD_SIZES),
    WIDTHS("nchw-nhwc-21", "nhwc-nchw-21", 21, NCHW, NHWC, ODD_SIZES),
    WIDTHS("nchw-nhwc-255", "nhwc-nchw-255", 255, NCHW, NHWC, ODD_SIZES),
    WIDTHS("nchw-nhwc-1024", "nhwc-nchw-1024", 1024, NCHW, NHWC, MISALIGNED),
    WIDTHS("nchw-blocks-4", "blocks-4-nchw", 64, NCHW, BLOCKS(4), 0),
    WIDTHS("nchw-blocks-16", "blocks-16-nchw", 64, NCHW, BLOCKS(16), 0),
    WIDTHS("nhwc-blocks-4", "blocks-4-nhwc", 64, NHWC, BLOCKS(4), 0),
    WIDTHS("rgb-blocks-4", "blocks-4-rgb", 3, NHWC, BLOCKS(4), 0),
    WIDTHS("tile-4", "untile-4", 1, NCHW, TILES(4), 0),
    WIDTHS("tile-16-cut", "untile-16-cut", 1, NCHW, TILES(16), ODD_SIZES),
    WIDTHS("planes-16", "unplanes-16", 64, NHWC, PLANES(16), 0),
    WIDTHS("into-slice-3", "from-slice-3", 3, NHWC, SLICE, 0),
    WIDTHS("into-slice-24", "from-slice-24", 24, NHWC, SLICE, 0),
    {"retile-8-32/1", 1, LW_INT8, LW_INT8, TILES(8), TILES(32), 0},
    {"retile-24-32/1", 1, LW_INT8, LW_INT8, TILES(24), TILES(32), 0},
    {"retile-32-24/2", 1, LW_BF16, LW_BF16, TILES(32), TILES(24), 0},
    {"retile-20-48/4", 1, F32, F32, TILES(20), TILES(48), ODD_SIZES},
    {"retile-24-32/quantize", 1, F32, LW_INT8, TILES(24), TILES(32), 0},
    {"mirror-3/1", 3, LW_INT8, LW_INT8, MIRROR, NHWC, 0},
    {"upsample-1/1", 1, LW_INT8, LW_INT8, HALF, NHWC, 0},
    {"upsample-3/1", 3, LW_INT8, LW_INT8, HALF, NHWC, 0},
    {"upsample-64/1", 64, LW_INT8, LW_INT8, HALF, NHWC, 0},
    {"upsample-1/4", 1, F32, F32, HALF, NHWC, 0},
    {"quantize/outer-axis", 64, F32, LW_INT8, NCHW, NCHW, PER_CHANNEL},
    {"quantize/inner-axis-3", 3, F32, LW_INT8, NHWC, NHWC, PER_CHANNEL},
    {"quantize/inner-axis-64", 64, F32, LW_INT8, NHWC, NHWC, PER_CHANNEL},
    {"quantize/axis-nchw-nhwc", 64, F32, LW_INT8, NCHW, NHWC, PER_CHANNEL},
    {"quantize/axis-nchw-blocks-4", 3, F32, LW_INT8, NCHW, BLOCKS(4), PER_CHANNEL},
    {"quantize/misaligned", 64, F32, LW_UINT8, NCHW, NCHW, MISALIGNED},
    {"quantize/inverse", 64, F32, LW_INT8, NCHW, NCHW, INVERSE},
    {"quantize/half-away", 64, F32, LW_INT8, NCHW, NCHW, LW_ROUND_HALF_AWAY},
    {"quantize/floor", 64, F32, LW_INT8, NCHW, NCHW, LW_ROUND_TO_NEG_INF},
    {"quantize/int16", 64, F32, LW_INT16, NCHW, NCHW, 0},
    {"quantize/from-fp16", 64, LW_FP16, LW_INT8, NCHW, NCHW, 0},
    {"dequantize/inner-axis-3", 3, LW_UINT8, F32, NHWC, NHWC, PER_CHANNEL},
    {"dequantize/axis-nhwc-nchw-3", 3, LW_UINT8, F32, NHWC, NCHW, PER_CHANNEL},
    {"dequantize/axis-blocks-8", 64, LW_INT8, F32, BLOCKS(8), NCHW, PER_CHANNEL},
    {"dequantize/inverse", 64, LW_INT8, F32, NCHW, NCHW, INVERSE},
    {"dequantize/int32", 64, LW_INT32, F32, NCHW, NCHW, 0},
    {"dequantize/planes-to-fp16", 64, LW_INT16, LW_FP16, PLANES(16), NHWC, 0},
    {"requantize/int8-uint8", 64, LW_INT8, LW_UINT8, NCHW, NCHW, 0},
    {"cast/fp64-fp32", 64, LW_FP64, F32, NCHW, NCHW, 0},
    {"cast/bf16-fp16", 64, LW_BF16, LW_FP16, NCHW, NCHW, 0},
};

static bench_conversion_fn peers;

void bench_set_conversion_peers(bench_conversion_fn add_peers) {
    peers = add_peers;
}

static uint8_t *target_memory(void) {
    static uint8_t *memory;
    return memory = memory ? memory : bench_alloc((size_t)5 * FAR_BYTES);
}

/* Floats are spread over the range that the scale maps to 8 bits; integers are random bytes. */
static uint8_t *source_memory(uint32_t dtype) {
    static uint8_t *memory[LW_INT64 + 1];
    enum { PERIOD = 4099 };
    const bool is_float = dtype == LW_FP64 || (dtype >= LW_BF16 && dtype <= LW_FP32);
    dtype = is_float ? dtype : LW_INT8;
    if (memory[dtype])
        return memory[dtype];
    const size_t bytes = PERIOD * lw_dtype_bytes(dtype), total = (size_t)2 * FAR_BYTES;
    uint8_t *data = memory[dtype] = bench_alloc(total);
    float values[PERIOD];
    uint64_t state = 1;
    for (size_t i = 0; i < PERIOD; i++)
        values[i] = (float)(int32_t)bench_random(&state) * (is_float ? 0x1p-29F : 0x1p-24F);
    const lw_tensor from = lw_vector(LW_FP32, values, PERIOD), to = lw_vector(dtype, data, PERIOD);
    bench_convert(&from, &to);
    for (size_t at = bytes; at + bytes <= total; at += bytes)
        memcpy(data + at, data, bytes);
    return data;
}

static lw_tensor describe(uint32_t dtype, void *data, const int64_t *sizes, bench_layout layout) {
    const int64_t bytes = (int64_t)lw_dtype_bytes(dtype), height = sizes[2], width = sizes[3];
    const int64_t pixel = sizes[1] * bytes * (layout.kind == BENCH_SLICE ? 2 : 1);
    lw_tensor tensor = lw_dense(dtype, data, 4, sizes);
    if (layout.kind == BENCH_NHWC || layout.kind == BENCH_SLICE)
        return lw_strided(dtype, data, 4, sizes,
                          (int64_t[]){height * width * pixel, bytes, width * pixel, pixel});
    if (layout.kind == BENCH_MIRROR)
        return lw_strided(dtype, (uint8_t *)data + (width - 1) * pixel, 4, sizes,
                          (int64_t[]){height * width * pixel, bytes, width * pixel, -pixel});
    if (layout.kind == BENCH_NCHW)
        return tensor;
    tensor.physical_kind = LW_TILED;
    tensor.storage.nbytes *= 2;
    tensor.physical.tiled = (lw_tiled_view){.rank = 4, .tile_sizes = {1, 1, layout.size, layout.size}};
    if (layout.kind == BENCH_BLOCKS)
        tensor.physical.tiled = (lw_tiled_view){.rank = 4, .inner_block = {0, (uint8_t)layout.size}};
    return tensor;
}

/* Byte planes need channels last among the logical axes, and upsampling needs two more of them. */
static void describe_specially(const job *work, const int64_t *sizes, lw_tensor *sides[2], uint8_t *data[2]) {
    const int64_t rows = sizes[0] * sizes[2], channels = sizes[1], width = sizes[3];
    const bench_layout layouts[] = {work->from_layout, work->to_layout};
    const bool planes = layouts[0].kind == BENCH_PLANES || layouts[1].kind == BENCH_PLANES;
    for (size_t s = 0; s < 2; s++) {
        const uint32_t dtype = sides[s]->dtype;
        if (planes)
            *sides[s] = lw_dense(dtype, data[s], 3, (int64_t[]){rows, width, channels});
        if (layouts[0].kind == BENCH_HALF)
            *sides[s] = lw_dense(dtype, data[s], 5, (int64_t[]){rows / 2, 2, width / 2, 2, channels});
        if (layouts[s].kind == BENCH_PLANES) {
            sides[s]->physical_kind = LW_TILED;
            sides[s]->physical.tiled = (lw_tiled_view){.rank = 3,
                                                       .tile_axis_order = {2, 0, 1},
                                                       .tile_sizes = {8, 8, layouts[s].size},
                                                       .flags = LW_BYTE_PLANES};
        } else if (layouts[s].kind == BENCH_HALF) {
            int64_t *strides = sides[s]->logical.strides_bytes;
            strides[0] /= 4, strides[2] /= 2, strides[1] = strides[3] = 0;
        }
    }
}

static void quantize(lw_tensor *tensor, uint32_t options) {
    static float scales[MAX_CHANNELS];
    for (size_t i = 0; i < MAX_CHANNELS; i++)
        scales[i] = 0.03F + 0.0001F * (float)i;
    if (tensor->dtype >= LW_BF16 && tensor->dtype != LW_UINT8)
        return;
    tensor->flags = options & INVERSE ? LW_INVERSE_SCALE : 0;
    if (options & PER_CHANNEL)
        lw_set_axis_scales(tensor, 1, scales, NULL);
    else
        lw_set_scale(tensor, scales[tensor->dtype], tensor->dtype == LW_UINT8 ? ZERO_POINT : 0);
}

/* Square images with sides of 8 to 256 pixels, or 1024 for few channels; the batch makes up the rest. */
static void choose_sizes(const job *work, int64_t source_bytes, int64_t *sizes) {
    const int64_t pixels = source_bytes / (int64_t)lw_dtype_bytes(work->from) / work->channels;
    const int64_t longest = work->channels < 16 ? 1024 : 128, odd = work->options & ODD_SIZES ? 3 : 0;
    int64_t side = 8;
    while (side < longest && 4 * side * side <= pixels)
        side *= 2;
    sizes[1] = work->channels;
    sizes[3] = side - odd;
    sizes[2] = side == longest ? side - odd : pixels / sizes[3];
    const int64_t given = work->options / SIDE_OF(1);
    if (given && given * given <= pixels)
        sizes[2] = sizes[3] = given;
    sizes[0] = (pixels + (given ? sizes[2] * sizes[3] / 2 : 0)) / (sizes[2] * sizes[3]);
}

static void run_memcpy(void *state) {
    memcpy(target_memory(), source_memory(LW_INT8), *(const size_t *)state);
}

static void add_beside_memcpy(const char *item, bench_case *test) {
    size_t *bytes = bench_alloc(sizeof *bytes);
    const size_t most = (size_t)2 * FAR_BYTES;
    *bytes = (size_t)test->bytes / 2 < most ? (size_t)test->bytes / 2 : most;
    test->beside = bench_text("%s/memcpy", item);
    bench_add(item, "lanewise", test);
    bench_add(item, "memcpy", &(bench_case){run_memcpy, bytes, .bytes = 2 * (double)*bytes, .threads = 1});
}

static void add_job(const char *suite, const job *work, bool far, bench_conversion_fn add_peers) {
    const char *item = bench_text("%s/%s/%s", suite, far ? "far" : "near", work->name);
    if (!bench_wanted(item))
        return;
    const size_t skew = work->options & MISALIGNED ? 16 : 0;
    bench_conversion shape = {.layouts = {work->from_layout, work->to_layout},
                              .dtypes = {work->from, work->to},
                              .data = {source_memory(work->from) + skew, target_memory() + skew}};
    choose_sizes(work, far ? 64 << 20 : 128 << 10, shape.sizes);
    lw_tensor input = describe(work->from, shape.data[0], shape.sizes, work->from_layout);
    lw_tensor output = describe(work->to, shape.data[1], shape.sizes, work->to_layout);
    describe_specially(work, shape.sizes, (lw_tensor *[]){&input, &output}, shape.data);
    if (work->from != work->to) {
        quantize(&input, work->options);
        quantize(&output, work->options);
    }
    shape.scale = input.quant.scheme ? input.quant.scale : output.quant.scheme ? output.quant.scale : 0;
    lw_convert_command command = lw_make_convert(&input, &output);
    command.round_mode = work->options & 0xff;
    bench_case test = bench_command(&command, sizeof command, bench_options.threads);
    const double read = (double)lw_dtype_bytes(work->from) / (work->from_layout.kind == BENCH_HALF ? 4 : 1);
    test.bytes = (double)(shape.sizes[0] * shape.sizes[1] * shape.sizes[2] * shape.sizes[3]) *
                 (read + (double)lw_dtype_bytes(work->to));
    add_beside_memcpy(item, &test);
    /* The peers cannot describe tiles that are cut short. */
    if (add_peers && !(work->options & ODD_SIZES)) {
        test.run(test.state);
        add_peers(item, &shape, test.bytes);
    }
}

static void add_tiny(const char *item, uint32_t to) {
    if (!bench_wanted(item))
        return;
    const lw_tensor input = lw_vector(LW_FP32, source_memory(LW_FP32), 16);
    lw_tensor output = lw_vector(to, target_memory(), 16);
    quantize(&output, 0);
    const lw_convert_command command = lw_make_convert(&input, &output);
    const bench_case test = bench_command(&command, sizeof command, 1);
    bench_add(item, "lanewise", &test);
}

typedef struct packing {
    lw_context context;
    lw_gemm_command command;
    size_t bytes;
} packing;

static void run_packing(void *state) {
    const packing *work = state;
    bench_check(lw_pack_weights(&work->context, &work->command, sizeof work->command, target_memory(),
                                work->bytes, &bench_error));
}

static void add_packing(const char *item, int64_t k_stride, int64_t n_stride) {
    enum { SIDE = 4096 };
    if (!bench_wanted(item))
        return;
    const lw_tensor input = lw_matrix(LW_UINT8, NULL, 64, SIDE), output = lw_matrix(LW_INT32, NULL, 64, SIDE);
    const lw_tensor weights = lw_strided(LW_INT8, source_memory(LW_INT8), 2, (int64_t[]){SIDE, SIDE},
                                         (int64_t[]){k_stride, n_stride});
    packing *work = bench_alloc(sizeof *work);
    *work = (packing){bench_context(bench_options.threads), lw_make_gemm(&input, &weights, NULL, &output), 0};
    const lw_info info = bench_query(&work->command, sizeof work->command, bench_options.threads);
    work->bytes = (size_t)info.packed_bytes;
    add_beside_memcpy(item, &(bench_case){run_packing, work, info.kernel, .threads = bench_options.threads,
                                          .bytes = (double)SIDE * SIDE + (double)work->bytes});
}

BENCH_SUITE(convert, "the common conversions, packing and a 16-element call") {
    for (size_t i = 0; i < 2 * BENCH_COUNT(headline); i++)
        add_job("convert", &headline[i % BENCH_COUNT(headline)], i >= BENCH_COUNT(headline), peers);
    add_tiny("convert/call/quantize-16", LW_INT8);
    add_tiny("convert/call/to-bf16-16", LW_BF16);
    add_packing("convert/pack/4096-kn", 4096, 1);
    add_packing("convert/pack/4096-nk", 1, 4096);
}

BENCH_SUITE(convert_cliffs, "the less common conversions, none of which may be slow") {
    for (size_t i = 0; i < 2 * BENCH_COUNT(others); i++)
        add_job("convert_cliffs", &others[i % BENCH_COUNT(others)], i >= BENCH_COUNT(others), NULL);
}
