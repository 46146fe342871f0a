/* Float weights, plain or packed, and the two arithmetics that multiply by them. */
#ifndef LW_DISPATCH_LAYER_FLOATS_WEIGHTS_H
#define LW_DISPATCH_LAYER_FLOATS_WEIGHTS_H

#include "dispatch/layer/floats/arithmetic.h"

/* Whether the groups are so narrow that a vector should hold several, as it does for a depthwise layer. */
bool lw_has_narrow_groups(const lw_layer *layer);

/* How weights are packed for this layer. */
lw_panel_format lw_float_format(const lw_layer *layer);

/* Finds as many of a part's first columns as kernels can read where they lie. That is none if the weights are
 * plain, and their columns do not lie side by side. */
lw_float_panels lw_find_float_panels(const lw_layer *layer, const lw_weights_part *part);

/* Copies a part, in the weights' own dtype, to rows of k that lie `k_stride` apart. */
void lw_copy_float_weights(const lw_layer *layer, const lw_weights_part *part, uint8_t *rows,
                           size_t k_stride);

/* lw_pack_weights, and how many bytes it writes. */
int64_t lw_packed_floats_size(const lw_layer *layer);
lw_status lw_pack_floats(const lw_layer *layer);

/* Rows times panels, for any layer; and taps times panels, for narrow groups. */
lw_arithmetic lw_gemm_arithmetic(const lw_layer *layer);
lw_arithmetic lw_depthwise_arithmetic(const lw_layer *layer);

#endif
