"""Conversions between types, which mostly stand at a model's ends."""

from dataclasses import replace

from .._graph import Graph
from .._model import Operator
from .._rules import Rule
from .arithmetic import requantize
from .comparisons import compare_with_zero


def _quantize(operator: Operator, graph: Graph) -> None:
    source = operator.operand(0)
    if source.dtype == "float32":
        output = graph.quantized(operator.output)
        graph.emit("convert", input=graph[source], output=output, round_mode="half away from zero")
    else:
        requantize(graph, source, operator.output)


def _dequantize(operator: Operator, graph: Graph) -> None:
    graph.emit("convert", input=graph.quantized(operator.operand(0)), output=graph[operator.output])


def _cast(operator: Operator, graph: Graph) -> None:
    """As C casts the stored values: a float loses its fraction, and an integer keeps its lowest bytes."""
    source, output = graph[operator.operand(0)].with_quant(None), graph[operator.output].with_quant(None)
    if operator.output.dtype == "bool":
        compare_with_zero(graph, "not equal", source, output)
        return
    if source.dtype == "float32" and output.itemsize < 4:
        whole = graph.temporary("whole", "int32", source.shape)
        graph.emit("convert", input=source, output=whole, round_mode="toward zero")
        source = whole
    if "float32" not in (source.dtype, output.dtype) and output.itemsize <= source.itemsize:
        source = replace(source, dtype=output.dtype)
    rounding = None if output.dtype == "float32" else "toward zero"
    graph.emit("convert", input=source, output=output, round_mode=rounding)


_QUANTIZED = ("int8", "uint8", "int16", "int32")
_CAST = (*_QUANTIZED, "float32", "bool")
RULES = {
    "QUANTIZE": Rule(
        _quantize, types=tuple(f"{a} -> {b}" for a in (*_QUANTIZED, "float32") for b in _QUANTIZED)
    ),
    "DEQUANTIZE": Rule(_dequantize, types=tuple(f"{dtype} -> float32" for dtype in _QUANTIZED[:3])),
    "CAST": Rule(_cast, types=tuple(f"{a} -> {b}" for a in _CAST for b in _CAST)),
}
