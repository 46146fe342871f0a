#include "tests/dispatch/routines/cases.h"

enum { CASES = 250 };

static uint32_t random_dtype(rng *random) {
    return rng_chance(random, 90) ? LW_INT8 : LW_UINT8;
}

static lw_tensor random_operand(rng *random, int64_t rows, int64_t columns) {
    const uint32_t dtype = random_dtype(random);
    const int64_t gap = RNG_PICK(random, 0, 0, 3), down = rng_chance(random, 80) ? rows : 1;
    return random_activations(random, dtype, gap, SIZES(down, rng_chance(random, 85) ? columns : 1));
}

static void try_binary(uint32_t function, unsigned kind) {
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t rows = rng_between(&random, 1, 5), columns = rng_between(&random, 2, 40);
        const lw_tensor a = random_operand(&random, rows, columns),
                        b = random_operand(&random, rows, columns);
        const uint32_t dtype = random_dtype(&random);
        lw_tensor output =
            random_activations(&random, dtype, RNG_PICK(&random, 0, 0, 2), SIZES(rows, columns));
        output.quant.scale *= (float)RNG_PICK(&random, 1, 2, 16);
        lw_binary_command binary = lw_make_binary(function, &a, &b, &output);
        binary.params = random_params(&random);
        const unsigned found = lower_and_compare(&binary, sizeof binary, &output, seed);
        if (!(1U << found & (1U << kind | KIND(LOOKUP) | KIND(RESCALE) | KIND(COMBINE))))
            cr_assert_fail("seed %llu: the kind is %u", (unsigned long long)seed, found);
    }
}

Test(routines, add) {
    try_binary(LW_BINARY_ADD, LW_ROUTINE_ADD);
}

Test(routines, subtract) {
    try_binary(LW_BINARY_SUBTRACT, LW_ROUTINE_ADD);
}

Test(routines, multiply) {
    try_binary(LW_BINARY_MULTIPLY, LW_ROUTINE_MULTIPLY);
}

Test(routines, make_a_table_of_a_constant_operand) {
    FOR_EACH_SEED (seed, 40) {
        rng random = {seed};
        const lw_tensor many = random_activations(&random, seed & 4 ? LW_UINT8 : LW_INT8, 0, SIZES(3, 100));
        const lw_tensor one = random_activations(&random, LW_INT8, 0, SIZES(1));
        const lw_tensor output = random_activations(&random, LW_INT8, 0, SIZES(3, 100));
        lw_binary_command binary =
            lw_make_binary(seed & 1, seed & 2 ? &many : &one, seed & 2 ? &one : &many, &output);
        binary.params = random_params(&random);
        cr_assert(lower_and_compare(&binary, sizeof binary, &output, seed) == LW_ROUTINE_LOOKUP);
    }
}

Test(routines, take_a_softmax) {
    FOR_EACH_SEED (seed, 60) {
        rng random = {seed};
        const int64_t rows = rng_between(&random, 1, 3), columns = RNG_PICK(&random, 1, 2, 12, 100, 700);
        lw_tensor input = random_activations(&random, seed & 1 ? LW_UINT8 : LW_INT8, 1, SIZES(rows, columns));
        lw_tensor output = random_tensor(&random, seed & 2 ? LW_UINT8 : LW_INT8, 0, SIZES(rows, columns));
        input.quant.scale *= (float)RNG_PICK(&random, 1, 64, 256, 100000) / 256;
        lw_set_scale(&output, 1.0F / 256, seed & 2 ? 0 : -128);
        lw_softmax_command softmax = lw_make_softmax(&input, &output);
        softmax.beta = (float)RNG_PICK(&random, 0, 1, 3);
        cr_assert(lower_and_compare(&softmax, sizeof softmax, &output, seed) == LW_ROUTINE_SOFTMAX);
    }
}

