#include "abi/describe/frame.h"

#include "abi/base/checked.h"

lw_status lw_frame_open(lw_frame *frame, const lw_tensor *tensor, const lw_report *report) {
    lw_view view;
    LW_TRY(lw_open_argument(&view, tensor, "tensor", LW_VIEW_MAY_BE_PACKED, report));
    if (view.kind != LW_STRIDED)
        return LW_CANNOT(report, "tensor.physical_kind is %s, but only a strided tensor has views",
                         view.kind == LW_TILED ? "1 (tiled)" : "2 (opaque)");
    *frame = (lw_frame){.rank = view.rank, .elements = view.elements};
    for (unsigned axis = 0; axis < view.rank; axis++)
        frame->axes[axis] = (lw_frame_axis){view.sizes[axis], view.strides[axis], lw_pair_stride(&view, axis),
                                            view.tags[axis]};
    return LW_OK;
}

/* Each of these says whether a scheme gives every element its pair, and if so sets it. */
static bool as_one_pair(const lw_frame *frame, lw_quant *quant) {
    for (unsigned axis = 0; axis < frame->rank; axis++)
        if (frame->axes[axis].size > 1 && frame->axes[axis].pairs)
            return false;
    quant->scheme = LW_QUANT_PER_TENSOR;
    quant->quant_axis = 0;
    quant->param_count = 1;
    return true;
}

static bool as_per_axis(const lw_frame *frame, lw_quant *quant) {
    const lw_frame_axis *found = NULL;
    for (const lw_frame_axis *axis = frame->axes; axis < frame->axes + frame->rank; axis++) {
        if (axis->size > 1 && axis->pairs && (axis->pairs != 1 || (found && found->size > 1)))
            return false;
        if (axis->pairs == 1 && (!found || axis->size > 1))
            found = axis;
    }
    if (!found)
        return false;
    quant->scheme = LW_QUANT_PER_AXIS;
    quant->quant_axis = (uint32_t)(found - frame->axes);
    quant->param_count = (uint32_t)found->size;
    return true;
}

static bool as_per_row(const lw_frame *frame, lw_quant *quant) {
    int64_t rows = 1;
    for (unsigned axis = frame->rank; axis-- > 0;) {
        const bool is_last = axis + 1 == frame->rank;
        if (frame->axes[axis].size > 1 && frame->axes[axis].pairs != (is_last ? 0 : rows))
            return false;
        rows = lw_product(rows, is_last ? 1 : frame->axes[axis].size);
    }
    quant->scheme = LW_QUANT_PER_ROW;
    quant->quant_axis = 0;
    quant->param_count = (uint32_t)rows;
    return true;
}

static bool is_empty(const lw_frame *frame) {
    for (unsigned axis = 0; axis < frame->rank; axis++)
        if (frame->axes[axis].size == 0)
            return true;
    return false;
}

static lw_status carry_quant(const lw_frame *frame, lw_quant *quant, const lw_report *report) {
    const bool per_row = quant->scheme == LW_QUANT_PER_ROW;
    if (!per_row && quant->scheme != LW_QUANT_PER_AXIS)
        return LW_OK;
    if (quant->scale_addr)
        quant->scale_addr += 4 * (uint64_t)frame->pairs;
    if (quant->zero_point_addr)
        quant->zero_point_addr += 4 * (uint64_t)frame->pairs;
    if (is_empty(frame)) {
        /* No element needs a pair, and the arrays may have none to point at. */
        if (per_row || !as_per_axis(frame, quant))
            *quant = (lw_quant){.scheme = LW_QUANT_PER_TENSOR, .scale = 1};
        return LW_OK;
    }
    if ((per_row && as_per_row(frame, quant)) || as_per_axis(frame, quant) || as_one_pair(frame, quant) ||
        as_per_row(frame, quant))
        return LW_OK;
    return LW_CANNOT(report,
                     "tensor.quant is per %s, and the view would need its scales in another order or number, "
                     "which takes a copy",
                     per_row ? "row" : "axis");
}

lw_status lw_frame_close(const lw_frame *frame, const lw_tensor *tensor, lw_tensor *view,
                         const lw_report *report) {
    lw_tensor made = *tensor;
    memset(&made.physical, 0, sizeof made.physical);
    made.logical = (lw_strided_view){.rank = frame->rank};
    for (unsigned axis = 0; axis < frame->rank; axis++) {
        made.logical.axis_semantics[axis] = frame->axes[axis].tag;
        made.logical.sizes[axis] = frame->axes[axis].size;
        made.logical.strides_bytes[axis] = frame->axes[axis].bytes;
    }
    made.storage.storage_offset_bytes += frame->bytes;
    LW_TRY(carry_quant(frame, &made.quant, report));
    return lw_deliver(&made, "view", view, report);
}

lw_status lw_check_size_list(uint32_t rank, const int64_t *sizes, const lw_report *report) {
    if (rank > LW_MAX_RANK)
        return LW_REFUSE(report, "rank is %u, but the most is 8", (unsigned)rank);
    if (rank)
        LW_REQUIRE(sizes, report);
    return LW_OK;
}
