/* REDUCE against docs/reference/integers.md, one element at a time. */
#include "tests/dispatch/rows/trial.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct total {
    double sum, extreme, index, count;
} total;

/* The multiplier of a mean is cut short, so its result is known only to within a step. */
static void set_result(trial *drawn, size_t index, const total *found) {
    const operand *input = &drawn->tensors[0];
    operand *output = &drawn->tensors[1];
    const uint32_t function = drawn->command.reduce.function;
    const double ratio = (double)scale_of(input) / scale_of(output), zero = output->zero_points[0];
    const double centred = found->sum - found->count * input->zero_points[0];
    if (function >= LW_REDUCE_ARG_MAX)
        set_clamped(output, index, found->index, NULL);
    else if (output->dtype == LW_FP32)
        ((float *)output->values)[index] = (float)(function == LW_REDUCE_SUM    ? found->sum
                                                   : function == LW_REDUCE_MEAN ? found->sum / found->count
                                                                                : found->extreme);
    else if (function != LW_REDUCE_MEAN)
        set_clamped(output, index,
                    function == LW_REDUCE_SUM ? zero + rescaled(centred, ratio) : found->extreme, NULL);
    else
        cr_assert(fabs(fmin(fmax(zero + centred * ratio / found->count, (double)dtype_least(output->dtype)),
                            (double)dtype_most(output->dtype)) -
                       (double)operand_get(output, index)) < 0.76);
}

static void fill_output(trial *drawn) {
    const operand *input = &drawn->tensors[0];
    const lw_reduce_command *command = &drawn->command.reduce;
    const size_t outputs = operand_count(&drawn->tensors[1]);
    total *totals = zeroed(outputs, sizeof *totals);
    if (command->function == LW_REDUCE_MEAN)
        expect_scalar_result(drawn);
    for (size_t i = 0, count = operand_count(input); i < count; i++) {
        size_t own = 0, step = 1, rest = i;
        for (uint32_t axis = input->rank; axis-- > 0; rest /= (size_t)input->sizes[axis]) {
            const size_t size = command->axes >> axis & 1 ? 1 : (size_t)input->sizes[axis];
            own += rest % size * step;
            step *= size;
        }
        total *found = &totals[own];
        const double value = number_at(input, i);
        found->sum = input->dtype == LW_FP32 ? (float)(found->sum + value) : found->sum + value;
        if (found->count == 0 || (command->function % 2 ? value < found->extreme : value > found->extreme))
            found->extreme = value, found->index = found->count;
        found->count++;
    }
    for (size_t i = 0; i < outputs; i++)
        set_result(drawn, i, &totals[i]);
    free(totals);
}

static void draw_for(trial *drawn, rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes,
                     uint32_t axes) {
    const uint32_t function =
        (uint32_t)rng_between(random, dtype == LW_INT32 ? LW_REDUCE_MAX : 0, LW_REDUCE_ARG_MIN);
    const bool keeps = rng_chance(random, 50);
    int64_t kept[LW_MAX_RANK];
    uint32_t kept_rank = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        if (keeps || !(axes >> axis & 1))
            kept[kept_rank++] = axes >> axis & 1 ? 1 : sizes[axis];
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    *input = dtype == LW_FP32 ? draw_floats(random, rank, sizes) : draw_integers(random, dtype, rank, sizes);
    if (function <= LW_REDUCE_MEAN && dtype != LW_FP32) {
        *output = draw_integers(random, dtype, kept_rank, kept);
        if (output->scheme && !output->inverse)
            output->scales[0] =
                scale_of(input) * draw_magnitude(random, -2, function == LW_REDUCE_SUM ? 5 : 1);
        else
            quantize_like(output, input);
    } else {
        *output = operand_make(function >= LW_REDUCE_ARG_MAX ? LW_INT32 : dtype, kept_rank, kept);
    }
    drawn->command.reduce = lw_make_reduce(function, NULL, axes, NULL);
    fill_output(drawn);
}

static void draw_with(trial *drawn, rng *random, uint32_t dtype) {
    int64_t sizes[LW_MAX_RANK], terms = 1;
    const uint32_t rank = draw_sizes(random, 0, sizes);
    uint32_t axes = 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (sizes[axis] && terms * sizes[axis] < 30000 && rng_chance(random, 45)) {
            axes |= 1U << axis;
            terms *= sizes[axis];
        }
    }
    draw_for(drawn, random, dtype, rank, sizes, axes);
}

static void draw_narrow(trial *drawn, rng *random) {
    draw_with(drawn, random, (uint32_t)RNG_PICK(random, LW_INT8, LW_INT8, LW_UINT8, LW_INT16, LW_INT16));
}

Test(reduce, narrow_integers) {
    check_trials(draw_narrow, 400);
}

static void draw_wide(trial *drawn, rng *random) {
    draw_with(drawn, random, (uint32_t)RNG_PICK(random, LW_FP32, LW_FP32, LW_INT32));
}

Test(reduce, floats_and_int32) {
    check_trials(draw_wide, 80);
}

/* Images whose taps are joined to fill vectors. */
static void draw_image(trial *drawn, rng *random) {
    const int64_t sizes[] = {rng_between(random, 1, 2), rng_between(random, 5, 30),
                             rng_between(random, 20, 30), RNG_PICK(random, 2, 3, 8, 15, 16, 24, 72)};
    draw_for(drawn, random, (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8, LW_INT16), 4, sizes, 6);
}

Test(reduce, height_and_width) {
    check_trials(draw_image, 40);
}

/* An index shares a lane with its value up to 2^16 terms. Many channels take several passes, and threads. */
static void draw_long(trial *drawn, rng *random) {
    const bool deep = rng_chance(random, 50);
    const int64_t sizes[] = {deep ? RNG_PICK(random, 65536, 65537) : 700,
                             deep ? 1 : rng_between(random, 1020, 1100)};
    draw_for(drawn, random, LW_INT8, 2, sizes, 1);
}

Test(reduce, many_terms_or_channels) {
    check_trials(draw_long, 8);
}
