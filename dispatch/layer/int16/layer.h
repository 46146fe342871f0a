/* GEMM and convolution on int16 inputs: the steps of dispatch/layer/steps.h for such a layer. */
#ifndef LW_DISPATCH_LAYER_INT16_LAYER_H
#define LW_DISPATCH_LAYER_INT16_LAYER_H

#include "dispatch/layer/floats/steps.h"

lw_status lw_plan_int16_layer(lw_float_layer *job, size_t fusion_offset);
lw_status lw_bind_int16_layer(lw_call *call, lw_float_layer *job);

/* lw_pack_weights, and how many bytes it writes: none for int16 weights, which it refuses. */
int64_t lw_packed_int16_size(const lw_layer *layer);
lw_status lw_pack_int16_layer(lw_layer *layer);

#endif
