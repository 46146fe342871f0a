/* Boxes for firmware. They are copied deep inside other operations, where a plan of the converter's would
 * not fit on the stack. */
#include "dispatch/convert/box.h"
#include "dispatch/convert/stage.h"
#include "dispatch/convert/tiles.h"

void lw_copy_runs(lw_tiers tiers, uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
                  ptrdiff_t from_stride, size_t count, size_t bytes) {
    if (count && bytes)
        lw_find_kernel(tiers, LW_SLOT_COPY)
            .run(&(lw_rows){from, to, from_stride, to_stride, count, bytes}, NULL);
}

/* Where a box is in a view. The tiles' strides are kept for as long as they hold. */
typedef struct cursor {
    size_t index[LW_MAX_RANK];
    unsigned cut;
    lw_tile_strides tiles;
} cursor;

static ptrdiff_t tiled_offset(const lw_view *view, const lw_box *box, cursor *at) {
    for (;;) {
        ptrdiff_t offset = 0;
        unsigned cut = 0;
        for (unsigned axis = 0; axis < view->rank; axis++) {
            const size_t x = (size_t)box->origin[axis] + at->index[axis] * (size_t)box->step[axis];
            const size_t tile = (size_t)view->tile_sizes[axis], block = view->inner_block[axis],
                         within = x % tile;
            if (!(view->tile_flags & LW_FULL_TILES) && x - within + tile > (size_t)view->sizes[axis])
                cut |= 1U << axis;
            offset += (ptrdiff_t)(x / tile) * at->tiles.axis[axis].tile +
                      (ptrdiff_t)(within / block) * at->tiles.axis[axis].block +
                      (ptrdiff_t)(within % block) * at->tiles.axis[axis].inner;
        }
        if (cut == at->cut)
            return offset;
        lw_find_tile_strides(view, at->cut = cut, &at->tiles);
    }
}

static ptrdiff_t stride_of(const lw_view *view, const lw_box *box, unsigned axis) {
    return (ptrdiff_t)((size_t)view->strides[axis] * (size_t)box->step[axis]);
}

/* Each call of the kernel takes a strided view's longest axis, or the bytes of one element of a tiled view.
 */
void lw_copy_box_in_firmware(lw_tiers tiers, const lw_view *view, const lw_box *box, uint8_t *block,
                             bool writing) {
    const bool tiled = view->kind == LW_TILED;
    unsigned longest = LW_MAX_RANK;
    size_t count = 1, bytes = view->type->bytes;
    for (unsigned axis = 0; !tiled && axis < view->rank; axis++)
        if ((size_t)box->extent[axis] > count)
            count = (size_t)box->extent[longest = axis];
    ptrdiff_t view_stride = count > 1 ? stride_of(view, box, longest) : 0;
    ptrdiff_t block_stride = count > 1 ? (ptrdiff_t)box->strides[longest] : 0;
    cursor at = {.cut = ~0U};
    for (unsigned axis;;) {
        uint8_t *stored = view->data + (tiled ? tiled_offset(view, box, &at) : 0), *copy = block;
        for (axis = 0; axis < view->rank; axis++) {
            copy += (ptrdiff_t)at.index[axis] * (ptrdiff_t)box->strides[axis];
            if (!tiled)
                stored += (ptrdiff_t)box->origin[axis] * (ptrdiff_t)view->strides[axis] +
                          (ptrdiff_t)at.index[axis] * stride_of(view, box, axis);
        }
        if (at.tiles.planes) {
            count = view->type->bytes;
            bytes = 1;
            block_stride = 1;
            view_stride = at.tiles.planes;
        }
        if (writing)
            lw_copy_runs(tiers, stored, view_stride, copy, block_stride, count, bytes);
        else
            lw_copy_runs(tiers, copy, block_stride, stored, view_stride, count, bytes);
        for (axis = 0;
             axis < view->rank && (axis == longest || ++at.index[axis] == (size_t)box->extent[axis]); axis++)
            at.index[axis] = 0;
        if (axis == view->rank)
            return;
    }
}
