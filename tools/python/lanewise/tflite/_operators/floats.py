"""Functions of one float tensor, which stand at the ends of some integer models.

Most are exact. For the rest TFLite Micro calls the C library, which Lanewise's functions follow only within a
bound. But straight after a DEQUANTIZE the inputs are few enough to list, and a table is exact.
"""

import ctypes
import sys
from collections.abc import Callable

import numpy as np

from ..._arrays import Array
from .._graph import Field, Graph, quant_of
from .._model import ModelTensor, Operator
from .._views import View


def libm(name: str, values: Array) -> Array:
    """A float function of this machine's C library, whose last bits are not numpy's."""
    function = getattr(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return np.array([function(value) for value in values.tolist()], np.float32)


def _logistic(x: Array) -> Array:
    """TFLite takes short cuts at both ends."""
    middle = np.float32(1) / (np.float32(1) + libm("expf", -x))
    return np.where(x > np.float32(16.619047), np.float32(1), np.where(x < -9, libm("expf", x), middle))


# The library's name for each, and what TFLite Micro computes.
_INEXACT: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "LOGISTIC": ("sigmoid", _logistic),
    "TANH": ("tanh", lambda x: libm("tanhf", x)),
    "EXP": ("exp", lambda x: libm("expf", x)),
    "LOG": ("log", lambda x: libm("logf", x)),
    "SIN": ("sin", lambda x: libm("sinf", x)),
    "COS": ("cos", lambda x: libm("cosf", x)),
    "ELU": ("exp", lambda x: np.where(x < 0, libm("expm1f", x), x)),
}
_EXACT = ("RSQRT", "SQRT", "ABS", "FLOOR", "CEIL", "ROUND")
NAMES = (*_INEXACT, *_EXACT, "NEG", "SQUARE", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH")


def combine(
    graph: Graph, function: str, a: View, b: View | float, output: View | str, **clamp: Field
) -> View:
    """`output` may be the role of a new tensor of a's shape."""
    other = b if isinstance(b, View) else graph.constant("operand", np.array(b, np.float32))
    target = output if isinstance(output, View) else graph.temporary(output, "float32", a.shape)
    activation = "clamp" if clamp else None
    graph.emit("binary", a=a, b=other, output=target, function=function, activation=activation, **clamp)
    return target


def dequantized(graph: Graph, tensor: ModelTensor) -> tuple[View, Array] | None:
    """If a DEQUANTIZE writes the tensor: its input, and its result for each value of that, from the least."""
    writer = graph.writer_of(tensor)
    if not writer or writer.name != "DEQUANTIZE" or writer.operand(0).is_variable:
        return None
    stored = writer.operand(0)
    limits, (scale, zero_point, _) = np.iinfo(stored.dtype), quant_of(stored)
    steps = np.arange(limits.min, limits.max + 1, dtype=np.float64) - zero_point
    return graph[stored].with_quant(None), (steps * scale).astype(np.float32)


def look_up(graph: Graph, entries: Array, stored: View, output: View) -> None:
    """`entries` start with that of the least stored value. A negative index counts from the table's end."""
    indices = graph.temporary("indices", "int32", stored.shape)
    graph.emit("convert", input=stored, output=indices)
    table = graph.constant("table", np.roll(entries, np.iinfo(stored.dtype).min))
    graph.emit("gather", input=table, indices=indices, output=output)


def _inexact(operator: Operator, graph: Graph) -> None:
    (name, function), x, output = _INEXACT[operator.name], graph[operator.operand(0)], graph[operator.output]
    if found := dequantized(graph, operator.operand(0)):
        look_up(graph, function(found[1]), found[0], output)
    elif operator.name == "ELU":
        graph.emit("activation", input=combine(graph, "minimum", x, 0, output), output=output, function=name)
        combine(graph, "maximum", combine(graph, "subtract", output, 1, output), x, output)
    else:
        graph.emit("activation", input=x, output=output, function=name)


def hard_swish(graph: Graph, x: View, output: View) -> None:
    gate = combine(graph, "add", x, 3, output, min=0, max=6)
    combine(graph, "divide", combine(graph, "multiply", x, gate, output), 6, output)


def by_way_of_floats(function: Callable[[Graph, View, View], None], operator: Operator, graph: Graph) -> None:
    """For operators that TFLite Micro lacks on int16, so that it has no bits to follow."""
    source = graph.quantized(operator.operand(0))
    x, y = (graph.temporary(role, "float32", source.shape) for role in ("real input", "real output"))
    graph.emit("convert", input=source, output=x)
    function(graph, x, y)
    graph.emit("convert", input=y, output=graph.quantized(operator.output), round_mode="half away from zero")


def translate(operator: Operator, graph: Graph) -> None:
    x, output, name = graph[operator.operand(0)], graph[operator.output], operator.name
    if name in _INEXACT:
        _inexact(operator, graph)
    elif name in _EXACT:
        graph.emit("activation", input=x, output=output, function=name.lower())
    elif name in ("NEG", "SQUARE"):
        combine(graph, "multiply", x, -1 if name == "NEG" else x, output)
    elif name in ("RELU", "RELU6"):
        combine(graph, "maximum", x, x, output, min=0, max=6 if name == "RELU6" else np.inf)
    elif name == "LEAKY_RELU":
        combine(graph, "PReLU", x, operator.options.get("Alpha", 0), output)
    else:
        hard_swish(graph, x, output)
