/* Finding pixels in a layer's input and output, in whatever layout they have. */
#ifndef LW_DISPATCH_LAYER_AREA_H
#define LW_DISPATCH_LAYER_AREA_H

#include "dispatch/convert/box.h"
#include "dispatch/layer/layer.h"

/* Lines of pixels in one plane of one batch, and some of their channels. */
typedef struct lw_area {
    int64_t batch, z, y, x;
    int64_t y_step, x_step;
    size_t lines, pixels;
    size_t channel, channels;
} lw_area;

/* Names the axes of rows [..., M, K] or [K]: all before M are batch axes. */
static inline void lw_name_row_axes(lw_operand *operand) {
    const uint8_t last = (uint8_t)(operand->view.rank - 1);
    operand->batch_axis = 0;
    operand->batch_rank = last ? last - 1 : 0;
    operand->spatial_axis[LW_Z] = operand->spatial_axis[LW_Y] = LW_NO_AXIS;
    operand->spatial_axis[LW_X] = last ? last - 1 : LW_NO_AXIS;
    operand->channel_axis = operand->column_axis = last;
}

/* Sets `direct`, `flat` and `stride`. */
void lw_classify_operand(lw_operand *operand);

/* The first element of an area of a direct operand. */
uint8_t *lw_area_start(const lw_operand *operand, const lw_area *area);

/* Bytes between `count` pixels that lie `step` apart. A step that is never taken may be too big to multiply.
 */
static inline ptrdiff_t lw_step_stride(const lw_operand *operand, int axis, int64_t step, size_t count) {
    return count > 1 ? (ptrdiff_t)step * operand->stride[axis] : 0;
}

/* The area that starts at output row `row`, and ends with its line or after `count` pixels. */
lw_area lw_area_at_row(const lw_layer *layer, int64_t row, size_t count);

/* Where `count` output rows from `first_row` on lie in an operand, if its stride along LW_X leads through
 * them. */
uint8_t *lw_rows_in_place(const lw_layer *layer, const lw_operand *operand, int64_t first_row, size_t count,
                          size_t channel);

/* The i in [*begin, *end), below `count`, for which start + i * step lies in [0, size). */
void lw_clip(int64_t start, int64_t step, size_t count, int64_t size, size_t *begin, size_t *end);

/* Points `out` and the strides of `results` at an area of a direct operand. */
void lw_aim_results(const lw_operand *operand, const lw_area *area, lw_results *results);

/* Copies an area that lies inside an operand, through the converter. */
void lw_convert_area(const lw_layer *layer, const lw_operand *operand, const lw_area *area, uint8_t *block,
                     size_t line_stride, size_t pixel_stride);

/* Copies a block to an area of the output, through the converter. */
void lw_store_area(const lw_layer *layer, const lw_area *area, const uint8_t *block, ptrdiff_t line_stride,
                   ptrdiff_t pixel_stride);

#endif
