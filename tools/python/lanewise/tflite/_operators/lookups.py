"""Operators that pick their elements by indices, or by a position in an image."""

import numpy as np

from ..._error import Error
from .._graph import Graph, quant_of
from .._model import Operator
from .._rules import EVERY_TYPE, Rule, same_types
from .._shapes import Shapes, checked_axis, like_input
from .._sizes import Shape, Size, present
from .._views import CONSTANT, View


def _gather_axes(operator: Operator, shapes: Shapes) -> tuple[int, int]:
    """The axis that is indexed, and the number of batch axes."""
    source, indices = shapes[operator.operand(0)], shapes[operator.operand(1)]
    axis, given = (
        checked_axis(operator.options.get("Axis", 0), len(source)),
        operator.options.get("BatchDims", 0),
    )
    batch_axes = given + len(indices) if given < 0 else given
    if not 0 <= batch_axes <= min(axis, len(indices)):
        raise Error(f"it has {given} batch axes, with the axis {axis} and indices of {present(indices)}")
    return axis, batch_axes


def _gathered(operator: Operator, shapes: Shapes) -> Shape:
    source, (axis, batch_axes) = like_input(operator, shapes), _gather_axes(operator, shapes)
    return (*source[:axis], *shapes[operator.operand(1)][batch_axes:], *source[axis + 1 :])


def _pick(graph: Graph, source: View, indices: View, output: View, axis: int, batch_axes: int) -> None:
    """Constant indices at equal distances are a slice."""
    values = indices.storage.values
    if indices.storage.kind == CONSTANT and values is not None and values.size:
        size, steps = source.shape[axis], np.unique(np.diff(values.ravel())).tolist()
        if values.min() < 0:
            raise Error(f"it has the index {values.min()}")
        graph.shapes.require_at_least(
            size, int(values.max()) + 1, f"the index {values.max()} leaves {size.value} entries"
        )
        if len(steps) <= 1 and not batch_axes:
            part = source.slice(axis, int(values.flat[0]), values.size, sum(steps))
            graph.copy(part, output.reshape(part.shape))
            return
    graph.emit("gather", input=source, indices=indices, output=output, axis=axis, batch_axes=batch_axes)


def _gather(operator: Operator, graph: Graph) -> None:
    tensors = graph[operator.operand(0)], graph[operator.operand(1)], graph[operator.output]
    _pick(graph, *tensors, *_gather_axes(operator, graph.shapes))


def _gathered_by_points(operator: Operator, shapes: Shapes) -> Shape:
    source, indices = shapes[operator.operand(0)], shapes[operator.operand(1)]
    if not indices or not 1 <= indices[-1].fixed() <= len(source):
        raise Error(f"indices of the shape {present(indices)} name no parts of {present(source)}")
    return (*indices[:-1], *source[indices[-1].value :])


def _gather_by_points(operator: Operator, graph: Graph) -> None:
    source, indices, output = graph[operator.operand(0)], graph[operator.operand(1)], graph[operator.output]
    graph.emit("gather", input=source, indices=indices, output=output, coordinates=indices.shape[-1])


def _embedded(operator: Operator, shapes: Shapes) -> Shape:
    return (*shapes[operator.operand(0)], *shapes[operator.operand(1)][1:])


def _embed(operator: Operator, graph: Graph) -> None:
    indices, table, output = graph[operator.operand(0)], graph[operator.operand(1)], graph[operator.output]
    if table.dtype == output.dtype:
        _pick(graph, table, indices, output, 0, 0)
        return
    rows = graph.temporary("rows", table.dtype, output.shape, quant_of(operator.operand(1)))
    _pick(graph, table, indices, rows, 0, 0)
    graph.emit("convert", input=rows, output=output)


def _resized(operator: Operator, shapes: Shapes) -> Shape:
    source, image = like_input(operator, shapes), list(shapes.integers(operator.operand(1)).flat)
    if len(source) != 4 or len(image) != 2:
        raise Error(f"the shape {present(source)} cannot be resized to {present(image)}")
    return (source[0], *image, source[3])


def _resize(method: str, operator: Operator, graph: Graph) -> None:
    flags = {name: int(operator.options.get(field, 0)) for name, field in _FLAGS.items()}
    graph.emit(
        "resize",
        input=graph[operator.operand(0)],
        output=graph[operator.output],
        interpolation=method,
        **flags,
    )


def _repeats(size: Size, resized: Size) -> int:
    """By how many times each entry the nearest neighbours are, or 0. Floats are exact for these factors."""
    factor = resized.value // max(size.value, 1)
    return factor if factor in (1, 2, 4, 8, 16) and resized == size * factor else 0


def _resize_nearest(operator: Operator, graph: Graph) -> None:
    source, output = graph[operator.operand(0)], graph[operator.output]
    batch, height, width, channels = source.shape
    down, across = _repeats(height, output.shape[1]), _repeats(width, output.shape[2])
    if down and across and not operator.options.get("AlignCorners"):
        shape = (batch, height, down, width, across, channels)
        graph.copy(
            source.reshape((batch, height, 1, width, 1, channels)).broadcast_to(shape), output.reshape(shape)
        )
    else:
        _resize("nearest", operator, graph)


def _resize_bilinear(operator: Operator, graph: Graph) -> None:
    """TFLite's step has ten bits. Where its error adds up to a pixel, TFLite reads outside the image."""
    corners, centres = (int(operator.options.get(field, 0)) for field in _FLAGS.values())
    for size, resized in zip(
        graph.shapes[operator.operand(0)][1:3], graph.shapes[operator.output][1:3], strict=True
    ):
        if not corners and resized != 0:
            step = (1024 * size + resized // 2) // resized
            last = (resized - 1) * step + centres * (step // 2 - 512)
        elif resized.value > 1:
            last = (1024 * (size - 1) + (resized - 1) // 2) // (resized - 1) * (resized - 1)
        else:
            last = Size(resized.fixed())
        complaint = f"from {size.value} to {resized.value} pixels, TFLite reads outside the image"
        graph.shapes.require_at_least(1024 * size - 1, last, complaint)
    _resize("bilinear", operator, graph)


_FLAGS = {"align_corners": "AlignCorners", "half_pixel_centers": "HalfPixelCenters"}
_INDEXED = tuple(f"{dtype}, {indices} -> {dtype}" for indices in ("int32", "int64") for dtype in EVERY_TYPE)
_TABLES = (*(f"int32, {dtype} -> {dtype}" for dtype in EVERY_TYPE), "int32, int8 -> float32")
RULES = {
    "GATHER": Rule(_gather, _gathered, _INDEXED),
    "GATHER_ND": Rule(_gather_by_points, _gathered_by_points, _INDEXED),
    "EMBEDDING_LOOKUP": Rule(_embed, _embedded, _TABLES),
    "RESIZE_NEAREST_NEIGHBOR": Rule(_resize_nearest, _resized, same_types(EVERY_TYPE), known=(1,)),
    "RESIZE_BILINEAR": Rule(_resize_bilinear, _resized, same_types(("int8", "int16")), known=(1,)),
}
