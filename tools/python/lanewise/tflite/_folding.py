"""Carries out the integer arithmetic that a model does on shapes, which then needs no command."""

import math
import operator as python
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._arrays import Array
from .._error import Error
from ._graph import Graph
from ._model import COPY, Model, ModelTensor, Operator
from ._operators import RULES
from ._shapes import MOST_INTEGERS, Shapes, broadcast_shapes, like_input
from ._sizes import Size, as_shape, maximum, minimum, present
from ._views import SCRATCH, Storage, View, new_view


def _array(sizes: Any) -> Array:
    return np.array(sizes, object)


def _first(operator: Operator, shapes: Shapes) -> Array:
    return shapes.integers(operator.operand(0))


def _binary(function: Callable[[Size, Size], Size], operator: Operator, shapes: Shapes) -> Any:
    return np.frompyfunc(function, 2, 1)(_first(operator, shapes), shapes.integers(operator.operand(1)))


def _divide_toward_zero(a: Size, b: Size) -> Size:
    if a.is_never_negative and b.is_never_negative:
        return a // b
    return Size(abs(a.fixed()) // abs(b.fixed()) * (-1 if a.value * b.value < 0 else 1))


def _reduce(function: Callable[[Size, Size], Size], operator: Operator, shapes: Shapes) -> Any:
    values, combine = _first(operator, shapes), np.frompyfunc(function, 2, 1)
    axes = tuple({axis % max(values.ndim, 1) for axis in shapes.fixed_integers(operator.operand(1))})
    if not values.size:
        values = np.full([size or 1 for size in values.shape], Size(function is python.mul))
    kept = reduce(lambda rest, axis: combine.reduce(rest, axis, keepdims=True), axes, values)
    return kept if operator.options.get("KeepDims") else np.squeeze(kept, axes)


def _gather(operator: Operator, shapes: Shapes) -> Any:
    indices = operator.operand(1)
    places = np.array(shapes.fixed_integers(indices), np.int64).reshape(present(shapes[indices]))
    if (places < 0).any():
        raise Error(f"it has the index {places.min()}")
    return np.take(_first(operator, shapes), places, operator.options.get("Axis", 0))


def _range(operator: Operator, shapes: Shapes) -> Any:
    (start,), (stop,), (step,) = (shapes.fixed_integers(operator.operand(i)) for i in range(3))
    return as_shape(range(start, stop, step)[: MOST_INTEGERS + 1])


_ARITHMETIC: dict[str, Callable[[Operator, Shapes], Any]] = {
    "SHAPE": like_input,
    "RANK": lambda operator, shapes: Size(len(like_input(operator, shapes))),
    "BROADCAST_ARGS": lambda operator, shapes: broadcast_shapes(
        *(list(shapes.integers(operator.operand(i)).flat) for i in range(2))
    ),
    "CAST": _first,
    "GATHER": _gather,
    "RANGE": _range,
    "NEG": lambda operator, shapes: -_first(operator, shapes),
    "ADD": partial(_binary, python.add),
    "SUB": partial(_binary, python.sub),
    "MUL": partial(_binary, python.mul),
    "DIV": partial(_binary, _divide_toward_zero),
    "FLOOR_DIV": partial(_binary, python.floordiv),
    "FLOOR_MOD": partial(_binary, python.mod),
    "MAXIMUM": partial(_binary, maximum),
    "MINIMUM": partial(_binary, minimum),
    "SUM": partial(_reduce, python.add),
    "REDUCE_PROD": partial(_reduce, python.mul),
}
FOLDABLE = sorted({*_ARITHMETIC, *(name for name, rule in RULES.items() if rule.only_copies)} - {COPY})


class _Mover(Graph):
    """Carries out a translation that only copies, on arrays of Size."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__(Model([], [], []), shapes, {})
        self._cells: dict[Storage, Array] = {}

    def _new(self, tensor: ModelTensor) -> View:
        view = new_view(tensor.name, SCRATCH, tensor.dtype, self.shapes[tensor], None)
        is_output = tensor in self._operator.outputs
        count = math.prod(size.fixed() for size in view.shape)
        self._cells[view.storage] = (
            np.empty(count, object) if is_output else self.shapes.integers(tensor).ravel()
        )
        return view

    def _places(self, view: View) -> Array:
        if view.storage.values is not None:
            self._cells[view.storage] = _array(as_shape(view.storage.values.ravel().tolist()))
        axes = np.indices([size.fixed() for size in view.shape], sparse=True)
        places = sum(axis * stride.fixed() for axis, stride in zip(axes, view.strides, strict=True))
        return np.asarray((places + view.offset.fixed()) // view.itemsize)

    def copy(self, source: View, target: View) -> None:
        super().copy(source, target)
        read, written = self._places(source), self._places(target)
        self._cells[target.storage][written] = self._cells[source.storage][read]

    def result(self, tensor: ModelTensor) -> Array:
        return self._cells[self[tensor].storage].reshape(present(self.shapes[tensor]))


def is_known(tensor: ModelTensor | None, folded: set[ModelTensor]) -> bool:
    """Whether it is a few integers whose values the importer has."""
    if not tensor or tensor in folded:
        return True
    return tensor.is_constant and tensor.is_integer and math.prod(tensor.shape) <= MOST_INTEGERS


def _is_plain_integers(tensor: ModelTensor) -> bool:
    return tensor.is_integer and not tensor.scales.any() and math.prod(tensor.shape) <= MOST_INTEGERS


def folded_operators(model: Model) -> set[Operator]:
    """Those that compute a few integers from shapes and constants alone."""
    operators, tensors = set(), set[ModelTensor]()
    for operator in model.operators:
        if (
            operator.name not in FOLDABLE
            or operator.activation != "NONE"
            or operator.options.get("BatchDims")
        ):
            continue
        has_inputs = operator.name in ("SHAPE", "RANK") or all(
            is_known(each, tensors) for each in operator.inputs
        )
        if has_inputs and operator.outputs and all(map(_is_plain_integers, operator.outputs)):
            operators.add(operator)
            tensors.update(operator.outputs)
    return operators


def _check_count(count: int) -> None:
    if count > MOST_INTEGERS:
        raise Error(f"it gives {count} integers, but those of a shape are at most {MOST_INTEGERS}")


def fold(operator: Operator, shapes: Shapes) -> None:
    if operator.name in _ARITHMETIC:
        values = _array(_ARITHMETIC[operator.name](operator, shapes))
        _check_count(values.size)
        shapes.add(operator, as_shape(values.shape))
        shapes.folded[operator.output] = values
        return
    rule, mover = RULES[operator.name], _Mover(shapes)
    shapes.add(operator, rule.shape(operator, shapes))
    for output in operator.outputs:
        _check_count(math.prod(max(size.fixed(), 1) for size in shapes[output]))
    mover.translate(operator, rule.translate)
    shapes.folded |= {output: mover.result(output) for output in operator.outputs}
