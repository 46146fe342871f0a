/* Transposed convolution against the reference convolution of the upsampled input with the mirrored kernel.
 */
#include "tests/support/expect.h"
#include "tests/support/layer/floats.h"
#include "tests/support/layer/placed.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

typedef struct transposition {
    bool floats;
    layer model; /* With the small input and the command's weights. */
    window axes[LW_MAX_SPATIAL];
    uint32_t output_padding[LW_MAX_SPATIAL];
} transposition;

static layer_shape random_axes(transposition *job, bool deep, rng *random) {
    layer_shape shape = {.spatial_rank = (uint32_t)RNG_PICK(random, 1, 2, 2, 2, 3),
                         .batch_rank = 1,
                         .batch = {RNG_PICK(random, 1, 1, 2)},
                         .groups = RNG_PICK(random, 1, 1, 1, 2, 5),
                         .inputs = RNG_PICK(random, 0, 1, 3, 4, 8, 17, 32),
                         .outputs = RNG_PICK(random, 1, 2, 7, 16, 33, 70)};
    if (deep) {
        shape.spatial_rank = 1;
        shape.groups = shape.batch[0] = 1;
        shape.inputs = rng_between(random, 20000, 40000);
        shape.outputs = rng_between(random, 1, 17);
    }
    const int64_t longest = deep ? 4 : shape.spatial_rank == 1 ? 300 : 14 / shape.spatial_rank;
    for (uint32_t i = 0; i < shape.spatial_rank; i++) {
        window *axis = &job->axes[i];
        const bool long_line = shape.spatial_rank == 2 && i == 1 && rng_chance(random, 15);
        *axis = (window){long_line ? rng_between(random, 48, 70) : rng_between(random, 1, longest),
                         rng_between(random, 1, 7 - shape.spatial_rank),
                         RNG_PICK(random, 1, 2, 2, 3, 4),
                         RNG_PICK(random, 1, 1, 1, 2, 3),
                         0,
                         0};
        job->output_padding[i] = (uint32_t)rng_between(random, 0, axis->stride - 1);
        const int64_t reach = axis->dilation * (axis->kernel - 1);
        const int64_t full = (axis->size - 1) * axis->stride + reach + 1 + job->output_padding[i];
        axis->before = rng_between(random, 0, full - 1 < 4 ? full - 1 : 4);
        axis->after = rng_between(random, 0, full - axis->before - 1 < 4 ? full - axis->before - 1 : 4);
        shape.axes[i] =
            (window){full - axis->before - axis->after + reach, axis->kernel, 1, axis->dilation, 0, 0};
    }
    return shape;
}

/* The pixel of the upsampled image that a pixel of the small one lands on, or -1. */
static int64_t upsampled_pixel(const transposition *job, int64_t pixel) {
    const layer_shape *shape = &job->model.shape;
    int64_t place = 0, step = 1;
    for (uint32_t i = shape->spatial_rank; i-- > 0;) {
        const window *axis = &job->axes[i];
        const int64_t x =
            pixel % axis->size * axis->stride + axis->dilation * (axis->kernel - 1) - axis->before;
        if (x < 0 || x >= shape->axes[i].size)
            return -1;
        place += x * step;
        step *= shape->axes[i].size;
        pixel /= axis->size;
    }
    return place + pixel * step;
}

static void shrink_input(transposition *job, rng *random) {
    layer *model = &job->model;
    operand *big = &model->input;
    int64_t sizes[LW_MAX_RANK];
    memcpy(sizes, big->sizes, sizeof sizes);
    for (uint32_t i = 0; i < model->shape.spatial_rank; i++)
        sizes[i + 1] = job->axes[i].size;
    operand small = operand_make(big->dtype, big->rank, sizes);
    if (job->floats)
        fill_floats(&small, random);
    else
        rng_fill(random, small.values, operand_bytes(&small));
    operand_fill(big, big->zero_points[0]);
    const size_t bytes = (size_t)sizes[big->rank - 1] * lw_dtype_bytes(big->dtype);
    for (size_t pixel = 0; pixel * bytes < operand_bytes(&small); pixel++) {
        const int64_t place = upsampled_pixel(job, (int64_t)pixel);
        if (place >= 0)
            memcpy(big->values + (size_t)place * bytes, small.values + pixel * bytes, bytes);
    }
    if (job->floats) {
        take_floats(model, reference_floats(model));
    } else {
        int64_t *sums = reference_sums(model);
        reference_output(model, sums);
        free(sums);
    }
    uint8_t *big_values = big->values;
    big->values = small.values;
    big->repeated_axes = 0;
    memcpy(big->sizes, sizes, sizeof sizes);
    small.values = big_values;
    operand_free(&small);
}

