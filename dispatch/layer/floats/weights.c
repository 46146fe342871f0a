#include "dispatch/layer/floats/weights.h"

#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"

#include <lanewise/packed.h>

_Static_assert((int)LW_PACKED_FLOAT_COLUMNS == (int)LW_FLOAT_PANEL, "kernels read the stored panels");

enum {
    PACK_COLUMNS = 256, /* In an item of work. */
    PACK_K = 128,       /* With N innermost, so many rows stay in cache from panel to panel. */
    BYTES_PER_NS = 4
};

bool lw_has_narrow_groups(const lw_layer *layer) {
    return layer->groups >= 2 * layer->group_channels && layer->groups > 1 && layer->group_columns < 8 &&
           layer->group_channels <= 8 && layer->k && layer->n && lw_terms_of(layer) <= 1 << 14 &&
           !layer->params.requant;
}

lw_panel_format lw_float_format(const lw_layer *layer) {
    return (lw_panel_format){
        LW_FLOAT_PANEL, 1,
        (uint32_t)lw_max(lw_has_narrow_groups(layer) ? layer->n : layer->group_columns, 1)};
}

/* Where a column's panel starts in packed weights. Panels have no padding, so the columns before it tell. */
static size_t panel_offset(const lw_packed_header *header, size_t matrix, size_t first_column) {
    return sizeof *header + (matrix * header->n + first_column) * header->k * header->element_bytes;
}

static lw_float_panels find_packed(const lw_layer *layer, const lw_weights_part *part) {
    const lw_packed_header *header = &layer->stored.header;
    const size_t within = (uint32_t)part->first_column % header->section_columns,
                 lane = within % LW_FLOAT_PANEL;
    const size_t rest = header->section_columns - (within - lane), width = lw_min_size(rest, LW_FLOAT_PANEL);
    const size_t run = lane || rest == width ? width - lane : rest - rest % LW_FLOAT_PANEL;
    return (lw_float_panels){layer->packed + panel_offset(header, part->matrix, part->first_column - lane) +
                                 (part->first_k * width + lane) * header->element_bytes,
                             (ptrdiff_t)(width * header->element_bytes), (ptrdiff_t)layer->stored.panel_bytes,
                             lw_min_size(run, part->columns), header->dtype};
}

lw_float_panels lw_find_float_panels(const lw_layer *layer, const lw_weights_part *part) {
    if (layer->packed)
        return find_packed(layer, part);
    const lw_view *view = &layer->weights.view;
    lw_float_panels panels = {.panel_stride = (ptrdiff_t)LW_FLOAT_PANEL * view->type->bytes,
                              .dtype = view->dtype};
    if (lw_find_k_stride(layer, &panels.k_stride) &&
        (layer->n == 1 || view->strides[layer->weights.column_axis] == view->type->bytes)) {
        panels.data = lw_first_weight(layer, part) + (ptrdiff_t)part->first_k * panels.k_stride;
        panels.columns = part->columns;
    }
    return panels;
}

void lw_copy_float_weights(const lw_layer *layer, const lw_weights_part *part, uint8_t *rows,
                           size_t k_stride) {
    const size_t bytes = layer->weights.view.type->bytes;
    lw_weights_part rest = *part;
    while (rest.columns) {
        const lw_float_panels found = lw_find_float_panels(layer, &rest);
        if (!found.columns) {
            lw_read_weights(layer, part, rows, k_stride, bytes);
            return;
        }
        const size_t columns = layer->packed ? lw_min_size(found.columns, LW_FLOAT_PANEL) : found.columns;
        lw_copy_runs(layer->call->tiers, rows, (ptrdiff_t)k_stride, found.data, found.k_stride, part->k,
                     columns * bytes);
        rows += columns * bytes;
        rest.first_column += columns;
        rest.columns -= columns;
    }
}

typedef struct packing {
    const lw_layer *layer;
    lw_packed_layout layout;
    size_t section_items;
} packing;

static lw_packed_layout lay_out(const lw_layer *layer) {
    const lw_panel_format format = lw_float_format(layer);
    return lw_packed_layout_of(layer, &format);
}

int64_t lw_packed_floats_size(const lw_layer *layer) {
    return lay_out(layer).appendix_offset;
}

static void pack_item(const void *job, size_t task, size_t item) {
    (void)task;
    const packing *work = job;
    const lw_packed_header *header = &work->layout.header;
    const size_t section = item / work->section_items, within = item % work->section_items * PACK_COLUMNS;
    const size_t first = section % (size_t)work->layout.sections * header->section_columns + within;
    const size_t end = first + lw_min_size(PACK_COLUMNS, header->section_columns - within);
    lw_weights_part part = {.matrix = section / (size_t)work->layout.sections};
    for (; part.first_k < header->k; part.first_k += PACK_K) {
        part.k = lw_min_size(PACK_K, header->k - part.first_k);
        for (part.first_column = first; part.first_column < end; part.first_column += LW_FLOAT_PANEL) {
            part.columns = lw_min_size(LW_FLOAT_PANEL, end - part.first_column);
            const size_t k_stride = part.columns * header->element_bytes;
            uint8_t *panel = work->layer->call->packed + panel_offset(header, part.matrix, part.first_column);
            lw_copy_float_weights(work->layer, &part, panel + part.first_k * k_stride, k_stride);
        }
    }
}

lw_status lw_pack_floats(const lw_layer *layer) {
    const lw_call *call = layer->call;
    packing work = {layer, lay_out(layer), 0};
    const lw_packed_layout *layout = &work.layout;
    LW_TRY(lw_check_packed_room(call, &layer->weights.view, layout->header.bytes));
    memset(call->packed + layout->appendix_offset - LW_PACKED_ALIGN, 0, LW_PACKED_ALIGN);
    memcpy(call->packed, &layout->header, sizeof layout->header);
    work.section_items = (size_t)lw_ceil_div(layout->header.section_columns, PACK_COLUMNS);
    lw_run_items(call, lw_task_count(call, layout->appendix_offset / BYTES_PER_NS),
                 (size_t)(layer->matrices * layout->sections) * work.section_items, pack_item, &work);
    return LW_OK;
}
