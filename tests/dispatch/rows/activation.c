/* Tables against indexing; float functions against double precision, and every tier against scalar. */
#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static void draw_table(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes);
    operand *t = drawn->tensors;
    t[0] = draw_bytes(random, rank, sizes);
    t[2] = draw_bytes(random, rank, sizes);
    t[1] = operand_make(t[2].dtype, 1, (int64_t[]){256});
    rng_fill(random, t[1].values, 256);
    drawn->command.activation = lw_make_activation(LW_FUNCTION_TABLE, NULL, NULL, NULL);
    for (size_t i = 0, count = operand_count(&t[0]); i < count; i++)
        t[2].values[i] = t[1].values[t[0].values[i]];
}

Test(activation, tables) {
    check_trials(draw_table, 300);
}

#ifdef LW_WITH_SLEEF
enum { LAST_FUNCTION = LW_FUNCTION_LOG };
#else
enum { LAST_FUNCTION = LW_FUNCTION_GELU_TANH };
#endif

static double exact(uint32_t function, double x) {
    switch (function) {
    case LW_FUNCTION_SIGMOID:
        return 1 / (1 + exp(-x));
    case LW_FUNCTION_TANH:
        return tanh(x);
    case LW_FUNCTION_SILU:
        return x / (1 + exp(-x));
    case LW_FUNCTION_GELU:
        return x * erfc(-x * M_SQRT1_2) / 2;
    case LW_FUNCTION_EXP:
        return exp(x);
    case LW_FUNCTION_ERF:
        return erf(x);
    case LW_FUNCTION_GELU_TANH:
        return x / (1 + exp(-sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
    case LW_FUNCTION_SIN:
        return sin(x);
    case LW_FUNCTION_COS:
        return cos(x);
    case LW_FUNCTION_LOG:
        return log(x);
    default:
        return x * fmin(fmax(x + 3, 0), 6) / 6;
    }
}

static void activate(const lw_context *context, uint32_t function, const float *x, float *y, size_t count) {
    const lw_tensor input = lw_vector(LW_FP32, x, (int64_t)count),
                    output = lw_vector(LW_FP32, y, (int64_t)count);
    const lw_activation_command command = lw_make_activation(function, &input, NULL, &output);
    ASSERT_RUNS(context, command);
}

/* The error over the bound of docs/reference/operations.md. */
static double share_of_bound(uint32_t function, float x, float y) {
    const double wanted = exact(function, x);
    if (isinf(y) || !isfinite(wanted))
        return y == (float)wanted || (isnan(y) && isnan(wanted)) ? 0 : INFINITY;
    const bool is_gelu = function == LW_FUNCTION_GELU || function == LW_FUNCTION_GELU_TANH;
    return fabs(y - wanted) / (0x1p-21 * fabs(is_gelu ? x : wanted) + 0x1p-120);
}

/* Evenly spaced bit patterns of every finite magnitude and both signs. With LANEWISE_TEST_CASES=16384, all.
 */
Test(activation, error_bounds) {
    enum { COUNT = 2 * (0x7f800000 >> 14) };
    float *x = zeroed(COUNT, 4), *y = zeroed(COUNT, 4);
    for (uint32_t function = LW_FUNCTION_SIGMOID; function <= LAST_FUNCTION; function++) {
        double worst = 0;
        FOR_EACH_SEED (seed, 1) {
            for (uint32_t i = 0; i < COUNT; i++)
                memcpy(&x[i], &(uint32_t){i << 31 | i / 2 << 14 | (uint32_t)((seed + i * 1237ULL) % 16384)},
                       4);
            activate(NULL, function, x, y, COUNT);
            for (uint32_t i = 0; i < COUNT; i++) {
                const double share = share_of_bound(function, x[i], y[i]);
                worst = isnan(share) ? INFINITY : fmax(worst, share);
            }
        }
        cr_log_info("function %u uses %.2f of its bound", function, worst);
        cr_expect(worst <= 1, "function %u is off by %g times its bound", function, worst);
    }
    free(x);
    free(y);
}

Test(activation, infinities_zeros_and_nans) {
    const float x[] = {-INFINITY, -FLT_MAX, -200, -0.0F, 0, FLT_MAX, INFINITY, NAN};
    const float wanted[][7] = {[LW_FUNCTION_SIGMOID] = {0, 0, 0, 0.5F, 0.5F, 1, 1},
                               [LW_FUNCTION_TANH] = {-1, -1, -1, -0.0F, 0, 1, 1},
                               [LW_FUNCTION_SILU] = {-0.0F, -0.0F, -0.0F, -0.0F, 0, FLT_MAX, INFINITY},
                               [LW_FUNCTION_EXP] = {0, 0, 0, 1, 1, INFINITY, INFINITY}};
    FOR_EACH_TIER (context) {
        for (uint32_t function = LW_FUNCTION_SIGMOID; function <= LW_FUNCTION_GELU_TANH; function++) {
            const uint32_t like = function == LW_FUNCTION_ERF ? LW_FUNCTION_TANH
                                  : function <= LW_FUNCTION_TANH || function == LW_FUNCTION_EXP
                                      ? function
                                      : LW_FUNCTION_SILU;
            float y[8];
            activate(&context, function, x, y, 8);
            bool right = isnan(y[7]);
            for (int i = 0; i < 7; i++)
                right &= y[i] == wanted[like][i] && !signbit(y[i]) == !signbit(wanted[like][i]);
            cr_expect(right, "function %u on %s", function, context.isa);
        }
    }
}

/* The digest was taken on x86-64, so on any other architecture this compares the two. */
Test(activation, the_same_bits_on_every_architecture) {
    enum { COUNT = 4099 };
    static float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)((i - 2049) * abs(i - 2049)) * 2.9e-5F;
    FOR_EACH_TIER (context) {
        uint64_t digest = 0;
        for (uint32_t function = LW_FUNCTION_SIGMOID; function <= LW_FUNCTION_GELU_TANH + 1; function++) {
            const lw_tensor input = lw_vector(LW_FP32, x, COUNT), output = lw_vector(LW_FP32, y, COUNT);
            const lw_softmax_command softmax = lw_make_softmax(&input, &output);
            if (function > LW_FUNCTION_GELU_TANH)
                ASSERT_RUNS(&context, softmax);
            else
                activate(&context, function, x, y, COUNT);
            for (size_t i = 0; i < sizeof y; i++)
                digest = digest * 1000003 + ((const uint8_t *)y)[i];
        }
        cr_expect(digest == 0xf9260de145966736, "%s gives 0x%llx", context.isa, (unsigned long long)digest);
    }
}

static void draw_float_function(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes);
    drawn->tensors[0] = draw_floats(random, rank, sizes);
    drawn->tensors[2] = operand_make(LW_FP32, rank, sizes);
    drawn->command.activation =
        lw_make_activation((uint32_t)rng_between(random, 1, LW_FUNCTION_GELU_TANH), NULL, NULL, NULL);
    expect_scalar_result(drawn);
}

