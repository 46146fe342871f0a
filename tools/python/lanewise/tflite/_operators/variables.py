"""Reading and writing resource variables, once their handles have become variable tensors."""

from .._graph import Graph
from .._model import Operator
from .._rules import EVERY_TYPE, Rule
from .._shapes import Shapes
from .._sizes import Shape, as_shape


def _stored(operator: Operator, shapes: Shapes) -> Shape:
    """TFLite Micro goes by the bytes, so a variable may be read in another shape."""
    output = operator.output
    return shapes[operator.operand(0)] if output.open_axes or not output.shape else as_shape(output.shape)


def _read(operator: Operator, graph: Graph) -> None:
    output = graph[operator.output]
    graph.copy(graph[operator.operand(0)].reshape(output.shape), output)


def _assign(operator: Operator, graph: Graph) -> None:
    value = graph[operator.operand(1)]
    graph.copy(value, graph[operator.operand(0)].reshape(value.shape).with_quant(value.quant))


RULES = {
    "READ_VARIABLE": Rule(_read, _stored, tuple(f"{dtype} -> {dtype}" for dtype in EVERY_TYPE)),
    "ASSIGN_VARIABLE": Rule(
        _assign, lambda *_: [], tuple(f"{dtype}, {dtype} -> none" for dtype in EVERY_TYPE)
    ),
}
