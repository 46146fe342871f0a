"""Functions of two tensors, element by element."""

from functools import partial

from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .._shapes import broadcast
from .clamps import requant_fields


def _binary(function: str, operator: Operator, graph: Graph) -> None:
    a, b, output = map(graph.quantized, (operator.operand(0), operator.operand(1), operator.output))
    graph.emit("binary", a=a, b=b, output=output, function=function, **requant_fields(operator))


RULES = {
    "ADD": Rule(partial(_binary, "add"), broadcast, same_types(["int8"], 2)),
    "MUL": Rule(partial(_binary, "multiply"), broadcast, same_types(["int8"], 2)),
}
