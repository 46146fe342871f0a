/* Tells ONNX Runtime which of the matched nodes to hand over, and in which groups. */
#ifndef LANEWISE_ONNXRUNTIME_CLAIM_H
#define LANEWISE_ONNXRUNTIME_CLAIM_H

#include "singles.h"

/* Without `singles`, no group is taken apart. */
OrtStatus *ep_claim(ep_graph *graph, const ep_session *session, ep_singles *singles,
                    OrtEpGraphSupportInfo *support);

#endif
