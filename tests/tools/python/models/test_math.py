"""Operators that compute, against TFLite Micro: on every input, at scales far apart, and at their limits."""

import numpy as np
import pytest
from tflite_graph import Graph
from tflite_judge import check, expected

import lanewise
from lanewise.tflite import import_model

BOTH = ["int8", "int16"]
SEEDS = range(3)


def every_value(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def draw_quant(graph, dtype, least=-9, most=-1):
    """Some scales are a power of two, or nearly one."""
    rng, scale = graph.rng, 2 ** graph.rng.uniform(least, most)
    if rng.random() < 0.3:
        scale = 2 ** np.round(np.log2(scale)) * rng.choice([1, 32768 / 32767])
    return (scale / 256, 0) if dtype == "int16" else (scale, int(rng.choice([-128, 127, 0, -37, 60])))


def single(graph, name, inputs, output, constants=(), **options):
    return graph.file(inputs, [graph.add(name, [*inputs, *constants], output, **options)])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in ("ADD", "SUB", "MUL", "PRELU") for dtype in BOTH),
        *((name, "int8") for name in ("DIV", "SQUARED_DIFFERENCE", "LESS", "EQUAL")),
    ],
)
def test_functions_of_two(name, dtype, seed):
    graph, values = Graph(seed), every_value(dtype)
    other_dtype = "int8" if name == "PRELU" else dtype
    a, b = (graph.fixed([65536], *draw_quant(graph, each), each) for each in (dtype, other_dtype))
    compares = name in ("LESS", "EQUAL")
    y = (
        graph.fixed([65536], dtype="bool")
        if compares
        else graph.fixed([65536], *draw_quant(graph, dtype), dtype)
    )
    second = graph.rng.permutation(values) if dtype == "int16" else np.tile(values, 256)
    check(
        single(graph, name, [a, b], y),
        [[np.repeat(values, 65536 // values.size), second.astype(other_dtype)]],
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in ("RELU", "RELU6", "LEAKY_RELU", "ABS", "RSQRT") for dtype in BOTH),
        *((name, "int8") for name in ("HARD_SWISH", "ELU")),
    ],
)
def test_functions_of_one(name, dtype, seed):
    graph, values = Graph(seed), every_value(dtype)
    x = graph.fixed(values.shape, *draw_quant(graph, dtype, -8, -2), dtype)
    y = graph.fixed(values.shape, *draw_quant(graph, dtype, -7, -1), dtype)
    options = {"alpha": graph.rng.uniform(-0.5, 1.2)} if name == "LEAKY_RELU" else {}
    values = np.maximum(values, graph.quant(x)[1]) if name == "RSQRT" else values
    check(single(graph, name, [x], y, **options), [[values]])


@pytest.mark.parametrize(
    "steps", [2**-4, 2**-4 * 1.0006, 2**-4 * 0.9992, 2**-3, 2**-3 * 0.9994, 0.003, 0.3, 9]
)
@pytest.mark.parametrize("dtype", BOTH)
@pytest.mark.parametrize(("name", "quant"), [("LOGISTIC", (1 / 256, -128)), ("TANH", (1 / 128, 0))])
def test_sigmoid_and_tanh(name, quant, dtype, steps):
    graph, values, wide = Graph(), every_value(dtype), dtype == "int16"
    x = graph.fixed(values.shape, *((steps / 256, 0) if wide else (steps, 11)), dtype)
    check(
        single(graph, name, [x], graph.fixed(values.shape, *((2**-15, 0) if wide else quant), dtype)),
        [[values]],
    )


@pytest.mark.parametrize("length", [1, 3, 12, 500, 3000])
@pytest.mark.parametrize(
    ("name", "dtype", "output"),
    [
        ("SOFTMAX", "int16", (2**-15, 0, "int16")),
        ("SOFTMAX", "int8", (2**-16, -32768, "int16")),
        ("LOG_SOFTMAX", "int8", (1 / 16, 127, "int8")),
        ("L2_NORMALIZATION", "int8", (1 / 128, 0, "int8")),
    ],
)
def test_functions_of_rows(name, dtype, output, length):
    graph, shape = Graph(length), [6000 // length, length]
    x = graph.fixed(shape, *draw_quant(graph, dtype, -7, 1), dtype)
    check(single(graph, name, [x], graph.fixed(shape, *output), **({"beta": 1} if name == "SOFTMAX" else {})))


def test_a_quantize_that_overflows_wraps():
    graph = Graph()
    x, y = graph.fixed([500], 0.5, 3, "int32"), graph.fixed([500], 0.01, 0, "int16")
    values = graph.rng.integers(-300, 300, 500) + graph.rng.integers(-31, 31, 500) * 2**26
    check(single(graph, "QUANTIZE", [x], y), [[values.astype(np.int32)]])


@pytest.mark.parametrize(
    ("name", "options", "allowed"),
    [
        *((name, {}, lambda y, n: abs(y) * 2**-20) for name in ("TANH", "EXP", "LOG", "SIN", "COS")),
        ("LOGISTIC", {}, lambda y, n: y * 2**-20 + 2**-25),
        ("ELU", {}, lambda y, n: 2**-20),
        ("SOFTMAX", {"beta": 0.7}, lambda y, n: y * (n + 32) * 2**-23),
        ("LOG_SOFTMAX", {}, lambda y, n: (n + 32) * 2**-23 + abs(y) * 2**-20),
    ],
)
def test_floats_keep_their_bounds(name, options, allowed):
    graph, shape = Graph(), (50, 100)
    x = graph.fixed(shape, dtype="float32")
    model, values = single(graph, name, [x], graph.like(x), **options), graph.rng.normal(0, 8, shape)
    values = (abs(values) if name == "LOG" else values).astype(np.float32)
    wanted = expected(model, [[values]])[0][0].astype(np.float64)
    found = lanewise.Program(import_model(model)).run(values)[0]
    assert (abs(found - wanted) <= allowed(wanted, shape[1]) + 2**-120).all()


@pytest.mark.parametrize(
    ("dtype", "quant"), [("int8", (0.17, -9)), ("uint8", (0.17, 99)), ("int16", (7e-4, 0))]
)
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "EXP", "LOG", "SIN", "COS", "ELU"])
def test_floats_of_integers_are_exact(name, dtype, quant):
    graph, values = Graph(), every_value(dtype)
    x = graph.fixed(values.shape, *quant, dtype)
    reals = graph.add("DEQUANTIZE", [x], graph.fixed(values.shape, dtype="float32"))
    check(graph.file([x], [graph.add(name, [reals], graph.like(reals))]), [[values]])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_softmax_of_dequantized_bytes_is_exact(dtype):
    graph, values = Graph(), every_value(dtype)
    x = graph.fixed([256, 256], 0.083, 21, dtype)
    reals = graph.add("DEQUANTIZE", [x], graph.fixed([256, 256], dtype="float32"))
    model = graph.file([x], [graph.add("SOFTMAX", [reals], graph.like(reals), beta=0.9)])
    check(model, [[np.minimum.outer(values, values)]])


