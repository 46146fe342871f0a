/* A fused residual, table and function give the bits of the separate commands. */
#include "tests/support/expect.h"
#include "tests/support/layer/floats.h"
#include "tests/support/layer/placed.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

typedef struct chain {
    layer model; /* Its output is the final one. */
    operand residual, table;
    lw_fusion fusion; /* Without its tensors. */
    bool in_place;
} chain;

static lw_tensor dense(const operand *tensor, float scale, int32_t zero_point) {
    lw_tensor described = lw_dense(tensor->dtype, tensor->values, tensor->rank, tensor->sizes);
    lw_set_scale(&described, scale, zero_point);
    return described;
}

static layer_shape random_shape(rng *random) {
    shape_source *const sources[] = {small_gemm,     batched_gemm, few_rows_gemm,  any_conv,
                                     pointwise_conv, grouped_conv, depthwise_conv, winograd_conv};
    return sources[rng_next(random) % (sizeof sources / sizeof *sources)](random);
}

static layer random_byte_layer(rng *random) {
    const layer_shape shape = random_shape(random);
    for (;;) {
        layer model = layer_random(&shape, random);
        const float scale = model.output.scales[0];
        if (lw_dtype_bytes(model.output.dtype) == 1 && !model.output.inverse && scale > 1e-20F &&
            scale < 1e20F)
            return model;
        layer_free(&model);
    }
}

static void random_residual(chain *steps, rng *random) {
    operand *output = &steps->model.output, *residual = &steps->residual;
    lw_fusion *fusion = &steps->fusion;
    fusion->result_scale = output->scales[0];
    fusion->result_zero_point = output->zero_points[0];
    fusion->sum_params.requant = (uint32_t)RNG_PICK(random, LW_REQUANT_FLOAT, LW_REQUANT_DOUBLE_ROUND);
    fusion->residual_first = rng_chance(random, 50);
    if (rng_chance(random, 30))
        fusion->sum_params = (lw_requant_params){fusion->sum_params.requant, LW_ACTIVATION_CLAMP, 10, 100};
    steps->in_place = rng_chance(random, 25);
    *residual = operand_make(steps->in_place ? output->dtype : (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8),
                             output->rank, output->sizes);
    rng_fill(random, residual->values, operand_bytes(residual));
    operand_quantize(residual, LW_QUANT_PER_TENSOR, 0);
    residual->scales[0] = output->scales[0] * 0.71F;
    residual->zero_points[0] = (int32_t)rng_between(random, 0, 127);

    const lw_tensor terms[] = {dense(output, fusion->result_scale, fusion->result_zero_point),
                               dense(residual, residual->scales[0], residual->zero_points[0])};
    const lw_tensor sum = dense(output, output->scales[0] * 1.37F, (int32_t)rng_between(random, 0, 127));
    lw_binary_command add =
        lw_make_binary(LW_BINARY_ADD, &terms[fusion->residual_first], &terms[!fusion->residual_first], &sum);
    add.params = fusion->sum_params;
    ASSERT_RUNS(NULL, add);
    if (rng_chance(random, 50)) {
        fusion->sum_scale = sum.quant.scale;
        fusion->sum_zero_point = sum.quant.zero_point;
    } else {
        output->scales[0] = sum.quant.scale;
        output->zero_points[0] = sum.quant.zero_point;
    }
}

static chain random_chain(rng *random) {
    chain steps = {.model = random_byte_layer(random)};
    operand *output = &steps.model.output;
    if (rng_chance(random, 75))
        random_residual(&steps, random);
    if (steps.residual.dtype == LW_ABSENT || rng_chance(random, 50)) {
        steps.table = operand_make(output->dtype, 1, (int64_t[]){LW_TABLE_BYTES});
        rng_fill(random, steps.table.values, LW_TABLE_BYTES);
        for (size_t i = 0; i < operand_count(output); i++)
            output->values[i] = steps.table.values[output->values[i]];
    }
    return steps;
}

