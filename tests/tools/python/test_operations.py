"""The commands between layers against ONNX Runtime itself, bit for bit unless a test says otherwise."""

import platform

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

import lanewise
from lanewise import Quant

each_dtype = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def onnx_runtime(op_type, x, *constants, outputs=1, **attributes):
    names = [f"constant{i}" for i in range(len(constants))]
    results = [f"y{i}" for i in range(outputs)]
    domain = "com.microsoft" if op_type.startswith("QLinear") else ""
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x", *names], results, domain=domain, **attributes)],
        op_type,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [ValueInfoProto(name=name) for name in results],
        [
            numpy_helper.from_array(np.asarray(value), name)
            for name, value in zip(names, constants, strict=True)
        ],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    found = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})
    return found[0] if outputs == 1 else found


def random_bytes(rng, shape, dtype):
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def random_pair(rng, dtype):
    """Round numbers as scales put many results near a tie."""
    scale = rng.choice([0.02, 0.05, 0.1, 0.125]) if rng.random() < 0.5 else rng.uniform(0.02, 0.1)
    return np.float32(scale), dtype(np.iinfo(dtype).min + rng.integers(60, 200))


def assert_same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


@each_dtype
@pytest.mark.parametrize(
    ("op_type", "function"), [("QLinearAdd", lanewise.add), ("QLinearMul", lanewise.multiply)]
)
@pytest.mark.parametrize(
    "shapes",
    [
        ((256, 256), (256, 256)),
        ((9, 7, 130), (130,)),
        ((3, 70, 99), (70, 1)),
        ((70, 1), (3, 70, 99)),
        ((999,), (1,)),
    ],
)
def test_binary(op_type, function, shapes, dtype):
    rng = np.random.default_rng(1)
    for _ in range(12):
        a, b = (random_bytes(rng, shape, dtype) for shape in shapes)
        pa, pb, py = (random_pair(rng, dtype) for _ in range(3))
        wanted = onnx_runtime(op_type, a, *pa, b, *pb, *py)
        if a.shape[-1] == 1:  # ONNX Runtime takes the input that repeats along a row as its second.
            a, b, pa, pb = b, a, pb, pa
        found = function(a, b, a_quant=Quant(*pa), b_quant=Quant(*pb), output_quant=Quant(*py))
        if platform.machine() == "x86_64":
            assert_same(found, wanted)
        else:  # Its kernels for other CPUs take the steps in another order.
            np.testing.assert_allclose(found.astype(int), wanted.astype(int), atol=1)


WINDOWS = [
    ((2, 37, 14, 15), [3, 3], [2, 2], [1, 1, 1, 1]),
    ((1, 64, 12, 12), [2, 2], [2, 2], [0, 0, 0, 0]),
    ((1, 5, 13, 9), [5, 4], [1, 3], [2, 0, 1, 3]),
    ((2, 33, 40), [6], [1], [2, 3]),
    ((1, 16, 5, 6, 7), [2, 3, 2], [1, 2, 2], [0, 1, 1, 1, 1, 0]),
    ((2, 70, 6, 6), [6, 6], [1, 1], [0, 0, 0, 0]),
]


def pooled(function, x, window=None, strides=1, pads=None, **options):
    """On a channels-first array, as ONNX has it."""
    padding = list(zip(pads[: len(window)], pads[len(window) :], strict=True)) if pads else 0
    return np.moveaxis(
        function(np.moveaxis(x, 1, -1), window, stride=strides, padding=padding, **options), -1, 1
    )


@each_dtype
@pytest.mark.parametrize(("shape", "window", "strides", "pads"), WINDOWS)
def test_max_pool(shape, window, strides, pads, dtype):
    x = random_bytes(np.random.default_rng(2), shape, dtype)
    for dilation in (1, 2) if window != list(shape[2:]) else (1,):
        geometry = {
            "kernel_shape": window,
            "strides": strides,
            "pads": pads,
            "dilations": [dilation] * len(window),
        }
        found = pooled(lanewise.max_pool, x, window, strides, pads, dilation=dilation)
        assert_same(found, onnx_runtime("MaxPool", x, **geometry))


@each_dtype
@pytest.mark.parametrize("count_padding", [False, True])
@pytest.mark.parametrize(("shape", "window", "strides", "pads"), WINDOWS)
def test_average_pool(shape, window, strides, pads, count_padding, dtype):
    rng = np.random.default_rng(3)
    geometry = {"kernel_shape": window, "strides": strides, "pads": pads, "count_include_pad": count_padding}
    for trial in range(6):
        x, px = random_bytes(rng, shape, dtype), random_pair(rng, dtype)
        py = px if trial % 2 else random_pair(rng, dtype)
        options = {"input_quant": Quant(*px), "output_quant": Quant(*py), "count_padding": count_padding}
        found = pooled(lanewise.average_pool, x, window, strides, pads, **options)
        assert_same(found, onnx_runtime("QLinearAveragePool", x, *px, *py, **geometry))


@each_dtype
@pytest.mark.parametrize("shape", [(2, 300, 7, 7), (1, 999, 2, 2), (1, 40, 56, 56), (3, 130, 10)])
def test_global_average_pool(shape, dtype):
    rng = np.random.default_rng(4)
    for _ in range(8):
        x, px, py = random_bytes(rng, shape, dtype), random_pair(rng, dtype), random_pair(rng, dtype)
        found = pooled(lanewise.average_pool, x, input_quant=Quant(*px), output_quant=Quant(*py))
        assert_same(found, onnx_runtime("QLinearGlobalAveragePool", x, *px, *py))


