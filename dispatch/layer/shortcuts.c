#include "dispatch/layer/shortcuts.h"

static const lw_shortcut *const shortcuts[] = {
#ifdef LW_WITH_AVX2
    &lw_winograd_shortcut,
    &lw_clipped_shortcut,
#endif
    NULL,
};

/* They all stand in for the GEMM driver, and none pays for a few rows. */
static const lw_shortcut *const *candidates(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    const bool may_gain = layer->rows > 3 && layer->n && direct->run == lw_run_matmul;
    return shortcuts + (may_gain ? 0 : LW_COUNT_OF(shortcuts) - 1);
}

size_t lw_shortcut_scratch(const lw_layer_plan *direct) {
    size_t most = 0;
    for (const lw_shortcut *const *row = candidates(direct); *row; row++) {
        const size_t bytes = (*row)->scratch(direct);
        most = bytes > most ? bytes : most;
    }
    return most;
}

bool lw_plan_shortcut(const lw_layer_plan *direct, lw_shortcut_plan *plan) {
    for (const lw_shortcut *const *row = candidates(direct);
         *row && lw_is_packed_as(direct->layer, &direct->format); row++)
        if ((*row)->plan(direct, plan))
            return true;
    return false;
}

const lw_shortcut *lw_shortcut_to_pack(const lw_layer_plan *direct) {
    const lw_shortcut *const *row = candidates(direct);
    while (*row && (*row)->appendix_bytes(direct) == 0)
        row++;
    return *row;
}
