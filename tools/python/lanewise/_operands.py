"""Quantization and packed weights. The extension reads their tuples of parts, and trusts them."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, DType, dtype_code, numpy_dtype, refuse_masked
from ._error import Error

# A pickle names a public class, and its state is this number and then built-in values.
PICKLE_FORMAT = 1

_REALS, _INTEGERS = (float, int, np.floating), (int, np.integer)


def pickled_values(owner: object, state: tuple[Any, ...]) -> tuple[Any, ...]:
    if state[0] != PICKLE_FORMAT:
        kind = type(owner).__name__
        raise Error(f"the pickled {kind} has format {state[0]!r}, but this release reads {PICKLE_FORMAT}")
    return state[1:]


def _frozen(values: Array, dtype: type, shape: tuple[int, ...]) -> Array:
    copy: Array = np.empty(shape, dtype)
    copy[...] = values
    copy.flags.writeable = False
    return copy


def _in_order(scale: ArrayLike, zero_point: ArrayLike) -> tuple[Any, Any]:
    """Two numbers; or dense arrays of one shape, with None for zero points that are all 0."""
    refuse_masked("scale", scale)
    refuse_masked("zero_point", zero_point)
    scales, points = np.asarray(scale), np.asarray(zero_point)
    if not np.can_cast(scales.dtype, np.float64, "same_kind"):
        raise TypeError(f"scale is {scale!r}, but must be a number or an array of them")
    if points.size and (points.dtype.kind not in "iu" or np.any(points != points.astype(np.int32))):
        raise ValueError(f"zero_point is {zero_point!r}, but must be whole and fit the array's dtype")
    if scales.ndim == points.ndim == 0:
        return float(scales), int(points)
    if scales.ndim and points.ndim and scales.shape != points.shape:
        raise ValueError(f"scale has shape {scales.shape}, but zero_point has {points.shape}")
    shape = scales.shape or points.shape
    return _frozen(scales, np.float32, shape), _frozen(points, np.int32, shape) if points.any() else None


class Quant:
    """real = scale * (q - zero_point).

    Two numbers quantize per tensor. With `axis`, either may be an array with an entry for each index of that
    axis. Without, an array has an entry for each row, and the shape of all axes but the last. Arrays are
    copied, so keep a Quant that is used again.
    """

    __module__ = "lanewise"
    __slots__ = ("_quant_parts",)

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None) -> None:
        if isinstance(scale, _REALS) and isinstance(zero_point, _INTEGERS) and abs(int(zero_point)) < 2**31:
            scale, zero_point = float(scale), int(zero_point)
        else:
            scale, zero_point = _in_order(scale, zero_point)
        self._quant_parts: tuple[Any, Any, int | None] = (
            scale,
            zero_point,
            None if axis is None else operator.index(axis),
        )

    @property
    def scale(self) -> NDArray[np.float32]:
        """Of rank 0 per tensor."""
        return np.asarray(self._quant_parts[0], np.float32)

    @property
    def zero_point(self) -> NDArray[np.int32]:
        """Of the scale's shape."""
        points = self._quant_parts[1]
        return np.zeros(self.scale.shape, np.int32) if points is None else np.asarray(points, np.int32)

    @property
    def axis(self) -> int | None:
        return self._quant_parts[2]

    def __repr__(self) -> str:
        axis = "" if self.axis is None else f", axis={self.axis}"
        return f"Quant({self.scale!s}, {self.zero_point!s}{axis})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quant) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __getstate__(self) -> tuple[Any, ...]:
        values = self.scale.astype("<f4").tobytes(), self.zero_point.astype("<i4").tobytes()
        return PICKLE_FORMAT, self.scale.shape, *values, self.axis

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, scales, points, axis = pickled_values(self, state)
        arrays = np.frombuffer(scales, "<f4").reshape(shape), np.frombuffer(points, "<i4").reshape(shape)
        Quant.__init__(self, *arrays, axis)


def chosen_quant(scale: Any, zero_point: Any) -> Quant:
    """From parts that the extension made, which are in order."""
    quant = Quant.__new__(Quant)
    quant._quant_parts = scale, zero_point, None
    return quant


class PackedWeights:
    """Weights in the layout that the kernels read. They can be pickled, and are right on any CPU.

    `data` is what the C library packs; the other arguments describe the weights as they were.
    """

    __module__ = "lanewise"
    __slots__ = ("_packed_parts",)

    def __init__(self, data: bytes, dtype: DType, shape: Sequence[int], quant: Quant | None = None) -> None:
        sizes = tuple(map(operator.index, shape))
        self._packed_parts = (
            data if type(data) is bytes else bytes(memoryview(data)),
            dtype_code("weights", dtype),
            sizes,
            quant,
        )

    @property
    def data(self) -> bytes:
        return self._packed_parts[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._packed_parts[1])

    @property
    def shape(self) -> tuple[int, ...]:
        return self._packed_parts[2]

    @property
    def quant(self) -> Quant | None:
        return self._packed_parts[3]

    def __repr__(self) -> str:
        return f"<PackedWeights {self.dtype}{list(self.shape)}, {len(self.data)} bytes>"

    def __getstate__(self) -> tuple[Any, ...]:
        return PICKLE_FORMAT, self.data, self.dtype.name, self.shape, self.quant

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        PackedWeights.__init__(self, *pickled_values(self, state))
