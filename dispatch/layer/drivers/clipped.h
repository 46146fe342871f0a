/* A faster way to run the GEMM driver on avx2, which needs an appendix of corrections in the packed weights.
 * `direct` is the plan that runs the layer without it. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_CLIPPED_H
#define LW_DISPATCH_LAYER_DRIVERS_CLIPPED_H

#include "dispatch/layer/drivers/drivers.h"

#ifdef LW_WITH_AVX2
#define LW_HAS_CLIPPED true
#else
#define LW_HAS_CLIPPED false
#endif

/* Replaces the plan if the weights have an appendix that makes this layer faster. `scratch_bytes` grows to
 * what that could take, whatever the weights hold. */
void lw_consider_clipped(lw_matmul_plan *direct, size_t *scratch_bytes);

/* The room for the appendix, with its header; 0 if the layer's shapes want none. */
int64_t lw_clipped_bytes(const lw_layer_plan *direct);

/* Writes the appendix after the panels, unless it cannot serve the weights, and zeros in the rest of its
 * room. */
void lw_write_clipped(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed);

#endif