Test(activation, floats) {
    check_trials(draw_float_function, 300);
}

/* The made table is checked against the float function, and the command against the table. */
static void draw_byte_function(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes),
                   function = (uint32_t)rng_between(random, 1, LW_FUNCTION_GELU_TANH);
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[2];
    *input = draw_bytes(random, rank, sizes);
    *output = draw_bytes(random, rank, sizes);
    drawn->command.activation = lw_make_activation(function, NULL, NULL, NULL);
    lw_tensor from = {.dtype = input->dtype, .flags = input->inverse ? LW_INVERSE_SCALE : 0};
    lw_tensor to = {.dtype = output->dtype, .flags = output->inverse ? LW_INVERSE_SCALE : 0};
    lw_set_scale(&from, input->scales[0], input->zero_points[0]);
    lw_set_scale(&to, output->scales[0], output->zero_points[0]);
    uint8_t table[LW_TABLE_BYTES];
    cr_assert_eq(lw_activation_table(function, &from, &to, table, NULL), LW_OK);
    for (size_t i = 0, count = operand_count(input); i < count; i++) {
        const float steps = (float)(operand_get(input, i) - input->zero_points[0]);
        float real = input->inverse ? steps / input->scales[0] : steps * input->scales[0];
        if (i < 600) {
            activate(NULL, function, &real, &real, 1);
            set_clamped(output, i,
                        rintf(output->inverse ? real * output->scales[0] : real / output->scales[0]) +
                            (float)output->zero_points[0],
                        NULL);
            if (output->values[i] != table[input->values[i]])
                cr_assert_fail("entry %u of the table for function %u is wrong", input->values[i], function);
        }
        output->values[i] = table[input->values[i]];
    }
}

