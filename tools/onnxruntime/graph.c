#include "graph.h"

#include <stdlib.h>
#include <string.h>

/* Past this, indices of values and steps could overflow. */
enum { MOST_EDGES = 1 << 26 };

struct ep_block {
    struct ep_block *next;
    max_align_t data[];
};

static void *allocate_in(ep_graph *graph, struct ep_block **list, size_t count, size_t size) {
    struct ep_block *block = NULL;
    if (size == 0 || count <= (SIZE_MAX - sizeof *block) / size)
        block = calloc(1, sizeof *block + count * size);
    if (!block) {
        graph->out_of_memory = true;
        return NULL;
    }
    block->next = *list;
    *list = block;
    return block->data;
}

static void free_blocks(struct ep_block **list) {
    while (*list) {
        struct ep_block *next = (*list)->next;
        free(*list);
        *list = next;
    }
}

void *ep_allocate(ep_graph *graph, size_t count, size_t size) {
    return allocate_in(graph, &graph->blocks, count, size);
}

void *ep_allocate_passing(ep_graph *graph, size_t count, size_t size) {
    return allocate_in(graph, &graph->passing_blocks, count, size);
}

void *ep_copy(ep_graph *graph, const void *data, size_t bytes) {
    void *copy = ep_allocate(graph, bytes, 1);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

void ep_close_graph(ep_graph *graph) {
    ort->ReleaseSessionOptions(graph->options);
    ort->ReleaseValue(graph->stand_in);
    graph->options = NULL;
    graph->stand_in = NULL;
    free_blocks(&graph->passing_blocks);
}

void ep_free_graph(ep_graph *graph) {
    ep_close_graph(graph);
    free_blocks(&graph->blocks);
}

/* The table's entry that holds 1 + the value of this name, or the empty one where it belongs. */
static int *entry_of(const ep_graph *graph, const char *name) {
    size_t at = 0;
    for (const char *c = name; *c; c++)
        at = at * 131 + (unsigned char)*c;
    for (;; at++) {
        int *entry = &graph->by_name[at & graph->by_name_mask];
        if (!*entry || strcmp(graph->values[*entry - 1].name, name) == 0)
            return entry;
    }
}

int ep_find_value(const ep_graph *graph, const char *name) {
    return *entry_of(graph, name) - 1;
}

int ep_add_value(ep_graph *graph, uint32_t dtype, ep_shape shape) {
    graph->values[graph->value_count] =
        (ep_value){.name = "", .dtype = dtype, .shape = shape, .producer = NONE, .reader = NONE};
    return graph->value_count++;
}

static OrtStatus *read_value(ep_graph *graph, const OrtValueInfo *handle, int *index) {
    const char *name = "";
    if (handle)
        EP_TRY(ort->GetValueInfoName(handle, &name));
    int *entry = entry_of(graph, name);
    *index = *entry - 1;
    if (*entry || !*name)
        return NULL;
    *index = ep_add_value(graph, LW_ABSENT, (ep_shape){.rank = NONE});
    *entry = *index + 1;
    ep_value *value = &graph->values[*index];
    value->handle = handle;
    value->name = name;
    EP_TRY(ort->ValueInfo_IsConstantInitializer(handle, &value->constant));

    const OrtTypeInfo *type = NULL;
    ONNXType kind = ONNX_TYPE_UNKNOWN;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    if (!ep_succeeds(ort->GetValueInfoTypeInfo(handle, &type)) || !type)
        return NULL;
    EP_TRY(ort->GetOnnxTypeFromTypeInfo(type, &kind));
    if (kind == ONNX_TYPE_TENSOR)
        EP_TRY(ort->CastTypeInfoToTensorInfo(type, &tensor));
    if (!tensor)
        return NULL;
    ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    EP_TRY(ort->GetTensorElementType(tensor, &element));
    value->nibbles = element == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4  ? EP_UNSIGNED_NIBBLES
                     : element == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 ? EP_SIGNED_NIBBLES
                                                                     : 0;
    return ep_read_type(tensor, &value->dtype, &value->shape);
}

static OrtStatus *read_header(const OrtNode *handle, ep_node *node) {
    const char *domain = NULL, *provider = NULL;
    size_t inputs = 0, captures = 0, outputs = 0;
    *node = (ep_node){.handle = handle, .unit = NONE};
    EP_TRY(ort->Node_GetName(handle, &node->name));
    EP_TRY(ort->Node_GetOperatorType(handle, &node->op));
    EP_TRY(ort->Node_GetDomain(handle, &domain));
    EP_TRY(ort->Node_GetEpName(handle, &provider));
    node->on_cpu = provider && strcmp(provider, "CPUExecutionProvider") == 0;
    node->is_ours = provider && strcmp(provider, EP_NAME) == 0;
    if ((*domain && strcmp(domain, "ai.onnx") != 0 && strcmp(domain, "com.microsoft") != 0) ||
        (provider && *provider && !node->on_cpu && !node->is_ours))
        node->op = "";
    EP_TRY(ort->Node_GetNumInputs(handle, &inputs));
    EP_TRY(ort->Node_GetNumImplicitInputs(handle, &captures));
    EP_TRY(ort->Node_GetNumOutputs(handle, &outputs));
    node->input_count = (int)(inputs + captures);
    node->output_count = (int)outputs;
    return NULL;
}

static OrtStatus *read_edges(ep_graph *graph, int index, const OrtValueInfo **handles, int *edges) {
    ep_node *node = &graph->nodes[index];
    size_t inputs = 0;
    EP_TRY(ort->Node_GetNumInputs(node->handle, &inputs));
    EP_TRY(ort->Node_GetInputs(node->handle, handles, inputs));
    EP_TRY(ort->Node_GetImplicitInputs(node->handle, handles + inputs, (size_t)node->input_count - inputs));
    EP_TRY(ort->Node_GetOutputs(node->handle, handles + node->input_count, (size_t)node->output_count));
    node->inputs = edges;
    node->outputs = edges + node->input_count;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        EP_TRY(read_value(graph, handles[i], &edges[i]));
        if (edges[i] == NONE)
            continue;
        ep_value *value = &graph->values[edges[i]];
        if (i >= node->input_count) {
            value->producer = index;
        } else {
            value->reader = index;
            value->readers++;
        }
    }
    return NULL;
}

