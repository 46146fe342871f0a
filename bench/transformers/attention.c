/* Attention, beside ONNX Runtime's GroupQueryAttention and MultiHeadAttention. */
#include "bench/harness/peers.h"

typedef struct model {
    const char *name;
    int64_t heads, key_heads, size;
} model;

/* [batch, sequence, heads * size] as [batch, heads, sequence, size]. */
static lw_tensor split_heads(const lw_tensor *packed, int64_t size) {
    const int64_t *sizes = packed->logical.sizes, *strides = packed->logical.strides_bytes;
    return lw_strided(LW_FP32, bench_data(packed), 4, (int64_t[]){sizes[0], sizes[2] / size, sizes[1], size},
                      (int64_t[]){strides[0], size * strides[2], strides[1], strides[2]});
}

static lw_tensor integers(uint32_t rank, const int64_t *sizes, int64_t value) {
    lw_tensor tensor = bench_floats(rank, sizes);
    tensor.dtype = LW_INT32;
    for (size_t i = 0; i < tensor.storage.nbytes / sizeof(int32_t); i++)
        ((int32_t *)bench_data(&tensor))[i] = (int32_t)value;
    return tensor;
}

static void add(const char *item, const lw_attention_command *command, double pairs,
                const bench_graph *graph) {
    const int64_t *sizes = command->query.logical.sizes;
    const size_t first = bench_case_count();
    bench_case test = bench_command(command, sizeof *command, bench_options.threads);
    test.operations = 4 * pairs * (double)(sizes[0] * sizes[1] * sizes[3]);
    bench_add_beside_graph(item, &test, graph);
    if (bench_options.threads == 1 && bench_has_cores(2)) {
        bench_case two = bench_command(command, sizeof *command, 2);
        two.operations = test.operations;
        two.beside = bench_text("%s/lanewise", item);
        bench_add(bench_text("%s-2-threads", item), "lanewise", &two);
    }
    bench_run_cases_from(first);
}

/* The last `tokens` of a sequence of `length`, with a cache that is updated in place. */
static void add_decoder(const model *of, int64_t batch, int64_t tokens, int64_t length) {
    const char *item =
        bench_text("transformers/attention/%s/%dx%d-of-%d", of->name, (int)batch, (int)tokens, (int)length);
    if (!bench_wanted(item))
        return;
    const int64_t size = of->size, capacity = length + 32;
    const lw_tensor q = BENCH_FLOATS(batch, tokens, of->heads * size),
                    y = BENCH_FLOATS(batch, tokens, of->heads * size);
    const lw_tensor k = BENCH_FLOATS(batch, tokens, of->key_heads * size),
                    v = BENCH_FLOATS(batch, tokens, of->key_heads * size);
    const lw_tensor query = split_heads(&q, size), key = split_heads(&k, size), value = split_heads(&v, size),
                    output = split_heads(&y, size);
    lw_attention_command command = lw_make_attention(&query, &key, &value, &output);
    command.key_cache = BENCH_FLOATS(batch, of->key_heads, capacity, size);
    command.value_cache = BENCH_FLOATS(batch, of->key_heads, capacity, size);
    command.past_lengths = integers(1, &batch, length - tokens);
    command.causal = 1;
    const lw_tensor last = integers(1, &batch, length - 1), total = integers(0, &batch, length);
    const bench_graph graph = {
        .nodes = bench_text("y, keys_after, values_after = com.microsoft.GroupQueryAttention<num_heads = %d, "
                            "kv_num_heads = %d>(q, k, v, keys, values, last, total)",
                            (int)of->heads, (int)of->key_heads),
        .inputs = {{"q", &q},
                   {"k", &k},
                   {"v", &v},
                   {"keys", &command.key_cache},
                   {"values", &command.value_cache},
                   {"last", &last},
                   {"total", &total}},
        .outputs = {{"y", &y}, {"keys_after", &command.key_cache}, {"values_after", &command.value_cache}}};
    add(item, &command, (double)tokens * ((double)length - (double)(tokens - 1) / 2), &graph);
}

