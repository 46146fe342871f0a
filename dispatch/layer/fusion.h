/* The residual addition and the table that may follow a layer. They run on each piece of output as soon as it
 * is written, while it is in cache. */
#ifndef LW_DISPATCH_LAYER_FUSION_H
#define LW_DISPATCH_LAYER_FUSION_H

#include "dispatch/layer/im2col.h"
#include "dispatch/rows/fuse.h"

/* The fields of an lw_fusion after its tensors. */
typedef struct lw_fusion_params {
    float result_scale;
    int32_t result_zero_point;
    float sum_scale;
    int32_t sum_zero_point;
    lw_requant_params sum_params;
    uint32_t residual_first, function;
} lw_fusion_params;

typedef struct lw_post_ops {
    lw_operand residual; /* Either may be absent. */
    lw_view table;
    lw_fusion_params given;
    lw_view_quant output_quant;
    size_t offset; /* Of the lw_fusion in the block. */
    bool residual_first;
    bool in_place; /* The residual is the output, so the layer's result must not be stored there. */
    lw_binary add;
    lw_lookup lookup;
} lw_post_ops;

/* Checks the lw_fusion at `offset` as far as an 8-bit layer needs to know whether it has a residual or a
 * table. */
lw_status lw_find_fusion(const lw_call *call, size_t offset, bool *found);

/* If it has: opens them, and gives the layer's output the quantization of its own result. */
lw_status lw_plan_fusion(lw_layer *layer, size_t offset, lw_post_ops *ops);

/* For a layer whose output is bound. */
lw_status lw_bind_fusion(const lw_layer *layer, lw_post_ops *ops);

/* Whether the layer's result has to wait in scratch, because the post-ops cannot work on the output itself.
 */
static inline bool lw_result_waits(const lw_layer *layer) {
    const lw_post_ops *ops = layer->fused;
    return !layer->output.direct || (LW_HAS_FUSION && ops && (ops->in_place || !ops->residual.direct));
}

/* Takes an area's result from `results->out` to `target`, which may be the same place. If lw_result_waits,
 * each row of the result is followed by room for as many bytes again. */
void lw_run_post_ops(const lw_layer *layer, const lw_area *area, const lw_results *results,
                     const lw_results *target);

#endif
