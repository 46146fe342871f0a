"""The C interface. The library's own helpers fill the descriptors, so only commands have fields here."""

import ctypes
import functools
import os
from ctypes import POINTER, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

MAX_SPATIAL = 3
CLAMP = 1


class Error(Exception):
    """The library refused a command, or could not be loaded. The text is its message."""


class Tensor(ctypes.Structure):
    _fields_ = (("words", c_uint64 * 48),)


class ConvertCommand(ctypes.Structure):
    _fields_ = (("header", c_uint64 * 3), ("tensors", Tensor * 2), ("params", c_uint32 * 4))


class GemmCommand(ctypes.Structure):
    _fields_ = (
        ("header", c_uint64 * 3),
        ("tensors", Tensor * 5),
        ("requant", c_uint32),
        ("activation", c_uint32),
        ("min", c_float),
        ("max", c_float),
    )


class ConvCommand(ctypes.Structure):
    _fields_ = (
        *GemmCommand._fields_,
        ("groups", c_uint32),
        ("stride", c_uint32 * MAX_SPATIAL),
        ("dilation", c_uint32 * MAX_SPATIAL),
        ("pad_before", c_uint32 * MAX_SPATIAL),
        ("pad_after", c_uint32 * MAX_SPATIAL),
        ("reserved", c_uint32),
    )


class PreprocCommand(ctypes.Structure):
    _fields_ = (
        ("header", c_uint64 * 3),
        ("tensors", Tensor * 2),
        ("crop", c_int32 * 4),
        ("resize", c_int32 * 2),
        ("color_in", c_uint32),
        ("color_out", c_uint32),
        ("scale", c_float * 4),
        ("bias", c_float * 4),
        *((name, c_uint32) for name in ("interpolation", "fit", "yuv_matrix", "yuv_range")),
        ("fill", ctypes.c_uint8 * 4),
        ("rest", c_uint32 * 3),
        ("chroma", Tensor * 2),
    )


_REQUANT = GemmCommand._fields_[2:]


class BinaryCommand(ctypes.Structure):
    _fields_ = (("header", c_uint64 * 3), ("tensors", Tensor * 3), *_REQUANT, ("rest", c_uint32 * 2))


class PoolCommand(ctypes.Structure):
    _fields_ = (
        ("header", c_uint64 * 3),
        ("tensors", Tensor * 2),
        *_REQUANT,
        ("function", c_uint32),
        *(
            (name, c_uint32 * MAX_SPATIAL)
            for name in ("window", "stride", "dilation", "pad_before", "pad_after")
        ),
    )


class ActivationCommand(ctypes.Structure):
    _fields_ = (("header", c_uint64 * 3), ("tensors", Tensor * 3), ("rest", c_uint32 * 2))


class DynamicQuantizeCommand(ctypes.Structure):
    _fields_ = (("header", c_uint64 * 3), ("tensors", Tensor * 2))


class SoftmaxCommand(ctypes.Structure):
    _fields_ = (*DynamicQuantizeCommand._fields_, ("axis_from_last", c_uint32), ("beta", c_float))


class _Info(ctypes.Structure):
    _fields_ = (("scratch_bytes", c_uint64), ("packed_bytes", c_uint64), ("rest", c_uint64 * 14))


_TENSOR = POINTER(Tensor)
_CALL = [c_void_p, c_void_p, c_size_t]
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "lw_strided": (Tensor, [c_uint32, c_void_p, c_uint32, POINTER(c_int64), POINTER(c_int64)]),
    "lw_set_scale": (None, [_TENSOR, c_float, c_int32]),
    "lw_set_axis_scales": (None, [_TENSOR, c_uint32, c_void_p, c_void_p]),
    "lw_set_row_scales": (None, [_TENSOR, c_void_p, c_void_p]),
    "lw_set_packed": (None, [_TENSOR, c_void_p, c_size_t]),
    "lw_make_convert": (ConvertCommand, [_TENSOR] * 2),
    "lw_make_gemm": (GemmCommand, [_TENSOR] * 4),
    "lw_make_conv": (ConvCommand, [_TENSOR] * 4),
    "lw_make_preproc": (PreprocCommand, [_TENSOR] * 2),
    "lw_preproc_inverse_map": (c_int32, [c_void_p] * 3),
    "lw_make_binary": (BinaryCommand, [c_uint32, *[_TENSOR] * 3]),
    "lw_make_pool": (PoolCommand, [c_uint32, *[_TENSOR] * 2]),
    "lw_make_activation": (ActivationCommand, [c_uint32, *[_TENSOR] * 3]),
    "lw_make_softmax": (SoftmaxCommand, [_TENSOR] * 2),
    "lw_make_dynamic_quantize": (DynamicQuantizeCommand, [_TENSOR] * 2),
    "lw_set_dynamic_scale": (None, [_TENSOR, c_void_p, c_void_p]),
    "lw_activation_table": (c_int32, [c_uint32, _TENSOR, _TENSOR, c_void_p, c_void_p]),
    "lw_execute": (c_int32, [*_CALL, c_void_p]),
    "lw_query": (c_int32, [*_CALL, POINTER(_Info), c_void_p]),
    "lw_pack_weights": (c_int32, [*_CALL, c_void_p, c_size_t, c_void_p]),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(os.environ.get("LANEWISE_LIBRARY") or "liblanewise.so.1")
    except OSError as error:
        raise Error(f"{error}; set LANEWISE_LIBRARY to the path of liblanewise.so") from None
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def _checked(name: str, *arguments: object) -> None:
    message = ctypes.create_string_buffer(256)
    if getattr(library(), name)(*arguments, message):
        raise Error(message.value.decode(errors="replace"))


def _call(name: str, command: ctypes.Structure, *arguments: object) -> None:
    _checked(name, None, ctypes.byref(command), ctypes.sizeof(command), *arguments)


def inverse_map(command: PreprocCommand) -> list[float]:
    entries = (ctypes.c_double * 6)()
    _checked("lw_preproc_inverse_map", ctypes.byref(command), entries)
    return list(entries)


def execute(command: ctypes.Structure) -> None:
    _call("lw_execute", command)


def make_table(function: int, input: Tensor, output: Tensor, address: int) -> None:
    _checked("lw_activation_table", function, input, output, address)


def pack_weights(command: ctypes.Structure) -> bytes:
    info = _Info()
    _call("lw_query", command, info)
    packed = ctypes.create_string_buffer(info.packed_bytes)
    _call("lw_pack_weights", command, packed, info.packed_bytes)
    return packed.raw
