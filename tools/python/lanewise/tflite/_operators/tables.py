"""The functions of one int8 tensor, as TFLite Micro works them out. Each becomes a table of 256 entries.

A function takes the input's values less its zero point, and gives stored values that may need saturating.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..._error import Error
from ..._operands import Quant
from ..._operations import activate
from .. import _fixed_point as fixed
from .._graph import Graph, quant_of
from .._model import Operator
from .clamps import stored_bounds
from .floats import libm


class _Pair(NamedTuple):
    scale: float
    zero_point: int


_Function = Callable[[Array, _Pair, _Pair, Operator], Array]


def _exponents(x: Array, scale: float) -> tuple[Array, Array]:
    """Minus the magnitude, with 27 bits after the point, and where that is within range."""
    real = scale * 2**27
    near = abs(x) < math.floor(math.ldexp(15, 27 - math.frexp(real)[1]))
    return -abs(fixed.rescale(x * near, real if near.any() else 0)), near


def _logistic(x: Array, source: _Pair, _: _Pair, __: Operator) -> Array:
    exponents, near = _exponents(x, source.scale)
    upper = np.minimum(2 * fixed.two_over_one_plus(fixed.exp_of_negative(exponents, 27)), fixed.ONE)
    result = np.where(exponents == 0, 1 << 30, np.where(x > 0, upper, fixed.ONE - upper))
    return np.where(near, fixed.lowered(result, 23) - 128, np.where(x > 0, 127, -128))


def _tanh(x: Array, source: _Pair, _: _Pair, __: Operator) -> Array:
    exponents, near = _exponents(x, source.scale)
    size = 4 * (fixed.two_over_one_plus(fixed.exp_of_negative(exponents, 26)) - (1 << 29))
    result = np.where(exponents == 0, 0, np.sign(x) * fixed.lowered(size, 24))
    return np.where(near, result, np.where(x > 0, 127, -128))


def _hard_swish(x: Array, source: _Pair, target: _Pair, _: Operator) -> Array:
    """All in 16 bits: x, times a gate that rises from 0 to 1 as x goes from -3 to 3."""

    def short_multiplier(real: float) -> tuple[int, int]:
        factor, exponent = fixed.multiplier(real)
        return min((factor + (1 << 15)) >> 16, 32767), exponent

    def raised(values: Array, shift: int) -> Array:
        return np.asarray(np.clip(values << shift, -32768, 32767))

    fine, step = x << 7, source.scale / 128
    factor, exponent = short_multiplier(step * 32768 / 3)
    gate = fixed.times(raised(fine, max(exponent - 1, 0)), factor, 15)
    gate = ((raised(gate, 1) if exponent > 0 else fixed.lowered(gate, -exponent)) + 32768) >> 1
    factor, exponent = short_multiplier(step / target.scale)
    if not -16 < exponent <= 0:
        raise Error(f"the scales {source.scale:g} and {target.scale:g} are too far apart")
    product = gate * fixed.times(fine, factor, 15)
    return fixed.lowered(np.sign(product) * (abs(product) >> 15), -exponent) + target.zero_point


def slope_of(operator: Operator) -> float:
    """Where the input is negative, for the functions that are a line on each side of 0."""
    return float(operator.options.get("Alpha", -1 if operator.name == "ABS" else 0))


def _sloped(x: Array, source: _Pair, target: _Pair, operator: Operator) -> Array:
    below = fixed.rescale(x, source.scale * slope_of(operator) / target.scale)
    return np.where(x < 0, below, fixed.rescale(x, source.scale / target.scale)) + target.zero_point


def _relu6(x: Array, source: _Pair, _: _Pair, operator: Operator) -> Array:
    """The output keeps the input's stored values, whatever its quantization is."""
    return np.asarray(np.clip(x + source.zero_point, *stored_bounds("RELU6", operator.operand(0))))


def _rsqrt(x: Array, source: _Pair, target: _Pair, _: Operator) -> Array:
    quants = Quant(source.scale, 0), Quant(target.scale, 0)
    roots = activate(x.astype(np.int16), "rsqrt", input_quant=quants[0], output_quant=quants[1])
    return roots.astype(np.int64) + target.zero_point


def _elu(x: Array, source: _Pair, target: _Pair, _: Operator) -> Array:
    reals = np.float32(source.scale) * x.astype(np.float32)
    results: Array = np.where(reals < 0, libm("expf", reals) - np.float32(1), reals)
    steps = np.multiply(results, np.float32(1) / np.float32(target.scale))
    rounded = np.copysign(np.floor(abs(steps).astype(np.float64) + 0.5), steps)
    if not (abs(rounded) < 2**30).all():
        raise Error(f"the scales {source.scale:g} and {target.scale:g} are too far apart")
    return np.asarray(rounded.astype(np.int64) + target.zero_point)


_FUNCTIONS: dict[str, _Function] = {
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    "HARD_SWISH": _hard_swish,
    "RELU6": _relu6,
    "RSQRT": _rsqrt,
    "ELU": _elu,
    **dict.fromkeys(("RELU", "LEAKY_RELU", "ABS"), _sloped),
}


def look_up(operator: Operator, graph: Graph) -> None:
    source, output = operator.operand(0), operator.output
    quants = [
        _Pair(zero_point=quant_of(each).zero_point, scale=float(each.scales[0])) for each in (source, output)
    ]
    if not all(-128 <= quant.zero_point <= 127 for quant in quants):
        raise Error("a zero point is outside the range of int8")
    x = np.arange(256).astype(np.int8).astype(np.int64) - quants[0].zero_point
    entries = np.clip(_FUNCTIONS[operator.name](x, quants[0], quants[1], operator), -128, 127).astype(np.int8)
    graph.emit(
        "activation", input=graph[source], table=graph.constant("table", entries), output=graph[output]
    )
