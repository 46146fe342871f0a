"""GEMM and convolution."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import DType, Like, Tensor, refuse_masked
from ._operands import PackedWeights, Quant

if TYPE_CHECKING:
    from ._operations import Function

PerAxis = int | Sequence[int]
Padding = int | Sequence[int | tuple[int, int]]
Clamp = tuple[float, float] | None


@dataclass(kw_only=True, eq=False, slots=True)
class Fusion:
    """What follows a layer: adding a residual, then `activate`, with a `function` on floats or a `table`.

    Either may be left out. The bits are those of the separate calls, and `clamp` is the addition's. After a
    float layer these steps are in float32, and the output is narrowed last. The rest is for 8-bit outputs.

    A residual needs `residual_quant`. `fixed_point` is the addition's, and `residual_first` makes it
    residual + result, which may round differently.

    `result_quant` is that of the layer's own result, and `sum_quant` that of the sum. Each is by default that
    of the next step: the sum's, the one that `activation_table` made the table for, or the output's. It is
    needed before any other table, and where the sum's would lose the layer's negative results.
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
    function: "Function | None" = None


_NEEDING_A_RESIDUAL = ("residual_quant", "sum_quant", "clamp", "fixed_point", "residual_first")
_values_of = attrgetter(*(field.name for field in fields(Fusion)))


def _fused(fusion: Fusion) -> tuple[object, ...]:
    if not isinstance(fusion, Fusion):
        raise TypeError(f"fusion is of type {type(fusion).__name__}, but must be a Fusion")
    if fusion.residual is None:
        for name in _NEEDING_A_RESIDUAL + ("result_quant",) * (fusion.table is None):
            if (value := getattr(fusion, name)) is not None and value is not False:
                hint = "; the layer has a clamp of its own" if name == "clamp" else ""
                raise ValueError(f"the Fusion has {name}, but its residual is missing{hint}")
    return _values_of(fusion)


def multipliers(reals: ArrayLike, *, short: bool = False) -> NDArray[np.int32]:
    """The [N, 2] array that makes a layer requantize in fixed point.

    Each real number is input scale * weights' scale / output scale: one in all, or one for each channel.
    `short` keeps 15 bits of each. With `single_round`, that is how TFLite scales its 64-bit sums.
    """
    refuse_masked("reals", reals)
    pairs = np.array([_core.multiplier(real) for real in np.ravel(reals).tolist()], np.int32).reshape(-1, 2)
    if short:
        pairs[:, 0] = np.minimum((pairs[:, 0] >> 15) + 1 >> 1, 0x7FFF) << 16
    return pairs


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
    """input [..., M, K] times weights [K, N] or [..., K, N], both 8-bit or both floats.

    An int16 input takes int8 or int16 weights, zero points of 0, and an int32 or int64 bias.
    Floats are float32, bfloat16 or float16, in any mix, and are summed in float32.

    Unless `dtype` or `out` says otherwise, the output has the input's dtype if that is a float or there is an
    `output_quant`, is float32 with a float32 bias, and is otherwise the int32 sum. `clamp` is (min, max) in
    the output's stored units. Any output but the sum needs the quantization of each integer tensor.

    With `multipliers`, it is rounded as in TFLite Micro, or with `single_round` as in TFLite's other mode.
    Only zero points count then, so int8 weights need no quantization.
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
