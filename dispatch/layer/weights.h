/* Making panels out of a layer's weights, whatever form they come in. */
#ifndef LW_DISPATCH_LAYER_WEIGHTS_H
#define LW_DISPATCH_LAYER_WEIGHTS_H

#include "dispatch/layer/layer.h"
#include "kernels/gemm.h"

/* The panels that a kernel reads. */
typedef struct lw_panel_format {
    uint32_t panel_columns, k_group; /* Powers of two, at most 64. */
    uint32_t section_columns;
} lw_panel_format;

/* Some of the weights: columns of one section, and a stretch of K. */
typedef struct lw_weights_part {
    size_t matrix;
    size_t first_column, columns;
    size_t first_k, k;
} lw_weights_part;

size_t lw_panel_bytes(const lw_panel_format *format, size_t k);

/* Whether the weights are packed, in just this format. */
bool lw_is_packed_as(const lw_layer *layer, const lw_panel_format *format);

/* LW_INFO_WEIGHTS_PLAIN or LW_INFO_WEIGHTS_STALE, if a kernel that reads this format needs a copy of the
 * weights. With `in_place` it reads plain ones where they lie. */
uint32_t lw_weights_flags(const lw_layer *layer, const lw_panel_format *format, bool in_place);

/* How the weights lie once they are packed in this format, without an appendix. */
lw_packed_layout lw_packed_layout_of(const lw_layer *layer, const lw_panel_format *format);

/* The place of the panel that holds a column, among all that are stored. */
size_t lw_panel_index(const lw_packed_layout *layout, size_t matrix, size_t column);

/* Whether one stride leads through all of K. */
bool lw_find_k_stride(const lw_layer *layer, ptrdiff_t *k_stride);

/* Copies a part of plain weights, in any layout, to a block with these strides. */
void lw_read_weights(const lw_layer *layer, const lw_weights_part *part, uint8_t *block, size_t k_stride,
                     size_t column_stride);

/* Whether plain weights are already panels of one column: int8, with K innermost and columns in order. */
bool lw_has_plain_columns(const lw_layer *layer);

/* The first weight of a part of plain, strided weights. */
const uint8_t *lw_first_weight(const lw_layer *layer, const lw_weights_part *part);

/* Refuses a call of lw_pack_weights that has no room for `bytes` apart from the weights. */
lw_status lw_check_packed_room(const lw_call *call, const lw_view *weights, uint64_t bytes);

/* The matrix that serves a batch. */
size_t lw_matrix_of(const lw_layer *layer, int64_t batch);

/* Runs the best kernel for the job. */
void lw_write_panels(lw_tiers tiers, const lw_panels_job *job);

/* Writes whole panels, lw_panel_bytes(format, part->k) each, and their unaligned int32 sums. */
void lw_make_panels(const lw_layer *layer, const lw_panel_format *format, const lw_weights_part *part,
                    uint8_t *panels, uint8_t *sums);

/* The same, into panels that lie `panel_stride` apart. The sums are added to. */
void lw_add_panels(const lw_layer *layer, const lw_panel_format *format, const lw_weights_part *part,
                   uint8_t *panels, size_t panel_stride, uint8_t *sums);

#endif
