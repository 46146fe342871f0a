/* lw_pack_weights. */
#include "abi/base/checked.h"
#include "abi/tensor/overlap.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/drivers/drivers.h"

#include <lanewise/packed.h>

/* Weights with N innermost are read in rows this long, which keeps the prefetchers fed. */
enum { ITEM_COLUMNS = 1024, BYTES_PER_NS = 4 };

typedef struct packing {
    const lw_layer_plan *plan;
    lw_packed_layout layout;
    size_t section_items;
} packing;

static lw_packed_layout lay_out(const lw_layer_plan *plan) {
    const lw_layer *layer = plan->layer;
    lw_packed_layout layout = lw_packed_layout_of(layer, &plan->format);
    const lw_appendix_writer *appendix = LW_FIRMWARE ? NULL : plan->driver->appendix;
    if (appendix)
        layout.header.bytes = (uint64_t)lw_sum(layout.appendix_offset, appendix->bytes(layer));
    return layout;
}

int64_t lw_packed_size(const lw_layer_plan *plan) {
    return (int64_t)lay_out(plan).header.bytes;
}

static void pack_item(const void *job, size_t task, size_t item) {
    (void)task;
    const packing *work = job;
    const lw_packed_layout *layout = &work->layout;
    const lw_packed_header *header = &layout->header;
    uint8_t *packed = work->plan->layer->call->packed;
    const size_t section = item / work->section_items, within = item % work->section_items * ITEM_COLUMNS;
    const lw_weights_part part = {.matrix = section / (size_t)layout->sections,
                                  .first_column =
                                      section % (size_t)layout->sections * header->section_columns + within,
                                  .columns = lw_min_size(ITEM_COLUMNS, header->section_columns - within),
                                  .k = header->k};
    const size_t index = lw_panel_index(layout, part.matrix, part.first_column);
    lw_make_panels(work->plan->layer, &work->plan->format, &part,
                   packed + layout->panels_offset + index * (size_t)layout->panel_bytes,
                   packed + sizeof *header + index * header->panel_columns * 4);
}

lw_status lw_check_packed_room(const lw_call *call, const lw_view *weights, uint64_t bytes) {
    if (!call->packed)
        return LW_REFUSE(&call->report, "packed is NULL");
    if (call->packed_bytes < bytes)
        return LW_FAIL(&call->report, LW_NO_MEMORY, "packed_bytes is %zu, but the packed weights take %llu",
                       call->packed_bytes, (unsigned long long)bytes);
    if (lw_view_meets(weights, call->packed, bytes))
        return LW_REFUSE(&call->report, "packed overlaps weights");
    return LW_OK;
}

lw_status lw_pack_panels(const lw_layer_plan *plan) {
    const lw_layer *layer = plan->layer;
    const lw_call *call = layer->call;
    packing work = {plan, lay_out(plan), 0};
    const lw_packed_layout *layout = &work.layout;
    const uint64_t bytes = layout->header.bytes;
    LW_TRY(lw_check_packed_room(call, &layer->weights.view, bytes));

    /* The sums and the panels each end in a gap of less than the alignment. */
    memset(call->packed + layout->panels_offset - LW_PACKED_ALIGN, 0, LW_PACKED_ALIGN);
    memset(call->packed + layout->appendix_offset - LW_PACKED_ALIGN, 0, LW_PACKED_ALIGN);
    memcpy(call->packed, &layout->header, sizeof layout->header);
    work.section_items = (size_t)lw_ceil_div(layout->header.section_columns, ITEM_COLUMNS);
    lw_run_items(call, lw_task_count(call, layout->appendix_offset / BYTES_PER_NS),
                 (size_t)(layer->matrices * layout->sections) * work.section_items, pack_item, &work);
    if (!LW_FIRMWARE && bytes > (uint64_t)layout->appendix_offset)
        plan->driver->appendix->write(layer, layout, call->packed);
    return LW_OK;
}
