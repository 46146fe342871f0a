"""Functions of one tensor, element by element."""

import math

import numpy as np

from ..._error import Error
from .._fixed_point import check_headroom, multiplier
from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .._views import Quantization
from . import floats, tables
from .arithmetic import reach_of
from .clamps import stored_bounds


def _sloped(operator: Operator, graph: Graph) -> None:
    """A PReLU, whose slope is the scale of a constant 1, 0 or -1."""
    x, output = graph.quantized(operator.operand(0)), graph.quantized(operator.output)
    slope = tables.slope_of(operator)
    if not math.isfinite(slope):
        raise Error(f"alpha is {slope}, but must be finite")
    ratio = float(operator.operand(0).scales[0]) / float(operator.output.scales[0])
    check_headroom(reach_of(operator.operand(0)), ratio * max(abs(slope), 1))
    sign = graph.constant("slope", np.array(np.sign(slope), np.int8), Quantization(abs(slope) or 1))
    graph.emit("binary", a=x, b=sign, output=output, function="PReLU", requant="double rounding")


def _relu6(operator: Operator, graph: Graph) -> None:
    least, most = stored_bounds("RELU6", operator.operand(0))
    output = graph[operator.output]
    x = graph[operator.operand(0)].with_quant(output.quant)
    graph.emit("binary", a=x, b=x, output=output, function="maximum", activation="clamp", min=least, max=most)


def _int16(operator: Operator, graph: Graph) -> None:
    if operator.name == "RELU6":
        _relu6(operator, graph)
    elif operator.name in ("RELU", "LEAKY_RELU", "ABS"):
        _sloped(operator, graph)
    elif operator.name == "HARD_SWISH":
        floats.by_way_of_floats(floats.hard_swish, operator, graph)
    else:
        x, output = graph.quantized(operator.operand(0)), graph.quantized(operator.output)
        function = "sigmoid" if operator.name == "LOGISTIC" else operator.name.lower()
        graph.emit("activation", input=x, output=output, function=function)


def _check_root(operator: Operator) -> None:
    """The root has 20 bits after the point before it is rescaled."""
    scales = float(operator.operand(0).scales[0]), float(operator.output.scales[0])
    real = 1 / (math.sqrt(scales[0]) * scales[1])
    if multiplier(real)[1] < -11:
        raise Error(f"its scales give the multiplier {real:g}, which is too small for TFLite Micro")
    check_headroom(2**20, real / 2**20)


def _translate(operator: Operator, graph: Graph) -> None:
    if operator.output.dtype == "float32":
        floats.translate(operator, graph)
        return
    (tables.look_up if operator.output.dtype == "int8" else _int16)(operator, graph)
    if operator.name == "RSQRT":
        _check_root(operator)


_ON_INT16 = ("LOGISTIC", "TANH", "RELU", "RELU6", "LEAKY_RELU", "ABS", "RSQRT", "HARD_SWISH")
_NAMES = {"int8": (*_ON_INT16, "ELU"), "int16": _ON_INT16, "float32": floats.NAMES}
RULES = {
    name: Rule(_translate, types=same_types([dtype for dtype in _NAMES if name in _NAMES[dtype]]))
    for names in _NAMES.values()
    for name in names
}
