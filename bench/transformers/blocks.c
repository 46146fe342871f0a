/* Products with block-quantized weights, on the shapes of language models. */
#include "bench/harness/peers.h"

#include <stdlib.h>
#include <string.h>

typedef struct format {
    const char *name;
    uint32_t number, block_length, block_bytes;
    int scale_at, minimum_at; /* Where a GGUF block has its FP16 numbers; -1 for none. */
    bool zero_points;
    bool common; /* Runs on every shape. */
} format;

#define NBITS(bits, length, is_common)                                                                       \
    {"nbits" #bits "-" #length,                                                                              \
     LW_BLOCKS_NBITS##bits,                                                                                  \
     length,                                                                                                 \
     (length) * (bits) / 8,                                                                                  \
     -1,                                                                                                     \
     -1,                                                                                                     \
     false,                                                                                                  \
     is_common},                                                                                             \
    {                                                                                                        \
        "nbits" #bits "-" #length "-zp", LW_BLOCKS_NBITS##bits, length, (length) * (bits) / 8, -1, -1, true, \
            false                                                                                            \
    }

static const format formats[] = {
    {"q4_0", LW_BLOCKS_Q4_0, 32, 18, 0, -1, false, true},
    {"q4_1", LW_BLOCKS_Q4_1, 32, 20, 0, 2, false, false},
    {"q5_0", LW_BLOCKS_Q5_0, 32, 22, 0, -1, false, false},
    {"q5_1", LW_BLOCKS_Q5_1, 32, 24, 0, 2, false, false},
    {"q8_0", LW_BLOCKS_Q8_0, 32, 34, 0, -1, false, true},
    {"iq4_nl", LW_BLOCKS_IQ4_NL, 32, 18, 0, -1, false, false},
    {"q4_k", LW_BLOCKS_Q4_K, 256, 144, 0, 2, false, true},
    {"q5_k", LW_BLOCKS_Q5_K, 256, 176, 0, 2, false, false},
    {"q6_k", LW_BLOCKS_Q6_K, 256, 210, 208, -1, false, true},
    NBITS(2, 32, false),
    NBITS(2, 128, false),
    NBITS(4, 32, true),
    NBITS(4, 128, true),
    NBITS(8, 32, false),
    NBITS(8, 128, false),
};

typedef struct shape {
    const char *name;
    int64_t k, n;
    int64_t rows[6];    /* Values of M with warm caches, up to a 0. */
    bool every_format;  /* Otherwise only the common ones. */
    bool cold, scaling; /* Also M = 1 and 4 out of cache; also two threads, and packing. */
} shape;

/* SmolLM2-135M, Llama 3.2 1B and Llama 3 8B. "kv" is the keys' and the values' projections as one. */
static const shape shapes[] = {
    {"135m-down", 1536, 576, {16, 128}, true, false, false},
    {"135m-up", 576, 1536, {1, 4, 32, 512}, false, true, false},
    {"1b-up", 2048, 8192, {32}, false, false, false},
    {"8b-kv", 4096, 2048, {1, 4, 16}, false, false, false},
    {"8b-kv", 4096, 2048, {32, 128}, true, true, true},
    {"8b-down", 14336, 4096, {32}, false, false, false},
};

/* One format on one shape. Its cases are timed together, and then their memory is given back. */
typedef struct layer {
    const format *format;
    const shape *shape;
    lw_block_gemm_command plain; /* For one row. */
    uint8_t *weights, *packed;   /* `packed` holds `copies` of them, `stride` bytes apart. */
    size_t source_bytes, packed_bytes, stride, copies;
} layer;

static bool is_gguf(const format *kind) {
    return kind->scale_at >= 0;
}

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes / 64 + 1) * 64);
    if (!memory)
        bench_fail("no memory for %zu bytes", bytes);
    return memory;
}

