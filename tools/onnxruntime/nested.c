#include "nested.h"

#include "protobuf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The numbers of fields and of types in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_F = 2,
    ATTRIBUTE_I = 3,
    ATTRIBUTE_S = 4,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_STRINGS = 9,
    ATTRIBUTE_TYPE = 20
};
enum { TYPE_FLOAT = 1, TYPE_INT = 2, TYPE_STRING = 3, TYPE_FLOATS = 6, TYPE_STRINGS = 8 };
enum { TENSOR_SIZES = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_DATA = 9 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TENSOR_ELEMENT_TYPE = 1 };

/* Each such node has a pool of its own, since ONNX Runtime lends the session's pool to no other. */
enum { MOST_THREADS = 4 };

enum { MOST_ENDS = 16, MOST_ATTRIBUTES = 16 };

/* The node's inputs that are shifted, and the count of all. */
enum { WEIGHTS = 1, RECURRENCE = 2, WEIGHTS_ZERO_POINT = 9, RECURRENCE_ZERO_POINT = 11, INPUTS };

/* Lanewise's tiers above avx2 need VNNI, with which ONNX Runtime is exact too. */
static bool cpu_may_saturate(void) {
#if defined(__x86_64__) || defined(__i386__)
    lw_machine machine;
    return lw_query_machine(NULL, &machine, NULL) != LW_OK ||
           (strcmp(machine.tier, "avxvnni") != 0 && strcmp(machine.tier, "avx512") != 0);
#else
    return false;
#endif
}

/* The kernels add two products in an int16, which holds 2 × 255 × 64. */
static bool weights_may_saturate(ep_graph *graph, int value) {
    if (value == NONE || graph->values[value].dtype != LW_INT8)
        return false;
    const int8_t *weights = ep_constant(graph, value);
    const int64_t count = ep_element_count(&graph->values[value].shape);
    for (int64_t i = 0; weights && i < count; i++)
        if (abs(weights[i]) > 64)
            return true;
    return !weights;
}

bool ep_needs_nesting(ep_graph *graph, const ep_node *node) {
    if (strcmp(node->op, "DynamicQuantizeLSTM") != 0 || !cpu_may_saturate() ||
        !(weights_may_saturate(graph, ep_input(node, WEIGHTS)) ||
          weights_may_saturate(graph, ep_input(node, RECURRENCE))))
        return false;
    for (int i = 0; i < node->input_count; i++)
        ep_constant(graph, node->inputs[i]); /* Finds those that are withheld. */
    return true;
}

/* Values are named by their indices, so that the names of added ones cannot collide with the model's. */
typedef struct label {
    char text[24];
} label;

static label label_of(const char *stem, int value) {
    label made = {""};
    if (value != NONE)
        (void)snprintf(made.text, sizeof made.text, "%s%d", stem, value);
    return made;
}

static void put_attribute(ep_message *model, const char *name, OrtOpAttrType type, const void *data,
                          size_t bytes) {
    const char *text = data;
    const size_t start = ep_begin_field(model, NODE_ATTRIBUTE);
    ep_put_text(model, ATTRIBUTE_NAME, name);
    if (type == ORT_OP_ATTR_INT) {
        ep_put_integer(model, ATTRIBUTE_TYPE, TYPE_INT);
        ep_put_integer(model, ATTRIBUTE_I, *(const int64_t *)data);
    } else if (type == ORT_OP_ATTR_STRING) {
        ep_put_integer(model, ATTRIBUTE_TYPE, TYPE_STRING);
        ep_put_text(model, ATTRIBUTE_S, text);
    } else if (type == ORT_OP_ATTR_STRINGS) {
        ep_put_integer(model, ATTRIBUTE_TYPE, TYPE_STRINGS);
        for (size_t at = 0; at < bytes; at += strlen(text + at) + 1)
            ep_put_text(model, ATTRIBUTE_STRINGS, text + at);
    } else {
        ep_put_integer(model, ATTRIBUTE_TYPE, type == ORT_OP_ATTR_FLOAT ? TYPE_FLOAT : TYPE_FLOATS);
        for (size_t at = 0; at < bytes; at += sizeof(float))
            ep_put_float(model, type == ORT_OP_ATTR_FLOAT ? ATTRIBUTE_F : ATTRIBUTE_FLOATS, text + at);
    }
    ep_end_field(model, start);
}

