/* The steps of every layer whose sums are floats. An operation with weights of its own kind plans like this:
 *
 *     lw_start_layer(layer, call);
 *     ... open layer->input.view, weights.view, bias and output.view, and set layer->params ...
 *     lw_state_product(layer, n);
 *     lw_open_epilogue(&job->epilogue, layer, offsetof(its_command, residual), function);
 *     job->arithmetic = ...;
 *     lw_plan_arithmetic(job);
 */
#ifndef LW_DISPATCH_LAYER_FLOATS_STEPS_H
#define LW_DISPATCH_LAYER_FLOATS_STEPS_H

#include "dispatch/layer/floats/plan.h"

/* It may be the first member of a plan that says more, which an arithmetic finds through the layer. */
typedef struct lw_float_layer {
    lw_layer layer;
    lw_epilogue epilogue;
    lw_arithmetic arithmetic;
    lw_float_plan plan;
} lw_float_layer;

/* States input [..., K] and output [..., N] as a layer with one matrix, and checks their sizes and the
 * input's dtype. The weights may have any shape. */
lw_status lw_state_product(lw_layer *layer, int64_t n);

lw_status lw_plan_arithmetic(lw_float_layer *job);

/* Binds the tensors that are not bound yet. A policy's trace expects the command to start with the input and
 * the weights. */
lw_status lw_bind_float_layer(lw_call *call, void *plan);
void lw_run_float_layer(const lw_call *call, void *plan);

#endif
