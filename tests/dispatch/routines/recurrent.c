#include "tests/dispatch/routines/cases.h"

Test(routines, step_an_svdf) {
    FOR_EACH_SEED (seed, 100) {
        rng random = {seed};
        const uint32_t dtype = seed & 1 ? LW_INT16 : LW_INT8;
        const int64_t batch = rng_between(&random, 1, 2), units = rng_between(&random, 1, 40),
                      filters = units * rng_between(&random, 1, 2), memory = rng_between(&random, 1, 20);
        const lw_tensor features = random_tensor(&random, dtype, (int64_t)(seed & 2), SIZES(batch, filters));
        const lw_tensor state = random_activations(&random, dtype, 0, SIZES(batch, filters, memory));
        const lw_tensor output =
            random_activations(&random, LW_INT8, (int64_t)(seed & 4), SIZES(batch, units));
        const lw_tensor bias = random_tensor(&random, LW_INT32, 0, SIZES(units));
        lw_tensor weights = random_tensor(&random, dtype, 0, SIZES(filters, memory));
        lw_set_scale(&weights, dtype == LW_INT16 ? 0x1p-24F : 0x1p-8F, 0);
        for (int32_t *values = bytes_of(&bias), n = 0; n < units; n++)
            values[n] >>= 18;
        const lw_svdf_command svdf =
            lw_make_svdf(&features, &weights, seed & 8 ? &bias : NULL, &output, &state);
        cr_assert(lower_and_compare_all(&svdf, sizeof svdf, (const lw_tensor *[]){&output, &state, NULL},
                                        seed) == LW_ROUTINE_SVDF);
    }
}

static lw_tensor random_gates(rng *random, int64_t units, int64_t depth) {
    lw_tensor weights = random_tensor(random, LW_INT8, 0, SIZES(4 * units, depth));
    const lw_tensor scales = random_tensor(random, LW_FP32, 0, SIZES(4 * units));
    float *values = bytes_of(&scales);
    for (int64_t row = 0; row < 4 * units; row++)
        values[row] = row % units ? values[row - 1]
                                  : (float)RNG_PICK(random, 1, 16, rng_between(random, 1, 300)) / 16384;
    if (rng_chance(random, 70))
        lw_set_axis_scales(&weights, 0, values, NULL);
    else
        lw_set_scale(&weights, values[0], 0);
    return weights;
}

Test(routines, run_an_lstm) {
    FOR_EACH_SEED (seed, 120) {
        rng random = {seed};
        const uint32_t dtype = seed & 1 ? LW_INT16 : LW_INT8;
        const int64_t batch = rng_between(&random, 1, 2), steps = rng_between(&random, 1, 3),
                      depth = rng_between(&random, 1, 20), units = rng_between(&random, 1, 13);
        lw_tensor input = random_activations(&random, dtype, (int64_t)(seed & 2), SIZES(batch, steps, depth));
        lw_tensor hidden = random_activations(&random, dtype, 0, SIZES(batch, units));
        lw_tensor cell = random_tensor(&random, LW_INT16, 0, SIZES(batch, units));
        const lw_tensor output =
            random_tensor(&random, dtype, (int64_t)(seed & 4), SIZES(batch, steps, units));
        const lw_tensor first = random_gates(&random, units, depth),
                        second = random_gates(&random, units, units);
        const lw_tensor bias = random_tensor(&random, seed & 1 ? LW_INT64 : LW_INT32, 0, SIZES(4 * units));
        for (int64_t n = 0; n < 4 * units; n++) {
            if (seed & 1)
                ((int64_t *)bytes_of(&bias))[n] >>= seed % 5 ? 42 : 32;
            else
                ((int32_t *)bytes_of(&bias))[n] >>= 18;
        }
        input.quant.scale /= seed & 1 ? 4096 : 16, hidden.quant.scale /= seed & 1 ? 4096 : 16;
        lw_set_scale(&cell, 1.0F / (float)(1 << rng_between(&random, 9, 15)), 0);
        lw_lstm_command lstm =
            lw_make_lstm(&input, &first, &second, seed & 8 ? &bias : NULL, &output, &hidden, &cell);
        lstm.cell_clip = (float)RNG_PICK(&random, 0, 1, 1000);
        cr_assert(lower_and_compare_all(&lstm, sizeof lstm,
                                        (const lw_tensor *[]){&output, &hidden, &cell, NULL},
                                        seed) == LW_ROUTINE_LSTM);
    }
}
