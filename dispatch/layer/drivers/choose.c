/* The table of drivers, and the rule that picks one. */
#include "dispatch/layer/drivers/drivers.h"

/* Of two that cost the same, the earlier wins. */
static const lw_driver *const drivers[] = {
#ifdef LW_SMALL_STACK
    &lw_depthwise_in_place_driver, &lw_matmul_in_place_driver,
#else
    &lw_sliding_driver,
    &lw_depthwise_driver,
    &lw_matmul_driver,
    LW_ROW(AVX2, lw_clipped_driver) & lw_winograd_driver,
#endif
#if LW_HAS_TRANSPOSED_CONV
    &lw_transposed_driver
#endif
};

/* The cheapest row that is not in the set `refused`. A last resort always makes an offer. */
static unsigned find_cheapest(const lw_layer *layer, unsigned refused, lw_offer *best) {
    unsigned chosen = 0;
    bool across_groups = false;
    best->nanoseconds = __builtin_inff();
    for (unsigned row = 0; row < LW_COUNT_OF(drivers); row++) {
        const lw_driver *driver = drivers[row];
        /* Wherever a driver across the groups applies, it has measured quicker than a GEMM for each group. */
        if (driver->across_groups ? layer->groups == 1 : across_groups)
            continue;
        if (refused >> row & 1 || (LW_HAS_TRANSPOSED_CONV && driver->transposed != layer->transposed))
            continue;
        if ((!driver->applies || driver->applies(layer)) && driver->cost(layer, best)) {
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
        const bool fits = drivers[row]->plan(layer, &offer, plan);
        plan->common.driver = drivers[row];
        if (fits || drivers[row]->last_resort)
            return fits;
        refused |= 1U << row;
    }
}
