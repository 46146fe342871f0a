/* The lookup of rows, against the reference. */
#include "tests/dispatch/blocks/trial.h"

static void draw_lookup(trial *drawn, rng *random, const block_format *format) {
    const bool is_large = rng_chance(random, 8);
    const int64_t n = rng_between(random, 1, 50), k = rng_between(random, 1, is_large ? 3000 : 400);
    drawn->weights =
        draw_table(random, format, n, k, (value_kind)rng_between(random, USUAL_VALUES, ODD_FLOATS));
    const uint32_t rank = is_large ? 1 : (uint32_t)rng_between(random, 0, 3);
    int64_t sizes[LW_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < rank; axis++)
        sizes[axis] = is_large ? 40 : RNG_PICK(random, 0, 1, 1, 2, 2, 3, 3, 5);
    drawn->input = operand_make((uint32_t)RNG_PICK(random, LW_INT32, LW_INT64), rank, sizes);
    sizes[rank] = drawn->weights.k;
    drawn->output = operand_make(LW_FP32, rank + 1, sizes);
    for (size_t i = 0; i < operand_count(&drawn->input); i++) {
        const int64_t index =
            rng_chance(random, 20) ? RNG_PICK(random, -n, -1, 0, n - 1) : rng_between(random, -n, n - 1);
        operand_set(&drawn->input, i, index);
        reference_row(&drawn->weights, (index + n) % n,
                      (float *)drawn->output.values + i * (size_t)drawn->weights.k);
    }
}

Test(lookup, of_every_format) {
    check_trials(draw_lookup, 120);
}
