"""What random models do not reach in the operators that multiply by weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tflite_graph import Graph
from tflite_judge import check, expected, random_runs

import lanewise
from lanewise.tflite import import_model


def dense_layer(g, x, y, weights, scale, bias=None, dtype="INT32"):
    inputs = [x, g.constant(weights, scale)]
    if bias is not None:
        inputs.append(g.constant(bias, np.float32(g.quant(x)[0]) * np.float32(scale), dtype))
    g.add("FULLY_CONNECTED", inputs, y, keepNumDims=False)
    return g.file([x], [y])


def test_scales_are_multiplied_as_doubles():
    """The biases lie around sums that round apart if the scales' product is a float."""
    g, scales = Graph(), np.float32([0.0123457, 0.00765431, 500.0])
    exact, rounded = np.float64(scales[0]) * scales[1], np.float64(scales[0] * scales[1])
    ties = (np.arange(100, 127) + 0.5) * np.float64(scales[2]) / exact
    bias = (ties[:, None] + np.arange(-8, 8)).astype(np.int32).ravel()
    x, y = g.fixed([1, 1], scales[0]), g.fixed([1, bias.size], scales[2])
    model = dense_layer(g, x, y, np.zeros((bias.size, 1)), scales[1], bias)
    zeros = np.zeros((1, 1), np.int8)
    found = check(model, [[zeros]]).run(zeros)[0]
    other = lanewise.gemm(
        zeros,
        np.zeros((1, bias.size), np.int8),
        bias,
        input_quant=lanewise.Quant(1),
        output_quant=lanewise.Quant(1),
        multipliers=lanewise.multipliers(rounded / scales[2]),
    )
    assert (found != other).any()


@pytest.mark.parametrize("dtype", [None, "INT32", "INT64"])
def test_fully_connected_on_asymmetric_int16(dtype):
    g = Graph()
    x, y = g.fixed([3, 40], 0.001, -9000, "INT16"), g.fixed([3, 9], 0.01, 700, "INT16")
    bias = g.rng.integers(-99999, 99999, 9) if dtype else None
    check(dense_layer(g, x, y, g.rng.integers(-128, 128, (9, 40)), 0.01, bias, dtype))


def test_convolutions_ignore_the_zero_points_of_int16():
    g = Graph()
    x, y = g.fixed([1, 5, 5, 3], 0.001, 500, "INT16"), g.fixed([1, 5, 5, 4], 0.004, -300, "INT16")
    weights = g.constant(g.rng.integers(-128, 128, (4, 3, 3, 3)), 0.01)
    g.add("CONV_2D", [x, weights], y, strideH=1, strideW=1, fusedActivationFunction=3)
    check(g.file([x], [y]))


def test_sums_past_32_bits():
    g = Graph()
    x, y = g.fixed([2, 3000], 0.001, dtype="INT16"), g.fixed([2, 5], 5.0, dtype="INT16")
    model = dense_layer(g, x, y, g.rng.integers(100, 128, (5, 3000)), 0.01, [2**33] * 5, "INT64")
    check(model, [[g.rng.integers(20000, 32767, (2, 3000), np.int16) * np.int16([[1], [-1]])]])


def test_a_bias_that_is_an_input():
    g = Graph()
    x, y, bias = g.fixed([2, 8], 0.5), g.fixed([2, 3], 0.7, 5), g.fixed([3], 0.005, dtype="INT32")
    g.add(
        "FULLY_CONNECTED",
        [x, g.constant(g.rng.integers(-128, 128, (3, 8)), 0.01), bias],
        y,
        keepNumDims=False,
    )
    runs = [
        [g.rng.integers(-128, 128, (2, 8), np.int8), g.rng.integers(-9999, 9999, 3, np.int32)]
        for _ in range(3)
    ]
    check(g.file([x, bias], [y]), runs, pack=True)


def upsampling(batch, is_open=False):
    g = Graph()
    x = g.open([-1, 3, 4, 2], 0.1) if is_open else g.fixed([batch, 3, 4, 2], 0.1)
    y, shape = g.fixed([batch, 6, 8, 5], 0.3), g.fixed([4], dtype="INT32")
    whole = g.add("SHAPE", [x], g.like(shape))
    first = g.add(
        "STRIDED_SLICE", [whole, *map(g.integers, ([0], [1], [1]))], g.like(shape, [1]), beginMask=0
    )
    g.add("CONCATENATION", [first, g.integers([6, 8, 5])], shape, axis=0)
    weights = g.constant(g.rng.integers(-128, 128, (5, 3, 3, 2)), 0.01)
    g.add("TRANSPOSE_CONV", [shape, weights, x], y, strideH=2, strideW=2)
    return g.file([x], [y])


