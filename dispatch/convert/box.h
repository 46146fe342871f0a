/* What the other operations ask of the converter: copying part of a tensor, in any layout, to or from a
 * strided block. All of it runs on the calling thread and without scratch. */
#ifndef LW_DISPATCH_CONVERT_BOX_H
#define LW_DISPATCH_CONVERT_BOX_H

#include "abi/tensor/view.h"
#include "kernels/common.h"

/* On each axis of the view, the elements origin + i * step for i below extent; all lie inside the view. */
typedef struct lw_box {
    int64_t origin[LW_MAX_RANK];
    int64_t extent[LW_MAX_RANK];  /* At least 1. */
    int64_t step[LW_MAX_RANK];    /* At least 1. */
    int64_t strides[LW_MAX_RANK]; /* Bytes per i in the block. */
} lw_box;

/* A box of just element (0, ..., 0), to be widened. */
static inline void lw_box_init(lw_box *box) {
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++) {
        box->origin[axis] = box->strides[axis] = 0;
        box->extent[axis] = box->step[axis] = 1;
    }
}

/* This and lw_write_box copy bits unchanged. */
void lw_read_box(lw_tiers tiers, const lw_view *view, const lw_box *box, void *block);

/* lw_read_box for consecutive elements of a view of rank 1. */
void lw_read_vector(lw_tiers tiers, const lw_view *view, size_t first, size_t count, void *block);

/* The element of an INT32 or INT64 view at a position, which has an index for each axis. */
int64_t lw_read_integer(lw_tiers tiers, const lw_view *view, const int64_t *position);

/* Touches only the box's elements, so that tasks may write different boxes of a view at once. */
void lw_write_box(lw_tiers tiers, const lw_view *view, const lw_box *box, const void *block);

/* Writes a whole output, box by box, from blocks of floats as CONVERT does, or of its own elements. */
typedef struct lw_box_writer {
    const lw_view *view;
    lw_tiers tiers;
    bool from_floats;
    uint8_t round_mode; /* Never LW_ROUND_DEFAULT. */
    uint8_t
        whole_axis; /* One that every box spans, or LW_MAX_RANK. Short padding on it is written at once. */
} lw_box_writer;

void lw_convert_box(const lw_box_writer *writer, const lw_box *box, const void *block);

/* Firmware's way to do either, and to copy `count` runs of bytes. */
void lw_copy_box_in_firmware(lw_tiers tiers, const lw_view *view, const lw_box *box, uint8_t *block,
                             bool writing);
void lw_copy_runs(lw_tiers tiers, uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
                  ptrdiff_t from_stride, size_t count, size_t bytes);

/* Zeroes the padding that lw_convert_box leaves. */
void lw_finish_boxes(const lw_box_writer *writer);

/* Floats to a run of elements of the view's dtype, which is not FP32, by pair `pair` of its quantization. */
void lw_convert_floats(const lw_box_writer *writer, size_t pair, const void *floats, void *target,
                       size_t count);

/* Zeroes the padding of an output, and touches none of its elements. */
void lw_zero_padding(const lw_view *view);

#endif