/* Values of 8 bits are bell-shaped, as a quantizer's are, since a kernel's speed may depend on that. */
static void fill_values(const format *kind, uint8_t *bytes, size_t count, uint64_t *seed) {
    const uint64_t ones = 0x0101010101010101U;
    for (size_t at = 0; at < count; at += 8) {
        uint64_t bits = bench_random(seed);
        if (kind->number == LW_BLOCKS_Q8_0 || kind->number == LW_BLOCKS_NBITS8)
            bits = ((bits & 127 * ones) + (bench_random(seed) & 127 * ones) + ones) ^
                   (is_gguf(kind) ? 128 * ones : 0);
        memcpy(bytes + at, &bits, 8);
    }
}

/* FP16 scales from 2^-8 to 2^-7, with minimums that centre the weights on zero. */
static void fill_scales(const format *kind, uint8_t *blocks, size_t count, uint64_t *seed) {
    const int times = kind->number == LW_BLOCKS_Q4_1 || kind->number == LW_BLOCKS_Q4_K ? 3 << 10 : 4 << 10;
    for (uint8_t *block = blocks; count--; block += kind->block_bytes) {
        const uint16_t scale = (uint16_t)(0x1c00 | (bench_random(seed) & 0x3ff));
        const uint16_t minimum = (uint16_t)((scale + times) | (kind->block_length == 32 ? 0x8000 : 0));
        memcpy(block + kind->scale_at, &scale, 2);
        if (kind->minimum_at >= 0)
            memcpy(block + kind->minimum_at, &minimum, 2);
    }
}

static void describe_nbits(layer *at, int64_t blocks, uint64_t *seed) {
    const int64_t n = at->shape->n, bits = at->format->number - 256;
    at->plain.scales = BENCH_FLOATS(n, blocks);
    at->source_bytes += at->plain.scales.storage.nbytes;
    if (!at->format->zero_points)
        return;
    const int64_t row_bytes = (blocks * bits + 7) / 8;
    uint8_t *zero_points = bench_alloc((size_t)(n * row_bytes) + 8);
    fill_values(at->format, zero_points, (size_t)(n * row_bytes), seed);
    at->plain.zero_points = lw_matrix(LW_UINT8, zero_points, n, row_bytes);
    at->source_bytes += at->plain.zero_points.storage.nbytes;
}

static void pack(void *state) {
    const layer *at = state;
    const lw_context context = bench_context(1);
    bench_check(
        lw_pack_weights(&context, &at->plain, sizeof at->plain, at->packed, at->packed_bytes, &bench_error));
}

/* Makes the weights when the first case needs them. */
static void make_weights(layer *at) {
    if (at->weights)
        return;
    const format *kind = at->format;
    const int64_t n = at->shape->n, k = at->shape->k,
                  blocks = (k + kind->block_length - 1) / kind->block_length;
    uint64_t seed = kind->number;
    at->source_bytes = (size_t)(n * blocks) * kind->block_bytes;
    at->weights = allocate(at->source_bytes + 8);
    fill_values(kind, at->weights, at->source_bytes, &seed);
    const lw_tensor input = BENCH_FLOATS(1, k), output = BENCH_FLOATS(1, n);
    const lw_tensor weights = lw_matrix(LW_UINT8, at->weights, n, blocks * kind->block_bytes);
    at->plain = lw_make_block_gemm(kind->number, &input, &weights, NULL, &output);
    at->plain.block_length = kind->block_length;
    if (is_gguf(kind))
        fill_scales(kind, at->weights, (size_t)(n * blocks), &seed);
    else
        describe_nbits(at, blocks, &seed);

    at->packed_bytes = bench_query(&at->plain, sizeof at->plain, 1).packed_bytes;
    at->stride = (at->packed_bytes + 63) / 64 * 64;
    /* Pages that no copy is written to cost nothing. */
    at->packed = allocate(at->stride * (bench_cold_bytes() / at->source_bytes + 1));
    at->copies = 1;
    pack(at);
}

static void make_copies(layer *at) {
    for (; at->copies <= bench_cold_bytes() / at->source_bytes; at->copies++)
        memcpy(at->packed + at->copies * at->stride, at->packed, at->packed_bytes);
}

