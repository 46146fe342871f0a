/* Every convolution and the classifier of a network, in order, each with weights of its own, so that they
 * stream from memory as in use. A layer reads the output of the one before it. Pooling and additions are left
 * out, and the layer after a pooling has an input of its own. */
#include "bench/harness/layer.h"

enum { MAX_LAYERS = 64, OWN_INPUT = -1 };

typedef struct network {
    bench_layer layers[MAX_LAYERS];
    int32_t count;
} network;

/* Returns the new layer's index. */
static int32_t append(network *net, int32_t source, bench_shape shape) {
    bench_layer *layer = &net->layers[net->count];
    uint8_t *input = source == OWN_INPUT ? NULL : net->layers[source].output;
    *layer = bench_make_layer(&shape, input, (uint64_t)net->count << 40);
    layer->source = source;
    return net->count++;
}

/* Version 1.5: the stride is on a block's 3x3 layer. */
static void build_resnet50(network *net) {
    static const int32_t blocks[] = {3, 4, 6, 3};
    append(net, OWN_INPUT, bench_conv(224, 3, 64, 7, 2, 1));
    int32_t size = 56, channels = 64, last = OWN_INPUT;
    for (size_t stage = 0; stage < BENCH_COUNT(blocks); stage++)
        for (int32_t block = 0; block < blocks[stage]; block++) {
            const int32_t width = 64 << stage, stride = stage > 0 && block == 0 ? 2 : 1;
            if (block == 0)
                append(net, last, bench_conv(size, channels, 4 * width, 1, stride, 1));
            last = append(net, last, bench_conv(size, channels, width, 1, 1, 1));
            last = append(net, last, bench_conv(size, width, width, 3, stride, 1));
            size /= stride;
            channels = 4 * width;
            last = append(net, last, bench_conv(size, width, channels, 1, 1, 1));
        }
    append(net, OWN_INPUT, bench_gemm(1, channels, 1000));
}

static void build_mobilenetv2(network *net) {
    static const struct {
        int32_t expansion, channels, blocks, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    int32_t size = 112, channels = 32, last = append(net, OWN_INPUT, bench_conv(224, 3, 32, 3, 2, 1));
    for (size_t stage = 0; stage < BENCH_COUNT(stages); stage++)
        for (int32_t block = 0; block < stages[stage].blocks; block++) {
            const int32_t wide = channels * stages[stage].expansion;
            const int32_t stride = block == 0 ? stages[stage].stride : 1;
            if (wide != channels)
                last = append(net, last, bench_conv(size, channels, wide, 1, 1, 1));
            last = append(net, last, bench_conv(size, wide, wide, 3, stride, wide));
            size /= stride;
            channels = stages[stage].channels;
            last = append(net, last, bench_conv(size, wide, channels, 1, 1, 1));
        }
    append(net, last, bench_conv(size, channels, 1280, 1, 1, 1));
    append(net, OWN_INPUT, bench_gemm(1, 1280, 1000));
}

static void add_network(const char *name, void (*build)(network *)) {
    network net = {.count = 0};
    for (uint32_t threads = 1; threads <= 2; threads++) {
        const char *item = bench_text("networks/%s/%s", name, threads == 1 ? "1-thread" : "2-threads");
        if (!bench_wanted(item) || !bench_has_cores(threads))
            continue;
        if (net.count == 0)
            build(&net);
        bench_add_contest(item, net.layers, (size_t)net.count, threads);
    }
}

BENCH_SUITE(networks, "all layers of ResNet-50 and of MobileNetV2 in sequence, on one thread and on two") {
    add_network("resnet50", build_resnet50);
    add_network("mobilenetv2", build_mobilenetv2);
}
