"""PREPROC."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._library import PreprocCommand, execute, inverse_map, library
from ._operands import Array, Quant, describe
from ._operations import _output

_COLORS = (None, "rgb", "bgr", "gray", "nv12", "i420")


def _code(name: str, given: object, choices: Sequence[str | None]) -> int:
    if given not in choices:
        raise ValueError(f"{name} is {given!r}, but must be one of {', '.join(filter(None, choices))}")
    return choices.index(given)


def _integers(name: str, given: ArrayLike, counts: Sequence[int], most: int = 2**31 - 1) -> list[int]:
    values = np.ravel(given)
    if (
        len(values) not in counts
        or values.dtype.kind not in "iu"
        or not 0 <= values.min() <= values.max() <= most
    ):
        wanted = " or ".join(map(str, sorted(set(counts))))
        raise ValueError(f"{name} is {given!r}, but must be {wanted} whole numbers from 0 to {most}")
    return [int(value) for value in np.resize(values, max(counts))]


def _floats(name: str, given: ArrayLike, channels: int) -> list[float]:
    values = np.ravel(given)
    if len(values) not in (1, channels):
        raise ValueError(f"{name} has {len(values)} entries, but the output has {channels} channels")
    return [float(value) for value in np.resize(values, channels)]


def preprocess(
    frame: Array | Sequence[Array],
    size: int | tuple[int, int],
    *,
    color_in: Literal["rgb", "bgr", "gray", "nv12", "i420"] | None = None,
    color_out: Literal["rgb", "bgr", "gray"] = "rgb",
    matrix: Literal["bt601", "bt709"] = "bt601",
    full_range: bool = False,
    crop: tuple[int, int, int, int] = (0, 0, 0, 0),
    resize: int | tuple[int, int] = 0,
    fit: Literal["stretch", "letterbox", "center_crop"] = "stretch",
    interpolation: Literal["bilinear", "nearest"] = "bilinear",
    fill: ArrayLike = 114,
    scale: ArrayLike = 1,
    bias: ArrayLike = 0,
    output_quant: Quant | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> tuple[Array, Array]:
    """A uint8 frame to a network's input. Returns that, and the 2 × 3 map from its points to the frame's.

    `frame` is [H, W], [H, W, C] or [N, H, W, C]. NV12 and I420 are a list of planes, or one array with the
    chroma stacked below. Sizes are (width, height), and `crop` is (x, y, width, height).

    The output is [H, W, C] or [N, H, W, C], of pixel * scale + bias; for NCHW, pass a transposed view as
    `out`. It is uint8, unless it is normalized and not quantized: then it is float32.
    """
    planes = [frame] if isinstance(frame, np.ndarray) else list(frame)
    if not 1 <= len(planes) <= 3 or not all(isinstance(plane, np.ndarray) for plane in planes):
        raise TypeError("frame must be an array, or a list of 1 to 3 planes")
    width, height = _integers("size", size, (1, 2))
    channels = 1 if color_out == "gray" else 3
    scales, biases = _floats("scale", scale, channels), _floats("bias", bias, channels)
    if 0 in np.asarray(scales, np.float32):
        raise ValueError(f"scale is {scale!r}, but must not be 0")
    plain = output_quant or (set(scales), set(biases)) == ({1}, {0})
    shape = (*planes[0].shape[:-3], height, width, channels)
    out = _output(out, shape, dtype, np.uint8 if plain else np.float32)
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but must have {shape}")

    tensors = [describe("frame", plane) for plane in planes]
    output = describe("output", out, output_quant)
    command: PreprocCommand = library().lw_make_preproc(tensors[0], output)
    command.chroma[: len(planes) - 1] = tensors[1:]
    command.crop[:] = _integers("crop", crop, (4,))
    command.resize[:] = _integers("resize", resize, (1, 2))
    command.color_in = _code("color_in", color_in, _COLORS)
    command.color_out = _code("color_out", color_out, _COLORS[:4])
    command.scale[:channels], command.bias[:channels] = scales, biases
    command.interpolation = _code("interpolation", interpolation, ("bilinear", "nearest"))
    command.fit = _code("fit", fit, ("stretch", "letterbox", "center_crop"))
    command.yuv_matrix, command.yuv_range = _code("matrix", matrix, ("bt601", "bt709")), bool(full_range)
    command.fill[:channels] = _integers("fill", fill, (1, channels), 255)
    execute(command)
    return out, np.reshape(inverse_map(command), (2, 3))
