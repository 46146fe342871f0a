"""GEMM and convolution."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import DType, Like, Tensor
from ._operands import PackedWeights, Quant

PerAxis = int | Sequence[int]
Padding = int | Sequence[int | tuple[int, int]]
Clamp = tuple[float, float] | None


@dataclass(kw_only=True, eq=False, slots=True)
class Fusion:
    """What follows a layer with an 8-bit output: `add` with a residual, then `activate` with a table.

    Either may be left out. The bits are those of the separate calls. `result_quant` is that of the layer's
    own result, and `sum_quant` that of the sum; both are the output's by default. `clamp` and `fixed_point`
    are the addition's, and `residual_first` makes it residual + result, which may round differently.
    """

    __module__ = "lanewise"

    residual: Tensor | None = None
    residual_quant: Quant | None = None
    result_quant: Quant | None = None
    sum_quant: Quant | None = None
    clamp: Clamp = None
    fixed_point: bool = False
    residual_first: bool = False
    table: Tensor | None = None


_values_of = attrgetter(*(field.name for field in fields(Fusion)))


def _fused(fusion: Fusion) -> tuple[object, ...]:
    if not isinstance(fusion, Fusion):
        raise TypeError(f"fusion is of type {type(fusion).__name__}, but must be a Fusion")
    return _values_of(fusion)


def multipliers(reals: ArrayLike) -> NDArray[np.int32]:
    """The [N, 2] array that makes a layer requantize in fixed point.

    Each real number is input scale * weights' scale / output scale: one in all, or one for each channel.
    """
    return np.array([_core.multiplier(real) for real in np.ravel(reals).tolist()], np.int32).reshape(-1, 2)


def gemm(
    input: Like,
    weights: Tensor | PackedWeights,
    bias: Tensor | None = None,
    *,
    input_quant: Quant | None = None,
    weights_quant: Quant | None = None,
    output_quant: Quant | None = None,
    multipliers: Tensor | None = None,
    single_round: bool = False,
    clamp: Clamp = None,
    fusion: Fusion | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """input [..., M, K] times weights [K, N] or [..., K, N], both 8-bit.

    Unless `dtype` or `out` says otherwise, the output has the input's dtype with `output_quant`, is float32
    with a float32 bias, and is otherwise the int32 sum. `clamp` is (min, max) in the output's stored units.
    With `multipliers`, it is rounded as in TFLite Micro, or with `single_round` as in TFLite's other mode.
    """
    quants = input_quant, weights_quant, output_quant
    fused = None if fusion is None else _fused(fusion)
    return _core.layer(
        input, weights, bias, quants, multipliers, single_round, clamp, dtype, out, fused, None
    )


def conv(
    input: Like,
    weights: Tensor | PackedWeights,
    bias: Tensor | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    groups: int = 1,
    input_quant: Quant | None = None,
    weights_quant: Quant | None = None,
    output_quant: Quant | None = None,
    multipliers: Tensor | None = None,
    single_round: bool = False,
    clamp: Clamp = None,
    fusion: Fusion | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """input [batch, spatial..., C] with weights [N, kernel..., C / groups]; for NCHW, pass transposed views.

    An axis's padding is a number or (before, after). The other arguments are those of `gemm`.
    """
    quants, moves = (input_quant, weights_quant, output_quant), (stride, dilation, padding, groups)
    fused = None if fusion is None else _fused(fusion)
    return _core.layer(
        input, weights, bias, quants, multipliers, single_round, clamp, dtype, out, fused, moves
    )


def transposed_conv(
    input: Like,
    weights: Tensor | PackedWeights,
    bias: Tensor | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    input_quant: Quant | None = None,
    weights_quant: Quant | None = None,
    output_quant: Quant | None = None,
    multipliers: Tensor | None = None,
    single_round: bool = False,
    clamp: Clamp = None,
    dtype: DType = None,
    out: Like | None = None,
) -> Like:
    """The transpose of `conv`, with weights [N, kernel..., C / groups] as there.

    Input position i and tap t add to output position i * stride + t * dilation - the padding before.
    """
    quants = input_quant, weights_quant, output_quant
    moves = stride, dilation, padding, groups, output_padding
    return _core.layer(
        input, weights, bias, quants, multipliers, single_round, clamp, dtype, out, None, moves
    )
