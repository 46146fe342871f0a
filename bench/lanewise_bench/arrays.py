"""The C harness's memory as numpy arrays."""

import ctypes as c
from typing import Any

import ml_dtypes
import numpy as np

from .layer import Array

# By the numbers of lanewise/tensor.h.
DTYPES: dict[int, Any] = {
    1: np.int8,
    3: np.int32,
    4: ml_dtypes.bfloat16,
    5: np.float16,
    6: np.float32,
    7: np.uint8,
    129: np.int64,
}


def view(address: int, dtype: Any, shape: tuple[int, ...]) -> Array:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((c.c_uint8 * size).from_address(address), dtype).reshape(shape)
