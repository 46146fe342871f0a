"""One command for each TFLite operator, with TFLite Micro's arithmetic. A new operator is a row in RULES."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from . import _tflite_shapes as shapes
from ._error import Error
from ._layers import multipliers
from ._tflite_commands import Value, command
from ._tflite_model import Operator
from ._tflite_shapes import RESHAPES, SAME_PADDING, ShapeRule
from ._tflite_sizes import Size
from ._tflite_tensors import Handle, Tensors, quant_of

_Fields = dict[str, Value]
_BOUNDS = {"NONE": (None, None), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _ends(operator: Operator, tensors: Tensors) -> _Fields:
    return {"input": tensors.handle(operator.operand(0)), "output": tensors.handle(operator.outputs[0])}


def _requant(operator: Operator) -> _Fields:
    output = operator.outputs[0]

    def stored(real: int | None, unbounded: float) -> float:
        if real is None:
            return unbounded
        steps = min(abs(real) / float(output.scales[0]), 256)
        rounded = math.floor(float(np.float32(steps)) + 0.5)
        return float(np.clip(output.zero_points[0] + math.copysign(rounded, real), -128, 127))

    low, high = _BOUNDS[operator.activation]
    activation = "none" if operator.activation == "NONE" else "clamp"
    least, most = stored(low, -128), stored(high, 127)
    return {"requant": "double rounding", "activation": activation, "min": least, "max": most}


def padding_varies(operator: Operator, tensors: Tensors) -> bool:
    """Whether the builder must work out the padding again for each size of the image."""
    if operator.options.get("Padding") != SAME_PADDING:
        return False
    image, strides = tensors.shapes[operator.operand(0)][1:3], shapes.window_of(operator)[1]
    return any(size.unknowns and stride > 1 for size, stride in zip(image, strides, strict=True))


def _window(operator: Operator, tensors: Tensors) -> _Fields:
    """Strides, dilations and padding, for two spatial axes."""
    kernel, strides, dilations = shapes.window_of(operator)
    totals = [0, 0]
    if operator.options["Padding"] == SAME_PADDING:
        for i, size in enumerate(tensors.shapes[operator.operand(0)][1:3]):
            totals[i] = max((kernel[i] - 1) * dilations[i] - (size.value - 1) % strides[i], 0)
    before = [total // 2 for total in totals]
    after = [total - total // 2 for total in totals]
    return {"stride": strides, "dilation": dilations, "pad_before": before, "pad_after": after}


def _layer(operator: Operator, tensors: Tensors, input_handle: Handle, weights: Handle) -> _Fields:
    source, filters, output = operator.operand(0), operator.operand(1), operator.outputs[0]
    output_handle = tensors.handle(output)
    products = np.float64(source.scales[0]) * filters.scales.astype(np.float64)
    if operator.name == "FULLY_CONNECTED" and products.size == 1:
        # Here alone, TFLite multiplies the two scales as floats.
        products = products.astype(np.float32).astype(np.float64)
    rows = multipliers(products / float(output.scales[0]))
    bias = operator.inputs[2] if len(operator.inputs) > 2 else None
    return {
        "input": input_handle,
        "weights": weights,
        "bias": tensors.bias(bias) if bias else None,
        "multipliers": tensors.constant(f"{output.name}:multipliers", rows),
        "output": output_handle,
        **_requant(operator),
    }


def _conv(order: tuple[int, ...], operator: Operator, tensors: Tensors) -> bytes:
    source, filters = operator.operand(0), operator.operand(1)
    groups = tensors.shapes[source][3].value // max(filters.shape[order[3]], 1)
    operands = _layer(operator, tensors, tensors.handle(source), tensors.weights(filters, order, 0, groups))
    return command("conv", **operands, groups=groups, **_window(operator, tensors))


def _fully_connected(operator: Operator, tensors: Tensors) -> bytes:
    source, filters = operator.operand(0), operator.operand(1)
    shape, outer = tensors.shapes[source], tensors.shapes[operator.outputs[0]][:-1]
    rows = tensors.view(source, shape if shape[:-1] == outer else (*outer, Size(filters.shape[1])), source)
    return command("gemm", **_layer(operator, tensors, rows, tensors.weights(filters, (1, 0), 1)))


def _binary(function: str, operator: Operator, tensors: Tensors) -> bytes:
    a, output, b = map(tensors.handle, (operator.operand(0), operator.outputs[0], operator.operand(1)))
    return command("binary", a=a, b=b, output=output, function=function, **_requant(operator))


def _pool(function: str, operator: Operator, tensors: Tensors) -> bytes:
    """TFLite pools the stored values, whatever the input's quantization is."""
    source, output = operator.operand(0), operator.outputs[0]
    ends = {"input": tensors.view(source, tensors.shapes[source], output), "output": tensors.handle(output)}
    fields = {**ends, **_requant(operator), **_window(operator, tensors)}
    return command("pool", function=function, window=shapes.window_of(operator)[0], **fields)


def _softmax(operator: Operator, tensors: Tensors) -> bytes:
    beta = operator.options.get("Beta", 0)
    if not beta > 0:
        raise Error(f"beta is {beta}, but must be positive")
    return command("softmax", **_ends(operator, tensors), beta=beta)