Test(routines, take_a_softmax_to_int16) {
    FOR_EACH_SEED (seed, 80) {
        rng random = {seed};
        const int64_t rows = rng_between(&random, 1, 3), columns = RNG_PICK(&random, 1, 2, 13, 100, 700);
        lw_tensor input = random_activations(&random, seed & 1 ? LW_INT16 : LW_INT8, 1, SIZES(rows, columns));
        lw_tensor output = random_tensor(&random, LW_INT16, 0, SIZES(rows, columns));
        input.quant.scale *= (float)RNG_PICK(&random, 1, 64, 256, 100000) / (seed & 1 ? 65536.0F : 256.0F);
        lw_set_scale(&output, seed & 1 ? 1.0F / 32768 : 1.0F / 65536, seed & 1 ? 0 : -32768);
        const lw_softmax_command softmax = lw_make_softmax(&input, &output);
        cr_assert(lower_and_compare(&softmax, sizeof softmax, &output, seed) ==
                  (seed & 1 ? LW_ROUTINE_WIDE_SOFTMAX : LW_ROUTINE_SOFTMAX));
    }
}

Test(routines, convert_floats) {
    static const float odd[] = {__builtin_nanf(""), __builtin_inff(), -__builtin_inff(), 1e30F, -1e-44F,
                                0.49999997F};
    FOR_EACH_SEED (seed, 60) {
        rng random = {seed};
        const uint32_t dtype = (uint32_t)RNG_PICK(&random, LW_INT8, LW_UINT8, LW_INT16);
        const lw_tensor steps = random_activations(&random, dtype, (int64_t)(seed & 4), SIZES(2, 50));
        const lw_tensor reals = random_tensor(&random, LW_FP32, 0, SIZES(2, 50));
        float *values = bytes_of(&reals);
        for (size_t i = 0; i < 100; i++)
            values[i] = (i < LW_COUNT_OF(odd) ? odd[i] : (float)rng_between(&random, -999, 999) / 4) *
                        steps.quant.scale;
        lw_convert_command convert =
            seed & 1 ? lw_make_convert(&steps, &reals) : lw_make_convert(&reals, &steps);
        convert.round_mode = seed % 4 == 2 ? LW_ROUND_HALF_AWAY : LW_ROUND_DEFAULT;
        cr_assert(lower_and_compare(&convert, sizeof convert, &convert.output, seed) ==
                  (seed & 1 ? LW_ROUTINE_DEQUANTIZE : LW_ROUTINE_QUANTIZE));
    }
}

Test(routines, look_up_a_table) {
    FOR_EACH_SEED (seed, 20) {
        rng random = {seed};
        const int64_t rows = rng_between(&random, 1, 3), columns = rng_between(&random, 2, 40);
        const lw_tensor input = random_tensor(&random, LW_INT8, (int64_t)(seed & 1), SIZES(rows, columns));
        const lw_tensor table = random_tensor(&random, LW_UINT8, 0, SIZES(256));
        const lw_tensor output = random_tensor(&random, LW_UINT8, (int64_t)(seed & 2), SIZES(rows, columns));
        const lw_activation_command lookup = lw_make_activation(LW_FUNCTION_TABLE, &input, &table, &output);
        cr_assert(lower_and_compare(&lookup, sizeof lookup, &output, seed) == LW_ROUTINE_LOOKUP);
    }
}

/* Each axis of the input may be broadcast, reversed or strided. */
Test(routines, copy) {
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const uint32_t dtype = (uint32_t)RNG_PICK(&random, LW_INT8, LW_INT8, LW_INT16, LW_INT32);
        const uint32_t rank = (uint32_t)rng_between(&random, 1, 4);
        int64_t sizes[4], whole[4];
        for (uint32_t axis = 0; axis < rank; axis++)
            whole[axis] = 2 * (sizes[axis] = rng_between(&random, 1, axis + 1 == rank ? 21 : 3));
        lw_tensor input = random_tensor(&random, dtype, 0, rank, whole);
        for (uint32_t axis = 0; axis < rank; axis++) {
            const int64_t step = RNG_PICK(&random, 1, 1, 1, 2, -1);
            lw_slice(&input, axis, step < 0 ? sizes[axis] : 0, sizes[axis], step, &input, NULL);
            input.logical.strides_bytes[axis] *= rng_chance(&random, 80);
        }
        const lw_tensor output = random_tensor(&random, dtype, RNG_PICK(&random, 0, 3), rank, sizes);
        const lw_convert_command copy = lw_make_convert(&input, &output);
        if (lower_and_compare(&copy, sizeof copy, &output, seed) == NO_ROUTINE)
            cr_assert_fail("seed %llu: no routine takes it", (unsigned long long)seed);
    }
}
