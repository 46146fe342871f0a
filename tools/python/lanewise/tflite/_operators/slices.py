"""Operators whose outputs are strided views of their input."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ..._error import Error
from .._graph import Graph
from .._model import Operator
from .._rules import EVERY_TYPE, Rule
from .._shapes import Shapes, checked_axis
from .._sizes import Shape, Size, as_shape, maximum, minimum, present
from .._views import SCRATCH, View, new_view
from .places import slice_at


class Piece(NamedTuple):
    """An output has the view's elements in their order, and this shape."""

    view: View
    shape: Shape


_Cut = Callable[[Operator, Shapes, View], Iterable[View | Piece]]


def _rule(cut: _Cut, known: tuple[int, ...] = (), data: int = 0) -> Rule:
    """`data` is the input that is cut."""

    def pieces(operator: Operator, shapes: Shapes, source: View) -> list[Piece]:
        found = cut(operator, shapes, source)
        return [each if isinstance(each, Piece) else Piece(each, each.shape) for each in found]

    def shape(operator: Operator, shapes: Shapes) -> list[Shape]:
        stand_in = new_view("", SCRATCH, "int8", shapes[operator.operand(data)], None)
        return [piece.shape for piece in pieces(operator, shapes, stand_in)]

    def translate(operator: Operator, graph: Graph) -> None:
        found = pieces(operator, graph.shapes, graph[operator.operand(data)])
        for piece, output in zip(found, operator.outputs, strict=True):
            graph.copy(piece.view, graph[output].reshape(piece.view.shape))

    types = tuple(f"{'int32, ' * data}{dtype} -> {dtype}" for dtype in EVERY_TYPE)
    return Rule(translate, shape, types, known=known, only_copies=True)


def _list(operator: Operator, shapes: Shapes, index: int, count: int) -> list[Size]:
    found = list(shapes.integers(operator.operand(index)).flat)
    if len(found) != count:
        raise Error(f"its input {index} has {len(found)} entries, but must have {count}")
    return found


