/* GEMM and convolution with float weights: their row of the table in dispatch/layer/steps.c. */
#ifndef LW_DISPATCH_LAYER_FLOATS_LAYER_H
#define LW_DISPATCH_LAYER_FLOATS_LAYER_H

#include "dispatch/layer/floats/steps.h"
#include "dispatch/layer/floats/weights.h"

lw_status lw_plan_float_layer(lw_layer *layer, size_t fusion_offset);
lw_status lw_pack_float_layer(lw_layer *layer, size_t fusion_offset);
const char *lw_describe_float_layer(const lw_layer *layer, int64_t *packed_bytes);

#endif
