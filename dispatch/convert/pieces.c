#include "dispatch/convert/pieces.h"

#include "abi/checked.h"
#include "dispatch/convert/tiles.h"

/* One side of one axis, at the start of a piece. */
typedef struct cursor {
    const lw_view *tiled; /* NULL on a strided side. */
    const lw_tile_strides *tiles;
    unsigned axis;
    int64_t x, step, stride;
    int64_t param_stride;
} cursor;

static int64_t coordinate(const lw_side *side, unsigned axis, int64_t position) {
    return side->origin ? side->origin[axis] + position * side->step[axis] : position;
}

static int64_t param_stride(const lw_view *view, unsigned axis) {
    if (view->quant.scheme == LW_QUANT_PER_AXIS)
        return axis == view->quant.axis ? 4 : 0;
    if (view->quant.scheme != LW_QUANT_PER_ROW || axis + 1 == view->rank)
        return 0;
    int64_t stride = 4;
    for (unsigned inner = axis + 1; inner + 1 < view->rank; inner++)
        stride *= view->sizes[inner];
    return stride;
}

LW_INLINE cursor place_cursor(const lw_walk *walk, unsigned s, unsigned axis, const lw_tile_strides *tiles) {
    const lw_side *side = &walk->sides[s];
    return (cursor){side->strides ? NULL : side->view,
                    tiles,
                    axis,
                    coordinate(side, axis, walk->position[axis]),
                    side->step ? side->step[axis] : 1,
                    side->strides ? side->strides[axis] : 0,
                    walk->with_params ? param_stride(side->view, axis) : 0};
}

/* The axis's share in the address of the element that comes `ahead` places after the cursor. */
LW_INLINE int64_t offset_of(const cursor *at, int64_t ahead) {
    const int64_t x = at->x + ahead * at->step;
    if (!at->tiled)
        return x * at->stride;
    const unsigned axis = at->axis;
    const int64_t tile = at->tiled->tile_sizes[axis], block = at->tiled->inner_block[axis], within = x % tile;
    return x / tile * at->tiles->axis[axis].tile + within / block * at->tiles->axis[axis].block +
           within % block * at->tiles->axis[axis].inner;
}

/* How many groups of `unit` elements follow one another at one distance, up to `most`: inside an inner
 * block, in whole inner blocks inside a tile, or in whole tiles. */
static int64_t count_repeats(const cursor *at, int64_t unit, int64_t most) {
    const int64_t tile = at->tiled->tile_sizes[at->axis], block = at->tiled->inner_block[at->axis];
    const int64_t within = at->x % tile, distance = unit * at->step;
    const int64_t rooms[] = {
        lw_min(block - within % block, tile - within),
        distance % block ? 0 : tile - within,
        distance % tile ? 0 : lw_whole_tiles_end(at->tiled, at->axis) - at->x,
    };
    for (size_t level = 0; level < LW_COUNT_OF(rooms); level++) {
        const int64_t repeats = rooms[level] > distance ? lw_ceil_div(rooms[level], at->step) / unit : 0;
        if (repeats > 1)
            return lw_min(repeats, most);
    }
    return 1;
}

/* Adds the loops of one axis, leaving room for one on each later axis. Returns the elements covered. */
static int64_t add_axis(const lw_walk *walk, unsigned axis, const lw_tile_strides *tiles, lw_piece *piece) {
    const cursor at[2] = {place_cursor(walk, 0, axis, &tiles[0]), place_cursor(walk, 1, axis, &tiles[1])};
    const int64_t left = walk->extent[axis] - walk->position[axis];
    for (unsigned s = 0; s < 2; s++) {
        piece->offset[s] += (ptrdiff_t)offset_of(&at[s], 0);
        piece->offset[LW_FROM_PARAMS + s] += (ptrdiff_t)(at[s].x * at[s].param_stride);
    }
    int64_t unit = 1;
    while (2 * unit <= left && piece->rank + (walk->rank - axis) <= LW_PIECE_DIMS) {
        int64_t count = unit > 1 ? left / unit : left;
        for (unsigned s = 0; s < 2; s++)
            if (at[s].tiled)
                count = count_repeats(&at[s], unit, count);
        if (count == 1)
            break;
        lw_dim *dim = &piece->dims[piece->rank++];
        dim->count = (size_t)count;
        dim->varies = 0;
        for (unsigned s = 0; s < 2; s++) {
            dim->stride[s] = (ptrdiff_t)(offset_of(&at[s], unit) - offset_of(&at[s], 0));
            dim->stride[LW_FROM_PARAMS + s] = (ptrdiff_t)(unit * at[s].param_stride);
        }
        unit *= count;
    }
    return unit;
}

static ptrdiff_t find_tiles(const lw_walk *walk, const lw_side *side, lw_tile_strides *tiles) {
    unsigned cut = 0;
    for (unsigned axis = 0; axis < walk->rank; axis++)
        if (coordinate(side, axis, walk->position[axis]) >= lw_whole_tiles_end(side->view, axis))
            cut |= 1U << axis;
    lw_find_tile_strides(side->view, cut, tiles);
    return tiles->planes;
}

static void make_target_ascend(lw_piece *piece) {
    for (lw_dim *dim = piece->dims; dim < piece->dims + piece->rank; dim++) {
        if (dim->stride[LW_TO] >= 0)
            continue;
        for (unsigned operand = 0; operand < LW_OPERANDS; operand++) {
            piece->offset[operand] += dim->stride[operand] * (ptrdiff_t)(dim->count - 1);
            dim->stride[operand] = -dim->stride[operand];
        }
    }
}

bool lw_next_piece(lw_walk *walk, lw_piece *piece) {
    lw_tile_strides tiles[2];
    for (unsigned s = 0; s < 2; s++)
        piece->planes[s] = walk->sides[s].strides ? 0 : find_tiles(walk, &walk->sides[s], &tiles[s]);
    memset(piece->offset, 0, sizeof piece->offset);
    piece->rank = 0;
    piece->filled = piece->padding = 0;

    unsigned unfinished = LW_NO_AXIS;
    int64_t next = 0;
    for (unsigned axis = 0; axis < walk->rank; axis++) {
        const int64_t covered = walk->extent[axis] > 1 || walk->sides[0].origin || walk->sides[1].origin
                                    ? add_axis(walk, axis, tiles, piece)
                                    : 1;
        if (walk->position[axis] + covered < walk->extent[axis]) {
            unfinished = axis;
            next = walk->position[axis] + covered;
        } else if (axis == walk->padded_axis) {
            const lw_view *target = walk->sides[LW_TO].view;
            piece->filled = (size_t)covered * target->type->bytes;
            piece->padding = (size_t)lw_padding_after(target, axis) * target->type->bytes;
        }
    }
    make_target_ascend(piece);
    piece->rank = lw_simplify(piece->dims, piece->rank);

    if (unfinished == LW_NO_AXIS)
        return false;
    walk->position[unfinished] = next;
    for (unsigned axis = unfinished + 1; axis < walk->rank; axis++)
        walk->position[axis] = 0;
    return true;
}
