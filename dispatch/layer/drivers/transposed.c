/* Transposed convolution: one run of the GEMM driver for each phase, on the joined panels of its taps. */
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/phases.h"

enum { MOST_K_GROUP = 16 };

static void run(const lw_layer_plan *common) {
    lw_matmul_plan plan = *(const lw_matmul_plan *)common;
    lw_phase phase;
    lw_layer layer;
    plan.common.layer = &layer;
    for (int64_t index = 0; lw_take_phase(common->layer, common->format.k_group, index, &layer, &phase);
         index++) {
        lw_set_row_strides(&plan, (size_t)layer.k);
        lw_run_matmul(&plan.common);
    }
}

/* It has no rival, and the GEMM driver picks the kernel. */
static bool cost(const lw_layer *layer, lw_offer *best) {
    (void)layer, (void)best;
    return true;
}

static bool make_plan(const lw_layer *whole, const lw_offer *offer, lw_driver_plan *plan) {
    const lw_driver *gemm = LW_FIRMWARE ? &lw_matmul_in_place_driver : &lw_matmul_driver;
    lw_offer of_phase = *offer;
    lw_layer layer;
    lw_largest_phase(whole, MOST_K_GROUP, &layer);
    gemm->cost(&layer, &of_phase);
    const bool fits = gemm->plan(&layer, &of_phase, plan);
    plan->common.layer = whole;
    return fits;
}

const lw_driver lw_transposed_driver = {
    .transposed = true, .last_resort = true, .cost = cost, .plan = make_plan, .run = run};
