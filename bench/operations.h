/* An elementwise command, a pool or a softmax, as its peer sees it. lanewise_bench/operations.py mirrors
 * these. */
#ifndef LANEWISE_BENCH_OPERATIONS_H
#define LANEWISE_BENCH_OPERATIONS_H

#include "bench/harness/bench.h"

/* Dense, with its sizes in the order of memory. */
typedef struct bench_operand {
    int64_t sizes[4];
    void *data; /* An output holds Lanewise's result. */
    uint32_t dtype;
    float scale;
    int32_t zero_point;
} bench_operand;

typedef struct bench_operation {
    const char *onnx_operator;
    bench_operand input, other, output;
    int32_t window, stride, pad, channels_first; /* Of a pool. */
} bench_operation;

typedef void (*bench_operation_fn)(const char *item, const bench_operation *job, double bytes);
void bench_set_operation_peers(bench_operation_fn add_peers);

#endif
