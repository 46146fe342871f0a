"""Gives the open axes of a model's inputs their symbols, and finds first values that suit it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

from .._arrays import Array
from .._error import Error
from ._folding import fold, folded_operators
from ._graph import Graph
from ._model import Model, ModelTensor, Operator, about
from ._operators import RULES
from ._shapes import Shapes
from ._sizes import MisfitError, Shape, Size, UnprovedError, as_shape, present, symbol

_MOST_SYMBOLS, _MOST_TRIES = 64, 40


class Openness(Enum):
    """Which axes stay open, in the order in which they are tried. The others keep their first values."""

    ALL = auto()
    ONE_BATCH = auto()  # The first axes alone, and all of one size.
    NONE = auto()


def _axis_name(axis: int, rank: int) -> str:
    names = ("batch", "height", "width", "channels") if rank == 4 else ("batch",)
    return names[axis] if axis < len(names) else f"axis{axis}"


def _input_shapes(model: Model, openness: Openness, values: dict[str, int]) -> dict[ModelTensor, Shape]:
    """An axis that has no entry in `values` gets its stored size."""
    shapes, counts = {}, Counter[str]()
    batch: Size | None = None
    for tensor in model.inputs:
        sizes = list(as_shape(tensor.shape))
        for axis in tensor.open_axes:
            name = _axis_name(axis, len(sizes))
            value = values.get(name, tensor.shape[axis])
            counts[name] += 1
            if openness is Openness.ALL:
                sizes[axis] = symbol(name if counts[name] == 1 else f"{name}#{counts[name]}", value)
            elif openness is Openness.ONE_BATCH and axis == 0:
                sizes[axis] = batch = batch or symbol(name, value)
                if batch.value != value:
                    raise UnprovedError
            else:
                sizes[axis] = Size(value)
        shapes[tensor] = tuple(sizes)
    if openness is Openness.ALL and counts.total() > _MOST_SYMBOLS:
        raise UnprovedError
    return shapes


def _may_be_reshaped(operator: Operator, sizes: list[int]) -> bool:
    """Whether TFLite Micro writes the same bytes for the stored shape as for these sizes."""
    stored = operator.output.shape
    if operator.name in ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"):
        return math.prod(stored) == math.prod(sizes)
    if operator.name == "FULLY_CONNECTED":
        return math.prod(stored) == math.prod(sizes) and list(stored[-1:]) == sizes[-1:]
    return [size for size in stored if size != 1] == [size for size in sizes if size != 1]


def _as_stored(operator: Operator, found: Shape) -> list[Operator]:
    """TFLite Micro goes by the shapes that the file stores. Where one differs, a reshape follows."""
    output, sizes = operator.output, present(found)
    is_certain = not output.open_axes and not any(size.is_open for size in found)
    # A converter that cannot tell a shape stores none.
    if (
        list(output.shape) == sizes
        or not output.shape
        or (not is_certain and len(sizes) == len(output.shape))
    ):
        return [operator]
    if not _may_be_reshaped(operator, sizes):
        if is_certain:
            raise Error(
                f"it gives the shape {sizes}, but the file has {list(output.shape)} for '{output.name}'"
            )
        return [operator]
    computed = replace(output, shape=tuple(sizes))
    return [
        replace(operator, outputs=[computed]),
        Operator("RESHAPE", [computed], [output], {}, "NONE", operator.place),
    ]


def _follow(model: Model, inputs: dict[ModelTensor, Shape]) -> Shapes:
    shapes, folded = Shapes(inputs), folded_operators(model)
    is_as_stored = all(present(shape) == list(tensor.shape) for tensor, shape in inputs.items())
    for operator in model.operators:
        shapes.place = operator.place
        with about(operator):
            if operator in folded:
                fold(operator, shapes)
                continue
            found = RULES[operator.name].shape(operator, shapes)
            steps = _as_stored(operator, found) if is_as_stored and isinstance(found, tuple) else [operator]
            for step in steps:
                shapes.add(step, found if step is steps[0] else RULES[step.name].shape(step, shapes))
            shapes.operators += steps
    return shapes


def _translate(model: Model, shapes: Shapes, first: Mapping[ModelTensor, Array]) -> Graph:
    graph = Graph(model, shapes, first)
    for operator in shapes.operators:
        with about(operator):
            graph.translate(operator, RULES[operator.name].translate)
    return graph


def find_graph(
    model: Model,
    first: Mapping[ModelTensor, Array],
    openness: Openness,
    values: dict[str, int],
    fixed_batch: bool,
) -> Graph:
    """A file stores 1 for an open size. If the model cannot run on that, `values` is raised until it can."""
    for _ in range(_MOST_TRIES):
        inputs = _input_shapes(model, openness, values)
        try:
            return _translate(model, _follow(model, inputs), first)
        except MisfitError as error:
            complaint, name = str(error), (error.symbol or "").partition("#")[0]
            if not name or error.factor < 2 or (name == "batch" and fixed_batch):
                break
            now = next(
                size.value for shape in inputs.values() for size in shape if size.symbol == error.symbol
            )
            values[name] = max(now, 1) * error.factor
    raise Error(complaint)
