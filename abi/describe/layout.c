/* Spells a named layout as a descriptor. Strides are used wherever they can say it, since every kernel and
 * every view takes those. */
#include <lanewise/describe.h>
#include <lanewise/layouts.h>

#include "abi/base/checked.h"
#include "abi/describe/layout.h"

enum { SIMA_ALIGN = 16, NT_PANEL_BYTES = 16 };

/* A split axis whose two parts are neighbours is only padded. */
static bool needs_tiles(const lw_dimensions *stored) {
    for (unsigned i = 1; i < stored->count; i++)
        if ((stored->inner >> i & 1) && stored->axis[i - 1] != stored->axis[i])
            return true;
    return false;
}

static void spell_strides(lw_tensor *tensor, const lw_dimensions *stored) {
    lw_strided_view padded = tensor->logical;
    int64_t stride = (int64_t)lw_dtype_bytes(tensor->dtype);
    for (unsigned i = stored->count; i-- > 0;) {
        const unsigned axis = stored->axis[i];
        if (stored->inner >> i & 1)
            continue;
        padded.sizes[axis] = lw_round_up(padded.sizes[axis], stored->block[axis]);
        padded.strides_bytes[axis] = tensor->logical.strides_bytes[axis] = stride;
        stride = lw_product(stride, lw_max(padded.sizes[axis], 1));
    }
    if (memcmp(padded.sizes, tensor->logical.sizes, sizeof padded.sizes) != 0)
        tensor->physical.strided = padded;
}

static lw_tiled_view *start_tiles(lw_tensor *tensor, uint32_t flags) {
    lw_tiled_view *tiled = &tensor->physical.tiled;
    tensor->physical_kind = LW_TILED;
    tiled->rank = tensor->logical.rank;
    tiled->flags = flags;
    memcpy(tiled->axis_semantics, tensor->logical.axis_semantics, tiled->rank);
    return tiled;
}

/* The last dimension is an inner one, which an inner block puts last whatever its axis. The tile grows
 * outward from it while the dimensions are in logical order, and must take in every other inner one. */
static lw_status spell_tiles(lw_tensor *tensor, const lw_dimensions *stored, const char *layout,
                             const lw_report *report) {
    lw_tiled_view *tiled = start_tiles(tensor, LW_FULL_TILES);
    for (unsigned i = 0, place = 0; i < stored->count; i++) {
        if (!(stored->inner >> i & 1))
            tiled->tile_axis_order[place++] = stored->axis[i];
        tiled->tile_sizes[stored->axis[i]] = stored->block[stored->axis[i]];
    }
    unsigned first = stored->count - 1, below = LW_MAX_RANK;
    const unsigned last_axis = stored->axis[first];
    if (last_axis + 1 != stored->rank)
        tiled->inner_block[last_axis] = stored->block[last_axis];
    for (; first && stored->axis[first - 1] < below; first--) {
        below = stored->axis[first - 1];
        if (!(stored->split >> below & 1))
            tiled->tile_sizes[below] = 0;
        else if (!(stored->inner >> (first - 1) & 1))
            break;
    }
    if (stored->inner & ((1U << first) - 1))
        return LW_CANNOT(
            report, "tensor.axis_semantics has W before H, which %s cannot take: permute it first", layout);
    return LW_OK;
}

static lw_status lay_out_panels(lw_tensor *tensor, const lw_report *report) {
    if (tensor->dtype != LW_FP32 && tensor->dtype != LW_FP16)
        return LW_CANNOT(report, "tensor.dtype is %s, but NT_N_PACKED holds fp32 or fp16",
                         lw_dtype_name(tensor->dtype));
    if (tensor->logical.rank < 2)
        return LW_CANNOT(report, "tensor.rank is %u, but NT_N_PACKED needs the axes N and K",
                         (unsigned)tensor->logical.rank);
    lw_tiled_view *tiled = start_tiles(tensor, LW_FULL_TILES);
    tiled->inner_block[0] = (uint8_t)(NT_PANEL_BYTES / lw_dtype_bytes(tensor->dtype));
    tiled->tile_sizes[0] = tiled->inner_block[0];
    return LW_OK;
}

static lw_status tag_for_sima(lw_strided_view *logical, const lw_report *report) {
    static const uint8_t place_of_tag[] = {
        [LW_AXIS_N] = 1, [LW_AXIS_D] = 2, [LW_AXIS_H] = 3, [LW_AXIS_W] = 4, [LW_AXIS_C] = 5};
    uint8_t *tags = logical->axis_semantics;
    if (logical->rank >= 3 && logical->rank <= 5) {
        const unsigned wanted = 1U << LW_AXIS_H | 1U << LW_AXIS_W | 1U << LW_AXIS_C |
                                (unsigned)(logical->rank > 3) << LW_AXIS_N |
                                (unsigned)(logical->rank > 4) << LW_AXIS_D;
        LW_TRY(lw_complete_tags("SIMA", wanted, logical->rank, tags, report));
    }
    for (unsigned axis = 0; axis < logical->rank; axis++)
        if (place_of_tag[tags[axis]] <= (axis ? place_of_tag[tags[axis - 1]] : 0))
            return LW_CANNOT(
                report,
                "tensor.axis_semantics[%u] is %c, but SIMA needs axes tagged in the order N, D, H, W, C",
                axis, LW_TAG_LETTERS[tags[axis]]);
    return LW_OK;
}

