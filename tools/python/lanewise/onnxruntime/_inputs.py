"""A model's inputs for a trial: from the user's files, and otherwise made up."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .._arrays import Array
from .._error import Error

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_SIDE, _LENGTH = 224, 128
_MOST_MADE_UP = 1 << 30  # Elements.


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
    if math.prod(max(size, 1) for size in shape) > _MOST_MADE_UP:
        raise Error(f"the input {wanted.name!r} would have the shape {shape}, which is too large to make up")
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


def _load(path: Path) -> list[tuple[str | None, Array]]:
    """The file's arrays, with their names."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file)
            found = [(None, loaded)] if isinstance(loaded, np.ndarray) else list(loaded.items())
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # numpy passes on what zipfile, zlib and Python's parser raise.
        found = []
    if not found or not all(isinstance(array, np.ndarray) for _, array in found):
        raise Error(f"{path} is no whole .npy or .npz file of numbers or text, as np.save and np.savez write")
    return found


def _read(argument: str, names: Sequence[str], given: dict[str, Array]) -> None:
    chosen = next((name for name in names if argument.startswith(f"{name}=")), None)
    path = Path(argument if chosen is None else argument[len(chosen) + 1 :])
    if chosen is None and "=" in argument and not path.exists():
        raise Error(f"the model has no input {argument.partition('=')[0]!r}; it has {', '.join(names)}")
    found = _load(path)
    if chosen is not None and len(found) > 1:
        raise Error(f"{path} holds {len(found)} arrays, but {chosen!r} is one input")
    for stored, array in found:
        name = chosen or stored
        # np.savez numbers the arrays that it is given no names for.
        if name is None or (name not in names and re.fullmatch(r"arr_\d+", name)):
            name = next((name for name in names if name not in given), None)
        if name is None:
            raise Error(f"{path} is one input too many")
        if name not in names:
            raise Error(f"the model has no input {name!r}; it has {', '.join(names)}")
        if name in given:
            raise Error(f"{path} gives the input {name!r} a second time")
        given[name] = array


def _converted(wanted: onnxruntime.NodeArg, given: Array) -> Array:
    """numpy's usual float64 and int64 serve narrower inputs too."""
    dtype = _dtype(wanted)
    if dtype.kind == "O" and given.dtype.kind in "SU":
        return (np.char.decode(given, "utf-8") if given.dtype.kind == "S" else given).astype(dtype)
    if dtype.kind != "O" and given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore", over="ignore"):
            converted = given.astype(dtype, order="C")  # Or every timed run would make a copy.
        is_changed = np.isinf(converted) != np.isinf(given) if dtype.kind == "f" else converted != given
        if not np.any(is_changed):
            return converted
    kind = "text" if dtype.kind == "O" else dtype
    raise Error(f"the input {wanted.name!r} holds {given.dtype} values that {kind} cannot hold")


def gather(
    inputs: Sequence[onnxruntime.NodeArg], files: Sequence[str], sizes: Mapping[str, int]
) -> tuple[dict[str, Array], list[str]]:
    """All inputs, and the names of those that are made up. These share the open sizes of the given ones."""
    by_name, given = {wanted.name: wanted for wanted in inputs}, dict[str, Array]()
    for argument in files:
        _read(argument, list(by_name), given)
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