/* A plain read: a word of each cache line. It takes the packed copies themselves, since how fast memory reads
 * depends on where its pages happen to lie. */
static void read_copies(void *state) {
    static volatile uint64_t sink;
    const layer *at = state;
    const uint64_t *words = (const uint64_t *)at->packed;
    uint64_t sum = 0;
    for (size_t i = 0; i < at->copies * at->stride / sizeof *words; i += 64 / sizeof *words)
        sum += words[i];
    sink += sum;
}

static const char *item_of(const layer *at, const char *ending) {
    return bench_text("transformers/blocks/%s/%s/%s", at->format->name, at->shape->name, ending);
}

static void add_product(layer *at, int64_t m, bool cold, uint32_t threads, const char *ending) {
    const char *item = item_of(at, bench_text("m%d%s", (int)m, ending));
    if (!bench_wanted(item))
        return;
    make_weights(at);
    if (cold)
        make_copies(at);
    const size_t copies = cold ? at->copies : 1;
    lw_block_gemm_command command = at->plain;
    command.input = BENCH_FLOATS(m, at->shape->k);
    command.output = BENCH_FLOATS(m, at->shape->n);
    bench_case *steps = bench_alloc((copies + 1) * sizeof *steps);
    for (size_t i = 0; i < copies; i++) {
        lw_set_packed(&command.weights, at->packed + i * at->stride, at->packed_bytes);
        steps[i] = bench_command(&command, sizeof command, threads);
    }
    const bench_case test = {bench_run_steps, steps, steps->label, .threads = threads,
                             .operations = 2 * (double)(m * at->shape->n * at->shape->k) * (double)copies};
    bench_add(item, "lanewise", &test);
    if (cold)
        bench_add(
            item, "read",
            &(bench_case){read_copies, at, "read", .bytes = (double)(copies * at->stride), .threads = 1});
    steps->run(steps->state);
    const bench_blocks job = {.input = bench_data(&command.input),
                              .output = bench_data(&command.output),
                              .weights = at->weights,
                              .zero_points = bench_data(&at->plain.zero_points),
                              .scales = bench_data(&at->plain.scales),
                              .m = m,
                              .n = at->shape->n,
                              .k = at->shape->k,
                              .row_bytes = at->plain.weights.logical.sizes[1],
                              .format = at->format->number,
                              .block_length = at->format->block_length,
                              .copies = (uint32_t)copies,
                              .threads = threads};
    bench_add_block_peers(item, &job);
}

static void add_packing(layer *at) {
    const char *item = item_of(at, "pack");
    if (!bench_wanted(item))
        return;
    make_weights(at);
    const bench_case test = {pack, at, .bytes = (double)at->source_bytes, .threads = 1,
                             .size_ratio = (double)at->packed_bytes / (double)at->source_bytes};
    bench_add(item, "lanewise", &test);
}

static void run_layer(const format *kind, const shape *size) {
    layer at = {.format = kind, .shape = size};
    const size_t first = bench_case_count();
    for (const int64_t *m = size->rows; *m; m++)
        add_product(&at, *m, false, bench_options.threads, "");
    for (int64_t m = 1; size->cold && m <= 4; m += 3)
        add_product(&at, m, true, bench_options.threads, "-cold");
    if (size->scaling && kind->common && bench_has_cores(2))
        add_product(&at, 128, false, 2, "-2-threads");
    if (size->scaling)
        add_packing(&at);
    bench_run_cases_from(first);
    bench_add_block_peers(NULL, NULL);
    free(at.weights);
    free(at.packed);
}

BENCH_SUITE(transformers, "block-quantized weights") {
    for (const format *kind = formats; kind < formats + BENCH_COUNT(formats); kind++)
        for (const shape *size = shapes; size < shapes + BENCH_COUNT(shapes); size++) {
            const bool fits = !is_gguf(kind) || size->k % kind->block_length == 0;
            const bool in_brief = size == shapes || (kind == formats && size->scaling);
            if (fits && (kind->common || size->every_format) && (in_brief || !bench_options.brief))
                run_layer(kind, size);
        }
}
