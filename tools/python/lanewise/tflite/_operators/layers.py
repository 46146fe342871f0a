"""Convolutions."""

from functools import partial

from ..._error import Error
from .._graph import Graph, quant_of
from .._model import ModelTensor, Operator, values_of
from .._rules import Rule
from .._shapes import Shapes
from .._sizes import Shape, Size, as_shape, maximum, present, product
from .._views import View
from .weighted import bias_dtypes, bias_objection, layer_fields, operand_view, weights_objection, weights_view
from .windows import SAME_PADDING, VALID_PADDING, pooled, window_fields, window_of
from .wrapping import emit_layer


def _image(graph: Graph, tensor: ModelTensor) -> View:
    """TFLite Micro's convolutions ignore the zero points of int16."""
    view = operand_view(graph, tensor)
    return view.with_quant(quant_of(tensor)._replace(zero_point=0)) if tensor.dtype == "int16" else view


def _convolved(operator: Operator, shapes: Shapes) -> Shape:
    *outer, channels = pooled(operator, shapes)
    filters = operator.operand(1).shape
    if operator.name == "DEPTHWISE_CONV_2D":
        return (*outer, Size(filters[3]))
    complaint = f"the input has {channels.value} channels, and the weights {filters[3]}"
    shapes.quotient(channels, filters[3], complaint)
    return (*outer, Size(filters[0]))


def _filters(operator: Operator, graph: Graph, order: tuple[int, ...]) -> View:
    weights = weights_view(graph, operator.operand(1), order)
    for size, stored in zip(graph.shapes[operator.operand(1)], operator.operand(1).shape, strict=True):
        graph.shapes.require_equal(size, stored, "its weights do not have the shape that the file gives them")
    return weights


def _conv(order: tuple[int, ...], operator: Operator, graph: Graph) -> None:
    source, weights = _image(graph, operator.operand(0)), _filters(operator, graph, order)
    output, window = _image(graph, operator.output), window_fields(operator, graph.shapes)
    fields = layer_fields(operator, graph, operator.operand(0), operator.optional(2))
    emit = partial(emit_layer, operator, graph, operator.operand(0), operator.optional(2))
    is_one_window = source.shape[1:] == weights.shape[1:] and operator.options["Padding"] == VALID_PADDING
    if is_one_window and weights.is_dense and output.shape[1:3] == as_shape((1, 1)):
        # As in a streaming model. A product has no rows to gather.
        batch, columns, depth = source.shape[0], weights.shape[0], product(source.shape[1:])
        matrix = weights.reshape((columns, depth)).transpose((1, 0))
        emit(
            "gemm",
            input=source.reshape((batch, depth)),
            weights=matrix,
            output=output.reshape((batch, columns)),
            **fields,
        )
    else:
        groups = source.shape[3].value // max(weights.shape[3].value, 1)
        emit("conv", input=source, weights=weights, output=output, groups=groups, **fields, **window)


def _spread(operator: Operator, shapes: Shapes) -> Shape:
    """TFLite Micro goes by the output's stored shape, which only holds for the input's stored one."""
    source = operator.operand(2)
    is_as_stored = shapes[source] == as_shape(source.shape)
    shape = as_shape(operator.output.shape if is_as_stored else shapes.integers(operator.operand(0)).flat)
    if len(shape) != 4 or len(shapes[source]) != 4:
        raise Error(f"the shapes are {present(shapes[source])} and {present(shape)}, but need four axes")
    shapes.require_equal(shape[0], shapes[source][0], "the input's and the output's batch sizes differ")
    return shape


def _transposed_conv(operator: Operator, graph: Graph) -> None:
    source, output, bias = (
        _image(graph, operator.operand(2)),
        _image(graph, operator.output),
        operator.optional(3),
    )
    kernels, strides, _ = window_of(operator)
    before, after, added = [], [], []
    for size, wanted, kernel, stride in zip(
        source.shape[1:], output.shape[1:], kernels, strides, strict=False
    ):
        # The padding is that of the convolution which takes the output back to the input.
        reach = 0 if operator.options["Padding"] == SAME_PADDING else kernel - 1
        if wanted.value <= reach:
            raise Error(f"a window of {kernel} does not fit the output's shape {present(output.shape)}")
        before.append(maximum((wanted - reach - 1) // stride * stride + kernel - wanted, 0) // 2)
        surplus = (size - 1) * stride + kernel - before[-1] - wanted
        after.append(maximum(surplus, 0))
        added.append(maximum(-surplus, 0))
    fields = layer_fields(operator, graph, operator.operand(2), bias)
    if bias and bias.dtype == "int16":
        fields["bias"] = graph.constant("bias", values_of(bias).ravel().astype("int32"))
    emit_layer(
        operator,
        graph,
        operator.operand(2),
        bias,
        "transposed_conv",
        input=source,
        weights=_filters(operator, graph, (0, 1, 2, 3)),
        output=output,
        stride=strides,
        pad_before=before,
        pad_after=after,
        output_padding=added,
        **fields,
    )


def _objection(
    channel_axis: int, bias_index: int, wide_biases: tuple[str, ...], operator: Operator
) -> str | None:
    weights, bias = operator.operand(1), operator.optional(bias_index)
    if weights.zero_points.any():
        return "with asymmetric weights"
    if bias and bias.dtype == "int16" and bias.data is None:
        return "with a bias of int16 that is not constant"
    return weights_objection(weights, 4, channel_axis) or bias_objection(
        bias, *bias_dtypes(operator, wide_biases)
    )


# On int16, TFLite Micro reads an int32 bias as if it were int64, except in CONV_2D.
_TYPES = ("int8, int8 -> int8", "int8, int4 -> int8", "int16, int8 -> int16", "float32, float32 -> float32")
RULES = {
    "CONV_2D": Rule(
        partial(_conv, (0, 1, 2, 3)),
        _convolved,
        _TYPES,
        objection=partial(_objection, 0, 2, ("int32", "int64")),
    ),
    "DEPTHWISE_CONV_2D": Rule(
        partial(_conv, (3, 1, 2, 0)), _convolved, _TYPES, objection=partial(_objection, 3, 2, ("int64",))
    ),
    "TRANSPOSE_CONV": Rule(
        _transposed_conv,
        _spread,
        ("int32, int8, int8 -> int8", "int32, int8, int16 -> int16", "int32, float32, float32 -> float32"),
        objection=partial(_objection, 0, 3, ("int16", "int64")),
    ),
}
