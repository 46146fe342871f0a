"""Layers that keep state in variable tensors."""

import math

import numpy as np

from ..._error import Error
from ..._layers import multipliers
from .._graph import Graph
from .._model import ModelTensor, Operator, values_of
from .._rules import Rule
from .._shapes import Shapes, like_input
from .._sizes import Shape, Size, present
from .._views import Quantization, View
from .weighted import bias_objection, fixed_point, rescaling, scale_of, weights_view

# The places of an LSTM's inputs, with the gates in the library's order: input, output, forget and cell.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = (1, 4, 2, 3), (5, 8, 6, 7), (12, 15, 13, 14)
_HIDDEN, _CELL = 18, 19
_GATE_SCALE = 2.0**-12


def _require_shape(tensor: ModelTensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise Error(f"tensor '{tensor.name}' has the shape {list(tensor.shape)}, but needs {list(shape)}")


def _sequence(operator: Operator, shapes: Shapes) -> Shape:
    """The state has a fixed size, and so the batch has one."""
    source, hidden = like_input(operator, shapes), operator.operand(_HIDDEN).shape
    if len(source) != 3 or len(hidden) != 2:
        raise Error(f"input and state are {present(source)} and {list(hidden)}, but need three axes and two")
    batch = source[1 if operator.options.get("TimeMajor") else 0]
    shapes.require_equal(batch, hidden[0], f"the batch is {batch.value}, but the state's is {hidden[0]}")
    return (*source[:2], Size(hidden[1]))


def _gates(operator: Operator, graph: Graph, role: str, places: tuple[int, ...], source: ModelTensor) -> View:
    """The four gates' weights as one matrix."""
    gates, units = [operator.operand(place) for place in places], operator.operand(_HIDDEN).shape[1]
    for gate, bias in zip(gates, _BIASES, strict=True):
        _require_shape(gate, units, graph.shapes[source][-1].fixed())
        _require_shape(operator.operand(bias), units)
        # This refuses what would overflow in TFLite Micro.
        added = operator.operand(bias) if places == _INPUT_WEIGHTS else None
        fixed_point(rescaling(source, gate, _GATE_SCALE), source.dtype == "int16", added)
    scales = tuple(scale_of(gate) for gate in gates for _ in range(units))
    return graph.constant(
        role, np.concatenate([values_of(gate) for gate in gates]), Quantization(scales, 0, 0)
    )


def _lstm(operator: Operator, graph: Graph) -> None:
    source, hidden, cell = operator.operand(0), operator.operand(_HIDDEN), operator.operand(_CELL)
    order = (1, 0, 2) if operator.options.get("TimeMajor") else (0, 1, 2)
    if abs(math.log2(scale_of(cell)) % 1 - 0.5) < 0.001:
        raise Error(f"tensor '{cell.name}' has the scale {scale_of(cell):g}, but it should be a power of 2")
    graph.emit(
        "lstm",
        input=graph.quantized(source).transpose(order),
        input_weights=_gates(operator, graph, "input weights", _INPUT_WEIGHTS, source),
        recurrent_weights=_gates(operator, graph, "recurrent weights", _RECURRENT_WEIGHTS, hidden),
        bias=graph.constant(
            "bias", np.concatenate([values_of(operator.operand(place)) for place in _BIASES])
        ),
        output=graph[operator.output].transpose(order),
        hidden=graph.quantized(hidden),
        cell=graph[cell].reshape(hidden.shape).with_quant(Quantization(scale_of(cell))),
        cell_clip=max(0.0, operator.options.get("CellClip", 0.0)),
    )


def _objection_to_lstm(operator: Operator) -> str | None:
    dtype = operator.output.dtype
    places = (0, *_INPUT_WEIGHTS, *_RECURRENT_WEIGHTS, *_BIASES, _HIDDEN, _CELL)
    if {place for place, tensor in enumerate(operator.inputs) if tensor} != set(places):
        return "with peepholes, a projection, layer normalization or a missing gate"
    source, *weights, hidden, cell = map(
        operator.operand, (0, *_INPUT_WEIGHTS, *_RECURRENT_WEIGHTS, _HIDDEN, _CELL)
    )
    biases = [operator.operand(place) for place in _BIASES]
    if any(each.data is None for each in (*weights, *biases)):
        return "with weights or biases that are not constant"
    if any(each.dtype != "int8" or each.scales.size > 1 or each.zero_points.any() for each in weights):
        return "with weights that are not symmetric int8 with one scale"
    if (hidden.dtype, cell.dtype) != (dtype, "int16") or not (hidden.is_variable and cell.is_variable):
        return f"with states that are not variables of {dtype} and int16"
    if dtype == "int16" and (source.zero_points.any() or hidden.zero_points.any()):
        return "on asymmetric int16"
    wanted = "int64" if dtype == "int16" else "int32"
    return next(filter(None, (bias_objection(bias, wanted) for bias in biases)), None)


def _units(operator: Operator, shapes: Shapes) -> Shape:
    source, rank = like_input(operator, shapes), operator.options.get("Rank", 0)
    features, times, state = (operator.operand(place) for place in (1, 2, 4))
    if any(len(shape) != 2 for shape in (source, features.shape, times.shape, state.shape)):
        raise Error("its input, its weights and its state need two axes each")
    filters = features.shape[0]
    if rank < 1 or filters % rank:
        raise Error(f"the rank is {rank}, but must divide the {filters} filters")
    shapes.require_equal(
        source[0], state.shape[0], f"the batch is {source[0].value}, but the state's is {state.shape[0]}"
    )
    _require_shape(state, state.shape[0], filters * times.shape[1])
    return source[0], Size(filters // rank)


def _svdf(operator: Operator, graph: Graph) -> None:
    """TFLite Micro ignores the activation and the weights' zero points."""
    source, filters, times, state = (operator.operand(place) for place in (0, 1, 2, 4))
    batch, bias = state.shape[0], operator.optional(3)
    features = graph.temporary(
        "features", state.dtype, (batch, filters.shape[0]), Quantization(scale_of(state))
    )
    graph.emit(
        "gemm",
        input=graph.quantized(source),
        weights=weights_view(graph, filters, (1, 0)).with_quant(None),
        multipliers=graph.constant(
            "multipliers", multipliers(scale_of(source) * scale_of(filters) / scale_of(state))
        ),
        output=features,
        requant="double rounding",
    )
    graph.emit(
        "svdf",
        features=features,
        weights=graph[times].with_quant(Quantization(scale_of(times))),
        bias=graph[bias] if bias else None,
        output=graph.quantized(operator.output),
        state=graph.quantized(state).reshape((batch, filters.shape[0], times.shape[1])),
    )


def _objection_to_svdf(operator: Operator) -> str | None:
    state = operator.optional(4)
    if not state or not state.is_variable or state.dtype != operator.operand(2).dtype:
        return "with a state that is not a variable of the type of its weights over time"
    return bias_objection(operator.optional(3), "int32")


RULES = {
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Rule(
        _lstm, _sequence, ("int8 -> int8", "int16 -> int16"), ("TANH",), _objection_to_lstm
    ),
    "SVDF": Rule(
        _svdf, _units, ("int8, int8, int8 -> int8", "int8, int8, int16 -> int8"), objection=_objection_to_svdf
    ),
}
