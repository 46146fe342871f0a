"""Packing a layer's weights once, for many calls. Packed weights can be packed again, for this CPU."""

from collections.abc import Sequence

from . import _core
from ._arrays import DType, Tensor, numpy_dtype
from ._conversion import convert
from ._layers import Padding, PerAxis
from ._operands import PackedWeights, Quant

_USUAL_ROWS = 64


def _pack(
    weights: Tensor | PackedWeights,
    quant: Quant | None,
    input_shape: Sequence[int] | None,
    input_dtype: DType,
    moves: tuple[object, ...] | None,
) -> PackedWeights:
    if isinstance(weights, PackedWeights):
        dtype, shape, quant = weights.dtype, weights.shape, weights.quant if quant is None else quant
    else:
        code, shape, strides = _core.inspect("weights", weights)
        dtype = numpy_dtype(code)
        if 0 in strides:  # PackedWeights does not record which batches are broadcast.
            weights = convert(weights)
    if input_shape is None and moves is None:
        input_shape = (*shape[:-2], _USUAL_ROWS, *shape[-2:][:1])
    return PackedWeights(_core.pack(weights, quant, input_shape, input_dtype, moves), dtype, shape, quant)


def pack_gemm_weights(
    weights: Tensor | PackedWeights,
    input_shape: Sequence[int] | None = None,
    *,
    quant: Quant | None = None,
    input_dtype: DType = None,
) -> PackedWeights:
    """Packs weights for `gemm`. The input's shape is a hint: the result serves any number of rows.

    So is its dtype, which matters only if it is int16.
    """
    return _pack(weights, quant, input_shape, input_dtype, None)


def pack_conv_weights(
    weights: Tensor | PackedWeights,
    input_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    groups: int = 1,
    quant: Quant | None = None,
    input_dtype: DType = None,
) -> PackedWeights:
    """Packs weights for `conv` with these `groups`. The input's shape and the other arguments are hints."""
    return _pack(weights, quant, input_shape, input_dtype, (stride, dilation, padding, groups))


def pack_transposed_conv_weights(
    weights: Tensor | PackedWeights,
    input_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    quant: Quant | None = None,
    input_dtype: DType = None,
) -> PackedWeights:
    """Packs weights for `transposed_conv`, as `pack_conv_weights` does for `conv`."""
    return _pack(
        weights, quant, input_shape, input_dtype, (stride, dilation, padding, groups, output_padding)
    )
