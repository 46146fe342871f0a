"""SIMD kernels with the same bits on every CPU, on numpy arrays and DLPack tensors at any strides.

Calls copy no operand and release the GIL. Each returns its output: `out` if that is given, a torch.Tensor if
the first operand is one, and otherwise a numpy array.
"""

import importlib as _importlib
import typing as _typing

from . import _installed  # noqa: F401

# isort: split
from . import _core
from ._attention import attention
from ._blocks import BlockWeights, embedding, linear, pack_block_weights
from ._conversion import convert, dequantize, dynamic_quantize, quantize
from ._error import Error
from ._layers import Fusion, conv, gemm, multipliers, transposed_conv
from ._machine import get_threads, set_threads, tier
from ._moves import gather, resize
from ._operands import PackedWeights, Quant
from ._operations import (
    activate,
    activation_table,
    add,
    average_pool,
    combine,
    l2_normalize,
    log_softmax,
    max_pool,
    multiply,
    reduce,
    softmax,
)
from ._packing import pack_conv_weights, pack_gemm_weights, pack_transposed_conv_weights
from ._preprocess import preprocess
from ._program import Program, TensorInfo
from ._recurrent import lstm, svdf
from ._transformer import gated, layer_norm, power, rms_norm, rotary

__version__ = ".".join(map(str, _core.version()))

__all__ = [
    "BlockWeights",
    "Error",
    "Fusion",
    "PackedWeights",
    "Program",
    "Quant",
    "TensorInfo",
    "activate",
    "activation_table",
    "add",
    "attention",
    "average_pool",
    "combine",
    "conv",
    "convert",
    "dequantize",
    "dynamic_quantize",
    "embedding",
    "gated",
    "gather",
    "gemm",
    "get_threads",
    "l2_normalize",
    "layer_norm",
    "linear",
    "log_softmax",
    "lstm",
    "max_pool",
    "multipliers",
    "multiply",
    "pack_block_weights",
    "pack_conv_weights",
    "pack_gemm_weights",
    "pack_transposed_conv_weights",
    "power",
    "preprocess",
    "quantize",
    "reduce",
    "resize",
    "rms_norm",
    "rotary",
    "set_threads",
    "softmax",
    "svdf",
    "tier",
    "transposed_conv",
]

if _typing.TYPE_CHECKING:
    from . import onnxruntime as onnxruntime
    from . import tflite as tflite
    from . import torch as torch
    from . import tvm as tvm
else:

    def __getattr__(name):
        """These modules need optional packages, so they load when they are first used."""
        if name in ("onnxruntime", "tflite", "torch", "tvm"):
            return _importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
