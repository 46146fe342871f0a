"""Arithmetic, pools, activations, softmax and reductions.

`fixed_point` chooses TFLite Micro's arithmetic over ONNX Runtime's, and `clamp` is (min, max) in the output's
stored units.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from . import _core
from ._arrays import Array, DType, Like, Tensor
from ._layers import Clamp, Padding, PerAxis
from ._operands import Quant

OwnFunction = Literal["sigmoid", "tanh", "silu", "gelu", "hard_swish", "exp", "erf", "gelu_tanh"]
Function = OwnFunction | Literal["sin", "cos", "log", "rsqrt", "sqrt", "abs", "floor", "ceil", "round"]
Arithmetic = Literal["subtract", "divide", "maximum", "minimum", "squared_difference", "prelu"]
Comparison = Literal["equal", "not_equal", "less", "less_equal"]
Reduction = Literal["sum", "mean", "max", "min", "argmax", "argmin"]


def add(
    a: Like,
    b: Tensor,
    *,
    a_quant: Quant | None = None,
    b_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """Of integers or float32, which broadcast as in numpy. The dtype is that of `a` by default.

    Give all three quantizations, or for plain integers none. `fixed_point` chooses TFLite Micro's arithmetic
    over ONNX Runtime's; wider integers than 8 bits always have it.
    """
    return _core.binary("add", a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out)


def multiply(
    a: Like,
    b: Tensor,
    *,
    a_quant: Quant | None = None,
    b_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """As `add`."""
    return _core.binary("multiply", a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out)


def combine(
    a: Like,
    b: Tensor,
    function: Arithmetic | Comparison,
    *,
    a_quant: Quant | None = None,
    b_quant: Quant | None = None,
    output_quant: Quant | None = None,
    fixed_point: bool = False,
    clamp: Clamp = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """As `add`. A comparison gives 0 or 1 as uint8.

    On quantized integers all but "divide" have TFLite Micro's arithmetic, whatever `fixed_point` is.
    """
    return _core.binary(function, a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out)


def max_pool(
    input: Like,
    window: PerAxis | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    clamp: Clamp = None,
    out: Like | None = None,
) -> Like:
    """Of 8-bit or int16 [batch, spatial..., C], with the geometry of `conv`. With no window it is global.

    The stride is 1 by default, as in ONNX, and not the window as in PyTorch.
    """
    return _core.pool("max", input, window, stride, dilation, padding, None, None, False, clamp, out)


def average_pool(
    input: Like,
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
    out: Like | None = None,
) -> Like:
    """As `max_pool`. The output's quantization is the input's by default."""
    kind = "padded average" if count_padding else "average"
    quants = input_quant, input_quant if output_quant is None else output_quant
    return _core.pool(kind, input, window, stride, dilation, padding, *quants, fixed_point, clamp, out)


def activate(
    input: Like,
    function: Function | Tensor,
    *,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """Applies a named function to float32 or 8 bits, or a table of 256 bytes to 8 bits.

    A named function on 8 bits needs both quantizations. A table of another dtype than the input's needs
    `dtype`. Sigmoid, tanh and rsqrt also take int16, where the first two give the scale 1/32768.
    """
    return _core.activate(input, function, input_quant, output_quant, dtype, out)


class _TableBytes(bytearray):
    """The memory of a table. Through the array's `base`, the extension learns what input it was made for."""

    made_for: Quant


def activation_table(
    function: Function, input_quant: Quant, output_quant: Quant, dtype: DType = None
) -> Array:
    """The table with which `activate` does the same as with the function's name, on arrays of this dtype.

    The dtype is uint8 by default, or int8 if a zero point is negative.
    """
    if dtype is None:
        quants = [each for each in (input_quant, output_quant) if isinstance(each, Quant)]
        dtype = "int8" if any((each.zero_point < 0).any() for each in quants) else "uint8"
    table = _core.activation_table(function, input_quant, output_quant, dtype)
    memory = _TableBytes(table.tobytes())
    memory.made_for = input_quant
    return np.ndarray(table.shape, table.dtype, memory)


def softmax(
    input: Like,
    axis: int = -1,
    *,
    beta: float = 1,
    input_quant: Quant | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """Of float32, or with `input_quant` of 8 bits or int16 in fixed point.

    An 8-bit output has scale 1/256 and its minimum as zero point. One of int16 has 1/65536 and its minimum
    after 8 bits, and 1/32768 and 0 after int16.
    """
    return _core.softmax("softmax", input, axis, beta, input_quant, dtype, out)


def log_softmax(input: Like, axis: int = -1, *, input_quant: Quant, out: Like | None = None) -> Like:
    """Of 8 bits. The output has scale 1/16, and its maximum as zero point."""
    return _core.softmax("log_softmax", input, axis, 1, input_quant, None, out)


def l2_normalize(input: Like, axis: int = -1, *, input_quant: Quant, out: Like | None = None) -> Like:
    """Of 8 bits. The output has scale 1/128, and the zero point 0 for int8 or 128 for uint8."""
    return _core.softmax("l2_normalize", input, axis, 1, input_quant, None, out)


def reduce(
    input: Like,
    function: Reduction,
    axis: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """Of integers or float32, over some axes or all. Indices, and sums of plain integers, are int32.

    A quantized mean keeps the input's quantization by default, and a quantized sum needs both.
    """
    if function == "mean" and output_quant is None:
        output_quant = input_quant
    return _core.reduce(function, input, axis, keepdims, input_quant, output_quant, dtype, out)
