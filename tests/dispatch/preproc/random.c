/* Random commands on every tier, between guard pages, against the reference. */
#include "tests/dispatch/convert/reference.h"
#include "tests/dispatch/preproc/reference.h"
#include "tests/support/crash.h"
#include "tests/support/expect.h"
#include "tests/support/float_mode.h"
#include "tests/support/parallel.h"
#include "tests/support/site.h"
#include "tests/support/tiers.h"

#include <stdio.h>
#include <string.h>

typedef struct limits {
    int64_t input[2], output[2]; /* The greatest height and width. */
    int64_t ratio;               /* Not 0: the input is a whole multiple of the output, up to this. */
} limits;

typedef struct trial {
    site memory;
    frames input;
    operand output;
    lw_preproc_command command;
    placed_output placed;
    char title[64];
} trial;

static operand random_plane(rng *random, int64_t batch, int64_t height, int64_t width, int64_t channels) {
    operand plane = operand_make(LW_UINT8, 4, (int64_t[]){batch, height, width, channels});
    rng_fill(random, plane.values, operand_bytes(&plane));
    if (rng_chance(random, 20))
        for (size_t i = 0; i < operand_bytes(&plane); i++)
            plane.values[i] = plane.values[i] & 1 ? 255 : 0;
    return plane;
}

static void draw_input(trial *run, int64_t batch, int64_t height, int64_t width) {
    rng *random = &run->memory.random;
    const uint32_t color = run->input.color = (uint32_t)rng_between(random, LW_COLOR_RGB, LW_COLOR_I420);
    run->input.planes[0] = random_plane(random, batch, height, width, color <= LW_COLOR_BGR ? 3 : 1);
    for (uint32_t i = 1; i + LW_COLOR_GRAY8 <= color; i++)
        run->input.planes[i] =
            random_plane(random, batch, (height + 1) / 2, (width + 1) / 2, color == LW_COLOR_NV12 ? 2 : 1);
    run->command.color_in = color;
}

static void draw_params(trial *run, bool keeps_ratio) {
    rng *random = &run->memory.random;
    lw_preproc_command *command = &run->command;
    const int64_t *frame = run->input.planes[0].sizes;
    command->interpolation = (uint32_t)RNG_PICK(random, 0, 0, 1, 2, 2);
    command->yuv_matrix = (uint32_t)rng_between(random, 0, LW_YUV_BY_SIZE);
    command->yuv_gray = rng_chance(random, 50);
    command->yuv_range = rng_chance(random, 50);
    rng_fill(random, command->fill, sizeof command->fill);
    const bool normalizes = rng_chance(random, 60);
    for (size_t c = 0; normalizes && c < 3; c++) {
        command->normalize_scale[c] = (float)rng_between(random, -4, 20) / (float)RNG_PICK(random, 4, 255);
        command->normalize_bias[c] = (float)rng_between(random, -900, 300) / 7;
    }
    if (keeps_ratio)
        return;
    command->fit = (uint32_t)rng_between(random, 0, 2);
    if (rng_chance(random, 40)) {
        command->crop_x = (int32_t)rng_between(random, 0, frame[2] - 1);
        command->crop_y = (int32_t)rng_between(random, 0, frame[1] - 1);
        command->crop_width = (int32_t)rng_between(random, 0, frame[2] - command->crop_x);
        command->crop_height = (int32_t)rng_between(random, 0, frame[1] - command->crop_y);
    }
    if (rng_chance(random, 30)) {
        command->resize_width = (int32_t)rng_between(random, 0, run->output.sizes[2] * 3 / 2);
        command->resize_height = (int32_t)rng_between(random, 0, run->output.sizes[1] * 3 / 2);
    }
    /* A sliver would have to grow past the limit to cover the box. */
    if (command->fit == LW_FIT_CENTER_CROP && frame[2] > 2000)
        command->fit = LW_FIT_LETTERBOX;
}

static void draw_output(trial *run, int64_t batch, int64_t height, int64_t width) {
    rng *random = &run->memory.random;
    const uint32_t dtype =
        (uint32_t)(rng_chance(random, 75) ? RNG_PICK(random, LW_UINT8, LW_INT8, LW_FP32)
                                          : RNG_PICK(random, LW_INT16, LW_UINT16, LW_INT32, LW_UINT32,
                                                     LW_INT64, LW_BF16, LW_FP16, LW_FP64));
    const uint32_t color = run->command.color_out =
        (uint32_t)rng_between(random, LW_COLOR_RGB, LW_COLOR_GRAY8);
    operand *output = &run->output;
    *output = operand_make(dtype, 4, (int64_t[]){batch, height, width, color == LW_COLOR_GRAY8 ? 1 : 3});
    run->command.round_mode =
        (uint32_t)(is_float(dtype) ? RNG_PICK(random, 0, 0, 1, 2) : RNG_PICK(random, 0, 0, 1, 3, 4, 128));
    if (is_float(dtype) || rng_chance(random, 30))
        return;
    const uint32_t scheme = (uint32_t)RNG_PICK(random, LW_QUANT_PER_TENSOR, LW_QUANT_PER_TENSOR,
                                               LW_QUANT_PER_AXIS, LW_QUANT_PER_AXIS, LW_QUANT_PER_ROW);
    operand_quantize(output, scheme, (uint32_t)RNG_PICK(random, 0, 1, 2, 3, 3, 3));
    output->inverse = rng_chance(random, 20);
    const bool shifts = rng_chance(random, 40);
    for (size_t i = 0; i < output->param_count; i++) {
        output->scales[i] = shifts ? 1 : (float)rng_between(random, 10, 200) / 77;
        output->zero_points[i] =
            (int32_t)(shifts ? 0 : rng_between(random, 0, 127)) - (dtype == LW_INT8 ? 128 : 0);
    }
}

