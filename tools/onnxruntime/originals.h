/* Giving back the memory of an initializer as soon as it is packed or copied. ONNX Runtime would free it only
 * once all groups are compiled, and until then the process would hold every weight twice.
 *
 * The contents are lost, so an initializer is spare only if it is no output, and its memory is sure to be
 * ONNX Runtime's own rather than the caller's: it was read from the model's file, or from a file beside it.
 */
#ifndef LANEWISE_ONNXRUNTIME_ORIGINALS_H
#define LANEWISE_ONNXRUNTIME_ORIGINALS_H

#include "graph.h"

/* Lists those of the main graph, whose nodes have been matched. */
OrtStatus *ep_list_spare(const OrtGraph *source, ep_graph *graph, ep_session *session);
void ep_forget_spare(ep_session *session);

/* This many of the value's readers need its data no more. It is released if it is spare and has no others. */
void ep_release_original(const ep_session *session, const ep_value *value, size_t readers);

/* Returns the whole pages within these bytes to the system. */
void ep_release_pages(const void *data, size_t bytes);

#endif
