/* What is done once for a group: matching, the choice of layouts, and copying constants. */
#include "group.h"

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

bool ep_is_internal(const ep_group *group, int value) {
    const ep_value *found = &group->graph.values[value];
    return !found->constant && !found->is_input && !found->is_output;
}

static void prefer_channels_last(ep_group *group, int value) {
    group->graph.values[value].channels_last = ep_is_internal(group, value);
}

/* Channels go last around convolutions and pools, and stay so through whatever works element by element. */
static void choose_layouts(ep_group *group) {
    const ep_value *values = group->graph.values;
    const ep_step *first = group->steps.at, *end = first + group->steps.count;
    for (const ep_step *step = first; step < end; step++)
        if (step->window.first_axis == 2) {
            prefer_channels_last(group, step->a.value);
            prefer_channels_last(group, step->y.value);
        }
    for (const ep_step *step = first; step < end; step++)
        if (step->kind != EP_GEMM && !step->window.first_axis &&
            (values[step->a.value].channels_last ||
             (step->b.value != NONE && values[step->b.value].channels_last)))
            prefer_channels_last(group, step->y.value);
}

/* ONNX Runtime frees the constants, so those that runs still read are copied. */
static OrtStatus *keep_constants(ep_group *group) {
    ep_graph *graph = &group->graph;
    bool *read = ep_allocate(graph, (size_t)graph->value_count, sizeof(bool));
    if (!read)
        return ep_no_memory();
    for (const ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        read[step->a.value] = true;
        if (step->b.value != NONE && !ep_packs_weights(graph, step))
            read[step->b.value] = true;
        if (step->bias != NONE)
            read[step->bias] = true;
    }
    for (int i = 0; i < graph->value_count; i++) {
        ep_value *value = &graph->values[i];
        const void *data = read[i] ? ep_constant(graph, i) : NULL;
        if (data)
            value->data =
                ep_copy(graph, data, (size_t)ep_element_count(&value->shape) * lw_dtype_bytes(value->dtype));
    }
    return graph->out_of_memory ? ep_no_memory() : NULL;
}

static OrtStatus *fill_group(ep_group *group, const OrtGraph *source, const OrtNode *node) {
    ep_graph *graph = &group->graph;
    EP_TRY(ep_read_graph(source, graph));
    EP_TRY(find_ends(group, node));
    EP_TRY(ep_match_graph(graph, false, &group->steps));
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].unit == NONE)
            return ep_fail(ORT_EP_FAIL, "%s (%s) was claimed, but matches nothing in its group",
                           graph->nodes[i].name, graph->nodes[i].op);
    choose_layouts(group);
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

OrtStatus *ep_compile(const OrtGraph *graph, const OrtNode *node, uint32_t threads,
                      const OrtMemoryInfo *memory, ep_group **result) {
    ep_group *group = calloc(1, sizeof *group);
    if (!group || pthread_mutex_init(&group->lock, NULL) != 0) {
        free(group);
        return ep_no_memory();
    }
    group->compute = (OrtNodeComputeInfo){EP_API_VERSION, create_state, compute, release_state};
    group->threads = threads;
    group->memory = memory;
    OrtStatus *status = fill_group(group, graph, node);
    if (status)
        ep_free_group(group);
    else
        *result = group;
    return status;
}

void ep_free_group(ep_group *group) {
    if (!group)
        return;
    for (int i = 0; i < EP_KEPT_PLANS; i++)
        free(group->plans[i]);
    pthread_mutex_destroy(&group->lock);
    free(group->packed);
    ep_free_graph(&group->graph);
    free(group);
}
