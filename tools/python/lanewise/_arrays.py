"""What the extension asks about kinds of array: their dtypes, their exports, and how to make one."""

import functools
import sys
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Tensor(Protocol):
    """A numpy array, or anything else that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...


# numpy arrays give a numpy array. PyTorch's type cannot be named without depending on it.
Like = TypeVar("Like", Any, Array)
# What numpy takes for a dtype, a torch.dtype, or "bfloat16".
DType = object

_CODES = {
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
BFLOAT16 = _CODES["bfloat16"]
_NAMES = {code: name for name, code in _CODES.items()}

# The extension looks here before it calls dtype_code.
known_dtypes: dict[object, int] = dict(_CODES.items())


def dtype_code(name: str, given: Any) -> int:
    if isinstance(given, str) and given in _CODES:
        return _CODES[given]
    if type(given).__module__ == "torch":
        text = str(given).removeprefix("torch.")
    else:
        dtype = np.dtype(given)
        text = dtype.name if dtype.isnative else dtype.str
    if text not in _CODES:
        raise TypeError(f"{name} has dtype {text}, but must be one of {', '.join(_CODES)}, in native order")
    known_dtypes[given] = _CODES[text]
    return _CODES[text]


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    if _NAMES[code] != "bfloat16":
        return np.dtype(_NAMES[code])
    try:
        import ml_dtypes
    except ImportError as error:
        raise ImportError("a numpy array of bfloat16 needs ml_dtypes: pip install ml_dtypes") from error
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def empty(like: Any, shape: tuple[int, ...], code: int) -> Any:
    if (
        type(like) is not np.ndarray
        and (torch := sys.modules.get("torch"))
        and isinstance(like, torch.Tensor)
    ):
        return like.new_empty(shape, dtype=getattr(torch, _NAMES[code]))
    return np.empty(shape, numpy_dtype(code))


def refuse_masked(name: str, array: object) -> None:
    if (masked := sys.modules.get("numpy.ma")) and masked.is_masked(array):
        raise ValueError(f"{name} has masked elements, and Lanewise reads no mask: use filled()")


def refuse_recording() -> None:
    """A tracer sees only PyTorch's own operators, and would keep this call's result as a constant."""
    if (core := sys.modules.get("torch._C")) and (
        core._is_tracing()
        or (core._len_torch_dispatch_stack() and core._get_dispatch_mode(core._TorchDispatchModeKey.PROXY))
    ):
        raise ValueError(
            "PyTorch is tracing, as in torch.jit.trace or make_fx, and cannot record a call to Lanewise"
        )


def _is_plain_torch(kind: type) -> bool:
    return kind is getattr(sys.modules.get("torch"), "Tensor", None)


@functools.lru_cache(maxsize=64)
def exchange_api(kind: type) -> object:
    return getattr(kind, "__dlpack_c_exchange_api__", None)


@functools.lru_cache(maxsize=64)
def allocating_api(kind: type) -> object:
    """For the types whose table makes what `empty` would."""
    return exchange_api(kind) if _is_plain_torch(kind) else None


def export_dlpack(name: str, array: Any) -> object:
    if _is_plain_torch(type(array)):  # A release without the table. This is far quicker than its __dlpack__.
        try:
            return sys.modules["torch"].utils.dlpack.to_dlpack(array)
        except (BufferError, RuntimeError, ValueError):
            pass
    if not hasattr(array, "__dlpack__"):
        raise TypeError(
            f"{name} is of type {type(array).__name__}, but must be a numpy array or speak DLPack"
        )
    try:
        try:
            return array.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:  # A producer from before DLPack 1.0.
            return array.__dlpack__()
    except (BufferError, RuntimeError, ValueError) as error:
        raise BufferError(f"{name} cannot be read through DLPack: {error}") from error
