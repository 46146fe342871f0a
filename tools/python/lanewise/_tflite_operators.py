"""One command for each TFLite operator, with TFLite Micro's arithmetic. A new operator is a row in RULES."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ._error import Error
from ._layers import multipliers
from ._tflite_model import ModelTensor, Operator
from ._tflite_tensors import RESHAPES, Handle, Tensors

_CONVERT, _GEMM, _CONV, _BINARY, _POOL, _SOFTMAX = 256, 257, 258, 259, 260, 262
_DOUBLE_ROUND, _ROUND_HALF_AWAY, _CLAMP = 1, 128, 1
_ABSENT = bytes(384)
_SAME_PADDING = 0
_BOUNDS = {"NONE": (None, None), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _block(op_type: int, tensors: Sequence[Handle | None], *parameters: bytes) -> bytes:
    header = struct.pack("<HHIII8x", 1, op_type, 0, len(tensors) - 1, 1)
    return b"".join([header, *(tensor or _ABSENT for tensor in tensors), *parameters])


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def _operand(operator: Operator, index: int) -> ModelTensor:
    tensor = operator.inputs[index]
    assert tensor, "objection() has checked that it is there"
    return tensor


def _ends(operator: Operator, tensors: Tensors) -> list[Handle]:
    return [tensors.handle(_operand(operator, 0)), tensors.handle(operator.outputs[0])]


def _requant(operator: Operator) -> bytes:
    output = operator.outputs[0]

    def stored(real: int | None, unbounded: float) -> float:
        if real is None:
            return unbounded
        steps = min(abs(real) / float(output.scales[0]), 256)
        rounded = math.floor(float(np.float32(steps)) + 0.5)
        return float(np.clip(output.zero_points[0] + math.copysign(rounded, real), -128, 127))

    low, high = _BOUNDS[operator.activation]
    activation = 0 if operator.activation == "NONE" else _CLAMP
    return struct.pack("<IIff", _DOUBLE_ROUND, activation, stored(low, -128), stored(high, 127))


def _window(operator: Operator, kernel: Sequence[int]) -> bytes:
    """Strides, dilations and padding, for two spatial axes."""
    options = operator.options
    strides = [options.get("StrideH", 0), options.get("StrideW", 0)]
    dilations = [options.get("DilationHFactor", 1), options.get("DilationWFactor", 1)]
    if min(*strides, *dilations, *kernel) < 1:
        raise Error(f"the window is {list(kernel)}, the strides {strides} and the dilations {dilations}")
    totals = [0, 0]
    if options["Padding"] == _SAME_PADDING:
        for i, size in enumerate(_operand(operator, 0).shape[1:3]):
            reach = (-(-size // strides[i]) - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1
            totals[i] = max(reach - size, 0)
    before = [total // 2 for total in totals]
    after = [total - total // 2 for total in totals]
    return b"".join(_words(*pair, 0) for pair in (strides, dilations, before, after))


def _layer(
    operator: Operator, tensors: Tensors, input_handle: Handle, weights: Handle
) -> list[Handle | None]:
    source, filters, output = _operand(operator, 0), _operand(operator, 1), operator.outputs[0]
    output_handle = tensors.handle(output)
    products = np.float64(source.scales[0]) * filters.scales.astype(np.float64)
    if operator.name == "FULLY_CONNECTED" and products.size == 1:
        # Here alone, TFLite multiplies the two scales as floats.
        products = products.astype(np.float32).astype(np.float64)
    rows = multipliers(products / float(output.scales[0]))
    bias = operator.inputs[2] if len(operator.inputs) > 2 else None
    bias_handle = tensors.handle(bias) if bias else None
    return [
        input_handle,
        weights,
        bias_handle,
        tensors.constant(f"{output.name}:multipliers", rows),
        output_handle,
    ]


def _conv(order: tuple[int, ...], operator: Operator, tensors: Tensors) -> bytes:
    source, filters = _operand(operator, 0), _operand(operator, 1)
    groups = source.shape[3] // max(filters.shape[order[3]], 1)
    operands = _layer(operator, tensors, tensors.handle(source), tensors.weights(filters, order, 0, groups))
    return _block(_CONV, operands, _requant(operator), _words(groups), _window(operator, filters.shape[1:3]))


def _fully_connected(operator: Operator, tensors: Tensors) -> bytes:
    source, filters = _operand(operator, 0), _operand(operator, 1)
    depth = filters.shape[1]
    if len(source.shape) == len(operator.outputs[0].shape) and source.shape[-1:] == (depth,):
        rows = tensors.handle(source)
    elif depth and math.prod(source.shape) % depth == 0:
        rows = tensors.reshaped(source, (math.prod(source.shape) // depth, depth))
    else:
        raise Error(f"tensor '{source.name}' has the shape {list(source.shape)}, not rows of {depth}")
    return _block(
        _GEMM, _layer(operator, tensors, rows, tensors.weights(filters, (1, 0), 1)), _requant(operator)
    )


def _binary(function: int, operator: Operator, tensors: Tensors) -> bytes:
    first, output = _ends(operator, tensors)
    return _block(
        _BINARY, [first, tensors.handle(_operand(operator, 1)), output], _requant(operator), _words(function)
    )


def _pool(function: int, operator: Operator, tensors: Tensors) -> bytes:
    kernel = [operator.options.get("FilterHeight", 0), operator.options.get("FilterWidth", 0)]
    ends, window = _ends(operator, tensors), _window(operator, kernel)
    return _block(_POOL, ends, _requant(operator), _words(function, *kernel, 0), window)


def _softmax(operator: Operator, tensors: Tensors) -> bytes:
    beta = operator.options.get("Beta", 0)
    if not beta > 0:
        raise Error(f"beta is {beta}, but must be positive")
    return _block(_SOFTMAX, _ends(operator, tensors), struct.pack("<If", 0, beta))


def _convert(round_mode: int, operator: Operator, tensors: Tensors) -> bytes:
    return _block(_CONVERT, _ends(operator, tensors), _words(round_mode))


def _reshape(operator: Operator, tensors: Tensors) -> bytes | None:
    source, output = _operand(operator, 0), operator.outputs[0]
    if math.prod(source.shape) != math.prod(output.shape):
        raise Error(
            f"tensor '{output.name}' has the shape {list(output.shape)}, but its input {list(source.shape)}"
        )
    if tensors.is_alias(output):
        return None
    return _block(_CONVERT, [tensors.reshaped(source, output.shape), tensors.handle(output)])


@dataclass(frozen=True)
class Rule:
    command: Callable[[Operator, Tensors], bytes | None]
    dtypes: tuple[str, ...] = ("int8 -> int8",)  # Of the first `operands` inputs, and the output.
    operands: int = 1
    ranks: tuple[int | None, ...] = ()
    channel_axis: int | None = None  # Of the weights, for an operator that has them.


_TWO = ("int8, int8 -> int8",)
RULES = {
    "CONV_2D": Rule(partial(_conv, (0, 1, 2, 3)), _TWO, 2, (4, 4), 0),
    "DEPTHWISE_CONV_2D": Rule(partial(_conv, (3, 1, 2, 0)), _TWO, 2, (4, 4), 3),
    "FULLY_CONNECTED": Rule(_fully_connected, _TWO, 2, (None, 2), 0),
    "ADD": Rule(partial(_binary, 0), _TWO, 2),
    "MUL": Rule(partial(_binary, 1), _TWO, 2),
    "MAX_POOL_2D": Rule(partial(_pool, 0), ranks=(4,)),
    "AVERAGE_POOL_2D": Rule(partial(_pool, 1), ranks=(4,)),
    "SOFTMAX": Rule(_softmax),
    "QUANTIZE": Rule(partial(_convert, _ROUND_HALF_AWAY), ("float32 -> int8",)),
    "DEQUANTIZE": Rule(partial(_convert, 0), ("int8 -> float32",)),
    **dict.fromkeys(RESHAPES, Rule(_reshape, ("int8 -> int8", "float32 -> float32"))),
}


def _objection_to_weights(operator: Operator, channel_axis: int) -> str | None:
    filters, bias = _operand(operator, 1), [*operator.inputs, None][2]
    if filters.data is None or filters.sparse or operator.options.get("WeightsFormat"):
        return "with weights that are not constant, or are sparse or shuffled"
    if filters.scales.size > 1 and filters.quant_axis != channel_axis:
        return "with scales that are not per output channel"
    if operator.name != "FULLY_CONNECTED" and filters.zero_points.any():
        return "with asymmetric weights"
    return f"with a bias of {bias.dtype}" if bias and bias.dtype != "int32" else None


def objection(operator: Operator) -> str | None:
    """What rules the operator out, as words to follow its name. None if it is supported."""
    rule = RULES.get(operator.name)
    if not rule:
        return ""
    operands = [tensor for tensor in operator.inputs[: rule.operands] if tensor]
    if len(operands) != rule.operands or len(operator.outputs) != 1:
        return f"with {len(operands)} inputs and {len(operator.outputs)} outputs"
    dtypes = f"{', '.join(tensor.dtype for tensor in operands)} -> {operator.outputs[0].dtype}"
    if dtypes not in rule.dtypes:
        return f"on {dtypes}"
    if any(rank not in (None, len(tensor.shape)) for rank, tensor in zip(rule.ranks, operands, strict=False)):
        return f"on ranks {[len(tensor.shape) for tensor in operands]}"
    if operator.activation not in _BOUNDS:
        return f"with the activation {operator.activation}"
    return None if rule.channel_axis is None else _objection_to_weights(operator, rule.channel_axis)
