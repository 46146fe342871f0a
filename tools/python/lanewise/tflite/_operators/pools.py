"""Pools."""

from functools import partial

from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .clamps import requant_fields
from .windows import pooled, window_fields, window_of


def _pool(function: str, operator: Operator, graph: Graph) -> None:
    """TFLite pools the stored values, whatever the input's quantization is."""
    output = graph.quantized(operator.output)
    source = graph.quantized(operator.operand(0)).with_quant(output.quant)
    fields = requant_fields(operator) | window_fields(operator, graph.shapes)
    graph.emit(
        "pool", input=source, output=output, function=function, window=window_of(operator)[0], **fields
    )


_TYPES = same_types(["int8", "int16"])
RULES = {
    "MAX_POOL_2D": Rule(partial(_pool, "max"), pooled, _TYPES),
    "AVERAGE_POOL_2D": Rule(partial(_pool, "average"), pooled, _TYPES),
}
