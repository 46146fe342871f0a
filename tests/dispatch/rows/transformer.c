/* Norms, rotary embedding and the gate, against the formulas of docs/reference/functions.md. Each reference
 * works on one row at a time, so a row's bits cannot depend on the batch. */
#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <math.h>

enum { INPUT, RESIDUAL, BIAS, GAIN, BETA, OUTPUT, SUM };

static float *floats_of(const operand *tensor) {
    return tensor->dtype ? (float *)tensor->values : NULL;
}

static float mean_of(const float *x, size_t count, bool squares) {
    float sums[16] = {0};
    for (size_t i = 0; i < count; i++)
        sums[i % 16] = squares ? fmaf(x[i], x[i], sums[i % 16]) : sums[i % 16] + x[i];
    for (size_t half = 8; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            sums[i] += sums[i + half];
    return sums[0] / (float)count;
}

static void expect_norm(const trial *drawn, size_t first, size_t count) {
    const operand *t = drawn->tensors;
    const float *residual = floats_of(&t[RESIDUAL]), *bias = floats_of(&t[BIAS]);
    const float *gain = floats_of(&t[GAIN]), *beta = floats_of(&t[BETA]);
    float *x = floats_of(&t[OUTPUT]) + first;
    for (size_t i = 0; i < count; i++) {
        x[i] = floats_of(&t[INPUT])[first + i];
        x[i] = residual ? x[i] + residual[first + i] : x[i];
        x[i] = bias ? x[i] + bias[i] : x[i];
    }
    if (t[SUM].dtype)
        memcpy(floats_of(&t[SUM]) + first, x, 4 * count);
    const float mean = drawn->command.norm.kind == LW_NORM_LAYER ? mean_of(x, count, false) : 0;
    for (size_t i = 0; i < count; i++)
        x[i] -= mean;
    const float factor = 1 / sqrtf(mean_of(x, count, true) + drawn->command.norm.epsilon);
    for (size_t i = 0; i < count; i++) {
        const float by = gain ? gain[i] : 1;
        x[i] = beta ? fmaf(x[i] * factor, by, beta[i]) : x[i] * factor * by;
    }
}

static operand draw_repeating(rng *random, uint32_t rank, const int64_t *sizes) {
    operand tensor = draw_floats(random, rank, sizes);
    if (rank && rng_chance(random, 15))
        operand_repeat(&tensor, (uint32_t)rng_between(random, 0, rank - 1));
    return tensor;
}

static void draw_norm(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 1, sizes);
    operand *t = drawn->tensors;
    t[INPUT] = draw_floats(random, rank, sizes);
    if (rng_chance(random, 50))
        t[RESIDUAL] = draw_repeating(random, rank, sizes);
    for (unsigned i = BIAS; i <= BETA; i++)
        if (rng_chance(random, i == GAIN ? 75 : 40))
            t[i] = draw_repeating(random, 1, &sizes[rank - 1]);
    t[OUTPUT] = operand_make(LW_FP32, rank, sizes);
    if (rng_chance(random, 40))
        t[SUM] = operand_make(LW_FP32, rank, sizes);
    drawn->command.norm =
        lw_make_norm(rng_chance(random, 50), NULL, NULL, draw_magnitude(random, -20, 0), NULL);
    for (size_t first = 0, count = operand_count(&t[INPUT]); first < count; first += (size_t)sizes[rank - 1])
        expect_norm(drawn, first, (size_t)sizes[rank - 1]);
}

Test(norm, follows_its_formula) {
    check_trials(draw_norm, 200);
}

/* The sum of squares less the square of the sum would lose every digit here. */
Test(norm, a_large_mean_does_not_cancel) {
    float x[40];
    for (int i = 0; i < 40; i++)
        x[i] = i % 2 ? 10001 : 9999;
    const lw_tensor row = lw_vector(LW_FP32, x, 40);
    const lw_norm_command command = lw_make_norm(LW_NORM_LAYER, &row, NULL, 3, &row);
    ASSERT_RUNS(NULL, command);
    cr_expect(x[0] == -0.5F && x[39] == 0.5F);
}

Test(norm, odd_values_stay_in_their_rows) {
    FOR_EACH_TIER (context) {
        for (int odd = 0; odd < 21; odd++) {
            float x[4][21];
            for (int i = 0; i < 4 * 21; i++)
                x[i / 21][i % 21] = i / 21 == 2 ? -0.0F : 3;
            x[0][odd] = NAN, x[1][odd] = INFINITY;
            const lw_tensor rows = lw_matrix(LW_FP32, x, 4, 21);
            const lw_norm_command command = lw_make_norm(LW_NORM_RMS, &rows, NULL, 7, &rows);
            ASSERT_RUNS(&context, command);
            for (int i = 0; i < 21; i++)
                if (!isnan(x[0][i]) || (i == odd ? !isnan(x[1][i]) : x[1][i] != 0) || x[2][i] != 0 ||
                    !signbit(x[2][i]) || x[3][i] != 0.75F)
                    cr_assert_fail("%s: element %d, with the odd one at %d", context.isa, i, odd);
        }
    }
}

