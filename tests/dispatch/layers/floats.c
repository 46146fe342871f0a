/* Float layers on every tier, against the reference, in random layouts and contexts. */
#include "tests/support/layer/floats.h"
#include "tests/support/expect.h"
#include "tests/support/layer/check.h"
#include "tests/support/layer/placed.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_MULTIPLIES = 120000, ENOUGH_TO_REACH_EVERY_PATH = 40 };

/* The tiers without an FMA instruction take several nanoseconds for each. */
static layer_shape small_enough(shape_source *source, rng *random) {
    for (;;) {
        const layer_shape shape = source(random);
        if (shape_multiplies(&shape) <= MOST_MULTIPLIES)
            return shape;
    }
}

static void check_random(shape_source *source, uint64_t cases, const char *kernel) {
    static kernel_log log;
    FOR_EACH_SEED (seed, cases) {
        rng random = {seed};
        const layer_shape shape = small_enough(source, &random);
        layer model = random_float_layer(&shape, &random);
        take_floats(&model, reference_floats(&model));
        const char *complaint = check_layer(&model, seed, &log);
        layer_free(&model);
        EXPECT_NO_COMPLAINT(complaint);
        if (complaint)
            return;
    }
    for (size_t tier = first_tested_tier(); tier < tier_count(); tier++) {
        const char *names = log.names[tier].text;
        cr_expect(test_case_count(cases) < ENOUGH_TO_REACH_EVERY_PATH || strstr(names, kernel),
                  "tier %s reached only %s", tier_name(tier), names);
        cr_expect(tier == 0 || !strstr(names, "scalar"), "tier %s fell to scalar", tier_name(tier));
    }
}

#define RANDOM_TEST(source, cases, kernel)                                                                   \
    Test(floats, source) {                                                                                   \
        check_random(source, cases, kernel);                                                                 \
    }

RANDOM_TEST(small_gemm, 200, "gemm_float")
RANDOM_TEST(few_rows_gemm, 100, "gemm_float")
RANDOM_TEST(batched_gemm, 80, "gemm_float")
RANDOM_TEST(any_conv, 80, "gemm_float")
RANDOM_TEST(pointwise_conv, 30, "gemm_float")
RANDOM_TEST(grouped_conv, 100, "depthwise_float")
RANDOM_TEST(depthwise_conv, 100, "depthwise_float")
RANDOM_TEST(long_window_conv, 20, "depthwise_float")
RANDOM_TEST(sparse_window_conv, 20, "gemm_float")
RANDOM_TEST(empty_layer, 100, "gemm_float")

Test(floats, with_products_that_are_rounded) {
    FOR_EACH_SEED (seed, 45) {
        rng random = {seed};
        const layer_shape shape =
            small_enough(seed % 3 ? seed % 3 == 1 ? any_conv : depthwise_conv : small_gemm, &random);
        layer model = random_float_layer(&shape, &random);
        model.requant = LW_REQUANT_DOUBLE_ROUND;
        take_floats(&model, reference_floats(&model));
        EXPECT_NO_COMPLAINT(check_layer(&model, seed, NULL));
        layer_free(&model);
    }
}

static lw_tensor dense(const operand *tensor) {
    return lw_dense(tensor->dtype, tensor->values, tensor->rank, tensor->sizes);
}

static operand random_matrix(uint32_t dtype, int64_t rows, int64_t columns, rng *random) {
    operand matrix = operand_make(dtype, 2, (int64_t[]){rows, columns});
    fill_floats(&matrix, random);
    return matrix;
}

/* The caller frees them. */
static void *pack(lw_gemm_command *command) {
    lw_info info;
    cr_assert_eq(lw_query(NULL, command, sizeof *command, &info, NULL), LW_OK);
    void *packed = zeroed((size_t)info.packed_bytes, 1);
    cr_assert_eq(lw_pack_weights(NULL, command, sizeof *command, packed, (size_t)info.packed_bytes, NULL),
                 LW_OK);
    lw_set_packed(&command->weights, packed, (size_t)info.packed_bytes);
    return packed;
}

