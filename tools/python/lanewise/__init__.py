"""Lanewise on numpy arrays, at any strides and without a copy.

The shared library is the file that LANEWISE_LIBRARY names, or else the installed one.
"""

from importlib import import_module

from ._between import (
    activate,
    activation_table,
    add,
    average_pool,
    dynamic_quantize,
    max_pool,
    multiply,
    softmax,
)
from ._library import Error
from ._operands import PackedWeights, Quant
from ._operations import conv, convert, dequantize, gemm, pack_conv_weights, pack_gemm_weights, quantize
from ._preprocess import preprocess

__all__ = [
    "Error",
    "PackedWeights",
    "Quant",
    "activate",
    "activation_table",
    "add",
    "average_pool",
    "conv",
    "convert",
    "dequantize",
    "dynamic_quantize",
    "gemm",
    "max_pool",
    "multiply",
    "pack_conv_weights",
    "pack_gemm_weights",
    "preprocess",
    "quantize",
    "softmax",
]


def __getattr__(name: str) -> object:
    """These modules import large optional packages, so they load when they are first used."""
    if name in ("onnxruntime", "tflite"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