Test(activation, functions_of_bytes) {
    check_trials(draw_byte_function, 100);
}

#ifdef LW_WITH_SLEEF
/* No input is negative, since tiers may differ in the NaN that they make. */
static void draw_sleef_function(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes);
    drawn->tensors[0] = operand_make(LW_FP32, rank, sizes);
    for (size_t i = 0, count = operand_count(&drawn->tensors[0]); i < count; i++)
        ((float *)drawn->tensors[0].values)[i] = draw_magnitude(random, -8, rng_chance(random, 3) ? 60 : 6);
    drawn->tensors[2] = operand_make(LW_FP32, rank, sizes);
    const uint32_t function = (uint32_t)rng_between(random, LW_FUNCTION_SIN, LW_FUNCTION_POW);
    drawn->command.activation = lw_make_activation(function, NULL, NULL, NULL);
    drawn->command.power.exponent = function == LW_FUNCTION_POW ? draw_magnitude(random, -3, 3) - 0.1F : 0;
    expect_scalar_result(drawn);
}

Test(activation, functions_of_sleef) {
    check_trials(draw_sleef_function, 40);
}

/* For these, SLEEF 3.5.1's plain C and its vectors differ. */
static void compute_ties(const lw_context *context, float results[3]) {
    const float x[] = {0x1.921fb8p0F, -0x1.e0a3b2p-23F, 0x1.fffffcp-2F};
    memcpy(results, x, sizeof x);
    activate(context, LW_FUNCTION_SIN, &results[0], &results[0], 1);
    activate(context, LW_FUNCTION_COS, &results[1], &results[1], 1);
    const lw_tensor last = lw_vector(LW_FP32, &results[2], 1);
    const lw_power_command root = lw_make_power(&last, 0.5F, &last);
    ASSERT_RUNS(context, root);
}

Test(activation, tiers_agree_where_sleef_meets_a_tie) {
    float wanted[3], x[3];
    compute_ties(&(lw_context){.struct_size = sizeof(lw_context), .isa = "scalar"}, wanted);
    FOR_EACH_TIER (context) {
        compute_ties(&context, x);
        cr_expect(x[0] == wanted[0] && x[1] == wanted[1] && x[2] == wanted[2], "%s", context.isa);
    }
}

Test(activation, powers) {
    float x[] = {4, -2, 0, 1e20F, 0.3F}, cubes[5], roots[5];
    const lw_tensor input = lw_vector(LW_FP32, x, 5);
    const lw_tensor outputs[] = {lw_vector(LW_FP32, cubes, 5), lw_vector(LW_FP32, roots, 5)};
    const lw_power_command cube = lw_make_power(&input, 3, &outputs[0]),
                           root = lw_make_power(&input, -0.5F, &outputs[1]);
    ASSERT_RUNS(NULL, cube);
    ASSERT_RUNS(NULL, root);
    cr_expect(cubes[0] == 64 && cubes[1] == -8 && cubes[2] == 0 && cubes[3] == INFINITY);
    cr_expect(roots[0] == 0.5F && isnan(roots[1]) && roots[2] == INFINITY);
    cr_expect(fabs(roots[4] * sqrt((double)x[4]) - 1) < 0x1p-21);
}
#else
Test(activation, without_sleef_the_package_is_named) {
    float x = 1;
    const lw_tensor tensor = lw_vector(LW_FP32, &x, 1);
    const lw_activation_command command = lw_make_activation(LW_FUNCTION_SIN, &tensor, NULL, &tensor);
    EXPECT_REFUSED(NULL, command, &x, sizeof x, LW_UNSUPPORTED, "sin needs SLEEF (libsleef-dev)");
}
#endif
