"""Functions of a whole row, which is the last axis."""

import numpy as np

from ..._arrays import Array
from ..._error import Error
from .._fixed_point import check_headroom
from .._graph import Graph, quant_of
from .._model import Operator
from .._rules import Rule, same_types
from .._views import Quantization, View
from .floats import by_way_of_floats, combine, dequantized, libm, look_up


def _softmax(operator: Operator, graph: Graph) -> None:
    source, output, beta = operator.operand(0), graph[operator.output], operator.options.get("Beta", 0)
    if not beta > 0:
        raise Error(f"beta is {beta}, but must be positive")
    if (found := dequantized(graph, source)) and found[0].itemsize == 1 and output.rank:
        _softmax_of_bytes(graph, *found, beta, output)
        return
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
    folded = graph.temporary(function, x.dtype, (*x.shape[:-1], 1))
    graph.emit("reduce", input=x, output=folded, function=function, axes=1 << max(x.rank - 1, 0))
    return folded


def _apply(graph: Graph, function: str, x: View, output: View) -> View:
    graph.emit("activation", input=x, output=output, function=function)
    return output


def _softmax_of_bytes(graph: Graph, stored: View, reals: Array, beta: float, output: View) -> None:
    """After a DEQUANTIZE. A table has the C library's exponential for each value and each row maximum."""
    tops, values = np.tril_indices(256)
    table = graph.constant("table", libm("expf", (reals[values] - reals[tops]) * np.float32(beta)))
    starts = np.flatnonzero(values == 0).astype(np.int32) - np.int32(np.iinfo(stored.dtype).min)
    top = _fold_rows(graph, "max", stored)
    start, indices = (graph.temporary("indices", "int32", each.shape) for each in (top, stored))
    look_up(graph, starts, top, start)
    graph.emit("convert", input=stored, output=indices)
    graph.emit("binary", a=indices, b=start, output=indices)
    graph.emit("gather", input=table, indices=indices, output=output)
    combine(graph, "divide", output, _fold_rows(graph, "sum", output), output)


def _log_softmax_of_floats(graph: Graph, x: View, output: View) -> None:
    top = _fold_rows(graph, "max", x)
    total = _fold_rows(graph, "sum", _apply(graph, "exp", combine(graph, "subtract", x, top, output), output))
    lowered = combine(graph, "subtract", x, top, output)
    combine(graph, "subtract", lowered, _apply(graph, "log", total, total), output)


def _log_softmax(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), graph[operator.output]
    if source.dtype == "float32":
        _log_softmax_of_floats(graph, graph[source], output)
    elif source.dtype == "int16":
        by_way_of_floats(_log_softmax_of_floats, operator, graph)
    else:
        x = graph.quantized(source)
        if source.scales[0] >= 16:
            raise Error(f"the input's scale is {source.scales[0]}, but must be below 16")
        graph.emit("softmax", input=x, output=output, function="log softmax")


def _normalize_floats(graph: Graph, x: View, output: View) -> None:
    total = _fold_rows(graph, "sum", combine(graph, "multiply", x, x, output))
    length = combine(graph, "maximum", _apply(graph, "sqrt", total, total), 1e-6, total)
    combine(graph, "divide", x, length, output)


def _normalize(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), graph[operator.output]
    if source.dtype == "float32":
        _normalize_floats(graph, graph[source], output)
    elif source.dtype == "int16":
        by_way_of_floats(_normalize_floats, operator, graph)
    else:
        # TFLite never reads the output's quantization.
        output = output.with_quant(Quantization(1 / 128))
        graph.emit("softmax", input=graph.quantized(source), output=output, function="L2 normalize")


_TYPES = same_types(["int8", "int16", "float32"])
RULES = {
    "SOFTMAX": Rule(_softmax, types=(*_TYPES, "int8 -> int16")),
    "LOG_SOFTMAX": Rule(_log_softmax, types=_TYPES),
    "L2_NORMALIZATION": Rule(_normalize, types=_TYPES, activations=("NONE",)),
}
