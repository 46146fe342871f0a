"""SLICE and DYNAMIC_UPDATE_SLICE at a place that is known only when the model runs, as in a ring buffer."""

import numpy as np

from ..._error import Error
from .._graph import Graph
from .._model import ModelTensor
from .._sizes import Shape, present
from .._views import View
from .comparisons import select

_MOST_ENTRIES = 1 << 24  # Along one axis, each of which takes an index.


def _counted(graph: Graph, starts: ModelTensor, axis: int, most: int, count: int, function: str) -> View:
    """0, 1, 2 and so on, plus or less the axis's start. That is first held between 0 and `most`."""
    if count > _MOST_ENTRIES:
        raise Error(f"its axis {axis} has {count} entries, past the limit of 2^24")
    given, start = graph[starts].slice(0, axis, 1), graph.temporary("start", "int32", [1])
    graph.emit("convert", input=given, output=start)
    graph.emit(
        "binary", a=start, b=start, output=start, function="maximum", activation="clamp", min=0, max=most
    )
    indices = graph.temporary("indices", "int32", [count])
    steps = graph.constant("steps", np.arange(count, dtype=np.int32))
    graph.emit("binary", a=steps, b=start, output=indices, function=function)
    return indices


def _gathered(graph: Graph, source: View, indices: View, axis: int) -> View:
    shape = (*source.shape[:axis], *indices.shape, *source.shape[axis + 1 :])
    result = graph.temporary("part", source.dtype, shape, source.quant)
    graph.emit("gather", input=source, indices=indices, output=result, axis=axis)
    return result


def _partial_axes(graph: Graph, whole: Shape, part: Shape, starts: ModelTensor) -> list[tuple[int, int, int]]:
    """Each axis that the part does not fill, with both sizes."""
    fits = len(part) == len(whole) and all(0 < a.value <= b.value for a, b in zip(part, whole, strict=True))
    if not fits or present(graph.shapes[starts]) != [len(whole)] or not starts.is_integer:
        raise Error(f"a part of {present(part)} at '{starts.name}' does not suit the shape {present(whole)}")
    pairs = enumerate(zip(whole, part, strict=True))
    return [(axis, size.fixed(), count.fixed()) for axis, (size, count) in pairs if size != count]


def slice_at(graph: Graph, source: View, starts: ModelTensor, output: View) -> None:
    for axis, size, count in _partial_axes(graph, source.shape, output.shape, starts):
        source = _gathered(graph, source, _counted(graph, starts, axis, size - count, count, "add"), axis)
    graph.copy(source, output)


def update_at(graph: Graph, source: View, update: View, starts: ModelTensor, output: View) -> None:
    """The update is spread over the whole shape, and selected where each index into it needed no clamp."""
    inside = graph.constant("inside", np.ones([1] * source.rank, bool))
    for axis, size, count in _partial_axes(graph, source.shape, update.shape, starts):
        wanted = _counted(graph, starts, axis, size - count, size, "subtract")
        held, fits = graph.temporary("held", "int32", [size]), graph.temporary("fits", "bool", [size])
        graph.emit(
            "binary",
            a=wanted,
            b=wanted,
            output=held,
            function="maximum",
            activation="clamp",
            min=0,
            max=count - 1,
        )
        graph.emit("binary", a=wanted, b=held, output=fits, function="equal")
        update = _gathered(graph, update, held, axis)
        both = graph.temporary("inside", "bool", (*inside.shape[:axis], size, *inside.shape[axis + 1 :]))
        along = fits.reshape([size] + [1] * (source.rank - 1 - axis))
        graph.emit("binary", a=inside, b=along, output=both, function="minimum")
        inside = both
    select(graph, inside, update, source, output)
