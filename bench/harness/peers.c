/* Hands graphs and block-quantized products to the peers, if there are any. */
#include "bench/harness/peers.h"

#include <string.h>

static bench_graph_fn graph_peers;
static bench_blocks_fn block_peers;

void bench_set_transformer_peers(bench_graph_fn add_graph, bench_blocks_fn add_blocks) {
    graph_peers = add_graph;
    block_peers = add_blocks;
}

void *bench_data(const lw_tensor *tensor) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (char *)(uintptr_t)tensor->storage.addr + tensor->storage.storage_offset_bytes;
}

lw_tensor bench_floats(uint32_t rank, const int64_t *sizes) {
    static uint64_t seed;
    size_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= (size_t)sizes[axis];
    float *values = bench_alloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        /* Four uniform numbers of 16 bits add up to a mean of 131070 and a deviation of 37837. */
        const uint64_t bits = bench_random(&seed);
        const uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
        values[i] = ((float)sum - 131070) / 37837;
    }
    return lw_dense(LW_FP32, values, rank, sizes);
}

static const bench_array *arrays_of(const bench_value *values) {
    bench_array *arrays = bench_alloc((BENCH_MAX_VALUES + 1) * sizeof *arrays);
    for (int i = 0; i < BENCH_MAX_VALUES && values[i].name; i++) {
        const lw_tensor *tensor = values[i].tensor;
        arrays[i] = (bench_array){.name = values[i].name,
                                  .data = bench_data(tensor),
                                  .rank = tensor->logical.rank,
                                  .dtype = tensor->dtype};
        memcpy(arrays[i].sizes, tensor->logical.sizes, sizeof arrays[i].sizes);
    }
    return arrays;
}

void bench_add_beside_graph(const char *item, const bench_case *test, const bench_graph *graph) {
    bench_add(item, "lanewise", test);
    if (!graph_peers || !graph)
        return;
    test->run(test->state);
    const uint32_t copies = graph->copies ? graph->copies : 1;
    const bench_graph_job job = {.nodes = graph->nodes,
                                 .inputs = arrays_of(graph->inputs),
                                 .constants = arrays_of(graph->constants),
                                 .outputs = arrays_of(graph->outputs),
                                 .tolerance = graph->tolerance > 0 ? graph->tolerance : 1e-4,
                                 .operations = test->operations / copies,
                                 .bytes = test->bytes / copies,
                                 .threads = test->threads,
                                 .optimize = graph->optimize,
                                 .copies = copies,
                                 .opset = graph->opset ? graph->opset : 23};
    graph_peers(item, &job);
}

void bench_add_block_peers(const char *item, const bench_blocks *job) {
    if (block_peers)
        block_peers(item, job);
}
