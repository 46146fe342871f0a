/* Float layers on every tier, against the reference, in random layouts and contexts. */
#include "tests/support/layer/floats.h"
#include "tests/support/expect.h"
#include "tests/support/layer/check.h"
#include "tests/support/tiers.h"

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