def _slice(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    begins, counts = (_list(operator, shapes, index, source.rank) for index in (1, 2))
    complaint = f"{present(counts)} entries from {present(begins)} leave the shape {present(source.shape)}"
    for axis, (size, begin, given) in enumerate(zip(source.shape, begins, counts, strict=True)):
        count = size - begin if given == -1 else given
        for margin in (begin, count, size - begin - count):
            shapes.require_at_least(margin, 0, complaint)
        source = source.slice(axis, begin, count)
    return [source]


def _from_start(index: Size, size: Size, shapes: Shapes) -> Size:
    """A negative index counts from the end. One that is open must keep its sign."""
    is_negative = index.value < 0
    shapes.require_at_least(-1 - index if is_negative else index, 0, "")
    return index + size if is_negative else index


def _bound(index: Size, size: Size, step: int, shapes: Shapes) -> Size:
    """Where a slice starts or stops, from 0 to the size going forward, and one less going back."""
    place, back = _from_start(index, size, shapes), int(step < 0)
    return (
        maximum(place, -back) if index.value < 0 else place if place == -back else minimum(place, size - back)
    )


def _strided_slice(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    steps = shapes.fixed_integers(operator.operand(3))
    begins, ends = (_list(operator, shapes, index, len(steps)) for index in (1, 2))

    def has(mask: str, entry: int) -> bool:
        return bool(operator.options.get(f"{mask}Mask", 0) >> entry & 1)

    taking = [entry for entry in range(len(steps)) if not (has("Ellipsis", entry) or has("NewAxis", entry))]
    skipped, axis = source.rank - len(taking), 0
    if skipped < 0 or 0 in (steps[entry] for entry in taking):
        raise Error(f"the strides are {steps}, for the shape {present(source.shape)}")
    for entry, step in enumerate(steps):
        if has("Ellipsis", entry):
            axis, skipped = axis + skipped, 0
        elif has("NewAxis", entry):
            source, axis = source.reshape((*source.shape[:axis], 1, *source.shape[axis:])), axis + 1
        elif has("ShrinkAxis", entry):
            size = source.shape[axis]
            index = Size(0) if has("Begin", entry) else _from_start(begins[entry], size, shapes)
            for margin in (index, size - 1 - index):
                shapes.require_at_least(
                    margin, 0, f"the index {begins[entry].value} leaves {size.value} entries"
                )
            source = source.select(axis, index)
        else:
            size = source.shape[axis]
            first, last = (Size(0), size) if step > 0 else (size - 1, Size(-1))
            start = first if has("Begin", entry) else _bound(begins[entry], size, step, shapes)
            end = ends[entry] + start * operator.options.get("Offset", 0)
            stop = last if has("End", entry) else _bound(end, size, step, shapes)
            span = stop - start if step > 0 else start - stop
            count = ((span if span == size else maximum(span, 0)) + abs(step) - 1) // abs(step)
            source, axis = source.slice(axis, start, count, step), axis + 1
    return [source]


def _parts(source: View, axis: int, counts: list[Size]) -> list[View]:
    starts = accumulate(counts, initial=Size(0))
    return [source.slice(axis, start, count) for start, count in zip(starts, counts, strict=False)]


def _split(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    axis, parts = checked_axis(_list(operator, shapes, 0, 1)[0].fixed(), source.rank), len(operator.outputs)
    size = source.shape[axis]
    return _parts(
        source, axis, [shapes.quotient(size, parts, f"{size.value} is no {parts} equal parts")] * parts
    )


def _split_by_sizes(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    axis = checked_axis(_list(operator, shapes, 2, 1)[0].fixed(), source.rank)
    size, given = source.shape[axis], _list(operator, shapes, 1, len(operator.outputs))
    complaint = f"the parts {present(given)} do not make up {size.value}"
    counts = [size - sum(given) - 1 if count == -1 else count for count in given]
    for count in counts:
        shapes.require_at_least(count, 0, complaint)
    shapes.require_equal(size, sum(counts), complaint)
    return _parts(source, axis, counts)


def _unpack(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    axis, count = checked_axis(operator.options.get("Axis", 0), source.rank), len(operator.outputs)
    shapes.require_equal(
        source.shape[axis], count, f"it has {count} outputs for {source.shape[axis].value} entries"
    )
    return [source.select(axis, index) for index in range(count)]


def _reverse(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    for axis in {checked_axis(axis, source.rank) for axis in shapes.fixed_integers(operator.operand(1))}:
        source = source.slice(axis, source.shape[axis] - 1, source.shape[axis], -1)
    return [source]


def _transpose(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    order = [checked_axis(axis, source.rank) for axis in shapes.fixed_integers(operator.operand(1))]
    if sorted(order) != list(range(source.rank)):
        raise Error(f"{order} is no order of {source.rank} axes")
    return [source.transpose(order)]


def _block_size(operator: Operator, source: View) -> int:
    block: int = operator.options.get("BlockSize", 0)
    if block < 1 or source.rank != 4:
        raise Error(f"it needs four axes and a positive block, not {present(source.shape)} and {block}")
    return block


def _depth_to_space(operator: Operator, shapes: Shapes, source: View) -> list[Piece]:
    block = _block_size(operator, source)
    batch, height, width, depth = source.shape
    channels = shapes.quotient(
        depth, block * block, f"{depth.value} channels are no blocks of {block} by {block}"
    )
    blocks = source.reshape((batch, height, width, block, block, channels))
    return [Piece(blocks.transpose((0, 1, 3, 2, 4, 5)), (batch, height * block, width * block, channels))]


def _space_to_depth(operator: Operator, shapes: Shapes, source: View) -> list[Piece]:
    block = _block_size(operator, source)
    batch, *image, channels = source.shape
    complaint = f"an image of {present(image)} is no blocks of {block} by {block}"
    height, width = (shapes.quotient(size, block, complaint) for size in image)
    blocks = source.reshape((batch, height, block, width, block, channels))
    return [Piece(blocks.transpose((0, 1, 3, 2, 4, 5)), (batch, height, width, channels * block * block))]


def _broadcast(operator: Operator, shapes: Shapes, source: View) -> list[View]:
    return [source.broadcast_to(shapes.integers(operator.operand(1)).flat)]


def _tile(operator: Operator, shapes: Shapes, source: View) -> list[Piece]:
    repeats, sizes, strides = _list(operator, shapes, 1, source.rank), list[Size](), list[Size]()
    for count, size, stride in zip(repeats, source.shape, source.strides, strict=True):
        for length, step in (count, Size(0)), (size, stride):
            sizes += [length] * (length != 1)
            strides += [step] * (length != 1)
    return [Piece(source.strided(sizes, strides), as_shape(map(Size.__mul__, repeats, source.shape)))]


_FIXED_SLICE = _rule(_slice, known=(2,))


def _sliced(operator: Operator, shapes: Shapes) -> Shape | list[Shape]:
    if shapes.has_values(operator.operand(1)):
        return _FIXED_SLICE.shape(operator, shapes)
    # A count of -1 follows from the start, so it is taken from the shape that the output is stored with.
    counts = _list(operator, shapes, 2, len(operator.output.shape))
    return as_shape(
        size if count == -1 else count for count, size in zip(counts, operator.output.shape, strict=True)
    )


def _slice_anywhere(operator: Operator, graph: Graph) -> None:
    if graph.shapes.has_values(operator.operand(1)):
        _FIXED_SLICE.translate(operator, graph)
    else:
        slice_at(graph, graph[operator.operand(0)], operator.operand(1), graph[operator.output])


RULES = {
    "SLICE": replace(_FIXED_SLICE, translate=_slice_anywhere, shape=_sliced),
    "STRIDED_SLICE": _rule(_strided_slice, known=(1, 2, 3)),
    "SPLIT": _rule(_split, known=(0,), data=1),
    "SPLIT_V": _rule(_split_by_sizes, known=(1, 2)),
    "UNPACK": _rule(_unpack),
    "REVERSE_V2": _rule(_reverse, known=(1,)),
    "TRANSPOSE": _rule(_transpose, known=(1,)),
    "DEPTH_TO_SPACE": _rule(_depth_to_space),
    "SPACE_TO_DEPTH": _rule(_space_to_depth),
    "BROADCAST_TO": _rule(_broadcast, known=(1,)),
    "TILE": _rule(_tile, known=(1,)),
}