lw_status lw_lay_out_sima(lw_tensor *tensor, const int64_t *tile_sizes, uint32_t tile_align,
                          const lw_report *report) {
    LW_TRY(tag_for_sima(&tensor->logical, report));
    lw_tiled_view *tiled = start_tiles(tensor, LW_BYTE_PLANES);
    const unsigned rank = tiled->rank;
    const unsigned frames = rank && tiled->axis_semantics[0] == LW_AXIS_N;
    const unsigned channels = rank && tiled->axis_semantics[rank - 1] == LW_AXIS_C;
    tiled->tile_align_bytes = tile_align;
    if (tile_sizes)
        memcpy(tiled->tile_sizes, tile_sizes, rank * sizeof *tile_sizes);
    if (frames && tiled->tile_sizes[0] != 0 && tiled->tile_sizes[0] != 1)
        return LW_CANNOT(report, "tile_sizes[0] is %lld, but a SIMA tile lies within one frame of the batch",
                         (long long)tiled->tile_sizes[0]);
    if (frames)
        tiled->tile_sizes[0] = 1;
    /* N, then C, then the spatial axes. */
    if (channels)
        tiled->tile_axis_order[frames] = (uint8_t)(rank - 1);
    for (unsigned axis = frames; axis + channels < rank; axis++)
        tiled->tile_axis_order[axis + channels] = (uint8_t)axis;
    return LW_OK;
}

/* A tensor without storage or quantization. The name has been checked. */
static lw_status lay_out(const lw_view *like, const char *layout, const int64_t *tile_sizes,
                         lw_tensor *tensor, const lw_report *report) {
    *tensor = lw_dense(like->dtype, NULL, like->rank, like->sizes);
    memcpy(tensor->logical.axis_semantics, like->tags, like->rank);
    if (lw_is_name(layout, "SIMA"))
        return lw_lay_out_sima(tensor, tile_sizes, SIMA_ALIGN, report);
    if (lw_is_name(layout, "NT_N_PACKED"))
        return lay_out_panels(tensor, report);
    lw_dimensions stored;
    LW_TRY(lw_find_dimensions(layout, like->rank, like->tags, &stored, report));
    memcpy(tensor->logical.axis_semantics, stored.tags, like->rank);
    if (needs_tiles(&stored))
        return spell_tiles(tensor, &stored, layout, report);
    spell_strides(tensor, &stored);
    return LW_OK;
}

lw_status lw_lay_out(const lw_tensor *like, const char *layout, const int64_t *tile_sizes, lw_tensor *tensor,
                     lw_error *error) {
    const lw_report report = {error, "lay_out"};
    lw_view view;
    lw_tensor made;
    LW_TRY(lw_open_argument(&view, like, "tensor", LW_VIEW_ANY_STORAGE | LW_VIEW_MAY_BE_PACKED, &report));
    LW_TRY(lw_check_layout_name(layout, &report));
    LW_REQUIRE(tensor, &report);
    if (tile_sizes && !lw_is_name(layout, "SIMA"))
        return LW_REFUSE(&report, "tile_sizes are given, but %s takes none", layout);
    LW_TRY(lay_out(&view, layout, tile_sizes, &made, &report));
    made.flags = like->flags;
    made.quant = like->quant;
    LW_TRY(lw_view_open(&view, &made, "tensor", LW_VIEW_ANY_STORAGE, &report));
    made.storage = (lw_storage){.nbytes = (uint64_t)view.high, .addr_space = like->storage.addr_space};
    *tensor = made;
    return LW_OK;
}

lw_status lw_check_layout(const lw_view *view, const char *layout, const lw_report *report) {
    lw_tensor tensor;
    lw_view wanted;
    LW_TRY(lay_out(view, layout, view->kind == LW_TILED ? view->tile_sizes : NULL, &tensor, report));
    LW_TRY(lw_view_open(&wanted, &tensor, view->name, LW_VIEW_ANY_STORAGE, report));
    if (!lw_same_offsets(view, &wanted))
        return LW_CANNOT(report, "%s does not have the layout %s, by its %s", view->name, layout,
                         view->kind == LW_STRIDED ? "strides_bytes" : "physical view");
    const uint64_t room = view->storage.nbytes - (uint64_t)view->storage.storage_offset_bytes;
    if (view->elements && room < (uint64_t)wanted.high)
        return LW_CANNOT(report, "%s.storage.nbytes leaves %llu bytes, but %s takes %lld with its padding",
                         view->name, (unsigned long long)room, layout, (long long)wanted.high);
    return LW_OK;
}
