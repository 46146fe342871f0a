/* Frames to network inputs. lanewise_bench/preprocess.py puts OpenCV beside them. */
#include "bench/harness/bench.h"

#include <string.h>

enum {
    PIXELS,   /* uint8 as they are, or int8 less 128 */
    UNIT,     /* From 0 to 1. */
    STANDARD, /* With ImageNet's means and deviations. */
};

/* The Python side mirrors this. */
typedef struct job {
    const char *name;
    uint32_t color;
    int32_t width, height, out_width, out_height;
    uint32_t fit, interpolation, dtype, values;
    const char *layout;
} job;

/* The frame is dense, with any chroma stacked below. The tensor holds Lanewise's result. */
typedef void (*peers_fn)(const char *item, const job *work, const uint8_t *frame, const void *tensor,
                         double bytes);
static peers_fn peers;

void bench_set_preproc_peers(peers_fn add_peers) {
    peers = add_peers;
}

#define BOXED LW_FIT_LETTERBOX, LW_RESIZE_BILINEAR
static const job jobs[] = {
    {"nv12-1080p-640-int8", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"nv12-1080p-608-int8", LW_COLOR_NV12, 1920, 1080, 608, 608, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"nv12-720p-640-int8", LW_COLOR_NV12, 1280, 720, 640, 640, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"nv12-2160p-640-int8", LW_COLOR_NV12, 3840, 2160, 640, 640, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"nv12-1080p-640-int8-normalized", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT8, STANDARD, "NHWC"},
    {"nv12-1080p-640-int8-nchw", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT8, PIXELS, "NCHW"},
    {"nv12-1080p-640-int8-nhwc4", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT8, PIXELS, "NHWC4"},
    {"nv12-1080p-640-int8-tiles", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT8, PIXELS, "SIMA"},
    {"nv12-1080p-640-bf16-tiles", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_BF16, UNIT, "SIMA"},
    {"nv12-1080p-640-int16", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_INT16, PIXELS, "NHWC"},
    {"nv12-1080p-640-fp32", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_FP32, UNIT, "NHWC"},
    {"nv12-1080p-640-fp32-nchw", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_FP32, UNIT, "NCHW"},
    {"nv12-1080p-640-fp16-nchw", LW_COLOR_NV12, 1920, 1080, 640, 640, BOXED, LW_FP16, UNIT, "NCHW"},
    {"nv12-1080p-unscaled-uint8", LW_COLOR_NV12, 1920, 1080, 1920, 1080, BOXED, LW_UINT8, PIXELS, "NHWC"},
    {"i420-1080p-416-int8", LW_COLOR_I420, 1920, 1080, 416, 416, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"rgb-1080p-640-int8", LW_COLOR_RGB, 1920, 1080, 640, 640, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"rgb-1080p-608-int8", LW_COLOR_RGB, 1920, 1080, 608, 608, BOXED, LW_INT8, PIXELS, "NHWC"},
    {"rgb-1080p-224-uint8", LW_COLOR_RGB, 1920, 1080, 224, 224, LW_FIT_STRETCH, LW_RESIZE_BILINEAR, LW_UINT8,
     PIXELS, "NHWC"},
    {"rgb-1080p-416-uint8-nearest", LW_COLOR_RGB, 1920, 1080, 416, 416, LW_FIT_STRETCH, LW_RESIZE_NEAREST,
     LW_UINT8, PIXELS, "NHWC"},
    {"rgb-1080p-224-uint8-antialiased", LW_COLOR_RGB, 1920, 1080, 224, 224, LW_FIT_STRETCH,
     LW_RESIZE_ANTIALIASED, LW_UINT8, PIXELS, "NHWC"},
    {"nv12-1080p-640-int8-antialiased", LW_COLOR_NV12, 1920, 1080, 640, 640, LW_FIT_LETTERBOX,
     LW_RESIZE_ANTIALIASED, LW_INT8, PIXELS, "NHWC"},
    {"rgb-240p-640-uint8", LW_COLOR_RGB, 320, 240, 640, 640, BOXED, LW_UINT8, PIXELS, "NHWC"},
    {"bgr-500x375-224-fp32-nchw", LW_COLOR_BGR, 500, 375, 224, 224, LW_FIT_CENTER_CROP, LW_RESIZE_BILINEAR,
     LW_FP32, STANDARD, "NCHW"},
    {"gray-480p-96-int8", LW_COLOR_GRAY8, 640, 480, 96, 96, LW_FIT_STRETCH, LW_RESIZE_BILINEAR, LW_INT8,
     PIXELS, "NHWC"},
};

static void set_values(const job *work, lw_preproc_command *command) {
    static const float means[] = {0.485F, 0.456F, 0.406F}, deviations[] = {0.229F, 0.224F, 0.225F};
    for (size_t c = 0; c < 3; c++) {
        command->fill[c] = 114;
        if (work->values != PIXELS)
            command->normalize_scale[c] = 1 / (255 * (work->values == STANDARD ? deviations[c] : 1));
        if (work->values == STANDARD)
            command->normalize_bias[c] = -means[c] / deviations[c];
    }
    if (work->dtype == LW_INT8)
        lw_set_scale(&command->output, work->values == STANDARD ? 0.02F : 1,
                     work->values == STANDARD ? 0 : -128);
}

static void add_job(const char *item, const job *work) {
    const bool yuv = work->color >= LW_COLOR_NV12;
    const int64_t rows = yuv ? work->height * 3 / 2 : work->height,
                  channels = work->color <= LW_COLOR_BGR ? 3 : 1;
    const size_t frame_bytes = (size_t)(rows * work->width * channels);
    uint8_t *frame = bench_alloc(frame_bytes);
    uint64_t state = 1;
    for (size_t i = 0; i < frame_bytes; i++)
        frame[i] = (uint8_t)bench_random(&state);
    const lw_tensor input = lw_dense(LW_UINT8, frame, 3, (int64_t[]){rows, work->width, channels});
    lw_tensor output =
        lw_dense(work->dtype, NULL, 4, (int64_t[]){1, work->out_height, work->out_width, yuv ? 3 : channels});
    const int64_t tile[] = {1, 16, 32, 0};
    bench_check(
        lw_lay_out(&output, work->layout, strcmp(work->layout, "SIMA") ? NULL : tile, &output, &bench_error));
    void *tensor = bench_alloc((size_t)output.storage.nbytes);
    output.storage.addr = (uintptr_t)tensor;
    lw_preproc_command command = lw_make_preproc(&input, &output);
    command.color_in = work->color;
    command.yuv_matrix = LW_YUV_BT601; /* OpenCV has no other. */
    command.fit = work->fit;
    command.interpolation = work->interpolation;
    set_values(work, &command);
    bench_case test = bench_command(&command, sizeof command, bench_options.threads);
    test.bytes = (double)(frame_bytes + output.storage.nbytes);
    bench_add(item, "lanewise", &test);
    /* OpenCV has no such filter. */
    if (peers && bench_options.threads == 1 && work->interpolation != LW_RESIZE_ANTIALIASED) {
        test.run(test.state);
        peers(item, work, frame, tensor, test.bytes);
    }
}

BENCH_SUITE(preproc, "frames to network inputs: colour, resize, letterbox, normalization") {
    for (size_t i = 0; i < BENCH_COUNT(jobs); i++) {
        const char *item = bench_text("preproc/%s", jobs[i].name);
        if (bench_wanted(item))
            add_job(item, &jobs[i]);
    }
}
