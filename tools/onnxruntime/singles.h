/* Nodes that stay in the graph one by one, each with a kernel of the provider's.
 *
 * For every group that it fuses, ONNX Runtime walks the whole graph, so thousands of groups would take
 * quadratic time. A kernel costs it no more than one of its own. */
#ifndef LANEWISE_ONNXRUNTIME_SINGLES_H
#define LANEWISE_ONNXRUNTIME_SINGLES_H

#include "group.h"

typedef struct ep_singles {
    OrtKernelRegistry *registry;
    struct ep_single *at; /* Sorted by name, once they are finished. */
    size_t count, room;
    size_t finished, created;
} ep_singles;

/* The nodes of one pattern, in order. */
typedef struct ep_pattern {
    const int *nodes;
    size_t count;
} ep_pattern;

OrtStatus *ep_register_singles(ep_singles *singles);
void ep_free_singles(ep_singles *singles);

/* Call it for the main graph before matching. Returns whether its patterns may be taken apart. */
bool ep_begin_singles(ep_singles *singles, ep_graph *graph);

/* Whether the pattern gives the same results outside a group. */
bool ep_can_take_apart(ep_graph *graph, ep_pattern pattern);

/* Claims the nodes that need a kernel, and leaves the others to ONNX Runtime. */
OrtStatus *ep_take_apart(ep_singles *singles, ep_graph *graph, ep_pattern pattern, const ep_session *session,
                         OrtEpGraphSupportInfo *support);

/* Packs the weights of those that were added. */
OrtStatus *ep_finish_singles(ep_singles *singles);

/* Fails if ONNX Runtime has put a node of its own in the place of one that was claimed. */
OrtStatus *ep_check_singles(const ep_singles *singles);

#endif
