/* The steps of GEMM and convolution, which differ only in how they state their command as a layer. */
#ifndef LW_DISPATCH_LAYER_STEPS_H
#define LW_DISPATCH_LAYER_STEPS_H

#include "dispatch/layer/floats/steps.h"
#include "dispatch/layer/int8/layer.h"

/* Every kind of plan starts with the layer. A build need not have room for what it leaves out. */
#define LW_AT_LEAST_FLOAT_PLAN(bytes)                                                                        \
    ((LW_HAS_FLOAT_LAYERS || LW_HAS_INT16_LAYERS) && sizeof(lw_float_layer) > (bytes)                        \
         ? sizeof(lw_float_layer)                                                                            \
         : (bytes))
#define LW_PLAIN_LAYER_PLAN_BYTES LW_AT_LEAST_FLOAT_PLAN(offsetof(lw_byte_layer, fusion))
#define LW_LAYER_PLAN_BYTES                                                                                  \
    LW_AT_LEAST_FLOAT_PLAN(LW_HAS_FUSION ? sizeof(lw_byte_layer) : offsetof(lw_byte_layer, fusion))

/* These two go on once the operation has opened the layer, named its axes, and set `axis`, `groups` and `n`.
 * Its block may have an lw_fusion at `fusion_offset`, unless that is 0. */
lw_status lw_plan_layer(lw_layer *layer, size_t fusion_offset);
lw_status lw_pack_layer(lw_layer *layer, size_t fusion_offset);

lw_status lw_bind_layer(lw_call *call, void *plan);
void lw_run_layer(const lw_call *call, void *plan);
void lw_describe_layer(const lw_call *call, void *plan, lw_info *info);
lw_status lw_keep_layer(const lw_call *call, void *plan, uint8_t *memory);

/* A block of up to `plain_bytes` has no post-ops, which are a third of a plan. */
#define LW_LAYER_OP(plan, pack, plain_bytes)                                                                 \
    {LW_LAYER_PLAN_BYTES,                                                                                    \
     plan,                                                                                                   \
     lw_bind_layer,                                                                                          \
     lw_run_layer,                                                                                           \
     lw_describe_layer,                                                                                      \
     LW_HAS_PREPARED ? lw_keep_layer : NULL,                                                                 \
     pack,                                                                                                   \
     plain_bytes,                                                                                            \
     LW_LAYER_PLAN_BYTES - LW_PLAIN_LAYER_PLAN_BYTES}

#endif
