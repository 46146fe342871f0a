/* A conversion, as its peers see it. lanewise_bench/conversion.py mirrors these. */
#ifndef LANEWISE_BENCH_CONVERT_H
#define LANEWISE_BENCH_CONVERT_H

#include "bench/harness/bench.h"

enum {
    BENCH_NCHW,
    BENCH_NHWC,
    BENCH_BLOCKS, /* N, C / size, H, W, size */
    BENCH_TILES,  /* Square tiles of H and W. */
    /* Peers get none of the rest. */
    BENCH_PLANES, /* Tiles of 8 x 8 pixels and `size` channels, in byte planes. */
    BENCH_SLICE,  /* Half of the channels of an NHWC tensor. */
    BENCH_HALF,   /* NHWC of half the height and width, each pixel read four times. */
    BENCH_MIRROR  /* NHWC, right to left. */
};

typedef struct bench_layout {
    int32_t kind, size;
} bench_layout;

/* Pairs are the source's and the target's. */
typedef struct bench_conversion {
    int64_t sizes[4]; /* N, C, H, W */
    bench_layout layouts[2];
    uint32_t dtypes[2];
    uint8_t *data[2]; /* The target holds Lanewise's result. */
    float scale;      /* Of the integer side, or 0. */
} bench_conversion;

typedef void (*bench_conversion_fn)(const char *item, const bench_conversion *conversion, double bytes);
void bench_set_conversion_peers(bench_conversion_fn add_peers);

#endif
