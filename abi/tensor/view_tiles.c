/* Checks a tiled view, and works out how many bytes it takes. */
#include "abi/base/checked.h"
#include "abi/tensor/view.h"

static lw_status take_order(lw_view *view, const lw_tiled_view *tiled, const lw_report *report) {
    unsigned any = 0, seen = 0;
    for (unsigned i = 0; i < view->rank; i++)
        any |= tiled->tile_axis_order[i];
    for (unsigned i = 0; i < view->rank; i++) {
        const unsigned axis = any ? tiled->tile_axis_order[i] : i;
        if (axis >= view->rank || (seen >> axis & 1))
            return LW_REFUSE(report,
                             "%s.tile_axis_order[%u] is %u, but the order must name each of %u axes once",
                             view->name, i, axis, (unsigned)view->rank);
        seen |= 1U << axis;
        view->tile_order[i] = (uint8_t)axis;
    }
    return LW_OK;
}

/* On each axis a tile is whole or cut short. Sums the tiles of every combination of the two. */
static int64_t stored_bytes(const lw_view *view) {
    int64_t whole[LW_MAX_RANK], edge[LW_MAX_RANK];
    unsigned cut_axes = 0;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t size = view->sizes[axis], tile = view->tile_sizes[axis];
        const bool full = view->tile_flags & LW_FULL_TILES;
        whole[axis] = full ? lw_ceil_div(size, tile) : size / tile;
        edge[axis] = full ? 0 : size % tile;
        cut_axes |= (unsigned)(edge[axis] != 0) << axis;
    }
    int64_t total = 0;
    unsigned cut = 0;
    do {
        int64_t count = 1, bytes = view->type->bytes;
        for (unsigned axis = 0; axis < view->rank; axis++) {
            const bool is_cut = cut >> axis & 1;
            count *= is_cut ? 1 : whole[axis];
            bytes = lw_product(
                bytes, lw_round_up(is_cut ? edge[axis] : view->tile_sizes[axis], view->inner_block[axis]));
        }
        total = lw_sum(total, lw_product(count, lw_round_up(bytes, view->tile_align)));
        cut = (cut - cut_axes) & cut_axes; /* The next subset. */
    } while (cut);
    return total;
}

lw_status lw_view_open_tiles(lw_view *view, const lw_tiled_view *tiled, const lw_report *report) {
    const uint32_t unknown = tiled->flags & ~(uint32_t)(LW_FULL_TILES | LW_BYTE_PLANES);
    if (tiled->rank != view->rank)
        return LW_REFUSE(report, "%s.physical.rank is %u, but a tiled view has the logical rank, %u",
                         view->name, (unsigned)tiled->rank, (unsigned)view->rank);
    if (tiled->reserved0[0] | tiled->reserved0[1] | tiled->reserved0[2] | tiled->reserved0[3])
        return LW_REFUSE(report, "%s.physical.reserved0 is not zero", view->name);
    if (unknown)
        return LW_REFUSE(report, "%s.physical.flags has the unknown bits 0x%x", view->name,
                         (unsigned)unknown);
    LW_TRY(take_order(view, tiled, report));
    view->tile_flags = tiled->flags;
    view->tile_align = tiled->tile_align_bytes ? tiled->tile_align_bytes : 1;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t size = view->sizes[axis], tile = tiled->tile_sizes[axis];
        if (tile < 0)
            return LW_REFUSE(report, "%s.tile_sizes[%u] is %lld, but must not be negative", view->name, axis,
                             (long long)tile);
        if (tiled->axis_semantics[axis] > LW_AXIS_W)
            return LW_REFUSE(report, "%s.physical.axis_semantics[%u] is %u, but tags run from 0 to 5",
                             view->name, axis, tiled->axis_semantics[axis]);
        const bool whole_axis = tile == 0 || (tile > size && !(tiled->flags & LW_FULL_TILES));
        view->tile_sizes[axis] = whole_axis ? lw_max(size, 1) : tile;
        view->inner_block[axis] = tiled->inner_block[axis] ? tiled->inner_block[axis] : 1;
    }
    view->low = 0;
    view->high = view->elements ? stored_bytes(view) : 0;
    view->padded = view->high > view->elements * view->type->bytes;
    return LW_OK;
}
