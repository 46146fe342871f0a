"""Arrays and their quantization, as descriptors."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._library import Tensor, library

Array = NDArray[Any]

_DTYPES = {
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "bfloat16": 4,
    "float16": 5,
    "float32": 6,
    "uint8": 7,
    "uint16": 8,
    "uint32": 9,
    "float64": 128,
    "int64": 129,
}


@dataclass(frozen=True, eq=False)
class Quant:
    """real = scale * (q - zero_point).

    Two numbers quantize per tensor. With `axis`, either may be an array with an entry for each index of that
    axis. Without, an array has an entry for each row, and the shape of all axes but the last.
    """

    scale: ArrayLike
    zero_point: ArrayLike = 0
    axis: int | None = None


@dataclass(frozen=True, eq=False)
class PackedWeights:
    """Weights in the layout that the kernels read. They can be pickled, and are right on any CPU."""

    data: bytes = field(repr=False)
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    quant: Quant | None = None


def describe_shape(
    name: str,
    dtype: np.dtype[Any],
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    address: int | None = None,
) -> Tensor:
    """Row-major without strides; without an address, good only as a hint."""
    if dtype.name not in _DTYPES or not dtype.isnative:
        raise TypeError(f"{name} has dtype {dtype}, but must be one of {', '.join(_DTYPES)}, in native order")
    rank = len(shape)
    if strides is None:
        strides = [
            dtype.itemsize * math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(rank)
        ]
    sizes, steps = (ctypes.c_int64 * rank)(*shape), (ctypes.c_int64 * rank)(*strides)
    tensor: Tensor = library().lw_strided(_DTYPES[dtype.name], address, rank, sizes, steps)
    return tensor


def _zero_points(name: str, given: ArrayLike) -> NDArray[np.int32]:
    values = np.asarray(given)
    if values.dtype.kind not in "iu" or np.any(values != values.astype(np.int32)):
        raise ValueError(f"the zero point of {name} is {given!r}, but must be an integer that fits its dtype")
    return values.astype(np.int32)


def set_quant(name: str, tensor: Tensor, shape: tuple[int, ...], quant: Quant) -> None:
    scale, zero_point = np.asarray(quant.scale, np.float32), _zero_points(name, quant.zero_point)
    axis = quant.axis
    if axis is None and scale.ndim == zero_point.ndim == 0:
        library().lw_set_scale(tensor, float(scale), int(zero_point))
        return
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise ValueError(f"the quantization of {name} has axis {axis}, but the rank is {len(shape)}")
    wanted = shape[:-1] if axis is None else (shape[axis],)
    for part in (scale, zero_point):
        if part.ndim and part.shape != wanted:
            where = "without an axis, per row," if axis is None else f"on axis {axis}"
            raise ValueError(f"the quantization of {name} has shape {part.shape}, but {where} needs {wanted}")
    # The descriptor only borrows the arrays, so it has to keep them alive.
    tensor.arrays = [np.ascontiguousarray(np.broadcast_to(part, wanted)) for part in (scale, zero_point)]
    addresses = [part.ctypes.data for part in tensor.arrays]
    if axis is None:
        library().lw_set_row_scales(tensor, *addresses)
    else:
        library().lw_set_axis_scales(tensor, axis % len(shape), *addresses)


def describe(name: str, operand: Array | PackedWeights, quant: Quant | None = None) -> Tensor:
    """The operand and the result must both outlive any command made from the result."""
    if isinstance(operand, PackedWeights):
        tensor = describe_shape(name, operand.dtype, operand.shape)
        library().lw_set_packed(tensor, operand.data, len(operand.data))
        quant = quant or operand.quant
    else:
        tensor = describe_shape(name, operand.dtype, operand.shape, operand.strides, operand.ctypes.data)
    if quant:
        set_quant(name, tensor, operand.shape, quant)
    return tensor
