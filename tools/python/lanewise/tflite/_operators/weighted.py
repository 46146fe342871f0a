"""What the operators that multiply by weights share."""

import math

import numpy as np

from ..._arrays import Array
from ..._error import Error
from ..._layers import multipliers
from .._graph import Field, Graph, quant_of
from .._model import ModelTensor, Operator, values_of
from .._sizes import product
from .._views import Quantization, View
from .clamps import plain_clamp_fields, requant_fields

# TFLite multiplies a 64-bit sum by 15 bits, so it must stay below this, and keeps 32 bits of the result.
_MOST_WIDE_BIAS, _MOST_WIDE_RESULT = 2**47, 2**30
_INT32 = 2  # In the schema's TensorType.


def weights_of(tensor: ModelTensor) -> Array:
    """int4 becomes int8. Two share a byte, the earlier in the low half."""
    if tensor.dtype != "int4":
        return values_of(tensor)
    count, data = math.prod(tensor.shape), np.zeros(0, np.uint8) if tensor.data is None else tensor.data
    if data.size != (count + 1) // 2:
        raise Error(f"tensor '{tensor.name}' has {data.size} bytes of values, but holds {count} of int4")
    halves = np.stack([data << 4, data], axis=-1).view(np.int8) >> 4
    return halves.ravel()[:count].reshape(tensor.shape)


def weights_view(graph: Graph, tensor: ModelTensor, order: tuple[int, ...]) -> View:
    """The values stay as TFLite lays them out, and strides put the axes in Lanewise's order.

    Only the zero point is kept, since the multipliers stand for the scales.
    """
    if tensor.dtype == "float32":
        view = graph[tensor].transpose(order)
        return view.packable() if tensor.is_constant else view
    scales, zero_points = tensor.scales, tensor.zero_points
    if not scales.size or not zero_points.size:
        raise Error(f"tensor '{tensor.name}' is {tensor.dtype}, but its quantization is missing")
    if scales.size > 1 and zero_points.any():
        raise Error(f"tensor '{tensor.name}' has {scales.size} scales, which only symmetric weights may have")
    stored = graph.constant("weights", weights_of(tensor)) if tensor.dtype == "int4" else graph[tensor]
    view = stored.transpose(order).with_quant(Quantization(1.0, int(zero_points[0])))
    return view.packable() if tensor.is_constant and view.dtype == "int8" else view


def operand_view(graph: Graph, tensor: ModelTensor) -> View:
    return graph[tensor] if tensor.dtype == "float32" else graph.quantized(tensor)


def bias_dtypes(operator: Operator, on_int16: tuple[str, ...]) -> tuple[str, ...]:
    return {"int8": ("int32",), "int16": on_int16, "float32": ("float32",)}[operator.output.dtype]


def scale_of(tensor: ModelTensor) -> float:
    quant_of(tensor)  # Refuses all but one positive scale.
    return float(tensor.scales[0])


def rescaling(source: ModelTensor, weights: ModelTensor, output_scale: float) -> Array:
    """TFLite Micro works these factors out in doubles."""
    return scale_of(source) * weights.scales.astype(np.float64) / output_scale


def fixed_point(reals: Array, wide: bool, bias: ModelTensor | None = None) -> tuple[Array, str]:
    """The multipliers and the mode, for TFLite's sums of 64 bits if `wide`, and else for those of 32."""
    if not wide:
        return multipliers(reals), "double rounding"
    if reals.max(initial=0) >= 128:
        raise Error(f"it scales its sums by {reals.max():g}, but the limit for sums of 64 bits is 128")
    if bias and bias.data is not None:
        largest = np.abs(values_of(bias).astype(np.float64)).ravel()
        if (
            reals.size in (1, largest.size)
            and ((largest >= _MOST_WIDE_BIAS) | (largest * reals >= _MOST_WIDE_RESULT)).any()
        ):
            raise Error(f"tensor '{bias.name}' is a bias so large that TFLite Micro's arithmetic overflows")
    return multipliers(reals, short=True), "single rounding"


def has_wide_sums(operator: Operator, bias: ModelTensor | None) -> bool:
    """Whether TFLite Micro sums in 64 bits."""
    if operator.output.dtype != "int16":
        return False
    if operator.name not in ("CONV_2D", "FULLY_CONNECTED"):
        return True
    return bias.dtype == "int64" if bias else operator.options.get("QuantizedBiasType") != _INT32


def layer_fields(
    operator: Operator, graph: Graph, source: ModelTensor, bias: ModelTensor | None
) -> dict[str, Field]:
    """All but the input, the weights and the output."""
    flat = graph[bias].with_quant(None).reshape([product(graph.shapes[bias])]) if bias else None
    if source.dtype == "float32":  # TFLite Micro has no fused multiply-add.
        return {**plain_clamp_fields(operator), "bias": flat, "requant": "double rounding"}
    reals = rescaling(source, operator.operand(1), scale_of(operator.output))
    pairs, mode = fixed_point(reals, has_wide_sums(operator, bias), bias)
    return {
        **requant_fields(operator),
        "bias": flat,
        "multipliers": graph.constant("multipliers", pairs),
        "requant": mode,
    }


def weights_objection(weights: ModelTensor, rank: int, channel_axis: int) -> str | None:
    if len(weights.shape) != rank or (channel_axis and weights.shape[0] != 1):
        return f"with weights of the shape {list(weights.shape)}"
    if weights.scales.size > 1 and weights.quant_axis != channel_axis:
        return "with scales that are not per output channel"
    return (
        "with weights of int4 that are not constant"
        if weights.dtype == "int4" and weights.data is None
        else None
    )


def bias_objection(bias: ModelTensor | None, *dtypes: str) -> str | None:
    return f"with a bias of {bias.dtype}" if bias and bias.dtype not in dtypes else None
