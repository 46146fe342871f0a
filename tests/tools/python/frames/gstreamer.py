"""Frames from a running pipeline, through ctypes, so that no development package is needed."""

import contextlib
import ctypes as c
import functools

import numpy as np

NULL_STATE, PLAYING, MAP_READ, TIMEOUT_NS = 1, 4, 1, 30 * 10**9


class VideoFrame(c.Structure):
    """GstVideoFrame, which starts with a GstVideoInfo."""

    _fields_ = (
        ("format", c.c_void_p),
        *((name, c.c_int) for name in ("interlace_mode", "info_flags", "width", "height")),
        ("size", c.c_size_t),
        ("views_to_rate", c.c_int * 10),
        ("offsets", c.c_size_t * 4),
        ("strides", c.c_int * 4),
        ("info_reserved", c.c_void_p * 4),
        ("flags", c.c_int),
        ("buffer", c.c_void_p),
        ("meta", c.c_void_p),
        ("id", c.c_int),
        ("planes", c.c_void_p * 4),
        ("maps_and_reserved", c.c_void_p * 128),
    )

    def plane(self, index, rows, row_bytes):
        """A view of the pipeline's memory."""
        stride = self.strides[index]
        memory = (c.c_uint8 * (stride * (rows - 1) + row_bytes)).from_address(self.planes[index])
        return np.ndarray((rows, row_bytes), np.uint8, memory, strides=(stride, 1))


@functools.cache
def _library():
    for name in ("libgstapp-1.0.so.0", "libgstvideo-1.0.so.0"):
        c.CDLL(name, c.RTLD_GLOBAL)
    process = c.CDLL(None)
    process.gst_init(None, None)
    return process


def _call(name, *arguments, result=c.c_void_p):
    function = getattr(_library(), name)
    function.restype = result
    value = function(*arguments)
    assert value or result is None, f"{name} failed"
    return c.c_void_p(value)


@contextlib.contextmanager
def borrowed_frame(pattern, caps):
    """The first frame of videotestsrc, mapped for reading while the block lasts."""
    line = f"videotestsrc pattern={pattern} num-buffers=1 ! video/x-raw,{caps} ! appsink name=sink sync=false"
    with contextlib.ExitStack() as ends:
        pipeline = _call("gst_parse_launch", line.encode(), None)
        ends.callback(_call, "gst_object_unref", pipeline, result=None)
        sink = _call("gst_bin_get_by_name", pipeline, b"sink")
        ends.callback(_call, "gst_object_unref", sink, result=None)
        _call("gst_element_set_state", pipeline, PLAYING, result=c.c_int)
        ends.callback(_call, "gst_element_set_state", pipeline, NULL_STATE, result=None)
        sample = _call("gst_app_sink_try_pull_sample", sink, c.c_uint64(TIMEOUT_NS))
        ends.callback(_call, "gst_mini_object_unref", sample, result=None)
        info, frame = VideoFrame(), VideoFrame()
        _call("gst_video_info_from_caps", c.byref(info), _call("gst_sample_get_caps", sample), result=c.c_int)
        buffer = _call("gst_sample_get_buffer", sample)
        _call("gst_video_frame_map", c.byref(frame), c.byref(info), buffer, MAP_READ, result=c.c_int)
        ends.callback(_call, "gst_video_frame_unmap", c.byref(frame), result=None)
        yield frame
