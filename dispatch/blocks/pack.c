/* Reads block-quantized weights group by group, and packs them. */
#include "abi/base/checked.h"
#include "abi/formats/packed.h"
#include "dispatch/blocks/weights.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/weights.h"

#include <lanewise/packed.h>

enum { BYTES_PER_NS = 2 };

static const uint8_t *element_at(const lw_view *matrix, size_t row, size_t column) {
    return matrix->data + (ptrdiff_t)row * (ptrdiff_t)matrix->strides[0] +
           (ptrdiff_t)column * (ptrdiff_t)matrix->strides[1];
}

/* A column of a matrix, from some row on. */
typedef struct entries {
    const uint8_t *first;
    ptrdiff_t stride;
    size_t bytes;
} entries;

static entries column_of(const lw_view *matrix, size_t row, size_t column) {
    return (entries){element_at(matrix, row, column), (ptrdiff_t)matrix->strides[0], matrix->type->bytes};
}

static uint32_t bits_at(entries column, size_t index) {
    const uint8_t *entry = column.first + (ptrdiff_t)index * column.stride;
    return column.bytes == 4   ? (uint32_t)lw_load_i32(entry)
           : column.bytes == 2 ? entry[0] | (uint32_t)entry[1] << 8
                               : *entry;
}

/* The same group of `count` rows, field by field. */
static void fetch_plain(const lw_block_weights *weights, size_t row, size_t count, size_t index,
                        lw_group *groups) {
    const lw_group_layout *layout = &weights->layout;
    const uint8_t *block = element_at(weights->data, row, index * weights->block_bytes);
    const ptrdiff_t stride = (ptrdiff_t)weights->data->strides[0];
    for (size_t i = 0; i < count; i++)
        weights->format->unpack(block + (ptrdiff_t)i * stride, layout->k, &groups[i]);
    if (weights->scales.dtype == LW_ABSENT)
        return;
    const size_t bit = index * layout->bits;
    const entries scales = column_of(&weights->scales, row, index);
    for (size_t i = 0; i < count; i++)
        groups[i].d = bits_at(scales, i);
    if (layout->offset == LW_NO_OFFSET)
        return;
    const bool is_integer = layout->offset == LW_ZERO_POINT;
    const entries zeros = column_of(&weights->zero_points, row, is_integer ? bit / 8 : index);
    const uint32_t shift = is_integer ? bit % 8 : 0,
                   mask = is_integer ? (1U << layout->bits) - 1 : UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        groups[i].offset = bits_at(zeros, i) >> shift & mask;
}

void lw_fetch_group(const lw_block_weights *weights, size_t column, size_t index, lw_group *group) {
    const size_t record = column / LW_BLOCK_COLUMNS * (size_t)weights->groups + index;
    if (weights->panels)
        lw_read_group(&weights->layout, weights->panels + record * weights->layout.bytes,
                      column % LW_BLOCK_COLUMNS, group);
    else
        fetch_plain(weights, column, 1, index, group);
}

void lw_pack_records(const lw_block_weights *weights, size_t column, size_t first, size_t count,
                     lw_group groups[LW_BLOCK_COLUMNS], uint8_t *records) {
    const size_t columns = lw_min_size(LW_BLOCK_COLUMNS, (size_t)weights->n - column);
    memset(groups + columns, 0, (LW_BLOCK_COLUMNS - columns) * sizeof *groups);
    for (size_t index = first; index < first + count; index++, records += weights->layout.bytes) {
        fetch_plain(weights, column, columns, index, groups);
        lw_write_record(&weights->layout, groups, records);
    }
}

static lw_packed_layout lay_out(const lw_block_weights *weights) {
    const lw_group_layout *group = &weights->layout;
    lw_packed_layout layout = {.header = {.version = LW_PACKED_BLOCKS_VERSION,
                                          .dtype = LW_UINT8,
                                          .matrices = 1,
                                          .k = (uint32_t)weights->groups * group->k,
                                          .n = (uint32_t)weights->n,
                                          .section_columns = (uint32_t)lw_max(weights->n, 1),
                                          .panel_columns = LW_BLOCK_COLUMNS,
                                          .k_group = LW_STEP_K,
                                          .block_format = weights->format->number,
                                          .block_length = group->k,
                                          .record_bytes = group->bytes,
                                          .float_bytes = group->float_bytes,
                                          .offset = group->offset}};
    memcpy(layout.header.magic, LW_PACKED_MAGIC, sizeof layout.header.magic);
    lw_lay_out_packed(&layout);
    layout.header.bytes = (uint64_t)layout.appendix_offset;
    return layout;
}

uint64_t lw_packed_blocks_size(const lw_block_weights *weights) {
    return lay_out(weights).header.bytes;
}

typedef struct packing {
    const lw_block_weights *weights;
    uint8_t *panels;
    size_t panel_bytes;
} packing;

static void pack_panel(const void *job, size_t task, size_t panel) {
    (void)task;
    const packing *work = job;
    const lw_block_weights *weights = work->weights;
    const size_t offset = panel * work->panel_bytes;
    lw_group groups[LW_BLOCK_COLUMNS];
    if (weights->panels)
        memcpy(work->panels + offset, weights->panels + offset, work->panel_bytes);
    else
        lw_pack_records(weights, panel * LW_BLOCK_COLUMNS, 0, (size_t)weights->groups, groups,
                        work->panels + offset);
}

lw_status lw_pack_blocks(const lw_call *call, lw_block_weights *weights) {
    const lw_packed_layout layout = lay_out(weights);
    const lw_view *const sources[] = {weights->data, &weights->scales, &weights->zero_points};
    LW_TRY(lw_bind_block_weights(call, weights->data, weights));
    LW_TRY(lw_admit_work(call, weights->n * lw_max(layout.header.k, 1)));
    for (size_t i = 0; i < LW_COUNT_OF(sources); i++)
        LW_TRY(lw_check_packed_room(call, sources[i], layout.header.bytes));
    memset(call->packed + layout.appendix_offset - LW_PACKED_ALIGN, 0, LW_PACKED_ALIGN);
    memcpy(call->packed, &layout.header, sizeof layout.header);
    const packing work = {weights, call->packed + layout.panels_offset, (size_t)layout.panel_bytes};
    lw_run_items(call, lw_task_count(call, layout.appendix_offset / BYTES_PER_NS),
                 (size_t)lw_ceil_div(weights->n, LW_BLOCK_COLUMNS), pack_panel, &work);
    return LW_OK;
}
