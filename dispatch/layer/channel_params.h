/* A stretch of output channels, made ready for the kernels: panels, offsets and the output stage's arrays. */
#ifndef LW_DISPATCH_LAYER_CHANNEL_PARAMS_H
#define LW_DISPATCH_LAYER_CHANNEL_PARAMS_H

#include "dispatch/layer/weights.h"

/* Lies in a task's scratch, and is followed by its arrays. */
typedef struct lw_channel_params {
    const lw_layer *layer;
    const lw_output_kernel *kernel;
    lw_panel_format format;
    bool signed_input;
    bool in_place;       /* As in lw_layer_plan. The driver sets this and the next. */
    bool kernel_centres; /* It subtracts the zero points itself, so the offsets are just the bias. */
    size_t capacity;
    uint8_t *panel_buffer; /* For weights that are not packed in this format. */

    size_t matrix, first, count; /* What is loaded. The matrix is SIZE_MAX at first. */
    const uint8_t *panels;
    size_t panel_stride;
    int32_t *offsets, *weight_zeros, *centred_sums;
    const int32_t *late_bias; /* NULL unless layer->late_bias. */
    lw_stage stage;
} lw_channel_params;

/* For up to `capacity` columns, a multiple of LW_COLUMN_PAD and of the panel's columns. */
size_t lw_columns_bytes(size_t capacity);
void lw_init_columns(lw_channel_params *columns, const lw_layer *layer, const lw_panel_format *format,
                     bool signed_input, size_t capacity, uint8_t *panel_buffer);

/* `first` starts a panel, and the columns lie in one section. Returns false if they were loaded already. */
bool lw_load_columns(lw_channel_params *columns, size_t matrix, size_t first, size_t count);

/* Loads only the scales or multipliers, of any columns. */
void lw_load_stage(lw_channel_params *columns, size_t first, size_t count);

/* A prepared command keeps the constants of all columns, if they lie side by side in this format and no scale
 * of the input or the output is in memory. Otherwise lw_kept_columns_bytes gives 0. */
size_t lw_kept_columns_bytes(const lw_layer *layer, const lw_panel_format *format);
const lw_channel_params *lw_keep_columns(const lw_layer *layer, const lw_panel_format *format,
                                         bool signed_input, uint8_t *memory);

/* A sink for the loaded columns: a final one for the output itself, or a raw one for int32 rows. */
lw_sink lw_final_sink(const lw_channel_params *columns, uint8_t *out, ptrdiff_t stride);
lw_sink lw_raw_sink(const lw_channel_params *columns, int32_t *sums, size_t row_step);

/* For the bias and the multipliers: whether they are row-major, and rows [first, first + count) in that
 * form, where they lie or else copied to `buffer`. */
bool lw_entries_are_dense(const lw_view *view);
const uint8_t *lw_read_entries(const lw_layer *layer, const lw_view *view, size_t first, size_t count,
                               void *buffer);

#endif
