/* Sums and products against docs/reference/operations.md, worked out with libm and doubles. */
#include "kernels/shared/fma.h"
#include "kernels/shared/rounding.h"
#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <math.h>

static double result(const trial *drawn, float a, float b) {
    const operand *t = drawn->tensors;
    const float sa = scale_of(&t[0]), sb = scale_of(&t[1]), sy = scale_of(&t[2]);
    const float za = (float)t[0].zero_points[0], zb = (float)t[1].zero_points[0],
                zy = (float)t[2].zero_points[0];
    const bool adds = drawn->command.binary.function == LW_BINARY_ADD;
    if (drawn->command.binary.params.requant == LW_REQUANT_FLOAT)
        return rintf(adds ? fmaf(a, sa / sy, fmaf(b, sb / sy, zy - fmaf(sa / sy, za, sb / sy * zb)))
                          : (a - za) * (b - zb) * (sa * sb / sy) + zy);
    if (!adds)
        return rescaled((a - za) * (b - zb), (double)sa * sb / sy) + zy;
    const double twice = 2 * fmaxf(sa, sb);
    return zy + rescaled(rescaled(ldexp(a - za, 20), sa / twice) + rescaled(ldexp(b - zb, 20), sb / twice),
                         twice / ldexp(sy, 20));
}

static operand draw_input(rng *random, const operand *output) {
    const bool broadcasts = rng_chance(random, 35);
    const uint32_t skipped =
        broadcasts && rng_chance(random, 40) ? (uint32_t)rng_between(random, 0, output->rank) : 0;
    int64_t sizes[LW_MAX_RANK];
    for (uint32_t axis = skipped; axis < output->rank; axis++)
        sizes[axis - skipped] = broadcasts && rng_chance(random, 40) ? 1 : output->sizes[axis];
    operand input = draw_bytes(random, output->rank - skipped, sizes);
    if (operand_count(&input) > 1 && rng_chance(random, 15))
        operand_repeat(&input, (uint32_t)rng_between(random, 0, input.rank - 1));
    return input;
}

static float broadcast_value(const operand *input, const operand *output, size_t index) {
    return (float)operand_get(input, broadcast_index(input, output, index));
}

static void fill_output(trial *drawn) {
    operand *t = drawn->tensors;
    for (size_t i = 0, count = operand_count(&t[2]); i < count; i++)
        set_clamped(&t[2], i,
                    result(drawn, broadcast_value(&t[0], &t[2], i), broadcast_value(&t[1], &t[2], i)),
                    &drawn->command.binary.params);
}

static void draw(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t rank = draw_sizes(random, 0, sizes);
    operand *t = drawn->tensors;
    t[2] = draw_bytes(random, rank, sizes);
    t[0] = draw_input(random, &t[2]);
    t[1] = draw_input(random, &t[2]);
    drawn->command.binary = lw_make_binary(rng_chance(random, 40), NULL, NULL, NULL);
    drawn->command.binary.params = draw_params(random, &t[2]);
    fill_output(drawn);
}

Test(binary, random) {
    check_trials(draw, 500);
}

static void draw_by_channel(trial *drawn, rng *random) {
    const int64_t sizes[] = {rng_between(random, 30, 500), rng_between(random, 2, RNG_PICK(random, 8, 130))};
    const bool first = rng_chance(random, 50);
    operand *t = drawn->tensors;
    t[!first] = draw_bytes(random, 1, sizes + 1);
    t[first] = draw_bytes(random, 2, sizes);
    t[2] = draw_bytes(random, 2, sizes);
    drawn->command.binary = lw_make_binary(rng_chance(random, 40), NULL, NULL, NULL);
    drawn->command.binary.params = draw_params(random, &t[2]);
    fill_output(drawn);
}

Test(binary, many_pixels_and_a_value_for_each_channel) {
    check_trials(draw_by_channel, 80);
}

