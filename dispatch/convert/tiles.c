#include "dispatch/convert/tiles.h"

#include "abi/base/checked.h"

int64_t lw_tile_extent(const lw_view *view, unsigned axis, bool is_cut) {
    const int64_t extent = is_cut ? view->sizes[axis] % view->tile_sizes[axis] : view->tile_sizes[axis];
    return view->inner_block[axis] > 1 ? lw_round_up(extent, view->inner_block[axis]) : extent;
}

unsigned lw_innermost_tile_axis(const lw_view *view) {
    for (unsigned axis = view->rank; axis--;)
        if (view->inner_block[axis] > 1)
            return axis;
    return view->rank - 1;
}

/* The bytes of all tiles along the axes in `free`, for one place on the others. */
static int64_t slab_bytes(const lw_view *view, unsigned cut, unsigned free, unsigned cuttable) {
    const unsigned choices = free & cuttable;
    int64_t total = 0;
    unsigned chosen = 0;
    do {
        int64_t count = 1, bytes = view->type->bytes;
        for (unsigned axis = 0; axis < view->rank; axis++) {
            const bool is_cut = ((cut & ~free) | chosen) >> axis & 1;
            if ((free >> axis & 1) && !is_cut)
                count *= lw_ceil_div(lw_whole_tiles_end(view, axis), view->tile_sizes[axis]);
            bytes *= lw_tile_extent(view, axis, is_cut);
        }
        total += count * lw_round_up(bytes, view->tile_align);
        chosen = (chosen - choices) & choices; /* The next subset. */
    } while (chosen);
    return total;
}

static void find_grid_strides(const lw_view *view, unsigned cut, lw_tile_strides *strides) {
    unsigned faster = 0, cuttable = 0;
    int64_t slab = lw_round_up(strides->bytes, view->tile_align);
    for (unsigned i = view->rank; i--;) {
        const unsigned axis = view->tile_order[i], bit = 1U << axis;
        /* The tiles before this one on the axis are whole on it. */
        if (cuttable || (cut & bit))
            slab = slab_bytes(view, cut & ~bit, faster, cuttable);
        strides->axis[axis].tile = (ptrdiff_t)slab;
        slab *= lw_ceil_div(view->sizes[axis], view->tile_sizes[axis]);
        faster |= bit;
        if (lw_whole_tiles_end(view, axis) < view->sizes[axis])
            cuttable |= bit;
    }
}

void lw_find_tile_strides(const lw_view *view, unsigned cut, lw_tile_strides *strides) {
    ptrdiff_t bytes = view->type->bytes;
    for (unsigned axis = view->rank; axis--;) {
        strides->axis[axis].inner = bytes;
        bytes *= view->inner_block[axis];
    }
    for (unsigned axis = view->rank; axis--;) {
        strides->axis[axis].block = bytes;
        bytes *= (ptrdiff_t)(lw_tile_extent(view, axis, cut >> axis & 1) / view->inner_block[axis]);
    }
    strides->bytes = bytes;
    strides->planes = 0;
    if ((view->tile_flags & LW_BYTE_PLANES) && view->rank && view->type->bytes > 1) {
        const unsigned axis = lw_innermost_tile_axis(view);
        if (view->inner_block[axis] > 1) {
            strides->axis[axis].inner = 1;
            strides->planes = view->inner_block[axis];
        } else {
            strides->axis[axis].block = 1;
            strides->planes = (ptrdiff_t)lw_tile_extent(view, axis, cut >> axis & 1);
        }
    }
    find_grid_strides(view, cut, strides);
}
