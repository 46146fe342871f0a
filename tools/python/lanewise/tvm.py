"""Conversion, GEMM and convolution as a TVM-FFI module."""

from typing import Any

from ._installed import FOLDER

__all__ = ["library_path", "load"]


def library_path() -> str:
    """The module's shared library, for any language's TVM-FFI."""
    return str(FOLDER / "liblanewise_tvm.so")


def load() -> Any:
    """The tvm_ffi.Module."""
    try:
        import tvm_ffi
    except ImportError as error:
        raise ImportError("the TVM module needs TVM-FFI: pip install apache-tvm-ffi") from error
    return tvm_ffi.load_module(library_path())