/* Every pair of bytes, so that no tie is missed. */
static void draw_every_pair(trial *drawn, rng *random) {
    operand *t = drawn->tensors;
    t[0] = draw_bytes(random, 2, (int64_t[]){256, 1});
    t[1] = draw_bytes(random, 1, (int64_t[]){256});
    t[2] = draw_bytes(random, 2, (int64_t[]){256, 256});
    for (size_t i = 0; i < 256; i++)
        t[0].values[i] = t[1].values[i] = (uint8_t)i;
    drawn->command.binary = lw_make_binary(rng_chance(random, 40), NULL, NULL, NULL);
    drawn->command.binary.params.requant = rng_chance(random, 50);
    fill_output(drawn);
}

Test(binary, every_pair_of_bytes) {
    check_trials(draw_every_pair, 24);
}

/* The product is a tie, and the addend that breaks it is lost in a double. */
Test(binary, a_fused_step_rounds_once) {
    cr_expect_eq(lw_fma(3, 0x1.000002p0F, -0x1p-80F), 0x1.800002p1F);
    cr_expect_eq(lw_fma(3, 0x1.000002p0F, 0x1p-80F), 0x1.800004p1F);
    cr_expect_eq(lw_fma(-3, 0x1.000002p0F, 0x1p-80F), -0x1.800002p1F);
}

/* Rounding edges, which random operands seldom meet. Each fills a row, and so every lane and the tail. */
Test(binary, known_ties) {
    static const struct {
        uint32_t function, requant;
        float scale, output_scale;
        uint8_t input_zero, a, b, wanted;
    } cases[] = {
        /* Rounding the product with b, or with a, before it is added gives 5 and 8. */
        {LW_BINARY_ADD, LW_REQUANT_FLOAT, 0.01F, 1, 0, 10, 240, 6},
        {LW_BINARY_ADD, LW_REQUANT_FLOAT, 0.01F, 1, 0, 230, 220, 7},
        /* -0.5 and 0.5 round away from zero. */
        {LW_BINARY_ADD, LW_REQUANT_DOUBLE_ROUND, 1, 2, 9, 7, 10, 2},
        {LW_BINARY_ADD, LW_REQUANT_DOUBLE_ROUND, 1, 2, 9, 8, 11, 4},
        {LW_BINARY_MULTIPLY, LW_REQUANT_DOUBLE_ROUND, 1, 4, 9, 7, 10, 2},
        {LW_BINARY_MULTIPLY, LW_REQUANT_DOUBLE_ROUND, 1, 4, 9, 7, 8, 4},
    };
    enum { LENGTH = 83, OUTPUT_ZERO = 3 };
    for (size_t i = 0; i < LW_COUNT_OF(cases); i++) {
        uint8_t rows[3][LENGTH], wanted[LENGTH];
        lw_tensor t[3];
        for (int j = 0; j < 3; j++) {
            t[j] = lw_vector(LW_UINT8, memset(rows[j], j ? cases[i].b : cases[i].a, LENGTH), LENGTH);
            lw_set_scale(&t[j], cases[i].scale, cases[i].input_zero);
        }
        lw_set_scale(&t[2], cases[i].output_scale, OUTPUT_ZERO);
        lw_binary_command command = lw_make_binary(cases[i].function, &t[0], &t[1], &t[2]);
        command.params.requant = cases[i].requant;
        memset(wanted, cases[i].wanted, LENGTH);
        FOR_EACH_TIER (context) {
            memset(rows[2], 0xff, LENGTH);
            ASSERT_RUNS(&context, command);
            cr_expect_arr_eq(rows[2], wanted, LENGTH, "case %zu on %s", i, context.isa);
        }
    }
}

Test(binary, huge_ratios_saturate) {
    const uint8_t a[3] = {9, 10, 11}, b = 7;
    uint8_t out[3];
    lw_tensor t[3] = {lw_vector(LW_UINT8, a, 3), lw_vector(LW_UINT8, &b, 1), lw_vector(LW_UINT8, out, 3)};
    lw_set_scale(&t[0], 0x1p60F, 10);
    lw_set_scale(&t[1], 0x1p30F, 0);
    const lw_binary_command command = lw_make_binary(LW_BINARY_MULTIPLY, &t[0], &t[1], &t[2]);
    FOR_EACH_TIER (context) {
        ASSERT_RUNS(&context, command);
        cr_expect_arr_eq(out, ((uint8_t[]){0, 0, 255}), 3);
    }
}