/* Mirroring every axis reverses the order of a filter's taps. */
static void mirror_kernel(layer *model) {
    const size_t tap = (size_t)model->shape.inputs * lw_dtype_bytes(model->weights.dtype);
    const size_t count = operand_bytes(&model->weights);
    const size_t filter = count / (size_t)shape_channels(&model->shape);
    uint8_t *mirrored = zeroed(count, 1);
    for (size_t i = 0; i < count; i += tap)
        memcpy(mirrored + i, model->weights.values + i / filter * filter + filter - tap - i % filter, tap);
    memcpy(model->weights.values, mirrored, count);
    free(mirrored);
}

static void check(const transposition *job, lw_context context, uint64_t seed) {
    rng random = {seed};
    line notes = {0};
    placed_layer placed;
    layer_place(&job->model, (layer_placing){.any_layout = rng_chance(&random, 50)}, seed, &placed, &notes);
    lw_transposed_conv_command command = {.conv = placed.command};
    command.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
    for (uint32_t i = 0; i < job->model.shape.spatial_rank; i++) {
        command.conv.stride[i] = (uint32_t)job->axes[i].stride;
        command.conv.pad_before[i] = (uint32_t)job->axes[i].before;
        command.conv.pad_after[i] = (uint32_t)job->axes[i].after;
        command.output_padding[i] = job->output_padding[i];
    }
    test_workers workers;
    use_shuffled_tasks(&context, &workers, (uint32_t)RNG_PICK(&random, 1, 3), seed);
    if (rng_chance(&random, 60) && job->model.weights.dtype != LW_INT16) {
        const lw_context packer = rng_chance(&random, 70) ? context : tier_context(seed % tier_count());
        lw_error error;
        if (!placed_pack(&placed, packer, &command, sizeof command, &command.conv.weights, &error))
            cr_assert_fail("%s", error.message);
    }
    const char *complaint = placed_run(&placed, context, &command, sizeof command);
    if (complaint)
        cr_assert_fail("LANEWISE_TEST_SEED=%llu: %s: %s", (unsigned long long)seed, complaint, notes.text);
    placed_free(&placed);
}

static void check_random(uint64_t cases, layer (*random_layer)(const layer_shape *, rng *)) {
    const bool floats = random_layer == random_float_layer;
    FOR_EACH_SEED (seed, cases) {
        rng random = {seed};
        transposition job = {.floats = floats};
        layer_shape shape;
        do
            shape = random_axes(&job, !floats && seed % 10 == 0, &random);
        while (floats && shape_multiplies(&shape) > 100000);
        job.model = random_layer(&shape, &random);
        shrink_input(&job, &random);
        mirror_kernel(&job.model);
        FOR_EACH_TIER (context)
            check(&job, context, seed);
        layer_free(&job.model);
    }
}

Test(transposed, random) {
    check_random(200, layer_random);
}

Test(transposed, floats) {
    check_random(100, random_float_layer);
}

Test(transposed, int16) {
    check_random(40, random_int16_layer);
}

Test(transposed, padding_that_is_no_multiple_of_the_stride) {
    const int8_t input[] = {1, 2}, weights[] = {1, 2, 3, 4};
    const int32_t expected[] = {2, 5, 8, 6};
    int32_t output[4];
    const lw_tensor x = lw_dense(LW_INT8, input, 3, (int64_t[]){1, 2, 1}),
                    w = lw_dense(LW_INT8, weights, 3, (int64_t[]){1, 4, 1});
    const lw_tensor y = lw_dense(LW_INT32, output, 3, (int64_t[]){1, 4, 1});
    lw_transposed_conv_command command = lw_make_transposed_conv(&x, &w, NULL, &y);
    command.conv.stride[0] = 2;
    command.conv.pad_before[0] = command.conv.pad_after[0] = 1;
    FOR_EACH_TIER (context) {
        memset(output, 0x55, sizeof output);
        ASSERT_RUNS(&context, command);
        cr_expect_arr_eq(output, expected, sizeof output);
    }
    command.output_padding[0] = 1;
    EXPECT_REFUSED(NULL, command, output, sizeof output, LW_INVALID, "output_padding 1 gives 5");
    command.reserved = 1;
    EXPECT_REFUSED(NULL, command, output, sizeof output, LW_INVALID, "reserved is not zero");
}
