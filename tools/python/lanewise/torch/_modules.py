"""The modules that stand in for PyTorch's."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from .._blocks import BlockWeights, pack_block_weights
from .._error import Error
from .._operands import PackedWeights
from .._packing import pack_conv_weights, pack_gemm_weights
from . import _operators

_Self = TypeVar("_Self", bound="_Layer")
_USUAL_SIDE = 28  # Of an image. It is only a hint for packing.


def _tensor(packed: PackedWeights | BlockWeights) -> torch.Tensor:
    return torch.frombuffer(bytearray(packed.data), dtype=torch.uint8).clone()


def _float_weights(layer: torch.nn.Module) -> torch.Tensor:
    weights = layer.weight.detach()
    if weights.device.type != "cpu":
        raise ValueError(f"its weight is on {weights.device}, but must be on the CPU")
    if not weights.isfinite().all():
        raise ValueError("its weight holds NaN or an infinity")
    return weights.float()


def _to_int8(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The values, and a scale for each output channel."""
    rows = weights.flatten(1)
    scales = rows.abs().amax(1) / 127
    scales[scales < torch.finfo(torch.float32).tiny] = 1
    return (rows / scales[:, None]).round().to(torch.int8).view(weights.shape), scales


class _Layer(torch.nn.Module):  # type: ignore[misc]
    """`weight` is empty. It tells the dtype and the device to parents that ask for them."""

    def __init__(self, layer: torch.nn.Module) -> None:
        super().__init__()
        self.shape = list(layer.weight.shape)
        self.training = False
        self.register_buffer("weight", layer.weight.detach().new_empty(0), persistent=False)
        self.register_buffer(
            "bias", None if layer.bias is None else layer.bias.detach().to(torch.float32, copy=True)
        )

    def train(self: _Self, mode: bool = True) -> _Self:
        if mode:
            raise RuntimeError(
                f"{type(self).__name__} cannot be trained: train the float model, and then quantize it"
            )
        return self

    def _apply(self: _Self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> _Self:
        """Scales and biases stay float32 when the model's dtype changes."""
        for name, before in self._buffers.items():
            after = None if before is None else fn(before)
            if after is not None and (name == "weight" or after.dtype == before.dtype):
                self._buffers[name] = after
        return self

    def extra_repr(self) -> str:
        return f"weight={self.shape}, bias={self.bias is not None}"


class _Int8Layer(_Layer):
    def _pack(self, weights: torch.Tensor | bytes) -> torch.Tensor:
        raise NotImplementedError

    def _quantize(self, layer: torch.nn.Module) -> None:
        values, scales = _to_int8(_float_weights(layer))
        self.register_buffer("scales", scales)
        self.register_buffer("packed", self._pack(values))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """Weights that another CPU packed may have another size, and are quicker once packed for this one."""
        if (found := state_dict.get(f"{prefix}packed")) is not None:
            try:
                state_dict[f"{prefix}packed"] = self._pack(found.numpy().tobytes())
            except Error as error:
                raise RuntimeError(f"{prefix}packed does not suit the layer: {error}") from None
        super()._load_from_state_dict(state_dict, prefix, *others)


class Int8Linear(_Int8Layer):
    """Weights have a scale for each output, and each row of the input is quantized by its own range."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__(layer)
        self.out_features, self.in_features = self.shape
        self._quantize(layer)

    def _pack(self, weights: torch.Tensor | bytes) -> torch.Tensor:
        shape = self.shape[::-1]
        return _tensor(
            pack_gemm_weights(
                PackedWeights(weights, "int8", shape) if isinstance(weights, bytes) else weights.T
            )
        )

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _operators.linear_int8(input, self.packed, self.scales, self.bias, self.shape)


class Int4Linear(_Layer):
    """Each block of a row of weights has a scale. The input is quantized to 8 bits in the same blocks."""

    def __init__(self, layer: torch.nn.Linear, block_length: int = 32) -> None:
        super().__init__(layer)
        self.out_features, self.in_features = self.shape
        self.block_length = block_length
        padded = torch.nn.functional.pad(_float_weights(layer), (0, -self.in_features % block_length))
        blocks = padded.unflatten(1, (-1, block_length))
        # The largest magnitude becomes -8, so that all 16 values are used.
        scales = blocks.gather(2, blocks.abs().argmax(2, keepdim=True)) / -8
        values = ((blocks / scales).nan_to_num(0).round().clamp(-8, 7) + 8).to(torch.uint8)
        pairs = values[..., ::2] | values[..., 1::2] << 4
        packed = pack_block_weights(
            pairs, "nbits4", scales=scales[..., 0], block_length=block_length, k=self.in_features
        )
        self.register_buffer("packed", _tensor(packed))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _operators.linear_int4(input, self.packed, self.block_length, self.bias, self.shape)


class Int8Conv2d(_Int8Layer):
    """Weights have a scale for each output channel, and each image is quantized by its own range."""

    def __init__(self, layer: torch.nn.Conv2d) -> None:
        super().__init__(layer)
        for name in (
            "in_channels",
            "out_channels",
            "kernel_size",
            "stride",
            "dilation",
            "groups",
            "padding_mode",
        ):
            setattr(self, name, getattr(layer, name))
        left, right, top, bottom = edges = layer._reversed_padding_repeated_twice
        is_plain = layer.padding_mode == "zeros" and (left, top) == (right, bottom)
        self.padding = (top, left) if is_plain else (0, 0)
        self.edges = None if is_plain else edges
        self._quantize(layer)

    def _pack(self, weights: torch.Tensor | bytes) -> torch.Tensor:
        shape = self.out_channels, *self.kernel_size, self.shape[1]
        source = (
            PackedWeights(weights, "int8", shape)
            if isinstance(weights, bytes)
            else weights.permute(0, 2, 3, 1)
        )
        sides = (
            _USUAL_SIDE + step * (size - 1)
            for step, size in zip(self.dilation, self.kernel_size, strict=True)
        )
        moves = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        return _tensor(pack_conv_weights(source, (1, *sides, self.in_channels), **moves))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.ndim == 3:
            return self.forward(input[None])[0]
        if self.edges:
            mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
            input = torch.nn.functional.pad(input, self.edges, mode)
        moves = self.stride, self.padding, self.dilation, self.groups
        return _operators.conv2d_int8(input, self.packed, self.scales, self.bias, self.shape, *moves)


class GELU(torch.nn.GELU):  # type: ignore[misc]
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _operators.gelu(input, self.approximate == "tanh")


class LayerNorm(torch.nn.LayerNorm):  # type: ignore[misc]
    """Over the last axis."""

    def __init__(self, layer: torch.nn.LayerNorm) -> None:
        super().__init__(layer.normalized_shape, layer.eps, layer.elementwise_affine)
        self.weight, self.bias = copy.deepcopy((layer.weight, layer.bias))
        self.requires_grad_(False)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _operators.layer_norm(input, self.weight, self.bias, self.eps)
