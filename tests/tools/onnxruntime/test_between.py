"""What lies between layers: tables, moves, padding, resizing, means and softmax."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import FORMS, Graph, exact, lanewise_session, like, operators_left, plan_of, unfused
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

DTYPES = [np.uint8, np.int8]


def floats(g, values):
    return g.constant(np.asarray(values, np.float32))


def between_layers(g, shape):
    """A value that lies channels-last."""
    return g.conv(g.input(shape), shape[1], shape[1], (1,) * (len(shape) - 2))


def check_as_written(g, y, steps=0, share=0.02):
    """Against the graph in floats."""
    model = g.model(y)
    ours = lanewise_session(model, threads=2)
    assert operators_left(ours) == set()
    (found,), (wanted,) = ours.run(None, g.feeds), unfused(model).run(None, g.feeds)
    assert found.shape == wanted.shape
    assert np.abs(found.astype(int) - wanted).max(initial=0) <= steps
    assert np.sum(found != wanted) <= share * found.size + 1


def by_channel(g, shape=(70, 1, 1)):
    return floats(g, g.rng.uniform(0.2, 1.5, shape))


EXACT = {
    "requantize": lambda g, x: x,
    "divide": lambda g, x: g.node("Div", [x, floats(g, 6)]),
    "divide by it": lambda g, x: g.node("Div", [floats(g, [[[[[2]]]]]), x]),
    "subtract": lambda g, x: g.node("Sub", [floats(g, [1]), x]),
    "square": lambda g, x: g.node("Mul", [x, x]),
    "power": lambda g, x: g.node("Pow", [x, floats(g, 2)]),
    "root": lambda g, x: g.node("Neg", [g.node("Sqrt", [g.node("Abs", [x])])]),
    "bounds": lambda g, x: g.node("Min", [g.node("Max", [x, floats(g, -1)]), floats(g, 2)]),
    "hard sigmoid": lambda g, x: g.node("HardSigmoid", [x], alpha=0.3),
    "hard swish": lambda g, x: g.node("Mul", [x, g.node("HardSigmoid", [x], alpha=1 / 6)]),
    "one slope": lambda g, x: g.node("PRelu", [x, floats(g, [0.25])]),
    "slopes": lambda g, x: g.node("PRelu", [x, by_channel(g)]),
    "quantized slopes": lambda g, x: g.node("PRelu", [x, g.dequantize(g.weights((70, 1, 1), 0))]),
    "normalize": lambda g, x: g.node(
        "Div", [g.node("Sub", [x, by_channel(g)]), by_channel(g, (1, 70, 1, 1))]
    ),
    "last axis": lambda g, x: g.node("Sub", [x, by_channel(g, 9)]),
    "difference": lambda g, x: g.node("Sub", [x, g.dequantize(g.input((70, 1, 9)))]),
    "quotient": lambda g, x: g.node("Div", [g.dequantize(g.input((3, 1, 1, 1, 1))), x]),
}
NEAR = {
    op: lambda g, x, op=op: g.node(op, [x]) for op in ("Elu", "Erf", "Exp", "Log", "Softplus", "Reciprocal")
} | {"batch norm": lambda g, x: g.node("BatchNormalization", [x, *(by_channel(g, 70) for _ in range(4))])}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXACT | NEAR)
def test_float_arithmetic_is_a_table(name, dtype):
    g = Graph(0, "qdq", dtype)
    x = g.dequantize(g.input((2, 70, 31, 9)))
    check_as_written(g, g.quantize((EXACT | NEAR)[name](g, x), g.quantization()), int(name in NEAR))


def test_slopes_between_layers():
    g = Graph(0, "qdq")
    x = g.dequantize(between_layers(g, (2, 70, 20, 21)))
    g.check(g.conv(g.quantize(g.node("PRelu", [x, by_channel(g)]), g.quantization(scale=0.3)), 70, 8))


def test_a_float_that_others_read_is_left():
    g = Graph(0, "qdq")
    real = g.node("HardSigmoid", [g.dequantize(g.input((4, 5)))])
    model = g.model(g.quantize(real, g.quantization()), real)
    assert "HardSigmoid" in operators_left(lanewise_session(model))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(1, 8, 6, 6), (1, 1, 1, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_a_chain_is_one_table_in_the_layer(form, shape, seed, capfd):
    g = Graph(seed, form)
    x = between_layers(g, shape)
    three = g.fixed([200], 0.015, 0, dtype=np.uint8)
    gate = g.apply("LeakyRelu", [g.apply("Add", list(g.rng.permutation([x, three])))], alpha=0.1)
    y = g.apply("Add", [g.apply("Mul", [x, gate], scale=0.3), x], scale=0.3)
    g.check(y)
    commands = 2 if shape[-1] == 1 else 1  # A schedule leaves a table of so few results apart.
    assert sum("convert" not in line for line in plan_of(g, y, capfd)[:-1]) == commands


MOVES = [
    ("Reshape", [[0, -1]], {}),
    ("Reshape", [[2, 12, 35]], {}),
    ("Reshape", [[2, 3, 4, 5, 7]], {}),
    ("Reshape", [[1, 7, 20, 6]], {}),
    ("Reshape", [[2, 1, 2, 1, 2, 3, 1, 5, 1, 7]], {}),
    ("Flatten", [], {}),
    ("Flatten", [], {"axis": -1}),
    ("Flatten", [], {"axis": 4}),
    ("Unsqueeze", [[-1, 1]], {}),
    ("Transpose", [], {}),
    ("Transpose", [], {"perm": [0, 2, 3, 1]}),
    ("Transpose", [], {"perm": [0, 3, 1, 2]}),
    ("Slice", [[4], [100], [1]], {}),
    ("Slice", [[1, 0], [2**63 - 1, -1], [2, -1], [2, 3]], {}),
    ("Slice", [[-1, 9], [-(2**63), 2], [3, 1], [-1, -2]], {}),
    ("Slice", [[3], [2], [2]], {}),
    ("DepthToSpace", [], {"blocksize": 2}),
    ("DepthToSpace", [], {"blocksize": 2, "mode": "CRD"}),
    ("Pad", [[0, 0, 1, 2, 0, 0, 3, 4]], {}),
    ("Pad", [[0, 3, 0, -2, 1, 1, -1, 0]], {}),
    ("Pad", [[0, 0, 1, 2, 0, 0, 3, 4]], {"mode": "reflect"}),
    ("Pad", [[0, 1, -1, 2, 0, 0, 3, -4]], {"mode": "edge"}),
    ("Resize", [None, np.float32([1, 1, 2, 2])], {}),
    ("Resize", [None, np.float32([1, 2, 0.7, 1.3])], {"nearest_mode": "ceil"}),
    *(
        (
            "Resize",
            [None, None, [2, 12, 13, size]],
            {"coordinate_transformation_mode": grid, "nearest_mode": to},
        )
        for grid in ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
        for to, size in (("floor", 1), ("round_prefer_floor", 14), ("round_prefer_ceil", 14))
    ),
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("place", ["alone", "after a layer", "between layers"])
@pytest.mark.parametrize(("op", "lists", "attributes"), MOVES)
def test_moves(op, lists, attributes, place, form):
    g = Graph(0, form)
    x = g.input((2, 12, 5, 7)) if place == "alone" else between_layers(g, (2, 12, 5, 7))
    y = g.move(op, x, *lists, **attributes)
    if place == "between layers":
        shape = g.run(y).shape
        if 2 < len(shape) < 6 and all(shape):
            y = g.conv(y, shape[1], 4, (1,) * (len(shape) - 2))
        else:
            y = g.apply("LeakyRelu", [y], alpha=0.5)
    g.check(y)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("op", "lists", "attributes"), MOVES)
def test_moves_that_change_the_pair(op, lists, attributes, dtype):
    g = Graph(0, "qdq", dtype)
    check_as_written(g, g.move(op, g.input((2, 12, 5, 7)), *lists, y=g.quantization(), **attributes))


@pytest.mark.parametrize(
    ("op", "lists", "attributes"),
    [
        ("Reshape", [[5, -1]], {}),
        ("Squeeze", [[1]], {}),
        ("Transpose", [], {"perm": [0, 2, 1]}),
        ("Slice", [[0], [1], [2]], {}),
        ("Pad", [[1, 1]], {}),
        ("Resize", [None, np.float32([1, 1, 2])], {}),
        ("DepthToSpace", [], {"blocksize": 2}),
    ],
)
def test_a_move_that_does_not_suit_the_input_is_named(op, lists, attributes):
    g = Graph()
    y = g.move(op, g.input((2, 3), "unknown"), *lists, **attributes)
    with pytest.raises(InvalidArgument, match=rf"{op}\d+: its axes or sizes do not suit an input of 2 axes"):
        g.run(y)


@pytest.mark.parametrize("form", FORMS)
def test_splits_and_concatenations_copy_nothing(form, capfd):
    g = Graph(0, form)
    x = g.quantize(g.feed(np.float32(g.rng.normal(size=(2, 32, 6, 6)))), g.quantization())
    halves = g.split(g.conv(x, 32, 32, (1, 1)), [16, 16], axis=1)
    joined = g.apply("Concat", [g.conv(half, 16, 16, pads=[1] * 4) for half in halves], scale=0.5, axis=1)
    y = g.dequantize(g.conv(g.move("Slice", joined, [8], [24], [1]), 16, 8))
    g.check(y)
    assert [bool("Conv" in line) for line in plan_of(g, y, capfd)[:-1]] == [False, *[True] * 4, False]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("grid", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("sizes", [(2, 20, 37, 50), (2, 20, 3, 1), (2, 20, 9, 11)])
@pytest.mark.parametrize("pooled", [False, True])
def test_linear_resizing(sizes, grid, dtype, pooled):
    g = Graph(0, "qdq", dtype)
    x = g.input((2, 20, 9, 11))
    x = g.apply("MaxPool", [x], kernel_shape=[1, 1]) if pooled else x
    attributes = {"mode": "linear", "coordinate_transformation_mode": grid}
    check_as_written(g, g.move("Resize", x, None, None, sizes, y=g.quantization(), **attributes), 1)


@pytest.mark.parametrize("form", FORMS)
def test_sizes_that_arrive_with_a_run(form):
    g = Graph(0, form)
    x, sizes = between_layers(g, (1, 8, 5, 6)), g.feed(np.int64([1, 8, 10, 12]))
    resized = g.node("Resize", [g.dequantize(x) if g.qdq else x.name, "", "", sizes])
    model = g.model(g.quantize(resized, x) if g.qdq else resized)
    ours, theirs = lanewise_session(model), exact(model)
    assert operators_left(ours) == set()
    for entries in [1, 8, 10, 12], [1, 8, 3, 40], [1, 8, 10, 12], [1, 8, 10, 13]:
        feeds = g.feeds | {sizes: np.int64(entries)}
        np.testing.assert_array_equal(ours.run(None, feeds)[0], theirs.run(None, feeds)[0], strict=True)
    with pytest.raises(InvalidArgument, match="do not suit"):
        ours.run(None, g.feeds | {sizes: np.int64([1, 8, -1, 2])})


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("op", ["Add", "Mul"])
def test_no_layer_or_sum_changes_the_layout_itself(op, constant, capfd):
    g = Graph()
    shape = (2, 16, 9, 9)
    other = g.fixed(g.integers(shape, np.uint8), 0.05, 100, dtype=np.uint8) if constant else g.input(shape)
    y = g.apply(op, [between_layers(g, shape), other], scale=0.4)
    g.check(y)
    plan = plan_of(g, y, capfd)
    assert sum(line.startswith("a change of layout") for line in plan) == 3
    assert not any("with a change of layout" in line for line in plan)


@pytest.mark.parametrize("shape", [(0, 4, 3, 3), (2, 4, 0, 3), (1, 1, 1, 1), (2, 1, 1, 2, 1, 3, 1, 2, 1, 2)])
@pytest.mark.parametrize(
    "make",
    [
        lambda g, x, rank: g.move("Transpose", x),
        lambda g, x, rank: g.move("Flatten", x),
        lambda g, x, rank: g.move("Squeeze", x),
        lambda g, x, rank: g.move("Slice", x, [-1], [-99], [2], [-1]),
        lambda g, x, rank: g.move("Pad", x, [1] * 2 * rank),
        lambda g, x, rank: g.move("Resize", x, None, np.float32([1] * (rank - 1) + [2])),
        lambda g, x, rank: g.move("ReduceMean", x, [rank - 1]),
        lambda g, x, rank: g.apply("Softmax", [x], y=like(1 / 256), axis=1),
        lambda g, x, rank: g.apply("Sub", [x, g.input((1,), "unknown")]),
        lambda g, x, rank: g.apply("Concat", [g.move("Unsqueeze", x, [0])] * 2, y=x, axis=0),
    ],
)
def test_empty_tiny_and_many_axes(make, shape):
    g = Graph(0, "qdq")
    y = make(g, g.input(shape, "unknown"), len(shape))
    check_as_written(g, y, 1, share=1)


@pytest.mark.parametrize("declared", [None, "unknown"])
@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("axes", [[2, 3], [-1, -2], [1, 2], [-1], [2], [0], [1], [0, 1, 2, 3]])
def test_means(axes, keepdims, declared):
    g = Graph(0, "qdq")
    x = g.input((2, 24, 5, 7), declared)
    check_as_written(g, g.move("ReduceMean", x, axes, y=g.quantization(scale=0.02), keepdims=keepdims), 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(
    ("shape", "axis"), [((37, 10), -1), ((3, 3000), 1), ((2, 16, 4, 300), 1), ((2, 5, 6), 0), ((7,), 0)]
)
def test_softmax(shape, axis, opset, dtype):
    g = Graph(0, "qdq", dtype, opset)
    x = replace(g.input(shape), scale=np.float32(0.3))
    y = g.apply("Softmax", [x], y=like(1 / 256, np.iinfo(dtype).min, dtype=dtype), axis=axis)
    check_as_written(g, y, 1)
    if dtype == np.uint8:  # In int8, ONNX Runtime wraps a result of 1 around to 0.
        g.check(y)


def test_softmax_where_onnx_runtime_overflows():
    g = Graph(0, "qdq")
    y = g.apply("Softmax", [g.input((5, 1))], y=like(1 / 200))
    np.testing.assert_array_equal(g.run(y), np.full((5, 1), 200))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("groups", "weights", "attributes"),
    [
        (12, (12, 1, 4, 4), {"strides": [2, 2], "pads": [1] * 4}),
        (3, (12, 2, 3, 2), {"strides": [3, 2], "dilations": [1, 2], "output_padding": [1, 0]}),
        (2, (12, 5, 2), {"strides": [2], "pads": [3, 0]}),
    ],
)
def test_grouped_transposed_convolution(groups, weights, attributes, dtype):
    g = Graph(0, "qdq", dtype)
    x, w = g.input((2, 12, 6, 5)[: len(weights)]), g.weights(weights)
    bias = g.bias(x, w, groups * weights[1])
    check_as_written(g, g.layer("ConvTranspose", x, w, 8, bias, group=groups, **attributes), 1)


def dynamic_conv(g, x, channels):
    """As ONNX Runtime's dynamic quantization writes it."""
    stored, scale, zero = g.node("DynamicQuantizeLinear", [x], 3)
    w = g.constant(g.integers((channels, channels, 1, 1), np.uint8))
    sums = g.node("ConvInteger", [stored, w, zero, g.constant(np.uint8(128))])
    unit = g.node("Mul", [scale, floats(g, g.rng.uniform(0.002, 0.004))])
    return g.node(
        "Add", [g.node("Mul", [g.node("Cast", [sums], to=1), unit]), by_channel(g, (channels, 1, 1))]
    )