def _quantize(operator: Operator, tensors: Tensors) -> bytes:
    ends = _ends(operator, tensors)
    if operator.operand(0).dtype == "float32":
        return command("convert", **ends, round_mode="half away from zero")
    # Between 8-bit types TFLite rescales in fixed point, just as its product with a plain 1 does.
    one = tensors.constant(f"{operator.outputs[0].name}:one", np.ones((), np.int8))
    return command(
        "binary",
        a=ends["input"],
        b=one,
        output=ends["output"],
        function="multiply",
        requant="double rounding",
    )


def _dequantize(operator: Operator, tensors: Tensors) -> bytes:
    return command("convert", **_ends(operator, tensors))


def _reshape(operator: Operator, tensors: Tensors) -> bytes | None:
    """The bytes stay as they are, even if the quantization changes."""
    source, output = operator.operand(0), operator.outputs[0]
    if tensors.is_alias(output):
        tensors.handle(output)  # Even if nothing reads it, the builder must check that its shape is possible.
        return None
    reshaped = tensors.view(source, tensors.shapes[output], output)
    return command("convert", input=reshaped, output=tensors.handle(output))


@dataclass(frozen=True)
class Rule:
    command: Callable[[Operator, Tensors], bytes | None]
    shape: ShapeRule = shapes.like_input
    dtypes: tuple[str, ...] = ("int8 -> int8",)  # Of the first `operands` inputs, and the output.
    operands: int = 1
    weights_rank: int = 0  # Of the second input, for an operator that has weights.
    channel_axis: int = 0


END_DTYPES = ("int8", "uint8", "float32")
_TWO = ("int8, int8 -> int8",)
_TO_BYTES = tuple(f"{source} -> {target}" for source in END_DTYPES for target in ("int8", "uint8"))
_UNCHANGED = tuple(f"{dtype} -> {dtype}" for dtype in END_DTYPES)
RULES = {
    "CONV_2D": Rule(partial(_conv, (0, 1, 2, 3)), shapes.convolved, _TWO, 2, 4),
    "DEPTHWISE_CONV_2D": Rule(partial(_conv, (3, 1, 2, 0)), shapes.convolved, _TWO, 2, 4, 3),
    "FULLY_CONNECTED": Rule(_fully_connected, shapes.fully_connected, _TWO, 2, 2),
    "ADD": Rule(partial(_binary, "add"), shapes.broadcast, _TWO, 2),
    "MUL": Rule(partial(_binary, "multiply"), shapes.broadcast, _TWO, 2),
    "MAX_POOL_2D": Rule(partial(_pool, "max"), shapes.pooled),
    "AVERAGE_POOL_2D": Rule(partial(_pool, "average"), shapes.pooled),
    "SOFTMAX": Rule(_softmax),
    "QUANTIZE": Rule(_quantize, dtypes=_TO_BYTES),
    "DEQUANTIZE": Rule(_dequantize, dtypes=("int8 -> float32", "uint8 -> float32")),
    **{name: Rule(_reshape, shape, _UNCHANGED) for name, shape in RESHAPES.items()},
}


def command_for(operator: Operator, tensors: Tensors) -> bytes | None:
    """None if the operator needs no command."""
    if shapes.is_shape_arithmetic(operator):
        return None
    rule = RULES[operator.name]
    if operator.name not in RESHAPES:
        for tensor in (*operator.inputs[: 1 if rule.weights_rank else rule.operands], *operator.outputs):
            if tensor and tensor.dtype != "float32":
                quant_of(tensor)  # Refuses it if there is none.
    return rule.command(operator, tensors)


def _objection_to_weights(operator: Operator, rule: Rule) -> str | None:
    filters, bias = operator.operand(1), [*operator.inputs, None][2]
    if filters.data is None or operator.options.get("WeightsFormat"):
        return "with weights that are not constant, or are shuffled"
    if len(filters.shape) != rule.weights_rank or (rule.channel_axis and filters.shape[0] != 1):
        return f"with weights of the shape {list(filters.shape)}"
    if filters.scales.size > 1 and filters.quant_axis != rule.channel_axis:
        return "with scales that are not per output channel"
    if operator.name != "FULLY_CONNECTED" and filters.zero_points.any():
        return "with asymmetric weights"
    if bias and bias.dtype != "int32":
        return f"with a bias of {bias.dtype}"
    return "with a bias that is not constant" if bias and bias.data is None else None


def objection(operator: Operator) -> str | None:
    """What rules the operator out, as words to follow its name. None if it is supported."""
    if not all(tensor.is_plain for tensor in (*operator.inputs, *operator.outputs) if tensor):
        return "on a tensor that is sparse, or has a custom quantization"
    if shapes.is_shape_arithmetic(operator):
        return None
    rule = RULES.get(operator.name)
    if not rule:
        return ""
    operands = [tensor for tensor in operator.inputs[: rule.operands] if tensor]
    if len(operands) != rule.operands or len(operator.outputs) != 1:
        return f"with {len(operands)} inputs and {len(operator.outputs)} outputs"
    dtypes = f"{', '.join(tensor.dtype for tensor in operands)} -> {operator.outputs[0].dtype}"
    if dtypes not in rule.dtypes:
        return f"on {dtypes}"
    if operator.activation not in _BOUNDS:
        return f"with the activation {operator.activation}"
    return _objection_to_weights(operator, rule) if rule.weights_rank else None
