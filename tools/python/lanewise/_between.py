"""The operations between layers.

`fixed_point` chooses TFLite Micro's arithmetic over ONNX Runtime's, and `clamp` is (min, max) in the output's
stored units.
"""

from typing import Literal

from . import _core
from ._arrays import Array, DType, Like, Tensor
from ._layers import Clamp, Padding, PerAxis
from ._operands import Quant

Function = Literal["sigmoid", "tanh", "silu", "gelu", "hard_swish"]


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
    """Of 8-bit arrays, which broadcast as in numpy. The dtype is that of `a` by default.

    `fixed_point` chooses TFLite Micro's arithmetic over ONNX Runtime's.
    """
    return _core.binary(False, a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out)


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
    return _core.binary(True, a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out)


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
    """Of 8-bit [batch, spatial..., C], with the geometry of `conv`. With no window it is global."""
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
    """Applies a named function to float32 or 8 bits, or a table of 256 bytes to 8 bits."""
    return _core.activate(input, function, input_quant, output_quant, dtype, out)


def activation_table(
    function: Function, input_quant: Quant, output_quant: Quant, dtype: DType = "uint8"
) -> Array:
    """The table with which `activate` does the same as with the function's name, on arrays of this dtype."""
    return _core.activation_table(function, input_quant, output_quant, dtype)


def softmax(
    input: Like, axis: int = -1, *, beta: float = 1, input_quant: Quant | None = None, out: Like | None = None
) -> Like:
    """Of float32, or of 8 bits in fixed point: that output has scale 1/256 and its minimum as zero point."""
    return _core.softmax(input, axis, beta, input_quant, out)
