#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <math.h>

static void quantize_row(trial *drawn, size_t row, size_t length) {
    operand *output = &drawn->tensors[1];
    const float *x = (const float *)drawn->tensors[0].values + row * length;
    float low = 0, high = 0;
    for (size_t i = 0; i < length; i++)
        low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    float scale = fminf(drawn->symmetric ? fmaxf(-low, high) / 127 : (high - low) / 255, 0x1p122F);
    scale = output->scales[row] = scale == 0 ? 1 : scale;
    if (!drawn->symmetric)
        output->zero_points[row] =
            (int32_t)fminf(rintf(-low / scale), 255) + (int32_t)dtype_least(output->dtype);
    for (size_t i = 0; i < length; i++)
        set_clamped(output, row * length + i,
                    isnan(x[i]) ? -INFINITY : rintf(x[i] / scale) + (float)output->zero_points[row], NULL);
}

static void draw(trial *drawn, rng *random) {
    static const float odd[] = {NAN, INFINITY, -INFINITY, 0x1.fffffep127F, -0x1.fffffep127F,
                                0,   -0.0F,    0x1p-149F, 0x1p-135F};
    int64_t sizes[LW_MAX_RANK];
    const bool per_row = rng_chance(random, 50);
    const uint32_t rank = draw_sizes(random, per_row, sizes);
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    *input = draw_floats(random, rank, sizes);
    const size_t count = operand_count(input);
    const int64_t style = rng_between(random, 0, 9);
    for (size_t i = 0; i < count; i++)
        if (style == 0 || (style == 1 && rng_chance(random, 2)))
            ((float *)input->values)[i] = odd[rng_between(random, style ? 0 : 5, 8)];
    *output = operand_make((uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8), rank, sizes);
    operand_quantize(output, per_row ? LW_QUANT_PER_ROW : LW_QUANT_PER_TENSOR, 0);
    drawn->symmetric = output->dtype == LW_INT8 && rng_chance(random, 50);
    drawn->command.dynamic_quantize = lw_make_dynamic_quantize(NULL, NULL);
    for (size_t row = 0; row < output->param_count; row++)
        quantize_row(drawn, row, count / output->param_count);
}

Test(dynamic_quantize, random) {
    check_trials(draw, 400);
}

Test(dynamic_quantize, the_next_gemm_takes_the_same_descriptor) {
    const float x[2][2] = {{-1, 254}, {1020, 8}};
    const int8_t weights[2] = {3, 1};
    uint8_t bytes[2][2];
    float scales[2], y[2];
    int32_t zero_points[2];
    lw_tensor input = lw_matrix(LW_FP32, x, 2, 2), middle = lw_matrix(LW_UINT8, bytes, 2, 2);
    const lw_tensor w = lw_matrix(LW_INT8, weights, 2, 1), output = lw_matrix(LW_FP32, y, 2, 1);
    lw_set_row_scales(&middle, scales, zero_points);
    const lw_dynamic_quantize_command first = lw_make_dynamic_quantize(&input, &middle);
    const lw_gemm_command second = lw_make_gemm(&middle, &w, NULL, &output);
    ASSERT_RUNS(NULL, first);
    ASSERT_RUNS(NULL, second);
    cr_expect(y[0] == 251 && y[1] == 3068, "%g and %g", y[0], y[1]);
}
