"""Works out every tensor's shape from the inputs', as TFLite does before it runs.

The shapes that a file stores are only those of one input, and say nothing certain about any other.
"""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np

from .._arrays import Array
from .._error import Error
from ._model import ModelTensor, Operator, values_of
from ._sizes import MisfitError, Shape, Size, as_shape, maximum, present, product

MOST_INTEGERS = 64  # In a tensor that only serves to compute shapes.

# One shape, or a list with one for each output.
ShapeRule = Callable[[Operator, "Shapes"], Shape | list[Shape]]


class Shapes:
    """The shapes so far, and the values of the small integer tensors that a model computes from shapes."""

    def __init__(self, inputs: dict[ModelTensor, Shape]) -> None:
        self._shapes = dict(inputs)
        self.folded: dict[ModelTensor, Array] = {}
        self.operators: list[Operator] = []  # Those that are not folded.
        self.conditions: dict[Size, str] = {}  # Sizes that must not be negative, and who needs that.
        self.place = ""  # Of the present operator.

    def __getitem__(self, tensor: ModelTensor) -> Shape:
        if tensor in self._shapes:
            return self._shapes[tensor]
        if not tensor.is_constant and not tensor.is_variable:
            raise Error(f"tensor '{tensor.name}' is read, but nothing has written it")
        return as_shape(tensor.shape)

    def has_values(self, tensor: ModelTensor) -> bool:
        """Whether they are known while importing."""
        return tensor in self.folded or (tensor.is_constant and tensor not in self._shapes)

    def integers(self, tensor: ModelTensor) -> Array:
        """An array of Size."""
        if tensor in self.folded:
            return self.folded[tensor]
        if tensor in self._shapes or not tensor.is_integer or product(self[tensor]).value > MOST_INTEGERS:
            raise Error(f"tensor '{tensor.name}' must be a few integers that follow from shapes alone")
        return np.array(np.frompyfunc(Size, 1, 1)(values_of(tensor).astype(object)), object)

    def fixed_integers(self, tensor: ModelTensor) -> list[int]:
        return [size.fixed() for size in self.integers(tensor).flat]

    def add(self, operator: Operator, found: Shape | list[Shape]) -> None:
        shapes = found if isinstance(found, list) else [found]
        if len(shapes) != len(operator.outputs):
            raise Error(f"it has {len(operator.outputs)} outputs, but must have {len(shapes)}")
        for tensor, shape in zip(operator.outputs, shapes, strict=True):
            if tensor in self._shapes or tensor.data is not None:
                raise Error(f"tensor '{tensor.name}' is written, but already has its values")
            self._shapes[tensor] = sizes = as_shape(shape)
            if len(sizes) > 8 or min(present(sizes), default=0) < 0 or product(sizes).value >= 2**48:
                raise Error(
                    f"tensor '{tensor.name}' gets the shape {present(sizes)}, which no program can hold"
                )
            for size in sizes:
                self.require_at_least(size, 0, "")

    def require_equal(self, a: Size, b: Size | int, complaint: str) -> None:
        """For every value of the symbols that the program is to accept."""
        if (a - b).value:
            raise Error(complaint)
        self.require_at_least(a, b, complaint)
        self.require_at_least(-a, -b, complaint)

    def require_at_least(self, size: Size, least: Size | int, complaint: str) -> None:
        """For every value of the symbols that the program is to accept."""
        if (size - least).value < 0:
            raise MisfitError(complaint, size, 2)
        if not (size - least).is_never_negative:
            self.conditions.setdefault(size - least, self.place)

    def quotient(self, whole: Size, part: Size | int, complaint: str) -> Size:
        """Of a division that must leave no rest."""
        divisor = part if isinstance(part, int) else part.value
        if not divisor:
            raise Error(complaint)
        if whole.value % divisor:
            raise MisfitError(complaint, whole, divisor // math.gcd(whole.value, divisor))
        self.require_at_least(-(whole % part), 0, complaint)
        return whole // part


def like_input(operator: Operator, shapes: Shapes) -> Shape:
    return shapes[operator.operand(0)]


def _broadcast_size(a: Size, b: Size) -> Size:
    if b in (a, 1):
        return a
    if a == 1:
        return b
    if a.is_open and b.is_open:
        return maximum(a, b)
    return b if a.is_open else a  # The command checks that the other one is the same, or 1.


def broadcast_shapes(a: Sequence[Size], b: Sequence[Size]) -> Shape:
    pairs = zip_longest(reversed(a), reversed(b), fillvalue=Size(1))
    return tuple(_broadcast_size(*pair) for pair in pairs)[::-1]


def broadcast(operator: Operator, shapes: Shapes) -> Shape:
    return broadcast_shapes(shapes[operator.operand(0)], shapes[operator.operand(1)])


def checked_axis(axis: int, rank: int) -> int:
    """A negative axis counts from the end."""
    if not -rank <= axis < rank:
        raise Error(f"the axis is {axis}, but the rank is {rank}")
    return axis % rank