static void expect_rotary(const trial *drawn, int64_t heads, int64_t tokens, size_t size) {
    const operand *t = drawn->tensors, *positions = &t[3];
    const size_t pairs = (size_t)t[1].sizes[1];
    const bool interleaved = drawn->command.rotary.pairing == LW_ROTARY_INTERLEAVED;
    memcpy(t[4].values, t[0].values, operand_bytes(&t[0]));
    for (int64_t row = 0; (size_t)row * size < operand_count(&t[0]); row++) {
        const int64_t token = row % tokens, batch = row / tokens / heads;
        int64_t position = drawn->command.rotary.offset + (positions->dtype && positions->rank ? 0 : token);
        if (positions->dtype) {
            const int64_t at = positions->rank == 2 ? batch * tokens + token : positions->rank ? token : 0;
            position += positions->dtype == LW_INT32 ? ((int32_t *)positions->values)[at]
                                                     : ((int64_t *)positions->values)[at];
        }
        float *x = floats_of(&t[4]) + (size_t)row * size;
        for (size_t i = 0; i < pairs; i++) {
            float *first = &x[interleaved ? 2 * i : i], *second = &x[interleaved ? 2 * i + 1 : pairs + i];
            const float c = floats_of(&t[1])[(size_t)position * pairs + i],
                        s = floats_of(&t[2])[(size_t)position * pairs + i];
            const float a = *first, b = *second;
            *first = fmaf(a, c, -(b * s));
            *second = fmaf(a, s, b * c);
        }
    }
}

static void draw_rotary(trial *drawn, rng *random) {
    const uint32_t rank = (uint32_t)rng_between(random, 2, 4), offset = (uint32_t)RNG_PICK(random, 0, 0, 3);
    const int64_t pairs = rng_between(random, 1, RNG_PICK(random, 4, 20, 70)),
                  spare = rng_between(random, 0, 5);
    int64_t sizes[] = {rank > 3 ? rng_between(random, 1, 3) : 1, rank > 2 ? rng_between(random, 1, 4) : 1,
                       rng_between(random, !rng_chance(random, 5), 5),
                       2 * pairs + RNG_PICK(random, 0, 0, 1, 9)};
    if (rng_chance(random, 2))
        sizes[2] = 400000 / (sizes[0] * sizes[1] * sizes[3]);
    const int64_t table[] = {offset + sizes[2] + spare, pairs}, listed[] = {sizes[0], sizes[2]};
    operand *t = drawn->tensors;
    t[0] = draw_floats(random, rank, sizes + 4 - rank);
    t[1] = draw_repeating(random, 2, table);
    t[2] = draw_floats(random, 2, table);
    if (rng_chance(random, 70)) {
        const uint32_t axes = (uint32_t)rng_between(random, 0, 2);
        t[3] = operand_make((uint32_t)RNG_PICK(random, LW_INT32, LW_INT64), axes, listed + 2 - axes);
        for (size_t i = 0, count = operand_count(&t[3]); i < count; i++)
            operand_set(&t[3], i, rng_between(random, 0, axes ? sizes[2] + spare - 1 : spare));
    }
    t[4] = operand_make(LW_FP32, rank, sizes + 4 - rank);
    drawn->command.rotary = lw_make_rotary(rng_chance(random, 50), NULL, NULL, NULL, NULL);
    drawn->command.rotary.offset = offset;
    expect_rotary(drawn, sizes[1], sizes[2], (size_t)sizes[3]);
}

Test(rotary, follows_its_formula) {
    check_trials(draw_rotary, 200);
}

static void draw_gated(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes);
    const uint32_t function = (uint32_t)rng_between(random, LW_FUNCTION_SIGMOID, LW_FUNCTION_GELU_TANH);
    operand *t = drawn->tensors;
    t[0] = draw_repeating(random, rank, sizes);
    t[1] = draw_repeating(random, rank, sizes);
    t[2] = operand_make(LW_FP32, rank, sizes);
    drawn->command.gated = lw_make_gated(function, NULL, NULL, NULL);
    const lw_tensor gate = lw_dense(LW_FP32, t[0].values, rank, sizes),
                    output = lw_dense(LW_FP32, t[2].values, rank, sizes);
    const lw_activation_command activation = lw_make_activation(function, &gate, NULL, &output);
    ASSERT_RUNS(NULL, activation);
    for (size_t i = 0, count = operand_count(&t[0]); i < count; i++) {
        /* Infinity times 0 would give a NaN, whose bits are left open. */
        floats_of(&t[1])[i] += floats_of(&t[1])[i] == 0 ? 1.0F : 0.0F;
        floats_of(&t[2])[i] *= floats_of(&t[1])[i];
    }
}

Test(gated, is_an_activation_and_a_product) {
    check_trials(draw_gated, 60);
}
