/* Small inputs on which other kernel libraries have gone wrong. The answers are written out, not computed,
 * and both the reference and every tier must give them, in every lane and tail position. */
#include "tests/support/expect.h"
#include "tests/support/layer/check.h"
#include "tests/support/layer/placed.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

enum { LONGEST = 65 };

#define FOR_EACH_LENGTH(length) for (int64_t length = 1; (length) <= LONGEST; (length)++)
#define LIST(...) (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

/* Element i gets values[i / run % count]. */
static void repeat(operand *tensor, int64_t run, const int64_t *values, size_t count) {
    for (size_t i = 0; i < operand_count(tensor); i++)
        operand_set(tensor, i, values[i / (size_t)run % count]);
}

static void quantize(operand *tensor, float scale, int32_t zero_point) {
    operand_quantize(tensor, LW_QUANT_PER_TENSOR, 0);
    tensor->scales[0] = scale;
    tensor->zero_points[0] = zero_point;
}

static void set_bias(layer *model, const int64_t *values, size_t count) {
    const int64_t channels = shape_channels(&model->shape);
    model->bias = operand_make(LW_INT32, 1, &channels);
    repeat(&model->bias, 1, values, count);
}

/* Frees the layer. */
static void expect_output(layer *model, int64_t run, const int64_t *values, size_t count) {
    static uint64_t seed;
    int64_t *sums = reference_sums(model);
    reference_output(model, sums);
    free(sums);
    for (size_t i = 0; i < operand_count(&model->output); i++)
        if (operand_get(&model->output, i) != values[i / (size_t)run % count])
            cr_assert_fail("the reference gives %lld at %zu", (long long)operand_get(&model->output, i), i);
    const char *complaint = check_layer(model, test_first_seed() + seed++, NULL);
    layer_free(model);
    cr_assert_null(complaint, "%s", complaint);
}

/* The number of rows varies along with that of columns, and passes every tile height. */
static layer gemm(int64_t n, int64_t k, uint32_t input, uint32_t weights, uint32_t output) {
    const layer_shape shape = gemm_shape(1 + n * 7 % 17, n, k);
    return layer_make(&shape, input, weights, output);
}

static void expect_pair_sum(uint32_t input_dtype, int64_t input, int64_t weight, int64_t sum) {
    FOR_EACH_LENGTH (n) {
        const int64_t k = 2 + n % 11, pair = n * 5 % (k - 1);
        layer model = gemm(n, k, input_dtype, LW_INT8, LW_INT32);
        operand_fill(&model.input, input);
        for (int64_t i = pair * n; i < (pair + 2) * n; i++)
            operand_set(&model.weights, (size_t)i, weight);
        expect_output(&model, 1, LIST(sum));
    }
}

Test(sums, pairs_do_not_saturate) {
    expect_pair_sum(LW_UINT8, 255, 127, 64770);
    expect_pair_sum(LW_UINT8, 255, -128, -65280);
    expect_pair_sum(LW_INT8, -128, -128, 32768);
}

static layer filled_gemm(int64_t k, int64_t input, int64_t weight, uint32_t output) {
    layer model = gemm(17, k, LW_UINT8, weight < 0 ? LW_INT8 : LW_UINT8, output);
    operand_fill(&model.input, input);
    operand_fill(&model.weights, weight);
    return model;
}

Test(sums, an_int32_output_is_exact_until_it_saturates) {
    static const int64_t cases[][4] = {{33025, 255, 255, 2147450625},
                                       {33026, 1, 1, 33026},
                                       {33026, 255, 255, INT32_MAX},
                                       {70000, 255, -128, INT32_MIN}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        layer model = filled_gemm(cases[i][0], cases[i][1], cases[i][2], LW_INT32);
        expect_output(&model, 1, LIST(cases[i][3]));
    }
}

/* The sum is 100000 * 255 * 255, which is 96.9 times 2^26. */
Test(sums, a_sum_past_int32_is_scaled_whole) {
    for (uint32_t requant = LW_REQUANT_FLOAT; requant <= LW_REQUANT_SINGLE_ROUND; requant++) {
        layer model = filled_gemm(100000, 255, 255, LW_UINT8);
        quantize(&model.output, 0x1p26F, 0);
        set_bias(&model, LIST(INT32_MAX));
        model.requant = requant;
        if (requant != LW_REQUANT_FLOAT) {
            model.multipliers = operand_make(LW_INT32, 2, (int64_t[]){1, 2});
            repeat(&model.multipliers, 1, LIST(1 << 30, -25));
        }
        expect_output(&model, 1, LIST(97 + 32));
    }
}

