"""DLPack's versioned form, as numpy exports it."""

import ctypes
import os

import numpy as np

LIBRARY = ctypes.CDLL(os.environ["LANEWISE_LIBRARY"])
POINTER_OF = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def describe(array, for_writing):
    capsule = array.__dlpack__(max_version=(1, 0))
    tensor, error = ctypes.create_string_buffer(384), ctypes.create_string_buffer(256)
    managed = ctypes.c_void_p(POINTER_OF(capsule, b"dltensor_versioned"))
    status = LIBRARY.lw_from_dlpack_versioned(managed, for_writing, tensor, error)
    return error.value.decode() if status else tensor.raw


def test_a_strided_array_converts():
    source = np.arange(60, dtype=np.int16).reshape(3, 4, 5)[::-1, 1:, ::2].transpose(2, 0, 1)
    target = np.zeros(source.shape, np.float32)
    header = np.array([1 | 256 << 16, 0, 1, 1, 0, 0], np.uint32).tobytes()
    command = header + describe(source, 0) + describe(target, 1)
    assert LIBRARY.lw_execute(None, command, ctypes.c_size_t(len(command)), None) == 0
    assert np.array_equal(target, source)


def test_read_only_and_other_versions_are_refused():
    array = np.zeros(3, np.float32)
    array.flags.writeable = False
    assert isinstance(describe(array, 0), bytes)
    assert "read-only" in describe(array, 1)
    error = ctypes.create_string_buffer(256)
    assert LIBRARY.lw_from_dlpack_versioned(b"\2\0\0\0", 0, ctypes.create_string_buffer(384), error) == 2
    assert b"version.major is 2" in error.value
