/* A provider cannot switch off ONNX Runtime's constant folding, and the graph that it gets does not tell what
 * was folded. The model's file does: a node is safe from folding if it depends on an input's values. */
#include "model_file.h"
#include "reproducible.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define DISABLED_KEY "optimization.disable_specified_optimizers"
#define FOLDING "ConstantFolding"
#define REFUSAL(cause)                                                                                       \
    "the session cannot be reproducible: " cause ". Set the session's entry " DISABLED_KEY " to " FOLDING

/* From onnx.proto. */
enum { MODEL_FUNCTION = 25, GRAPH_NODE = 1, GRAPH_INPUT = 11, VALUE_NAME = 1 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OPERATOR = 4 };

typedef struct walk {
    ep_reader from;
    const ep_graph *graph;
    void *varying; /* A tree of the names of the values that depend on an input's. */
} walk;

static int compare(const void *first, const void *second) {
    return strcmp(first, second);
}

static OrtStatus *add_varying(walk *self, const char *name) {
    if (!*name || tfind(name, &self->varying, compare))
        return NULL;
    char *copy = strdup(name);
    if (copy && tsearch(copy, &self->varying, compare))
        return NULL;
    free(copy);
    return ep_no_memory();
}

/* Reads the next text of this field number in the message. Start with `at->end` at the message's start. */
static bool next_name(walk *self, uint64_t end, uint64_t number, ep_field *at, char name[EP_NAME_BYTES]) {
    while (ep_next_field(&self->from, end, at))
        if (at->number == number) {
            ep_read_name(&self->from, at, name);
            return true;
        }
    return false;
}

static OrtStatus *read_input(walk *self, uint64_t start, uint64_t end) {
    char name[EP_NAME_BYTES] = "";
    next_name(self, end, VALUE_NAME, &(ep_field){.end = start}, name);
    /* Old models list their initializers among the inputs. */
    const int value = ep_find_value(self->graph, name);
    return value == NONE || self->graph->values[value].constant ? NULL : add_varying(self, name);
}

static OrtStatus *read_node(walk *self, uint64_t start, uint64_t end) {
    char op[EP_NAME_BYTES] = "", name[EP_NAME_BYTES] = "";
    bool varies = false, remains = false;
    next_name(self, end, NODE_OPERATOR, &(ep_field){.end = start}, op);
    if (!strcmp(op, "If") || !strcmp(op, "Loop") || !strcmp(op, "Scan"))
        return ep_fail(ORT_NOT_IMPLEMENTED, REFUSAL("ONNX Runtime may have folded the nodes inside an %s"),
                       op);
    for (ep_field at = {.end = start}; next_name(self, end, NODE_INPUT, &at, name);)
        varies |= tfind(name, &self->varying, compare) != NULL;
    varies &= strcmp(op, "Shape") != 0 && strcmp(op, "Size") != 0;
    for (ep_field at = {.end = start}; next_name(self, end, NODE_OUTPUT, &at, name);) {
        const int value = ep_find_value(self->graph, name);
        remains |= value != NONE && self->graph->values[value].producer != NONE;
        if (varies)
            EP_TRY(add_varying(self, name));
    }
    /* ONNX Runtime copies a DequantizeLinear node for each reader, under other names, and it is exact. */
    if (varies || remains || ep_is_exact(op, false) || !strcmp(op, "DequantizeLinear"))
        return NULL;
    next_name(self, end, NODE_NAME, &(ep_field){.end = start}, name);
    return ep_fail(ORT_NOT_IMPLEMENTED,
                   REFUSAL("ONNX Runtime has folded the %s node \"%s\", and its bits may depend on the CPU"),
                   op, name);
}

static OrtStatus *read_items(walk *self, uint64_t start, uint64_t end, uint64_t number,
                             OrtStatus *(*read)(walk *, uint64_t start, uint64_t end)) {
    for (ep_field item = {.end = start}; ep_next_field(&self->from, end, &item);)
        if (item.number == number)
            EP_TRY(read(self, self->from.at, item.end));
    return NULL;
}

static OrtStatus *read_model(walk *self) {
    bool has_graph = false;
    for (ep_field part = {0}; ep_next_field(&self->from, self->from.size, &part);) {
        const uint64_t start = self->from.at;
        if (part.number == MODEL_FUNCTION)
            return ep_fail(ORT_NOT_IMPLEMENTED,
                           REFUSAL("ONNX Runtime may have folded the nodes of a function"));
        if (part.number != EP_MODEL_GRAPH)
            continue;
        has_graph = true;
        EP_TRY(read_items(self, start, part.end, GRAPH_INPUT, read_input));
        EP_TRY(read_items(self, start, part.end, GRAPH_NODE, read_node));
    }
    return has_graph ? NULL
                     : ep_fail(ORT_NOT_IMPLEMENTED, REFUSAL("the model's file is not in ONNX's format"));
}

static bool is_folding_off(const OrtSessionOptions *options) {
    char list[EP_NAME_BYTES] = "", *rest = list;
    size_t bytes = sizeof list;
    if (!ep_succeeds(ort->GetSessionConfigEntry(options, DISABLED_KEY, list, &bytes)))
        return false;
    while (rest)
        if (strcmp(strsep(&rest, ";"), FOLDING) == 0)
            return true;
    return false;
}

OrtStatus *ep_check_folding(const OrtGraph *source, const ep_graph *graph) {
    walk self = {.graph = graph};
    const char *path = NULL;
    if (is_folding_off(graph->options))
        return NULL;
    EP_TRY(ort->Graph_GetModelPath(source, &path));
    if (!ep_open_model(path, &self.from))
        return ep_fail(
            ORT_NOT_IMPLEMENTED,
            REFUSAL("without the model's file, nothing tells which nodes ONNX Runtime has folded"));
    OrtStatus *status = read_model(&self);
    (void)fclose(self.from.file);
    tdestroy(self.varying, free);
    return status;
}
