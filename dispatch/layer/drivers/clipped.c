/* The GEMM driver with a quicker kernel, which needs an appendix in the packed weights: where each panel's
 * corrections start, and then all of them. Without the appendix, the usual kernel runs. */
#include "dispatch/layer/drivers/drivers.h"

#ifdef LW_WITH_AVX2
enum { LEAST_COLUMNS = 24, LEAST_MACS = 1 << 17 };

static const lw_clipped_kernel *const kernel = &lw_clipped_avx2;

static int64_t panel_count(const lw_layer *layer) {
    return layer->matrices * layer->groups * lw_ceil_div(layer->group_columns, kernel->gemm.panel_columns);
}

/* Below its usual least rows, the kernel still pays if a panel has few corrections, as with weights of seven
 * bits. The cycles are those of one panel on Zen 4, beside the kernel for few rows. */
static bool pays(const lw_layer *layer, int64_t corrections_per_panel) {
    enum { PANEL_CYCLES = 400, CORRECTION_CYCLES = 20 };
    const int64_t rows = lw_rows_per_matrix(layer);
    return rows >= kernel->least_rows ||
           layer->k * rows * 2 / 5 > PANEL_CYCLES + layer->k + CORRECTION_CYCLES * corrections_per_panel;
}

bool lw_clipped_applies(const lw_layer *layer) {
    return layer->k >= kernel->least_k && layer->k <= kernel->most_k &&
           layer->group_columns >= LEAST_COLUMNS && pays(layer, 0) &&
           lw_product(layer->rows, layer->k * layer->n) >= LEAST_MACS;
}

/* It takes over the GEMM driver's offer, which comes just before it. The rate stays that of the usual kernel,
 * since the choice must not depend on whether the weights have an appendix. */
bool lw_offer_clipped(const lw_layer *layer, lw_offer *best) {
    const lw_gemm_kernel *usual = best->kernel;
    return kernel->gemm.macs_per_ns > usual->macs_per_ns &&
           lw_has_features(layer->call->tiers, kernel->gemm.features);
}

static size_t starts_bytes(const lw_layer *layer) {
    return (size_t)lw_round_up(4 * (panel_count(layer) + 1), LW_CORRECTION_BYTES);
}

/* The scratch serves both kernels, so that packing does not change it. */
bool lw_plan_clipped(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *plan) {
    lw_matmul_plan clipped;
    const bool fits = lw_plan_matmul(layer, offer, plan);
    if (!fits || !lw_plan_matmul_with(layer, &kernel->gemm, &clipped))
        return fits;
    uint64_t bytes = 0;
    const uint8_t *starts = lw_is_packed_as(layer, &plan->common.format)
                                ? lw_find_appendix(&layer->stored, layer->packed, kernel->tag, &bytes)
                                : NULL;
    const bool listed = starts && bytes >= starts_bytes(layer);
    const size_t count = listed ? (size_t)(bytes - starts_bytes(layer)) / LW_CORRECTION_BYTES : 0;
    const bool clips = listed && pays(layer, (int64_t)count / panel_count(layer));
    const lw_layer_plan *other = clips ? &plan->common : &clipped.common;
    layer->call->needs->scratch_bytes = other->tasks * other->task_bytes;
    if (clips) {
        clipped.corrections = (lw_corrections){starts, starts + starts_bytes(layer), count};
        plan->matmul = clipped;
    }
    return true;
}

/* The room for all corrections is half the weights. The largest layers, which set a model's size, get a
 * sixteenth of that. It is enough where a whole tensor has one scale, so that most weights are small. */
static size_t list_room(const lw_layer *layer) {
    enum { LARGE = 8 << 20 };
    const int64_t panels = panel_count(layer);
    return (size_t)(lw_product(layer->matrices, layer->k * layer->n) > LARGE ? panels / 16 + 1 : panels) *
           kernel->room((size_t)layer->k);
}

static int64_t appendix_bytes(const lw_layer *layer) {
    if (lw_rows_per_matrix(layer) < kernel->least_rows)
        return 0;
    return (int64_t)(sizeof(lw_appendix_header) + starts_bytes(layer) +
                     list_room(layer) * LW_CORRECTION_BYTES);
}

/* Leaves the room zero if the corrections do not fit it, or would not pay. */
static void write_appendix(const lw_layer *layer, const lw_packed_layout *layout, uint8_t *packed) {
    const size_t k = (size_t)layer->k, room = kernel->room(k);
    lw_appendix_header header = {.tag = kernel->tag};
    uint8_t *appendix = packed + layout->appendix_offset, *starts = appendix + sizeof header,
            *list = starts + starts_bytes(layer);
    memset(appendix, 0, (size_t)appendix_bytes(layer));
    uint32_t total = 0;
    int64_t gain = 0;
    bool fits = true;
    for (int64_t i = 0; i < panel_count(layer) && fits; i++) {
        const size_t count = total + room > list_room(layer)
                                 ? SIZE_MAX
                                 : kernel->clip(packed + layout->panels_offset + i * layout->panel_bytes, k,
                                                list + (size_t)total * LW_CORRECTION_BYTES, &gain);
        fits = count <= room;
        total += fits ? (uint32_t)count : 0;
        memcpy(starts + 4 * (i + 1), &total, sizeof total);
    }
    header.bytes = starts_bytes(layer) + (size_t)total * LW_CORRECTION_BYTES;
    if (fits && gain > 0)
        memcpy(appendix, &header, sizeof header);
    else
        memset(appendix, 0, (size_t)appendix_bytes(layer));
}

const lw_appendix_writer lw_clipped_appendix = {appendix_bytes, write_appendix};
#endif
