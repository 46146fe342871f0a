/* A node's attributes. ONNX Runtime has checked their types against the operator's schema. */
#include "graph.h"

#include <string.h>

static const OrtOpAttr *find(const ep_node *node, const char *name) {
    const OrtOpAttr *attribute = NULL;
    return ep_succeeds(ort->Node_GetAttributeByName(node->handle, name, &attribute)) ? attribute : NULL;
}

/* The bytes read, or 0. */
static size_t read_into(const ep_node *node, const char *name, OrtOpAttrType type, void *data, size_t room) {
    const OrtOpAttr *attribute = find(node, name);
    size_t bytes = 0;
    return attribute && ep_succeeds(ort->ReadOpAttr(attribute, type, data, room, &bytes)) ? bytes : 0;
}

bool ep_has(const ep_node *node, const char *name) {
    return find(node, name) != NULL;
}

int64_t ep_int(const ep_node *node, const char *name, int64_t fallback) {
    int64_t value = 0;
    return read_into(node, name, ORT_OP_ATTR_INT, &value, sizeof value) ? value : fallback;
}

float ep_float(const ep_node *node, const char *name, float fallback) {
    float value = 0;
    return read_into(node, name, ORT_OP_ATTR_FLOAT, &value, sizeof value) ? value : fallback;
}

bool ep_text_is(const ep_node *node, const char *name, const char *text) {
    char found[32] = "";
    read_into(node, name, ORT_OP_ATTR_STRING, found, sizeof found - 1);
    return strcmp(found, text) == 0;
}

bool ep_element(const ep_node *node, const char *name, void *element, size_t bytes) {
    const OrtOpAttr *attribute = find(node, name);
    OrtValue *tensor = NULL;
    const void *data = NULL;
    size_t found = 0;
    const bool suits = attribute &&
                       ep_succeeds(ort->OpAttr_GetTensorAttributeAsOrtValue(attribute, &tensor)) && tensor &&
                       ep_succeeds(ort->GetTensorSizeInBytes(tensor, &found)) && found == bytes &&
                       ep_succeeds(ort->GetTensorData(tensor, &data));
    if (suits)
        memcpy(element, data, bytes);
    ort->ReleaseValue(tensor);
    return suits;
}

bool ep_ints(ep_graph *graph, const ep_node *node, const char *name, int64_t least, ep_list *list) {
    int64_t found[2 * EP_MAX_RANK];
    const OrtOpAttr *attribute = find(node, name);
    size_t bytes = 0;
    *list = (ep_list){0};
    if (!attribute)
        return true;
    if (!ep_succeeds(ort->ReadOpAttr(attribute, ORT_OP_ATTR_INTS, found, sizeof found, &bytes)))
        return false;
    *list = (ep_list){ep_copy(graph, found, bytes), (int)(bytes / sizeof *found)};
    for (int i = 0; i < list->count; i++)
        if (found[i] < least || found[i] > INT32_MAX)
            return false;
    return list->at != NULL;
}
