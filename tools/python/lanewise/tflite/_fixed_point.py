"""TFLite's fixed-point arithmetic on arrays of int64, for the tables that 8-bit functions become.

A fraction has 31 bits after the point, unless it is said to have fewer.
"""

import math

import numpy as np

from .._arrays import Array
from .._error import Error

ONE = 2**31 - 1


def multiplier(real: float) -> tuple[int, int]:
    """(M, e), which stands for M * 2^(e - 31)."""
    if not abs(real) < 2**30:
        raise Error(f"its scales give the multiplier {real:g}, which is not below 2^30")
    fraction, exponent = math.frexp(abs(real))
    rounded = math.floor(fraction * 2**31 + 0.5)
    if rounded == 2**31:
        rounded, exponent = 2**30, exponent + 1
    return (0, 0) if exponent < -31 else (-rounded if real < 0 else rounded, exponent)


def check_headroom(largest: int, real: float) -> None:
    """TFLite raises a value before it rescales it, and lets that overflow where the library saturates."""
    exponent = multiplier(real)[1]
    if exponent > 0 and largest << exponent > ONE:
        raise Error(f"its scales give the multiplier {real:g}, with which TFLite Micro can overflow 32 bits")


def times(a: Array | int, b: Array | int, bits: int = 31) -> Array:
    return np.asarray((np.asarray(a, np.int64) * b + (1 << bits - 1)) >> bits)


def lowered(values: Array, shift: int) -> Array:
    """With ties away from zero."""
    return np.asarray(np.sign(values) * ((abs(values) + (1 << shift >> 1)) >> shift))


def rescale(values: Array, real: float) -> Array:
    factor, exponent = multiplier(real)
    raised = (values << max(exponent, 0)).astype(np.int32)
    return lowered(times(raised, factor), max(-exponent, 0))


def _fraction(real: float, bits: int = 31) -> int:
    return round(math.ldexp(real, bits))


def exp_of_negative(x: Array, bits: int) -> Array:
    """Of values with `bits` after the point. docs/reference/operations.md gives the steps, under SOFTMAX."""
    quarter = 1 << bits - 2
    rest = x % quarter - quarter
    u = (rest << 31 - bits) + (1 << 28)
    square, centre = times(u, u), _fraction(math.exp(-1 / 8))
    higher = times(lowered(times(square, square), 2) + times(square, u), _fraction(1 / 3))
    result = centre + times(centre, u + lowered(higher + square, 1))
    for bit in range(33 - bits):
        stepped = times(result, _fraction(math.exp(-(2.0 ** (bit - 2)))))
        result = np.where((rest - x) & quarter << bit, stepped, result)
    return np.where(x == 0, ONE, result)


def two_over_one_plus(x: Array) -> Array:
    """With 29 bits after the point, by three Newton steps."""
    half = (x + 2**31) >> 1
    result = _fraction(48 / 17, 29) + times(half, _fraction(-32 / 17, 29))
    for _ in range(3):
        result += 4 * times(result, (1 << 29) - times(half, result))
    return result
