/* The choice of a layer's driver and kernel. */
#include "dispatch/execute.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

typedef struct shape {
    int64_t side, in, out, kernel, groups;
} shape;

static const shape winograd = {56, 64, 64, 3, 1}, depthwise = {28, 64, 64, 3, 64},
                   groups_of_8 = {14, 256, 256, 3, 32}, pointwise = {14, 256, 256, 1, 1},
                   one_row = {1, 256, 256, 1, 1}, narrow = {28, 64, 8, 1, 1};

/* What a query says if the CPU also has the tiers `more`. */
static lw_info query_with(const lw_context *context, shape s, lw_tiers more) {
    const int64_t side = s.side + s.kernel - 1;
    const lw_tensor input = lw_dense(LW_UINT8, NULL, 4, (int64_t[]){1, side, side, s.in});
    const lw_tensor weights =
        lw_dense(LW_INT8, NULL, 4, (int64_t[]){s.out, s.kernel, s.kernel, s.in / s.groups});
    const lw_tensor output = lw_dense(LW_INT32, NULL, 4, (int64_t[]){1, s.side, s.side, s.out});
    lw_conv_command conv = lw_make_conv(&input, &weights, NULL, &output);
    conv.groups = (uint32_t)s.groups;
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, NULL);
    cr_assert_eq(lw_open_command(call, context, &conv, sizeof conv, &op), LW_OK);
    call->tiers |= more;
    LW_PLAN_ON_STACK(plan, op->plan_bytes);
    cr_assert_eq(op->plan(call, plan), LW_OK);
    lw_info info = {.scratch_bytes = entry.needs.scratch_bytes};
    op->describe(call, plan, &info);
    lw_leave(&entry, LW_OK);
    return info;
}

/* A port starts as a tier above all others that has no kernels. The packed bytes show the clipped kernel's
 * appendix. */
Test(drivers, a_higher_tier_switches_off_no_kernel_of_a_lower_one) {
    const shape shapes[] = {winograd, depthwise, groups_of_8, pointwise, one_row, narrow};
    FOR_EACH_TIER (context) {
        for (size_t i = 0; i < LW_COUNT_OF(shapes); i++) {
            const lw_info alone = query_with(&context, shapes[i], 0);
            const lw_info below = query_with(&context, shapes[i], 1U << LW_TIER_COUNT);
            cr_expect_str_eq(below.kernel, alone.kernel);
            cr_expect_eq(below.packed_bytes, alone.packed_bytes, "%s", alone.kernel);
            cr_expect_eq(below.scratch_bytes, alone.scratch_bytes, "%s", alone.kernel);
        }
    }
}

/* Pins the costs in the kernels' rows to the order that was measured, or on Arm modelled. */
Test(drivers, the_cheapest_kernel_that_fits_wins) {
    const struct {
        const char *tier;
        shape layer;
        const char *kernel;
    } choices[] = {
        {"scalar", winograd, "gemm_1x1_scalar"},       {"scalar", depthwise, "depthwise_scalar"},
        {"avx2", winograd, "winograd_4x4_avx2"},       {"avx2", depthwise, "depthwise_3x3_avx2"},
        {"avx2", groups_of_8, "groups_of_8_avx2"},     {"avx2", pointwise, "gemm_4x16_avx2"},
        {"avx2", one_row, "gemm_small_avx2"},          {"avx2", narrow, "gemm_narrow_avx2"},
        {"avxvnni", groups_of_8, "depthwise_avxvnni"}, {"avxvnni", one_row, "gemm_small_avxvnni"},
        {"avxvnni", narrow, "gemm_6x16_avxvnni"},      {"avx512", winograd, "winograd_4x4_avx512"},
        {"avx512", depthwise, "depthwise_3x3_avx512"}, {"avx512", groups_of_8, "depthwise_strips_avx512"},
        {"avx512", one_row, "gemm_6x64_avx512"},       {"neon", depthwise, "depthwise_3x3_neon"},
        {"dotprod", depthwise, "depthwise_dotprod"},   {"i8mm", pointwise, "gemm_6x16_i8mm"},
    };
    FOR_EACH_TIER (context) {
        for (size_t i = 0; i < LW_COUNT_OF(choices); i++) {
            if (strcmp(choices[i].tier, context.isa) != 0)
                continue;
            const lw_info info = query_with(&context, choices[i].layer, 0);
            cr_expect_str_eq(info.kernel, choices[i].kernel);
        }
    }
}
