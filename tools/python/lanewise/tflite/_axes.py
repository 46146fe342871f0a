"""Gives the open axes of a model's inputs their symbols, and those their first values."""

from collections import Counter
from enum import Enum, auto

from .._error import Error
from ._folding import fold, folded_operators
from ._model import Model, ModelTensor, about
from ._operators import RULES
from ._shapes import Shapes
from ._sizes import MisfitError, Shape, Size, UnprovedError, as_shape, symbol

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
            else:
                sizes[axis] = Size(value)
        shapes[tensor] = tuple(sizes)
    if openness is Openness.ALL and counts.total() > _MOST_SYMBOLS:
        raise UnprovedError
    return shapes


def _follow(model: Model, inputs: dict[ModelTensor, Shape]) -> Shapes:
    shapes, folded = Shapes(inputs), folded_operators(model)
    for operator in model.operators:
        with about(operator):
            if operator in folded:
                fold(operator, shapes)
            else:
                shapes.add(operator, RULES[operator.name].shape(operator, shapes))
    return shapes


def find_shapes(model: Model, openness: Openness, values: dict[str, int], fixed_batch: bool) -> Shapes:
    """A file stores 1 for an open size. If the model cannot run on that, `values` is raised until it can."""
    for _ in range(_MOST_TRIES):
        inputs = _input_shapes(model, openness, values)
        try:
            return _follow(model, inputs)
        except MisfitError as error:
            complaint, name = str(error), (error.symbol or "").partition("#")[0]
            if not name or error.factor < 2 or (name == "batch" and fixed_batch):
                break
            now = next(
                size.value for shape in inputs.values() for size in shape if size.symbol == error.symbol
            )
            values[name] = max(now, 1) * error.factor
    raise Error(complaint)
