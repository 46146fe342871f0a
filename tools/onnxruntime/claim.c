/* Groups of matched nodes that ONNX Runtime can replace with one node each.
 *
 * No path may leave a group and come back. So each node gets a level, the most times that a path to it has
 * passed from a matched node to one that is not, and the matched nodes of one level are a group. */
#include "claim.h"

#include <stdlib.h>

/* Of more groups than this, only those stay whole that hold this fraction of the graph's nodes, or so many
 * bytes of constants for each of its nodes. Either way, the time for them grows no faster than the model. */
enum { MOST_GROUPS = 128, BYTES_PER_NODE = 16, LEAST_BYTES = 32 << 10 };

/* A group of several patterns runs more slowly apart, so it stays whole up to this many groups. */
enum { MOST_GROUPS_OF_SEVERAL = 512 };

typedef struct member {
    int level, unit, node;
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
            const ep_value *value = &graph->values[node->inputs[j]];
            /* A binding knows integers that depend on data only if they come from outside its group. */
            const bool leaves = graph->nodes[from].unit != NONE &&
                                (node->unit == NONE || (value->is_sizes && !value->is_folded &&
                                                        graph->nodes[from].unit != node->unit));
            const int reached = levels[stand_in(graph, from)] + leaves;
            *level = reached > *level ? reached : *level;
        }
    }
}

static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    if (a->level != b->level)
        return a->level - b->level;
    return a->unit != b->unit ? a->unit - b->unit : a->node - b->node;
}

/* ONNX Runtime passes either all of a group's initializers to its runs, or none. */
static OrtStatus *claim_group(const ep_graph *graph, const int *members, size_t count,
                              const OrtNode **handles, OrtEpGraphSupportInfo *support) {
    OrtNodeFusionOptions options = {EP_API_VERSION, .drop_constant_initializers = true};
    for (size_t i = 0; i < count; i++) {
        const ep_node *node = &graph->nodes[members[i]];
        handles[i] = node->handle;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j] != NONE && graph->values[node->inputs[j]].withheld)
                options.drop_constant_initializers = false;
    }
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, handles, count, &options);
}

/* The pattern that starts here, among members that stop at `end`. */
static ep_pattern pattern_at(const ep_graph *graph, const int *first, const int *end) {
    ep_pattern pattern = {first, 1};
    while (first + pattern.count < end &&
           graph->nodes[first[pattern.count]].unit == graph->nodes[*first].unit)
        pattern.count++;
    return pattern;
}

/* ONNX Runtime keeps the originals of a single node's constants, so a group with large ones stays whole too.
 */
static bool is_large(const ep_graph *graph, const int *members, size_t count) {
    double bytes = 0;
    for (const int *next = members; next < members + count; next++)
        for (int i = 0; i < graph->nodes[*next].input_count; i++) {
            const int input = graph->nodes[*next].inputs[i];
            if (input != NONE && graph->values[input].data)
                bytes += (double)ep_element_count(&graph->values[input].shape);
        }
    return count > (size_t)graph->node_count / MOST_GROUPS ||
           (bytes >= LEAST_BYTES && bytes >= (double)graph->node_count * BYTES_PER_NODE);
}

static bool can_take_apart(ep_graph *graph, const int *next, const int *end) {
    for (ep_pattern pattern; next < end; next += pattern.count) {
        pattern = pattern_at(graph, next, end);
        if (!ep_can_take_apart(graph, pattern))
            return false;
    }
    return true;
}

OrtStatus *ep_claim(ep_graph *graph, const ep_session *session, ep_singles *singles,
                    OrtEpGraphSupportInfo *support) {
    const size_t nodes = (size_t)graph->node_count;
    int *levels = ep_allocate(graph, nodes, sizeof(int)), *order = ep_allocate(graph, nodes, sizeof(int));
    member *members = ep_allocate(graph, nodes, sizeof *members);
    const OrtNode **handles = (const OrtNode **)ep_allocate(graph, nodes, sizeof(OrtNode *));
    if (!levels || !order || !members || !handles)
        return ep_no_memory();
    find_levels(graph, levels);
    size_t count = 0, groups = 0;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].unit != NONE)
            members[count++] = (member){levels[graph->nodes[i].unit], graph->nodes[i].unit, i};
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++) {
        order[i] = members[i].node;
        groups += i == 0 || members[i].level != members[i - 1].level;
    }

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].level == members[first].level)
            end++;
        const size_t most =
            members[first].unit == members[end - 1].unit ? MOST_GROUPS : MOST_GROUPS_OF_SEVERAL;
        if (!singles || groups <= most || is_large(graph, order + first, end - first) ||
            !can_take_apart(graph, order + first, order + end)) {
            EP_TRY(claim_group(graph, order + first, end - first, handles, support));
            continue;
        }
        for (ep_pattern pattern; first < end; first += pattern.count) {
            pattern = pattern_at(graph, order + first, order + end);
            EP_TRY(ep_take_apart(singles, graph, pattern, session, support));
        }
    }
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].alone)
            EP_TRY(claim_group(graph, &i, 1, handles, support));
    return singles ? ep_finish_singles(singles) : NULL;
}
