"""Layers, norms and functions of floats, beside float64 and ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from floats import Floats, Real, layer_norm, rms_norm, softmax
from graphs import MICROSOFT, operators_left, options

import lanewise.onnxruntime

TEN_AXES = (2, 1, 1, 2, 1, 1, 1, 2, 3, 20)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        *(((1, 70), (70, 33)), ((2, 37, 64), (64, 130)), ((5,), (5, 3)), ((4, 5), (5,)), ((5,), (5,))),
        *(((2, 3, 7, 9), (2, 3, 9, 20)), ((2, 1, 7, 9), (3, 9, 4)), ((7, 9), (2, 9, 4)), ((9,), (2, 9, 4))),
        *(((0, 4), (4, 3)), ((3, 0), (0, 2)), ((3, 4), (4, 0)), (TEN_AXES, (20, 5)), (TEN_AXES, (2, 20, 5))),
        *((TEN_AXES, (20,)), ((3,), TEN_AXES)),
    ],
)
def test_matmul(a, b, constant):
    g = Floats()
    g.verify(g.op("MatMul", g.x(*a, declared="unknown"), (g.w if constant else g.x)(*b)), reproducible=False)


@pytest.mark.parametrize("c", [None, (), (6,), (1, 6), (5, 1), (5, 6)])
@pytest.mark.parametrize("seed", range(6))
def test_gemm(c, seed):
    g = Floats(seed)
    flags = {"transA": g.pick(0, 1), "transB": g.pick(0, 1), "alpha": g.pick(1.0, 1.0, -0.3)}
    flags["beta"] = g.pick(1.0, 1.0, 0.0, 2.5)
    a = g.x(*((9, 5) if flags["transA"] else (5, 9)))
    b = g.pick(g.w, g.x)(*((6, 9) if flags["transB"] else (9, 6)))
    y = g.op("Gemm", a, b, *([] if c is None else [g.pick(g.w, g.x)(*c)]), **flags)
    g.verify(g.op("Relu", y) if seed % 2 else y)


@pytest.mark.parametrize(
    ("a", "b", "flags"),
    [
        ((2, 3, 5, 8), (2, 3, 7, 8), {"transB": 1, "alpha": 0.125}),
        ((2, 8, 5), (8, 7), {"transA": 1}),
        ((2, 8, 5), (3, 1, 7, 8), {"transA": 1, "transB": 1}),
        ((8,), (7, 8), {"transA": 1, "transB": 1}),
        (TEN_AXES, (4, 3), {"transA": 1, "transB": 1}),
    ],
)
@pytest.mark.parametrize("constant", [True, False])
def test_fused_matmul(a, b, flags, constant):
    g = Floats()
    g.verify(g.op("FusedMatMul", g.x(*a), (g.w if constant else g.x)(*b), **flags))


@pytest.mark.parametrize(
    "residual", [(3, 7, 40), (7, 40), (3, 7, 1), (), (2, 3, 7, 40), (0, 1, 1, 1), (*TEN_AXES[:7], 3, 1, 1)]
)
def test_an_epilogue_has_the_bits_of_its_steps(residual, capfd):
    g = Floats()
    steps = [g.op("MatMul", g.x(3, 7, 24, declared=[None, 7, 24]), g.w(24, 40, scale=0.3))]
    steps.append(g.either("Add", steps[-1], g.w(40)))
    steps.append(g.op("Clip", steps[-1], -2, 2))
    steps.append(g.either("Add", steps[-1], g.x(*residual, declared="unknown")))
    steps.append(g.op("Clip", steps[-1], -1, 3))
    steps.append(g.written("gelu", steps[-1]))
    np.testing.assert_array_equal(g.verify(steps[-1])[0], g.verify(*steps)[-1], strict=True)
    if len(residual) < 4:
        assert g.kernels(capfd, steps[-1])[0].startswith("gemm_float")
        assert len(g.kernels(capfd, steps[-1])) == 1


def test_a_function_joins_a_product_of_static_shapes(capfd):
    g = Floats()
    y = g.written("gelu", g.op("Add", g.op("MatMul", g.x(3, 7, 24), g.w(24, 40)), g.w(40)))
    g.verify(y)
    assert [kernel for kernel in g.kernels(capfd, y) if "ge" in kernel] == ["gemm_float"]


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("after", ["Relu", "Tanh", "Add"])
def test_an_epilogue_leaves_attention_its_result(constant, after):
    g = Floats()
    weights = g.op("Softmax", g.op("MatMul", g.x(2, 5, 16), g.x(2, 16, 7)), axis=-1)
    y = g.op("MatMul", weights, (g.w if constant else g.x)(7, 16))
    g.verify(g.op(after, y, *[g.w(16)] * (after == "Add")))


def test_replaced_weights_are_packed_in_the_first_run():
    g = Floats()
    x, weights = g.x(4, 20), g.w(20, 30)
    other, settings = g.normal(20, 30), options()
    kept = onnxruntime.OrtValue.ortvalue_from_numpy(other)
    settings.add_initializer(weights.name, kept)
    session = lanewise.onnxruntime.session(g.model(g.op("MatMul", x, weights)).SerializeToString(), settings)
    assert operators_left(session) == set()
    np.testing.assert_allclose(session.run(None, g.feeds)[0], x.exact @ other, atol=1e-5)


@pytest.mark.parametrize(
    ("image", "weights", "window"),
    [
        ((2, 10, 50), (24, 10, 3), {"pads": [1, 1], "strides": [2]}),
        ((1, 3, 32, 48), (40, 3, 16, 16), {"strides": [16, 16]}),
        ((2, 8, 9, 7), (20, 8, 3, 2), {"pads": [2, 0, 1, 1], "dilations": [2, 1]}),
        ((1, 24, 9, 7), (24, 1, 3, 3), {"pads": [1] * 4, "group": 24}),
        ((1, 6, 4, 5, 6), (4, 3, 2, 2, 3), {"group": 2, "strides": [1, 2, 1]}),
        ((0, 4, 5, 5), (3, 4, 1, 1), {}),
    ],
)
@pytest.mark.parametrize("constant", [True, False])
def test_conv(image, weights, window, constant):
    g = Floats()
    source = g.w if constant else g.x
    y = g.op("Conv", g.x(*image), source(*weights), source(weights[0]), **window)
    g.verify(y)
    g.verify(g.op("Relu", g.op("Add", y, g.x(*y.exact.shape))))
    g.verify(g.op("Add", y, g.x(2, *[1] * len(image))))


def test_convolutions_that_are_taken_by_default():
    g = Floats()
    sound, image = g.x(1, 16, 30), g.x(1, 3, 32, 32)
    g.verify(
        g.op("Conv", sound, g.w(16, 16, 3)),
        g.op("Conv", image, g.w(16, 3, 8, 8), strides=[8, 8]),
        reproducible=False,
    )
    g.verify(g.op("Conv", sound, g.w(4, 16, 3)), left={"Conv"}, reproducible=False)
    y = g.op("GlobalAveragePool", g.written("silu", g.op("Conv", image, g.w(8, 3, 3, 3))))
    g.verify(y, left={"Conv", "Sigmoid", "Mul", "GlobalAveragePool"}, reproducible=False)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "padded"])
@pytest.mark.parametrize(
    ("image", "window"),
    [
        ((2, 70, 9, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
        ((1, 3, 20), {"kernel_shape": [4], "dilations": [2], "pads": [3, 1]}),
        ((1, 5, 4, 5, 6), {"kernel_shape": [2, 3, 1], "strides": [1, 2, 3]}),
    ],
)
def test_pools(op, image, window):
    g = Floats()
    op, window = ("AveragePool", {**window, "count_include_pad": 1}) if op == "padded" else (op, window)
    x = g.x(*image)
    last = g.op("Conv", x, g.w(image[1], image[1], *[1] * (len(image) - 2)))
    g.verify(*(g.op(op, y, **window) for y in (x, last)), *(g.op("Global" + op, y) for y in (x, last)))


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("window", [{"ceil_mode": 1, "pads": [1, 0, 1, 0]}, {"auto_pad": "SAME_LOWER"}])
def test_pools_that_round_up(op, window):
    g = Floats()
    y = g.node(op, [g.x(1, 4, 8, 10).name], kernel_shape=[3, 3], strides=[2, 2], **window)
    g.verify(Real(y, g.theirs(y)[0]))


@pytest.mark.parametrize("shape", [(3, 20), (2, 5, 7), (2, 20, 3, 4), (0, 4, 2, 2)])
def test_batch_normalization(shape):
    g = Floats()
    channels = shape[1]
    parameters = [g.w(channels), g.x(channels), g.w(channels), g.number(g.rng.uniform(0.5, 2, channels))]
    g.verify(g.op("BatchNormalization", g.x(*shape), *parameters, epsilon=0.01))


def test_a_float_network_stays_channels_last(capfd):
    g = Floats()
    y = g.op(
        "MaxPool", g.op("Conv", g.x(1, 3, 20, 20), g.w(32, 3, 3, 3)), kernel_shape=[2, 2], strides=[2, 2]
    )
    for _ in range(2):
        inner = g.op("Relu", g.op("BatchNormalization", y, g.w(32), g.w(32), g.w(32), np.ones(32)))
        y = g.op("Relu", g.op("Add", g.op("Conv", inner, g.w(32, 32, 3, 3, scale=0.1), pads=[1] * 4), y))
    y = g.op("GlobalAveragePool", y)
    g.verify(y)
    assert [line for line in g.kernels(capfd, y, reproducible=True) if "gemm" in line] == ["gemm_float"] * 3


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"])
@pytest.mark.parametrize(
    ("shape", "axis", "gain"),
    [
        *(((2, 5, 70), -1, (70,)), ((33,), 0, (33,)), ((2, 5, 6), 1, (5, 6)), ((2, 5, 6), 0, (2, 5, 6))),
        *(
            ((2, 5, 6), -1, (2, 1, 6)),
            ((2, 5, 6), 1, (6,)),
            ((2, 5, 6), 2, (1, 1, 6)),
            ((2, 6, 6), 2, (6, 1)),
        ),
        *((TEN_AXES, -1, (20,)), ((0, 8), 1, (8,))),
    ],
)
def test_norms(op, shape, axis, gain):
    g = Floats(opset=23)
    parameters = [g.w(*gain), g.x(*gain)][: 1 + (op == "LayerNormalization")]
    x, update = g.x(*shape), g.x(*shape[1:], declared="unknown")
    total = g.op("Add", update, x)
    outputs = [g.op(op, y, *parameters, axis=axis, epsilon=0.01) for y in (x, total)]
    fused = g.verify(*outputs, total)[1]
    apart = g.op(op, g.foreign(total), *parameters, axis=axis, epsilon=0.01)
    np.testing.assert_array_equal(g.session(apart, reproducible=True).run(None, g.feeds)[0], fused)


def test_a_norm_whose_statistics_are_read_is_left():
    g = Floats()
    x, gain = g.op("MatMul", g.x(3, 8), g.w(8, 8)), g.w(8)
    y, mean, _ = g.node("LayerNormalization", [x.name, gain.name], 3)
    y, mean = Real(y, layer_norm(x.exact, gain.exact)), Real(mean, x.exact.mean(1, keepdims=True))
    g.verify(y, reproducible=False)
    g.verify(y, mean, left={"LayerNormalization"}, reproducible=False)


@pytest.mark.parametrize("centres", [True, False])
@pytest.mark.parametrize("skip", [(2, 5, 40), (1, 5, 40), (5, 40)])
@pytest.mark.parametrize("biased", [True, False])
def test_skip_norms(centres, skip, biased, capfd):
    g = Floats()
    x, residual, gain, beta, bias = g.x(2, 5, 40), g.x(*skip), g.w(40), g.w(40), g.w(40)
    inputs = [value.name for value in [x, residual, gain] + [beta] * centres + [bias] * biased]
    op = "SkipLayerNormalization" if centres else "SkipSimplifiedLayerNormalization"
    y, _, _, total = g.node(op, inputs, 4, domain=MICROSOFT, epsilon=1e-5)
    total = Real(total, x.exact + residual.exact + bias.exact * biased)
    y = Real(
        y, layer_norm(total.exact, gain.exact, beta.exact) if centres else rms_norm(total.exact, gain.exact)
    )
    g.verify(y)
    g.verify(y, total)
    assert g.kernels(capfd, y, total, reproducible=True) == ["layer_norm" if centres else "rms_norm"]


@pytest.mark.parametrize("seed", range(24))
def test_a_written_norm_is_one_command(seed, capfd):
    g = Floats(seed, opset=(13, 21)[seed % 2])
    centres, total = seed % 4 < 2, g.op("Add", g.x(2, 5, 40), g.x(2, 5, 40))
    y = g.written_norm(total, centres, g.pick(None, g.w(40)), g.pick(None, g.w(40)), g.pick(-1, 2))
    g.verify(y, total)
    assert g.kernels(capfd, y, total, reproducible=True) == ["layer_norm" if centres else "rms_norm"]


@pytest.mark.parametrize("seed", range(6))
def test_what_only_looks_like_a_norm(seed):
    g = Floats(seed)
    g.verify(g.written_norm(g.x(4, 4, 4), gain=g.w(4), axis=1), error=1e-5)
    g.verify(g.written_norm(g.x(2, 3, 8), gain=g.w(3, 1), beta=g.x(2, 1, 8)))
    # ONNX Runtime fuses this into a node that then refuses it.
    g.verify(g.written_norm(g.x(3, 1, declared="unknown"), False, g.w(5), g.w(5)), theirs=False)


@pytest.mark.parametrize(
    "op", ["Sigmoid", "Tanh", "Erf", "Exp", "Log", "Sin", "Cos", "Gelu", "FastGelu", "QuickGelu"]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 1000), TEN_AXES])
def test_functions(op, shape):
    g = Floats()
    values = g.normal(*shape, scale=3)
    g.verify(
        g.op(op, g.x(values=abs(values) if op == "Log" else values)),
        error=5e-7,
        theirs=(op != "FastGelu" or shape != ()) and 1e-5,
    )


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("op", ["BiasGelu", "FastGelu"])
def test_gelu_with_a_bias(op, fused, capfd):
    g = Floats()
    y = g.op(op, g.op("MatMul", g.x(5, 9), g.w(9, 33)) if fused else g.x(5, 33), g.w(33))
    g.verify(y, g.op("Gelu", g.x(9), approximate="tanh"), g.op("QuickGelu", g.x(9), alpha=1.0))
    assert not fused or g.kernels(capfd, y)[-1:] == ["gemm_float"]


@pytest.mark.parametrize("function", ["silu", "gelu", "gelu_tanh"])
@pytest.mark.parametrize("seed", range(10))
def test_a_written_function_is_one_command(function, seed, capfd):
    g = Floats(seed, opset=17)
    y = g.written(function, g.x(3, 50))
    g.verify(y)
    assert g.kernels(capfd, y, reproducible=True) == [function]
    y = g.either("Mul", y, g.x(3, 50))
    g.verify(y)
    assert g.kernels(capfd, y, reproducible=True) == ["gated"]


@pytest.mark.parametrize(
    ("gate", "up"), [((3, 1), (3, 20)), ((2, 3, 20), (20,)), ((), (4,)), (TEN_AXES, (3, 1))]
)
def test_a_gate_broadcasts(gate, up):
    g = Floats()
    g.verify(g.op("Mul", g.written("silu", g.x(*gate)), g.x(*up)))


@pytest.mark.parametrize(
    ("divisor", "one", "half"), [(1.4142, 1, 0.5), (2**0.5, 2, 0.5), (2**0.5, 1, 0.4), (2**0.5, 1, [[[0.5]]])]
)
def test_what_only_looks_like_a_gelu(divisor, one, half):
    g = Floats(opset=17)
    x = g.x(3, 50)
    g.verify(
        g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, divisor)), one)), half),
        error=3e-7,
        theirs=1e-5,
    )


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 70), -1), ((2, 5, 20), 1), ((4, 3), 0), ((0, 3), 1), (TEN_AXES, 3)]
)
def test_softmax(opset, shape, axis):
    g = Floats(opset=opset)
    x = g.x(*shape)
    y = g.op("Softmax", x, axis=axis)
    if opset < 13:
        y.exact = softmax(x.exact.reshape(-1, np.prod(shape[axis:]))).reshape(shape)
    g.verify(y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda g, x: g.node("MatMul", [x, g.w(5, 3).name]), "4 columns, but the second 5 rows"),
        (lambda g, x: g.node("Softmax", [x], axis=3), "has no axis 3"),
        (lambda g, x: g.node("LayerNormalization", [x, g.w(5).name]), "do not broadcast"),
        (lambda g, x: g.node("Conv", [x, g.w(4, 3, 1).name, g.w(5).name]), "one element for each channel"),
        (lambda g, x: g.node("BatchNormalization", [x, *[g.w(4).name] * 4]), "each of 3 channels"),
    ],
)
def test_shapes_that_do_not_fit(make, message):
    g = Floats()
    session = g.session(make(g, g.x(2, 3, 4, declared="unknown").name), reproducible=True)
    with pytest.raises(Exception, match=message):
        session.run(None, g.feeds)
