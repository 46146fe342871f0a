"""Comparisons, and the choice that follows one. A bool is a byte that holds 0 or 1."""

from functools import partial

import numpy as np

from ..._error import Error
from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .._shapes import Shapes, broadcast, broadcast_shapes
from .._sizes import Shape
from .._views import View


def _emit(graph: Graph, function: str, a: View, b: View, output: View) -> View:
    graph.emit("binary", a=a, b=b, output=output, function=function, requant="double rounding")
    return output


def compare_with_zero(graph: Graph, function: str, source: View, output: View) -> View:
    zero = graph.constant("zero", np.zeros((), source.dtype))
    return _emit(graph, function, source.with_quant(None), zero, output)


def _compare(function: str, first: int, operator: Operator, graph: Graph) -> None:
    tensors = operator.operand(first), operator.operand(1 - first)
    a, b = (graph.quantized(each) if each.dtype == "int8" else graph[each] for each in tensors)
    _emit(graph, function, a, b, graph[operator.output])


def _not(operator: Operator, graph: Graph) -> None:
    compare_with_zero(graph, "equal", graph[operator.operand(0)], graph[operator.output])


def _selected(operator: Operator, shapes: Shapes) -> Shape:
    return broadcast_shapes(broadcast(operator, shapes), shapes[operator.operand(2)])


def select(graph: Graph, chosen: View, first: View, second: View, output: View) -> None:
    """On the bits as integers: each choice is multiplied by 1 or 0, and the two are added."""
    if output.itemsize > 4:
        raise Error(f"it cannot choose between values of {output.dtype}")
    dtype = f"int{8 * output.itemsize}"
    others = compare_with_zero(graph, "equal", chosen, graph.temporary("not", "bool", chosen.shape))
    parts: list[View] = []
    for choice, mask in ((first, chosen), (second, others)):
        factor = graph.temporary("mask", dtype, mask.shape) if dtype == "int32" else mask
        if factor is not mask:
            graph.emit("convert", input=mask, output=factor)
        values = choice.with_dtype(dtype)
        shape = broadcast_shapes(values.shape, mask.shape)
        is_whole = not parts and shape == output.shape
        part = output.with_dtype(dtype) if is_whole else graph.temporary("part", dtype, shape)
        parts.append(_emit(graph, "multiply", values, factor, part))
    _emit(graph, "add", parts[0], parts[1], output.with_dtype(dtype))


def _select(operator: Operator, graph: Graph) -> None:
    chosen, first, second = (graph[operator.operand(index)] for index in range(3))
    select(graph, chosen, first, second, graph[operator.output])


# TFLite Micro compares int16 with multipliers that it never sets.
_NUMBERS = ("int8", "int32", "float32")
_ORDERED = tuple(f"{dtype}, {dtype} -> bool" for dtype in _NUMBERS)
_ANY = (*_ORDERED, "bool, bool -> bool")
RULES = {
    "EQUAL": Rule(partial(_compare, "equal", 0), broadcast, _ANY),
    "NOT_EQUAL": Rule(partial(_compare, "not equal", 0), broadcast, _ANY),
    "LESS": Rule(partial(_compare, "less", 0), broadcast, _ORDERED),
    "LESS_EQUAL": Rule(partial(_compare, "less or equal", 0), broadcast, _ORDERED),
    "GREATER": Rule(partial(_compare, "less", 1), broadcast, _ORDERED),
    "GREATER_EQUAL": Rule(partial(_compare, "less or equal", 1), broadcast, _ORDERED),
    "LOGICAL_NOT": Rule(_not, types=same_types(["bool"])),
    "SELECT_V2": Rule(
        _select,
        _selected,
        tuple(f"bool, {types}" for types in same_types([*_NUMBERS, "uint8", "int16", "bool"], 2)),
    ),
}
