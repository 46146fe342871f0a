"""What lies between a transformer's matrix products. Every array is float32, and `out` may be an input."""

import numbers
from typing import Literal

from . import _core
from ._arrays import Like, Tensor
from ._operations import OwnFunction


def rms_norm(
    input: Like,
    gain: Tensor | None,
    *,
    epsilon: float,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    sum_out: Tensor | None = None,
    out: Like | None = None,
) -> Like:
    """x / sqrt(mean(x ** 2) + epsilon) * gain along the last axis, where x is input + residual + bias.

    `sum_out` is given x, and may be `residual` itself. Models differ in `epsilon`, so it has no default.
    """
    return _core.norm(False, input, gain, None, epsilon, residual, bias, sum_out, out)


def layer_norm(
    input: Like,
    gain: Tensor | None,
    beta: Tensor | None,
    *,
    epsilon: float,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    sum_out: Tensor | None = None,
    out: Like | None = None,
) -> Like:
    """As `rms_norm`, but it takes the mean off x first, and adds `beta` last."""
    return _core.norm(True, input, gain, beta, epsilon, residual, bias, sum_out, out)


def rotary(
    input: Like,
    cos: Tensor,
    sin: Tensor,
    *,
    pairing: Literal["halves", "interleaved"],
    positions: int | Tensor,
    out: Like | None = None,
) -> Like:
    """Rotary embedding of [batch, heads, sequence, size], or of the last three or two of these axes.

    `cos` and `sin` are [positions, pairs]. Angle i turns the elements i and pairs + i with "halves", and
    2 * i and 2 * i + 1 with "interleaved". Later elements are copied. `positions` is the first token's, or an
    array of [sequence] or [batch, sequence].
    """
    if positions is None or isinstance(positions, numbers.Number):
        return _core.rotary(input, cos, sin, pairing, positions, None, out)
    return _core.rotary(input, cos, sin, pairing, 0, positions, out)


def gated(gate: Like, up: Tensor, function: OwnFunction, *, out: Like | None = None) -> Like:
    """function(gate) * up, in one pass. With "silu" it is SwiGLU."""
    return _core.gated(gate, up, function, out)


def power(input: Like, exponent: float, *, out: Like | None = None) -> Like:
    """input ** exponent, for an exponent that is finite and not 0."""
    return _core.power(input, exponent, out)