Test(sums, the_limit_on_k) {
    enum { MOST = 1 << 23 };
    static const uint8_t value = 255;
    float sum = 7;
    lw_tensor input = lw_matrix(LW_UINT8, &value, 1, MOST), weights = lw_matrix(LW_UINT8, &value, MOST, 1);
    input.logical.strides_bytes[1] = weights.logical.strides_bytes[0] = 0;
    const lw_tensor output = lw_matrix(LW_FP32, &sum, 1, 1);
    lw_gemm_command command = lw_make_gemm(&input, &weights, NULL, &output);
    const lw_context scalar = tier_context(0);
    ASSERT_RUNS(&scalar, command);
    cr_expect_eq(sum, 0x1p23F * 255 * 255);
    command.input.logical.sizes[1] = command.weights.logical.sizes[0] = MOST + 1;
    EXPECT_REFUSED(NULL, command, &sum, sizeof sum, LW_UNSUPPORTED, "K = 8388609, past the limit of 2^23");
}

Test(sums, a_pruned_channel_has_a_scale_of_zero) {
    layer model = gemm(2, 2, LW_UINT8, LW_INT8, LW_UINT8);
    operand_fill(&model.input, 255);
    repeat(&model.weights, 1, LIST(127, 5));
    quantize(&model.input, 0x1p-8F, 0);
    layer_quantize_weights_per_channel(&model);
    model.weights.scales[0] = 0x1p-7F;
    model.weights.scales[1] = 0;
    quantize(&model.output, 0x1p-6F, 3);
    expect_output(&model, 1, LIST(130, 3));
}

/* This sum fits int32, though that of the raw products, 255 * 255, does not. */
Test(sums, centred_operands_keep_a_long_sum_small) {
    layer model = gemm(17, 131071, LW_UINT8, LW_UINT8, LW_INT32);
    quantize(&model.input, 1, 127);
    quantize(&model.weights, 1, 127);
    operand_fill(&model.input, 255);
    operand_fill(&model.weights, 255);
    expect_output(&model, 1, LIST(131071LL * 128 * 128));
}

Test(sums, the_bias_saturates) {
    FOR_EACH_LENGTH (n) {
        layer model = gemm(n, 1, LW_UINT8, LW_INT8, LW_UINT8);
        operand_fill(&model.input, 1);
        operand_fill(&model.weights, 1);
        set_bias(&model, LIST(INT32_MAX));
        quantize(&model.output, 0x1p25F, 128);
        expect_output(&model, 1, LIST(192));
    }
}

Test(sums, no_depth_gives_zeros_or_the_bias) {
    FOR_EACH_LENGTH (n) {
        const layer_shape shape = gemm_shape(2, 3 * n, 0);
        layer model = layer_make(&shape, LW_UINT8, LW_INT8, LW_INT32);
        expect_output(&model, 1, LIST(0));
        model = layer_make(&shape, LW_UINT8, LW_INT8, LW_INT32);
        set_bias(&model, LIST(7, -8, 9));
        expect_output(&model, 1, LIST(7, -8, 9));
    }
}

Test(sums, zero_points_per_channel) {
    FOR_EACH_LENGTH (n) {
        layer model = gemm(2 * n, 1, LW_UINT8, LW_UINT8, LW_INT32);
        operand_fill(&model.input, 1);
        operand_fill(&model.weights, 5);
        layer_quantize_weights_per_channel(&model);
        for (int64_t i = 0; i < 2 * n; i++)
            model.weights.zero_points[i] = 1 + (int32_t)(i % 2);
        expect_output(&model, 1, LIST(4, 3));
    }
}

/* A GEMM or a depthwise convolution whose accumulators are its bias, since each has its own output stage. */
static layer accumulators(int64_t n, bool depthwise, uint32_t output, const int64_t *values, size_t count) {
    const window axis = {4, 3, 1, 1, 1, 1};
    const layer_shape shape = {2, {axis, axis}, 1, {1}, false, .groups = n, .inputs = 1, .outputs = 1};
    layer model =
        depthwise ? layer_make(&shape, LW_UINT8, LW_INT8, output) : gemm(n, 1, LW_UINT8, LW_INT8, output);
    set_bias(&model, values, count);
    return model;
}

