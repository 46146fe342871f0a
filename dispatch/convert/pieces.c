#include "dispatch/convert/pieces.h"

#include "abi/base/checked.h"
#include "abi/tensor/descriptor.h"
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

static bool is_box(const lw_walk *walk) {
    return walk->sides[LW_FROM].origin || walk->sides[LW_TO].origin;
}

LW_INLINE cursor place_cursor(const lw_walk *walk, unsigned s, unsigned axis, const lw_tile_strides *tiles) {
    const lw_side *side = &walk->sides[s];
    return (cursor){side->strides ? NULL : side->view,
                    tiles,
                    axis,
                    coordinate(side, axis, walk->position[axis]),
                    side->step ? side->step[axis] : 1,
                    side->strides ? side->strides[axis] : 0,
                    walk->with_params ? 4 * lw_pair_stride(side->view, axis) : 0};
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

static void add_loop(const cursor at[2], int64_t count, int64_t unit, lw_piece *piece) {
    lw_dim *dim = &piece->dims[piece->rank++];
    dim->count = (size_t)count;
    dim->varies = 0;
    for (unsigned s = 0; s < 2; s++) {
        dim->stride[s] = (ptrdiff_t)(offset_of(&at[s], unit) - offset_of(&at[s], 0));
        dim->stride[LW_FROM_PARAMS + s] = (ptrdiff_t)(unit * at[s].param_stride);
    }
}

/* Tiles and blocks that do not nest cut an axis into many short parts, but the cuts repeat. Gives the length
 * after which they do, if it fits twice before `end`, where the whole tiles end; otherwise 0. */
static int64_t find_period(const cursor at[2], int64_t *end) {
    int64_t period = 1;
    bool nested = true;
    for (unsigned s = 0; s < 2; s++) {
        if (!at[s].tiled)
            continue;
        const int64_t tile = at[s].tiled->tile_sizes[at[s].axis],
                      block = at[s].tiled->inner_block[at[s].axis];
        const int64_t divisor = lw_gcd(period, tile);
        nested &= (tile < block || tile % block == 0) && (divisor == period || divisor == tile);
        period = lw_product(period, tile / divisor);
        *end = lw_min(*end, lw_whole_tiles_end(at[s].tiled, at[s].axis));
    }
    return nested || 2 * period > *end ? 0 : period;
}

/* Adds the loops of one axis, leaving room for one on each later axis. Returns where the next part starts. */
static int64_t add_axis(const lw_walk *walk, unsigned axis, const lw_tile_strides *tiles, lw_piece *piece) {
    const cursor at[2] = {place_cursor(walk, 0, axis, &tiles[0]), place_cursor(walk, 1, axis, &tiles[1])};
    for (unsigned s = 0; s < 2; s++) {
        piece->offset[s] += (ptrdiff_t)offset_of(&at[s], 0);
        piece->offset[LW_FROM_PARAMS + s] += (ptrdiff_t)(at[s].x * at[s].param_stride);
    }
    const unsigned most_loops = LW_PIECE_DIMS - (walk->rank - axis - 1);
    const int64_t start = walk->position[axis];
    int64_t end = walk->extent[axis], after = end, repeating = end;
    if ((at[0].tiled || at[1].tiled) && !is_box(walk) && piece->rank + 2 <= most_loops) {
        const int64_t period = find_period(at, &repeating);
        if (period && start < period) {
            add_loop(at, repeating / period, period, piece);
            end = period;
            after = repeating / period * period;
        }
    }
    int64_t unit = 1;
    while (2 * unit <= end - start && piece->rank < most_loops) {
        int64_t count = unit > 1 ? (end - start) / unit : end - start;
        for (unsigned s = 0; s < 2; s++)
            if (at[s].tiled)
                count = count_repeats(&at[s], unit, count);
        if (count == 1)
            break;
        add_loop(at, count, unit, piece);
        unit *= count;
    }
    return start + unit == end ? after : start + unit;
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
        const int64_t end = walk->extent[axis] > 1 || is_box(walk) ? add_axis(walk, axis, tiles, piece) : 1;
        if (end < walk->extent[axis]) {
            unfinished = axis;
            next = end;
        } else if (axis == walk->padded_axis) {
            const lw_view *target = walk->sides[LW_TO].view;
            piece->filled = (size_t)(end - walk->position[axis]) * target->type->bytes;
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
