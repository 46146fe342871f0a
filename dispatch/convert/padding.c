/* Zeroes padding. Each padded axis gives a region that takes in all that is stored on the other axes. */
#include "abi/base/checked.h"
#include "dispatch/convert/pieces.h"
#include "dispatch/convert/stage.h"
#include "dispatch/convert/tiles.h"

/* A tile's own loops merge into five at most, as a region narrows only two of them and the planes. */
typedef struct region {
    lw_dim dims[LW_MAX_RANK + 7];
    unsigned rank;
    ptrdiff_t offset;
} region;

static void add_loop(region *area, int64_t first, int64_t end, ptrdiff_t stride) {
    area->offset += (ptrdiff_t)first * stride;
    area->dims[area->rank] = (lw_dim){.count = (size_t)(end - first), .stride[LW_TO] = stride};
    area->rank = lw_simplify(area->dims, area->rank + 1);
}

static void zero_region(lw_tiers tiers, const lw_view *view, const region *area, size_t bytes) {
    const lw_dim *dims = area->dims, *end = dims + area->rank;
    if (dims < end && dims->stride[LW_TO] == (ptrdiff_t)bytes)
        bytes *= dims++->count;
    lw_rows rows = {.rows = 1, .count = bytes};
    if (dims < end) {
        rows.rows = dims->count;
        rows.target_stride = dims++->stride[LW_TO];
    }
    const lw_kernel copy = lw_find_kernel(tiers, LW_SLOT_COPY);
    size_t index[LW_COUNT_OF(area->dims)] = {0};
    ptrdiff_t offset[LW_OPERANDS] = {[LW_TO] = area->offset};
    do {
        rows.target = view->data + offset[LW_TO];
        lw_zero_rows(&rows, copy.run);
    } while (lw_advance(dims, (unsigned)(end - dims), index, offset));
}

static void zero_strided(lw_tiers tiers, const lw_view *view, unsigned padded, region *area) {
    area->rank = 0;
    area->offset = 0;
    for (unsigned axis = 0; axis < view->rank; axis++)
        add_loop(area, axis == padded ? view->sizes[axis] : 0, view->stored_sizes[axis],
                 (ptrdiff_t)view->strides[axis]);
    zero_region(tiers, view, area, view->type->bytes);
}

/* The tiles that are the last on the axes in `last`, and on the others in `uneven` are not. */
typedef struct tile_class {
    const lw_view *view;
    unsigned uneven, last, cut;
    lw_tile_strides strides;
} tile_class;

static void add_grid(const tile_class *tiles, region *area) {
    const lw_view *view = tiles->view;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t count = lw_ceil_div(view->sizes[axis], view->tile_sizes[axis]);
        const bool is_last = tiles->last >> axis & 1;
        add_loop(area, is_last ? count - 1 : 0, is_last ? count : count - (tiles->uneven >> axis & 1),
                 tiles->strides.axis[axis].tile);
    }
}

/* Zeroes inner blocks [first, end) of one axis, each from its element `skip` on. */
static void zero_blocks(lw_tiers tiers, const tile_class *tiles, unsigned padded, const int64_t range[3],
                        region *area) {
    const lw_view *view = tiles->view;
    const lw_tile_strides *strides = &tiles->strides;
    const int64_t first = range[0], end = range[1], skip = range[2];
    area->rank = 0;
    area->offset = 0;
    if (strides->planes)
        add_loop(area, 0, view->type->bytes, strides->planes);
    for (unsigned axis = view->rank; axis--;)
        add_loop(area, axis == padded ? skip : 0, view->inner_block[axis], strides->axis[axis].inner);
    for (unsigned axis = view->rank; axis--;) {
        const int64_t blocks = lw_tile_extent(view, axis, tiles->cut >> axis & 1) / view->inner_block[axis];
        add_loop(area, axis == padded ? first : 0, axis == padded ? end : blocks, strides->axis[axis].block);
    }
    add_grid(tiles, area);
    zero_region(tiers, view, area, strides->planes ? 1 : view->type->bytes);
}

