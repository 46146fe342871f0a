/* Concatenation, splitting and nearest upsampling, which are conversions of views, beside memcpy of the
 * output's bytes. */
#include "bench/harness/bench.h"

#include <string.h>

typedef struct copy {
    const void *source;
    void *target;
    size_t bytes;
} copy;

static void run_copy(void *state) {
    const copy *job = state;
    memcpy(job->target, job->source, job->bytes);
}

/* uint8 [side / 2, 2, side / 2, 2, channels]. A slice has twice the channels in each pixel. */
static lw_tensor image(void *data, int64_t side, int64_t channels, bool is_slice, bool is_halved) {
    const int64_t pixel = is_slice ? 2 * channels : channels, line = side * pixel;
    const int64_t sizes[] = {side / 2, 2, side / 2, 2, channels};
    const int64_t whole[] = {2 * line, line, 2 * pixel, pixel, 1}, halved[] = {line / 2, 0, pixel, 0, 1};
    return lw_strided(LW_UINT8, data, 5, sizes, is_halved ? halved : whole);
}

BENCH_SUITE(views, "concatenation, splitting and nearest upsampling") {
    static const char *const names[] = {"concatenate", "split", "upsample", "upsample-into-slice"};
    static const int64_t shapes[][2] = {{20, 256}, {40, 128}, {80, 64}, {160, 16}};
    for (size_t kind = 0; kind < BENCH_COUNT(names); kind++) {
        for (size_t i = 0; i < BENCH_COUNT(shapes); i++) {
            const int64_t side = shapes[i][0], channels = shapes[i][1];
            const char *item =
                bench_text("views/%s/%dx%dx%d", names[kind], (int)side, (int)side, (int)channels);
            if (!bench_wanted(item))
                continue;
            const size_t bytes = (size_t)(side * side * channels);
            void *source = memset(bench_alloc(2 * bytes), 1, 2 * bytes), *target = bench_alloc(2 * bytes);
            const lw_tensor input = image(source, side, channels, kind == 1, kind >= 2);
            const lw_tensor output = image(target, side, channels, kind == 0 || kind == 3, false);
            const lw_convert_command command = lw_make_convert(&input, &output);
            bench_case test = bench_command(&command, sizeof command, bench_options.threads);
            test.bytes = 2 * (double)bytes;
            bench_add(item, "lanewise", &test);
            copy *plain = bench_alloc(sizeof *plain);
            *plain = (copy){source, target, bytes};
            bench_add(item, "memcpy",
                      &(bench_case){
                          .run = run_copy, .state = plain, .label = "", .bytes = test.bytes, .threads = 1});
        }
    }
}
