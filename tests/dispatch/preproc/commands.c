/* Known answers, the helpers, and bad commands. */
#include "tests/support/expect.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 8, HEIGHT = 6, DRAFT_BYTES = 856 };

static uint8_t frame[3 * WIDTH * HEIGHT], result[4 * 4 * 3];

static lw_preproc_command sample(uint32_t color) {
    const lw_tensor output = lw_dense(LW_UINT8, result, 3, (int64_t[]){4, 4, 3});
    lw_preproc_command command = lw_make_preproc(NULL, &output);
    lw_set_frame(&command, color, WIDTH, HEIGHT, (const void *[]){frame, frame + 48, frame + 72}, NULL);
    memset(result, 0x5a, sizeof result);
    return command;
}

#define REFUSED_AS(status, color, change, text)                                                              \
    do {                                                                                                     \
        lw_preproc_command c = sample(LW_COLOR_##color);                                                     \
        change;                                                                                              \
        EXPECT_REFUSED(NULL, c, result, sizeof result, status, text);                                        \
    } while (0)
#define REFUSED(...) REFUSED_AS(LW_INVALID, __VA_ARGS__)

Test(refusals, parameters) {
    REFUSED(RGB, c.color_in = 6, "color_in is 6");
    REFUSED(RGB, c.color_out = LW_COLOR_NV12, "color_out is 4");
    REFUSED(RGB, c.interpolation = 3, "interpolation is 3");
    REFUSED(RGB, c.fit = 3, "fit is 3");
    REFUSED(NV12, c.yuv_matrix = 3, "yuv_matrix is 3");
    REFUSED(NV12, c.yuv_gray = 2, "yuv_gray is 2");
    REFUSED(NV12, c.yuv_range = 2, "yuv_range is 2");
    REFUSED(RGB, c.reserved = 1, "reserved");
    REFUSED(RGB, c.round_mode = 9, "round_mode is 9");
    REFUSED(RGB, c.normalize_scale[2] = NAN, "normalize_scale[2]");
    REFUSED(RGB, c.normalize_bias[0] = -INFINITY, "normalize_bias[0]");
    REFUSED(RGB, c.crop_x = -1, "crop_x is -1");
    REFUSED(RGB, c.crop_y = HEIGHT, "crop_y is 6");
    REFUSED(RGB, (c.crop_x = 1, c.crop_width = WIDTH), "crop_width is 8, but must be from 0 to 7");
    REFUSED(RGB, (c.crop_y = 5, c.crop_height = INT32_MAX), "crop_height");
    REFUSED(RGB, c.crop_height = INT32_MIN, "crop_height");
    REFUSED(RGB, c.resize_width = -4, "resize_width is -4");
    REFUSED_AS(LW_UNSUPPORTED, RGB, c.resize_height = INT32_MAX, "height becomes 2147483647");
    REFUSED_AS(LW_UNSUPPORTED, RGB, (c.fit = LW_FIT_CENTER_CROP, c.resize_height = 1 << 22), "width becomes");
    REFUSED(RGB, c.header.num_inputs = 2, "num_inputs");
}

Test(refusals, tensors) {
    const float bad_scales[] = {1, 0, 1};
    REFUSED(RGB, c.input.dtype = LW_INT8, "input.dtype is int8");
    REFUSED(RGB, c.input.dtype = LW_ABSENT, "input");
    REFUSED(RGB, c.input = lw_vector(LW_UINT8, frame, 9), "input.rank is 1");
    REFUSED(RGB, c.input.storage.nbytes--, "input");
    REFUSED(RGB, c.input.storage.addr = 0, "input");
    REFUSED(RGB, c.input.logical.sizes[1] = 0, "input.sizes[1] is 0");
    REFUSED(RGB, c.color_in = LW_COLOR_GRAY8, "input has 3 channels, but must have 1");
    REFUSED(GRAY8, c.color_in = LW_COLOR_BGR, "input has 1 channel, but must have 3");
    REFUSED(RGB, c.color_out = LW_COLOR_GRAY8, "output has 3 channels");
    REFUSED(RGB, c.output = lw_dense(LW_UINT8, result, 3, (int64_t[]){3, 2, 8}), "channels come last");
    REFUSED(RGB, c.output = lw_dense(LW_UINT8, result, 4, (int64_t[]){2, 2, 4, 3}), "batch of 2");
    REFUSED(RGB, lw_set_axes(&c.output, "NWC"), "none as H");
    REFUSED(RGB, lw_set_axes(&c.output, "DHW"), "axis D");
    REFUSED(RGB, c.output.logical.strides_bytes[1] = 2, "output");
    REFUSED(RGB, lw_set_axis_scales(&c.output, 2, bad_scales, NULL), "scale");
    REFUSED(RGB, c.output.storage.addr = (uintptr_t)frame + 5, "overlap");
    REFUSED(I420, c.chroma[1].storage.addr = (uintptr_t)result, "chroma[1]");
    REFUSED_AS(LW_UNSUPPORTED, RGB, (c.input.physical_kind = LW_TILED, c.input.physical.tiled.rank = 3),
               "strided");
    REFUSED_AS(LW_UNSUPPORTED, GRAY8,
               c.input = lw_strided(LW_UINT8, frame, 2, (int64_t[]){1, (1 << 22) + 1}, (int64_t[]){0, 0}),
               "2^22");
}

Test(refusals, planes) {
    REFUSED(NV12, c.chroma[1] = c.chroma[0], "chroma[1] is present");
    REFUSED(I420, c.chroma[1].dtype = LW_ABSENT, "chroma[1] is absent");
    REFUSED(I420, c.chroma[0].dtype = LW_ABSENT, "chroma[0] is absent");
    REFUSED(I420, c.color_in = LW_COLOR_GRAY8, "chroma[0] is present");
    REFUSED(NV12, c.chroma[0].logical.sizes[2] = 1, "chroma[0] has 1 channel");
    REFUSED(NV12, c.chroma[0].logical.sizes[0] = 2, "chroma[0].sizes[0] is 2, but must be 3");
    REFUSED(I420, c.chroma[1].storage.nbytes--, "chroma[1]");
    REFUSED(GRAY8, (c.color_in = LW_COLOR_NV12, c.input.logical.sizes[0] = 5), "height * 3 / 2 rows");
    REFUSED(GRAY8, (c.color_in = LW_COLOR_NV12, c.input.logical.sizes[1] = 7), "even width");
    REFUSED(GRAY8, (c.color_in = LW_COLOR_NV12, c.crop_height = 5), "the frame's height 4");
    REFUSED(GRAY8, (c.color_in = LW_COLOR_I420, c.input.logical.sizes[1] = 6), "gaps between rows");
}

Test(refusals, memory) {
    const lw_preproc_command command = sample(LW_COLOR_NV12);
    lw_context context = LW_CONTEXT_INIT;
    context.scratch_budget = 100;
    EXPECT_REFUSED(&context, command, result, sizeof result, LW_NO_MEMORY, "scratch_budget is 100");
    context = (lw_context){.scratch = frame + 100, .scratch_bytes = 1};
    EXPECT_REFUSED(&context, command, result, sizeof result, LW_NO_MEMORY, "scratch_bytes is 1");
    context = (lw_context){.scratch = frame + 50, .scratch_bytes = 1 << 20};
    EXPECT_REFUSED(&context, command, result, sizeof result, LW_INVALID, "context.scratch overlaps");
    const lw_region regions[] = {{(uintptr_t)frame, 48, frame, 0, .reserved0 = 0},
                                 {(uintptr_t)result, sizeof result, result, 1, .reserved0 = 0}};
    context = (lw_context){.struct_size = sizeof context, .regions = regions, .region_count = 2};
    EXPECT_REFUSED(&context, command, result, sizeof result, LW_INVALID, "chroma[0]");
}

/* Red in BT.601's limited range, stacked, in a block that ends where the draft's does. */
Test(answers, the_drafts_block_is_enough) {
    const uint8_t nv12[] = {81, 81, 81, 81, 90, 240};
    float reals[3];
    const lw_tensor input = lw_matrix(LW_UINT8, nv12, 3, 2),
                    output = lw_dense(LW_FP32, reals, 3, (int64_t[]){1, 1, 3});
    lw_preproc_command command = lw_make_preproc(&input, &output);
    command.color_in = LW_COLOR_NV12;
    command.color_out = LW_COLOR_BGR;
    command.normalize_scale[2] = 0.5F;
    command.normalize_bias[0] = -3;
    memset((uint8_t *)&command + DRAFT_BYTES, 0xff, sizeof command - DRAFT_BYTES);
    FOR_EACH_TIER (context) {
        memset(reals, 0xff, sizeof reals);
        cr_assert_eq(lw_execute(&context, &command, DRAFT_BYTES, NULL), LW_OK);
        cr_assert_arr_eq(reals, ((float[]){-3, 0, 127}), sizeof reals);
    }
}

Test(answers, the_odd_pixel_of_fill_goes_right_and_down) {
    const uint8_t gray[] = {0, 200};
    uint8_t found[4][4] = {{0}};
    const lw_tensor output = lw_matrix(LW_UINT8, found, 4, 4);
    lw_preproc_command command = lw_make_preproc(NULL, &output);
    lw_set_frame(&command, LW_COLOR_GRAY8, 2, 1, (const void *[]){gray}, NULL);
    command.resize_width = 3;
    command.resize_height = 1;
    command.fill[0] = 9;
    ASSERT_RUNS(NULL, command);
    cr_assert_arr_eq(found, ((uint8_t[]){9, 9, 9, 9, 0, 100, 200, 9, 9, 9, 9, 9, 9, 9, 9, 9}), sizeof found);
}

/* The first pixel of a frame that is BT.709's red all over. */
static uint8_t red_of(int64_t width, int64_t height, bool matrix_is_zero) {
    const uint8_t y = 63, uv[] = {102, 240};
    uint8_t rgb[3] = {0};
    const lw_tensor input = lw_strided(LW_UINT8, &y, 2, (int64_t[]){height, width}, (int64_t[]){0, 0});
    const lw_tensor output = lw_dense(LW_UINT8, rgb, 3, (int64_t[]){1, 1, 3});
    lw_preproc_command command = lw_make_preproc(&input, &output);
    command.color_in = LW_COLOR_NV12;
    command.chroma[0] =
        lw_strided(LW_UINT8, uv, 3, (int64_t[]){height / 2, width / 2, 2}, (int64_t[]){0, 0, 1});
    if (matrix_is_zero)
        command.yuv_matrix = 0;
    ASSERT_RUNS(NULL, command);
    return rgb[0];
}

Test(answers, the_matrix_follows_the_size_unless_it_is_named) {
    cr_expect_eq(red_of(1280, 720, false), 255);
    cr_expect_eq(red_of(1280, 544, false), 255);
    cr_expect_eq(red_of(720, 1280, false), 255);
    cr_expect_eq(red_of(720, 576, false), 233);
    cr_expect_eq(red_of(1280, 720, true), 233);
}

Test(answers, grey_from_a_limited_range_reaches_black_and_white) {
    const uint8_t nv12[] = {16, 235, 16, 235, 128, 128};
    uint8_t gray[2] = {1, 1};
    const lw_tensor input = lw_matrix(LW_UINT8, nv12, 3, 2), output = lw_matrix(LW_UINT8, gray, 1, 2);
    lw_preproc_command command = lw_make_preproc(&input, &output);
    command.color_in = LW_COLOR_NV12;
    ASSERT_RUNS(NULL, command);
    cr_expect(gray[0] == 0 && gray[1] == 255);
    command.yuv_gray = 0; /* As in every block that the first release stored. */
    ASSERT_RUNS(NULL, command);
    cr_expect(gray[0] == 16 && gray[1] == 235);
}

/* The weights are 1, 2, 3, 2 and 1, less those past an edge. */
Test(answers, stripes_shrink_to_about_their_mean) {
    const uint8_t stripes[] = {0, 255, 0, 255, 0, 255, 0, 255, 0, 255, 0, 255};
    uint8_t found[4];
    const lw_tensor input = lw_matrix(LW_UINT8, stripes, 1, 12), output = lw_matrix(LW_UINT8, found, 1, 4);
    lw_preproc_command command = lw_make_preproc(&input, &output);
    command.interpolation = LW_RESIZE_ANTIALIASED;
    FOR_EACH_TIER (context) {
        memset(found, 0, sizeof found);
        ASSERT_RUNS(&context, command);
        cr_assert_arr_eq(found, ((uint8_t[]){128, 113, 142, 128}), sizeof found);
    }
}

Test(refusals, an_antialiased_resize_counts_the_frame_as_work) {
    const lw_context context = {.struct_size = sizeof context, .work_limit = 1 << 16};
    lw_preproc_command command = sample(LW_COLOR_RGB);
    command.input = lw_strided(LW_UINT8, frame, 3, (int64_t[]){256, 256, 3}, (int64_t[]){0, 0, 1});
    command.interpolation = LW_RESIZE_ANTIALIASED;
    EXPECT_REFUSED(&context, command, result, sizeof result, LW_UNSUPPORTED, "work_limit");
}

Test(answers, an_empty_batch_does_nothing) {
    const lw_tensor input = lw_dense(LW_UINT8, NULL, 4, (int64_t[]){0, 6, 8, 3});
    const lw_tensor output = lw_dense(LW_FP16, NULL, 4, (int64_t[]){0, 4, 4, 3});
    const lw_preproc_command command = lw_make_preproc(&input, &output);
    ASSERT_RUNS(NULL, command);
}

static lw_preproc_command full_hd(const void *planes, void *tensor) {
    const lw_tensor output = lw_dense(LW_INT8, tensor, 3, (int64_t[]){640, 640, 3});
    lw_preproc_command command = lw_make_preproc(NULL, &output);
    lw_set_frame(&command, LW_COLOR_NV12, 1920, 1080, (const void *[]){planes, planes}, NULL);
    command.fit = LW_FIT_LETTERBOX;
    return command;
}

Test(helpers, the_inverse_map_takes_corners_back) {
    lw_preproc_command command = full_hd(NULL, NULL);
    double map[6];
    lw_error error;
    cr_assert_eq(lw_preproc_inverse_map(&command, map, &error), LW_OK);
    cr_assert_arr_eq(map, ((double[]){3, 0, 0, 0, 3, -420}), sizeof map);
    command.fit = LW_FIT_CENTER_CROP;
    command.crop_x = 100;
    command.crop_y = 760;
    command.crop_width = 480;
    cr_assert_eq(lw_preproc_inverse_map(&command, map, &error), LW_OK);
    cr_assert_arr_eq(map, ((double[]){0.5, 0, 180, 0, 0.5, 760}), sizeof map);
    command.crop_x = 1920;
    EXPECT_FAILURE(lw_preproc_inverse_map(&command, map, &error), error, LW_INVALID, "crop_x is 1920");
    EXPECT_FAILURE(lw_preproc_inverse_map(NULL, map, &error), error, LW_INVALID, "NULL");
    command.header.op_type = LW_OP_CAST;
    EXPECT_FAILURE(lw_preproc_inverse_map(&command, map, &error), error, LW_INVALID,
                   "op_type is 8, but must be 7");
}

Test(answers, a_tight_budget_costs_threads_before_it_fails) {
    const lw_preproc_command command = full_hd(NULL, NULL);
    lw_context context = LW_CONTEXT_INIT;
    test_workers workers;
    lw_info info;
    lw_error error;
    context.scratch_budget = 64;
    while (lw_query(&context, &command, sizeof command, &info, NULL) == LW_NO_MEMORY)
        context.scratch_budget += 64;
    const size_t least = context.scratch_budget = (size_t)info.scratch_bytes;
    use_real_threads(&context, &workers, 4);
    cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect_eq(info.scratch_bytes, least);
    context.scratch_budget--;
    EXPECT_FAILURE(lw_query(&context, &command, sizeof command, &info, &error), error, LW_NO_MEMORY,
                   "but the command needs at least");
}

Test(helpers, a_frame_takes_little_scratch_and_uses_threads) {
    uint8_t *planes = calloc(1920, 1080), *tensor = calloc(640, 1920);
    const lw_preproc_command command = full_hd(planes, tensor);
    lw_info info;
    cr_assert_eq(lw_query(NULL, &command, sizeof command, &info, NULL), LW_OK);
    cr_assert(info.scratch_bytes < 32768 && info.flags == 0);
    lw_context context = LW_CONTEXT_INIT;
    test_workers workers;
    use_real_threads(&context, &workers, 4);
    ASSERT_RUNS(&context, command);
    cr_assert_eq(workers.calls, 1);
    free(planes);
    free(tensor);
}
