"""The commands between layers. Each returns its output, which is `out` if that is given.

`fixed_point` chooses TFLite Micro's arithmetic over ONNX Runtime's, and `clamp` is (min, max) in the output's
stored units.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ._library import CLAMP, BinaryCommand, PoolCommand, execute, library, make_table
from ._operands import Array, Quant, describe
from ._operations import Padding, PerAxis, _output, _Window

Clamp = tuple[float, float] | None

_ADD, _MULTIPLY = range(2)
_MAX, _AVERAGE, _AVERAGE_PADDED = range(3)
_TABLE = 0
_FUNCTIONS = {"sigmoid": 1, "tanh": 2, "silu": 3, "gelu": 4, "hard_swish": 5}


def _run(command: BinaryCommand | PoolCommand, fixed_point: bool, clamp: Clamp) -> None:
    command.requant = bool(fixed_point)
    if clamp is not None:
        command.activation, (command.min, command.max) = CLAMP, clamp
    execute(command)


def _binary(
    function: int,
    a: Array,
    b: Array,
    quants: Sequence[Quant | None],
    fixed_point: bool,
    clamp: Clamp,
    dtype: DTypeLike | None,
    out: Array | None,
) -> Array:
    out = _output(out, np.broadcast_shapes(a.shape, b.shape), dtype, a.dtype)
    tensors = list(map(describe, ("a", "b", "output"), (a, b, out), quants))
    _run(library().lw_make_binary(function, *tensors), fixed_point, clamp)
    return out


def add(
    a: Array,
    b: Array,
    *,
    a_quant: Quant | None = None,
    b_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Of 8-bit arrays, which broadcast as in numpy. The dtype is that of `a` by default."""
    return _binary(_ADD, a, b, (a_quant, b_quant, output_quant), fixed_point, clamp, dtype, out)


def multiply(
    a: Array,
    b: Array,
    *,
    a_quant: Quant | None = None,
    b_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """As `add`."""
    return _binary(_MULTIPLY, a, b, (a_quant, b_quant, output_quant), fixed_point, clamp, dtype, out)


def _pool(
    function: int,
    input: Array,
    geometry: tuple[PerAxis | None, PerAxis, PerAxis, Padding],
    quants: Sequence[Quant | None],
    fixed_point: bool,
    clamp: Clamp,
    out: Array | None,
) -> Array:
    window, stride, dilation, padding = geometry
    moves = _Window.of(input.ndim, stride, dilation, padding, 1)
    sizes = _Window.each_axis(input.ndim, "window", input.shape[1:-1] if window is None else window, 1)
    out = _output(out, moves.output_shape(input.shape, (input.shape[-1], *sizes, 1)), None, input.dtype)
    tensors = list(map(describe, ("input", "output"), (input, out), quants))
    command: PoolCommand = library().lw_make_pool(function, *tensors)
    command.window[: len(sizes)] = sizes
    moves.fill(command)
    _run(command, fixed_point, clamp)
    return out


def max_pool(
    input: Array,
    window: PerAxis | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    clamp: Clamp = None,
    out: Array | None = None,
) -> Array:
    """Of 8-bit [batch, spatial..., C], with the geometry of `conv`. With no window it is global."""
    return _pool(_MAX, input, (window, stride, dilation, padding), (None, None), False, clamp, out)


def average_pool(
    input: Array,
    window: PerAxis | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    count_padding: bool = False,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    out: Array | None = None,
) -> Array:
    """As `max_pool`. The output's quantization is the input's by default."""
    function, quants = (
        _AVERAGE_PADDED if count_padding else _AVERAGE,
        (input_quant, output_quant or input_quant),
    )
    return _pool(function, input, (window, stride, dilation, padding), quants, fixed_point, clamp, out)


def _function(name: str) -> int:
    if name not in _FUNCTIONS:
        raise ValueError(f"function is {name!r}, but must be one of {', '.join(_FUNCTIONS)}")
    return _FUNCTIONS[name]


def activate(
    input: Array,
    function: str | Array,
    *,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Applies sigmoid, tanh, silu, gelu or hard_swish to float32 or 8 bits; or a table of 256 bytes."""
    if isinstance(function, str):
        number, table, usual = _function(function), None, input.dtype
    else:
        number, table, usual = _TABLE, describe("table", function), function.dtype
    out = _output(out, input.shape, dtype, usual)
    tensors = describe("input", input, input_quant), table, describe("output", out, output_quant)
    execute(library().lw_make_activation(number, *tensors))
    return out


def activation_table(
    function: str, input_quant: Quant, output_quant: Quant, dtype: DTypeLike = np.uint8
) -> Array:
    """The table with which `activate` does the same as with the function's name, on arrays of this dtype."""
    table = np.empty(256, dtype)
    tensors = describe("input", table, input_quant), describe("output", table, output_quant)
    make_table(_function(function), *tensors, table.ctypes.data)
    return table


def softmax(
    input: Array,
    axis: int = -1,
    *,
    beta: float = 1,
    input_quant: Quant | None = None,
    out: Array | None = None,
) -> Array:
    """Of float32, or of 8 bits in fixed point: that output has scale 1/256 and its minimum as zero point."""
    if not -input.ndim <= axis < input.ndim:
        raise ValueError(f"axis is {axis}, but the rank is {input.ndim}")
    if np.float32(beta) == 0:
        raise ValueError(f"beta is {beta}, but must be positive")
    out = _output(out, input.shape, None, input.dtype)
    quant = Quant(1 / 256, np.iinfo(out.dtype).min) if out.dtype in (np.int8, np.uint8) else None
    tensors = describe("input", input, input_quant), describe("output", out, quant)
    command = library().lw_make_softmax(*tensors)
    command.axis_from_last, command.beta = (-1 - axis) % input.ndim, beta
    execute(command)
    return out


def dynamic_quantize(
    input: Array,
    dtype: DTypeLike | None = None,
    *,
    per_row: bool = False,
    symmetric: bool = False,
    out: Array | None = None,
) -> tuple[Array, Quant]:
    """float32 to 8 bits, and the quantization that it chose. The dtype is uint8, or int8 if symmetric."""
    out = _output(out, input.shape, dtype, np.int8 if symmetric else np.uint8)
    if symmetric and out.dtype != np.int8:
        raise TypeError(f"the output has dtype {out.dtype}, but a symmetric one must be int8")
    rows = input.shape[:-1] if per_row else ()
    scales, zero_points = np.empty(rows, np.float32), np.zeros(rows, np.int32)
    output = describe("output", out)
    addresses = scales.ctypes.data, None if symmetric else zero_points.ctypes.data
    (library().lw_set_row_scales if per_row else library().lw_set_dynamic_scale)(output, *addresses)
    execute(library().lw_make_dynamic_quantize(describe("input", input), output))
    return out, Quant(scales, zero_points)
