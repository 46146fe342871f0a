"""Conversion. Like every operation, each function returns its output, which is `out` if that is given."""

from typing import Literal

from . import _core
from ._arrays import DType, Like
from ._operands import Quant, chosen_quant

Rounding = Literal["even", "zero", "up", "down", "away"]


def convert(
    input: Like,
    dtype: DType = None,
    *,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    rounding: Rounding = "even",
    out: Like | None = None,
) -> Like:
    """Any strides, dtype and quantization to any other. Between integers, give both quantizations or neither.

    Without `dtype` or `out`, `input_quant` alone gives float32, floats with `output_quant` give what
    `quantize` does, and otherwise the dtype stays, unless only the other 8-bit one holds the values.
    """
    return _core.convert(input, input_quant, output_quant, rounding, False, dtype, out)


def quantize(
    input: Like, quant: Quant, dtype: DType = None, *, rounding: Rounding = "even", out: Like | None = None
) -> Like:
    """Floats to integers: by default uint8, or int8 if a zero point is negative.

    With zero point 0, negative values need a `dtype`, since uint8 would lose them.
    """
    return _core.convert(input, None, quant, rounding, True, dtype, out)


def dequantize(input: Like, quant: Quant, dtype: DType = None, *, out: Like | None = None) -> Like:
    """Integers to floats, by default float32."""
    if quant is None:
        raise TypeError("quant is None, but must be a Quant")
    return _core.convert(input, quant, None, "even", False, dtype, out)


def dynamic_quantize(
    input: Like,
    dtype: DType = None,
    *,
    per_row: bool = False,
    symmetric: bool = False,
    out: Like | None = None,
) -> tuple[Like, Quant]:
    """float32 to 8 bits, and the quantization that it chose. The dtype is uint8, or int8 if symmetric."""
    output, scale, zero_point = _core.dynamic_quantize(input, per_row, symmetric, dtype, out)
    return output, chosen_quant(scale, zero_point)
