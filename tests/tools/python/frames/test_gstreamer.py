"""lw_set_frame on the pointers and strides of a real pipeline's buffers."""

import ctypes as c
import os

import cv2
import numpy as np
import pytest
from gstreamer import borrowed_frame

LIBRARY = c.CDLL(os.environ["LANEWISE_LIBRARY"])
UINT8 = 7
COLORS = {"RGB": 1, "BGR": 2, "GRAY8": 3, "NV12": 4, "I420": 5}
SIZES = [(1920, 1080), (321, 241), (322, 243), (35, 18), (1, 1)]


class Tensor(c.Structure):
    _fields_ = (("words", c.c_uint64 * 48),)


class Command(c.Structure):
    _fields_ = (("before", c.c_uint64 * 108), ("yuv_matrix", c.c_uint32), ("after", c.c_uint32 * 197))


def preprocess(frame, name, width, height, yuv_matrix=0):
    out = np.empty((height, width, 3), np.uint8)
    LIBRARY.lw_dense.restype, LIBRARY.lw_make_preproc.restype = Tensor, Command
    output = LIBRARY.lw_dense(UINT8, c.c_void_p(out.ctypes.data), 3, (c.c_int64 * 3)(*out.shape))
    command = LIBRARY.lw_make_preproc(None, c.byref(output))
    sides, strides = (c.c_int64(frame.width), c.c_int64(frame.height)), (c.c_int64 * 4)(*frame.strides)
    LIBRARY.lw_set_frame(c.byref(command), COLORS[name], *sides, frame.planes, strides)
    command.yuv_matrix, message = yuv_matrix, c.create_string_buffer(256)
    assert LIBRARY.lw_execute(None, c.byref(command), c.c_size_t(c.sizeof(command)), message) == 0, (
        message.value
    )
    return out.astype(np.int16)


def by_opencv(frame, name):
    width, height = frame.width, frame.height
    if name in ("RGB", "BGR"):
        return (
            frame.plane(0, height, 3 * width)
            .reshape(height, width, 3)[..., :: 1 if name == "RGB" else -1]
            .copy()
        )
    y, rows, columns = frame.plane(0, height, width), (height + 1) // 2, (width + 1) // 2
    if name == "GRAY8":
        return np.dstack([y] * 3)
    if name == "NV12":
        uv = frame.plane(1, rows, 2 * columns).reshape(rows, columns, 2).copy()
    else:
        uv = np.dstack([frame.plane(i, rows, columns) for i in (1, 2)])
    even = np.pad(y, [(0, height % 2), (0, width % 2)])
    return cv2.cvtColorTwoPlane(even, uv, cv2.COLOR_YUV2RGB_NV12)[:height, :width]


@pytest.mark.parametrize("pattern", ["smpte", "colors"])
@pytest.mark.parametrize(("width", "height"), SIZES)
@pytest.mark.parametrize("name", COLORS)
def test_frames_match_opencv(name, width, height, pattern):
    with borrowed_frame(pattern, f"format={name},width={width},height={height}") as frame:
        assert (frame.width, frame.height) == (width, height)
        assert frame.strides[0] % 4 == 0, "odd widths are there for the gaps between their rows"
        wanted = by_opencv(frame, name)
        assert np.abs(preprocess(frame, name, width, height) - wanted).max() <= 1
        assert np.abs(preprocess(frame, name, 223, 301) - cv2.resize(wanted, (223, 301))).max() <= 2


@pytest.mark.parametrize(("matrix", "colorimetry"), [(0, "bt601"), (1, "bt709")])
@pytest.mark.parametrize("name", ["NV12", "I420"])
def test_colour_bars_need_the_matrix_of_the_caps(name, matrix, colorimetry):
    bars = 255 * np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1]])
    with borrowed_frame("smpte100", f"format={name},width=701,height=33,colorimetry={colorimetry}") as frame:
        assert np.abs(preprocess(frame, name, 7, 1, yuv_matrix=matrix) - bars).max() <= 2
        assert np.abs(preprocess(frame, name, 7, 1, yuv_matrix=1 - matrix) - bars).max() > 20
