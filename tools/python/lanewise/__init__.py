"""Lanewise on numpy arrays, at any strides and without a copy.

The shared library is the file that LANEWISE_LIBRARY names, or else the installed one.
"""

from ._library import Error
from ._operands import PackedWeights, Quant
from ._operations import conv, convert, dequantize, gemm, pack_conv_weights, pack_gemm_weights, quantize
from ._preprocess import preprocess

__all__ = [
    "Error",
    "PackedWeights",
    "Quant",
    "conv",
    "convert",
    "dequantize",
    "gemm",
    "pack_conv_weights",
    "pack_gemm_weights",
    "preprocess",
    "quantize",
]
