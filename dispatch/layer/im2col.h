/* Reading a layer's input and writing its output, in whatever layout they have. */
#ifndef LW_DISPATCH_LAYER_IM2COL_H
#define LW_DISPATCH_LAYER_IM2COL_H

#include "dispatch/convert/box.h"
#include "dispatch/layer/channel_params.h"
#include "kernels/gemm.h"

/* Lines of pixels in one plane of one batch, and some of their channels. */
typedef struct lw_area {
    int64_t batch, z, y, x;
    int64_t y_step, x_step;
    size_t lines, pixels;
    size_t channel, channels;
} lw_area;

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

/* The box of an area that lies inside an operand, for a block with these strides. */
void lw_area_box(const lw_operand *operand, const lw_area *area, int64_t line_stride, int64_t pixel_stride,
                 lw_box *box);

/* Points `out` and the strides of `results` at an area of a direct operand. */
void lw_aim_results(const lw_operand *operand, const lw_area *area, lw_results *results);

/* Copies an area that lies inside an operand, through the converter. */
void lw_convert_area(const lw_layer *layer, const lw_operand *operand, const lw_area *area, uint8_t *block,
                     size_t line_stride, size_t pixel_stride);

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

/* Runs the output stage on the accumulators of `results`, which it may overwrite, and stores an area.
 * `column` is the area's first channel among the loaded columns. */
void lw_write_area(const lw_columns *columns, size_t column, const float *row_scales, const lw_area *area,
                   lw_results *results);

/* Where a kernel may store `count` rows of a direct output, and their stride; or NULL if no one stride leads
 * through them. */
uint8_t *lw_output_rows(const lw_layer *layer, int64_t first_row, size_t count, ptrdiff_t *stride);

/* If lw_result_waits: the bytes from row to row in which a kernel leaves `columns` finished elements. */
size_t lw_waiting_stride(const lw_layer *layer, size_t columns);

/* Takes such bytes, which `results` points at, through the fused steps to the output. */
void lw_area_waits(const lw_layer *layer, const lw_area *area, lw_results *results);

/* What remains to be done once a kernel has stored an area of the output itself. */
void lw_area_stored(const lw_layer *layer, const lw_area *area);

#endif
