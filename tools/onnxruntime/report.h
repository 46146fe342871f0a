/* Tells a watcher where each node of a main graph goes. ONNX Runtime keeps no such record for a model in its
 * own format, and knows no reasons. */
#ifndef LANEWISE_ONNXRUNTIME_REPORT_H
#define LANEWISE_ONNXRUNTIME_REPORT_H

#include "graph.h"

/* `reason` is empty for a node that Lanewise takes. */
typedef void ep_watcher(const char *op, const char *name, const char *reason);

/* For the sessions that this thread creates from now on, or NULL. The Python package calls it. */
__attribute__((visibility("default"))) void LanewiseWatchNodes(ep_watcher *watcher);

/* For a graph that has been claimed. */
OrtStatus *ep_report_nodes(const ep_graph *graph);

#endif
