"""`combine`, `reduce` and the functions on int16, against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise
from lanewise import Quant

RNG = np.random.default_rng(5)
SHORTS = RNG.integers(-3000, 3000, (3, 5, 37)).astype(np.int16)
BYTES = RNG.integers(-128, 128, (3, 5, 37)).astype(np.int8)
FLOATS = RNG.normal(0, 3, (3, 5, 37)).astype(np.float32)
FUNCTIONS = {
    "subtract": np.subtract,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "prelu": lambda a, b: np.where(a < 0, a * b, a),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_combine(name):
    function, other = FUNCTIONS[name], SHORTS[0, 0] | 1
    assert_array_equal(lanewise.combine(FLOATS, FLOATS[1], name), function(FLOATS, FLOATS[1]), strict=True)
    quant = Quant(0.01)
    found = lanewise.combine(
        SHORTS // 8, other // 8 | 1, name, a_quant=quant, b_quant=quant, output_quant=quant
    )
    wanted = function(SHORTS // 8 * 0.01, (other // 8 | 1) * 0.01) * 100
    assert found.dtype == np.int16
    assert_allclose(found, np.clip(wanted, -32768, 32767), atol=32 if name == "squared_difference" else 0.76)


@pytest.mark.parametrize("name", ["equal", "not_equal", "less", "less_equal"])
@pytest.mark.parametrize(
    "values", [BYTES // 50, SHORTS // 900, SHORTS.astype(np.int32) // 900, FLOATS.round()]
)
def test_comparisons(name, values):
    wanted = getattr(np, name)(values, values[0]).astype(np.uint8)
    assert_array_equal(lanewise.combine(values, values[0], name), wanted, strict=True)


def test_plain_int16_needs_no_arguments():
    assert_array_equal(lanewise.add(SHORTS, SHORTS[0]), SHORTS + SHORTS[0], strict=True)
    assert_array_equal(
        lanewise.multiply(SHORTS, BYTES, dtype="int32"), SHORTS.astype(np.int32) * BYTES, strict=True
    )
    assert_array_equal(lanewise.max_pool(SHORTS), SHORTS.max(1, keepdims=True), strict=True)
    assert_allclose(lanewise.average_pool(SHORTS), SHORTS.mean(1, keepdims=True), atol=0.5)


@pytest.mark.parametrize("axis", [None, 1, -1, (0, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reduce(axis, keepdims):
    def found(values, name, **options):
        return lanewise.reduce(values, name, axis, keepdims=keepdims, **options)

    for values in (BYTES, SHORTS, FLOATS):
        assert_array_equal(found(values, "max"), values.max(axis, keepdims=keepdims), strict=True)
        assert_array_equal(found(values, "min"), values.min(axis, keepdims=keepdims), strict=True)
    assert_array_equal(found(SHORTS, "sum"), SHORTS.sum(axis, np.int32, keepdims=keepdims), strict=True)
    assert_allclose(
        found(BYTES, "mean", input_quant=Quant(0.3, 5)), BYTES.mean(axis, keepdims=keepdims), atol=0.76
    )
    assert_allclose(found(FLOATS, "mean"), FLOATS.mean(axis, keepdims=keepdims), atol=1e-5)
    if not isinstance(axis, tuple):
        assert_array_equal(found(BYTES, "argmax"), BYTES.argmax(axis, keepdims=keepdims))
        assert_array_equal(found(FLOATS, "argmin"), FLOATS.argmin(axis, keepdims=keepdims))


def test_functions_of_rows():
    reals, quant = BYTES * 0.02, Quant(0.02)
    shares = np.exp(reals) / np.exp(reals).sum(1, keepdims=True)
    assert_allclose(
        lanewise.softmax(BYTES, 1, input_quant=quant, dtype="int16"), shares * 65536 - 32768, atol=1
    )
    assert_allclose(
        lanewise.softmax(BYTES * np.int16(100), 1, input_quant=Quant(0.0002)), shares * 32768, atol=8
    )
    assert_allclose(lanewise.log_softmax(BYTES, 1, input_quant=quant), np.log(shares) * 16 + 127, atol=0.51)
    lengths = np.linalg.norm(reals, axis=-1, keepdims=True)
    assert_allclose(lanewise.l2_normalize(BYTES, input_quant=quant), reals / lengths * 128, atol=0.76)


@pytest.mark.parametrize("name", ["sqrt", "abs", "floor", "ceil", "round"])
def test_exact_functions(name):
    values = abs(FLOATS) if name == "sqrt" else FLOATS
    assert_array_equal(lanewise.activate(values, name), getattr(np, name)(values), strict=True)
    table = lanewise.activation_table(name, Quant(0.25), Quant(0.25), "uint8")
    assert_array_equal(table, np.minimum(np.rint(getattr(np, name)(np.arange(256) / 4) * 4), 255))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lanewise.combine(SHORTS, SHORTS, "subtract", a_quant=Quant(1)), "b_quant"),
        (lambda: lanewise.combine(SHORTS, SHORTS, "power"), "must be one of"),
        (lambda: lanewise.reduce(BYTES, "sum", input_quant=Quant(0.5)), "output_quant"),
        (lambda: lanewise.reduce(BYTES, "mean", output_quant=Quant(0.5)), "input_quant"),
        (lambda: lanewise.reduce(BYTES, "max", (0, 3)), "axis is 3, but the rank is 3"),
        (lambda: lanewise.softmax(SHORTS), "input_quant"),
        (lambda: lanewise.activate(SHORTS, "tanh", input_quant=Quant(0.001)), "output_quant"),
    ],
)
def test_a_missing_or_wrong_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
