/* The general path: any step, at any rank and with any scales, in plain loops. It runs what no command takes.
 * Wherever a command would take the values, it gives that command's bits. */
#ifndef LANEWISE_ONNXRUNTIME_GENERAL_H
#define LANEWISE_ONNXRUNTIME_GENERAL_H

#include "view.h"

/* The step's result is not empty, unless the step is a dynamic quantization. */
OrtStatus *ep_run_general(const ep_tensors *tensors, const lw_context *context, const ep_step *step,
                          int64_t start);

/* A binary step with fixed pairs, on LW_TABLE_BYTES bytes of each input. */
void ep_combine_bytes(const ep_graph *graph, const ep_step *step, bool second_first, const uint8_t *a,
                      const uint8_t *b, uint8_t *y);

/* A scale or zero point, or `fallback` for one that is absent, broadcast to the shape. */
OrtStatus *ep_view_parameter(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                             int parameter, const float *fallback, const ep_shape *shape, ep_view *view);

/* These fill zeroed, dense arrays of the full result's shape. A double holds every sum exactly. */
OrtStatus *ep_sum_layer(const ep_tensors *tensors, const lw_context *context, const ep_step *step,
                        double *sums);

/* Each window's greatest value, or its sum less the zero points; and the positions that an average counts. */
void ep_reduce_windows(const ep_tensors *tensors, const ep_step *step, int32_t zero_point, double *totals,
                       double *counts);

/* Σ (x − zx) × (w − zw) of each window, from weights that are not packed. */
void ep_convolve(const ep_tensors *tensors, const ep_step *step, int32_t zero_point,
                 const int32_t *weights_zeros, double *sums);

#endif