static void expect_values(trial *run) {
    operand *output = &run->output, reals = operand_make(LW_FP32, 4, output->sizes);
    int64_t at[4] = {0};
    for (size_t i = 0; i < operand_count(output); i++, next_index(at, output->sizes, 4)) {
        const float real = reference_preproc(&run->command, &run->input, output->sizes[2], output->sizes[1],
                                             (point){at[0], at[1], at[2], at[3]});
        memcpy(reals.values + sizeof real * i, &real, sizeof real);
    }
    lw_convert_command convert = {.input = lw_dense(LW_FP32, reals.values, 4, reals.sizes),
                                  .output = lw_dense(output->dtype, output->values, 4, output->sizes),
                                  .round_mode = run->command.round_mode};
    convert.output.flags = output->inverse ? LW_INVERSE_SCALE : 0;
    if (output->scheme == LW_QUANT_PER_TENSOR)
        lw_set_scale(&convert.output, output->scales[0], output->zero_points[0]);
    else if (output->scheme == LW_QUANT_PER_AXIS)
        lw_set_axis_scales(&convert.output, output->quant_axis, output->scales, output->zero_points);
    else if (output->scheme == LW_QUANT_PER_ROW)
        lw_set_row_scales(&convert.output, output->scales, output->zero_points);
    reference_convert(&convert, reals.values, output->values);
    operand_free(&reals);
}

/* Lists the axes in any order, with tags; or as they are, with those of size 1 sometimes dropped. */
static lw_tensor place(trial *run, const operand *tensor, placed_output *output) {
    rng *random = &run->memory.random;
    const layout_kind kind = rng_chance(random, 40)
                                 ? LAYOUT_DENSE
                                 : (layout_kind)rng_between(random, 1, output ? LAYOUT_TILED : LAYOUT_PADDED);
    size_t order[LW_MAX_RANK] = {0, 1, 2, 3};
    char letters[5] = "????";
    operand listed = *tensor;
    if (tensor->scheme != LW_QUANT_PER_ROW && rng_chance(random, 35)) {
        if (rng_chance(random, 50))
            rng_permutation(random, order, 4);
        else
            memcpy(order, (size_t[]){0, 3, 1, 2}, 4 * sizeof *order);
        for (size_t i = 0; i < 4; i++)
            letters[i] = "NHWC"[order[i]];
    } else if (tensor->scheme != LW_QUANT_PER_AXIS && tensor->sizes[0] == 1 && rng_chance(random, 50)) {
        listed.rank = tensor->sizes[3] == 1 && tensor->scheme != LW_QUANT_PER_ROW ? 2 : 3;
        memcpy(listed.sizes, tensor->sizes + 1, 3 * sizeof *listed.sizes);
        letters[listed.rank] = 0;
    }
    lw_tensor placed = site_place(&run->memory, &listed, order, kind, output);
    lw_set_axes(&placed, letters);
    return placed;
}

static bool place_stacked(trial *run) {
    const operand *planes = run->input.planes;
    const int64_t *sizes = planes->sizes;
    if (!planes[1].dtype || sizes[1] % 2 || sizes[2] % 2 || rng_chance(&run->memory.random, 30))
        return false;
    operand stacked = operand_make(LW_UINT8, 4, (int64_t[]){sizes[0], sizes[1] * 3 / 2, sizes[2], 1});
    uint8_t *next = stacked.values;
    for (size_t frame = 0; frame < (size_t)sizes[0]; frame++) {
        for (size_t i = 0; i < 3 && planes[i].dtype; i++) {
            const size_t bytes = operand_bytes(&planes[i]) / (size_t)sizes[0];
            memcpy(next, planes[i].values + frame * bytes, bytes);
            next += bytes;
        }
    }
    run->command.input = planes[2].dtype ? site_place(&run->memory, &stacked, NULL, LAYOUT_DENSE, NULL)
                                         : place(run, &stacked, NULL);
    if (planes[2].dtype)
        lw_set_axes(&run->command.input, "NHWC");
    operand_free(&stacked);
    return true;
}

