/* A command between layers, as its peer sees it. lanewise_bench/between.py mirrors these. */
#ifndef LANEWISE_BENCH_BETWEEN_H
#define LANEWISE_BENCH_BETWEEN_H

#include "bench/harness/bench.h"

/* Dense, with its sizes in the order of memory. */
typedef struct bench_operand {
    int64_t sizes[4];
    void *data; /* An output holds Lanewise's result. */
    uint32_t dtype;
    float scale;
    int32_t zero_point;
} bench_operand;

typedef struct bench_between {
    const char *onnx_operator;
    bench_operand input, other, output;
    int32_t window, stride, pad, channels_first; /* Of a pool. */
} bench_between;

typedef void (*bench_between_fn)(const char *item, const bench_between *job, double bytes);
void bench_set_between_peers(bench_between_fn add_peers);

#endif