static OrtStatus *copy_attributes(ep_message *model, const ep_node *node) {
    const OrtOpAttr *attributes[MOST_ATTRIBUTES];
    size_t count = 0;
    EP_TRY(ort->Node_GetNumAttributes(node->handle, &count));
    EP_TRY(ort->Node_GetAttributes(node->handle, attributes, MOST_ATTRIBUTES));
    for (size_t i = 0; i < count; i++) {
        int64_t data[64] = {0};
        const char *name = NULL;
        OrtOpAttrType type = ORT_OP_ATTR_INT;
        size_t bytes = 0;
        EP_TRY(ort->OpAttr_GetName(attributes[i], &name));
        EP_TRY(ort->OpAttr_GetType(attributes[i], &type));
        EP_TRY(ort->ReadOpAttr(attributes[i], type, data, sizeof data - 1, &bytes));
        put_attribute(model, name, type, data, bytes);
    }
    return NULL;
}

static void put_initializer(ep_message *model, const char *name, const ep_value *value) {
    const size_t start = ep_begin_field(model, GRAPH_INITIALIZER);
    for (int i = 0; i < value->shape.rank; i++)
        ep_put_integer(model, TENSOR_SIZES, value->shape.sizes[i]);
    ep_put_integer(model, TENSOR_TYPE, ep_onnx_type(value->dtype));
    ep_put_text(model, TENSOR_NAME, name);
    ep_put_bytes(model, TENSOR_DATA, value->data,
                 (size_t)ep_element_count(&value->shape) * ep_dtype_bytes(value->dtype));
    ep_end_field(model, start);
}

static void put_end(ep_message *model, int field, const char *name, uint32_t dtype) {
    const size_t start = ep_begin_field(model, field);
    ep_put_text(model, VALUE_NAME, name);
    const size_t type = ep_begin_field(model, VALUE_TYPE), tensor = ep_begin_field(model, TYPE_TENSOR);
    ep_put_integer(model, TENSOR_ELEMENT_TYPE, ep_onnx_type(dtype));
    ep_end_field(model, tensor);
    ep_end_field(model, type);
    ep_end_field(model, start);
}

static size_t begin_node(ep_message *model, const char *op, const char *input, const char *output) {
    const size_t start = ep_begin_field(model, GRAPH_NODE);
    ep_put_text(model, NODE_OP, op);
    ep_put_text(model, NODE_INPUT, input);
    ep_put_text(model, NODE_OUTPUT, output);
    return start;
}

/* Returns the name of a node's input plus 128, as uint8. ONNX Runtime folds this if the input is a constant.
 */
static label put_shift(ep_message *model, int input, int value) {
    const label bytes = label_of("bytes", input), shifted = label_of("shifted", input);
    const int64_t uint8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    if (value == NONE)
        return (label){"half"};
    size_t start = begin_node(model, "Cast", label_of("v", value).text, bytes.text);
    put_attribute(model, "to", ORT_OP_ATTR_INT, &uint8, sizeof uint8);
    ep_end_field(model, start);
    start = begin_node(model, "BitwiseXor", bytes.text, shifted.text);
    ep_put_text(model, NODE_INPUT, "half");
    ep_end_field(model, start);
    return shifted;
}

static OrtStatus *put_nodes(ep_message *model, const ep_node *node) {
    label inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
        const bool shifts =
            i == WEIGHTS || i == RECURRENCE || i == WEIGHTS_ZERO_POINT || i == RECURRENCE_ZERO_POINT;
        inputs[i] = shifts ? put_shift(model, i, ep_input(node, i)) : label_of("v", ep_input(node, i));
    }
    const size_t start = ep_begin_field(model, GRAPH_NODE);
    ep_put_text(model, NODE_OP, node->op);
    ep_put_text(model, NODE_DOMAIN, "com.microsoft");
    ep_put_text(model, NODE_NAME, node->name);
    for (int i = 0; i < INPUTS; i++)
        ep_put_text(model, NODE_INPUT, inputs[i].text);
    for (int i = 0; i < node->output_count; i++)
        ep_put_text(model, NODE_OUTPUT, label_of("v", node->outputs[i]).text);
    EP_TRY(copy_attributes(model, node));
    ep_end_field(model, start);
    return NULL;
}