static void place_tensors(trial *run) {
    lw_preproc_command *command = &run->command;
    lw_tensor *const fields[] = {&command->input, &command->chroma[0], &command->chroma[1]};
    run->memory.uses_regions = rng_chance(&run->memory.random, 25);
    if (!place_stacked(run))
        for (size_t i = 0; i < 3 && run->input.planes[i].dtype; i++)
            *fields[i] = place(run, &run->input.planes[i], NULL);
    command->output = place(run, &run->output, &run->placed);
}

static void run_on_tier(trial *run, lw_context context) {
    rng *random = &run->memory.random;
    const placed_output *placed = &run->placed;
    test_workers workers;
    if (rng_chance(random, 30))
        use_shuffled_tasks(&context, &workers, 7, rng_next(random));
    else if (rng_chance(random, 40))
        use_real_threads(&context, &workers, 3);
    context.regions = run->memory.regions;
    context.region_count = run->memory.region_count;
    context.scratch_budget = rng_chance(random, 30) ? (size_t)RNG_PICK(random, 8000, 20000, 60000) : 0;
    lw_info info;
    lw_error error;
    if (lw_query(&context, &run->command, sizeof run->command, &info, &error) != LW_OK)
        cr_assert_fail("%s: %s", run->title, error.message);
    if (context.scratch_budget && info.scratch_bytes > context.scratch_budget)
        cr_assert_fail("%s on %s: the scratch is over budget", run->title, context.isa);
    if (kernel_is_of_tier(info.kernel, "scalar") &&
        (!strcmp(context.isa, "avx2") || !strcmp(context.isa, "neon")))
        cr_assert_fail("%s on %s runs %s", run->title, context.isa, info.kernel);
    context.scratch_bytes = (size_t)info.scratch_bytes;
    context.scratch = site_alloc(&run->memory, context.scratch_bytes);
    memset(placed->storage, GUARD_FILL, placed->bytes);
    if (rng_chance(random, 30))
        enter_odd_float_mode((unsigned)rng_next(random));
    const lw_status status = lw_execute(&context, &run->command, sizeof run->command, &error);
    leave_odd_float_mode();
    if (status != LW_OK)
        cr_assert_fail("%s on %s: %s", run->title, context.isa, error.message);
    for (size_t i = 0; i < placed->bytes; i++)
        if (placed->storage[i] != placed->expected[i])
            cr_assert_fail("%s on %s: byte %zu of %zu is %02x, not %02x", run->title, context.isa, i,
                           placed->bytes, placed->storage[i], placed->expected[i]);
}

static void check_seed(uint64_t seed, limits most) {
    trial run = {.memory.random = {seed}, .command = lw_make_preproc(NULL, NULL)};
    rng *random = &run.memory.random;
    snprintf(run.title, sizeof run.title, "seed %llu", (unsigned long long)seed);
    print_on_crash(run.title);
    const int64_t batch = RNG_PICK(random, 1, 1, 1, 1, 1, 2, 3);
    int64_t input[2], output[2];
    for (size_t axis = 0; axis < 2; axis++) {
        output[axis] = rng_between(random, 1, most.output[axis]);
        input[axis] = most.ratio ? output[axis] * rng_between(random, 1, most.ratio)
                                 : rng_between(random, 1, most.input[axis]);
    }
    draw_input(&run, batch, input[0], input[1]);
    draw_output(&run, batch, output[0], output[1]);
    draw_params(&run, most.ratio);
    expect_values(&run);
    place_tensors(&run);
    FOR_EACH_TIER (context)
        run_on_tier(&run, context);
    if (!guard_intact(&run.memory.pool))
        cr_assert_fail("%s wrote outside a buffer", run.title);
    print_on_crash(NULL);
    guard_release(&run.memory.pool);
    operand_free(&run.output);
    for (size_t i = 0; i < 3; i++)
        operand_free(&run.input.planes[i]);
}

#define FAMILY(name, cases, ...)                                                                             \
    Test(random, name) {                                                                                     \
        FOR_EACH_SEED (seed, cases)                                                                          \
            check_seed(seed, (limits){__VA_ARGS__});                                                         \
    }

FAMILY(tiny, 500, {6, 20}, {6, 20}, 0)
FAMILY(small, 400, {20, 150}, {12, 110}, 0)
FAMILY(whole_ratios, 250, {0, 0}, {4, 100}, 5)
FAMILY(steep_downscaling, 150, {12, 3000}, {3, 90}, 0)
FAMILY(very_wide, 40, {3, 20000}, {2, 40}, 0)
FAMILY(very_tall, 60, {900, 70}, {6, 40}, 0)
FAMILY(several_strips, 30, {5, 4000}, {4, 2600}, 0)
FAMILY(several_tasks, 12, {200, 200}, {400, 400}, 0)
