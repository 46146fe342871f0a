"""Activations."""

from ..._error import Error
from .._graph import Graph, quant_of
from .._model import Operator
from .._rules import Rule


def _softmax(operator: Operator, graph: Graph) -> None:
    beta, quant = operator.options.get("Beta", 0), quant_of(operator.output)
    if not beta > 0:
        raise Error(f"beta is {beta}, but must be positive")
    # TFLite takes an output scale within 0.1% of 1/256 for just that.
    if abs(float(operator.output.scales[0]) * 256 - 1) <= 0.001:
        quant = quant._replace(scale=1 / 256)
    output = graph[operator.output].with_quant(quant)
    graph.emit("softmax", input=graph.quantized(operator.operand(0)), output=output, beta=beta)


RULES = {"SOFTMAX": Rule(_softmax)}
