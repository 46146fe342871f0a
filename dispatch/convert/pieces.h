/* Cuts a pair of layouts into pieces, in each of which every address is linear in the loop counters. */
#ifndef LW_DISPATCH_CONVERT_PIECES_H
#define LW_DISPATCH_CONVERT_PIECES_H

#include "abi/tensor/view.h"
#include "dispatch/convert/nest.h"

enum { LW_PIECE_DIMS = LW_MAX_RANK + 4, LW_NO_AXIS = LW_MAX_RANK };

typedef struct lw_piece {
    lw_dim dims[LW_PIECE_DIMS]; /* Simplified, with positive strides in the target. */
    unsigned rank;
    ptrdiff_t offset[LW_OPERANDS];
    ptrdiff_t planes[2]; /* On a side with byte planes, from one byte of an element to the next. */
    /* Every `filled` bytes of the target are followed by `padding` bytes that are to be zeroed. */
    size_t filled, padding;
} lw_piece;

typedef struct lw_side {
    const lw_view *view;          /* NULL for a plain block. */
    const int64_t *strides;       /* Unless it is tiled. */
    const int64_t *origin, *step; /* NULL for all of it. */
} lw_side;

typedef struct lw_walk {
    lw_side sides[2];
    const int64_t *extent;
    unsigned rank;
    bool with_params;
    unsigned padded_axis; /* The target's padding on this axis is left to the pieces; or LW_NO_AXIS. */
    int64_t position[LW_MAX_RANK];
} lw_walk;

static inline lw_side lw_side_of(const lw_view *view) {
    return (lw_side){view, view->kind == LW_TILED ? NULL : view->strides, NULL, NULL};
}

/* All but the sides. Field by field, as compilers clear a struct of this size with a slow string instruction.
 */
static inline void lw_start_walk(lw_walk *walk, const int64_t *extent, unsigned rank) {
    walk->extent = extent;
    walk->rank = rank;
    walk->with_params = false;
    walk->padded_axis = LW_NO_AXIS;
    memset(walk->position, 0, sizeof walk->position);
}

/* Gives the piece at the walk's position and moves on. False if that was the last. */
bool lw_next_piece(lw_walk *walk, lw_piece *piece);

/* The axis whose padding is short runs right after the elements, and best written with them; or
 * LW_NO_AXIS. */
unsigned lw_find_padded_axis(const lw_view *input, const lw_view *output);

/* The elements of padding after the last one on an axis. */
int64_t lw_padding_after(const lw_view *view, unsigned axis);

/* Zeroes all padding but that which lies beside elements on one axis. */
void lw_zero_other_padding(lw_tiers tiers, const lw_view *view, unsigned padded_axis);

#endif
