"""Convolutions and fully connected layers."""

from functools import partial

import numpy as np

from ..._error import Error
from ..._layers import multipliers
from .._graph import Field, Graph
from .._model import ModelTensor, Operator
from .._rules import Rule
from .._shapes import Shapes, like_input
from .._sizes import Shape, Size, present, product
from .._views import Quantization, View
from .clamps import requant_fields
from .windows import pooled, window_fields


def _quant_of_weights(tensor: ModelTensor, axis: int) -> Quantization:
    scales, zero_points = tensor.scales, tensor.zero_points
    if not scales.size or not zero_points.size:
        raise Error(f"tensor '{tensor.name}' is {tensor.dtype}, but its quantization is missing")
    if scales.size == 1:
        return Quantization(float(scales[0]), int(zero_points[0]))
    if zero_points.any():
        raise Error(f"tensor '{tensor.name}' has {scales.size} scales, which only symmetric weights may have")
    return Quantization(tuple(scales.tolist()), 0, axis)


def _weights(graph: Graph, tensor: ModelTensor, order: tuple[int, ...], axis: int) -> View:
    """The values stay as TFLite lays them out, and strides put the axes in Lanewise's order."""
    return graph[tensor].transpose(order).with_quant(_quant_of_weights(tensor, axis)).packable()


def _layer(operator: Operator, graph: Graph, source: View, weights: View) -> dict[str, Field]:
    output, bias = graph.quantized(operator.output), operator.optional(2)
    products = np.float64(operator.operand(0).scales[0]) * operator.operand(1).scales.astype(np.float64)
    if operator.name == "FULLY_CONNECTED" and products.size == 1:
        # Here alone, TFLite multiplies the two scales as floats.
        products = products.astype(np.float32).astype(np.float64)
    return {
        "input": source,
        "weights": weights,
        "bias": graph[bias].reshape([product(graph.shapes[bias])]) if bias else None,
        "multipliers": graph.constant(
            "multipliers", multipliers(products / float(operator.output.scales[0]))
        ),
        "output": output,
        **requant_fields(operator),
    }


def _convolved(operator: Operator, shapes: Shapes) -> Shape:
    *outer, channels = pooled(operator, shapes)
    filters = operator.operand(1).shape
    if operator.name == "DEPTHWISE_CONV_2D":
        return (*outer, Size(filters[3]))
    complaint = f"the input has {channels.value} channels, and the weights {filters[3]}"
    shapes.quotient(channels, filters[3], complaint)
    return (*outer, Size(filters[0]))


def _conv(order: tuple[int, ...], operator: Operator, graph: Graph) -> None:
    source, weights = graph.quantized(operator.operand(0)), _weights(graph, operator.operand(1), order, 0)
    groups = source.shape[3].value // max(weights.shape[3].value, 1)
    window = window_fields(operator, graph.shapes)
    graph.emit("conv", **_layer(operator, graph, source, weights), groups=groups, **window)


def _rows_and_columns(operator: Operator, shapes: Shapes) -> Shape:
    source, (columns, depth) = like_input(operator, shapes), operator.operand(1).shape
    # TFLite Micro ignores the option, and goes by the shape that the output is stored with.
    keeps_rank = len(source) == len(operator.output.shape) and source[-1:] == (Size(depth),)
    complaint = f"the input has the shape {present(source)}, not rows of {depth}"
    if source and (keeps_rank or operator.options.get("KeepNumDims")):
        if shapes.quotient(source[-1], depth, complaint).value != 1:
            raise Error(complaint)
        return (*source[:-1], Size(columns))
    return shapes.quotient(product(source), depth, complaint), Size(columns)


def _fully_connected(operator: Operator, graph: Graph) -> None:
    source, filters = graph.quantized(operator.operand(0)), operator.operand(1)
    outer = graph.shapes[operator.output][:-1]
    rows = source if source.shape[:-1] == outer else source.reshape((*outer, filters.shape[1]))
    graph.emit("gemm", **_layer(operator, graph, rows, _weights(graph, filters, (1, 0), 1)))


def _objection(rank: int, channel_axis: int, operator: Operator) -> str | None:
    filters, bias = operator.operand(1), operator.optional(2)
    if filters.data is None or operator.options.get("WeightsFormat"):
        return "with weights that are not constant, or are shuffled"
    if len(filters.shape) != rank or (channel_axis and filters.shape[0] != 1):
        return f"with weights of the shape {list(filters.shape)}"
    if filters.scales.size > 1 and filters.quant_axis != channel_axis:
        return "with scales that are not per output channel"
    if operator.name != "FULLY_CONNECTED" and filters.zero_points.any():
        return "with asymmetric weights"
    if bias and bias.dtype != "int32":
        return f"with a bias of {bias.dtype}"
    return "with a bias that is not constant" if bias and bias.data is None else None


_TYPES = ("int8, int8 -> int8",)
RULES = {
    "CONV_2D": Rule(partial(_conv, (0, 1, 2, 3)), _convolved, _TYPES, objection=partial(_objection, 4, 0)),
    "DEPTHWISE_CONV_2D": Rule(
        partial(_conv, (3, 1, 2, 0)), _convolved, _TYPES, objection=partial(_objection, 4, 3)
    ),
    "FULLY_CONNECTED": Rule(_fully_connected, _rows_and_columns, _TYPES, objection=partial(_objection, 2, 0)),
}