static void expect_requantized(int64_t acc, float scale, const int64_t by_mode[3]) {
    for (uint32_t mode = 0; mode < 3; mode++) {
        FOR_EACH_LENGTH (n) {
            layer model = accumulators(n, n % 3 == mode, LW_INT8, LIST(acc));
            quantize(&model.input, mode == LW_REQUANT_FLOAT ? scale : 1, 0);
            quantize(&model.output, 1, 0);
            model.requant = mode;
            if (mode != LW_REQUANT_FLOAT) {
                int32_t row[2];
                lw_multiplier(scale, row, NULL);
                model.multipliers = operand_make(LW_INT32, 2, (const int64_t[]){n % 2 ? n : 1, 2});
                repeat(&model.multipliers, 1, LIST(row[0], row[1]));
            }
            expect_output(&model, 1, LIST(by_mode[mode]));
        }
    }
}

Test(requantization, ties_in_each_mode) {
    expect_requantized(1, 0.5F, (const int64_t[]){0, 1, 1});
    expect_requantized(-3, 0.5F, (const int64_t[]){-2, -1, -1});
    expect_requantized(1, 0.25F, (const int64_t[]){0, 1, 0});
    expect_requantized(-2, 0.25F, (const int64_t[]){0, -1, 0});
    expect_requantized(10, 0.25F, (const int64_t[]){2, 3, 3});
}

Test(requantization, large_accumulators) {
    expect_requantized((1 << 24) + 1, 0x1p-25F, (const int64_t[]){0, 1, 1});
    expect_requantized(1 << 30, 2, (const int64_t[]){127, 127, 127}); /* Just past int32. */
    expect_requantized(1 << 30, 4, (const int64_t[]){127, 127, 127});
}

Test(requantization, float_scales) {
    FOR_EACH_LENGTH (n) {
        layer model = accumulators(3 * n, n % 2, LW_UINT8, LIST(-3, 0, 3));
        quantize(&model.input, 4.5F, 0);
        quantize(&model.output, 1, 100);
        expect_output(&model, 1, LIST(86, 100, 114));
        model = accumulators(n, n % 2, LW_UINT8, LIST(5));
        quantize(&model.input, 0.1F, 0);
        quantize(&model.weights, 0.1F, 0);
        quantize(&model.output, 0.1F, 0);
        expect_output(&model, 1, LIST(1));
    }
}

/* n channels that each give the answer: from one input channel, or depthwise from n equal ones. */
static void expect_conv(uint32_t rank, window axis, int32_t zero_point, const int64_t *pixels,
                        size_t pixel_count, const int64_t *answers, size_t answer_count) {
    FOR_EACH_LENGTH (n) {
        for (int depthwise = 0; depthwise < 2; depthwise++) {
            const layer_shape shape = {rank,  {axis, axis},      1, {1},
                                       false, depthwise ? n : 1, 1, depthwise ? 1 : n};
            layer model = layer_make(&shape, LW_UINT8, LW_INT8, LW_INT32);
            quantize(&model.input, 1, zero_point);
            repeat(&model.input, shape.groups, pixels, pixel_count);
            operand_fill(&model.weights, 1);
            expect_output(&model, n, answers, answer_count);
        }
    }
}

/* A kernel may round in fewer steps while the sums are below 2^30. The inputs are 0, so the sum is the bias.
 */
