/* GEMM and convolution on 8-bit inputs: their row of the table in dispatch/layer/steps.c. */
#ifndef LW_DISPATCH_LAYER_INT8_LAYER_H
#define LW_DISPATCH_LAYER_INT8_LAYER_H

#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/fusion.h"

typedef struct lw_byte_layer {
    lw_layer layer;
    lw_driver_plan driver;
    lw_post_ops fusion; /* Last, since most layers leave it out. */
} lw_byte_layer;

lw_status lw_plan_int8_layer(lw_layer *layer, size_t fusion_offset);
lw_status lw_pack_int8_layer(lw_layer *layer, size_t fusion_offset);
const char *lw_describe_int8_layer(const lw_layer *layer, int64_t *packed_bytes);
lw_status lw_keep_int8_layer(const lw_call *call, void *plan, uint8_t *memory);
lw_status lw_bind_int8_layer(lw_call *call, void *plan);
void lw_run_int8_layer(const lw_call *call, void *plan);

#endif
