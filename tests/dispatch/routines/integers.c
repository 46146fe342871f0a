#include "tests/dispatch/routines/cases.h"

enum { CASES = 250 };

static lw_tensor random_operand(rng *random, uint32_t dtype, const int64_t sizes[3], int percent_whole) {
    int64_t own[3];
    for (size_t axis = 0; axis < 3; axis++)
        own[axis] = rng_chance(random, percent_whole) ? sizes[axis] : 1;
    return random_activations(random, dtype, RNG_PICK(random, 0, 0, 3), 3, own);
}

static unsigned try_arithmetic(uint64_t seed, uint32_t function, const uint32_t dtypes[3],
                               int percent_whole) {
    rng random = {seed};
    const int64_t sizes[] = {percent_whole < 100 ? rng_between(&random, 1, 3) : 1, rng_between(&random, 1, 3),
                             rng_between(&random, 2, 21)};
    const lw_tensor a = random_operand(&random, dtypes[0], sizes, percent_whole);
    lw_tensor b = random_operand(&random, dtypes[1], sizes, percent_whole);
    lw_tensor output = random_operand(&random, dtypes[2], sizes, 100);
    output.quant.scale *= (float)RNG_PICK(&random, 1, 2, 16, dtypes[0] == LW_INT8 ? 1 : 4096);
    if (function == LW_BINARY_MAXIMUM || function == LW_BINARY_MINIMUM)
        b.quant = output.quant = a.quant;
    lw_binary_command binary = lw_make_binary(function, &a, &b, &output);
    binary.params = random_params(&random);
    binary.params.min *= dtypes[2] == LW_INT16 ? 100 : 1,
        binary.params.max *= dtypes[2] == LW_INT16 ? 100 : 1;
    return 1U << lower_and_compare(&binary, sizeof binary, &output, seed);
}

static const uint32_t on_int16[] = {LW_INT16, LW_INT16, LW_INT16};

Test(routines, add_subtract_and_multiply_int16) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES)
        kinds |= try_arithmetic(seed, (uint32_t)(seed % 3), on_int16, 100);
    EXPECT_ONLY(kinds, KIND(COMBINE));
}

Test(routines, combine_with_broadcasts) {
    static const uint32_t on_int8[] = {LW_INT8, LW_INT8, LW_INT8};
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, 2 * CASES)
        kinds |= try_arithmetic(seed, (uint32_t)(seed % 8), seed & 8 ? on_int16 : on_int8, 75);
    EXPECT_ONLY(kinds,
                KIND(ADD) | KIND(MULTIPLY) | KIND(LOOKUP) | KIND(RESCALE) | KIND(COMBINE) | KIND(INTEGERS));
}

Test(routines, rescale_between_any_dtypes) {
    static const uint32_t dtypes[] = {LW_INT8, LW_UINT8, LW_INT16, LW_INT32};
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        const uint32_t from = dtypes[seed % 4],
                       function = from != LW_INT32 && seed & 16 ? LW_BINARY_PRELU : LW_BINARY_MULTIPLY;
        kinds |= try_arithmetic(seed, function, (uint32_t[]){from, LW_INT8, dtypes[seed / 4 % 4]}, 60);
    }
    EXPECT_ONLY(kinds, KIND(MULTIPLY) | KIND(LOOKUP) | KIND(RESCALE) | KIND(COMBINE));
}

/* Small scales spread the inputs over the table, and large ones pass its end. */
Test(routines, take_functions_of_int16) {
    FOR_EACH_SEED (seed, 60) {
        rng random = {seed};
        const uint32_t function =
            (uint32_t)RNG_PICK(&random, LW_FUNCTION_SIGMOID, LW_FUNCTION_TANH, LW_FUNCTION_RSQRT);
        lw_tensor input = random_activations(&random, LW_INT16, (int64_t)(seed & 1), SIZES(2, 301));
        lw_tensor output = random_tensor(&random, LW_INT16, 0, SIZES(2, 301));
        input.quant.scale /= (float)RNG_PICK(&random, 1, 256, 512, 100000);
        lw_set_scale(&output, 1.0F / 32768, 0);
        const lw_activation_command command = lw_make_activation(function, &input, NULL, &output);
        cr_assert(lower_and_compare(&command, sizeof command, &output, seed) ==
                  (function == LW_FUNCTION_RSQRT ? LW_ROUTINE_INTEGERS : LW_ROUTINE_SIGMOID));
    }
}

/* Over any neighbouring axes, which the output keeps or lacks. */
Test(routines, reduce) {
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t first = rng_between(&random, 0, 3), last = rng_between(&random, first, 3);
        const uint32_t dtype = seed & 4 ? LW_INT16 : LW_INT8, function = (uint32_t)(seed % 4);
        int64_t sizes[4], kept[4];
        uint32_t rank = 0;
        for (int64_t axis = 0; axis < 4; axis++) {
            const bool is_reduced = axis >= first && axis <= last;
            sizes[axis] = rng_between(&random, 1, axis == 3 ? 14 : 4);
            if (!is_reduced || seed & 8 || last - first == 3)
                kept[rank++] = is_reduced ? 1 : sizes[axis];
        }
        const lw_tensor input = random_activations(&random, dtype, 0, 4, sizes);
        lw_tensor output = random_activations(&random, dtype, 0, rank, kept);
        if (function > LW_REDUCE_MEAN)
            output.quant = input.quant;
        const lw_reduce_command reduce =
            lw_make_reduce(function, &input, (2U << last) - (1U << first), &output);
        cr_assert(lower_and_compare(&reduce, sizeof reduce, &output, seed) == LW_ROUTINE_REDUCE, "seed %llu",
                  (unsigned long long)seed);
    }
}
