/* The epilogue of an 8-bit layer: from accumulators, through requantization and the post-ops, to the output.
 */
#ifndef LW_DISPATCH_LAYER_EPILOGUE_H
#define LW_DISPATCH_LAYER_EPILOGUE_H

#include "dispatch/layer/channel_params.h"
#include "dispatch/layer/fusion.h"

/* Runs the output stage on the accumulators of `results`, which it may overwrite, and stores an area.
 * `column` is the area's first channel among the loaded columns. */
void lw_write_area(const lw_channel_params *columns, size_t column, const float *row_scales,
                   const lw_area *area, lw_results *results);

/* Where a kernel may store `count` rows of a direct output, and their stride; or NULL if no one stride leads
 * through them. */
uint8_t *lw_output_rows(const lw_layer *layer, int64_t first_row, size_t count, ptrdiff_t *stride);

/* If lw_result_waits: the bytes from row to row in which a kernel leaves `columns` finished elements. */
size_t lw_waiting_stride(const lw_layer *layer, size_t columns);

/* Takes such bytes, which `results` points at, through the post-ops to the output. */
void lw_area_waits(const lw_layer *layer, const lw_area *area, lw_results *results);

/* What remains to be done once a kernel has stored an area of the output itself. */
void lw_area_stored(const lw_layer *layer, const lw_area *area);

#endif