static OrtStatus *read_headers(const OrtNode *const *handles, size_t count, ep_graph *graph) {
    graph->nodes = ep_allocate(graph, count, sizeof *graph->nodes);
    if (!graph->nodes)
        return ep_no_memory();
    for (size_t i = 0; i < count; i++) {
        ep_node *node = &graph->nodes[graph->node_count++];
        EP_TRY(read_header(handles[i], node));
        graph->edge_count += node->input_count + node->output_count;
        if (graph->edge_count > MOST_EDGES)
            return ep_fail(ORT_NOT_IMPLEMENTED, "the graph has more than %d edges", MOST_EDGES);
    }
    return NULL;
}

/* Leaves room for the values of this many more outputs. */
static OrtStatus *read_nodes(const OrtNode *const *nodes, size_t count, size_t outputs,
                             const ep_session *session, ep_graph *graph) {
    static uint8_t byte;
    graph->reproducible = session->reproducible;
    EP_TRY(ort->CloneSessionOptions(session->options, &graph->options));
    EP_TRY(ort->CreateTensorWithDataAsOrtValue(session->memory, &byte, 1, (int64_t[]){1}, 1,
                                               ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, &graph->stand_in));
    EP_TRY(read_headers(nodes, count, graph));
    const size_t named = (size_t)graph->edge_count + outputs;
    while (graph->by_name_mask < 2 * named)
        graph->by_name_mask = 2 * graph->by_name_mask + 1;
    graph->by_name = ep_allocate_passing(graph, graph->by_name_mask + 1, sizeof(int));
    graph->values =
        ep_allocate_passing(graph, 2 * named + 8 * (size_t)graph->node_count, sizeof *graph->values);
    int *edges = ep_allocate(graph, named, sizeof(int));
    const OrtValueInfo **handles =
        (const OrtValueInfo **)ep_allocate_passing(graph, named, sizeof(OrtValueInfo *));
    if (!graph->by_name || !graph->values || !edges || !handles)
        return ep_no_memory();

    for (int i = 0; i < graph->node_count; i++) {
        EP_TRY(read_edges(graph, i, handles, edges));
        edges += graph->nodes[i].input_count + graph->nodes[i].output_count;
    }
    return NULL;
}

