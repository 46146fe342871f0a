"""Conversions between types, which mostly stand at a model's ends."""

import numpy as np

from .._graph import Graph
from .._model import Operator
from .._rules import Rule


def _quantize(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), graph.quantized(operator.output)
    if source.dtype == "float32":
        graph.emit("convert", input=graph[source], output=output, round_mode="half away from zero")
        return
    # Between 8-bit types TFLite rescales in fixed point, just as its product with a plain 1 does.
    one = graph.constant("one", np.ones((), np.int8))
    graph.emit(
        "binary",
        a=graph.quantized(source),
        b=one,
        output=output,
        function="multiply",
        requant="double rounding",
    )


def _dequantize(operator: Operator, graph: Graph) -> None:
    graph.emit("convert", input=graph.quantized(operator.operand(0)), output=graph[operator.output])


_TO_BYTES = tuple(f"{a} -> {b}" for a in ("int8", "uint8", "float32") for b in ("int8", "uint8"))
RULES = {
    "QUANTIZE": Rule(_quantize, types=_TO_BYTES),
    "DEQUANTIZE": Rule(_dequantize, types=("int8 -> float32", "uint8 -> float32")),
}