/* Rows [first, first + count) of a product, as a product of their own. */
static void expect_same_rows(const lw_context *context, lw_gemm_command command, const operand *input,
                             const operand *whole, int64_t first, int64_t count) {
    const int64_t k = input->sizes[1], n = whole->sizes[1];
    operand part = operand_make(LW_FP32, 2, (int64_t[]){count, n});
    command.input = lw_matrix(LW_FP32, input->values + 4 * first * k, count, k);
    command.output = dense(&part);
    ASSERT_RUNS(context, command);
    if (memcmp(part.values, whole->values + 4 * first * n, operand_bytes(&part)) != 0)
        cr_expect_fail("%d rows from %d on differ on %s, with %u threads", (int)count, (int)first,
                       context->isa, (unsigned)context->threads);
    operand_free(&part);
}

/* The matrix is large enough for several stretches of K, and for each way of walking plain weights. Only
 * tiers with an FMA instruction are quick enough for many rows of it. */
Test(floats, a_row_does_not_depend_on_the_others_or_on_the_threads) {
    enum { M = 41, K = 1030, N = 85 };
    rng random = {1};
    layer model = layer_make((layer_shape[]){gemm_shape(M, N, K)}, LW_FP32, LW_FP32, LW_FP32);
    fill_floats(&model.input, &random);
    fill_floats(&model.weights, &random);
    take_floats(&model, reference_floats(&model));
    const lw_tensor x = dense(&model.input), w = dense(&model.weights), y = dense(&model.output);
    lw_gemm_command commands[] = {lw_make_gemm(&x, &w, NULL, &y), lw_make_gemm(&x, &w, NULL, &y)};
    void *packed = pack(&commands[1]);
    FOR_EACH_TIER (context) {
        const bool quick = strcmp(context.isa, "scalar") != 0 && strcmp(context.isa, "highway") != 0;
        for (size_t i = 0; i < 2; i++) {
            for (const int64_t *count = (int64_t[]){1, 2, 3, 7, 13, M, 0}; *count && (quick || *count < 3);
                 count++) {
                test_workers workers;
                use_shuffled_tasks(&context, &workers, (uint32_t)rng_between(&random, 1, 5),
                                   rng_next(&random));
                expect_same_rows(&context, commands[i], &model.input, &model.output,
                                 rng_between(&random, 0, M - *count), *count);
            }
        }
    }
    free(packed);
    layer_free(&model);
}

Test(floats, many_rows_and_columns_are_cut_into_blocks) {
    enum { M = 270, K = 2, N = 500 };
    rng random = {2};
    layer model = layer_make((layer_shape[]){gemm_shape(M, N, K)}, LW_BF16, LW_FP16, LW_FP32);
    fill_floats(&model.input, &random);
    fill_floats(&model.weights, &random);
    take_floats(&model, reference_floats(&model));
    EXPECT_NO_COMPLAINT(check_layer(&model, 2, NULL));
    layer_free(&model);
}

Test(floats, a_product_is_not_rounded_before_it_is_added) {
    const float x[] = {-1, 1 + 0x1p-12F}, w[] = {1 + 0x1p-11F, 1 + 0x1p-12F};
    float y = 0;
    const lw_tensor input = lw_matrix(LW_FP32, x, 1, 2), weights = lw_matrix(LW_FP32, w, 2, 1);
    const lw_tensor output = lw_matrix(LW_FP32, &y, 1, 1);
    const lw_gemm_command command = lw_make_gemm(&input, &weights, NULL, &output);
    FOR_EACH_TIER (context) {
        ASSERT_RUNS(&context, command);
        cr_expect_eq(y, 0x1p-24F, "%s gives %a", context.isa, (double)y);
    }
}