/* Every query sees every key. Fewer queries than keys are cross-attention, whose keys lie head by head. */
static void add_encoder(const model *of, int64_t batch, int64_t queries, int64_t keys, bool masked) {
    const char *item = bench_text("transformers/attention/%s/%dx%d-to-%d%s", of->name, (int)batch,
                                  (int)queries, (int)keys, masked ? "-masked" : "");
    if (!bench_wanted(item))
        return;
    const int64_t size = of->size, width = of->heads * size;
    const bool crosses = queries != keys;
    const lw_tensor q = BENCH_FLOATS(batch, queries, width), y = BENCH_FLOATS(batch, queries, width);
    const lw_tensor k =
        crosses ? BENCH_FLOATS(batch, of->heads, keys, size) : BENCH_FLOATS(batch, keys, width);
    const lw_tensor v = bench_floats(k.logical.rank, k.logical.sizes);
    const lw_tensor query = split_heads(&q, size), output = split_heads(&y, size);
    const lw_tensor key = crosses ? k : split_heads(&k, size), value = crosses ? v : split_heads(&v, size);
    lw_attention_command command = lw_make_attention(&query, &key, &value, &output);
    bench_graph graph = {.nodes =
                             bench_text("y = com.microsoft.MultiHeadAttention<num_heads = %d>(q, k, v%s)",
                                        (int)of->heads, masked ? ", \"\", \"\", mask" : ""),
                         .inputs = {{"q", &q}, {"k", &k}, {"v", &v}},
                         .outputs = {{"y", &y}}};
    if (masked) {
        command.mask = BENCH_FLOATS(batch, 1, queries, keys);
        graph.inputs[3] = (bench_value){"mask", &command.mask};
    }
    add(item, &command, (double)(queries * keys), &graph);
}

BENCH_SUITE(transformers, "attention") {
    static const model decoders[] = {{"smollm2-135m", 9, 3, 64}, {"qwen2.5-0.5b", 14, 2, 64},
                                     {"gemma3-1b", 4, 1, 256},   {"llama3.2-1b", 32, 8, 64},
                                     {"phi3-mini", 32, 32, 96},  {"llama2-7b", 32, 32, 128},
                                     {"llama3-8b", 32, 8, 128}};
    static const int64_t steps[][3] = {{1, 1, 1000}, {1, 128, 128}, {1, 1, 20},    {1, 1, 130},  {1, 1, 4000},
                                       {1, 4, 1000}, {1, 16, 16},   {1, 512, 512}, {1, 32, 1000}};
    for (size_t i = 0; i < (bench_options.brief ? 1 : BENCH_COUNT(decoders)); i++)
        for (size_t step = 0; step < (bench_options.brief ? 2 : BENCH_COUNT(steps)); step++)
            add_decoder(&decoders[i], steps[step][0], steps[step][1], steps[step][2]);
    const model minilm = {"minilm", 12, 12, 32}, vit = {"vit-b", 12, 12, 64};
    const model tiny = {"whisper-tiny", 6, 6, 64}, small = {"whisper-small", 12, 12, 64};
    add_encoder(&minilm, 1, 128, 128, false);
    if (bench_options.brief)
        return;
    add_decoder(&decoders[0], 1, 2048, 2048);
    add_decoder(&decoders[0], 32, 1, 2000); /* As many caches as the model has layers, so none stays in L3. */
    add_encoder(&minilm, 1, 16, 16, false);
    add_encoder(&minilm, 8, 128, 128, true);
    add_encoder(&minilm, 1, 512, 512, false);
    add_encoder(&vit, 1, 50, 50, false);
    add_encoder(&vit, 1, 197, 197, false);
    add_encoder(&(model){"vit-l", 16, 16, 64}, 1, 577, 577, false);
    add_encoder(&tiny, 1, 1500, 1500, false);
    add_encoder(&tiny, 1, 1, 1500, false);
    add_encoder(&small, 1, 1500, 1500, false);
    add_encoder(&small, 1, 1, 1500, false);
    add_decoder(&tiny, 1, 1, 100);
}
