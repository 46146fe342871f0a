/* The table of drivers, and the rule that picks one. */
#include "dispatch/layer/drivers/drivers.h"

/* Of two that cost the same, the earlier wins. A row without `applies` takes any layer. */
static const lw_driver drivers[] = {
#if LW_HAS_TRANSPOSED_CONV
    {lw_is_transposed, NULL, lw_plan_transposed, lw_run_transposed, .last_resort = true},
#endif
#ifdef LW_SMALL_STACK
    {lw_depthwise_in_place_applies, lw_offer_depthwise_in_place, lw_plan_depthwise_in_place,
     lw_run_depthwise_in_place, .across_groups = true},
    {NULL, lw_offer_matmul_in_place, lw_plan_matmul_in_place, lw_run_matmul, .last_resort = true},
#else
    {lw_sliding_applies, lw_offer_sliding, lw_plan_sliding, lw_run_sliding, lw_keep_sliding,
     .across_groups = true},
    {lw_depthwise_applies, lw_offer_depthwise, lw_plan_depthwise, lw_run_depthwise, lw_keep_depthwise,
     .across_groups = true},
    {NULL, lw_offer_matmul, lw_plan_matmul, lw_run_matmul, lw_keep_matmul, .last_resort = true},
#ifdef LW_WITH_AVX2
    {lw_clipped_applies, lw_offer_clipped, lw_plan_clipped, lw_run_matmul, lw_keep_matmul,
     &lw_clipped_appendix, .last_resort = true},
#endif
    {lw_winograd_applies, lw_offer_winograd, lw_plan_winograd, lw_run_winograd, .keep = NULL},
#endif
};

/* The cheapest row that is not in the set `refused`. The loop is unrolled so that its calls become direct
 * ones. */
static unsigned find_cheapest(const lw_layer *layer, unsigned refused, lw_offer *best) {
    unsigned chosen = 0;
    bool across_groups = false;
    best->macs_per_ns = 0;
    LW_UNROLL
    for (unsigned row = 0; row < LW_COUNT_OF(drivers); row++) {
        const lw_driver *driver = &drivers[row];
        /* Wherever a driver across the groups applies, it has measured quicker than a GEMM for each group. */
        if (refused >> row & 1 || (driver->across_groups ? layer->groups == 1 : across_groups))
            continue;
        if (driver->applies && !driver->applies(layer))
            continue;
        if (!driver->offer)
            return row;
        if (driver->offer(layer, best)) {
            chosen = row;
            across_groups = driver->across_groups;
        }
    }
    return chosen;
}

bool lw_choose_driver(const lw_layer *layer, lw_driver_plan *plan) {
    for (unsigned refused = 0;;) {
        lw_offer offer;
        const unsigned row = find_cheapest(layer, refused, &offer);
        const bool fits = drivers[row].plan(layer, &offer, plan);
        plan->common.driver = &drivers[row];
        if (fits || drivers[row].last_resort)
            return fits;
        refused |= 1U << row;
    }
}
