/* The GEMM driver, with another kernel and with records in place of panels. */
#include "dispatch/layer/clipped.h"

#include "abi/checked.h"
#include "kernels/clipped.h"

#ifdef LW_WITH_AVX2
/* The appendix is 1.5 times the weights, so the largest layers, which set a model's size, go without. */
enum { MOST_WEIGHTS = 8 << 20, LEAST_COLUMNS = 24, LEAST_MACS = 1 << 17 };

static const lw_clipped_kernel *const kernel = &lw_clipped_avx2;

static bool pays(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    return direct->run == lw_run_matmul && layer->k >= kernel->least_k && layer->k <= kernel->most_k &&
           lw_is_best_tier(layer->call->tiers, kernel->gemm.tier) && layer->group_columns >= LEAST_COLUMNS &&
           lw_rows_per_matrix(layer) >= kernel->least_rows &&
           lw_product(layer->rows, layer->k * layer->n) >= LEAST_MACS;
}

static int64_t records_bytes(const lw_layer *layer) {
    const int64_t panels =
        layer->matrices * layer->groups * lw_ceil_div(layer->group_columns, kernel->gemm.panel_columns);
    return lw_product(panels, (int64_t)kernel->record_bytes((size_t)layer->k));
}

size_t lw_clipped_scratch(const lw_layer_plan *direct) {
    lw_matmul_plan plan;
    return pays(direct) && lw_plan_matmul_with(direct->layer, &kernel->gemm, &plan)
               ? plan.common.tasks * plan.common.task_bytes
               : 0;
}

bool lw_plan_clipped(const lw_layer_plan *direct, lw_matmul_plan *plan) {
    const lw_layer *layer = direct->layer;
    const uint8_t *records =
        pays(direct) && lw_is_packed_as(layer, &direct->format)
            ? lw_find_appendix(&layer->stored, layer->packed, kernel->tag, records_bytes(layer))
            : NULL;
    if (!records || !lw_plan_matmul_with(layer, &kernel->gemm, plan))
        return false;
    plan->records = records;
    plan->record_bytes = kernel->record_bytes((size_t)layer->k);
    return true;
}

int64_t lw_clipped_bytes(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    const bool wanted = pays(direct) && lw_product(layer->matrices, layer->k * layer->n) <= MOST_WEIGHTS;
    return wanted ? (int64_t)sizeof(lw_appendix_header) + records_bytes(layer) : 0;
}

void lw_write_clipped(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed) {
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
#endif
