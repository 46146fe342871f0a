/* The shortcut through clipped weights: the GEMM driver, with another kernel and records in place of panels.
 */
#include "kernels/clipped.h"

#include "abi/checked.h"
#include "dispatch/layer/shortcuts.h"

#ifdef LW_WITH_AVX2
/* The appendix is 1.5 times the weights, so the largest layers, which set a model's size, go without. */
enum { MOST_WEIGHTS = 8 << 20, LEAST_COLUMNS = 24, LEAST_MACS = 1 << 17 };

static const lw_clipped_kernel *const kernel = &lw_clipped_avx2;

static bool pays(const lw_layer *layer) {
    return layer->k >= kernel->least_k && layer->k <= kernel->most_k &&
           lw_is_best_tier(layer->call->tiers, kernel->gemm.tier) && layer->group_columns >= LEAST_COLUMNS &&
           lw_rows_per_matrix(layer) >= kernel->least_rows &&
           lw_product(layer->rows, layer->k * layer->n) >= LEAST_MACS;
}

static int64_t records_bytes(const lw_layer *layer) {
    const int64_t panels =
        layer->matrices * layer->groups * lw_ceil_div(layer->group_columns, kernel->gemm.panel_columns);
    return lw_product(panels, (int64_t)kernel->record_bytes((size_t)layer->k));
}

static size_t scratch(const lw_layer_plan *direct) {
    lw_matmul_plan plan;
    return pays(direct->layer) && lw_plan_matmul_with(direct->layer, &kernel->gemm, &plan)
               ? plan.common.tasks * plan.common.task_bytes
               : 0;
}

static bool make_plan(const lw_layer_plan *direct, lw_shortcut_plan *plan) {
    const lw_layer *layer = direct->layer;
    const uint8_t *records =
        pays(layer) ? lw_find_appendix(&layer->stored, layer->packed, kernel->tag, records_bytes(layer))
                    : NULL;
    if (!records || !lw_plan_matmul_with(layer, &kernel->gemm, &plan->matmul))
        return false;
    plan->matmul.records = records;
    plan->matmul.record_bytes = kernel->record_bytes((size_t)layer->k);
    return true;
}

static int64_t appendix_bytes(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    const bool wanted = pays(layer) && lw_product(layer->matrices, layer->k * layer->n) <= MOST_WEIGHTS;
    return wanted ? (int64_t)sizeof(lw_appendix_header) + records_bytes(layer) : 0;
}

static void write_appendix(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed) {
    const size_t k = (size_t)direct->layer->k, each = kernel->record_bytes(k);
    const lw_appendix_header header = {.tag = kernel->tag, .bytes = (uint64_t)records_bytes(direct->layer)};
    const uint8_t *panel = packed + layout->panels_offset;
    uint8_t *appendix = packed + layout->appendix_offset;
    int64_t gain = 0;
    bool fits = true;
    for (size_t done = 0; fits && done < header.bytes; done += each, panel += layout->panel_bytes)
        fits = kernel->clip(panel, k, appendix + sizeof header + done, &gain);
    if (fits && gain > 0)
        memcpy(appendix, &header, sizeof header);
    else
        memset(appendix, 0, sizeof header + (size_t)header.bytes);
}

const lw_shortcut lw_clipped_shortcut = {scratch, make_plan, appendix_bytes, write_appendix};
#endif