static void expect_rounded(uint32_t requant, int64_t sum, int64_t multiplier, int64_t exponent,
                           int64_t result) {
    const window axis = {4, 3, 1, 1, 1, 1};
    const layer_shape shapes[] = {gemm_shape(7, 81, 4), {2, {axis, axis}, 1, {1}, false, 81, 1, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        layer model = layer_make(&shapes[i], LW_UINT8, LW_INT8, LW_INT8);
        quantize(&model.output, 1, 0);
        model.requant = requant;
        model.multipliers = operand_make(LW_INT32, 2, (const int64_t[]){1, 2});
        repeat(&model.multipliers, 1, LIST(multiplier, exponent));
        set_bias(&model, LIST(sum));
        expect_output(&model, 1, LIST(result));
    }
}

Test(stages, fixed_point_at_its_limits) {
    const int64_t below = (1 << 30) - (1 << 24), past = (1 << 30) + (1 << 24);
    for (int64_t sign = -1; sign <= 1; sign += 2) {
        for (uint32_t mode = LW_REQUANT_DOUBLE_ROUND; mode <= LW_REQUANT_SINGLE_ROUND; mode++) {
            expect_rounded(mode, sign * below, INT32_MAX, -24, sign * 63);
            expect_rounded(mode, sign * past, INT32_MAX, -24, sign * 65);
            expect_rounded(mode, sign * below, INT32_MAX, -31, 0);
            expect_rounded(mode, sign * past, INT32_MAX, -31, sign);
            expect_rounded(mode, sign * below, INT32_MAX, 0, sign > 0 ? 127 : -128);
            expect_rounded(mode, sign * 3, 1 << 30, 0, sign > 0 ? 2 : -1);
        }
        expect_rounded(LW_REQUANT_DOUBLE_ROUND, sign * 6, 1 << 30, -1, sign * 2);
        expect_rounded(LW_REQUANT_SINGLE_ROUND, sign * 6, 1 << 30, -1, sign > 0 ? 2 : -1);
    }
}

Test(convolution, padding_holds_the_zero_point) {
    expect_conv(2, (window){1, 3, 1, 1, 1, 1}, 10, LIST(12), LIST(2));
}

/* F(4 x 4) holds a sum times 64 in int32, and the largest products of 228 channels just pass that. */
Test(convolution, winograd_slices_sums_that_would_wrap) {
    enum { SIDE = 24, MOST_CHANNELS = 456, FILTERS = 32 };
    static int8_t image[MOST_CHANNELS], filters[FILTERS * 9 * MOST_CHANNELS];
    static int32_t sums[SIDE * SIDE * FILTERS];
    memset(image, INT8_MIN, sizeof image);
    memset(filters, INT8_MIN, sizeof filters);
    static const int64_t counts[] = {192, 227, 228, MOST_CHANNELS};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        const lw_tensor x = lw_strided(LW_INT8, image, 4, (int64_t[]){1, SIDE + 2, SIDE + 2, counts[i]},
                                       (int64_t[]){0, 0, 0, 1});
        const lw_tensor w = lw_dense(LW_INT8, filters, 4, (int64_t[]){FILTERS, 3, 3, counts[i]});
        const lw_tensor y = lw_dense(LW_INT32, sums, 4, (int64_t[]){1, SIDE, SIDE, FILTERS});
        const lw_conv_command command = lw_make_conv(&x, &w, NULL, &y);
        FOR_EACH_TIER (context) {
            if (strncmp(context.isa, "avx", 3) != 0)
                continue;
            lw_info info;
            cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
            cr_expect(strstr(info.kernel, "winograd_4x4"), "%s", info.kernel);
            memset(sums, 0, sizeof sums);
            ASSERT_RUNS(&context, command);
            for (size_t j = 0; j < sizeof sums / sizeof *sums; j++)
                if (sums[j] != counts[i] * 9 * 128 * 128)
                    cr_assert_fail("%s gives %d at %zu", info.kernel, (int)sums[j], j);
        }
    }
}

Test(convolution, dilation) {
    int64_t pixels[25];
    for (int i = 0; i < 25; i++)
        pixels[i] = i + 1;
    expect_conv(2, (window){5, 3, 1, 2, 0, 0}, 1, pixels, 25, LIST(108));
}

Test(convolution, uneven_padding) {
    expect_conv(1, (window){4, 4, 1, 1, 1, 2}, 10, LIST(11, 12, 13, 14), LIST(6, 10, 9, 7));
}

Test(convolution, group_offsets) {
    FOR_EACH_LENGTH (n) {
        const window axis = {1 + n % 4, 1, 1, 1, 0, 0};
        const layer_shape shape = {2,     {axis, axis},    1,           {1},
                                   false, .groups = 2 * n, .inputs = 2, .outputs = 2};
        layer model = layer_make(&shape, LW_UINT8, LW_INT8, LW_INT32);
        repeat(&model.input, 1, LIST(1, 2, 3, 4));
        repeat(&model.weights, 1, LIST(1, 2, 3, 4, 5, 6, 7, 8));
        expect_output(&model, 1, LIST(5, 11, 39, 53));
    }
}

/* Each of M, N and K, and a depthwise layer's channels and width. The checker puts every buffer against a
 * guard page, at an end that the seed picks. */
Test(memory, every_length_between_guard_pages) {
    FOR_EACH_SEED (seed, 6 * 5 * LONGEST) {
        rng random = {seed};
        const uint64_t which = seed / LONGEST % 5;
        layer_shape shape = which < 3 ? small_gemm(&random) : depthwise_conv(&random);
        window *width = &shape.axes[shape.spatial_rank ? shape.spatial_rank - 1 : 0];
        int64_t *const sizes[] = {&shape.batch[0], &shape.outputs, &shape.inputs, &shape.groups,
                                  &width->size};
        *width = (window){width->size, 3, 1, 1, 1, 1};
        *sizes[which] = 1 + (int64_t)(seed % LONGEST);
        layer model = layer_random(&shape, &random);
        const char *complaint = check_layer(&model, seed, NULL);
        layer_free(&model);
        if (complaint)
            cr_assert_fail("%s", complaint);
    }
}
