/* Groups of matched nodes that ONNX Runtime can replace with one node each.
 *
 * No path may leave a group and come back. So each node gets a level, the most times that a path to it has
 * passed from a matched node to one that is not, and the matched nodes of one level are a group. */
#include "step.h"

#include <stdlib.h>

typedef struct member {
    int level, node;
} member;

/* A pattern goes by its last node. */
static int stand_in(const ep_graph *graph, int node) {
    return graph->nodes[node].unit == NONE ? node : graph->nodes[node].unit;
}

static void find_levels(const ep_graph *graph, int *levels) {
    for (int i = 0; i < graph->node_count; i++) {
        const ep_node *node = &graph->nodes[i];
        int *level = &levels[stand_in(graph, i)];
        for (int j = 0; j < node->input_count; j++) {
            const int from = node->inputs[j] == NONE ? NONE : graph->values[node->inputs[j]].producer;
            if (from == NONE)
                continue;
            const bool leaves = graph->nodes[from].unit != NONE && node->unit == NONE;
            const int reached = levels[stand_in(graph, from)] + leaves;
            *level = reached > *level ? reached : *level;
        }
    }
}

static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    return a->level != b->level ? a->level - b->level : a->node - b->node;
}

/* ONNX Runtime passes either all of a group's initializers to its runs, or none. */
static OrtStatus *claim_group(const ep_graph *graph, const member *members, size_t count,
                              const OrtNode **handles, OrtEpGraphSupportInfo *support) {
    OrtNodeFusionOptions options = {EP_API_VERSION, .drop_constant_initializers = true};
    for (size_t i = 0; i < count; i++) {
        const ep_node *node = &graph->nodes[members[i].node];
        handles[i] = node->handle;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j] != NONE && graph->values[node->inputs[j]].withheld)
                options.drop_constant_initializers = false;
    }
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, handles, count, &options);
}

OrtStatus *ep_claim(ep_graph *graph, OrtEpGraphSupportInfo *support) {
    const size_t nodes = (size_t)graph->node_count;
    int *levels = ep_allocate(graph, nodes, sizeof(int));
    member *members = ep_allocate(graph, nodes, sizeof *members);
    const OrtNode **handles = (const OrtNode **)ep_allocate(graph, nodes, sizeof(OrtNode *));
    if (!levels || !members || !handles)
        return ep_no_memory();
    find_levels(graph, levels);
    size_t count = 0;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].unit != NONE)
            members[count++] = (member){levels[graph->nodes[i].unit], i};
    qsort(members, count, sizeof *members, compare_members);

    for (size_t first = 0, i = 0; i < count; i++)
        if (i + 1 == count || members[i + 1].level != members[i].level) {
            EP_TRY(claim_group(graph, members + first, i + 1 - first, handles, support));
            first = i + 1;
        }
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].alone)
            EP_TRY(claim_group(graph, &(member){.node = i}, 1, handles, support));
    return NULL;
}
