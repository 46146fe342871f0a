"""The formulas and the coefficients of docs/reference/functions.md give the library's bits."""

import re
from pathlib import Path

import numpy as np
import pytest

import lanewise

PAGE = (Path(__file__).parents[3] / "docs/reference/functions.md").read_text()


def constants(name):
    row = re.search(rf"^\| {name} \| (.*) \|$", PAGE, re.M)[1].split(", and")[0]
    return [np.float32(float.fromhex(number.strip("`"))) for number in row.split(", ")]


L, N = constants("L, N, R")
R = np.float32(1.5 * 2**23 + 127)


def fma(a, b, c):
    """It rounds twice, which makes no difference for the inputs below."""
    return (np.float64(a) * b + c).astype(np.float32)


def polynomial(name, x):
    *lower, total = constants(name)
    for coefficient in reversed(lower):
        total = fma(total, x, coefficient)
    return total


def two(n):
    return np.where(n == -127, 0, np.ldexp(np.float32(1), n.astype(np.int32)))


def exp(x):
    x = x.clip(-88, 89)
    n = fma(x, L, R) - R
    return polynomial("EXP", fma(n, -N, x)) * np.minimum(two(n), np.finfo(np.float32).max)


def split(x, k):
    m = R - fma(x, -k * L, R)
    o = fma(m, -N / k, x)
    return two(-m), polynomial("COTH" + "₁₂"[k - 1], o * o), o


def sigmoid(x):
    p, e, o = split(x.clip(-89, 88), 1)
    return (e + o) / fma(p, e - o, e + o)


def tanh(x):
    p, e, o = split(x.clip(-16, 16), 2)
    return fma(-(p - 1), e, (p + 1) * o) / fma(p + 1, e, -((p - 1) * o))


def times_sigmoid(x, name=None):
    x = np.maximum(x, -89)
    return x * sigmoid(x * polynomial(name, x * x) if name else x)


FORMULAS = {
    "exp": exp,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "erf": lambda x: tanh(x * polynomial("ERF", x * x)),
    "silu": times_sigmoid,
    "gelu": lambda x: times_sigmoid(x, "GELU"),
    "gelu_tanh": lambda x: times_sigmoid(x, "GELU_TANH"),
    "hard_swish": lambda x: np.maximum(x, -3) * np.minimum((np.maximum(x, -3) + 3) * np.float32(1 / 6), 1),
}


@pytest.mark.parametrize("function", FORMULAS)
def test_the_page_is_the_specification(function):
    random = np.random.default_rng(0)
    sizes = np.concatenate(
        [random.uniform(0, 6, 4000), random.uniform(0, 95, 4000), 2.0 ** np.arange(-150, 128)]
    )
    x = np.float32([sizes, -sizes])
    with np.errstate(over="ignore"):
        assert lanewise.activate(x, function).tobytes() == FORMULAS[function](x).tobytes()
