"""The C interface for building programs, as far as the importer needs it."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

from ._library import Error, Tensor, library

SCRATCH, INPUT, OUTPUT, CONSTANT = range(4)
ANY_SIZE = -1


class _Spec(ctypes.Structure):
    _fields_ = (
        ("tensor", Tensor),
        *((name, c_char_p) for name in ("name", "label", "alias_of", "packed_from", "memory")),
        ("offset", c_uint64),
        *((name, c_uint32) for name in ("kind", "flags", "alignment")),
        ("reserved", c_uint32 * 9),
    )


_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "lw_new_builder": (c_void_p, []),
    "lw_free_builder": (None, [c_void_p]),
    "lw_free_program": (None, [c_void_p]),
    "lw_add_symbol": (c_int32, [c_void_p, c_char_p, c_int64, POINTER(c_int64), c_void_p]),
    "lw_add_tensor": (c_int32, [c_void_p, POINTER(_Spec), POINTER(Tensor), c_void_p]),
    "lw_add_command": (c_int32, [c_void_p, c_char_p, c_size_t, c_void_p]),
    "lw_build_program": (c_int32, [c_void_p, c_void_p, POINTER(c_void_p), POINTER(c_size_t), c_void_p]),
    "lw_multiplier": (c_int32, [c_double, POINTER(c_int32), c_void_p]),
}


@functools.cache
def _functions() -> ctypes.CDLL:
    loaded = library()
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def _call(name: str, *arguments: object) -> None:
    message = ctypes.create_string_buffer(256)
    if getattr(_functions(), name)(*arguments, message):
        raise Error(message.value.decode(errors="replace"))


def multiplier(real: float) -> list[int]:
    row = (c_int32 * 2)()
    _call("lw_multiplier", real, row)
    return list(row)


class Builder:
    def __init__(self) -> None:
        self._builder = _functions().lw_new_builder()

    def close(self) -> None:
        _functions().lw_free_builder(self._builder)
        self._builder = None

    def add_symbol(self, name: str, value: int) -> int:
        size = c_int64()
        _call("lw_add_symbol", self._builder, name.encode(), value, size)
        return size.value

    def add_tensor(self, tensor: Tensor, kind: int, alignment: int = 0, **names: str | None) -> Tensor:
        """The keywords are lw_tensor_spec's strings."""
        texts = {field: text.encode() for field, text in names.items() if text is not None}
        handle = Tensor()
        _call("lw_add_tensor", self._builder, _Spec(tensor, kind=kind, alignment=alignment, **texts), handle)
        return handle

    def add_command(self, block: bytes) -> None:
        _call("lw_add_command", self._builder, block, len(block))

    def build(self) -> bytes:
        file, size = c_void_p(), c_size_t()
        _call("lw_build_program", None, self._builder, file, size)
        try:
            return ctypes.string_at(file, size.value)
        finally:
            _functions().lw_free_program(file)