Test(floats, zeros_denormals_infinities_and_nans) {
    const float x = 0x1p-100F, w[] = {-0x1p-100F, -0.0F, 0x1p-49F, INFINITY, -INFINITY, NAN};
    const float wanted[] = {-0.0F, 0, 0x1p-149F, 6, 0};
    float y[6];
    const lw_tensor input = lw_matrix(LW_FP32, &x, 1, 1), weights = lw_matrix(LW_FP32, w, 1, 6);
    const lw_tensor output = lw_matrix(LW_FP32, y, 1, 6);
    lw_gemm_command command = lw_make_gemm(&input, &weights, NULL, &output);
    command.activation = LW_ACTIVATION_CLAMP;
    command.max = 6;
    FOR_EACH_TIER (context) {
        ASSERT_RUNS(&context, command);
        cr_expect_arr_eq(y, wanted, sizeof wanted, "on %s", context.isa);
        cr_expect(isnan(y[5]), "the clamp of %s dropped a NaN", context.isa);
    }
}

/* Each product underflows to -0, which only adding the +0 of a later tap can undo. */
Test(floats, padding_takes_part_as_zeros) {
    const float x[] = {-0x1p-100F, -0x1p-100F}, w[] = {0x1p-100F, 0x1p-100F, 0x1p-100F, 0x1p-100F};
    const float wanted[] = {-0.0F, -0.0F, 0, 0};
    float y[4];
    for (uint32_t groups = 1; groups <= 2; groups++) {
        const lw_tensor input = lw_dense(LW_FP32, x, 3, (int64_t[]){1, 1, groups});
        const lw_tensor weights = lw_dense(LW_FP32, w, 3, (int64_t[]){2, 2, 1});
        const lw_tensor output = lw_dense(LW_FP32, y, 3, (int64_t[]){1, 2, 2});
        lw_conv_command command = lw_make_conv(&input, &weights, NULL, &output);
        command.groups = groups;
        command.pad_before[0] = command.pad_after[0] = 1;
        FOR_EACH_TIER (context) {
            ASSERT_RUNS(&context, command);
            cr_expect_arr_eq(y, wanted, sizeof y, "on %s", context.isa);
        }
    }
}

Test(floats, packed_weights_have_the_size_of_their_source) {
    rng random = {3};
    operand weights = random_matrix(LW_BF16, 64, 17, &random);
    const lw_tensor x = lw_matrix(LW_FP32, NULL, 1, 64), w = dense(&weights),
                    y = lw_matrix(LW_FP32, NULL, 1, 17);
    lw_gemm_command command = lw_make_gemm(&x, &w, NULL, &y);
    uint8_t *packed = pack(&command);
    lw_packed_info info;
    cr_assert_eq(lw_query_packed(packed, (size_t)command.weights.storage.nbytes, &info, NULL), LW_OK);
    cr_expect(info.version == 2 && info.dtype == LW_BF16 && info.element_bytes == 2);
    cr_expect_eq(info.bytes, 64 + operand_bytes(&weights));
    cr_expect_arr_eq(packed + 64 + 32, weights.values + 34, 32, "the second row of the first panel");
    cr_expect_arr_eq(packed + 64 + 2048 + 2, weights.values + 34 + 32, 2, "that of the last panel");
    free(packed);
    operand_free(&weights);
}

Test(floats, weights_packed_for_other_groups_are_right) {
    static const int64_t groups[] = {1, 2, 5, 20};
    for (size_t i = 0; i < 16; i++) {
        rng random = {i};
        layer_shape shape = {1, {{9, 3, 1, 1, 1, 1}}, 1, {1}, false, groups[i / 4], 2, 40 / groups[i / 4]};
        layer model = random_float_layer(&shape, &random);
        take_floats(&model, reference_floats(&model));
        placed_layer placed;
        layer_place(&model, (layer_placing){0}, i, &placed, &(line){0});
        shape.groups = groups[i % 4];
        shape.outputs = 40 / shape.groups;
        lw_conv_command other = bare_command(&shape, LW_FP32, LW_FP32);
        other.output.dtype = LW_FP32;
        other.weights = placed.command.weights;
        lw_error error;
        cr_assert(
            placed_pack(&placed, tier_context(0), &other, sizeof other, &placed.command.weights, &error));
        FOR_EACH_TIER (context)
            EXPECT_NO_COMPLAINT(placed_run(&placed, context, &placed.command, sizeof placed.command));
        placed_free(&placed);
        layer_free(&model);
    }
}

