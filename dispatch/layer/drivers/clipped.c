/* The GEMM driver, with another kernel and an appendix: where each panel's corrections start, and then all of
 * them. */
#include "dispatch/layer/drivers/clipped.h"

#include "abi/base/checked.h"
#include "kernels/clipped.h"

#ifdef LW_WITH_AVX2
/* The appendix's room is half the weights, so the largest layers, which set a model's size, go without. */
enum { MOST_WEIGHTS = 8 << 20, LEAST_COLUMNS = 24, LEAST_MACS = 1 << 17 };

static const lw_clipped_kernel *const kernel = &lw_clipped_avx2;

static bool pays(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    return direct->run == lw_run_matmul && layer->k >= kernel->least_k && layer->k <= kernel->most_k &&
           lw_is_best_tier(layer->call->tiers, kernel->gemm.tier) && layer->group_columns >= LEAST_COLUMNS &&
           lw_rows_per_matrix(layer) >= kernel->least_rows &&
           lw_product(layer->rows, layer->k * layer->n) >= LEAST_MACS;
}

static int64_t panel_count(const lw_layer *layer) {
    return layer->matrices * layer->groups * lw_ceil_div(layer->group_columns, kernel->gemm.panel_columns);
}

static size_t starts_bytes(const lw_layer *layer) {
    return (size_t)lw_round_up(4 * (panel_count(layer) + 1), LW_CORRECTION_BYTES);
}

void lw_consider_clipped(lw_matmul_plan *direct, size_t *scratch_bytes) {
    const lw_layer *layer = direct->common.layer;
    lw_matmul_plan plan;
    if (!pays(&direct->common) || !lw_plan_matmul_with(layer, &kernel->gemm, &plan))
        return;
    if (plan.common.tasks * plan.common.task_bytes > *scratch_bytes)
        *scratch_bytes = plan.common.tasks * plan.common.task_bytes;
    uint64_t bytes = 0;
    const uint8_t *starts = lw_is_packed_as(layer, &direct->common.format)
                                ? lw_find_appendix(&layer->stored, layer->packed, kernel->tag, &bytes)
                                : NULL;
    if (!starts || bytes < starts_bytes(layer))
        return;
    plan.corrections = (lw_corrections){starts, starts + starts_bytes(layer),
                                        (size_t)(bytes - starts_bytes(layer)) / LW_CORRECTION_BYTES};
    *direct = plan;
}

int64_t lw_clipped_bytes(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    if (!pays(direct) || lw_product(layer->matrices, layer->k * layer->n) > MOST_WEIGHTS)
        return 0;
    return (int64_t)(sizeof(lw_appendix_header) + starts_bytes(layer)) +
           panel_count(layer) * (int64_t)kernel->room((size_t)layer->k) * LW_CORRECTION_BYTES;
}

void lw_write_clipped(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed) {
    const lw_layer *layer = direct->layer;
    const size_t k = (size_t)layer->k, room = kernel->room(k);
    lw_appendix_header header = {.tag = kernel->tag};
    uint8_t *appendix = packed + layout->appendix_offset, *starts = appendix + sizeof header,
            *list = starts + starts_bytes(layer);
    memset(appendix, 0, (size_t)lw_clipped_bytes(direct));
    uint32_t total = 0;
    int64_t gain = 0;
    size_t count = 0;
    for (int64_t i = 0; i < panel_count(layer) && count <= room; i++) {
        count = kernel->clip(packed + layout->panels_offset + i * layout->panel_bytes, k,
                             list + (size_t)total * LW_CORRECTION_BYTES, &gain);
        total += (uint32_t)lw_min_size(count, room);
        memcpy(starts + 4 * (i + 1), &total, sizeof total);
    }
    header.bytes = starts_bytes(layer) + (size_t)total * LW_CORRECTION_BYTES;
    if (count <= room && gain > 0)
        memcpy(appendix, &header, sizeof header);
    else
        memset(starts, 0, (size_t)header.bytes);
}
#endif
