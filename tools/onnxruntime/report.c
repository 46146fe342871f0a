#include "report.h"

#include "match.h"

static _Thread_local ep_watcher *current;

void LanewiseWatchNodes(ep_watcher *watcher) {
    current = watcher;
}

static uint32_t dtype_at(const ep_graph *graph, int value) {
    return value == NONE ? LW_ABSENT : graph->values[value].dtype;
}

static const char *why_left(const ep_graph *graph, const ep_node *node) {
    static const char *const image_layers[] = {
        "Conv", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "BatchNormalization", NULL};
    const uint32_t dtype = dtype_at(graph, ep_input(node, 0));
    ep_formula_use formula;
    if (node->on_cpu)
        return "the CPU provider comes before Lanewise in the session's options";
    if (node->is_apart)
        return "the graph falls into so many parts that only its layers are taken";
    if (node->is_light)
        return "it is cheap, and lies beside none of Lanewise's layers";
    if (!ep_has_rule(node->op) && !ep_find_formula(node->op, LW_FP32, LW_FP32, &formula) &&
        !ep_find_formula(node->op, dtype, dtype_at(graph, ep_output(node, 0)), &formula))
        return "Lanewise does not have this operator";
    if (dtype == LW_FP32 && ep_is_among(node, image_layers))
        return "ONNX Runtime is as quick on float images, so only a reproducible session takes them";
    if (dtype == LW_ABSENT || dtype == LW_FP16 || dtype == LW_BF16)
        return "Lanewise does not take this operator on its input's type";
    return "Lanewise takes this operator only with other attributes, constants or neighbours";
}

OrtStatus *ep_report_nodes(const ep_graph *graph) {
    for (const ep_node *node = graph->nodes; current && node < graph->nodes + graph->node_count; node++) {
        const char *op = "";
        EP_TRY(ort->Node_GetOperatorType(node->handle, &op));
        if (!node->is_ours)
            current(op, node->name,
                    (node->unit != NONE && !node->is_apart) || node->alone ? "" : why_left(graph, node));
    }
    return NULL;
}
