#include "reproducible.h"

#include "step.h"

#include <string.h>

/* These move, choose or compare values, hold graphs that are checked themselves, or round once as IEEE 754
 * prescribes. ONNX Runtime fuses them only with operators that are not listed. */
static const char exact_operators[] =
    " Constant ConstantOfShape Identity Shape Size Reshape Flatten Squeeze Unsqueeze Transpose Concat Split"
    " Slice Gather GatherElements GatherND ScatterElements Expand Tile Pad Trilu EyeLike OneHot Compress"
    " NonZero DepthToSpace SpaceToDepth ReverseSequence SequenceAt SequenceConstruct SequenceEmpty "
    "SequenceErase"
    " SequenceInsert SequenceLength SplitToSequence ConcatFromSequence Optional OptionalGetElement"
    " OptionalHasElement Where Equal Less LessOrEqual Greater GreaterOrEqual IsInf IsNaN ArgMax ArgMin TopK "
    "Not And"
    " Or Xor If Loop Scan Cast CastLike Add Sub Mul Div Neg Abs Sign Floor Ceil Round Sqrt Reciprocal Range"
    " CumSum ";

/* On floats, these depend on the order of a sum, or on how an instruction treats NaN and -0. */
static const char exact_on_integers[] =
    " Min Max Clip Relu Mod ReduceSum ReduceProd ReduceMin ReduceMax BitShift BitwiseAnd BitwiseOr BitwiseXor"
    " BitwiseNot Unique ";

static bool lists(const char *words, const char *op) {
    const size_t length = strlen(op);
    for (const char *at = words; length && (at = strstr(at + 1, op));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool ep_is_exact(const char *op, bool on_integers) {
    return lists(exact_operators, op) || (on_integers && lists(exact_on_integers, op));
}

static bool works_on_integers(const ep_graph *graph, const ep_node *node) {
    const int first = ep_input(node, 0);
    const uint32_t dtype = first == NONE ? LW_ABSENT : graph->values[first].dtype;
    return ep_is_8_bit(dtype) || dtype == LW_INT32 || dtype == LW_INT64;
}

/* ONNX Runtime has few kernels for 16-bit floats, and which it has depends on the CPU. It runs the other
 * nodes in FP32, with no rounding between them. */
static bool rounds_to_half(const ep_graph *graph, const ep_node *node) {
    const int result = ep_output(node, 0);
    return result != NONE && ep_is_float(graph->values[result].dtype) &&
           graph->values[result].dtype != LW_FP32 &&
           lists(" Add Sub Mul Div Sqrt Reciprocal CumSum ", node->op);
}

OrtStatus *ep_check_left_nodes(const ep_graph *graph) {
    const ep_node *first = NULL;
    int count = 0;
    for (const ep_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->unit == NONE && !node->is_ours &&
            (!ep_is_exact(node->op, works_on_integers(graph, node)) || rounds_to_half(graph, node)) &&
            !count++)
            first = node;
    if (!first)
        return NULL;
    const char *op = "";
    EP_TRY(ort->Node_GetOperatorType(first->handle, &op));
    return ep_fail(
        ORT_NOT_IMPLEMENTED,
        "the session cannot be reproducible: the %s node \"%s\" would stay with ONNX Runtime, whose"
        " bits may depend on the CPU (%d such node%s in its graph)",
        op, first->name, count, count == 1 ? "" : "s");
}
