"""Padding, and the two operators between batch and space, which pad and crop."""

from collections.abc import Iterator
from itertools import product as combinations

import numpy as np

from ..._error import Error
from .._graph import Graph, Padding
from .._model import Operator
from .._rules import EVERY_TYPE, Rule, same_types
from .._shapes import Shapes, like_input
from .._sizes import Shape, Size, minimum, present, product
from .._views import View

_REFLECT, _SYMMETRIC = 0, 1
_Margins = list[tuple[Size, Size]]


def _margins(operator: Operator, shapes: Shapes, index: int, axes: int) -> _Margins:
    """For each axis, the entries before and after."""
    given = list(shapes.integers(operator.operand(index)).flat)
    complaint = f"the margins are {present(given)}, but {axes} axes need two each that are not negative"
    if len(given) != 2 * axes:
        raise Error(complaint)
    for margin in given:
        shapes.require_at_least(margin, 0, complaint)
    return list(zip(given[::2], given[1::2], strict=True))


def _padded(operator: Operator, shapes: Shapes) -> Shape:
    source = like_input(operator, shapes)
    return tuple(
        size + sum(pair)
        for size, pair in zip(source, _margins(operator, shapes, 1, len(source)), strict=True)
    )


def _copy_inside(operator: Operator, graph: Graph) -> Iterator[tuple[View, int, Size, Size, Size]]:
    """Then gives, from the last axis to the first, the part of the output that is due to be padded along it:
    the view, the axis, and its entries before, inside and after."""
    source, boxes = graph[operator.operand(0)], [graph[operator.output]]
    margins = _margins(operator, graph.shapes, 1, source.rank)
    for axis, (before, _) in enumerate(margins):
        boxes.append(boxes[-1].slice(axis, before, source.shape[axis]))
    graph.copy(source, boxes.pop())
    for axis in reversed(range(source.rank)):
        yield boxes[axis], axis, margins[axis][0], source.shape[axis], margins[axis][1]


def _zero(graph: Graph, output: View) -> View:
    """TFLite Micro ignores a zero point of int16."""
    value = output.quant.zero_point if output.quant and output.itemsize == 1 else 0
    return graph.constant("zero", np.array(value, output.dtype))


def _pad(operator: Operator, graph: Graph) -> None:
    source, output, given = graph[operator.operand(0)], graph[operator.output], operator.optional(2)
    value = graph[given] if given else _zero(graph, output)
    for box, axis, before, size, after in _copy_inside(operator, graph):
        graph.fill(value, box.slice(axis, 0, before))
        graph.fill(value, box.slice(axis, before + size, after))
    graph.paddings.append(
        Padding(operator, source, output, _margins(operator, graph.shapes, 1, source.rank), value)
    )


def _mirror_pad(operator: Operator, graph: Graph) -> None:
    mode = operator.options.get("Mode", _REFLECT)
    if mode not in (_REFLECT, _SYMMETRIC):
        raise Error(f"the mode is {mode}, but must be 0 (REFLECT) or 1 (SYMMETRIC)")
    edge = int(mode == _REFLECT)  # The entries at each end that are not repeated.
    for box, axis, before, size, after in _copy_inside(operator, graph):
        for count, start, mirrored in (
            (before, 0, 2 * before - 1 + edge),
            (after, before + size, before + size - 1 - edge),
        ):
            if count != 0:
                graph.shapes.require_at_least(
                    size, count + edge, f"{size.value} entries cannot mirror {count.value}"
                )
                graph.copy(box.slice(axis, mirrored, count, -1), box.slice(axis, start, count))


def _blocks(operator: Operator, shapes: Shapes) -> tuple[list[int], _Margins]:
    blocks, shape = shapes.fixed_integers(operator.operand(1)), like_input(operator, shapes)
    if len(blocks) != len(shape) - 2 or len(blocks) not in (1, 2) or min(blocks) < 1:
        raise Error(f"the blocks are {blocks}, for the shape {present(shape)}")
    return blocks, _margins(operator, shapes, 2, len(blocks))