Test(floats, refusals) {
    static float input[2], weights[6], bias[3], residual[3], output[4];
    const lw_tensor x = lw_matrix(LW_FP32, input, 1, 2), w = lw_matrix(LW_FP32, weights, 2, 3);
    const lw_tensor b = lw_vector(LW_FP32, bias, 3), y = lw_matrix(LW_FP32, output, 1, 3);
    const lw_fused_gemm_command good = {lw_make_gemm(&x, &w, &b, &y),
                                        {.residual = lw_matrix(LW_FP32, residual, 1, 3)}};
    lw_fused_gemm_command bad;
    ASSERT_RUNS(NULL, good);
#define REFUSED(text, change)                                                                                \
    bad = good;                                                                                              \
    change;                                                                                                  \
    EXPECT_REFUSED(NULL, bad, output, sizeof output, LW_INVALID, text)
    REFUSED("input.dtype is fp32, but must be int8 or uint8, since weights.dtype is int8",
            bad.gemm.weights.dtype = LW_INT8);
    REFUSED("weights.dtype is fp64, but in a float layer",
            bad.gemm.weights = lw_matrix(LW_FP64, weights, 1, 3));
    REFUSED("output.dtype is int32, but in a float layer", bad.gemm.output.dtype = LW_INT32);
    REFUSED("bias.dtype is int32, but in a float layer", bad.gemm.bias.dtype = LW_INT32);
    REFUSED("bias.sizes[0] is 2", bad.gemm.bias.logical.sizes[0] = 2);
    REFUSED("requant is 2, but in a float layer", bad.gemm.requant = LW_REQUANT_SINGLE_ROUND);
    REFUSED("multipliers.dtype is fp32", bad.gemm.multipliers = b);
    REFUSED("overlaps input", bad.gemm.input.storage.addr = (uintptr_t)(output + 2));
    REFUSED("overlaps residual", bad.fusion.residual.storage.addr = (uintptr_t)(output + 1));
    REFUSED("residual.dtype is int8, but in a float layer", bad.fusion.residual.dtype = LW_INT8);
    REFUSED("residual.sizes[1] is 2, but the output's is 3", bad.fusion.residual.logical.sizes[1] = 2);
    REFUSED("table.dtype is not zero, but only an 8-bit layer", bad.fusion.table = b);
    REFUSED("sum_scale is not zero", bad.fusion.sum_scale = 1);
    REFUSED("function is 99", bad.fusion.function = 99);
    REFUSED("sum_params.min is 1 and max is 0", (bad.fusion.sum_params = (lw_requant_params){0, 1, 1, 0}));
    REFUSED("there is no residual", (bad.fusion = (lw_fusion){.sum_params.activation = LW_ACTIVATION_CLAMP}));
    lw_context context = LW_CONTEXT_INIT;
    context.scratch_budget = 100;
    EXPECT_REFUSED(&context, good, output, sizeof output, LW_NO_MEMORY, "the smallest blocks take");
    context = (lw_context){.struct_size = sizeof context, .work_limit = 5};
    EXPECT_REFUSED(&context, good, output, sizeof output, LW_UNSUPPORTED, "the work is 6");
    bad = good;
    bad.gemm.input.logical.sizes[1] = bad.gemm.weights.logical.sizes[0] = (1 << 23) + 1;
    bad.gemm.input.logical.strides_bytes[1] = bad.gemm.weights.logical.strides_bytes[0] = 0;
    EXPECT_REFUSED(NULL, bad, output, sizeof output, LW_UNSUPPORTED, "past the limit of 2^23");
}
