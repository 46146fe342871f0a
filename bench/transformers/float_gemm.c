/* GEMM with float weights, on the shapes of language, vision and speech models. */
#include "bench/harness/peers.h"

#include <string.h>

typedef struct shape {
    const char *name;
    int64_t k, n;
    int64_t rows[6]; /* Values of M with warm caches, up to a 0. */
    bool cold;       /* Also M = 1 and 4 with the weights out of cache. */
    bool extras;     /* Also two threads, 16-bit weights, plain weights and packing. */
} shape;

/* SmolLM2-135M, Llama 3.2 1B, Llama 3 8B, MiniLM-L6, ViT-B/16 and Whisper base. */
static const shape shapes[] = {
    {"135m-up", 576, 1536, {1, 8, 32, 512}, true, false},
    {"135m-down", 1536, 576, {16, 128}, true, false},
    {"1b-up", 2048, 8192, {32}, true, false},
    {"8b-kv", 4096, 2048, {16, 128}, true, true},
    {"8b-down", 14336, 4096, {32}, false, false},
    {"minilm-qkv", 384, 384, {12, 128}, false, false},
    {"minilm-up", 384, 1536, {128}, false, false},
    {"vit-up", 768, 3072, {197}, false, false},
    {"vit-down", 3072, 768, {197}, false, false},
    {"vit-head", 768, 1000, {1}, false, false},
    {"whisper-qkv", 512, 512, {1, 1500}, false, false},
};

/* Products of two activations: attention's scores and its output, and square matrices. */
static const struct {
    const char *name;
    int64_t batch, m, k, n;
} pairs[] = {
    {"minilm-scores", 12, 128, 32, 128},   {"minilm-values", 12, 128, 128, 32},
    {"vit-scores", 12, 197, 64, 197},      {"vit-values", 12, 197, 197, 64},
    {"whisper-scores", 2, 1500, 64, 1500}, {"whisper-values", 2, 1500, 1500, 64},
    {"8b-step-scores", 8, 4, 128, 2048},   {"8b-step-values", 8, 4, 2048, 128},
    {"135m-step-scores", 9, 1, 64, 512},   {"135m-step-values", 9, 1, 512, 64},
    {"square-1024", 1, 1024, 1024, 1024},  {"8b-kv-m1", 1, 1, 4096, 2048},
    {"8b-kv-m32", 1, 32, 4096, 2048},
};

/* One shape's weights in one dtype, made when the first case needs them. */
typedef struct weights {
    const shape *shape;
    uint32_t dtype;
    lw_tensor floats;      /* The same values as FP32 [K, N], for the peer. */
    lw_gemm_command plain; /* For one row, on [N, K] as checkpoints store it. */
    uint8_t *packed;       /* All the copies, one after another. */
    size_t packed_bytes, copies;
} weights;

static void pack(void *state) {
    const weights *at = state;
    const lw_context context = bench_context(1);
    bench_check(
        lw_pack_weights(&context, &at->plain, sizeof at->plain, at->packed, at->packed_bytes, &bench_error));
}

static void make_weights(weights *at) {
    if (at->packed)
        return;
    const int64_t k = at->shape->k, n = at->shape->n, bytes = (int64_t)lw_dtype_bytes(at->dtype);
    const lw_tensor input = BENCH_FLOATS(1, k), output = BENCH_FLOATS(1, n);
    lw_tensor stored = lw_matrix(at->dtype, bench_alloc((size_t)(k * n * bytes)), k, n);
    stored.logical.strides_bytes[0] = bytes;
    stored.logical.strides_bytes[1] = k * bytes;
    at->floats = BENCH_FLOATS(k, n);
    bench_convert(&at->floats, &stored);
    if (at->dtype != LW_FP32)
        bench_convert(&stored, &at->floats);
    at->plain = lw_make_gemm(&input, &stored, NULL, &output);
    at->packed_bytes = bench_query(&at->plain, sizeof at->plain, 1).packed_bytes;
    at->packed = bench_alloc(at->packed_bytes);
    at->copies = 1;
    pack(at);
}

static void make_copies(weights *at) {
    if (at->copies > 1)
        return;
    const uint8_t *first = at->packed;
    at->copies = bench_cold_bytes() / at->packed_bytes + 1;
    at->packed = bench_alloc(at->copies * at->packed_bytes);
    for (size_t i = 0; i < at->copies; i++)
        memcpy(at->packed + i * at->packed_bytes, first, at->packed_bytes);
}

typedef enum kind { WARM, COLD, TWO_THREADS, PLAIN } kind;

