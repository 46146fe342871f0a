"""Functions of two tensors or more, element by element."""

from functools import partial

import numpy as np

from ..._error import Error
from .._fixed_point import check_headroom, multiplier
from .._graph import Graph, quant_of
from .._model import ModelTensor, Operator
from .._rules import Rule, same_types
from .._shapes import broadcast
from .._views import Quantization, View
from .clamps import plain_clamp_fields, requant_fields


def reach_of(tensor: ModelTensor) -> int:
    """How far a value can be from the zero point."""
    limits, zero_point = np.iinfo(tensor.dtype), quant_of(tensor).zero_point
    return max(limits.max - zero_point, zero_point - limits.min)


def _check_scales(function: str, a: ModelTensor, b: ModelTensor, output: ModelTensor) -> None:
    first, second, last = (float(tensor.scales[0]) for tensor in (a, b, output))
    if function in ("multiply", "PReLU"):
        check_headroom(reach_of(a) * reach_of(b), first * second / last)
    if function == "PReLU":
        check_headroom(reach_of(a), first / last)
    if function == "squared difference":
        step = 2 * max(first, second) / (128 if a.dtype == "int8" else 1)
        check_headroom(round((reach_of(a) * first + reach_of(b) * second) / step + 1) ** 2, step**2 / last)


def _binary(function: str, operator: Operator, graph: Graph) -> None:
    tensors = operator.operand(0), operator.operand(1), operator.output
    if operator.output.dtype in ("float32", "int32"):
        a, b, output = (graph[tensor] for tensor in tensors)
        fields = {} if function in ("PReLU", "squared difference") else plain_clamp_fields(operator)
    else:
        a, b, output = map(graph.quantized, tensors)
        fields = requant_fields(operator)
        _check_scales(function, *tensors)
    graph.emit("binary", a=a, b=b, output=output, function=function, **fields)


def _extreme(function: str, operator: Operator, graph: Graph) -> None:
    """TFLite compares the stored values, whatever the quantizations are."""
    output = graph[operator.output]
    a, b = (graph[operator.operand(i)].with_quant(output.quant) for i in (0, 1))
    graph.emit("binary", a=a, b=b, output=output, function=function)


def multiply_by(graph: Graph, source: View, shift: int, output: View) -> None:
    """Rescales to the output's quantization, after raising the values by `shift` bits, which may wrap."""
    values = np.array(1 << shift, np.int32 if shift else np.int8)
    one = graph.constant("one", values, Quantization(2.0**-shift) if shift else None)
    graph.emit("binary", a=source, b=one, output=output, function="multiply", requant="double rounding")


def requantize(graph: Graph, source: ModelTensor, output: ModelTensor) -> None:
    """TFLite raises a value as far as the multiplier's exponent says, and so does this where it may wrap."""
    views = graph.quantized(source), graph.quantized(output)
    shift = max(multiplier(float(source.scales[0]) / float(output.scales[0]))[1], 0)
    multiply_by(graph, views[0], shift if reach_of(source) << shift >= 2**31 else 0, views[1])


def centred(graph: Graph, tensor: ModelTensor) -> View:
    """As int32, less the zero point."""
    view = graph[tensor].with_quant(Quantization(1, quant_of(tensor).zero_point))
    wide = graph.temporary("wide", "int32", view.shape)
    multiply_by(graph, view, 0, wide)
    return wide


def finish_sum(graph: Graph, total: View, term: ModelTensor, output: ModelTensor) -> None:
    """For ADD_N and CUMSUM. TFLite starts such a sum with a stored 0, so it takes one more zero point off."""
    multiply_by(graph, total.with_quant(quant_of(term)), 19, graph.quantized(output))


def _add_all(operator: Operator, graph: Graph) -> None:
    terms, output = [operator.operand(i) for i in range(len(operator.inputs))], operator.output
    exact = output.dtype == "int8"
    for term in terms:
        if term.dtype != output.dtype or (exact and quant_of(term) != quant_of(terms[0])):
            raise Error(f"tensor '{term.name}' differs from the first input in its type or quantization")
    total = centred(graph, terms[0]) if exact else graph[terms[0]]
    target = total if exact else graph[output]
    for term in terms[1:]:
        graph.emit("binary", a=total, b=centred(graph, term) if exact else graph[term], output=target)
        total = target
    if exact:
        finish_sum(graph, total, terms[0], output)


def _objection_to_sum(operator: Operator) -> str | None:
    """TFLite Micro leaves it out, unless the inputs are broadcast."""
    return (
        "on int32 with an activation"
        if operator.output.dtype == "int32" and operator.activation != "NONE"
        else None
    )


_ALL = same_types(["int8", "int16", "int32", "float32"], 2)
_PRELU = (*same_types(["int8", "float32"], 2), "int16, int8 -> int16")
RULES = {
    "ADD": Rule(partial(_binary, "add"), broadcast, _ALL, objection=_objection_to_sum),
    "SUB": Rule(partial(_binary, "subtract"), broadcast, _ALL),
    "MUL": Rule(partial(_binary, "multiply"), broadcast, _ALL),
    "DIV": Rule(partial(_binary, "divide"), broadcast, _ALL),
    "SQUARED_DIFFERENCE": Rule(partial(_binary, "squared difference"), broadcast, _ALL),
    "PRELU": Rule(partial(_binary, "PReLU"), broadcast, _PRELU),
    "MAXIMUM": Rule(partial(_extreme, "maximum"), broadcast, _ALL),
    "MINIMUM": Rule(partial(_extreme, "minimum"), broadcast, _ALL),
    "LOGICAL_OR": Rule(partial(_extreme, "maximum"), broadcast, same_types(["bool"], 2)),
    "LOGICAL_AND": Rule(partial(_extreme, "minimum"), broadcast, same_types(["bool"], 2)),
    "ADD_N": Rule(_add_all, types=same_types(["int8", "float32"], 2)),
}
