/* What is done once for a group: matching, the choice of layouts, and copying constants. */
#include "elementwise.h"
#include "group.h"
#include "nested.h"
#include "originals.h"

#include <stdlib.h>

static OrtStatus *find_ends(ep_group *group, const OrtNode *node) {
    ep_graph *graph = &group->graph;
    EP_TRY(ort->Node_GetNumInputs(node, &group->input_count));
    EP_TRY(ort->Node_GetNumOutputs(node, &group->output_count));
    const size_t count = group->input_count + group->output_count;
    const OrtValueInfo **handles = (const OrtValueInfo **)ep_allocate(graph, count, sizeof(OrtValueInfo *));
    group->inputs = ep_allocate(graph, count, sizeof(int));
    if (!handles || !group->inputs)
        return ep_no_memory();
    group->outputs = group->inputs + group->input_count;
    EP_TRY(ort->Node_GetInputs(node, handles, group->input_count));
    EP_TRY(ort->Node_GetOutputs(node, handles + group->input_count, group->output_count));
    for (size_t i = 0; i < count; i++) {
        const char *name = NULL;
        EP_TRY(ort->GetValueInfoName(handles[i], &name));
        group->inputs[i] = ep_find_value(graph, name);
        if (group->inputs[i] == NONE)
            return ep_fail(ORT_EP_FAIL, "no node of the group has the value %s", name);
        graph->values[group->inputs[i]].is_input = i < group->input_count;
    }
    return NULL;
}

/* An input that a DequantizeLinear node passes on stands for that node's own. An absent one is a constant. */
static OrtStatus *find_pattern_ends(ep_group *group, const ep_node *head) {
    ep_graph *graph = &group->graph;
    group->in_floats = graph->node_count > 1;
    group->input_count = (size_t)head->input_count;
    group->output_count = 1;
    group->inputs = ep_allocate(graph, group->input_count + 1, sizeof(int));
    if (!group->inputs)
        return ep_no_memory();
    group->outputs = group->inputs + group->input_count;
    *group->outputs = ep_output(&graph->nodes[graph->node_count - 1], 0);
    for (int i = 0; i < head->input_count; i++) {
        const ep_node *before = ep_producer(graph, head->inputs[i], "DequantizeLinear");
        int value = before ? ep_input(before, 0) : head->inputs[i];
        if (value == NONE) {
            value = ep_add_value(graph, LW_ABSENT, (ep_shape){0});
            graph->values[value].constant = true;
        }
        graph->values[value].is_input = true;
        group->inputs[i] = value;
    }
    return NULL;
}

bool ep_is_internal(const ep_group *group, int value) {
    const ep_value *found = &group->graph.values[value];
    return !found->constant && !found->is_input && !found->is_output && !found->is_folded;
}

static OrtStatus *keep_constant(ep_group *group, int index) {
    ep_graph *graph = &group->graph;
    ep_value *value = &graph->values[index];
    if (value->withheld && !value->is_input)
        return ep_fail(ORT_EP_FAIL, "the initializer %s cannot be read", value->name);
    if (!value->constant || group->constants[index])
        return NULL;
    group->constants[index] =
        ep_copy(graph, value->data, (size_t)ep_element_count(&value->shape) * ep_dtype_bytes(value->dtype));
    if (graph->out_of_memory)
        return ep_no_memory();
    ep_release_original(group->session, value, 1);
    value->data = group->constants[index];
    return NULL;
}

/* ONNX Runtime frees the constants, so those that runs may still read are copied. */
static OrtStatus *keep_constants(ep_group *group) {
    group->constants = (void **)ep_allocate(&group->graph, (size_t)group->graph.value_count, sizeof(void *));
    if (!group->constants)
        return ep_no_memory();
    for (const ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        const ep_value *all = group->graph.values;
        const bool only_packed = step->kind != EP_TYPED && step->packs && all[step->b.value].constant &&
                                 !ep_is_deep(step, &all[step->b.value].shape);
        const uint32_t unread = only_packed ? 1U << EP_ENTRY_B : step->unread;
        const ep_values values = ep_list_values(step);
        for (int i = 0; i < values.count; i++)
            if (values.at[i] != NONE && !(unread >> i & 1 && all[values.at[i]].constant))
                EP_TRY(keep_constant(group, values.at[i]));
    }
    for (int i = 0; i < group->graph.value_count; i++) {
        const ep_value *value = &group->graph.values[i];
        if (value->is_list)
            EP_TRY(keep_constant(group, i));
        if (value->is_sizes && !value->constant && !value->is_input && !value->is_folded)
            return ep_fail(ORT_EP_FAIL, "%s decides a shape, but depends on data in its own group",
                           value->name);
    }
    return NULL;
}

/* The inputs and outputs come first, and the others follow in the order of their values. */
static OrtStatus *number_buffers(ep_group *group) {
    const uint32_t ends = (uint32_t)(group->input_count + group->output_count);
    const ep_graph *graph = &group->graph;
    group->buffers = ep_allocate(&group->graph, (size_t)graph->value_count, sizeof *group->buffers);
    if (!group->buffers)
        return ep_no_memory();
    for (int i = 0; i < graph->value_count; i++)
        group->buffers[i] =
            graph->values[i].constant || graph->values[i].is_folded ? LW_NO_INDEX : ends + (uint32_t)i;
    for (uint32_t i = 0; i < ends; i++)
        if (!graph->values[group->inputs[i]].constant)
            group->buffers[group->inputs[i]] = i;
    return NULL;
}

