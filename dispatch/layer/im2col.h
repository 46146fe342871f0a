/* Copying a layer's input into rows, and summing those. */
#ifndef LW_DISPATCH_LAYER_IM2COL_H
#define LW_DISPATCH_LAYER_IM2COL_H

#include "dispatch/layer/area.h"
#include "kernels/gemm.h"

/* Copies an area of the input. What lies outside the image becomes the zero point. */
void lw_read_area(const lw_layer *layer, const lw_area *area, uint8_t *block, size_t line_stride,
                  size_t pixel_stride);

/* Copies the K inputs that each of `count` output rows reads in a group. */
void lw_gather_rows(const lw_layer *layer, int64_t first_row, size_t count, int64_t group, uint8_t *rows,
                    size_t stride);

/* The sum of each row's bytes ^ flip, with 128 taken off each if `centred`. */
void lw_sum_bytes(lw_tiers tiers, const lw_byte_rows *rows, bool centred, int32_t *sums);

/* The sum of each row's values, as a kernel of that signedness sees them. Ignores rows->flip. */
void lw_sum_rows(const lw_layer *layer, const lw_byte_rows *rows, bool signed_input, int32_t *sums);

#endif
