/* A program of a norm, a gate and a rotation, whose sizes the builder infers. */
#include "common.h"

Test(transformer, a_norms_sum_feeds_later_commands) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor x = ADD(builder, DENSE(LW_FP32, NULL, 1, 2), .name = "x", .kind = LW_TENSOR_INPUT);
    const lw_tensor open = DENSE(LW_FP32, NULL, LW_ANY_SIZE, LW_ANY_SIZE);
    const lw_tensor normed = ADD(builder, open, .name = "normed", .kind = LW_TENSOR_SCRATCH);
    const lw_tensor sum = ADD(builder, open, .name = "sum", .kind = LW_TENSOR_SCRATCH);
    const lw_tensor product = ADD(builder, open, .name = "product", .kind = LW_TENSOR_SCRATCH);
    const lw_tensor y = ADD(builder, open, .name = "y", .kind = LW_TENSOR_OUTPUT);
    const lw_tensor cos =
        ADD(builder, DENSE(LW_FP32, ((float[]){1, 0}), 2, 1), .name = "cos", .kind = LW_TENSOR_CONSTANT);
    const lw_tensor sin =
        ADD(builder, DENSE(LW_FP32, ((float[]){0, 1}), 2, 1), .name = "sin", .kind = LW_TENSOR_CONSTANT);
    lw_norm_command norm = lw_make_norm(LW_NORM_LAYER, &x, NULL, 0, &normed);
    norm.residual = x;
    norm.sum = sum;
    APPEND(builder, norm);
    const lw_gated_command gated = lw_make_gated(LW_FUNCTION_HARD_SWISH, &sum, &normed, &product);
    APPEND(builder, gated);
    lw_rotary_command rotary = lw_make_rotary(LW_ROTARY_HALVES, &product, &cos, &sin, &y);
    rotary.offset = 1;
    APPEND(builder, rotary);
    loaded made = finish(builder);
    memcpy(data_of(&made, "x"), (float[]){2, 4}, sizeof(float[2]));
    cr_assert_eq(lw_run_program(NULL, &made.program, &said), LW_OK, "%s", said.message);
    /* The sum (4, 8) is normed to (-1, 1), so the product is (-4, 8) before its quarter turn. */
    const float *found = data_of(&made, "y");
    cr_expect(found[0] == -8 && found[1] == -4, "%g, %g", (double)found[0], (double)found[1]);
    unload(&made);
}