@each_dtype
def test_sigmoid_tables_differ_only_at_ties(dtype):
    """ONNX Runtime's sigmoid is another approximation, so very near a tie it may round otherwise."""
    rng = np.random.default_rng(5)
    x, py = np.arange(256, dtype=np.uint8).view(dtype), (np.float32(1 / 256), dtype(np.iinfo(dtype).min))
    for _ in range(100):
        px = random_pair(rng, dtype)
        table = lanewise.activation_table("sigmoid", Quant(*px), Quant(*py), dtype)
        assert_same(lanewise.activate(x, "sigmoid", input_quant=Quant(*px), output_quant=Quant(*py)), table)
        assert_same(lanewise.activate(x[::-1], table), table[::-1])
        steps = 256 / (1 + np.exp(-float(px[0]) * (x.astype(float) - px[1])))
        clear = abs(steps % 1 - 0.5) > 1e-4
        assert_same(table[clear], onnx_runtime("QLinearSigmoid", x, *px, *py)[clear])


@pytest.mark.parametrize(
    ("op_type", "function"),
    [("Sigmoid", "sigmoid"), ("Tanh", "tanh"), ("Gelu", "gelu"), ("HardSwish", "hard_swish")],
)
def test_float_activations_are_close(op_type, function):
    x = np.linspace(-12, 12, 4001, dtype=np.float32)
    np.testing.assert_allclose(lanewise.activate(x, function), onnx_runtime(op_type, x), rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_float_softmax_is_close(axis):
    x = np.random.default_rng(6).normal(0, 3, (5, 21, 100)).astype(np.float32)
    wanted = onnx_runtime("Softmax", x * 2, axis=axis)
    np.testing.assert_allclose(lanewise.softmax(x, axis, beta=2), wanted, rtol=2e-6)


@pytest.mark.parametrize("offset", [0, 0.3, -9, 9])
def test_dynamic_quantize(offset):
    rng = np.random.default_rng(7)
    x = (rng.normal(offset, 1, (12, 1001)) * rng.uniform(1e-3, 50, (12, 1))).astype(np.float32)
    x[3] = 0
    x[4] = np.arange(1001) % 511 - 101  # The zero point is a tie, and so is every other value.
    rows, row_quant = lanewise.dynamic_quantize(x, per_row=True)
    whole, quant = lanewise.dynamic_quantize(x)
    found = [
        (whole, quant.scale, quant.zero_point),
        *zip(rows, row_quant.scale, row_quant.zero_point, strict=True),
    ]
    for part, results in zip([x, *x], found, strict=True):
        for one, wanted in zip(results, onnx_runtime("DynamicQuantizeLinear", part, outputs=3), strict=True):
            np.testing.assert_array_equal(one, wanted)


def test_symmetric_quantization():
    found, quant = lanewise.dynamic_quantize(np.float32([-254, 3, 100]), symmetric=True)
    assert_same(found, np.int8([-127, 2, 50]))
    assert (quant.scale, quant.zero_point) == (2, 0)


def test_concatenation_splitting_and_upsampling_are_views():
    rng = np.random.default_rng(8)
    small, skip = random_bytes(rng, (4, 5, 16), np.uint8), random_bytes(rng, (8, 10, 24), np.uint8)
    joined = np.zeros((8, 10, 28), np.uint8)
    doubled = np.broadcast_to(small[:, None, :, None], (4, 2, 5, 2, 16))
    lanewise.convert(doubled, out=joined.reshape(4, 2, 5, 2, 28)[..., :16])
    lanewise.add(skip[..., :12], skip[..., 12:], out=joined[..., 16:])
    halves = np.minimum(skip[..., :12].astype(int) + skip[..., 12:], 255).astype(np.uint8)
    assert_same(joined, np.concatenate([small.repeat(2, 0).repeat(2, 1), halves], -1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lanewise.activate(x, "relu"), "function is 'relu', but must be one of sigmoid"),
        (lambda x: lanewise.activate(x, np.zeros(9, np.uint8)), r"table.sizes give 9 elements"),
        (lambda x: lanewise.max_pool(x, 0), "window is 0, but must be from 1"),
        (lambda x: lanewise.max_pool(x, [2, 2]), "window has 2 entries"),
        (lambda x: lanewise.max_pool(x[0]), "input has rank 2"),
        (lambda x: lanewise.softmax(x, 3, input_quant=Quant(1)), "axis is 3, but the rank is 3"),
        (lambda x: lanewise.softmax(x, beta=0, input_quant=Quant(1)), "beta is 0"),
        (lambda x: lanewise.add(x, x.astype(np.float32)), "b.dtype is fp32"),
        (lambda x: lanewise.dynamic_quantize(x), "input.dtype is uint8, but must be fp32"),
        (lambda x: lanewise.dynamic_quantize(x, np.uint8, symmetric=True), "a symmetric one must be int8"),
        (lambda x: lanewise.activation_table("tanh", Quant(1), Quant(1), np.int16), "must be int8 or uint8"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError, lanewise.Error), match=message):
        call(np.zeros((2, 3, 4), np.uint8))
