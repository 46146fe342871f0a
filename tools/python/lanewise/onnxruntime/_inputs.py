"""A model's inputs for a trial: from the user's files, and otherwise made up."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .._arrays import Array
from .._error import Error

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_SIDE, _LENGTH = 224, 128


def _dtype(wanted: onnxruntime.NodeArg) -> np.dtype[Any]:
    name = wanted.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype(_DTYPES.get(name, name))
    except (TypeError, ValueError, SyntaxError):
        raise Error(f"the input {wanted.name!r} is a {wanted.type}, which numpy cannot hold") from None


def _size(wanted: onnxruntime.NodeArg, axis: int, sizes: Mapping[str, int]) -> int:
    size = wanted.shape[axis]
    if isinstance(size, int) and size >= 0:
        return size
    if size in sizes:
        return sizes[size]
    if axis == 0 or "batch" in str(size).lower():
        return 1
    if wanted.name.startswith("past"):
        return 0
    return _SIDE if len(wanted.shape) == 4 else _LENGTH


def _make_up(wanted: onnxruntime.NodeArg, sizes: Mapping[str, int]) -> Array:
    """Integers are mostly indices, so they get values that any table has."""
    shape, dtype = [_size(wanted, axis, sizes) for axis in range(len(wanted.shape))], _dtype(wanted)
    random = np.random.default_rng(0)
    if dtype.kind == "O":
        return np.full(shape, "text", dtype)
    if "mask" in wanted.name or "length" in wanted.name:
        return np.ones(shape, dtype)
    if dtype.kind == "f":
        return np.asarray(random.random(shape), dtype)
    if dtype.kind in "iu" and dtype.itemsize == 1:
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape), dtype)
    if "position" in wanted.name and shape:
        return np.broadcast_to(np.arange(shape[-1], dtype=dtype), shape).copy()
    return np.asarray(random.integers(0, 100 if "input_ids" in wanted.name else 1, shape), dtype)


def _read(argument: str, names: Sequence[str], unfilled: Sequence[str]) -> dict[str, Array]:
    name = next((name for name in names if argument.startswith(f"{name}=")), None)
    path = Path(argument if name is None else argument[len(name) + 1 :])
    if name is None and "=" in argument and not path.exists():
        raise Error(f"the model has no input {argument.partition('=')[0]!r}; it has {', '.join(names)}")
    try:
        loaded = np.load(path)
        if not isinstance(loaded, np.ndarray):
            return dict(loaded)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise Error(f"{path} is no whole .npy or .npz file of numbers") from None
    if name is None and not unfilled:
        raise Error(f"{path} is one input too many")
    return {name or unfilled[0]: loaded}


def _converted(wanted: onnxruntime.NodeArg, given: Array) -> Array:
    """numpy's usual float64 and int64 serve narrower inputs too."""
    dtype = _dtype(wanted)
    with np.errstate(invalid="ignore"):
        converted = given.astype(dtype) if given.dtype.kind in "biuf" or dtype.kind == "O" else None
    if converted is None or (dtype.kind in "biu" and (converted != given).any()):
        raise Error(f"the input {wanted.name!r} holds {given.dtype} values that {dtype} cannot hold")
    return converted


def gather(
    inputs: Sequence[onnxruntime.NodeArg], files: Sequence[str], sizes: Mapping[str, int]
) -> tuple[dict[str, Array], list[str]]:
    """All inputs, and the names of those that are made up. These share the open sizes of the given ones."""
    by_name, given = {wanted.name: wanted for wanted in inputs}, dict[str, Array]()
    for argument in files:
        given |= _read(argument, list(by_name), [name for name in by_name if name not in given])
    for name in given.keys() - by_name.keys():
        raise Error(f"the model has no input {name!r}; it has {', '.join(by_name)}")
    symbols = {size for wanted in inputs for size in wanted.shape if isinstance(size, str)}
    for name in sizes.keys() - symbols:
        raise Error(f"the model has no open size {name!r}; it has {', '.join(sorted(symbols)) or 'none'}")
    seen = {
        symbol: size
        for name, array in given.items()
        for symbol, size in zip(by_name[name].shape, array.shape, strict=False)
        if isinstance(symbol, str)
    }
    feeds = {
        name: _converted(wanted, given[name]) if name in given else _make_up(wanted, seen | dict(sizes))
        for name, wanted in by_name.items()
    }
    return feeds, [name for name in by_name if name not in given]
