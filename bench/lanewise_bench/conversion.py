"""The converter's peers: oneDNN's reorder, and numpy with ml_dtypes. The struct mirrors bench/convert.h."""

import ctypes as c
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import ml_dtypes
import numpy as np

from .arrays import DTYPES, view
from .layer import Array
from .peers import UnsupportedError
from .peers.onednn import OneDnn

_NCHW, _NHWC, _BLOCKS, _TILES = range(4)
_FAR_BYTES = 1 << 24


class Conversion(c.Structure):
    _fields_ = (
        ("sizes", c.c_int64 * 4),
        ("layouts", c.c_int32 * 2 * 2),
        ("dtypes", c.c_uint32 * 2),
        ("data", c.c_void_p * 2),
        ("scale", c.c_float),
    )


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    run: Callable[[], object]
    empty_call: Callable[[], object]  # What Python adds to `run`.


def _memory(job: Conversion, side: int) -> Array:
    return view(job.data[side], DTYPES[job.dtypes[side]], (int(np.prod(job.sizes)),))


def _view(job: Conversion, side: int) -> Array:
    """Both sides get the axes N, C / block, block, H / tile, tile, W / tile, tile."""
    sizes = dict(map(tuple, job.layouts))
    block, tile = sizes.get(_BLOCKS, 1), sizes.get(_TILES, 1)
    batch, channels, height, width = job.sizes
    shape = batch, channels // block, block, height // tile, tile, width // tile, tile
    order = {
        _NCHW: (0, 1, 2, 3, 4, 5, 6),
        _NHWC: (0, 3, 4, 5, 6, 1, 2),
        _BLOCKS: (0, 1, 3, 4, 5, 6, 2),
        _TILES: (0, 1, 2, 3, 5, 4, 6),
    }[job.layouts[side][0]]
    return _memory(job, side).reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


@cache
def _temporary(count: int) -> Array:
    return np.empty(count, np.float32)


def _numpy(job: Conversion) -> Entry:
    source, target, scale = _view(job, 0), _view(job, 1), np.float32(job.scale)
    name = "ml_dtypes" if ml_dtypes.bfloat16 in (source.dtype, target.dtype) else "numpy"

    def calls(source: Array, target: Array) -> Callable[[], object]:
        if not scale:
            return partial(np.copyto, target, source, "unsafe")
        if source.dtype == np.int8:
            return partial(np.multiply, source, scale, out=target)
        steps = np.lib.stride_tricks.as_strided(_temporary(source.size), source.shape, source.strides)

        def quantize() -> None:
            np.divide(source, scale, out=steps)
            np.rint(steps, out=steps)
            steps.clip(-128, 127, out=steps)
            np.copyto(target, steps, "unsafe")

        return quantize

    tiny = [np.zeros(1, array.dtype) for array in (source, target)]
    return Entry(name, "", calls(source, target), calls(*tiny))


def _onednn(job: Conversion, peer: OneDnn) -> Entry:
    """Tiles are given by strides, and every other layout by the tag that oneDNN's own layers use."""
    sides: list[tuple[Array, str | None]] = []
    for side, (kind, size) in enumerate(job.layouts):
        if any(layout[0] == _TILES for layout in job.layouts):
            sides.append((_view(job, side).squeeze(), None))
        else:
            tag = {_NCHW: "abcd", _NHWC: "acdb", _BLOCKS: f"aBcd{size}b"}[kind]
            sides.append((_memory(job, side).reshape(job.sizes), tag))
    run, label = peer.reorder(sides[0], sides[1], job.scale)
    if not label.startswith("jit") and sides[0][0].nbytes > _FAR_BYTES:
        raise UnsupportedError("it has only a reference loop, which takes seconds; see its rate in cache")
    return Entry(peer.name, label, run, peer.empty_call(1))


def _is_right(run: Callable[[], object], target: Array, wanted: Array, quantized: bool) -> bool:
    """A peer that multiplies by the scale's reciprocal may be one step off."""
    target.view(np.uint8).fill(0x55)
    run()
    bits: Any = f"i{target.itemsize}"
    differing = np.flatnonzero(target.view(bits) != wanted.view(bits))
    distance = np.abs(target.view(bits)[differing].astype(np.int64) - wanted.view(bits)[differing])
    return bool(np.all(distance <= quantized))


def entries(job: Conversion, onednn: OneDnn | None) -> tuple[list[Entry], list[str]]:
    """The peers that agree with Lanewise's result, which the target holds; and why others are left out."""
    target = _memory(job, 1)
    wanted, found, absences = target.copy(), [_numpy(job)], []
    if not _is_right(found[0].run, target, wanted, False):
        raise RuntimeError("Lanewise's conversion differs from numpy's")
    try:
        if onednn:
            entry = _onednn(job, onednn)
            if not _is_right(entry.run, target, wanted, bool(job.scale)):
                raise UnsupportedError("its output is wrong")
            found.append(entry)
    except UnsupportedError as reason:
        absences.append(str(reason))
    return found, absences
