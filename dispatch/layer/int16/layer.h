/* GEMM and convolution on int16 inputs: their row of the table in dispatch/layer/steps.c. */
#ifndef LW_DISPATCH_LAYER_INT16_LAYER_H
#define LW_DISPATCH_LAYER_INT16_LAYER_H

#include "dispatch/layer/floats/steps.h"

lw_status lw_plan_int16_layer(lw_layer *layer, size_t fusion_offset);
/* It refuses int16 weights, which have no packed form. */
lw_status lw_pack_int16_layer(lw_layer *layer, size_t fusion_offset);
const char *lw_describe_int16_layer(const lw_layer *layer, int64_t *packed_bytes);
lw_status lw_keep_int16_layer(const lw_call *call, void *plan, uint8_t *memory);
lw_status lw_bind_int16_layer(lw_call *call, void *plan);

#endif
