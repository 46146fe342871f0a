/* Products with block-quantized weights, against the reference. */
#include "tests/dispatch/blocks/trial.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>

static void draw_steps(trial *drawn, rng *random, const operand *sums) {
    if (rng_chance(random, 50))
        drawn->bias = draw_modest(random, LW_FP32, 1, &drawn->weights.n);
    if (rng_chance(random, 40)) {
        drawn->steps.activation = LW_ACTIVATION_CLAMP;
        drawn->steps.min = rng_chance(random, 20) ? -INFINITY : (float)rng_between(random, -3, 0);
        drawn->steps.max = rng_chance(random, 20) ? INFINITY : (float)rng_between(random, 0, 6);
    }
    if (rng_chance(random, 50))
        drawn->residual = draw_modest(random, rng_chance(random, 50) ? LW_FP32 : drawn->output.dtype,
                                      sums->rank, sums->sizes);
    if (rng_chance(random, 40))
        drawn->steps.function = (uint32_t)rng_between(random, LW_FUNCTION_SIGMOID, LW_FUNCTION_GELU_TANH);
}

/* The function and the narrowing are those of the separate commands. */
static void apply_steps(trial *drawn, const operand *sums) {
    float *y = (float *)sums->values;
    for (size_t i = 0, count = operand_count(sums); i < count; i++) {
        if (drawn->bias.dtype)
            y[i] += float_at(&drawn->bias, i % (size_t)drawn->weights.n);
        if (drawn->steps.activation)
            y[i] = y[i] < drawn->steps.min   ? drawn->steps.min
                   : y[i] > drawn->steps.max ? drawn->steps.max
                                             : y[i];
        if (drawn->residual.dtype)
            y[i] += float_at(&drawn->residual, i);
    }
    const lw_context scalar = tier_context(0);
    const lw_tensor wide = dense_tensor(sums), output = dense_tensor(&drawn->output);
    const lw_activation_command function = lw_make_activation(drawn->steps.function, &wide, NULL, &wide);
    const lw_convert_command narrowing = lw_make_convert(&wide, &output);
    if (drawn->steps.function)
        ASSERT_RUNS(&scalar, function);
    ASSERT_RUNS(&scalar, narrowing);
}

/* The table is drawn already. The rows may have one axis, or none, or several. */
static void finish(trial *drawn, rng *random, int64_t m, value_kind kind, bool has_steps) {
    int64_t sizes[LW_MAX_RANK] = {0};
    uint32_t rank = 0;
    for (int64_t factor = 2; factor <= 3 && rng_chance(random, 40); factor++)
        m /= sizes[rank++] = m % factor ? 1 : factor;
    if (m != 1 || rng_chance(random, 70))
        sizes[rank++] = m;
    sizes[rank++] = drawn->weights.k;
    drawn->input = draw_rows(random, &drawn->weights, rank, sizes, kind);
    size_t rows = 1;
    for (uint32_t axis = 0; axis + 1 < rank; axis++)
        rows *= (size_t)sizes[axis];
    sizes[rank - 1] = drawn->weights.n;
    operand sums = operand_make(LW_FP32, rank, sizes);
    reference_product(&drawn->weights, (const float *)drawn->input.values, rows, (float *)sums.values);
    drawn->output = operand_make(has_steps ? (uint32_t)RNG_PICK(random, LW_FP32, LW_FP16, LW_BF16) : LW_FP32,
                                 rank, sizes);
    if (has_steps)
        draw_steps(drawn, random, &sums);
    apply_steps(drawn, &sums);
    operand_free(&sums);
}

static void draw_small(trial *drawn, rng *random, const block_format *format, value_kind kind,
                       bool has_steps) {
    const int64_t m = rng_chance(random, 55) ? rng_between(random, 1, 8) : rng_between(random, 9, 40);
    const int64_t n = rng_between(random, 1, m > 8 ? 50 : 100), k = rng_between(random, 1, 330);
    drawn->weights = draw_table(random, format, n, k, kind);
    finish(drawn, random, m, kind, has_steps);
}

static void draw_usual(trial *drawn, rng *random, const block_format *format) {
    draw_small(drawn, random, format, USUAL_VALUES, false);
}

static void draw_extreme(trial *drawn, rng *random, const block_format *format) {
    draw_small(drawn, random, format, EXTREME_VALUES, false);
}

static void draw_odd(trial *drawn, rng *random, const block_format *format) {
    draw_small(drawn, random, format, ODD_FLOATS, rng_chance(random, 30));
}

static void draw_fused(trial *drawn, rng *random, const block_format *format) {
    draw_small(drawn, random, format, USUAL_VALUES, true);
}

