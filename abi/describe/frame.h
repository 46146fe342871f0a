/* A strided tensor taken apart for making views. An element's index in the quantization arrays is linear in
 * its coordinates, as its address is, so both are strides and go through the same steps. */
#ifndef LW_ABI_DESCRIBE_FRAME_H
#define LW_ABI_DESCRIBE_FRAME_H

#include "abi/tensor/descriptor.h"

typedef struct lw_frame_axis {
    int64_t size;
    int64_t bytes, pairs; /* Strides through the data, and through the scales and zero points. */
    uint8_t tag;
} lw_frame_axis;

typedef struct lw_frame {
    lw_frame_axis axes[LW_MAX_RANK];
    uint32_t rank;
    int64_t elements;     /* Of the tensor that was opened. */
    int64_t bytes, pairs; /* How far element (0, ..., 0) has moved. */
} lw_frame;

#define LW_UNIT_AXIS ((lw_frame_axis){.size = 1})

lw_status lw_frame_open(lw_frame *frame, const lw_tensor *tensor, const lw_report *report);

/* Makes the view of `tensor` that the frame now describes. */
lw_status lw_frame_close(const lw_frame *frame, const lw_tensor *tensor, lw_tensor *view,
                         const lw_report *report);

/* Checks a caller's rank and list of sizes, as far as it takes to read them. */
lw_status lw_check_size_list(uint32_t rank, const int64_t *sizes, const lw_report *report);

#endif
