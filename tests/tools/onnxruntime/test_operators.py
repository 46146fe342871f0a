"""Each operator that the provider takes, with random attributes, against ONNX Runtime's exact kernels."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import FORMS, MICROSOFT, Graph, Value, lanewise_session, operators_left


@pytest.fixture(params=[(form, dtype) for form in FORMS for dtype in (np.uint8, np.int8)], ids=str)
def graphs(request):
    """Gives that many seeded graphs of one form and dtype."""
    return lambda count: (Graph(seed, *request.param) for seed in range(count))


def random_window(g, axes, dilations=True):
    """Sizes of an image, a kernel and the other attributes."""
    kernel = [g.pick(1, 2, 3, 3, 5) for _ in range(axes)]
    attributes = {"strides": [g.pick(1, 1, 2, 3) for _ in kernel]}
    padding = g.pick("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if padding == "NOTSET":
        attributes["pads"] = [int(g.rng.integers(size)) for size in kernel * 2]
        if dilations:
            attributes["dilations"] = [g.pick(1, 1, 2) for _ in kernel]
    else:
        attributes |= {"auto_pad": padding, "strides": list(map(min, attributes["strides"], kernel))}
    return [int(g.rng.integers(9, 14)) for _ in kernel], kernel, attributes


def test_convolutions(graphs):
    for g in graphs(60):
        image, kernel, attributes = random_window(g, g.pick(1, 2, 2, 3))
        group, each, outputs = g.pick((1, 3, 8), (1, 32, 40), (2, 8, 5), (24, 1, 1), (6, 1, 2))
        shape = (g.pick(1, 2), group * each, *image)
        x = g.input(shape, g.pick(None, [None] * len(shape), "unknown"))
        (y,) = g.check(g.conv(x, group * each, group * outputs, kernel, group, **attributes))
        assert len(np.unique(y)) > 8


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5, 40), (40, 33)),
        ((2, 3, 20, 128), (128, 48)),
        ((40,), (40, 7)),
        ((40,), (3, 40, 7)),
        ((5, 16), (2, 3, 16, 9)),
        ((2, 1, 5, 16), (3, 16, 9)),
        ((0, 16), (16, 9)),
    ],
)
def test_products(graphs, a, b):
    for g in graphs(4):
        x = g.input(a, g.pick(None, "unknown"))
        g.check(g.layer("MatMul", x, g.weights(b, g.pick(None, 1) if len(b) == 2 else None), a[-1]))


@pytest.mark.parametrize("form", FORMS)
def test_products_of_two_activations(form):
    g = Graph(1, form)
    a, b = g.input((2, 4, 17, 32), ["n", 4, "m", 32]), g.input((2, 4, 32, 19), ["n", 4, 32, "m2"])
    g.check(g.apply("MatMul", [a, b], scale=1.5))


def test_gemm_with_either_side_transposed(graphs):
    for g in graphs(12):
        flip_a, flip_b = g.pick(0, 1), g.pick(0, 1)
        x = g.input((50, 14) if flip_a else (14, 50))
        w = g.weights((21, 50) if flip_b else (50, 21), g.pick(None, 1 - flip_b))
        g.check(g.layer("Gemm", x, w, 50, g.pick(None, g.bias(x, w, 21)), transA=flip_a, transB=flip_b))


@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_a_product_may_stay_float(op):
    g = Graph(2, "qdq")
    x, w = g.input((6, 50)), g.weights((50, 21), 1)
    g.check(g.node(op, [g.dequantize(v) for v in [x, w] + [g.bias(x, w, 21)] * (op == "Gemm")]))


@pytest.mark.parametrize("op", ["Add", "Mul"])
def test_sums_and_products_broadcast(graphs, op):
    for g in graphs(25):
        shape = [*(g.pick(1, 3, 40) for _ in range(g.pick(1, 2, 3))), 50]
        other = [g.pick(1, size) for size in shape][g.pick(0, 0, 1) :]
        a = g.input(shape)
        b = g.pick(g.input(other), g.quantization(g.constant(g.integers(other, np.uint8))))
        g.check(
            g.apply(op, g.pick([a, b], [b, a]) if g.dtype == np.uint8 else [a, g.input(other)], scale=0.1)
        )


def test_a_repeated_first_addend_rounds_as_in_onnx_runtime():
    """All 65,536 pairs of bytes, with scales at which the order of the addends matters."""
    column, row = np.arange(256, dtype=np.uint8)[:, None], np.arange(256, dtype=np.uint8)
    differences = 0
    for seed in range(20):
        g = Graph(seed)
        a, b = g.quantization(g.feed(column)), g.quantization(g.feed(row))
        whole = replace(a, name=g.feed(np.repeat(column, 256, 1)))
        y = g.quantization(scale=0.1)
        sums = [
            g.node("QLinearAdd", g.triple(x) + g.triple(b) + g.pair(y), domain=MICROSOFT) for x in (a, whole)
        ]
        repeated, plain = g.check(*sums)
        differences += np.count_nonzero(repeated != plain)
    assert differences > 0


def test_max_pools(graphs):
    for g in graphs(60):
        image, kernel, attributes = random_window(g, g.pick(1, 2, 2, 3))
        attributes["ceil_mode"] = g.pick(0, 1) if "pads" in attributes else 0
        x = g.input((2, g.pick(3, 20), *image))
        g.check(g.apply("MaxPool", [x], kernel_shape=kernel, **attributes))


def test_average_pools(graphs):
    for g in graphs(60):
        image, kernel, attributes = random_window(g, g.pick(1, 2, 2, 3), dilations=False)
        attributes[
            g.pick("count_include_pad", "ceil_mode" if "pads" in attributes else "count_include_pad")
        ] = g.pick(0, 1)
        x = g.input((2, g.pick(3, 20), *image))
        g.check(g.apply("AveragePool", [x], kernel_shape=kernel, scale=0.03, **attributes))


def test_global_average_pools(graphs):
    for g in graphs(8):
        x = g.input((2, 35, *g.pick([7, 7], [30], [3, 4, 5])), g.pick(None, "unknown"))
        g.check(g.apply("GlobalAveragePool", [x], scale=0.01))


def test_nodes_that_already_have_their_channels_last():
    g = Graph(3)
    x, w, y = g.input((1, 10, 10, 16)), g.weights((24, 16, 3, 3), 0), g.quantization(scale=0.5)
    inputs = g.triple(x) + g.triple(w) + g.pair(y)
    y.name = g.node("QLinearConv", inputs, domain=MICROSOFT, channels_last=1)
    y.name = g.node("NhwcMaxPool", [y.name], domain=MICROSOFT, kernel_shape=[2, 2])
    g.check(y, g.apply("GlobalAveragePool", [y], scale=0.5, channels_last=1))


def every_byte(g):
    return g.quantization(g.feed(np.arange(256, dtype=np.uint8).view(g.dtype)))


def test_activations(graphs):
    for g in graphs(5):
        g.check(g.apply("LeakyRelu", [every_byte(g)], alpha=0.1))
        g.check(g.apply("Sigmoid", [every_byte(g)], scale=1 / 100), steps=1)


@pytest.mark.parametrize("op", ["Tanh", "Gelu", "HardSwish", "Relu"])
def test_activations_that_onnx_runtime_runs_in_floats(op):
    for seed in range(5):
        g = Graph(seed, "qdq")
        g.check(g.apply(op, [every_byte(g)], scale=0.02), steps=int(op != "Relu"))


@pytest.mark.parametrize("op", ["Relu", "Clip"])
def test_a_clamp_before_the_quantization(op):
    g = Graph(4, "qdq")
    x, w, y = g.input((20, 64)), g.weights((64, 30)), g.quantization(scale=0.25)
    bounds = [g.constant(np.float32(bound)) for bound in (-1.3, 6)] * (op == "Clip")
    product = g.node("MatMul", [g.dequantize(x), g.dequantize(w)])
    clamped = g.quantize(g.node(op, [product, *bounds]), y)
    free = g.quantize(
        g.node("MatMul", [g.dequantize(replace(x, name=g.feed(g.feeds[x.name]))), g.dequantize(w)]), y
    )
    found, unclamped = g.check(clamped, free, steps=1)
    low, high = (np.rint(np.float32(b) / y.scale) + int(y.zero) for b in ((-1.3, 6) if bounds else (0, 1e3)))
    np.testing.assert_array_equal(found, np.clip(unclamped, low, high))
    assert (found != unclamped).any()


def test_concatenations(graphs):
    for g in graphs(12):
        axis = g.pick(0, 1, 2, -1)
        sizes = [g.pick(1, 5, 16) for _ in range(g.pick(2, 3))]
        parts = [g.input([size if i == axis % 3 else 4 for i in range(3)]) for size in sizes]
        g.check(g.apply("Concat", parts, axis=axis))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_quantize_and_dequantize(axis):
    g = Graph(5)
    shape = () if axis is None else (3, 20, 7)[axis]
    y = Value("", np.uint8, np.float32(g.rng.uniform(0.01, 0.03, shape)), g.integers(shape, np.uint8), axis)
    floats = g.feed(np.float32(g.rng.normal(size=(3, 20, 7))))
    y.name = g.node("QuantizeLinear", [floats, *g.pair(y)], axis=axis or 0)
    g.check(y, g.dequantize(y))


def test_scales_and_zero_points_may_be_inputs():
    g = Graph(6)
    x, w, y = g.input((9, 30)), g.input((30, 11)), g.quantization(scale=1.5)
    a, b, result = ([g.feed(np.array(v.scale)), g.feed(np.array(v.zero))] for v in (x, w, y))
    g.check(g.node("QLinearMatMul", [x.name, *a, w.name, *b, *result]))


@pytest.mark.parametrize("op", ["MatMulInteger", "ConvInteger"])
@pytest.mark.parametrize("tail", range(4))
def test_the_dynamic_pattern_whole_or_cut_short(op, tail):
    g = Graph(tail)
    conv = op == "ConvInteger"
    x = g.feed(np.float32(g.rng.normal(size=(2, 12, 9, 100))), ["n", 12, "m", 100])
    w = g.weights((24, 12, 3, 3)) if conv else g.weights((100, 24), 1)
    q, scale, zero = g.node("DynamicQuantizeLinear", [x], 3)
    y = g.node(op, [q, w.name, zero, g.constant(w.zero)])
    if tail > 0:
        y = g.node("Cast", [y], to=1)
    if tail > 1:
        y = g.node("Mul", [y, g.node("Mul", [scale, g.constant(w.scale)])])
    if tail > 2:
        y = g.node("Add", [g.constant(np.float32(g.rng.normal(size=(1, 24, 1, 1) if conv else 24))), y])
    g.check(y, q, scale, zero)


def test_a_bias_of_another_axis_is_not_folded():
    g = Graph(7)
    q, scale, zero = g.node("DynamicQuantizeLinear", [g.feed(np.float32(g.rng.normal(size=(24, 24))))], 3)
    w = g.weights((24, 24), 1)
    y = g.node("Cast", [g.node("MatMulInteger", [q, w.name, zero, g.constant(w.zero)])], to=1)
    y = g.node("Mul", [y, g.node("Mul", [scale, g.constant(w.scale)])])
    g.check(g.node("Add", [y, g.constant(np.float32(g.rng.normal(size=(24, 1))))]))


@pytest.mark.parametrize("axis", [None, 1])
def test_the_fused_dynamic_forms(axis):
    g = Graph(8)
    x, a, w = (
        g.feed(np.float32(g.rng.normal(size=(3, 20, 128)))),
        g.input((5, 128)),
        g.weights((128, 48), axis),
    )
    bias = g.constant(np.float32(g.rng.normal(size=48)))
    first = g.node("DynamicQuantizeMatMul", [x, *g.triple(w), bias], domain=MICROSOFT)
    inputs = [name for both in zip(g.triple(a), g.triple(w), strict=True) for name in both]
    g.check(first, g.node("MatMulIntegerToFloat", [*inputs, bias], domain=MICROSOFT))


def test_transposed_convolutions_are_within_a_step_of_the_float_ones():
    for seed in range(12):
        g = Graph(seed, "qdq")
        axes = g.pick(1, 2)
        x, w = g.input((2, 16, *[9] * axes)), g.weights((16, 12, *[g.pick(2, 3, 4)] * axes), g.pick(None, 1))
        attributes = {
            "strides": [2] * axes,
            "pads": [g.pick(0, 1)] * 2 * axes,
            "output_padding": [g.pick(0, 1)] * axes,
        }
        g.check(g.layer("ConvTranspose", x, w, 40, g.bias(x, w, 12), **attributes), steps=1)


def test_sums_that_saturate_in_onnx_runtime_are_exact():
    g = Graph()
    x, w = g.feed(np.full((1, 64), 255, np.uint8)), g.constant(np.full((64, 16), 127, np.int8))
    session = lanewise_session(g.model(g.node("MatMulInteger", [x, w])))
    assert not operators_left(session)
    assert (session.run(None, g.feeds)[0] == 64 * 255 * 127).all()