@pytest.mark.parametrize("seed", range(30))
def test_floats_between_dynamic_convolutions(seed):
    g = Graph(seed)
    channels = g.pick(1, 5, 70)
    x = g.feed(np.float32(g.rng.normal(size=(g.pick(1, 2), channels, g.pick(1, 9, 40), 11))))
    values = [dynamic_conv(g, x, channels)]
    for _ in range(g.pick(3, 30)):
        x, constant = (
            g.pick(*values[-2:]),
            g.pick(floats(g, 1.5), floats(g, [-0.7]), by_channel(g, (channels, 1, 1))),
        )
        op = g.pick(
            "Conv", "Add", "Sub", "Mul", "Div", "PRelu", "Clip", "Relu", "LeakyRelu", "HardSigmoid", "Neg"
        )
        if op == "Conv":
            values.append(dynamic_conv(g, x, channels))
        elif op in ("Add", "Sub"):
            values.append(g.node(op, list(g.rng.permutation([x, g.pick(constant, g.pick(*values))]))))
        elif op in ("Mul", "Div", "PRelu"):
            values.append(g.node(op, [x, constant]))
        else:
            values.append(g.node(op, [x, floats(g, -1), floats(g, 2)] if op == "Clip" else [x]))
    model = g.model(dynamic_conv(g, values[-1], channels), *(v for v in values if g.rng.random() < 0.1))
    ours = lanewise_session(model, threads=2)
    assert operators_left(ours) == set()
    for found, wanted in zip(ours.run(None, g.feeds), unfused(model).run(None, g.feeds), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
