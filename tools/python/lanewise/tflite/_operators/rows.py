"""Functions of a whole row, which is the last axis."""

from ..._error import Error
from .._fixed_point import check_headroom
from .._graph import Graph, quant_of
from .._model import Operator
from .._rules import Rule, same_types
from .._views import Quantization, View
from .floats import combine


def _softmax(operator: Operator, graph: Graph) -> None:
    source, output, beta = operator.operand(0), graph[operator.output], operator.options.get("Beta", 0)
    if not beta > 0:
        raise Error(f"beta is {beta}, but must be positive")
    x = graph[source] if source.dtype == "float32" else graph.quantized(source)
    if source.dtype == "int16":
        check_headroom(65535, float(source.scales[0]) * beta * 6553.5)
    if output.dtype == "int8":
        quant = quant_of(operator.output)
        # TFLite takes an output scale within 0.1% of 1/256 for just that.
        if abs(float(operator.output.scales[0]) * 256 - 1) <= 0.001:
            output = output.with_quant(quant._replace(scale=1 / 256))
    graph.emit("softmax", input=x, output=output, beta=beta)


def _fold_rows(graph: Graph, function: str, x: View) -> View:
    folded = graph.temporary(function, "float32", (*x.shape[:-1], 1))
    graph.emit("reduce", input=x, output=folded, function=function, axes=1 << max(x.rank - 1, 0))
    return folded


def _apply(graph: Graph, function: str, x: View) -> View:
    result = graph.temporary(function, "float32", x.shape)
    graph.emit("activation", input=x, output=result, function=function)
    return result


def _log_softmax(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), graph[operator.output]
    if source.dtype == "float32":
        lowered = combine(
            graph, "subtract", graph[source], _fold_rows(graph, "max", graph[source]), "lowered"
        )
        total = _fold_rows(graph, "sum", _apply(graph, "exp", lowered))
        combine(graph, "subtract", lowered, _apply(graph, "log", total), output)
        return
    x = graph.quantized(source)
    if source.scales[0] >= 16:
        raise Error(f"the input's scale is {source.scales[0]}, but must be below 16")
    graph.emit("softmax", input=x, output=output, function="log softmax")


def _normalize(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), graph[operator.output]
    if source.dtype == "float32":
        x = graph[source]
        length = _apply(graph, "sqrt", _fold_rows(graph, "sum", combine(graph, "multiply", x, x, "squares")))
        combine(graph, "divide", x, combine(graph, "maximum", length, 1e-6, "length"), output)
        return
    # TFLite never reads the output's quantization.
    output = output.with_quant(Quantization(1 / 128))
    graph.emit("softmax", input=graph.quantized(source), output=output, function="L2 normalize")


RULES = {
    "SOFTMAX": Rule(_softmax, types=(*same_types(["int8", "int16", "float32"]), "int8 -> int16")),
    "LOG_SOFTMAX": Rule(_log_softmax, types=same_types(["int8", "float32"])),
    "L2_NORMALIZATION": Rule(_normalize, types=same_types(["int8", "float32"]), activations=("NONE",)),
}
