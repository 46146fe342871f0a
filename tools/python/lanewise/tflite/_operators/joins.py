"""Operators that put their output together from several tensors, or fill it."""

import numpy as np

from ..._error import Error
from .._graph import Graph, is_quantized
from .._model import Operator
from .._rules import EVERY_TYPE, Rule, same_types
from .._shapes import Shapes, checked_axis, like_input
from .._sizes import Shape, Size, as_shape, as_size, maximum, minimum, present
from .places import update_at


def _input_shapes(operator: Operator, shapes: Shapes) -> list[Shape]:
    found = [shapes[operator.operand(index)] for index in range(len(operator.inputs))]
    if len({len(shape) for shape in found}) != 1:
        raise Error(f"the shapes {list(map(present, found))} differ in their rank")
    return found


def _concatenated(operator: Operator, shapes: Shapes) -> Shape:
    parts = _input_shapes(operator, shapes)
    axis = checked_axis(operator.options.get("Axis", 0), len(parts[0]))
    return (*parts[0][:axis], as_size(sum(shape[axis] for shape in parts)), *parts[0][axis + 1 :])


def _concatenate(operator: Operator, graph: Graph) -> None:
    output, axis, start = graph[operator.output], operator.options.get("Axis", 0), Size(0)
    for index in range(len(operator.inputs)):
        part = graph[operator.operand(index)]
        graph.copy(part, output.slice(axis, start, part.shape[axis]))
        start += part.shape[axis]


def _rescaling(operator: Operator) -> str | None:
    """TFLite Micro has no uint8 here, and TFLite rescales it."""
    tensors = [each for each in (*operator.inputs, operator.output) if each and each.dtype == "uint8"]
    pairs = {(each.scales[0], each.zero_points[0]) for each in tensors if is_quantized(each)}
    return "on uint8 of several quantizations" if len(pairs) > 1 else None


def _packed(operator: Operator, shapes: Shapes) -> Shape:
    first = _input_shapes(operator, shapes)[0]
    axis = checked_axis(operator.options.get("Axis", 0), len(first) + 1)
    return (*first[:axis], Size(len(operator.inputs)), *first[axis:])


def _pack(operator: Operator, graph: Graph) -> None:
    for index in range(len(operator.inputs)):
        target = graph[operator.output].select(operator.options.get("Axis", 0), index)
        graph.copy(graph[operator.operand(index)], target)


def _filled(operator: Operator, shapes: Shapes) -> Shape:
    return as_shape(shapes.integers(operator.operand(0)).flat)


def _fill(operator: Operator, graph: Graph) -> None:
    graph.fill(graph[operator.operand(1)], graph[operator.output])


def _zeros(operator: Operator, graph: Graph) -> None:
    """Zero bytes, whatever the zero point is."""
    output = graph[operator.output]
    graph.fill(graph.constant("zero", np.zeros((), output.dtype)), output)


def _update(operator: Operator, graph: Graph) -> None:
    source, update, output = map(
        graph.__getitem__, (operator.operand(0), operator.operand(1), operator.output)
    )
    if not graph.shapes.has_values(operator.operand(2)):
        update_at(graph, source, update, operator.operand(2), output)
        return
    starts, part = graph.shapes.integers(operator.operand(2)).flat, output
    for axis, (size, count, start) in enumerate(zip(source.shape, update.shape, starts, strict=True)):
        graph.shapes.require_at_least(size, count, f"an update of {present(update.shape)} is too large")
        part = part.slice(axis, minimum(maximum(start, 0), size - count), count)
    graph.copy(source, output)
    graph.copy(update, part)


_TYPES = same_types(EVERY_TYPE)
_FILLS = tuple(f"{sizes}, {dtype} -> {dtype}" for sizes in ("int32", "int64") for dtype in EVERY_TYPE)
RULES = {
    "CONCATENATION": Rule(_concatenate, _concatenated, _TYPES, ("NONE",), _rescaling, only_copies=True),
    "PACK": Rule(_pack, _packed, _TYPES, only_copies=True),
    "FILL": Rule(_fill, _filled, _FILLS, known=(0,), only_copies=True),
    "ZEROS_LIKE": Rule(_zeros, like_input, _TYPES, only_copies=True),
    "DYNAMIC_UPDATE_SLICE": Rule(_update, like_input, _TYPES, only_copies=True),
}
