/* The option `reproducible`: ONNX Runtime may compute nothing whose bits could depend on the CPU. */
#ifndef LANEWISE_ONNXRUNTIME_REPRODUCIBLE_H
#define LANEWISE_ONNXRUNTIME_REPRODUCIBLE_H

#include "graph.h"

/* Whether ONNX Runtime's kernels for an operator give the same bits everywhere: on any numbers, or if
 * `on_integers`, at least on those. */
bool ep_is_exact(const char *op, bool on_integers);

/* Fails if such a node of a matched graph is left to ONNX Runtime. */
OrtStatus *ep_check_left_nodes(const ep_graph *graph);

/* Fails if ONNX Runtime may have folded such a node into a constant, as it does before any provider sees the
 * main graph. */
OrtStatus *ep_check_folding(const OrtGraph *source, const ep_graph *graph);

#endif
