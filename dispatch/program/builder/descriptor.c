/* Descriptors as programs keep them. */
#include "dispatch/program/builder/builder.h"

#include <lanewise/describe.h>

static void clean_strided(lw_strided_view *view, bool with_strides) {
    for (uint32_t axis = 0; axis < LW_MAX_RANK; axis++) {
        if (axis >= view->rank)
            view->sizes[axis] = view->axis_semantics[axis] = 0;
        if (axis >= view->rank || !with_strides)
            view->strides_bytes[axis] = 0;
    }
}

static lw_quant clean_quant(const lw_quant *quant) {
    const bool inline_pair = quant->scheme == LW_QUANT_PER_TENSOR && quant->param_count == 0;
    return (lw_quant){.scheme = quant->scheme,
                      .quant_axis = quant->scheme == LW_QUANT_PER_AXIS ? quant->quant_axis : 0,
                      .scale = inline_pair ? quant->scale : 0,
                      .zero_point = inline_pair ? quant->zero_point : 0,
                      .param_count = quant->scheme == LW_QUANT_NONE ? 0 : quant->param_count,
                      .reserved0 = quant->reserved0};
}

lw_tensor lw_clean_descriptor(const lw_tensor *tensor) {
    lw_tensor clean = *tensor;
    const bool tiled = tensor->physical_kind == LW_TILED;
    const bool padded = tensor->physical_kind == LW_STRIDED && tensor->physical.strided.rank;
    clean.storage.addr = clean.storage.alignment_bytes = clean.storage.addr_space = 0;
    clean.quant = clean_quant(&tensor->quant);
    clean_strided(&clean.logical, !tiled && !padded);
    memset(&clean.physical, 0, sizeof clean.physical);
    if (padded) {
        clean.physical.strided = tensor->physical.strided;
        clean_strided(&clean.physical.strided, true);
    } else if (tiled) {
        lw_tiled_view *view = &clean.physical.tiled;
        *view = tensor->physical.tiled;
        for (uint32_t axis = view->rank; axis < LW_MAX_RANK; axis++)
            view->tile_sizes[axis] = view->axis_semantics[axis] = view->tile_axis_order[axis] =
                view->inner_block[axis] = 0;
    }
    return clean;
}

bool lw_has_open_sizes(const lw_tensor_record *record) {
    return !lw_all_zero(record->sources, sizeof record->sources);
}

/* From the inside out, strides stay as declared up to the first open axis. A broadcast axis stays one. */
static void wrap_strides(lw_strided_view *view, const lw_tensor_record *record) {
    bool open = false;
    int64_t inner = 0;
    for (uint32_t place = view->rank; place-- > 0;) {
        const unsigned axis = record->order[place];
        if (view->strides_bytes[axis] == 0)
            continue;
        if (open)
            view->strides_bytes[axis] = inner;
        inner = lw_product(view->strides_bytes[axis], lw_max(view->sizes[axis], 1));
        open |= record->sources[axis] != LW_SIZE_GIVEN;
    }
}

static lw_status count_pairs(lw_tensor *tensor, const lw_report *report) {
    const lw_quant *quant = &tensor->quant;
    int64_t pairs = 1;
    for (uint32_t axis = 0; axis < tensor->logical.rank; axis++)
        if ((quant->scheme == LW_QUANT_PER_AXIS && axis == quant->quant_axis) ||
            (quant->scheme == LW_QUANT_PER_ROW && axis + 1 < tensor->logical.rank))
            pairs = lw_product(pairs, tensor->logical.sizes[axis]);
    if (pairs > UINT32_MAX)
        return LW_CANNOT(report, "it needs 2^32 scales or more");
    tensor->quant =
        (lw_quant){.scheme = quant->scheme, .quant_axis = quant->quant_axis, .param_count = (uint32_t)pairs};
    return LW_OK;
}

lw_status lw_settle_descriptor(lw_tensor *tensor, const lw_tensor_record *record, const lw_report *report) {
    if (lw_has_open_sizes(record))
        wrap_strides(&tensor->logical, record);
    if (record->flags & LW_DYNAMIC_ARRAYS)
        LW_TRY(count_pairs(tensor, report));
    const int64_t offset = tensor->storage.storage_offset_bytes;
    lw_view view;
    LW_TRY(lw_view_open(&view, tensor, "tensor", LW_VIEW_MAY_BE_PACKED | LW_VIEW_ANY_STORAGE, report));
    if (lw_magnitude(offset) > LW_MAX_ELEMENTS || offset + view.low < 0)
        return LW_REFUSE(report,
                         "tensor.storage.storage_offset_bytes is %lld, which puts it outside its storage",
                         (long long)offset);
    tensor->storage.nbytes = view.elements || view.kind == LW_OPAQUE ? (uint64_t)(offset + view.high) : 0;
    return LW_OK;
}
