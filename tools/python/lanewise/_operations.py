"""One function for each command. Each returns its output, which is `out` if that is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._library import CLAMP, MAX_SPATIAL, ConvCommand, PoolCommand, execute, library, pack_weights
from ._operands import Array, PackedWeights, Quant, describe, describe_shape

Shape = tuple[int, ...]
PerAxis = int | Sequence[int]
Padding = int | Sequence[int | tuple[int, int]]


def _output(out: Array | None, shape: Shape, dtype: DTypeLike | None, usual: DTypeLike) -> Array:
    if out is None:
        return np.empty(shape, usual if dtype is None else dtype)
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if dtype is not None and out.dtype != dtype:
        raise TypeError(f"out has dtype {out.dtype}, but dtype is {np.dtype(dtype)}")
    return out


def convert(
    input: Array,
    dtype: DTypeLike | None = None,
    *,
    input_quant: Quant | None = None,
    output_quant: Quant | None = None,
    out: Array | None = None,
) -> Array:
    """Any layout, dtype and quantization to any other. The dtype stays unless it, or `out`, is given."""
    out = _output(out, input.shape, dtype, input.dtype)
    tensors = describe("input", input, input_quant), describe("output", out, output_quant)
    execute(library().lw_make_convert(*tensors))
    return out


def quantize(
    input: Array, quant: Quant, dtype: DTypeLike | None = None, *, out: Array | None = None
) -> Array:
    """Floats to integers, by default uint8."""
    return convert(input, output_quant=quant, out=_output(out, input.shape, dtype, np.uint8))


def dequantize(
    input: Array, quant: Quant, dtype: DTypeLike | None = None, *, out: Array | None = None
) -> Array:
    """Integers to floats, by default float32."""
    return convert(input, input_quant=quant, out=_output(out, input.shape, dtype, np.float32))


@dataclass
class _Window:
    """How a convolution's kernel moves: one entry for each spatial axis."""

    stride: list[int]
    dilation: list[int]
    padding: list[tuple[int, int]]
    groups: int

    @staticmethod
    def each_axis(rank: int, name: str, given: Any, least: int) -> list[Any]:
        values = list(given) if np.iterable(given) else [given] * (rank - 2)
        if len(values) != rank - 2:
            raise ValueError(f"{name} has {len(values)} entries, but there are {rank - 2} spatial axes")
        if not all(least <= number < 2**32 for value in values for number in np.ravel(value)):
            raise ValueError(f"{name} is {given}, but must be from {least} to 2**32 - 1")
        return values

    @staticmethod
    def of(rank: int, stride: PerAxis, dilation: PerAxis, padding: Padding, groups: int) -> "_Window":
        if not 1 <= rank - 2 <= MAX_SPATIAL:
            raise ValueError(f"input has rank {rank}, but a convolution or pool takes 3 to 5")

        each_axis = partial(_Window.each_axis, rank)
        pairs = [tuple(pad) if np.iterable(pad) else (pad, pad) for pad in each_axis("padding", padding, 0)]
        if not 1 <= groups < 2**32:
            raise ValueError(f"groups is {groups}, but must be from 1 to 2**32 - 1")
        return _Window(each_axis("stride", stride, 1), each_axis("dilation", dilation, 1), pairs, groups)

    def output_shape(self, input: Shape, weights: Shape) -> Shape:
        axes = zip(input[1:-1], weights[1:-1], self.stride, self.dilation, self.padding, strict=False)
        sizes = (
            max(0, (size + before + after - dilation * (kernel - 1) - 1) // stride + 1)
            for size, kernel, stride, dilation, (before, after) in axes
        )
        return (input[0], *sizes, *weights[:1])

    def fill(self, command: ConvCommand | PoolCommand) -> None:
        for axis, (before, after) in enumerate(self.padding):
            command.stride[axis], command.dilation[axis] = self.stride[axis], self.dilation[axis]
            command.pad_before[axis], command.pad_after[axis] = before, after

    def command(self, tensors: Sequence[object]) -> ConvCommand:
        command: ConvCommand = library().lw_make_conv(*tensors)
        command.groups = self.groups
        self.fill(command)
        return command


def _run_layer(
    window: _Window | None,
    operands: tuple[Array, Array | PackedWeights, Array | None],
    quants: tuple[Quant | None, Quant | None, Quant | None],
    clamp: tuple[float, float] | None,
    dtype: DTypeLike | None,
    out: Array | None,
) -> Array:
    input, weights, bias = operands
    input_quant, weights_quant, output_quant = quants
    shape = (
        window.output_shape(input.shape, weights.shape) if window else input.shape[:-1] + weights.shape[-1:]
    )
    out = _output(out, shape, dtype, input.dtype if output_quant else np.int32)
    tensors = (
        describe("input", input, input_quant),
        describe("weights", weights, weights_quant),
        None if bias is None else describe("bias", bias),
        describe("output", out, output_quant),
    )
    command = window.command(tensors) if window else library().lw_make_gemm(*tensors)
    if clamp is not None:
        command.activation, (command.min, command.max) = CLAMP, clamp
    execute(command)
    return out


def gemm(
    input: Array,
    weights: Array | PackedWeights,
    bias: Array | None = None,
    *,
    input_quant: Quant | None = None,
    weights_quant: Quant | None = None,
    output_quant: Quant | None = None,
    clamp: tuple[float, float] | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """input [..., M, K] times weights [K, N] or [..., K, N], both 8-bit.

    The output is int32, or with `output_quant` of the input's dtype, unless `dtype` or `out` says otherwise.
    `clamp` is (min, max) in the output's stored units.
    """
    quants = input_quant, weights_quant, output_quant
    return _run_layer(None, (input, weights, bias), quants, clamp, dtype, out)


def conv(
    input: Array,
    weights: Array | PackedWeights,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    groups: int = 1,
    input_quant: Quant | None = None,
    weights_quant: Quant | None = None,
    output_quant: Quant | None = None,
    clamp: tuple[float, float] | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """input [batch, spatial..., C] with weights [N, kernel..., C / groups]; for NCHW, pass transposed views.

    An axis's padding is a number or (before, after). The other arguments are those of `gemm`.
    """
    window = _Window.of(input.ndim, stride, dilation, padding, groups)
    quants = input_quant, weights_quant, output_quant
    return _run_layer(window, (input, weights, bias), quants, clamp, dtype, out)


def _pack(
    window: _Window | None, weights: Array | PackedWeights, quant: Quant | None, input: Shape, output: Shape
) -> PackedWeights:
    if quant is None and isinstance(weights, PackedWeights):
        quant = weights.quant
    if not isinstance(weights, PackedWeights) and 0 in weights.strides:
        weights = np.ascontiguousarray(weights)  # PackedWeights does not record which batches are broadcast.
    tensors = (
        describe_shape("input", np.dtype(np.uint8), input),
        describe("weights", weights, quant),
        None,
        describe_shape("output", np.dtype(np.int32), output),
    )
    command = window.command(tensors) if window else library().lw_make_gemm(*tensors)
    return PackedWeights(pack_weights(command), weights.dtype, weights.shape, quant)


def pack_gemm_weights(
    weights: Array | PackedWeights, input_shape: Sequence[int], *, quant: Quant | None = None
) -> PackedWeights:
    """Packs weights for `gemm`. The input's shape is a hint: the result serves any number of rows."""
    shape = tuple(input_shape)
    return _pack(None, weights, quant, shape, shape[:-1] + weights.shape[-1:])


def pack_conv_weights(
    weights: Array | PackedWeights,
    input_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    groups: int = 1,
    quant: Quant | None = None,
) -> PackedWeights:
    """Packs weights for `conv` with these `groups`. The input's shape and the window are hints."""
    shape = tuple(input_shape)
    window = _Window.of(len(shape), stride, dilation, padding, groups)
    return _pack(window, weights, quant, shape, window.output_shape(shape, weights.shape))
