"""The operators torch.ops.lanewise.*, through which torch.compile and torch.export see the layers.

Their weights are packed bytes, which are right on any CPU. Exported programs store their names and schemas.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _core
from .._blocks import nbits4_parts

# Any OpenMP runtime that PyTorch is linked to has this function. Without one, Lanewise's own workers serve.
_START_TEAM = (
    ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p).value or 0
)

_library = torch.library.Library("lanewise", "DEF")


def _on_its_threads(function: Callable[..., torch.Tensor], *arguments: object) -> torch.Tensor:
    _core.lend_threads(torch.get_num_threads(), _START_TEAM)
    try:
        return function(*arguments)
    finally:
        _core.lend_threads(0, 0)


def _floats(input: torch.Tensor) -> torch.Tensor:
    if input.dtype is torch.float32 and not input.requires_grad:
        return input
    if not input.is_floating_point():
        raise TypeError(f"input has dtype {input.dtype}, but must hold floats")
    return input.detach().float()


def _like(output: torch.Tensor, input: torch.Tensor) -> torch.Tensor:
    return output if input.dtype is torch.float32 else output.to(input.dtype)


def linear_int8(
    input: torch.Tensor,
    weights: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor | None,
    shape: Sequence[int],
) -> torch.Tensor:
    if input.ndim == 1:
        return linear_int8(input[None], weights, scales, bias, shape)[0]
    operands = _floats(input), weights, (shape[1], shape[0]), scales, bias
    return _like(_on_its_threads(_core.dynamic_layer, *operands, None, None), input)


def linear_int4(
    input: torch.Tensor,
    weights: torch.Tensor,
    block_length: int,
    bias: torch.Tensor | None,
    shape: Sequence[int],
) -> torch.Tensor:
    operands = _floats(input), nbits4_parts(weights, shape, block_length), bias
    return _like(_on_its_threads(_core.linear, *operands, None, None, None, None, None), input)


def _empty_linear(
    input: torch.Tensor, _: object, __: object, ___: object, shape: Sequence[int]
) -> torch.Tensor:
    return input.new_empty((*input.shape[:-1], shape[0]))


def _empty_conv2d(
    input: torch.Tensor,
    weights: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor | None,
    shape: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> torch.Tensor:
    """Channels-last if the input is, as PyTorch's own."""
    if input.ndim != 4:
        raise ValueError(
            f"input has shape {tuple(input.shape)}, but must be [batch, channels, height, width]"
        )
    reaches = (input.shape[2 + i] + 2 * padding[i] - dilation[i] * (shape[2 + i] - 1) - 1 for i in (0, 1))
    sizes = (
        input.shape[0],
        shape[0],
        *(reach // step + 1 for reach, step in zip(reaches, stride, strict=True)),
    )
    last = not input.is_contiguous() and input.is_contiguous(memory_format=torch.channels_last)
    layout = torch.channels_last if last else torch.contiguous_format
    return torch.empty(sizes, dtype=input.dtype, device=input.device, memory_format=layout)


def conv2d_int8(
    input: torch.Tensor,
    weights: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor | None,
    shape: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> torch.Tensor:
    """Each image has its own range, so that its result does not depend on the batch."""
    images = _floats(input)
    output = _empty_conv2d(images, weights, scales, bias, shape, stride, padding, dilation, groups)
    layer, geometry = (
        (weights, (shape[0], *shape[2:], shape[1]), scales, bias),
        (stride, dilation, padding, groups),
    )
    for image, result in zip(
        *(tensor.permute(0, 2, 3, 1).split(1) for tensor in (images, output)), strict=True
    ):
        if len(image):
            _on_its_threads(_core.dynamic_layer, image, *layer, result, geometry)
    return _like(output, input)


def refuse_gradient(gradient: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    raise RuntimeError(
        "Lanewise's quantized layers have no gradient: train the float model, and then quantize it"
    )


def _define(function: Callable[..., torch.Tensor], schema: str, empty: Callable[..., torch.Tensor]) -> str:
    _library.define(f"{function.__name__}({schema}) -> Tensor")
    _library.impl(function.__name__, function, "CPU")
    name = f"lanewise::{function.__name__}"
    torch.library.register_fake(name, empty, lib=_library)
    return name


def _keep_shape(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.shape, ctx.others = inputs[0].shape, len(inputs) - 1


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
    """torch.compile traces this ahead of time, so the refusal is an operator that fails only when it runs."""
    return torch.ops.lanewise.refuse_gradient(gradient, ctx.shape), *[None] * ctx.others


_define(refuse_gradient, "Tensor gradient, SymInt[] shape", lambda gradient, shape: gradient.new_empty(shape))
_INT8 = "Tensor input, Tensor weights, Tensor scales, Tensor? bias, int[] shape"
for _name in (
    _define(linear_int8, _INT8, _empty_linear),
    _define(
        linear_int4,
        "Tensor input, Tensor weights, int block_length, Tensor? bias, int[] shape",
        _empty_linear,
    ),
    _define(conv2d_int8, f"{_INT8}, int[] stride, int[] padding, int[] dilation, int groups", _empty_conv2d),
):
    torch.library.register_autograd(_name, _backward, setup_context=_keep_shape, lib=_library)
