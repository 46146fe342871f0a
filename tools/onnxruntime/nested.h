/* DynamicQuantizeLSTM is mostly float arithmetic around two uint8 × int8 products. Where those
 * could saturate, the node runs in a session of its own, with 128 added to its weights and to their
 * zero points. ONNX Runtime's uint8 × uint8 kernels are exact. */
#ifndef LANEWISE_ONNXRUNTIME_NESTED_H
#define LANEWISE_ONNXRUNTIME_NESTED_H

#include "graph.h"

bool ep_needs_nesting(ep_graph *graph, const ep_node *node);

/* For a graph of one such node. */
OrtStatus *ep_create_nested(ep_graph *graph, uint32_t threads, OrtSession **session);

/* `ends` holds the values of the kernel's inputs, then those of its outputs. */
OrtStatus *ep_run_nested(const ep_graph *graph, OrtSession *session, const int *ends, size_t inputs,
                         size_t outputs, OrtKernelContext *kernel);

#endif
