/* Where the elements of a tiled view lie. */
#ifndef LW_DISPATCH_CONVERT_TILES_H
#define LW_DISPATCH_CONVERT_TILES_H

#include "abi/tensor/view.h"

/* Holds for all tiles that are cut short on the same axes. With b the inner block, coordinate x of tile t
 * adds t * tile + x / b * block + x % b * inner bytes. */
typedef struct lw_tile_strides {
    struct {
        ptrdiff_t tile, block, inner;
    } axis[LW_MAX_RANK];
    ptrdiff_t planes; /* From one byte of an element to the next, with byte planes; otherwise 0. */
    ptrdiff_t bytes;  /* Of a tile, before it is aligned. */
} lw_tile_strides;

/* `cut` has a bit for each axis on which the tile is cut short. */
void lw_find_tile_strides(const lw_view *view, unsigned cut, lw_tile_strides *strides);

/* The coordinate at which the tiles that are not cut short end. */
static inline int64_t lw_whole_tiles_end(const lw_view *view, unsigned axis) {
    const int64_t size = view->sizes[axis];
    return view->tile_flags & LW_FULL_TILES ? size : size - size % view->tile_sizes[axis];
}

/* A tile's stored extent, padding included. */
int64_t lw_tile_extent(const lw_view *view, unsigned axis, bool is_cut);

/* The axis of the innermost stored dimension. The rank is at least 1. */
unsigned lw_innermost_tile_axis(const lw_view *view);

#endif