static chain random_float_chain(rng *random) {
    layer_shape shape;
    do
        shape = random_shape(random);
    while (shape_multiplies(&shape) > 50000);
    chain steps = {.model = random_float_layer(&shape, random)};
    const operand *output = &steps.model.output;
    float *results = reference_floats(&steps.model);
    if (rng_chance(random, 75)) {
        const bool clamps = rng_chance(random, 40);
        steps.in_place = rng_chance(random, 30);
        steps.residual = operand_make(steps.in_place ? output->dtype : random_float_dtype(random),
                                      output->rank, output->sizes);
        fill_floats(&steps.residual, random);
        steps.fusion.sum_params = (lw_requant_params){0, clamps, -0.5F, 0.75F};
        for (size_t i = 0; i < operand_count(output); i++) {
            const float sum = results[i] + float_at(&steps.residual, i);
            results[i] = clamps && sum < -0.5F ? -0.5F : clamps && sum > 0.75F ? 0.75F : sum;
        }
    }
    if (steps.residual.dtype == LW_ABSENT || rng_chance(random, 50)) {
        steps.fusion.function = (uint32_t)rng_between(random, LW_FUNCTION_SIGMOID, LW_FUNCTION_GELU_TANH);
        const lw_tensor all = lw_dense(LW_FP32, results, output->rank, output->sizes);
        const lw_activation_command activate = lw_make_activation(steps.fusion.function, &all, NULL, &all);
        ASSERT_RUNS(NULL, activate);
    }
    take_floats(&steps.model, results);
    return steps;
}

/* The residual's axes are in the order that the output's were given. */
static lw_tensor place_residual(const chain *steps, placed_layer *placed, rng *random) {
    const lw_tensor *output = &placed->command.output;
    const uint32_t rank = output->logical.rank;
    size_t order[LW_MAX_RANK];
    for (uint32_t axis = 0; axis < rank; axis++) {
        static const uint8_t places[] = {
            [LW_AXIS_N] = 0, [LW_AXIS_D] = 1, [LW_AXIS_H] = 2, [LW_AXIS_W] = 3, [LW_AXIS_C] = 4};
        order[axis] = 0;
        for (uint32_t other = 0; other < rank; other++)
            order[axis] +=
                places[output->logical.axis_semantics[other]] < places[output->logical.axis_semantics[axis]];
    }
    unsigned seen = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        seen |= output->logical.axis_semantics[axis] ? 1U << order[axis] : 0;
    for (uint32_t axis = 0; (seen != (1U << rank) - 1 || !steps->model.shape.spatial_rank) && axis < rank;
         axis++)
        order[axis] = axis;
    if (!steps->in_place)
        return site_place(&placed->memory, &steps->residual, order,
                          rng_chance(random, 50) ? LAYOUT_DENSE
                                                 : (layout_kind)rng_between(random, 0, LAYOUT_KINDS - 1),
                          NULL);
    lw_tensor residual = *output;
    if (steps->residual.scheme)
        lw_set_scale(&residual, steps->residual.scales[0], steps->residual.zero_points[0]);
    layout_store(&steps->residual, order, output, 0x5a, placed->output.storage);
    return residual;
}