@pytest.mark.parametrize(
    ("name", "scale", "function"),
    [
        ("HARD_SWISH", 2e-4, lambda x: x * np.clip(x + 3, 0, 6) / 6),
        ("LOG_SOFTMAX", 5e-4, lambda x: x - np.log(np.exp(x).sum(-1, keepdims=True))),
        ("L2_NORMALIZATION", 2**-15, lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True)),
    ],
)
def test_what_tflite_micro_lacks_on_int16_is_rounded_from_floats(name, scale, function):
    graph = Graph()
    x, y = graph.fixed([40, 25], 2e-4, 0, "int16"), graph.fixed([40, 25], scale, 0, "int16")
    values = graph.rng.integers(-32000, 32000, (40, 25), np.int16)
    (found,) = lanewise.Program(import_model(single(graph, name, [x], y))).run(values)
    assert abs(found - function(values * 2e-4) / scale).max() < 0.52


@pytest.mark.parametrize(
    ("name", "dtypes", "scales", "options", "message"),
    [
        ("MUL", ["int16"] * 3, (1, 1, 0.25), {}, "multiplier 4, with which TFLite Micro can overflow"),
        ("SQUARED_DIFFERENCE", ["int16"] * 3, (1, 1, 1), {}, "can overflow 32 bits"),
        ("SOFTMAX", ["int16"] * 2, (9, 2**-15), {"beta": 1}, "can overflow 32 bits"),
        ("GREATER", ["int16", "int16", "bool"], (0.1, 0.1, None), {}, "GREATER on int16, int16 -> bool"),
        ("ADD", ["int32"] * 3, (None,) * 3, {"fusedActivationFunction": 1}, "on int32 with an activation"),
        ("LOG_SOFTMAX", ["int8"] * 2, (20, 1 / 16), {}, "must be below 16"),
        ("HARD_SWISH", ["int8"] * 2, (1, 0.001), {}, "too far apart"),
        ("LEAKY_RELU", ["int16"] * 2, (1, 1), {"alpha": np.nan}, "alpha is nan"),
        ("LOGISTIC", ["int16"] * 2, (0.001, 2**-14), {}, "must have 1/32768 and 0"),
        ("ADD_N", ["int8"] * 3, (0.1, 0.2, 1), {}, "differs from the first input"),
    ],
)
def test_refusals(name, dtypes, scales, options, message):
    graph = Graph()
    *inputs, y = (graph.fixed([2, 3], scale, 0, dtype) for dtype, scale in zip(dtypes, scales, strict=True))
    with pytest.raises(lanewise.Error, match=message):
        import_model(single(graph, name, inputs, y, **options))
