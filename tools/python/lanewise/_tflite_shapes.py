"""Works out every tensor's shape from the inputs', as TFLite does before it runs.

The shapes that a file stores are only those of one input, and say nothing certain about any other.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from ._arrays import Array
from ._error import Error
from ._tflite_model import COPY, ModelTensor, Operator, values_of
from ._tflite_sizes import MisfitError, Shape, Size, UnprovedError, present, product, quotient

SAME_PADDING, _VALID_PADDING = 0, 1
_MOST_INTEGERS = 64  # In a tensor that only serves to compute shapes.
_ONE, _REST = Size(1), Size(-1)


class Shapes:
    """The shapes so far, and the values of the small integer tensors that a model computes from shapes."""

    def __init__(self, inputs: dict[ModelTensor, Shape]) -> None:
        self._shapes = dict(inputs)
        self._integers: dict[ModelTensor, Array] = {}

    def __getitem__(self, tensor: ModelTensor) -> Shape:
        if tensor in self._shapes:
            return self._shapes[tensor]
        if not tensor.is_constant:
            raise Error(f"tensor '{tensor.name}' is read, but nothing has written it")
        return tuple(map(Size, tensor.shape))

    def integers(self, tensor: ModelTensor) -> Array:
        """An array of Size."""
        if tensor in self._integers:
            return self._integers[tensor]
        if tensor in self._shapes or not tensor.is_integer or product(self[tensor]).value > _MOST_INTEGERS:
            raise Error(f"tensor '{tensor.name}' must be a few integers that follow from shapes alone")
        return _array(np.frompyfunc(Size, 1, 1)(values_of(tensor).astype(object)))

    def fixed_integers(self, tensor: ModelTensor) -> list[int]:
        return [size.fixed() for size in self.integers(tensor).flat]

    def _set(self, tensor: ModelTensor, shape: Shape) -> None:
        if tensor in self._shapes or tensor.data is not None:
            raise Error(f"tensor '{tensor.name}' is written, but already has its values")
        self._shapes[tensor] = shape

    def add(self, operator: Operator, rule: "ShapeRule") -> None:
        self._set(operator.outputs[0], rule(operator, self))

    def compute(self, operator: Operator) -> None:
        """Carries out an operator for which is_shape_arithmetic holds."""
        values = _array(_ARITHMETIC[operator.name](operator, self))
        if values.size > _MOST_INTEGERS:
            raise Error(f"it gives {values.size} integers, but those of a shape are at most {_MOST_INTEGERS}")
        self._set(operator.outputs[0], tuple(map(Size, values.shape)))
        self._integers[operator.outputs[0]] = values


ShapeRule = Callable[[Operator, Shapes], Shape]


def _array(sizes: Any) -> Array:
    return np.array(sizes, object)


def like_input(operator: Operator, shapes: Shapes) -> Shape:
    return shapes[operator.operand(0)]


def _broadcast_size(a: Size, b: Size) -> Size:
    if b in (a, _ONE):
        return a
    if a == _ONE:
        return b
    if a.unknowns and b.unknowns:
        return a.derived(b.value if a.value == 1 else a.value)
    return b if a.unknowns else a  # The command checks that the other one is the same, or 1.


def broadcast(operator: Operator, shapes: Shapes) -> Shape:
    backwards = (reversed(shapes[operator.operand(i)]) for i in range(2))
    return tuple(_broadcast_size(a, b) for a, b in zip_longest(*backwards, fillvalue=_ONE))[::-1]


def window_of(operator: Operator) -> tuple[list[int], list[int], list[int]]:
    """The kernel, strides and dilations of a convolution or a pool."""
    options = operator.options
    kernel = [options.get("FilterHeight", 0), options.get("FilterWidth", 0)]
    if "CONV" in operator.name:
        kernel = list(operator.operand(1).shape[1:3])
    strides = [options.get("StrideH", 0), options.get("StrideW", 0)]
    dilations = [options.get("DilationHFactor", 1), options.get("DilationWFactor", 1)]
    if min(*strides, *dilations, *kernel) < 1:
        raise Error(f"the window is {kernel}, the strides {strides} and the dilations {dilations}")
    if options["Padding"] not in (SAME_PADDING, _VALID_PADDING):
        raise Error(f"the padding is {options['Padding']}, but must be 0 (SAME) or 1 (VALID)")
    return kernel, strides, dilations


def pooled(operator: Operator, shapes: Shapes) -> Shape:
    source = like_input(operator, shapes)
    if len(source) != 4:
        raise Error(f"the input has the shape {present(source)}, but needs four axes")
    image = []
    for size, kernel, stride, dilation in zip(source[1:3], *window_of(operator), strict=True):
        reach = 0 if operator.options["Padding"] == SAME_PADDING else (kernel - 1) * dilation
        if reach and size.value <= reach and (size.unknowns or size.value <= reach - stride):
            raise MisfitError(f"a window of {reach + 1} does not fit the shape {present(source)}", size, 2)
        image.append(size if stride == 1 and not reach else size.derived(-((reach - size.value) // stride)))
    return (source[0], *image, source[3])


def convolved(operator: Operator, shapes: Shapes) -> Shape:
    *outer, channels = pooled(operator, shapes)
    filters = operator.operand(1).shape
    if operator.name == "DEPTHWISE_CONV_2D":
        return (*outer, Size(filters[3]))
    quotient(
        channels, Size(filters[3]), f"the input has {channels.value} channels, and the weights {filters[3]}"
    )
    return (*outer, Size(filters[0]))


def fully_connected(operator: Operator, shapes: Shapes) -> Shape:
    source, (columns, depth) = like_input(operator, shapes), map(Size, operator.operand(1).shape)
    # TFLite Micro ignores the option, and goes by the shape that the output is stored with.
    keeps_rank = len(source) == len(operator.outputs[0].shape) and source[-1:] == (depth,)
    complaint = f"the input has the shape {present(source)}, not rows of {depth.value}"
    if source and (keeps_rank or operator.options.get("KeepNumDims")):
        if quotient(source[-1], depth, complaint).value != 1:
            raise Error(complaint)
        return (*source[:-1], columns)
    return quotient(product(source), depth, complaint), columns


def _asked_shape(operator: Operator, shapes: Shapes) -> list[Size]:
    given, output = [*operator.inputs, None][1], operator.outputs[0]
    if given and given.is_integer and len(shapes[given]) == 1:
        return list(shapes.integers(given))
    if (listed := operator.options.get("NewShape", [])) and listed != [0]:
        return list(map(Size, listed))
    # Only TFLite Micro runs this, with the stored shape. Old converters wrote [0] for a scalar.
    lone = output.open_axes if len(output.open_axes) == 1 else ()
    return [_REST if axis in lone else Size(size) for axis, size in enumerate(output.shape)]


def reshaped(operator: Operator, shapes: Shapes) -> Shape:
    source, asked = like_input(operator, shapes), _asked_shape(operator, shapes)
    complaint = f"the shape {present(source)} cannot become {present(asked)}"
    if asked.count(_REST) > 1 or any(size.factor < 0 and size != _REST for size in asked):
        raise Error(complaint)
    elements, known = product(source), product(size for size in asked if size != _REST)
    if _REST in asked:
        asked[asked.index(_REST)] = quotient(elements, known, complaint)
    elif elements != known:
        if elements.value == known.value:
            raise UnprovedError
        raise MisfitError(complaint, elements, known.value // max(elements.value, 1))
    return tuple(asked)


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Error(f"the axis is {axis}, but the rank is {rank}")
    return axis % rank


def squeezed(operator: Operator, shapes: Shapes) -> Shape:
    source = like_input(operator, shapes)
    axes = [_axis(axis, len(source)) for axis in operator.options.get("SqueezeDims", [])]
    axes = axes or [axis for axis, size in enumerate(source) if size.fixed() == 1]
    if any(source[axis].fixed() != 1 for axis in axes):
        raise Error(f"the axes {axes} of the shape {present(source)} are not all of size 1")
    return tuple(size for axis, size in enumerate(source) if axis not in axes)


def expanded(operator: Operator, shapes: Shapes) -> Shape:
    source, (axis,) = like_input(operator, shapes), shapes.fixed_integers(operator.operand(1))
    axis = _axis(axis, len(source) + 1)
    return (*source[:axis], _ONE, *source[axis:])


RESHAPES: dict[str, ShapeRule] = {
    "RESHAPE": reshaped,
    "SQUEEZE": squeezed,
    "EXPAND_DIMS": expanded,
    COPY: like_input,
}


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
    kept = np.multiply.reduce(values, axes, keepdims=True, initial=_ONE)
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


def is_shape_arithmetic(operator: Operator) -> bool:
    """Whether an operator is carried out while importing, and needs no command."""
    gives_integers = len(operator.outputs) == 1 and operator.outputs[0].is_integer
    return operator.name in _ARITHMETIC and gives_integers and operator.activation == "NONE"