static void check(const chain *steps, lw_context context, uint64_t seed) {
    rng random = {seed};
    line notes = {0};
    placed_layer placed;
    layer_place(&steps->model, (layer_placing){.any_layout = rng_chance(&random, 40)}, seed, &placed, &notes);
    lw_fusion fusion = steps->fusion;
    if (steps->residual.dtype != LW_ABSENT)
        fusion.residual = place_residual(steps, &placed, &random);
    if (steps->table.dtype != LW_ABSENT)
        fusion.table = site_place(&placed.memory, &steps->table, NULL,
                                  (layout_kind)rng_between(&random, 0, LAYOUT_KINDS - 1), NULL);
    lw_fused_conv_command command = {.conv = placed.command};
    const size_t offset = steps->model.shape.spatial_rank ? sizeof(lw_conv_command) : sizeof(lw_gemm_command);
    memcpy((uint8_t *)&command + offset, &fusion, sizeof fusion);

    lw_error error;
    test_workers workers;
    use_shuffled_tasks(&context, &workers, (uint32_t)RNG_PICK(&random, 1, 3), seed);
    if (!placed_pack(&placed, context, &command, sizeof command, &command.conv.weights, &error))
        cr_assert_fail("%s", error.message);
    const char *complaint = placed_run(&placed, context, &command, sizeof command);
    if (complaint)
        cr_assert_fail("LANEWISE_TEST_SEED=%llu: %s: %s", (unsigned long long)seed, complaint, notes.text);
    placed_free(&placed);
}

static void check_random(chain (*source)(rng *random), uint64_t cases) {
    FOR_EACH_SEED (seed, cases) {
        rng random = {seed};
        chain steps = source(&random);
        FOR_EACH_TIER (context)
            check(&steps, context, seed);
        layer_free(&steps.model);
        operand_free(&steps.residual);
        operand_free(&steps.table);
    }
}

Test(fusion, random) {
    check_random(random_chain, 300);
}

Test(fusion, floats) {
    check_random(random_float_chain, 120);
}

Test(fusion, refusals) {
    static int8_t input[2], weights[6], residual[3], table[LW_TABLE_BYTES], output[4];
    const lw_tensor x = lw_matrix(LW_INT8, input, 1, 2), w = lw_matrix(LW_INT8, weights, 2, 3);
    lw_tensor y = lw_matrix(LW_INT8, output, 1, 3);
    lw_set_scale(&y, 1, 0);
    const lw_fused_gemm_command good = {
        lw_make_gemm(&x, &w, NULL, &y),
        {.residual = lw_matrix(LW_INT8, residual, 1, 3), .table = lw_vector(LW_INT8, table, LW_TABLE_BYTES)}};
    lw_fused_gemm_command bad;
    ASSERT_RUNS(NULL, good);
#define REFUSED(text, change)                                                                                \
    bad = good;                                                                                              \
    change;                                                                                                  \
    EXPECT_REFUSED(NULL, bad, output, sizeof output, LW_INVALID, text)
    REFUSED("residual.sizes[1] is 2, but the output's is 3", bad.fusion.residual.logical.sizes[1] = 2);
    REFUSED("residual.rank is 1", bad.fusion.residual = lw_vector(LW_INT8, residual, 3));
    REFUSED("overlaps residual", bad.fusion.residual.storage.addr = (uintptr_t)(output + 1));
    REFUSED("result_scale is -1", bad.fusion.result_scale = -1);
    REFUSED("sum_zero_point is 3, but sum_scale is 0", bad.fusion.sum_zero_point = 3);
    REFUSED("sum_zero_point is 200, which does not fit int8",
            (bad.fusion.sum_scale = 1, bad.fusion.sum_zero_point = 200));
    REFUSED("residual_first is 2", bad.fusion.residual_first = 2);
    REFUSED("sum_params.requant", bad.fusion.sum_params.requant = 9);
    REFUSED("fusion.function", bad.fusion.function = 1);
    REFUSED("table", bad.fusion.table.logical.sizes[0] = 255);
    REFUSED("with a residual it must be int8 or uint8", bad.gemm.output = lw_matrix(LW_INT32, table, 1, 3));
}

Test(fusion, nothing_is_known_past_it) {
    struct {
        lw_fused_gemm_command command;
        uint8_t surplus[8];
    } block = {.command.gemm = lw_make_gemm(NULL, NULL, NULL, NULL), .surplus[3] = 1};
    EXPECT_REFUSED(NULL, block, block.surplus, 1, LW_INVALID, "byte 2771 of the command is not zero");
}