/* One size is large enough to be cut into blocks or shared among threads. */
static void draw_long(trial *drawn, rng *random, const block_format *format) {
    int64_t sizes[] = {RNG_PICK(random, 1, 3, 17), 0, 40};
    sizes[1] = rng_between(random, 15, 35);
    const int64_t which = rng_between(random, 0, 2);
    sizes[which] = which == 2 ? rng_between(random, 1100, 4500) : rng_between(random, 130, 600);
    drawn->weights = draw_table(random, format, sizes[1], sizes[2], USUAL_VALUES);
    finish(drawn, random, sizes[0], USUAL_VALUES, rng_chance(random, 50));
}

static void draw_empty(trial *drawn, rng *random, const block_format *format) {
    int64_t sizes[] = {5, 19, 40};
    sizes[rng_between(random, 0, 2)] = 0;
    drawn->weights = draw_table(random, format, sizes[1], sizes[2], USUAL_VALUES);
    finish(drawn, random, sizes[0], USUAL_VALUES, true);
}

Test(products, of_every_format) {
    check_trials(draw_usual, 144);
}

Test(products, whose_sums_leave_int16) {
    check_trials(draw_extreme, 120);
}

Test(products, with_nan_infinity_and_denormals) {
    check_trials(draw_odd, 96);
}

Test(products, with_every_epilogue) {
    check_trials(draw_fused, 72);
}

Test(products, in_several_blocks) {
    check_trials(draw_long, 48);
}

Test(products, without_rows_columns_or_terms) {
    check_trials(draw_empty, 24);
}

/* Rows `first` and on of a batch, run by themselves, must give what they gave in it. */
static void expect_same_rows(const lw_context *context, lw_block_gemm_command command, const operand *input,
                             const operand *whole, int64_t first, int64_t count) {
    const int64_t k = input->sizes[1], n = whole->sizes[1];
    float *found = zeroed((size_t)(count * n), sizeof *found);
    command.input = lw_matrix(LW_FP32, input->values + 4 * first * k, count, k);
    command.output = lw_matrix(LW_FP32, found, count, n);
    ASSERT_RUNS(context, command);
    if (memcmp((const uint8_t *)found, whole->values + 4 * first * n, (size_t)(4 * count * n)) != 0)
        cr_expect_fail("format %u on %s: %d rows from %d differ", (unsigned)command.format,
                       context->isa ? context->isa : "threads", (int)count, (int)first);
    free(found);
}

Test(products, a_row_does_not_depend_on_its_batch) {
    enum { ROWS = 23, COLUMNS = 19 };
    for (size_t i = 0; i < BLOCK_FORMATS; i++) {
        rng random = {i};
        table weights = draw_table(&random, &block_formats[i], COLUMNS, 200, USUAL_VALUES);
        operand input = draw_rows(&random, &weights, 2, (int64_t[]){ROWS, weights.k}, USUAL_VALUES);
        operand whole = operand_make(LW_FP32, 2, (int64_t[]){ROWS, COLUMNS});
        ((float *)input.values)[(ROWS - 1) * weights.k] = NAN; /* In a row that pads the batch. */
        const lw_block_gemm_command command = dense_product(&weights, &input, &whole);
        ASSERT_RUNS(NULL, command);
        FOR_EACH_TIER (context)
            for (int64_t count = 1; count < ROWS; count += 1 + count / 6)
                expect_same_rows(&context, command, &input, &whole, rng_between(&random, 0, ROWS - 1 - count),
                                 count);
        free_table(&weights);
        operand_free(&input);
        operand_free(&whole);
    }
}

Test(products, threads_share_one_row_or_many) {
    rng random = {1};
    for (int64_t rows = 1; rows <= 64; rows *= 64) {
        table weights = draw_table(&random, block_formats, rows == 1 ? 4000 : 70, 1024, USUAL_VALUES);
        operand input = draw_rows(&random, &weights, 2, (int64_t[]){rows, weights.k}, USUAL_VALUES);
        operand whole = operand_make(LW_FP32, 2, (int64_t[]){rows, weights.n});
        const lw_block_gemm_command command = dense_product(&weights, &input, &whole);
        ASSERT_RUNS(NULL, command);
        lw_context context = LW_CONTEXT_INIT;
        test_workers workers = {0};
        use_real_threads(&context, &workers, 3);
        expect_same_rows(&context, command, &input, &whole, 0, rows);
        cr_expect(workers.calls, "%d rows ran on one thread", (int)rows);
        free_table(&weights);
        operand_free(&input);
        operand_free(&whole);
    }
}