/* An input is loose if every step that reads it allows that. */
static void find_loose_values(ep_group *group) {
    const ep_step *const end = group->steps.at + group->steps.count;
    for (const ep_step *step = group->steps.at; step < end; step++)
        for (int i = 0; i < step->values.count; i++)
            if (step->loose >> i & 1 && ep_has_entry(step, i)) {
                ep_value *value = &group->graph.values[step->values.at[i]];
                value->is_loose = i >= step->values.first_result ||
                                  (value->is_input && !value->constant && !value->is_sizes);
            }
    for (const ep_step *step = group->steps.at; step < end; step++) {
        const ep_values values = ep_list_values(step);
        for (int i = 0; i < values.count; i++)
            if (values.at[i] != NONE && !(step->loose >> i & 1))
                group->graph.values[values.at[i]].is_loose = false;
    }
}

/* A pattern's inner values, and constants, cost a binding no time. */
static OrtStatus *list_variables(ep_group *group) {
    ep_graph *graph = &group->graph;
    bool *is_touched = ep_allocate_passing(graph, (size_t)graph->value_count, sizeof *is_touched);
    group->variables = ep_allocate(graph, (size_t)graph->value_count, sizeof *group->variables);
    if (!is_touched || !group->variables)
        return ep_no_memory();
    for (ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        step->values = ep_list_values(step);
        for (int i = 0; i < step->values.count; i++)
            if (ep_has_entry(step, i))
                is_touched[step->values.at[i]] = true;
    }
    for (int i = 0; i < graph->value_count; i++)
        if ((is_touched[i] || graph->values[i].is_input) && !graph->values[i].constant)
            group->variables[group->variable_count++] = i;
    return NULL;
}

static OrtStatus *nest(ep_group *group) {
    EP_TRY(ep_create_nested(&group->graph, group->session->threads, &group->nested));
    for (int i = 0; i < group->graph.value_count; i++)
        ep_release_original(group->session, &group->graph.values[i], 1);
    return NULL;
}

static OrtStatus *fill_group(ep_group *group) {
    ep_graph *graph = &group->graph;
    if (graph->node_count == 1 && ep_needs_nesting(graph, graph->nodes))
        return nest(group);
    EP_TRY(ep_match_graph(graph, false, &group->steps));
    if (graph->node_count == 1 && graph->nodes->unit == NONE)
        return ep_refuse_product(
            graph->nodes,
            "it has a type or an attribute that ONNX does not allow, or a size past Lanewise's limits");
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].unit == NONE)
            return ep_fail(ORT_EP_FAIL, "%s (%s) was claimed, but matches nothing in its group",
                           graph->nodes[i].name, graph->nodes[i].op);
    EP_TRY(ep_join_chains(graph, &group->steps));
    EP_TRY(ep_rewrite(group));
    EP_TRY(number_buffers(group));
    find_loose_values(group);
    EP_TRY(list_variables(group));
    return keep_constants(group);
}

static OrtStatus *create_state(OrtNodeComputeInfo *group, OrtNodeComputeContext *context, void **state) {
    (void)context;
    *state = group;
    return NULL;
}

static OrtStatus *compute(OrtNodeComputeInfo *group, void *state, OrtKernelContext *kernel) {
    (void)group;
    return ep_run(state, kernel);
}

static void release_state(OrtNodeComputeInfo *group, void *state) {
    (void)group;
    (void)state;
}

static ep_group *new_group(const ep_session *session) {
    ep_group *group = calloc(1, sizeof *group);
    if (!group || pthread_mutex_init(&group->lock, NULL) != 0) {
        free(group);
        return NULL;
    }
    group->compute = (OrtNodeComputeInfo){EP_API_VERSION, create_state, compute, release_state};
    group->session = session;
    return group;
}

/* Matching has room for far more values and steps than it makes. */
static OrtStatus *keep_values_and_steps(ep_group *group) {
    ep_graph *graph = &group->graph;
    graph->values = ep_copy(graph, graph->values, (size_t)graph->value_count * sizeof *graph->values);
    group->steps.at = ep_copy(graph, group->steps.at, (size_t)group->steps.count * sizeof *group->steps.at);
    return graph->out_of_memory ? ep_no_memory() : NULL;
}

/* `status` is that of reading the group's graph and ends. */
static OrtStatus *finish_group(ep_group *group, OrtStatus *status, ep_group **result) {
    if (!status)
        status = fill_group(group);
    if (!status)
        status = keep_values_and_steps(group);
    ep_close_graph(&group->graph);
    if (status)
        ep_free_group(group);
    else
        *result = group;
    return status;
}

OrtStatus *ep_compile(const OrtGraph *graph, const OrtNode *node, const ep_session *session,
                      ep_group **result) {
    ep_group *group = new_group(session);
    if (!group)
        return ep_no_memory();
    OrtStatus *status = ep_read_graph(graph, session, &group->graph);
    return finish_group(group, status ? status : find_ends(group, node), result);
}

OrtStatus *ep_compile_pattern(const OrtNode *const *nodes, size_t count, int head, const ep_session *session,
                              ep_group **result) {
    ep_group *group = new_group(session);
    if (!group)
        return ep_no_memory();
    OrtStatus *status = ep_read_part(nodes, count, session, &group->graph);
    return finish_group(group, status ? status : find_pattern_ends(group, &group->graph.nodes[head]), result);
}

void ep_free_group(ep_group *group) {
    if (!group)
        return;
    for (int i = 0; i < EP_KEPT_BINDINGS; i++)
        ep_release_binding(group->bindings[i]);
    ep_release_binding(group->passing);
    pthread_mutex_destroy(&group->lock);
    ort->ReleaseSession(group->nested);
    free(group->packed);
    free(group->packed_late);
    ep_free_graph(&group->graph);
    free(group);
}
