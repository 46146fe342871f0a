/* Every tier, scalar too, against the reference on seeded random layers. --verbose lists the kernels. */
#include "tests/support/expect.h"
#include "tests/support/layer/check.h"
#include "tests/support/tiers.h"

#include <stdio.h>

enum { MOST_COMPLAINTS = 4, ENOUGH_TO_REACH_EVERY_PATH = 40 };

typedef enum coverage {
    ANY_KERNEL,
    SPLIT_OVER_THREADS,
    OWN_KERNEL,  /* That, and each tier runs a kernel of its own, where otherwise it may borrow from a lower
                    one. */
    OWN_WINOGRAD /* It is split, and each x86 vector tier runs its own Winograd kernel. */
} coverage;

static bool reached(const kernel_log *log, size_t tier, size_t kernel_tier) {
    char ending[32];
    snprintf(ending, sizeof ending, "%s ", tier_name(kernel_tier));
    return strstr(log->names[tier].text, ending) != NULL;
}

static void check_coverage(const kernel_log *log, coverage wanted) {
    for (size_t tier = first_tested_tier(); tier < tier_count(); tier++) {
        cr_log_info("%s: %s", tier_name(tier), log->names[tier].text);
        cr_expect(wanted != OWN_KERNEL || reached(log, tier, tier), "tier %s reached only %s",
                  tier_name(tier), log->names[tier].text);
        char winograd[32];
        snprintf(winograd, sizeof winograd, "winograd_4x4_%s ", tier_name(tier));
        cr_expect(wanted != OWN_WINOGRAD || strncmp(tier_name(tier), "avx", 3) != 0 ||
                      strstr(log->names[tier].text, winograd),
                  "tier %s reached only %s", tier_name(tier), log->names[tier].text);
        cr_expect(tier == 0 || !reached(log, tier, 0), "tier %s fell to scalar: %s", tier_name(tier),
                  log->names[tier].text);
    }
}

static void check_random(shape_source *source, uint64_t cases, coverage wanted) {
    static kernel_log log;
    int complaints = 0;
    FOR_EACH_SEED (seed, cases) {
        rng random = {seed};
        const layer_shape shape = source(&random);
        layer model = layer_random(&shape, &random);
        const char *complaint = check_layer(&model, seed, &log);
        layer_free(&model);
        EXPECT_NO_COMPLAINT(complaint);
        if (complaint && ++complaints == MOST_COMPLAINTS)
            return;
    }
    if (test_case_count(cases) >= ENOUGH_TO_REACH_EVERY_PATH)
        check_coverage(&log, wanted);
    /* Few layers are large enough for threads, so a share of the cases may have none. */
    if (wanted != ANY_KERNEL && test_case_count(cases) >= cases)
        cr_expect(log.parallel_calls, "no layer used the parallel-for");
}

#define RANDOM_TEST(source, cases, wanted)                                                                   \
    Test(random, source) {                                                                                   \
        check_random(source, cases, wanted);                                                                 \
    }

RANDOM_TEST(small_gemm, 2000, ANY_KERNEL)
RANDOM_TEST(few_rows_gemm, 600, ANY_KERNEL)
RANDOM_TEST(batched_gemm, 800, ANY_KERNEL)
RANDOM_TEST(large_gemm, 80, OWN_KERNEL)
RANDOM_TEST(deep_gemm, 40, ANY_KERNEL)
RANDOM_TEST(any_conv, 1200, OWN_KERNEL)
RANDOM_TEST(pointwise_conv, 300, OWN_KERNEL)
RANDOM_TEST(grouped_conv, 800, SPLIT_OVER_THREADS)
RANDOM_TEST(depthwise_conv, 1000, SPLIT_OVER_THREADS)
RANDOM_TEST(one_window_conv, 1000, ANY_KERNEL)
RANDOM_TEST(long_window_conv, 300, ANY_KERNEL)
RANDOM_TEST(sparse_window_conv, 400, ANY_KERNEL)
RANDOM_TEST(first_conv, 400, SPLIT_OVER_THREADS)
RANDOM_TEST(winograd_conv, 150, OWN_WINOGRAD)
RANDOM_TEST(large_conv, 60, OWN_KERNEL)
RANDOM_TEST(deep_conv, 30, ANY_KERNEL)
RANDOM_TEST(sliced_gemm, 60, ANY_KERNEL)
RANDOM_TEST(sliced_conv, 30, ANY_KERNEL)
RANDOM_TEST(empty_layer, 400, ANY_KERNEL)
