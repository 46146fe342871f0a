/* The geometry that convolutions and pools share. */
#include "call.h"

void read_per_axis(call *self, const window *moves, const char *name, object value, int64_t least,
                   uint32_t *entries) {
    read_integers(self, name, value, "spatial axes", moves->axes, least, UINT32_MAX, entries);
}

/* Each axis has a number, or a pair for before and after. */
static void read_padding(call *self, window *moves, object padding) {
    const bool listed = has_entries("padding", padding, "spatial axes", moves->axes);
    for (uint32_t axis = 0; axis < moves->axes; axis++) {
        uint32_t ends[2];
        read_integers(self, "an axis's padding", listed ? item_of(self, padding, axis) : padding, "ends", 2,
                      0, UINT32_MAX, ends);
        moves->pad_before[axis] = ends[0];
        moves->pad_after[axis] = ends[1];
    }
}

window read_window(call *self, uint32_t rank, object stride, object dilation, object padding) {
    window moves = {0};
    if (rank < 3 || rank > 2 + LW_MAX_SPATIAL)
        refuse(PyExc_ValueError, "input has rank %u, but a convolution or pool takes 3 to 5", (unsigned)rank);
    else
        moves.axes = rank - 2;
    read_per_axis(self, &moves, "stride", stride, 1, moves.stride);
    read_per_axis(self, &moves, "dilation", dilation, 1, moves.dilation);
    read_padding(self, &moves, padding);
    return failed() ? (window){0} : moves;
}
