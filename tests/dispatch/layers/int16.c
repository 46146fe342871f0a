/* Layers with an int16 input on every tier, against the reference, in random layouts and contexts. */
#include "tests/support/expect.h"
#include "tests/support/layer/check.h"
#include "tests/support/tiers.h"

#include <stdio.h>

enum { MOST_MULTIPLIES = 1000000, ENOUGH_TO_REACH_EVERY_PATH = 40 };

static void check_random(shape_source *source, uint64_t cases, const char *kernel) {
    static kernel_log log;
    FOR_EACH_SEED (seed, cases) {
        rng random = {seed};
        layer_shape shape;
        do
            shape = source(&random);
        while (shape_multiplies(&shape) > MOST_MULTIPLIES);
        layer model = random_int16_layer(&shape, &random);
        const char *complaint = check_layer(&model, seed, &log);
        layer_free(&model);
        EXPECT_NO_COMPLAINT(complaint);
        if (complaint)
            return;
    }
    for (size_t tier = first_tested_tier(); tier < tier_count(); tier++) {
        const char *name = tier_name(tier), *names = log.names[tier].text;
        const bool has_own = !strcmp(name, "avx2") || !strcmp(name, "avx512") || !strcmp(name, "neon");
        char wanted[64];
        snprintf(wanted, sizeof wanted, "%s_%s", kernel, has_own ? name : "");
        cr_expect(test_case_count(cases) < ENOUGH_TO_REACH_EVERY_PATH || strstr(names, wanted),
                  "tier %s reached only %s", name, names);
    }
}

#define RANDOM_TEST(source, cases, kernel)                                                                   \
    Test(int16, source) {                                                                                    \
        check_random(source, cases, kernel);                                                                 \
    }

RANDOM_TEST(small_gemm, 150, "gemm_int16")
RANDOM_TEST(few_rows_gemm, 60, "gemm_int16")
RANDOM_TEST(batched_gemm, 60, "gemm_int16")
RANDOM_TEST(deep_gemm, 8, "gemm_int16")
RANDOM_TEST(any_conv, 80, "gemm_int16")
RANDOM_TEST(pointwise_conv, 20, "gemm_int16")
RANDOM_TEST(grouped_conv, 30, "gemm_int16")
RANDOM_TEST(depthwise_conv, 100, "depthwise_int16")
RANDOM_TEST(long_window_conv, 20, "depthwise_int16")
RANDOM_TEST(sparse_window_conv, 30, "gemm_int16")
RANDOM_TEST(empty_layer, 60, "gemm_int16")

/* The greatest product, so many times that the sum just fits int32, just does not, and is far past it. */
Test(int16, sums_around_the_end_of_int32) {
    enum { K = 4096 };
    static int16_t input[K];
    static int8_t weights[K];
    for (size_t k = 0; k < K; k++) {
        input[k] = INT16_MIN;
        weights[k] = INT8_MIN;
    }
    const int32_t multiplier[] = {1 << 30, -21}; /* 2^-22 */
    const int64_t depths[] = {255, 256, 257, 511, 512, 513, K},
                  biases[] = {0, (1 << 30) - 1, 1 << 30, -(1LL << 35)};
    for (size_t i = 0; i < 4 * sizeof depths / sizeof *depths; i++) {
        const int64_t depth = depths[i / 4], *bias = &biases[i % 4];
        int16_t output = 0;
        const lw_tensor x = lw_matrix(LW_INT16, input, 1, depth), w = lw_matrix(LW_INT8, weights, depth, 1);
        const lw_tensor b = lw_vector(LW_INT64, bias, 1);
        lw_tensor y = lw_matrix(LW_INT16, &output, 1, 1);
        lw_set_scale(&y, 1, 0);
        lw_gemm_command gemm = lw_make_gemm(&x, &w, &b, &y);
        gemm.requant = LW_REQUANT_SINGLE_ROUND;
        gemm.multipliers = lw_matrix(LW_INT32, multiplier, 1, 2);
        FOR_EACH_TIER (context) {
            ASSERT_RUNS(&context, gemm);
            cr_expect_eq(output, depth + ((*bias + (1 << 21)) >> 22));
        }
    }
}

Test(int16, refusals) {
    const int16_t input[2] = {0};
    const int8_t weights[4] = {0};
    const int32_t zero_point = 3;
    const float scale = 1;
    const int64_t bias = ((int64_t)1 << 60) + 1;
    int32_t output = 0;
    const lw_tensor x = lw_matrix(LW_INT16, input, 1, 2), w = lw_matrix(LW_INT8, weights, 2, 1);
    const lw_tensor y = lw_matrix(LW_INT32, &output, 1, 1);
    const lw_fused_gemm_command good = {.gemm = lw_make_gemm(&x, &w, NULL, &y)};
    ASSERT_RUNS(NULL, good);
    lw_fused_gemm_command bad;
#define REFUSED_AFTER(change, text)                                                                          \
    bad = good;                                                                                              \
    change;                                                                                                  \
    EXPECT_REFUSED(NULL, bad, &output, sizeof output, LW_INVALID, text)
    REFUSED_AFTER(lw_set_scale(&bad.gemm.input, 1, -5), "input.quant has the zero point -5");
    REFUSED_AFTER(lw_set_scale(&bad.gemm.weights, 1, 7), "weights.quant has the zero point 7");
    REFUSED_AFTER(lw_set_axis_scales(&bad.gemm.weights, 1, &scale, &zero_point), "has the zero point 3");
    REFUSED_AFTER(lw_set_axis_scales(&bad.gemm.input, 0, &scale, NULL), "must be quantized per tensor");
    REFUSED_AFTER(bad.gemm.weights.dtype = LW_UINT8, "weights.dtype is uint8");
    REFUSED_AFTER(bad.gemm.output.dtype = LW_FP32, "output.dtype is fp32");
    REFUSED_AFTER(bad.gemm.bias = lw_vector(LW_INT64, &bias, 1), "bias[0] is 1152921504606846977");
    REFUSED_AFTER(bad.fusion.function = 1, "takes none");

    uint8_t packed[1024];
    lw_error error;
    bad = good;
    bad.gemm.weights = lw_matrix(LW_INT16, weights, 2, 1);
    EXPECT_FAILURE(lw_pack_weights(NULL, &bad, sizeof bad, packed, sizeof packed, &error), error,
                   LW_UNSUPPORTED, "has no packed form");
}