static void zero_class(lw_tiers tiers, tile_class *tiles, unsigned skipped, region *area) {
    const lw_view *view = tiles->view;
    tiles->cut = view->tile_flags & LW_FULL_TILES ? 0 : tiles->last;
    lw_find_tile_strides(view, tiles->cut, &tiles->strides);
    for (unsigned axis = 0; axis < view->rank; axis++) {
        if (axis == skipped)
            continue;
        const int64_t tile = view->tile_sizes[axis], block = view->inner_block[axis];
        const int64_t used = tiles->last >> axis & 1 ? view->sizes[axis] % tile : tile;
        const int64_t started = lw_ceil_div(used, block);
        const int64_t stored = lw_tile_extent(view, axis, tiles->cut >> axis & 1) / block;
        if (used % block)
            zero_blocks(tiers, tiles, axis, (int64_t[]){started - 1, started, used % block}, area);
        if (started < stored)
            zero_blocks(tiers, tiles, axis, (int64_t[]){started, stored, 0}, area);
    }
    const int64_t surplus = lw_round_up(tiles->strides.bytes, view->tile_align) - tiles->strides.bytes;
    if (surplus) {
        area->rank = 0;
        area->offset = tiles->strides.bytes;
        add_grid(tiles, area);
        zero_region(tiers, view, area, (size_t)surplus);
    }
}

static void zero_tiled(lw_tiers tiers, const lw_view *view, unsigned skipped, region *area) {
    tile_class tiles = {.view = view};
    unsigned single = 0; /* Axes on which the last tile is the only one. */
    for (unsigned axis = 0; axis < view->rank; axis++) {
        tiles.uneven |= (unsigned)(view->sizes[axis] % view->tile_sizes[axis] != 0) << axis;
        single |= (unsigned)(view->sizes[axis] < view->tile_sizes[axis]) << axis;
    }
    const unsigned choices = tiles.uneven & ~single;
    unsigned chosen = 0;
    do {
        tiles.last = chosen | single;
        zero_class(tiers, &tiles, skipped, area);
        chosen = (chosen - choices) & choices;
    } while (chosen);
}

void lw_zero_other_padding(lw_tiers tiers, const lw_view *view, unsigned padded_axis) {
    region area;
    if (view->kind == LW_TILED) {
        zero_tiled(tiers, view, padded_axis, &area);
        return;
    }
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (axis != padded_axis && view->stored_sizes[axis] > view->sizes[axis])
            zero_strided(tiers, view, axis, &area);
}

int64_t lw_padding_after(const lw_view *view, unsigned axis) {
    if (view->kind != LW_TILED)
        return view->stored_sizes[axis] - view->sizes[axis];
    const int64_t used = (view->sizes[axis] - 1) % view->tile_sizes[axis] + 1;
    return lw_tile_extent(view, axis, lw_whole_tiles_end(view, axis) < view->sizes[axis]) - used;
}

/* The length of the innermost stored runs, if they lie along this axis and only the last has padding. */
static int64_t padded_run(const lw_view *view, unsigned axis) {
    if (view->kind != LW_TILED)
        return view->strides[axis] == view->type->bytes ? view->stored_sizes[axis] : 0;
    const int64_t tile = view->tile_sizes[axis], block = view->inner_block[axis];
    if (axis != lw_innermost_tile_axis(view) || (tile % block && tile < view->sizes[axis]) ||
        ((view->tile_flags & LW_BYTE_PLANES) && view->type->bytes > 1))
        return 0;
    return block > 1 ? block : tile;
}

unsigned lw_find_padded_axis(const lw_view *input, const lw_view *output) {
    for (unsigned axis = 0; axis < output->rank; axis++) {
        const int64_t run = padded_run(output, axis), padding = lw_padding_after(output, axis);
        /* A cut in the input's axis could split the last run over several pieces or loops. */
        const bool input_is_cut = input->kind == LW_TILED && (input->tile_sizes[axis] < input->sizes[axis] ||
                                                              input->inner_block[axis] > 1);
        if (padding && padding < run && run <= LW_MAX_PADDED_RUN && !input_is_cut)
            return axis;
    }
    return LW_NO_AXIS;
}
