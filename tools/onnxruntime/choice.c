/* What is decided about the steps once all are matched: which light ones are worth taking, and which values a
 * binding works out. */
#include "match.h"

/* Of a pattern, or of a conversion that is not matched yet. */
typedef struct place {
    bool is_candidate, is_heavy;
    bool is_below, is_above; /* Candidates alone lead to it from a heavy pattern, or from it to one. */
    bool follows_ours, follows_theirs;
    bool is_kept, feeds_ours;
} place;

static bool is_conversion(const ep_node *node) {
    return ep_is_among(node, (const char *const[]){"QuantizeLinear", "DequantizeLinear", NULL});
}

static place *place_of(const ep_graph *graph, place *all, int node) {
    return &all[graph->nodes[node].unit == NONE ? node : graph->nodes[node].unit];
}

/* That of the node which makes an input, or NULL if there is none or it is in the same pattern. */
static place *source_of(const ep_graph *graph, place *all, int node, int input) {
    const int value = graph->nodes[node].inputs[input],
              producer = value == NONE ? NONE : graph->values[value].producer;
    return producer == NONE || place_of(graph, all, producer) == place_of(graph, all, node)
               ? NULL
               : place_of(graph, all, producer);
}

static void find_paths(const ep_graph *graph, place *all) {
    for (int i = 0; i < graph->node_count; i++) {
        place *self = place_of(graph, all, i);
        for (int j = 0; self->is_candidate && j < graph->nodes[i].input_count; j++) {
            const place *source = source_of(graph, all, i, j);
            self->is_below |= source && source->is_below;
        }
    }
    for (int i = graph->node_count - 1; i >= 0; i--)
        for (int j = 0; place_of(graph, all, i)->is_above && j < graph->nodes[i].input_count; j++) {
            place *source = source_of(graph, all, i, j);
            if (source)
                source->is_above |= source->is_candidate;
        }
}

/* ONNX Runtime may fuse a node with the one that makes its floats, and may keep those in a layout of its own.
 */
static void look_back(const ep_graph *graph, place *all, int node) {
    place *self = place_of(graph, all, node);
    for (int j = 0; j < graph->nodes[node].input_count; j++) {
        const place *source = source_of(graph, all, node, j);
        const int value = graph->nodes[node].inputs[j];
        if (!source)
            continue;
        self->follows_ours |= source->is_kept;
        self->follows_theirs |=
            !source->is_kept && ep_is_float(graph->values[value].dtype) &&
            (source->is_candidate ? source->follows_theirs : !ep_producer(graph, value, "Gather"));
    }
}

/* Integers before the first heavy step stay out, as their sizes may change where the group's need not. */
static void choose(const ep_graph *graph, place *all) {
    for (int i = 0; i < graph->node_count; i++) {
        place *self = place_of(graph, all, i);
        const int result = ep_output(&graph->nodes[i], 0);
        const bool makes_floats = result != NONE && ep_is_float(graph->values[result].dtype);
        look_back(graph, all, i);
        const bool is_wanted =
            graph->reproducible
                ? self->follows_ours || makes_floats
                : !self->follows_theirs && (self->follows_ours || (self->is_above && makes_floats));
        self->is_kept = self->is_candidate && (is_wanted || (self->is_below && self->is_above));
    }
    for (int i = graph->node_count - 1; i >= 0 && !graph->reproducible; i--) {
        place *self = place_of(graph, all, i);
        self->is_kept &= self->is_below || self->feeds_ours;
        for (int j = 0; self->is_kept && j < graph->nodes[i].input_count; j++) {
            place *source = source_of(graph, all, i, j);
            if (source)
                source->feeds_ours = true;
        }
    }
}

bool ep_give_back_light_steps(ep_graph *graph, ep_steps *steps) {
    place *all = ep_allocate_passing(graph, (size_t)graph->node_count, sizeof *all);
    if (!all)
        return false;
    for (const ep_step *step = steps->at; step < steps->at + steps->count; step++)
        if (!step->is_light)
            all[step->unit] = (place){.is_heavy = true, .is_below = true, .is_above = true};
    for (int i = 0; i < graph->node_count; i++)
        place_of(graph, all, i)->is_candidate =
            graph->nodes[i].unit != NONE || is_conversion(&graph->nodes[i]);
    find_paths(graph, all);
    choose(graph, all);
    int kept = 0;
    for (int i = 0; i < steps->count; i++)
        if (all[steps->at[i].unit].is_kept)
            steps->at[kept++] = steps->at[i];
    steps->count = kept;
    for (ep_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        node->is_light = node->unit != NONE && !all[node->unit].is_heavy;
        node->unit = node->unit != NONE && all[node->unit].is_kept ? node->unit : NONE;
    }
    return true;
}

/* Whether a binding can run the step, if it knows the inputs. It never needs the elements of floats. */
static bool can_fold(const ep_graph *graph, const ep_step *step, const ep_values *values) {
    if (step->type ? !step->type->folds : !ep_is_copy(step))
        return false;
    for (int i = step->type == &ep_shape_reader; i < values->count; i++) {
        const uint32_t dtype = values->at[i] == NONE ? EP_BOOL : graph->values[values->at[i]].dtype;
        if (dtype != LW_INT64 && dtype != LW_INT32 && dtype != EP_BOOL)
            return false;
    }
    return true;
}

void ep_find_sizes(ep_graph *graph, const ep_steps *steps) {
    for (int i = steps->count - 1; i >= 0; i--) {
        const ep_step *step = &steps->at[i];
        const ep_values values = ep_list_values(step);
        const bool folds = can_fold(graph, step, &values);
        for (int j = 0; j < step->list_count; j++)
            graph->values[step->needed_lists[j]].is_list = graph->values[step->needed_lists[j]].is_sizes =
                true;
        for (int j = values.first_result; j < values.count; j++) {
            if (values.at[j] == NONE)
                continue;
            graph->values[values.at[j]].is_folded = folds && graph->values[values.at[j]].is_sizes;
            for (int k = step->type == &ep_shape_reader;
                 graph->values[values.at[j]].is_folded && k < values.first_result; k++)
                if (values.at[k] != NONE)
                    graph->values[values.at[k]].is_sizes = true;
        }
    }
}
