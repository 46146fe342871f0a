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

bool ep_ints(const ep_node *node, const char *name, uint32_t *values, int count) {
    int64_t found[LW_MAX_RANK] = {0};
    if (!ep_has(node, name))
        return true;
    if (read_into(node, name, ORT_OP_ATTR_INTS, found, sizeof found) != (size_t)count * sizeof *found)
        return false;
    for (int i = 0; i < count; i++) {
        if (found[i] < 0 || found[i] > INT32_MAX)
            return false;
        values[i] = (uint32_t)found[i];
    }
    return true;
}
