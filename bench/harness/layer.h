/* Quantized layers with seeded data, as cases for Lanewise and as work for the peers.
 * lanewise_bench/harness.py mirrors these structs. */
#ifndef LANEWISE_BENCH_LAYER_H
#define LANEWISE_BENCH_LAYER_H

#include "bench/harness/bench.h"

/* bench_shape.variant: departures from uint8 input and output, zero points of 0 and float requantization.
 * The peers get only layers without any. */
enum {
    BENCH_INT8_INPUT = 1,
    BENCH_INPUT_ZERO_POINT = 2,
    BENCH_WEIGHT_ZERO_POINTS = 4,
    BENCH_UINT8_WEIGHTS = 8,
    BENCH_DOUBLE_ROUND = 16,
    BENCH_SINGLE_ROUND = 32
};

/* A convolution with a square kernel; or, with kernel 0, a GEMM of `height` rows. */
typedef struct bench_shape {
    int32_t height, width, in_channels, out_channels;
    int32_t kernel, stride, pad, groups, dilation;
    uint32_t variant;
    uint32_t output_dtype; /* 0 means uint8. */
} bench_shape;

/* output = clamp(round((sum + bias) * scale)), so the scales of input and output are 1. */
typedef struct bench_layer {
    bench_shape shape;
    int32_t source; /* In a sequence, the index of the layer whose output is this one's input; or -1. */
    int32_t out_height, out_width;
    uint8_t *input;  /* [height][width][in_channels] */
    int8_t *weights; /* [out_channels][kernel][kernel][in_channels / groups] */
    int32_t *bias;
    float *scales;
    void *output; /* [out_height][out_width][out_channels] */
} bench_layer;

bench_shape bench_gemm(int32_t m, int32_t k, int32_t n);
/* A square image, padded so that stride 1 keeps its size. */
bench_shape bench_conv(int32_t size, int32_t in, int32_t out, int32_t kernel, int32_t stride, int32_t groups);
int32_t bench_output_size(const bench_shape *shape, int32_t input_size);

/* With `input` NULL the layer gets its own, of uniform bytes. Otherwise that is another layer's output. */
bench_layer bench_make_layer(const bench_shape *shape, uint8_t *input, uint64_t seed);
/* Lanewise on the layer, with packed weights. */
bench_case bench_layer_case(const bench_layer *layer, uint32_t threads);
/* Both of these steps, for a case that needs no peers. */
bench_case bench_shape_case(const bench_shape *shape, uint32_t threads);

/* Adds Lanewise's case for a sequence of layers, and lets the peers add theirs. */
void bench_add_contest(const char *item, const bench_layer *layers, size_t count, uint32_t threads);

/* When this is called, Lanewise has run once and its outputs are in the layers. */
typedef void (*bench_peers_fn)(const char *item, const bench_layer *layers, size_t count,
                               const bench_case *lanewise);
void bench_set_peers(bench_peers_fn add_peers);

/* Visit the wanted rows of one shape file, or of the command line's, as items named "suite/kind/model/layer".
 */
typedef void (*bench_shape_fn)(const char *item, const bench_shape *shape);
void bench_each_shape_of(const char *path, const char *suite, bench_shape_fn visit);
void bench_each_shape(const char *suite, bench_shape_fn visit);

#endif
