/* Calls with almost no arithmetic: one pixel, at two numbers of output channels. The line through the two
 * times gives the fixed cost of a call and the cost of a channel. */
#include "bench/harness/layer.h"

static void add_call(const char *kind, bench_shape shape) {
    for (int prepared = 0; prepared < 2; prepared++) {
        const char *item =
            bench_text("overhead/%s%s/%d", prepared ? "prepared-" : "", kind, shape.out_channels);
        if (!bench_wanted(item))
            continue;
        const bench_case test = bench_shape_case(&shape, 1);
        if (!prepared)
            bench_leave_unprepared(&test);
        bench_add(item, "lanewise", &test);
    }
}

BENCH_SUITE(overhead, "the fixed cost of a call, and the cost of an output channel") {
    for (int32_t channels = 16; channels <= 1024; channels *= 64) {
        add_call("gemm", bench_gemm(1, 4, channels));
        add_call("conv", bench_conv(1, 4, channels, 1, 1, 1));
        add_call("depthwise", bench_conv(1, channels, channels, 1, 1, channels));
    }
}
