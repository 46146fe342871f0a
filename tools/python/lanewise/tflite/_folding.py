"""Carries out the integer arithmetic that a model does on shapes, which then needs no command."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from .._error import Error
from ._model import COPY, Model, ModelTensor, Operator
from ._operators.reshapes import RESHAPES
from ._shapes import MOST_INTEGERS, Shapes, like_input
from ._sizes import Size, as_shape, present


def _array(sizes: Any) -> Array:
    return np.array(sizes, object)


def _first(operator: Operator, shapes: Shapes) -> Array:
    return shapes.integers(operator.operand(0))


def _all(operator: Operator, shapes: Shapes) -> list[Array]:
    return [shapes.integers(operator.operand(i)) for i in range(len(operator.inputs))]


def _slice(operator: Operator, shapes: Shapes) -> Any:
    options = operator.options
    if options.get("EllipsisMask") or options.get("NewAxisMask") or options.get("Offset"):
        raise Error("an ellipsis, a new axis or an offset is not supported")
    index: list[int | slice] = []
    bounds = (shapes.fixed_integers(operator.operand(i)) for i in (1, 2, 3))
    for axis, (begin, end, step) in enumerate(zip(*bounds, strict=True)):
        whole_start, whole_end, shrinks = (
            options.get(f"{name}Mask", 0) >> axis & 1 for name in ("Begin", "End", "ShrinkAxis")
        )
        part = slice(None if whole_start else begin, None if whole_end else end, step)
        index.append((part.start or 0) if shrinks else part)
    return _first(operator, shapes)[tuple(index)]


def _gather(operator: Operator, shapes: Shapes) -> Any:
    indices = operator.operand(1)
    places = np.array(shapes.fixed_integers(indices), np.int64).reshape(present(shapes[indices]))
    if operator.options.get("BatchDims") or (places < 0).any():
        raise Error("batch axes and negative indices are not supported")
    return np.take(_first(operator, shapes), places, operator.options.get("Axis", 0))


def _reduce_product(operator: Operator, shapes: Shapes) -> Any:
    values, axes = _first(operator, shapes), tuple(shapes.fixed_integers(operator.operand(1)))
    kept = np.multiply.reduce(values, axes, keepdims=True, initial=Size(1))
    return kept if operator.options.get("KeepDims") else np.squeeze(_array(kept), axes)


def _rearrange(operator: Operator, shapes: Shapes) -> Array:
    return _first(operator, shapes).reshape(
        [size.fixed() for size in RESHAPES[operator.name](operator, shapes)]
    )


_ARITHMETIC: dict[str, Callable[[Operator, Shapes], Any]] = {
    "SHAPE": like_input,
    "CAST": _first,
    "STRIDED_SLICE": _slice,
    "GATHER": _gather,
    "PACK": lambda operator, shapes: np.stack(_all(operator, shapes), operator.options.get("Axis", 0)),
    "CONCATENATION": lambda operator, shapes: np.concatenate(
        _all(operator, shapes), operator.options.get("Axis", 0)
    ),
    "MUL": lambda operator, shapes: _first(operator, shapes) * shapes.integers(operator.operand(1)),
    "REDUCE_PROD": _reduce_product,
    **dict.fromkeys(RESHAPES, _rearrange),
}


def folded_operators(model: Model) -> set[Operator]:
    """Those that compute integers from shapes and a few constants alone."""
    folded, known = set(), set[ModelTensor]()

    def is_known(tensor: ModelTensor | None) -> bool:
        if not tensor or tensor in known:
            return True
        return tensor.is_constant and tensor.is_integer and math.prod(tensor.shape) <= MOST_INTEGERS

    for operator in model.operators:
        gives_integers = len(operator.outputs) == 1 and operator.output.is_integer
        is_arithmetic = (
            operator.name in _ARITHMETIC and operator.name != COPY and operator.activation == "NONE"
        )
        if (
            gives_integers
            and is_arithmetic
            and (operator.name == "SHAPE" or all(map(is_known, operator.inputs)))
        ):
            folded.add(operator)
            known.add(operator.output)
    return folded


def fold(operator: Operator, shapes: Shapes) -> None:
    values = _array(_ARITHMETIC[operator.name](operator, shapes))
    if values.size > MOST_INTEGERS:
        raise Error(f"it gives {values.size} integers, but those of a shape are at most {MOST_INTEGERS}")
    shapes.add(operator, as_shape(values.shape))
    shapes.folded[operator.output] = values
