/* The shapes of the CSV files, each on its own with warm caches. */
#include "bench/harness/layer.h"

static void add_contest(const char *item, const bench_shape *shape) {
    const bench_layer layer = bench_make_layer(shape, NULL, 0);
    bench_add_contest(item, &layer, 1, bench_options.threads);
}

BENCH_SUITE(layers, "GEMM and convolution on the shapes of the CSV files") {
    bench_each_shape("layers", add_contest);
}

BENCH_SUITE(others, "layers of other models: first layers, groups, few channels, few rows") {
    bench_each_shape_of(BENCH_SHAPES "/more-gemm.csv", "others", add_contest);
    bench_each_shape_of(BENCH_SHAPES "/more-conv.csv", "others", add_contest);
}

static void add_pair(const char *item, const bench_shape *shape) {
    const bench_layer layer = bench_make_layer(shape, NULL, 0);
    const bench_case one = bench_layer_case(&layer, 1);
    bench_case two = bench_layer_case(&layer, 2);
    two.beside = bench_text("%s/1-thread", item);
    bench_add(item, "1-thread", &one);
    bench_add(item, "2-threads", &two);
}

BENCH_SUITE(scaling, "the same shapes on one thread and on two") {
    if (bench_has_cores(2))
        bench_each_shape("scaling", add_pair);
}
