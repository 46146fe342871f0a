/* Transposed convolution: one run of the GEMM driver for each phase, on the joined panels of its taps. */
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/phases.h"

enum { MOST_K_GROUP = 16 };

void lw_run_transposed(const lw_layer_plan *common) {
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

bool lw_plan_transposed(const lw_layer *whole, const lw_offer *offer, lw_driver_plan *plan) {
    lw_offer of_phase = *offer;
    lw_layer layer;
    lw_largest_phase(whole, MOST_K_GROUP, &layer);
    (LW_FIRMWARE ? lw_offer_matmul_in_place : lw_offer_matmul)(&layer, &of_phase);
    const bool fits = (LW_FIRMWARE ? lw_plan_matmul_in_place : lw_plan_matmul)(&layer, &of_phase, plan);
    plan->common.layer = whole;
    return fits;
}
