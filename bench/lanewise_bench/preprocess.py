"""PREPROC's peer: OpenCV's chain of calls, on one thread and into buffers that are already in place. The
struct mirrors bench/preproc.c."""

import ctypes as c
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from .arrays import DTYPES, view
from .layer import Array

_RGB, _BGR, _GRAY, _NV12, _I420 = range(1, 6)
_STRETCH, _LETTERBOX, _CENTER_CROP = range(3)
_PIXELS, _UNIT, _STANDARD = range(3)
_FILL = 114

Step = Callable[[], object]


class Job(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        *((name, c.c_int32) for name in ("color", "width", "height", "out_width", "out_height")),
        *((name, c.c_int32) for name in ("fit", "interpolation", "dtype", "values")),
        ("layout", c.c_char_p),
    )


def _line(job: Job, channels: int) -> tuple[Array, Array]:
    """For each channel, the stored value is pixel * gain + bias."""
    ones = np.ones(channels)
    if job.values == _PIXELS:
        return ones, ones * (-128 if DTYPES[job.dtype] == np.int8 else 0)
    if job.values == _UNIT:
        return ones / 255, ones * 0
    step = np.array([0.229, 0.224, 0.225]) * (0.02 if DTYPES[job.dtype] == np.int8 else 1)
    return 1 / (255 * step), -np.array([0.485, 0.456, 0.406]) / step


class _Chain:
    """Each method adds calls, and gives the buffer that they fill."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def run(self) -> None:
        for step in self.steps:
            step()

    def add(self, function: Callable[..., Any], *arguments: object, **options: object) -> Array:
        target: Array = function(*arguments, **options)
        self.steps.append(partial(function, *arguments, dst=target, **options))
        return target

    def picture(self, job: Job, frame: Array) -> Array:
        """BGR is reordered after the resize, where that is cheaper."""
        if job.color >= _NV12:
            code = cv2.COLOR_YUV2RGB_NV12 if job.color == _NV12 else cv2.COLOR_YUV2RGB_I420
            frame = self.add(cv2.cvtColor, frame, code)
        size = job.out_width, job.out_height
        if job.fit != _STRETCH:
            zoom = (min if job.fit == _LETTERBOX else max)(size[0] / job.width, size[1] / job.height)
            size = int(job.width * zoom + 0.5), int(job.height * zoom + 0.5)
        if size != (job.width, job.height):
            method = cv2.INTER_NEAREST if job.interpolation else cv2.INTER_LINEAR
            frame = self.add(cv2.resize, frame, size, interpolation=method)
        left, top = max(size[0] - job.out_width, 0) // 2, max(size[1] - job.out_height, 0) // 2
        frame = frame[top : top + job.out_height, left : left + job.out_width]
        if job.color == _BGR:
            frame = self.add(cv2.cvtColor, frame, cv2.COLOR_BGR2RGB)
        tall, wide = job.out_height - frame.shape[0], job.out_width - frame.shape[1]
        if tall or wide:
            sides = tall // 2, tall - tall // 2, wide // 2, wide - wide // 2
            frame = self.add(cv2.copyMakeBorder, frame, *sides, cv2.BORDER_CONSTANT, value=[_FILL] * 3)
        return frame

    def values(self, pixels: Array, gain: Array, bias: Array, target: Array) -> None:
        """By the quickest of the calls that can do it."""
        table = np.arange(256)[:, None] * gain + bias
        if target.dtype == np.int8:
            table = np.rint(table).clip(-128, 127)
        depth = {"int8": cv2.CV_8S, "float16": cv2.CV_16F, "float32": cv2.CV_32F}[target.dtype.name]
        uniform = np.ptp(gain) == 0
        table = table[None, :, : 1 if uniform else None].astype(target.dtype)
        ways: list[Step] = [partial(cv2.LUT, pixels, table, target)]
        if uniform and target.dtype != np.float16:
            ways.append(partial(cv2.addWeighted, pixels, gain[0], pixels, 0, bias[0], target, depth))
        if uniform and (gain[0], bias[0]) == (1, -128):
            flat, mask = pixels.reshape(len(pixels), -1), np.full((4, 1), 128.0)
            ways.append(partial(cv2.bitwise_xor, flat, mask, target.view(np.uint8).reshape(flat.shape)))
        self.steps.append(min(ways, key=lambda way: min(timeit.repeat(way, number=1, repeat=20))))


def opencv_chain(job: Job, frame_address: int, tensor_address: int) -> tuple[Step, str] | None:
    """The chain and a label, once its result is within 2 levels of Lanewise's: 1 for colour, 1 for resizing.
    None for the outputs that have no chain here."""
    if job.layout not in (b"NHWC", b"NCHW") or job.dtype not in DTYPES:
        return None
    cv2.setNumThreads(1)
    channels, dtype = 1 if job.color == _GRAY else 3, DTYPES[job.dtype]
    rows = job.height * 3 // 2 if job.color >= _NV12 else job.height
    chain = _Chain()
    frame = view(frame_address, np.uint8, (rows, job.width, 3 if job.color <= _BGR else 1))
    found = pixels = chain.picture(job, frame)
    gain, bias = _line(job, channels)
    if job.layout == b"NCHW":
        planes = list(cv2.split(pixels))
        chain.steps.append(partial(cv2.split, pixels, planes))
        found = np.empty((channels, *pixels.shape[:2]), dtype)
        for i, plane in enumerate(planes):
            chain.values(plane, gain[i : i + 1], bias[i : i + 1], found[i])
    elif dtype != np.uint8:
        found = np.empty(pixels.shape, dtype)
        chain.values(pixels, gain, bias, found)
    chain.run()
    distance = np.abs(found.astype(np.float32) - view(tensor_address, dtype, found.shape)).max()
    if not distance <= 2.2 * gain.max() + (job.values == _STANDARD and dtype == np.int8):
        raise RuntimeError(f"{job.name.decode()}: Lanewise and OpenCV differ by {distance}")
    return chain.run, f"{len(chain.steps)} of OpenCV {cv2.__version__}"
