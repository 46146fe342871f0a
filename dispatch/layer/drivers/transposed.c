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

bool lw_plan_transposed(const lw_layer *whole, lw_matmul_plan *plan) {
    lw_layer layer;
    lw_largest_phase(whole, MOST_K_GROUP, &layer);
    const bool fits = LW_SMALL ? lw_plan_small_matmul(&layer, plan) : lw_plan_matmul(&layer, plan);
    plan->common.layer = whole;
    plan->common.run = run;
    return fits;
}

void lw_join_taps(const lw_phase *phase, const lw_panel_format *format, size_t first_column, size_t columns,
                  uint8_t *panels, uint8_t *sums) {
    const lw_layer *whole = phase->whole;
    const size_t taps = (size_t)(phase->axis[LW_Z].taps * phase->axis[LW_Y].taps * phase->axis[LW_X].taps);
    const size_t tap_bytes = lw_panel_bytes(format, (size_t)whole->k);
    memset(sums, 0, 4 * lw_align(columns, format->panel_columns));
    for (size_t index = 0; index < taps; index++) {
        const lw_weights_part part = {lw_phase_matrix(phase, (int64_t)index), first_column, columns, 0,
                                      (size_t)whole->k};
        lw_add_panels(whole, format, &part, panels + index * tap_bytes, taps * tap_bytes, sums);
    }
}
