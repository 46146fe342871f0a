/* Groups of matched nodes that ONNX Runtime can replace with one node each.
 *
 * No path may leave a group and come back. So each node gets a level: the most times that a path to it has
 * passed from a matched node to another one. Patterns of one level that touch each other form a group. */
#include "step.h"

#include <stdlib.h>

typedef struct member {
    int group, node;
} member;

/* A pattern goes by its last node. */
static int stand_in(const ep_graph *graph, int node) {
    return graph->nodes[node].unit == NONE ? node : graph->nodes[node].unit;
}

static int producer_of(const ep_graph *graph, const ep_node *node, int input) {
    const int value = node->inputs[input];
    return value == NONE || graph->values[value].producer == NONE
               ? NONE
               : stand_in(graph, graph->values[value].producer);
}

static int root_of(int *parents, int node) {
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

static void find_groups(const ep_graph *graph, int *levels, int *parents) {
    for (int i = 0; i < graph->node_count; i++) {
        const ep_node *node = &graph->nodes[i];
        int *level = &levels[stand_in(graph, i)];
        parents[i] = i;
        for (int j = 0; j < node->input_count; j++) {
            const int from = producer_of(graph, node, j);
            if (from == NONE)
                continue;
            const int reached = levels[from] + (graph->nodes[from].unit != NONE && node->unit == NONE);
            *level = reached > *level ? reached : *level;
        }
    }
    for (const ep_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int j = 0; node->unit != NONE && j < node->input_count; j++) {
            const int from = producer_of(graph, node, j);
            if (from != NONE && graph->nodes[from].unit != NONE && levels[from] == levels[node->unit])
                parents[root_of(parents, from)] = root_of(parents, node->unit);
        }
}

static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    return a->group != b->group ? a->group - b->group : a->node - b->node;
}

OrtStatus *ep_claim(ep_graph *graph, OrtEpGraphSupportInfo *support) {
    const size_t nodes = (size_t)graph->node_count;
    int *levels = ep_allocate(graph, nodes, sizeof(int)), *parents = ep_allocate(graph, nodes, sizeof(int));
    member *members = ep_allocate(graph, nodes, sizeof *members);
    const OrtNode **handles = (const OrtNode **)ep_allocate(graph, nodes, sizeof(OrtNode *));
    if (!levels || !parents || !members || !handles)
        return ep_no_memory();
    find_groups(graph, levels, parents);
    size_t count = 0;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].unit != NONE)
            members[count++] = (member){root_of(parents, graph->nodes[i].unit), i};
    qsort(members, count, sizeof *members, compare_members);

    const OrtNodeFusionOptions options = {EP_API_VERSION, .drop_constant_initializers = true};
    for (size_t i = 0, size = 0; i < count; i++) {
        handles[size++] = graph->nodes[members[i].node].handle;
        if (i + 1 == count || members[i + 1].group != members[i].group) {
            EP_TRY(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, handles, size, &options));
            size = 0;
        }
    }
    return NULL;
}
