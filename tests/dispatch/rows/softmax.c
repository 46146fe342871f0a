/* The scalar tier against double precision, and every tier against scalar. tests/tools/python compares the
 * fixed-point bits with TFLite Micro's. */
#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <math.h>

static double real_value(const operand *tensor, size_t index) {
    if (tensor->dtype == LW_FP32)
        return ((const float *)tensor->values)[index];
    return (double)scale_of(tensor) * (double)(operand_get(tensor, index) - tensor->zero_points[0]);
}

/* In fixed point each addend of the sum may be off by 2^-20, and the output by half a step. */
static void check_row(const trial *drawn, size_t first, size_t step, size_t count) {
    const operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    const double beta = drawn->command.softmax.beta == 0 ? 1 : drawn->command.softmax.beta, n = (double)count;
    double greatest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        greatest = fmax(greatest, real_value(input, first + i * step));
    for (size_t i = 0; i < count; i++)
        sum += exp(beta * (real_value(input, first + i * step) - greatest));
    for (size_t i = 0; i < count; i++) {
        const double below = beta * (greatest - real_value(input, first + i * step)),
                     found = real_value(output, first + i * step);
        const double wanted = fmin(exp(-below) / sum, input->dtype == LW_FP32 ? 1 : 255.0 / 256);
        const double bound = input->dtype == LW_FP32 ? (2 * below + n / 16 + 32) * 0x1p-24 * wanted + 0x1p-126
                                                     : 0.501 / 256 + wanted * n * 0x1p-20;
        if (!(fabs(found - wanted) <= bound))
            cr_assert_fail("element %zu of %zu is %.9g, but should be %.9g", i, count, found, wanted);
    }
}

static void finish(trial *drawn, rng *random) {
    const operand *input = &drawn->tensors[0];
    lw_softmax_command *command = &drawn->command.softmax;
    *command = lw_make_softmax(NULL, NULL);
    command->axis_from_last = rng_chance(random, 75) ? 0 : (uint32_t)rng_between(random, 0, input->rank - 1);
    command->beta = rng_chance(random, 70) ? 0 : draw_magnitude(random, rng_chance(random, 10) ? -40 : -3, 3);
    expect_scalar_result(drawn);
    size_t step = 1;
    for (uint32_t back = 1; back <= command->axis_from_last; back++)
        step *= (size_t)input->sizes[input->rank - back];
    const size_t count = (size_t)input->sizes[input->rank - 1 - command->axis_from_last];
    for (size_t first = 0, total = operand_count(input); first < total; first++)
        if (first / step % count == 0)
            check_row(drawn, first, step, count);
}

static void draw_fixed_values(trial *drawn, rng *random, uint32_t rank, const int64_t *sizes) {
    operand *output = &drawn->tensors[1];
    drawn->tensors[0] = draw_bytes(random, rank, sizes);
    *output = operand_make((uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8), rank, sizes);
    operand_quantize(output, LW_QUANT_PER_TENSOR, 0);
    output->scales[0] = 1.0F / 256;
    output->zero_points[0] = (int32_t)dtype_least(output->dtype);
    finish(drawn, random);
}

static void draw_fixed(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 1, sizes);
    draw_fixed_values(drawn, random, rank, sizes);
}

static void draw_short_rows(trial *drawn, rng *random) {
    const int64_t columns = rng_chance(random, 40) ? 2 : rng_between(random, 1, 13);
    draw_fixed_values(drawn, random, 2, (int64_t[]){rng_between(random, 20, 1000), columns});
}

Test(softmax, many_short_rows) {
    check_trials(draw_short_rows, 80);
}

Test(softmax, fixed_point) {
    check_trials(draw_fixed, 300);
}

static void draw_float(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 1, sizes);
    drawn->tensors[0] = draw_floats(random, rank, sizes);
    drawn->tensors[1] = operand_make(LW_FP32, rank, sizes);
    finish(drawn, random);
}

Test(softmax, floats) {
    check_trials(draw_float, 300);
}

Test(softmax, a_mask_gives_zero_and_a_nan_spreads) {
    FOR_EACH_TIER (context) {
        for (int odd = 0; odd < 41; odd++) {
            float x[3][41] = {{0}};
            x[0][odd] = -INFINITY, x[1][odd] = NAN, x[2][odd] = INFINITY;
            const lw_tensor tensor = lw_matrix(LW_FP32, x, 3, 41);
            const lw_softmax_command command = lw_make_softmax(&tensor, &tensor);
            ASSERT_RUNS(&context, command);
            for (int i = 0; i < 41; i++)
                if (x[0][i] != (i == odd ? 0 : 1.0F / 40) || !isnan(x[1][i]) || !isnan(x[2][i]))
                    cr_assert_fail("%s: element %d, with the odd one at %d", context.isa, i, odd);
        }
    }
}
