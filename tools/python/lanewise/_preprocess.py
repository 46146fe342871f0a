"""A camera frame or picture becomes a network's input."""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, DType, Like
from ._operands import Quant


def preprocess(
    frame: Like | Sequence[Like],
    size: int | tuple[int, int],
    *,
    color_in: Literal["rgb", "bgr", "gray", "nv12", "i420"] | None = None,
    color_out: Literal["rgb", "bgr", "gray"] = "rgb",
    matrix: Literal["bt601", "bt709"] | None = None,
    full_range: bool = False,
    crop: tuple[int, int, int, int] = (0, 0, 0, 0),
    resize: int | tuple[int, int] = 0,
    fit: Literal["stretch", "letterbox", "center_crop"] = "stretch",
    interpolation: Literal["bilinear", "nearest", "antialiased"] = "bilinear",
    fill: ArrayLike = 114,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    output_quant: Quant | None = None,
    dtype: DType = None,
    out: Like | None = None,
) -> tuple[Like, Array]:
    """A uint8 frame to a network's input. Returns that, and the 2 × 3 map from its points to the frame's.

    `frame` is [H, W], [H, W, C] or [N, H, W, C]. NV12 and I420 are a list of planes, or one array with the
    chroma stacked below. Sizes are (width, height), and `crop` is (x, y, width, height). Without `matrix`, HD
    frames are BT.709 and smaller ones BT.601. "bilinear" resizes as OpenCV does, and "antialiased" as Pillow
    and torchvision do.

    The output is [H, W, C] or [N, H, W, C], of pixel * scale + bias; for NCHW, pass a transposed view as
    `out`. By default it is uint8 for plain pixels and float32 for normalized ones; with `output_quant` it is
    whichever of uint8 and int8 holds them. Values that the dtype cannot hold are refused, unless `scale`,
    `bias`, `output_quant` and the dtype are all given.
    """
    planes = frame if isinstance(frame, (list, tuple)) else (frame,)
    colors, geometry = (color_in, color_out, matrix, full_range), (crop, resize, fit, interpolation)
    return _core.preprocess(planes, size, *colors, *geometry, fill, scale, bias, output_quant, dtype, out)
