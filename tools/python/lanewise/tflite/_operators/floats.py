"""Functions of one float tensor, which stand at the ends of some integer models.

Most are exact. For the rest TFLite Micro calls the C library, which Lanewise's functions follow only within a
bound. But straight after a DEQUANTIZE of 8 bits there are only 256 inputs, and a table is exact.
"""

import ctypes
import sys
from collections.abc import Callable

import numpy as np

from ..._arrays import Array
from .._graph import Field, Graph, quant_of
from .._model import Operator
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


def _inexact(operator: Operator, graph: Graph) -> None:
    name, function = _INEXACT[operator.name]
    writer, output = graph.writer_of(operator.operand(0)), graph[operator.output]
    stored = writer.operand(0) if writer and writer.name == "DEQUANTIZE" else None
    if not stored or stored.dtype not in ("int8", "uint8") or stored.is_variable:
        graph.emit("activation", input=graph[operator.operand(0)], output=output, function=name)
        return
    scale, zero_point, _ = quant_of(stored)
    steps = np.arange(256).astype(stored.dtype).astype(np.float64) - zero_point
    with np.errstate(over="ignore"):
        table = graph.constant("table", function((steps * scale).astype(np.float32)))
    indices = graph.temporary("indices", "int32", output.shape)
    graph.emit("convert", input=graph[stored].with_dtype("uint8"), output=indices)
    graph.emit("gather", input=table, indices=indices, output=output)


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
        gate = combine(graph, "add", x, 3, "gate", min=0, max=6)
        combine(graph, "divide", combine(graph, "multiply", x, gate, "product"), 6, output)