static void put_opset(ep_message *model, const char *domain, int version) {
    const size_t start = ep_begin_field(model, MODEL_OPSET);
    ep_put_text(model, OPSET_DOMAIN, domain);
    ep_put_integer(model, OPSET_VERSION, version);
    ep_end_field(model, start);
}

static OrtStatus *put_model(ep_message *model, ep_graph *graph) {
    const ep_node *node = graph->nodes;
    if (node->input_count + node->output_count > MOST_ENDS)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the node has too many inputs and outputs", node->name);
    ep_put_integer(model, MODEL_IR_VERSION, 8);
    put_opset(model, "", 18);
    put_opset(model, "com.microsoft", 1);
    const size_t start = ep_begin_field(model, MODEL_GRAPH);
    ep_put_text(model, GRAPH_NAME, "nested");
    put_initializer(model, "half", &(ep_value){.dtype = LW_UINT8, .data = &(uint8_t){128}});
    for (int i = 0; i < graph->value_count; i++) {
        const ep_value *value = &graph->values[i];
        if (ep_constant(graph, i))
            put_initializer(model, label_of("v", i).text, value);
        else
            put_end(model, value->producer == NONE ? GRAPH_INPUT : GRAPH_OUTPUT, label_of("v", i).text,
                    value->dtype);
    }
    EP_TRY(put_nodes(model, node));
    ep_end_field(model, start);
    return model->failed ? ep_no_memory() : NULL;
}

/* CreateEnv gives the process's one environment, which outlives the outer session and so this one. */
static OrtStatus *open_session(const ep_message *model, OrtSessionOptions *options, uint32_t threads,
                               OrtSession **session) {
    OrtEnv *environment = NULL;
    EP_TRY(ort->SetIntraOpNumThreads(options, threads < MOST_THREADS ? (int)threads : MOST_THREADS));
    EP_TRY(ort->AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
    EP_TRY(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, EP_NAME, &environment));
    OrtStatus *status = ort->CreateSessionFromArray(environment, model->data, model->bytes, options, session);
    ort->ReleaseEnv(environment);
    return status;
}

OrtStatus *ep_create_nested(ep_graph *graph, uint32_t threads, OrtSession **session) {
    ep_message model = {0};
    OrtSessionOptions *options = NULL;
    OrtStatus *status = put_model(&model, graph);
    if (!status)
        status = ort->CreateSessionOptions(&options);
    if (!status)
        status = open_session(&model, options, threads, session);
    ort->ReleaseSessionOptions(options);
    free(model.data);
    return status;
}

static OrtStatus *copy_output(const OrtValue *from, OrtKernelContext *kernel, size_t index) {
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    const int64_t *sizes = NULL;
    const void *data = NULL;
    size_t rank = 0, bytes = 0;
    OrtValue *output = NULL;
    void *to = NULL;
    EP_TRY(ort->GetTensorElementTypeAndShapeDataReference(from, &type, &sizes, &rank));
    EP_TRY(ort->GetTensorSizeInBytes(from, &bytes));
    EP_TRY(ort->GetTensorData(from, &data));
    EP_TRY(ort->KernelContext_GetOutput(kernel, index, sizes, rank, &output));
    EP_TRY(ort->GetTensorMutableData(output, &to));
    if (bytes)
        memcpy(to, data, bytes);
    return NULL;
}

OrtStatus *ep_run_nested(const ep_graph *graph, OrtSession *session, const int *ends, size_t inputs,
                         size_t outputs, OrtKernelContext *kernel) {
    label labels[MOST_ENDS];
    const char *names[MOST_ENDS];
    const OrtValue *given[MOST_ENDS];
    OrtValue *results[MOST_ENDS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < inputs + outputs; i++) {
        if (graph->values[ends[i]].constant)
            continue;
        if (i < inputs)
            EP_TRY(ort->KernelContext_GetInput(kernel, i, &given[count]));
        labels[count] = label_of("v", ends[i]);
        names[count] = labels[count].text;
        count++;
    }
    const size_t fed = count - outputs;
    OrtStatus *status =
        outputs ? ort->Run(session, NULL, names, given, fed, names + fed, outputs, results) : NULL;
    for (size_t i = 0; i < outputs; i++) {
        if (!status)
            status = copy_output(results[i], kernel, i);
        ort->ReleaseValue(results[i]);
    }
    return status;
}