def _batched(operator: Operator, shapes: Shapes) -> Shape:
    (blocks, margins), (batch, *image, channels) = _blocks(operator, shapes), like_input(operator, shapes)
    padded = [size + sum(pair) for size, pair in zip(image, margins, strict=True)]
    complaint = f"a padded image of {present(padded)} is no blocks of {blocks}"
    counts = (shapes.quotient(size, block, complaint) for size, block in zip(padded, blocks, strict=True))
    return (batch * product(blocks), *counts, channels)


def _spaced(operator: Operator, shapes: Shapes) -> Shape:
    (blocks, margins), (batch, *counts, channels) = _blocks(operator, shapes), like_input(operator, shapes)
    image = (count * block - sum(pair) for count, block, pair in zip(counts, blocks, margins, strict=True))
    return (
        shapes.quotient(batch, product(blocks), f"a batch of {batch.value} is no blocks of {blocks}"),
        *image,
        channels,
    )


def _stretches(size: Size, block: int, before: Size) -> list[tuple[Size, Size, Size]]:
    """Cuts an axis into the end of a block, whole blocks, and the start of one. Each stretch has its first
    entry, its number of blocks, and its entries in each."""
    head = minimum(-before % block, size) if before % block != 0 else Size(0)
    whole, tail = (size - head) // block, (size - head) % block
    stretches = (Size(0), Size(1), head), (head, whole, Size(block)), (size - tail, Size(1), tail)
    return [each for each in stretches if 0 not in each[1:]]


def _counterparts(operator: Operator, graph: Graph, space: View, batch: View) -> Iterator[tuple[View, View]]:
    """Pairs of views with the same elements. The batch is [block..., items, blocks..., channels]."""
    blocks, margins = _blocks(operator, graph.shapes)
    axes = len(blocks)
    batch = batch.reshape((*blocks, space.shape[0], *batch.shape[1:]))
    order = [axes, *(axis for i in range(axes) for axis in (axes + 1 + i, i)), 2 * axes + 1]
    stretches = (_stretches(space.shape[1 + i], blocks[i], margins[i][0]) for i in range(axes))
    for chosen in combinations(*stretches):
        part, other = space, batch.transpose(order)
        for i, (first, count, entries) in enumerate(chosen):
            axis, place = 1 + 2 * i, first + margins[i][0]
            part = part.slice(axis, first, count * entries).split(axis, (count, entries))
            other = other.slice(axis, place // blocks[i], count).slice(axis + 1, place % blocks[i], entries)
        yield part, other


def _space_to_batch(operator: Operator, graph: Graph) -> None:
    output = graph[operator.output]
    if any(sum(pair) != 0 for pair in _blocks(operator, graph.shapes)[1]):
        graph.fill(_zero(graph, output), output)
    for space, batch in _counterparts(operator, graph, graph[operator.operand(0)], output):
        graph.copy(space, batch)


def _batch_to_space(operator: Operator, graph: Graph) -> None:
    for space, batch in _counterparts(operator, graph, graph[operator.output], graph[operator.operand(0)]):
        graph.copy(batch, space)


_TYPES = same_types(EVERY_TYPE)
RULES = {
    "PAD": Rule(_pad, _padded, _TYPES, known=(1,), only_copies=True),
    "PADV2": Rule(_pad, _padded, _TYPES, known=(1,), only_copies=True),
    "MIRROR_PAD": Rule(_mirror_pad, _padded, _TYPES, known=(1,)),
    "SPACE_TO_BATCH_ND": Rule(_space_to_batch, _batched, _TYPES, known=(1, 2)),
    "BATCH_TO_SPACE_ND": Rule(_batch_to_space, _spaced, _TYPES, known=(1, 2)),
}