OrtStatus *ep_read_graph(const OrtGraph *source, const ep_session *session, ep_graph *graph) {
    size_t count = 0, output_count = 0;
    *graph = (ep_graph){0};
    EP_TRY(ort->Graph_GetNumNodes(source, &count));
    EP_TRY(ort->Graph_GetNumOutputs(source, &output_count));
    const OrtNode **nodes = (const OrtNode **)ep_allocate(graph, count, sizeof(OrtNode *));
    const OrtValueInfo **outputs =
        (const OrtValueInfo **)ep_allocate(graph, output_count, sizeof(OrtValueInfo *));
    if (!nodes || !outputs)
        return ep_no_memory();
    EP_TRY(ort->Graph_GetNodes(source, nodes, count));
    EP_TRY(ort->Graph_GetOutputs(source, outputs, output_count));
    EP_TRY(read_nodes(nodes, count, output_count, session, graph));
    for (size_t i = 0; i < output_count; i++) {
        int value = NONE;
        EP_TRY(read_value(graph, outputs[i], &value));
        if (value != NONE)
            graph->values[value].is_output = true;
    }
    return NULL;
}

OrtStatus *ep_read_part(const OrtNode *const *nodes, size_t count, const ep_session *session,
                        ep_graph *graph) {
    *graph = (ep_graph){0};
    EP_TRY(read_nodes(nodes, count, 0, session, graph));
    graph->values[ep_output(&graph->nodes[count - 1], 0)].is_output = true;
    return NULL;
}

/* The graph still shows the old data of an initializer that the options replace, and no call lists those. But
 * options refuse a second initializer of one name. */
static bool is_replaced(const ep_graph *graph, const char *name) {
    return !ep_succeeds(ort->AddInitializer(graph->options, name, graph->stand_in));
}

size_t ep_stored_bytes(const ep_value *constant) {
    const size_t count = (size_t)ep_element_count(&constant->shape);
    return constant->nibbles ? (count + 1) / 2 : count * ep_dtype_bytes(constant->dtype);
}

/* ONNX Runtime cannot read external data for a subgraph if the initializer belongs to an outer graph. */
static const void *read_initializer(const ep_value *value) {
    static const max_align_t nothing;
    const OrtValue *tensor = NULL;
    const void *data = NULL;
    size_t bytes = 0;
    if (!ep_succeeds(ort->ValueInfo_GetInitializerValue(value->handle, &tensor)) || !tensor ||
        !ep_succeeds(ort->GetTensorSizeInBytes(tensor, &bytes)) || bytes != ep_stored_bytes(value) ||
        !ep_succeeds(ort->GetTensorData(tensor, &data)))
        return NULL;
    return bytes ? data : &nothing;
}

const void *ep_constant(ep_graph *graph, int index) {
    if (index == NONE || !graph->values[index].constant ||
        (graph->values[index].dtype == LW_ABSENT && !graph->values[index].nibbles))
        return NULL;
    ep_value *value = &graph->values[index];
    if (!value->data) {
        value->data = is_replaced(graph, value->name) ? NULL : read_initializer(value);
        value->constant = value->data != NULL;
        value->withheld = !value->constant;
    }
    return value->data;
}

int ep_input(const ep_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NONE;
}

int ep_output(const ep_node *node, int index) {
    return index < node->output_count ? node->outputs[index] : NONE;
}

bool ep_is_among(const ep_node *node, const char *const *ops) {
    while (*ops && strcmp(*ops, node->op) != 0)
        ops++;
    return *ops != NULL;
}

static ep_node *node_if(const ep_graph *graph, int index, const char *op) {
    return index != NONE && strcmp(graph->nodes[index].op, op) == 0 ? &graph->nodes[index] : NULL;
}

ep_node *ep_producer(const ep_graph *graph, int value, const char *op) {
    return value == NONE ? NULL : node_if(graph, graph->values[value].producer, op);
}

ep_node *ep_only_reader(const ep_graph *graph, int value, const char *op) {
    if (value == NONE || graph->values[value].readers != 1 || graph->values[value].is_output)
        return NULL;
    return node_if(graph, graph->values[value].reader, op);
}
