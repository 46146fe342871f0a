/* In the suites "transformers" and "operations", a case is a call of Lanewise, and an
 * ONNX graph that does the same work on the same memory:
 *
 *     BENCH_SUITE(transformers, "sigmoid") {
 *         const char *item = "transformers/functions/sigmoid/1x4096";
 *         if (!bench_wanted(item))
 *             return;
 *         const lw_tensor x = BENCH_FLOATS(1, 4096), y = BENCH_FLOATS(1, 4096);
 *         const lw_activation_command command = lw_make_activation(LW_FUNCTION_SIGMOID, &x, NULL, &y);
 *         bench_case test = bench_command(&command, sizeof command, bench_options.threads);
 *         test.bytes = 2 * 4 * 4096;
 *         const bench_graph graph = {"y = Sigmoid(x)", {{"x", &x}}, .outputs = {{"y", &y}}};
 *         bench_add_beside_graph(item, &test, &graph);
 *     }
 *
 * The word after "transformers/" names the item's row in the report; lanewise_bench/transformer_tables.py has
 * the rows' targets. */
#ifndef LANEWISE_BENCH_PEERS_H
#define LANEWISE_BENCH_PEERS_H

#include "bench/harness/bench.h"

enum { BENCH_MAX_VALUES = 10 };

/* A dense tensor, and its name in the graph. */
typedef struct bench_value {
    const char *name;
    const lw_tensor *tensor;
} bench_value;

typedef struct bench_graph {
    /* In ONNX's textual syntax, at opset 23: "t = com.microsoft.QuickGelu<alpha = 1.0>(x) y = Mul(t, z)". */
    const char *nodes;
    bench_value inputs[BENCH_MAX_VALUES];
    bench_value constants[BENCH_MAX_VALUES]; /* Initializers, which ONNX Runtime may pack ahead. */
    /* The first must hold Lanewise's result once the case has run. One that lies on an input is in place. */
    bench_value outputs[BENCH_MAX_VALUES];
    double tolerance; /* Of the first output, as a share of its largest magnitude; 0 means 1e-4. Bytes may
                         differ by 1. */
    bool optimize;    /* Lets ONNX Runtime rewrite the graph, as its convolutions need. */
    uint32_t copies;  /* The case does the work so many times, each on constants in memory of their own. */
    uint32_t opset;   /* 0 means 23. */
} bench_graph;

/* Adds the case, and ONNX Runtime beside it once their results agree. `graph` may be NULL. */
void bench_add_beside_graph(const char *item, const bench_case *test, const bench_graph *graph);

/* A dense FP32 tensor on new memory, with bell-shaped values of deviation 1. */
lw_tensor bench_floats(uint32_t rank, const int64_t *sizes);
#define BENCH_FLOATS(...) bench_floats(BENCH_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
/* The first element of a tensor. */
void *bench_data(const lw_tensor *tensor);

/* A product with block-quantized weights, on dense arrays. lanewise_bench/blocks.py mirrors this. */
typedef struct bench_blocks {
    const float *input, *output; /* The output holds Lanewise's result. */
    const uint8_t *weights, *zero_points;
    const float *scales;
    int64_t m, n, k, row_bytes;
    uint32_t format, block_length;
    uint32_t copies; /* One call multiplies by this many copies of the weights, each in its own memory. */
    uint32_t threads;
} bench_blocks;

/* Adds the peers of a case that has run. With NULL for both, lets go of all that were added so. */
void bench_add_block_peers(const char *item, const bench_blocks *job);

/* What follows is for lanewise_bench, which mirrors it in graphs.py. */
typedef struct bench_array {
    const char *name; /* NULL ends a list. */
    void *data;
    int64_t sizes[LW_MAX_RANK];
    uint32_t rank, dtype;
} bench_array;

typedef struct bench_graph_job {
    const char *nodes;
    const bench_array *inputs, *constants, *outputs;
    double tolerance, operations, bytes;
    uint32_t threads, optimize, copies, opset;
} bench_graph_job;

typedef void (*bench_graph_fn)(const char *item, const bench_graph_job *job);
typedef void (*bench_blocks_fn)(const char *item, const bench_blocks *job);
void bench_set_transformer_peers(bench_graph_fn add_graph, bench_blocks_fn add_blocks);

#endif
