/* LSTM against the commands that docs/reference/recurrent.md says it equals, and SVDF against its formula. */
#include "tests/support/expect.h"
#include "tests/support/parallel.h"
#include "tests/support/site.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>

#define DRAW(random, dtype, ...)                                                                             \
    draw(random, dtype, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

static operand draw(rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    operand made = operand_make(dtype, rank, sizes);
    rng_fill(random, made.values, operand_bytes(&made));
    return made;
}

/* Scales from 2^exponent to twice that. */
static void quantize(operand *tensor, uint32_t scheme, int exponent, bool symmetric, rng *random) {
    operand_quantize(tensor, scheme, 0);
    for (size_t i = 0; i < tensor->param_count; i++)
        tensor->scales[i] = i && rng_chance(random, 70)
                                ? tensor->scales[i - 1]
                                : ldexpf((float)rng_between(random, 1000, 1999) / 1000, exponent);
    tensor->zero_points[0] = symmetric ? 0 : (int32_t)rng_between(random, -100, 100);
}

static operand copy_of(const operand *tensor) {
    operand copy = operand_make(tensor->dtype, tensor->rank, tensor->sizes);
    memcpy(copy.values, tensor->values, operand_bytes(tensor));
    return copy;
}

static lw_tensor row_of(uint32_t dtype, const void *data, int64_t count, float scale, int32_t zero_point) {
    lw_tensor row = lw_matrix(dtype, data, 1, count);
    lw_set_scale(&row, scale, zero_point);
    return row;
}

/* Places tensors after a header, and runs it. Those from `first_written` on must end as `wanted` has them. */
static void check(lw_header *header, size_t bytes, const operand *tensors, const operand *wanted,
                  size_t first_written, uint64_t seed) {
    FOR_EACH_TIER (context) {
        site memory = {.random = {seed++}};
        placed_output outputs[3];
        const size_t count = header->num_inputs + header->num_outputs;
        for (size_t i = 0; i < count; i++) {
            const layout_kind kind = (layout_kind)RNG_PICK(&memory.random, 0, 0, 0, LAYOUT_SLICED,
                                                           LAYOUT_PERMUTED, LAYOUT_SCATTERED);
            lw_tensor *tensor = (lw_tensor *)(header + 1) + i;
            if (tensors[i].dtype == LW_ABSENT)
                continue;
            operand placed = tensors[i];
            placed.values = i < first_written ? placed.values : wanted[i - first_written].values;
            placed_output *output = i < first_written ? NULL : &outputs[i - first_written];
            *tensor = site_place(&memory, &placed, NULL, kind, output);
            if (output && i > first_written)
                layout_store(&tensors[i], (size_t[]){0, 1, 2}, tensor, 0, output->storage);
        }
        test_workers workers;
        lw_info info;
        lw_error error;
        use_shuffled_tasks(&context, &workers, (uint32_t)RNG_PICK(&memory.random, 1, 3), seed);
        cr_assert(lw_query(&context, header, bytes, &info, &error) == LW_OK, "%s", error.message);
        context.scratch_budget = rng_chance(&memory.random, 30) ? (size_t)info.scratch_bytes * 9 / 10 : 0;
        if (lw_query(&context, header, bytes, &info, NULL) != LW_OK)
            context.scratch_budget = 0;
        context.scratch = site_alloc(&memory, context.scratch_bytes = (size_t)info.scratch_bytes);
        if (lw_execute(&context, header, bytes, &error) != LW_OK)
            cr_assert_fail("%s", error.message);
        for (size_t i = 0; i < count - first_written; i++)
            if (memcmp(outputs[i].storage, outputs[i].expected, outputs[i].bytes) != 0 ||
                !guard_intact(&memory.pool))
                cr_assert_fail("output %zu differs on %s, with the seed %llu", i, context.isa,
                               (unsigned long long)seed);
        guard_release(&memory.pool);
    }
}

static void free_all(operand *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        operand_free(&tensors[i]);
}

enum { INPUT, INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIAS, OUTPUT, HIDDEN, CELL, LSTM_TENSORS, MOST_UNITS = 40 };

static void gate_shares(const operand *source, const uint8_t *row, const operand *weights,
                        const operand *bias, int16_t *shares) {
    const int64_t n = weights->sizes[0], k = weights->sizes[1];
    int32_t pairs[4 * MOST_UNITS][2];
    for (int64_t i = 0; i < n; i++) {
        lw_multiplier((double)source->scales[0] * weights->scales[weights->param_count > 1 ? i : 0] * 4096,
                      pairs[i], NULL);
        if (source->dtype == LW_INT16)
            pairs[i][0] = (int32_t)fmin(floor(pairs[i][0] / 65536.0 + 0.5), 32767) * 65536;
    }
    const lw_tensor x = row_of(source->dtype, row, k, 1, source->zero_points[0]),
                    y = row_of(LW_INT16, shares, n, 1, 0);
    const lw_tensor w = lw_strided(LW_INT8, weights->values, 2, (int64_t[]){k, n}, (int64_t[]){1, k});
    lw_gemm_command gemm = lw_make_gemm(&x, &w, NULL, &y);
    if (bias && bias->dtype)
        gemm.bias = lw_vector(bias->dtype, bias->values, n);
    gemm.multipliers = lw_matrix(LW_INT32, pairs, n, 2);
    gemm.requant = source->dtype == LW_INT16 ? LW_REQUANT_SINGLE_ROUND : LW_REQUANT_DOUBLE_ROUND;
    ASSERT_RUNS(NULL, gemm);
}

static lw_tensor activated(uint32_t function, const int16_t *values, int64_t count, float scale,
                           int16_t *results) {
    const lw_tensor x = row_of(LW_INT16, values, count, scale, 0),
                    y = row_of(LW_INT16, results, count, 0x1p-15F, 0);
    const lw_activation_command command = lw_make_activation(function, &x, NULL, &y);
    ASSERT_RUNS(NULL, command);
    return y;
}

static void multiply(lw_tensor a, lw_tensor b, lw_tensor product) {
    lw_binary_command command = lw_make_binary(LW_BINARY_MULTIPLY, &a, &b, &product);
    command.params.requant = LW_REQUANT_DOUBLE_ROUND;
    ASSERT_RUNS(NULL, command);
}

static void add(int16_t *sums, const int16_t *terms, int64_t count, double least, double most) {
    for (int64_t i = 0; i < count; i++)
        sums[i] = (int16_t)fmin(fmax(sums[i] + terms[i], least), most);
}

static void lstm_step(const operand *tensors, float clip, const uint8_t *input, uint8_t *hidden,
                      int16_t *cell) {
    const int64_t h = tensors[CELL].sizes[1];
    const float scale = tensors[CELL].scales[0];
    const double bound = fmin(floor((double)clip / scale), INT16_MAX);
    int16_t gates[4 * MOST_UNITS], more[4 * MOST_UNITS];
    gate_shares(&tensors[INPUT], input, &tensors[INPUT_WEIGHTS], &tensors[BIAS], gates);
    gate_shares(&tensors[HIDDEN], hidden, &tensors[RECURRENT_WEIGHTS], NULL, more);
    add(gates, more, 4 * h, INT16_MIN, INT16_MAX);
    lw_tensor gate[4];
    for (int64_t i = 0; i < 4; i++)
        gate[i] = activated(i < 3 ? LW_FUNCTION_SIGMOID : LW_FUNCTION_TANH, gates + i * h, h, 0x1p-12F,
                            gates + i * h);
    multiply(gate[0], gate[3], row_of(LW_INT16, more, h, scale, 0));
    multiply(gate[2], row_of(LW_INT16, cell, h, scale, 0), row_of(LW_INT16, cell, h, scale, 0));
    add(cell, more, h, clip > 0 ? -bound : INT16_MIN, clip > 0 ? bound : INT16_MAX);
    multiply(
        gate[1], activated(LW_FUNCTION_TANH, cell, h, scale, more),
        row_of(tensors[HIDDEN].dtype, hidden, h, tensors[HIDDEN].scales[0], tensors[HIDDEN].zero_points[0]));
}

static void draw_lstm(operand *tensors, rng *random) {
    const uint32_t dtype = (uint32_t)RNG_PICK(random, LW_INT8, LW_INT16);
    const bool wide = dtype == LW_INT16, overflows = wide && rng_chance(random, 20);
    const int64_t batch = RNG_PICK(random, 1, 1, 3), steps = RNG_PICK(random, 0, 1, 2, 7, 14),
                  depth = overflows ? 600 : RNG_PICK(random, 1, 3, 16, 29, 300),
                  h = RNG_PICK(random, 1, 5, 16, MOST_UNITS);
    tensors[INPUT] = DRAW(random, dtype, batch, steps, depth);
    tensors[INPUT_WEIGHTS] = DRAW(random, LW_INT8, 4 * h, depth);
    tensors[RECURRENT_WEIGHTS] = DRAW(random, LW_INT8, 4 * h, h);
    tensors[BIAS] = rng_chance(random, 20) ? (operand){0} : DRAW(random, wide ? LW_INT64 : LW_INT32, 4 * h);
    tensors[OUTPUT] = DRAW(random, dtype, batch, steps, h);
    tensors[HIDDEN] = DRAW(random, dtype, batch, h);
    tensors[CELL] = DRAW(random, LW_INT16, batch, h);
    const int64_t most_bias = overflows && rng_chance(random, 50) ? (int64_t)1 << 32 : 30000;
    for (size_t i = 0; tensors[BIAS].dtype && i < 4 * (size_t)h; i++)
        operand_set(&tensors[BIAS], i, rng_between(random, -most_bias, most_bias));
    if (overflows) {
        operand_fill(&tensors[INPUT], INT16_MIN);
        memset(tensors[INPUT_WEIGHTS].values, 0x80, (size_t)depth);
    }
    for (size_t side = 0; side < 2; side++) {
        quantize(&tensors[side ? HIDDEN : INPUT], LW_QUANT_PER_TENSOR, wide ? -16 : -8, wide, random);
        quantize(&tensors[INPUT_WEIGHTS + side],
                 (uint32_t)RNG_PICK(random, LW_QUANT_PER_TENSOR, LW_QUANT_PER_AXIS),
                 overflows && !side ? -15 : (int)RNG_PICK(random, -8, -8, -7, -3), true, random);
    }
    operand_quantize(&tensors[CELL], LW_QUANT_PER_TENSOR, 0);
    tensors[CELL].scales[0] = ldexpf(1, (int)rng_between(random, -15, -9));
}

Test(lstm, random) {
    FOR_EACH_SEED (seed, 60) {
        rng random = {seed};
        operand tensors[LSTM_TENSORS];
        draw_lstm(tensors, &random);
        lw_lstm_command command = lw_make_lstm(NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        command.cell_clip = (float)RNG_PICK(&random, 0, 0, 7, 1000) / 10;
        operand wanted[] = {copy_of(&tensors[OUTPUT]), copy_of(&tensors[HIDDEN]), copy_of(&tensors[CELL])};
        const int64_t *sizes = tensors[INPUT].sizes, h = tensors[CELL].sizes[1],
                      bytes = (int64_t)lw_dtype_bytes(tensors[INPUT].dtype);
        for (int64_t row = 0; row < sizes[0] * sizes[1]; row++) {
            uint8_t *hidden = wanted[1].values + row / sizes[1] * h * bytes;
            lstm_step(tensors, command.cell_clip, tensors[INPUT].values + row * sizes[2] * bytes, hidden,
                      (int16_t *)wanted[2].values + row / sizes[1] * h);
            memcpy(wanted[0].values + row * h * bytes, hidden, (size_t)(h * bytes));
        }
        check(&command.header, sizeof command, tensors, wanted, OUTPUT, seed);
        free_all(tensors, LSTM_TENSORS);
        free_all(wanted, 3);
    }
}

enum { FEATURES, WEIGHTS, UNIT_BIAS, UNITS, STATE, SVDF_TENSORS };

static void svdf_step(const operand *tensors, operand *output, operand *state) {
    const size_t filters = (size_t)state->sizes[1], memory = (size_t)state->sizes[2],
                 units = (size_t)output->sizes[1];
    for (size_t i = 0; i < operand_count(state); i++)
        operand_set(state, i,
                    (i + 1) % memory
                        ? operand_get(state, i + 1)
                        : operand_get(&tensors[FEATURES], i / memory) + tensors[STATE].zero_points[0]);
    int32_t pair[2];
    lw_multiplier((double)tensors[STATE].scales[0] * tensors[WEIGHTS].scales[0] / tensors[UNITS].scales[0],
                  pair, NULL);
    for (size_t i = 0, depth = filters / units * memory; i < operand_count(output); i++) {
        int64_t sum = tensors[UNIT_BIAS].dtype ? operand_get(&tensors[UNIT_BIAS], i % units) : 0;
        for (size_t k = 0; k < depth; k++)
            sum += (operand_get(state, i * depth + k) - tensors[STATE].zero_points[0]) *
                   operand_get(&tensors[WEIGHTS], i % units * depth + k);
        const int64_t high = ((int64_t)(int32_t)sum * pair[0] + (1 << 30)) >> 31;
        operand_set(
            output, i,
            (int64_t)fmin(fmax(round(ldexp((double)high, pair[1])) + tensors[UNITS].zero_points[0], -128),
                          127));
    }
}

Test(svdf, random) {
    FOR_EACH_SEED (seed, 100) {
        rng random = {seed};
        const uint32_t dtype = (uint32_t)RNG_PICK(&random, LW_INT8, LW_INT16);
        const int64_t batch = RNG_PICK(&random, 0, 1, 1, 2), units = RNG_PICK(&random, 1, 7, 70),
                      filters = units * rng_between(&random, 1, 3), memory = RNG_PICK(&random, 1, 3, 8, 21);
        operand tensors[SVDF_TENSORS] = {0};
        tensors[FEATURES] = DRAW(&random, dtype, batch, filters);
        tensors[WEIGHTS] = DRAW(&random, dtype, filters, memory);
        tensors[UNITS] = DRAW(&random, LW_INT8, batch, units);
        tensors[STATE] = DRAW(&random, dtype, batch, filters, memory);
        if (rng_chance(&random, 70))
            tensors[UNIT_BIAS] = DRAW(&random, LW_INT32, units);
        for (size_t i = 0; dtype == LW_INT8 && tensors[UNIT_BIAS].dtype && i < (size_t)units; i++)
            operand_set(&tensors[UNIT_BIAS], i, rng_between(&random, -9999, 9999));
        quantize(&tensors[WEIGHTS], LW_QUANT_PER_TENSOR, dtype == LW_INT8 ? -9 : -25, true, &random);
        quantize(&tensors[STATE], LW_QUANT_PER_TENSOR, 0, rng_chance(&random, 50), &random);
        quantize(&tensors[UNITS], LW_QUANT_PER_TENSOR, 0, false, &random);
        operand wanted[] = {copy_of(&tensors[UNITS]), copy_of(&tensors[STATE])};
        svdf_step(tensors, &wanted[0], &wanted[1]);
        lw_svdf_command command = lw_make_svdf(NULL, NULL, NULL, NULL, NULL);
        check(&command.header, sizeof command, tensors, wanted, UNITS, seed);
        free_all(tensors, SVDF_TENSORS);
        free_all(wanted, 2);
    }
}

static lw_tensor scaled(uint32_t dtype, void *data, uint32_t rank, const int64_t *sizes) {
    lw_tensor tensor = lw_dense(dtype, data, rank, sizes);
    lw_set_scale(&tensor, 0x1p-8F, 0);
    return tensor;
}

#define REFUSED(change, text)                                                                                \
    bad = good;                                                                                              \
    (change);                                                                                                \
    EXPECT_REFUSED(NULL, bad, written, sizeof written, LW_INVALID, text)

Test(lstm, refusals) {
    int16_t read[8] = {1, 2, 3, 4}, written[3] = {0};
    const int64_t ones[] = {1, 1, 1}, four_rows[] = {4, 1}, huge[4] = {0, INT64_MIN};
    const lw_tensor x = scaled(LW_INT16, read, 3, ones), w = scaled(LW_INT8, read, 2, four_rows);
    const lw_tensor y = scaled(LW_INT16, written, 3, ones), hidden = scaled(LW_INT16, written + 1, 2, ones),
                    cell = scaled(LW_INT16, written + 2, 2, ones);
    lw_lstm_command good = lw_make_lstm(&x, &w, &w, NULL, &y, &hidden, &cell), bad;
    ASSERT_RUNS(NULL, good);
    REFUSED(bad.input.quant.zero_point = 3, "input.quant has the zero point 3");
    REFUSED(bad.recurrent_weights.quant.zero_point = -1, "recurrent_weights.quant has the zero point -1");
    REFUSED(bad.input_weights = lw_matrix(LW_INT8, read, 4, 1), "input_weights.quant.scheme is 0");
    REFUSED(bad.input_weights = scaled(LW_INT8, read, 2, ones), "input_weights.sizes[0] is 1");
    REFUSED(bad.hidden.dtype = LW_INT8, "hidden.dtype is int8, but must be int16");
    REFUSED(bad.cell = x, "cell.rank is 3");
    REFUSED(bad.cell = hidden, "overlaps");
    REFUSED(bad.cell.quant.scale = 2, "cell.quant has the scale 2");
    REFUSED(bad.input.quant.scale = 1e10F, "input_weights.quant gives the multiplier");
    REFUSED(bad.bias = lw_vector(LW_INT64, huge, 4), "bias[1] is");
    REFUSED(bad.cell_clip = -1, "cell_clip is -1");
    REFUSED(bad.reserved = 1, "reserved");
    const lw_context small = {.struct_size = sizeof small, .scratch_budget = 100};
    EXPECT_REFUSED(&small, good, written, sizeof written, LW_NO_MEMORY, "scratch_budget is 100");
}

Test(svdf, refusals) {
    int8_t read[6] = {1, 2, 3}, written[8] = {0};
    const lw_tensor x = lw_matrix(LW_INT8, read, 1, 3), w = scaled(LW_INT8, read, 2, (int64_t[]){3, 2});
    const lw_tensor y = scaled(LW_INT8, written, 2, (int64_t[]){1, 1}),
                    state = scaled(LW_INT8, written + 2, 3, (int64_t[]){1, 3, 2});
    lw_svdf_command good = lw_make_svdf(&x, &w, NULL, &y, &state), bad;
    ASSERT_RUNS(NULL, good);
    REFUSED(bad.output = scaled(LW_INT8, written, 2, (int64_t[]){1, 2}), "must divide the 3 filters");
    REFUSED(bad.features.dtype = LW_UINT8, "features.dtype is uint8, but must be int8");
    REFUSED(bad.features = lw_matrix(LW_INT8, read, 2, 3), "features.sizes[0] is 2");
    REFUSED(bad.weights.quant.zero_point = 1, "weights.quant has the zero point 1");
    REFUSED(bad.output.quant.scale = 1e-20F, "output.quant gives the multiplier");
    REFUSED(bad.features.storage.addr = state.storage.addr, "overlaps");
}