def test_transposed_convolution_with_an_open_batch():
    runs = random_runs(upsampling(3), 1)
    program = lanewise.Program(import_model(upsampling(1, is_open=True)))
    assert_array_equal(program.run(*runs[0])[0], expected(upsampling(3), runs)[0][0])


def test_a_bias_that_tflite_micro_misreads_is_refused():
    g = Graph()
    x, y = (g.fixed([1, 2, 2, 2], 0.01, dtype="INT16") for _ in range(2))
    inputs = [x, g.constant(np.ones((1, 1, 1, 2)), 0.01), g.constant([1, 2], 0.0001, "INT32")]
    g.add("DEPTHWISE_CONV_2D", inputs, y, strideH=1, strideW=1, depthMultiplier=1)
    with pytest.raises(lanewise.Error, match="DEPTHWISE_CONV_2D with a bias of int32"):
        import_model(g.file([x], [y]))


@pytest.mark.parametrize(
    ("scale", "bias", "complaint"),
    [(1.0, 2**47, "overflows"), (1e-4, 2**40, "overflows"), (1e-7, 0, "limit")],
)
def test_what_overflows_in_tflite_micro_is_refused(scale, bias, complaint):
    g = Graph()
    x, y = g.fixed([1, 2], 0.01, dtype="INT16"), g.fixed([1, 1], scale, dtype="INT16")
    with pytest.raises(lanewise.Error, match=complaint):
        import_model(dense_layer(g, x, y, [[1, 1]], 0.01, [bias], "INT64"))


def test_int4_weights_of_the_wrong_length_are_refused():
    g = Graph()
    x, y = g.fixed([1, 5], 0.1), g.fixed([1, 3], 0.1)
    g.add(
        "FULLY_CONNECTED", [x, g.tensor([3, 5], 0.1, 0, np.zeros(7, np.uint8), "INT4")], y, keepNumDims=False
    )
    with pytest.raises(lanewise.Error, match="has 7 bytes of values, but holds 15 of int4"):
        import_model(g.file([x], [y]))


@pytest.mark.parametrize(
    ("name", "dtype", "weights_shape", "options"),
    [
        *(("FULLY_CONNECTED", dtype, [4, 6], {"keepNumDims": True}) for dtype in ("int8", "int16")),
        *(("CONV_2D", dtype, [4, 3, 3, 3], {}) for dtype in ("int8", "int16")),
        ("DEPTHWISE_CONV_2D", "int8", [1, 3, 3, 12], {"depthMultiplier": 2}),
        ("TRANSPOSE_CONV", "int8", [4, 3, 3, 6], {}),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_bias_at_the_end_of_its_range_wraps(name, dtype, weights_shape, options, packed):
    g, axis = Graph(), 3 * ("DEPTHWISE" in name)
    count, zero = weights_shape[axis], 9 * (dtype == "int8")
    x, y = g.fixed([1, 5, 5, 6], 0.05, zero, dtype), g.fixed([1, 5, 5, count], 0.1, zero, dtype)
    scales, biases = np.resize([0.002, 3e-8, 5e-8], count), np.resize([77, 2**31 - 1, -(2**31)], count)
    weights = g.constant(g.rng.integers(-127, 128, weights_shape), scales, axis=axis)
    inputs = [g.integers(g.shape(y)), weights, x] if "TRANSPOSE" in name else [x, weights]
    strides = {"strideH": 1, "strideW": 1} if "CONV" in name else {}
    g.add(name, [*inputs, g.constant(biases, scales * 0.05, "INT32")], y, **options, **strides)
    model = g.file([x], [y])
    (found,) = check(model, pack=packed).run(*random_runs(model, 1)[0])
    assert found[..., 1].min() < 0 < found[..., 1].max()


def test_an_output_whose_stored_shape_would_change_the_sums_is_refused():
    g = Graph()
    model = dense_layer(g, g.fixed([3, 4], 0.1), g.fixed([6], 0.1), np.ones((2, 4)), 0.1)
    with pytest.raises(lanewise.Error, match=r"gives the shape \[3, 2\], but the file has \[6\]"):
        import_model(model)


@pytest.mark.parametrize(("count", "depth"), [(1, 256), (1, 7105), (2, 271), (3, 1000), (4, 4000), (5, 300)])
def test_one_row_times_a_few_columns(count, depth):
    g = Graph(depth)
    x, y = g.fixed([1, depth], 0.05, 11), g.fixed([1, count], 0.02 * depth**0.5, -3)
    weights, bias = g.rng.integers(-128, 128, (count, depth)), g.rng.integers(-9999, 9999, count)
    check(dense_layer(g, x, y, weights, 0.004, bias), 20)
