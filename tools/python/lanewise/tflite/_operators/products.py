"""Products of matrices."""

import numpy as np

from ..._error import Error
from .._graph import Graph
from .._model import Operator, values_of
from .._rules import Rule, same_types
from .._shapes import Shapes, broadcast_shapes, like_input
from .._sizes import Shape, Size, present, product
from .._views import View
from .weighted import (
    bias_dtypes,
    bias_objection,
    layer_fields,
    operand_view,
    weights_objection,
    weights_of,
    weights_view,
)
from .wrapping import emit_layer


def _rows_and_columns(operator: Operator, shapes: Shapes) -> Shape:
    source, (columns, open_depth) = like_input(operator, shapes), shapes[operator.operand(1)]
    depth = open_depth.fixed()
    # TFLite Micro ignores the option, and goes by the shape that the output is stored with.
    keeps_rank = len(source) == len(operator.output.shape) and source[-1:] == (Size(depth),)
    complaint = f"the input has the shape {present(source)}, not rows of {depth}"
    if source and (keeps_rank or operator.options.get("KeepNumDims")):
        if shapes.quotient(source[-1], depth, complaint).value != 1:
            raise Error(complaint)
        return (*source[:-1], columns)
    return shapes.quotient(product(source), depth, complaint), columns


def _fully_connected(operator: Operator, graph: Graph) -> None:
    source, output = operand_view(graph, operator.operand(0)), operand_view(graph, operator.output)
    weights, bias = weights_view(graph, operator.operand(1), (1, 0)), operator.optional(2)
    if output.rank == 1:
        output = output.reshape((1, *output.shape))
    if source.shape[:-1] != output.shape[:-1]:
        source = source.reshape((*output.shape[:-1], weights.shape[0]))
    fields, quant = layer_fields(operator, graph, operator.operand(0), bias), source.quant
    if source.dtype == "int16" and quant and quant.zero_point:
        # The library's int16 inputs are symmetric, so the zero point's products go into the bias.
        offsets = -quant.zero_point * weights_of(operator.operand(1)).sum(axis=1, dtype=np.int64)
        fields["bias"] = graph.constant("bias", offsets + values_of(bias).ravel() if bias else offsets)
        source, bias = source.with_quant(quant._replace(zero_point=0)), None
    emit_layer(
        operator,
        graph,
        operator.operand(0),
        bias,
        "gemm",
        input=source,
        weights=weights,
        output=output,
        **fields,
    )


def _objection_to_fully_connected(operator: Operator) -> str | None:
    source, weights, bias = operator.operand(0), operator.operand(1), operator.optional(2)
    if operator.options.get("WeightsFormat"):
        return "with shuffled weights"
    if source.dtype == "int16" and weights.zero_points.any():
        return "on int16, with asymmetric weights"
    varies = weights.data is None or (bias and bias.data is None)
    if source.dtype == "int16" and source.zero_points.any() and varies:
        return "on asymmetric int16, with weights or a bias that are not constant"
    return weights_objection(weights, 2, 0) or bias_objection(
        bias, *bias_dtypes(operator, ("int32", "int64"))
    )


def _matrix_order(operator: Operator, shapes: Shapes, index: int) -> tuple[int, ...]:
    """The order of an operand's axes once it is adjoint, if it is to be."""
    shape = shapes[operator.operand(index)]
    if len(shape) < 2:
        raise Error(f"its input {index} has the shape {present(shape)}, but needs two axes or more")
    *batch, rows, columns = range(len(shape))
    return (
        (*batch, columns, rows) if operator.options.get(("AdjX", "AdjY")[index]) else (*batch, rows, columns)
    )


def _batches_of_products(operator: Operator, shapes: Shapes) -> Shape:
    a, b = (
        [shapes[operator.operand(i)][axis] for axis in _matrix_order(operator, shapes, i)] for i in (0, 1)
    )
    shapes.require_equal(a[-1], b[-2], f"it multiplies {present(a)} by {present(b)}")
    return (*broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])


def _batch_matmul(operator: Operator, graph: Graph) -> None:
    output = operand_view(graph, operator.output)

    def for_each_batch(view: View) -> View:
        return view.broadcast_to((*output.shape[:-2], *view.shape[-2:]))

    source = operand_view(graph, operator.operand(0)).transpose(_matrix_order(operator, graph.shapes, 0))
    weights = weights_view(graph, operator.operand(1), _matrix_order(operator, graph.shapes, 1))
    if product(weights.shape[:-2]) == 1:
        weights = weights.strided(weights.shape[-2:], weights.strides[-2:])
    elif weights.shape[:-2] != output.shape[:-2]:
        weights = for_each_batch(
            operand_view(graph, operator.operand(1)).strided(weights.shape, weights.strides)
        )
    fields = layer_fields(operator, graph, operator.operand(0), None)
    fields |= {"activation": None, "min": None, "max": None}  # It does not even keep floats finite.
    graph.emit("gemm", input=for_each_batch(source), weights=weights, output=output, **fields)


def _objection_to_batch_matmul(operator: Operator) -> str | None:
    operands = operator.operand(0), operator.operand(1)
    if operands[1].scales.size > 1:
        return "with a scale for each channel"
    is_asymmetric = operator.output.dtype == "int16" and any(each.zero_points.any() for each in operands)
    return "on asymmetric int16" if is_asymmetric else None


RULES = {
    "FULLY_CONNECTED": Rule(
        _fully_connected,
        _rows_and_columns,
        ("int8, int8 -> int8", "int8, int4 -> int8", "int16, int8 -> int16", "float32, float32 -> float32"),
        objection=_objection_to_fully_connected,
    ),
    "BATCH_MATMUL": Rule(
        _batch_matmul,
        _batches_of_products,
        same_types(("int8", "int16", "float32"), 2),
        objection=_objection_to_batch_matmul,
    ),
}
