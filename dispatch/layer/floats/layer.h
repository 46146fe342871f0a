/* GEMM and convolution with float weights. The arguments are those of lw_plan_layer and lw_pack_layer. */
#ifndef LW_DISPATCH_LAYER_FLOATS_LAYER_H
#define LW_DISPATCH_LAYER_FLOATS_LAYER_H

#include "dispatch/layer/floats/steps.h"
#include "dispatch/layer/floats/weights.h"

lw_status lw_plan_float_layer(lw_float_layer *job, size_t fusion_offset);
lw_status lw_pack_float_layer(lw_float_layer *job);

#endif
