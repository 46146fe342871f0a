"""Operators that fold axes away, and the running sum."""

from functools import partial

from .._fixed_point import check_headroom
from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .._shapes import Shapes, checked_axis
from .._sizes import Shape, Size, product
from .arithmetic import centred, finish_sum, reach_of


def _axes(operator: Operator, shapes: Shapes) -> set[int]:
    rank = len(shapes[operator.operand(0)])
    return (
        {checked_axis(axis, rank) for axis in shapes.fixed_integers(operator.operand(1))} if rank else set()
    )


def _reduced(operator: Operator, shapes: Shapes) -> Shape:
    axes, sizes = _axes(operator, shapes), enumerate(shapes[operator.operand(0)])
    if operator.options.get("KeepDims"):
        return tuple(Size(1) if axis in axes else size for axis, size in sizes)
    return tuple(size for axis, size in sizes if axis not in axes)


def _reduce(function: str, operator: Operator, graph: Graph) -> None:
    source, axes = operator.operand(0), _axes(operator, graph.shapes)
    x, output = graph[source], graph[operator.output]
    if function in ("max", "min"):
        x = x.with_quant(output.quant)
    elif function in ("sum", "mean") and source.dtype != "float32":
        x, output = graph.quantized(source), graph.quantized(operator.output)
        ratio = float(source.scales[0]) / float(operator.output.scales[0])
        # A mean's multiplier is lowered by more than half of the count.
        terms = product(x.shape[axis] for axis in axes).fixed() if function == "sum" and ratio >= 1 else 2
        check_headroom(terms * reach_of(source), ratio)
    target = graph.temporary("narrow", "int32", output.shape) if output.dtype == "int64" else output
    graph.emit("reduce", input=x, output=target, function=function, axes=sum(1 << axis for axis in axes))
    if target is not output:
        graph.emit("convert", input=target, output=output)


def _running_sum(operator: Operator, graph: Graph) -> None:
    """Each round adds the sums from twice as far back as the round before."""
    source = operator.operand(0)
    (axis,) = _axes(operator, graph.shapes)
    terms = total = centred(graph, source)
    count, backward = terms.shape[axis].fixed(), operator.options.get("Reverse")
    for distance in (1 << step for step in range(max(count - 1, 0).bit_length())):
        after, rest = graph.temporary("sums", "int32", terms.shape), count - distance
        own, other, done = (0, distance, rest) if backward else (distance, 0, 0)
        graph.emit(
            "convert", input=total.slice(axis, done, distance), output=after.slice(axis, done, distance)
        )
        a, b = total.slice(axis, own, rest), total.slice(axis, other, rest)
        graph.emit("binary", a=a, b=b, output=after.slice(axis, own, rest))
        total = after
    if operator.options.get("Exclusive"):
        after = graph.temporary("sums", "int32", terms.shape)
        graph.emit("binary", a=total, b=terms, output=after, function="subtract")
        total = after
    finish_sum(graph, total, source, operator.output)


def _one_axis(operator: Operator) -> str | None:
    axes = operator.optional(1)
    return None if axes and set(axes.shape) <= {1} and axes.is_integer else "without just one axis"


_NUMBERS = ("int8", "int16", "float32")
_INDICES = tuple(f"{dtype} -> {index}" for dtype in _NUMBERS for index in ("int32", "int64"))
RULES = {
    "MEAN": Rule(partial(_reduce, "mean"), _reduced, same_types(_NUMBERS)),
    "SUM": Rule(partial(_reduce, "sum"), _reduced, same_types(_NUMBERS)),
    "REDUCE_MAX": Rule(partial(_reduce, "max"), _reduced, same_types(_NUMBERS)),
    "REDUCE_MIN": Rule(partial(_reduce, "min"), _reduced, same_types(_NUMBERS)),
    "REDUCE_ALL": Rule(partial(_reduce, "min"), _reduced, same_types(["bool"])),
    "ARG_MAX": Rule(partial(_reduce, "arg max"), _reduced, _INDICES, objection=_one_axis),
    "ARG_MIN": Rule(partial(_reduce, "arg min"), _reduced, _INDICES, objection=_one_axis),
    "CUMSUM": Rule(_running_sum, objection=_one_axis),
}