static void add_product(weights *at, int64_t m, kind which) {
    static const char *const endings[] = {"", "-cold", "-2-threads", ""};
    const char *item = bench_text("transformers/%s-gemm%s/%s/m%d%s", lw_dtype_name(at->dtype),
                                  which == PLAIN ? "-unpacked" : "", at->shape->name, (int)m, endings[which]);
    if (!bench_wanted(item))
        return;
    make_weights(at);
    if (which == COLD)
        make_copies(at);
    const size_t copies = which == COLD ? at->copies : 1;
    const uint32_t threads = which == TWO_THREADS ? 2 : bench_options.threads;
    lw_gemm_command command = at->plain;
    command.input = BENCH_FLOATS(m, at->shape->k);
    command.output = BENCH_FLOATS(m, at->shape->n);
    bench_case *steps = bench_alloc((copies + 1) * sizeof *steps);
    for (size_t i = 0; i < copies; i++) {
        if (which != PLAIN)
            lw_set_packed(&command.weights, at->packed + i * at->packed_bytes, at->packed_bytes);
        steps[i] = bench_command(&command, sizeof command, threads);
    }
    const bench_case test = {bench_run_steps, steps, steps->label, .threads = threads,
                             .operations = 2 * (double)(m * at->shape->n * at->shape->k) * (double)copies};
    const lw_tensor rows = lw_matrix(at->dtype, bench_data(&at->plain.weights), at->shape->n, at->shape->k);
    const bench_graph packed = {"y = MatMul(x, w)",
                                {{"x", &command.input}},
                                {{"w", &at->floats}},
                                {{"y", &command.output}},
                                .copies = (uint32_t)copies};
    const bench_graph plain = {"y = Gemm<transB = 1>(x, w)",
                               {{"x", &command.input}, {"w", &rows}},
                               .outputs = {{"y", &command.output}}};
    bench_add_beside_graph(item, &test, which == PLAIN ? &plain : &packed);
}

static void add_packing(weights *at) {
    const char *item =
        bench_text("transformers/float-packing/%s/%s", at->shape->name, lw_dtype_name(at->dtype));
    if (!bench_wanted(item))
        return;
    make_weights(at);
    const double bytes = (double)at->plain.weights.storage.nbytes;
    bench_add(item, "lanewise",
              &(bench_case){pack, at, .bytes = bytes, .threads = 1,
                            .size_ratio = (double)at->packed_bytes / bytes});
}

static void add_layer(const shape *size, uint32_t dtype) {
    weights *at = bench_alloc(sizeof *at);
    *at = (weights){.shape = size, .dtype = dtype};
    for (const int64_t *m = size->rows; *m; m++)
        add_product(at, *m, WARM);
    for (int64_t m = 1; size->cold && !bench_options.brief && m <= 4; m += 3)
        add_product(at, m, COLD);
    if (size->extras)
        add_packing(at);
    if (!size->extras || dtype != LW_FP32)
        return;
    add_product(at, 1, PLAIN);
    add_product(at, 128, PLAIN);
    if (bench_has_cores(2))
        add_product(at, 128, TWO_THREADS);
}

static void add_pair(size_t index) {
    const int64_t batch = pairs[index].batch, m = pairs[index].m, k = pairs[index].k, n = pairs[index].n;
    const char *item = bench_text("transformers/fp32-gemm/activations/%s", pairs[index].name);
    if (!bench_wanted(item))
        return;
    const lw_tensor a = BENCH_FLOATS(batch, m, k), b = BENCH_FLOATS(batch, k, n),
                    y = BENCH_FLOATS(batch, m, n);
    const lw_gemm_command command = lw_make_gemm(&a, &b, NULL, &y);
    bench_case test = bench_command(&command, sizeof command, bench_options.threads);
    test.operations = 2 * (double)(batch * m * k * n);
    bench_add_beside_graph(
        item, &test, &(bench_graph){"y = MatMul(a, b)", {{"a", &a}, {"b", &b}}, .outputs = {{"y", &y}}});
}

BENCH_SUITE(transformers, "float weights") {
    for (const shape *size = shapes; size < shapes + (bench_options.brief ? 1 : BENCH_COUNT(shapes));
         size++) {
        add_layer(size, LW_FP32);
        if (size->extras) {
            add_layer(size, LW_BF16);
            add_layer(size, LW_FP16);
        }
    }
    for (size_t i = 0; i < (bench_options.brief ? 2 : BENCH_COUNT(pairs)); i++)
        add_pair(i);
}
