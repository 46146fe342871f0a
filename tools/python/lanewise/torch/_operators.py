"""The operators. Exported programs store their names and schemas, and packed weights that suit any CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _attention, _core, _operations, _transformer
from .._blocks import nbits4_parts
from ._registration import operator

Sizes = Sequence[int]

_INT8 = "Tensor weights, Tensor scales, Tensor? bias, int[] shape"


def _empty_linear(input: Tensor, *others: Any) -> Tensor:
    return input.new_empty((*input.shape[:-1], others[-1][0]))


@operator(_INT8, _empty_linear)
def linear_int8(input: Tensor, weights: Tensor, scales: Tensor, bias: Tensor | None, shape: Sizes) -> Tensor:
    layer = weights, (shape[1], shape[0]), scales, bias, None, None
    return (
        _core.dynamic_layer(input, *layer) if input.ndim != 1 else _core.dynamic_layer(input[None], *layer)[0]
    )


@operator("Tensor weights, int block_length, Tensor? bias, int[] shape", _empty_linear)
def linear_int4(
    input: Tensor, weights: Tensor, block_length: int, bias: Tensor | None, shape: Sizes
) -> Tensor:
    return _core.linear(input, nbits4_parts(weights, shape, block_length), bias, None, None, None, None, None)


def _empty_conv2d(input: Tensor, *others: Any) -> Tensor:
    """Channels-last if the input is, as PyTorch's own."""
    shape, stride, padding, dilation = others[-5:-1]
    if input.ndim != 4:
        raise ValueError(
            f"input has shape {tuple(input.shape)}, but must be [batch, channels, height, width]"
        )
    reaches = [input.shape[2 + i] + 2 * padding[i] - dilation[i] * (shape[2 + i] - 1) - 1 for i in (0, 1)]
    if any(isinstance(reach, int) and reach < 0 for reach in reaches):
        raise ValueError(
            f"input has shape {tuple(input.shape)}, which the kernel {shape[2:]} does not fit in"
        )
    sizes = (
        input.shape[0],
        shape[0],
        *(reach // step + 1 for reach, step in zip(reaches, stride, strict=True)),
    )
    last = not input.is_contiguous() and input.is_contiguous(memory_format=torch.channels_last)
    layout = torch.channels_last if last else torch.contiguous_format
    return torch.empty(sizes, dtype=input.dtype, device=input.device, memory_format=layout)


@operator(f"{_INT8}, int[] stride, int[] padding, int[] dilation, int groups", _empty_conv2d)
def conv2d_int8(
    input: Tensor, weights: Tensor, scales: Tensor, bias: Tensor | None, shape: Sizes, *moves: Any
) -> Tensor:
    """Each image has its own range, so that its result does not depend on the batch."""
    stride, padding, dilation, groups = moves
    output, layer = (
        _empty_conv2d(input, shape, *moves),
        (weights, (shape[0], *shape[2:], shape[1]), scales, bias),
    )
    images, results = input.permute(0, 2, 3, 1), output.permute(0, 2, 3, 1)
    for i in range(len(input)):
        _core.dynamic_layer(
            images[i : i + 1], *layer, results[i : i + 1], (stride, dilation, padding, groups)
        )
    return output


def _empty_like(input: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(input)


@operator("bool by_tanh", _empty_like)
def gelu(input: Tensor, by_tanh: bool) -> Tensor:
    return _operations.activate(input, "gelu_tanh" if by_tanh else "gelu", out=torch.empty_like(input))


def _constant(tensor: Tensor | None) -> Tensor | None:
    if tensor is None or (tensor.dtype is torch.float32 and not tensor.requires_grad):
        return tensor
    return tensor.detach().float()


@operator("Tensor? gain, Tensor? beta, float epsilon", lambda input, *_: input.new_empty(input.shape))
def layer_norm(input: Tensor, gain: Tensor | None, beta: Tensor | None, epsilon: float) -> Tensor:
    return _transformer.layer_norm(input, _constant(gain), _constant(beta), epsilon=epsilon)


def _empty_attention(query: Tensor, key: Tensor, value: Tensor, *_: Any) -> Tensor:
    batch, heads, length, _size = query.shape
    return query.new_empty((batch, length, heads, value.shape[3]))


@operator("Tensor key, Tensor value, Tensor? mask, float? scale", _empty_attention)
def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None) -> Tensor:
    """The operands are [batch, heads, sequence, size], and the output [batch, sequence, heads, size]."""
    output = _empty_attention(query, key, value)
    _attention.attention(
        query, key.detach(), value.detach(), mask=mask, scale=scale, out=output.transpose(1, 2)
    )
    return output
