"""A quantized layer, its exact result, and the judgement of a contestant's output."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Requantizing in another order, or in fixed point, moves a value by far less than this before it is rounded.
TIE_WIDTH = 1 / 32


@dataclass(frozen=True, eq=False)
class Layer:
    """output = clamp(round((sum + bias) * scale)), in uint8. A GEMM is a 1x1 layer on an image M x 1."""

    is_gemm: bool
    input: Array  # uint8 [height, width, channels]
    weights: Array  # int8 [out channels, kernel, kernel, channels / groups]
    bias: Array
    scales: Array
    output_shape: tuple[int, int, int]
    stride: int = 1
    dilation: int = 1
    pad: tuple[int, int] = (0, 0)  # Above, and to the left.
    source: int | None = None  # The layer of the sequence whose output replaces `input`.
    known: dict[object, Array] = field(default_factory=dict, repr=False)

    @property
    def groups(self) -> int:
        return int(self.input.shape[2] // self.weights.shape[3])

    @property
    def kernel(self) -> int:
        return int(self.weights.shape[1])

    def unrounded(self, image: Array) -> Array:
        """The float32 output before rounding, from exact sums."""
        key = (self.pad, zlib.crc32(np.ascontiguousarray(image).data))
        if key not in self.known:
            scaled = (self._sums(image) + self.bias).astype(np.float32) * self.scales
            self.known[key] = np.clip(scaled, 0, 255)
        return self.known[key]

    def _sums(self, image: Array) -> Array:
        """float64 holds these integers exactly, and lets BLAS do the work."""
        height, width, channels = self.output_shape
        reach = self.dilation * (self.kernel - 1) + max(self.pad)
        padded = np.pad(image, ((self.pad[0], reach), (self.pad[1], reach), (0, 0)))
        weights = self.weights.reshape(self.groups, -1, *self.weights.shape[1:])
        sums = np.zeros((self.groups, height * width, channels // self.groups))
        for y, x in np.ndindex(self.kernel, self.kernel):
            window = padded[y * self.dilation :: self.stride, x * self.dilation :: self.stride]
            rows = window[:height, :width].reshape(height * width, self.groups, -1).transpose(1, 0, 2)
            left = np.ascontiguousarray(rows, dtype=np.float64)
            right = weights[:, :, y, x].astype(np.float64).transpose(0, 2, 1)
            sums += left * right if left.shape[2] == 1 else left @ right
        return sums.transpose(1, 0, 2).reshape(self.output_shape)

    def with_small_weights(self) -> "Layer":
        """Two products of a byte and a weight within 63 cannot saturate int16."""
        small = np.clip(self.weights, -63, 63)
        lost = (self.weights - small).sum(axis=(1, 2, 3), dtype=np.int32)
        return replace(self, weights=small, bias=self.bias + 128 * lost, known={})


@dataclass(frozen=True)
class Judgement:
    outputs: int
    rounded_otherwise: int  # Nearly a tie, and on its other side.
    wrong: int


def judge(layers: Sequence[Layer], outputs: Sequence[Array]) -> Judgement:
    """Each layer is judged on the input that this contestant gave it, so that errors do not add up."""
    total = differing = wrong = 0
    for layer, output in zip(layers, outputs, strict=True):
        image = layer.input if layer.source is None else outputs[layer.source].reshape(layer.input.shape)
        exact, found = layer.unrounded(image), output.reshape(layer.output_shape)
        total += exact.size
        differing += int(np.count_nonzero(np.rint(exact) != found))
        wrong += int(np.count_nonzero(np.abs(exact - found) > 0.5 + TIE_WIDTH))
    return Judgement(total, differing - wrong, wrong)
