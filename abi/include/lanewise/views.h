/* Other descriptors for the same memory. Nothing is copied, and no data is read.
 *
 * `tensor` is strided, and `view` may be the same descriptor. Tags follow their axes. Per-axis and per-row
 * quantization follows the elements, under another scheme if need be; where no scheme can, the call gives
 * LW_UNSUPPORTED. A view has no padding: what was padding becomes a gap, which is never written. */
#ifndef LANEWISE_VIEWS_H
#define LANEWISE_VIEWS_H

#include "tensor.h"

/* The `count` indices start, start + step, ... of one axis. The step may be negative, but not 0. */
LW_API lw_status lw_slice(const lw_tensor *tensor, uint32_t axis, int64_t start, int64_t count, int64_t step,
                          lw_tensor *view, lw_error *error);

/* Axis i of the view is axis order[i] of the tensor. */
LW_API lw_status lw_permute(const lw_tensor *tensor, const uint32_t *order, lw_tensor *view, lw_error *error);

/* The same elements in the same row-major order. One size may be LW_ANY_SIZE. An axis that is split or
 * merged loses its tag. Gives LW_UNSUPPORTED where the strides would need a copy. */
LW_API lw_status lw_reshape(const lw_tensor *tensor, uint32_t rank, const int64_t *sizes, lw_tensor *view,
                            lw_error *error);

/* Adds an untagged axis of size 1, which gets the index `axis`. */
LW_API lw_status lw_insert_axis(const lw_tensor *tensor, uint32_t axis, lw_tensor *view, lw_error *error);

/* Aligns the last axes, as numpy does, and repeats those that are missing or of size 1. */
LW_API lw_status lw_broadcast(const lw_tensor *tensor, uint32_t rank, const int64_t *sizes, lw_tensor *view,
                              lw_error *error);

/* lw_pad_to_nhwc's side */
enum { LW_ONES_BEFORE = 0, LW_ONES_AFTER = 1 };

/* Four axes tagged N, H, W, C. If all axes are tagged, each goes to its place, and the missing ones have
 * size 1. Otherwise axes of size 1 are added on one `side`, and the tags that there are must agree. */
LW_API lw_status lw_pad_to_nhwc(const lw_tensor *tensor, uint32_t side, lw_tensor *view, lw_error *error);

#endif
