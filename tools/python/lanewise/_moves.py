"""Moving elements in ways that no view can. The output has the input's dtype and stored values."""

from collections.abc import Sequence
from typing import Literal

from . import _core
from ._arrays import Like, Tensor


def gather(
    input: Like,
    indices: Tensor,
    out: Like | None = None,
    *,
    axis: int,
    batch_axes: int = 0,
    points: bool = False,
) -> Like:
    """As numpy.take, with int32 or int64 indices. The first `batch_axes` axes of both run together.

    With `points`, the indices' last axis holds an index for each of several axes from `axis` on.
    """
    return _core.gather(input, indices, axis, batch_axes, points, out)


def resize(
    input: Like,
    size: Sequence[int],
    out: Like | None = None,
    *,
    method: Literal["nearest", "bilinear"],
    align_corners: bool = False,
    half_pixel_centers: bool,
) -> Like:
    """[batch, H, W, C] to the (height, width) of `size`, as TFLite Micro. Bilinear needs 8 or 16 bits.

    Models differ in `half_pixel_centers`, so it has no default.
    """
    return _core.resize(input, size, method, align_corners, half_pixel_centers, out)
