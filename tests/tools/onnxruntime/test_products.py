"""No integer product saturates. The stage runs this again on an emulated Haswell, where ONNX Runtime's do."""

import itertools
import os

import numpy as np
import onnx
import pytest
from graphs import (
    FORMS,
    MICROSOFT,
    Graph,
    Value,
    alone,
    exact,
    lanewise_session,
    like,
    operators_left,
    options,
    unfused,
)
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper

from lanewise.onnxruntime import session, taken_nodes

SATURATING_CPU = "LANEWISE_TEST_SATURATING_CPU" in os.environ


def large(g, shape, dtype):
    """Any two neighbouring products of such uint8 and int8 values pass int16."""
    return g.rng.integers(np.iinfo(dtype).max - 40, np.iinfo(dtype).max + 1, shape).astype(dtype)


def test_onnx_runtime_alone_saturates_on_the_emulated_cpu():
    g = Graph()
    y = g.node("MatMulInteger", [g.given([[255, 255]]).name, g.fixed([[127], [127]]).name])
    assert alone(g.model(y)).run(None, g.feeds)[0].item() in ([32767] if SATURATING_CPU else [32767, 64770])
    assert g.run(y).item() == 64770


@pytest.mark.parametrize("form", FORMS)
def test_a_pruned_channel(form):
    g = Graph(0, form)
    x, w = g.given([[255, 255]], 1 / 256), g.fixed([[127, 0], [127, 0]], [1 / 128, 0], axis=1)
    assert g.run(g.apply("MatMul", [x, w], y=like(1 / 64))).tolist() == [[127, 0]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Conv"])
@pytest.mark.parametrize(
    ("sx", "sw", "sy", "wanted"),
    [
        (1, [1, -1], 1024, [163, 37]),
        (-1, [1, 1], -1024, [163, 163]),
        (0, [1, 1], 1, [100, 100]),
        (1, [1, -1], 0, [255, 0]),
        (1, [1, np.inf], 1024, [163, 255]),
        (2.0**-10, [2.0**100, 2.0**-30], 2.0**-30, [255, 163]),
        (2.0**64, [2.0**-64, 2.0**64], 1024, [163, 255]),
    ],
)
def test_odd_scales(form, op, sx, sw, sy, wanted):
    g = Graph(0, form)
    ones = (1, 1) * (op == "Conv")
    x, w = (
        g.given(np.full((1, 2, *ones), 255), sx),
        g.fixed(np.full((2, 2, *ones), 127), sw, axis=int(op != "Conv")),
    )
    assert g.run(g.apply(op, [x, w], y=like(sy, 100))).ravel().tolist() == wanted


@pytest.mark.parametrize("weights", ["constant", "unknown"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((1, 2), (2,)),
        ((6,), (6,)),
        ((2, 3, 6), (6,)),
        ((6,), (2, 6, 3)),
        ((2, 1, 1, 2, 1, 1, 1, 3, 6), (6, 5)),
        ((1, 1, 2, 1, 1, 1, 3, 6), (6,)),
        ((3, 6), (2, 1, 1, 1, 1, 1, 1, 2, 6, 5)),
        ((2, 0), (0, 3)),
        ((2, 6), (6, 0)),
    ],
)
def test_products_of_any_ranks(a, b, weights):
    g = Graph()
    x, w = large(g, a, np.uint8), large(g, b, np.int8)
    y = g.node("MatMulInteger", [g.given(x).name, g.given(w, dtype=np.int8, declared=weights).name])
    assert_array_equal(g.run(y), x.astype(np.int32) @ w, strict=True)


@pytest.mark.parametrize("declared", ["constant", "unknown"])
@pytest.mark.parametrize(
    ("a", "b", "rows", "columns"),
    [
        ((4, 6), (6, 4), (), (4,)),
        ((4, 6), (6, 4), (4,), ()),
        ((4, 6), (6, 4), (4, 1), (1, 4)),
        ((2, 4, 6), (2, 6, 3), (2, 4, 1), (2, 1, 3)),
    ],
)
def test_pairs_for_rows_columns_and_matrices(a, b, rows, columns, declared):
    g = Graph()
    x, w = large(g, a, np.uint8), large(g, b, np.int8)
    zx, zw = g.rng.integers(0, 30, rows), g.rng.integers(-20, 20, columns)
    sx, sw = 2.0 ** g.rng.integers(-1, 1, rows), 2.0 ** g.rng.integers(-1, 1, columns)
    arrays = (x, np.uint8), (sx, np.float32), (zx, np.uint8), (w, np.int8), (sw, np.float32), (zw, np.int8)
    names = [g.given(v, dtype=t, declared=declared if v is not x else "unknown").name for v, t in arrays]
    zx, sx = (v[:, None] if len(rows) == 1 else v for v in (zx, sx))
    sums = (x - zx.astype(int)) @ (w - zw.astype(int))
    assert_array_equal(g.run(g.node("MatMulInteger", [names[i] for i in (0, 3, 2, 5)])), sums)
    found = g.run(g.node("QLinearMatMul", names + g.pair(like(1024))))
    assert_array_equal(found, np.rint(sums * sx * sw / 1024))


def test_scales_of_a_float_result_broadcast_as_in_onnx_runtime():
    g = Graph()
    x, w = g.given(large(g, (2, 4, 6), np.uint8)), g.fixed(large(g, (6, 4), np.int8))
    for first, second in ((4,), ()), ((2, 4, 1), (4,)), ((), (1, 4)):
        scales = [g.feed(np.float32(2.0 ** g.rng.integers(-3, 3, shape))[...]) for shape in (first, second)]
        y = g.node(
            "MatMulIntegerToFloat", [x.name, w.name, *scales, "", g.constant(w.zero)], domain=MICROSOFT
        )
        g.check(y)


@pytest.mark.parametrize("alpha", [1, 0.3, -2, 0])
@pytest.mark.parametrize("bias", [(), (1,), (5,), (1, 5), (3, 1), (3, 5)])
def test_qgemm_with_any_factor_and_bias(alpha, bias):
    g = Graph()
    x, w = g.given(large(g, (3, 8), np.uint8), 0.01), g.fixed(large(g, (8, 5), np.int8), 0.1)
    inputs = [*g.triple(x), *g.triple(w), g.constant(np.int32(g.rng.integers(-9000, 9000, bias)))]
    y = g.pair(like(4, 128))
    g.check(*(g.node("QGemm", inputs + end, domain=MICROSOFT, alpha=float(alpha)) for end in ([], y)))


def odd_patterns(g):
    """QDQ products that no command runs, each as a float result."""
    x, w = g.given(large(g, (3, 4), np.uint8), 0.01), g.fixed(large(g, (4, 4), np.int8), 0.01)
    image, filters = (
        g.given(large(g, (1, 4, 2, 2), np.uint8), 0.01),
        g.fixed(large(g, (2, 4, 1, 1), np.int8), 0.01),
    )
    scales, real = [0.01, 0.02, 0.005, 0.01], g.dequantize
    bias = g.fixed([100, 200], 0.01, dtype=np.int32)
    blocks = [w.name, g.constant(np.full((2, 4), 0.01, np.float32))]
    yield g.node("Gemm", [real(x), real(w)], alpha=0.5)
    yield g.node("Gemm", [real(x), real(w), real(g.fixed([9] * 4, 1e-4, dtype=np.int32))], beta=900.0)
    yield g.node("Gemm", [real(x), real(w), real(g.fixed(np.full((3, 4), 9000), 1e-4, dtype=np.int32))])
    yield g.node("MatMul", [real(g.given(g.feeds[x.name], scales[:3], axis=0)), real(w)])
    yield g.node("MatMul", [real(g.given(g.feeds[x.name], scales, axis=1)), real(w)])
    yield g.node("MatMul", [real(x), real(g.fixed(large(g, (4, 4), np.int8), scales, axis=0))])
    yield g.node("MatMul", [real(x), g.node("DequantizeLinear", blocks, axis=0, block_size=2)])
    blocks = [x.name, g.constant(np.float32([[0.01, 0.02]] * 3))]
    yield g.node("MatMul", [g.node("DequantizeLinear", blocks, axis=1, block_size=3), real(w)])
    yield g.node(
        "MatMul", [g.node("DequantizeLinear", [x.name, g.feed(np.array(x.scale), "unknown")]), real(w)]
    )
    yield g.node(
        "MatMul", [real(g.fixed(g.feeds[x.name], -0.01, dtype=np.uint8)), real(g.fixed([[-127]] * 4, 0.01))]
    )
    yield g.node("Conv", [real(image), real(filters), real(bias)])
    yield g.node("Conv", [real(image), real(g.fixed(large(g, (2, 4, 1, 1), np.int8), scales, axis=1))])
    yield g.node("Conv", [real(g.given(g.feeds[image.name], scales, axis=1)), real(filters)])
    deep = (
        g.given(large(g, (1, 4, 2, 1, 2, 1), np.uint8), 0.01),
        g.fixed(large(g, (2, 4, 1, 1, 2, 1), np.int8), 0.005),
    )
    yield g.node("Conv", [real(value) for value in deep])


@pytest.mark.parametrize("quantized", [False, True])
def test_odd_qdq_products_run_in_floats(quantized):
    g = Graph(0, "qdq")
    model = g.model(*(g.quantize(y, like(0.1)) if quantized else y for y in odd_patterns(g)))
    ours, theirs = (made.run(None, g.feeds) for made in (lanewise_session(model), unfused(model)))
    for found, wanted in zip(ours, theirs, strict=True):
        assert_allclose(found, wanted, rtol=1e-5)


def test_nodes_between_a_product_and_its_conversions():
    """ONNX Runtime removes some of these, before or after it offers the nodes."""
    g, outputs = Graph(0, "qdq"), []
    detours = [
        ["Identity"],
        ["Dropout"],
        ["Transpose"],
        ["Transpose"] * 2,
        ["Relu"],
        ["Transpose", "Relu", "Transpose"],
    ]
    for detour, side, axis, quantized in itertools.product(detours, (0, 1), (None, 1), (False, True)):
        x, w = (
            g.given(large(g, (4, 4), np.uint8), 2**-7, declared=None),
            g.fixed(large(g, (4, 4), np.int8), np.full(4 if axis else (), 2**-7), axis=axis),
        )
        operands = [g.dequantize(x), g.dequantize(w)]
        for op in detour:
            operands[side] = g.node(op, [operands[side]], **({"perm": [1, 0]} if op == "Transpose" else {}))
        y = g.node("MatMul", operands)
        outputs.append(g.quantize(y, like(1 / 16)) if quantized else y)
    model = g.model(*outputs)
    ours, theirs = (made.run(None, g.feeds) for made in (lanewise_session(model), unfused(model)))
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("form", FORMS)
def test_scales_of_half_precision(form):
    g = Graph(0, form)
    x, w, y = g.given([[255, 255]], 1 / 256), g.fixed([[127], [127]], 1 / 128), like(1 / 32)
    for value in x, w, y:
        value.scale = np.float16(value.scale)
    assert g.run(g.apply("MatMul", [x, w], y=y)).item() == 63


@pytest.mark.parametrize("weights", ["constant", "unknown"])
@pytest.mark.parametrize("axes", [1, 2, 4, 5])
def test_convolutions_of_any_rank_with_a_zero_point_for_each_channel(axes, weights):
    g = Graph(axes)
    x, w, zeros = (
        large(g, (2, 4, *[3] * axes), np.uint8),
        large(g, (6, 2, *[2] * axes), np.int8),
        np.arange(6),
    )
    window = {
        "group": 2,
        "pads": [1] * axes + [0] * axes,
        "strides": [1] * (axes - 1) + [2],
        "dilations": [2] + [1] * (axes - 1),
    }
    inputs = [
        g.given(x).name,
        g.given(w, dtype=np.int8, declared=weights).name,
        g.constant(np.uint8(3)),
        g.constant(np.int8(zeros)),
    ]
    reals = Graph()
    operands = [reals.feed(np.float32(v)) for v in (x - 3, w - zeros.reshape(6, 1, *[1] * axes))]
    (wanted,) = unfused(reals.model(reals.node("Conv", operands, **window))).run(None, reals.feeds)
    assert_array_equal(g.run(g.node("ConvInteger", inputs, **window)), wanted)
    x, w = (
        Value(inputs[0], np.uint8, np.float32(-1), np.uint8(3)),
        Value(inputs[1], np.int8, np.float32(-1), np.int8(zeros)),
    )
    found = g.run(g.apply("Conv", [x, w], y=like(2.0 ** (axes + 8)), **window))
    assert_array_equal(found, np.rint(wanted / 2 ** (axes + 8)))


@pytest.mark.parametrize("weights", ["constant", "unknown"])
@pytest.mark.parametrize("op", ["MatMul", "Conv"])
@pytest.mark.parametrize("sign", [1, -1])
def test_sums_past_int32_are_exact_until_they_are_stored(op, weights, sign):
    g, terms = Graph(), 70_000
    shape = (terms, 1) if op == "MatMul" else (1, terms, 1)
    x = g.given(np.full((1, terms) if op == "MatMul" else shape, 255), sign)
    w = g.given(np.full(shape, 127), sign, dtype=np.int8, declared=weights)
    assert g.run(g.apply(op, [x, w], y=like(2**24))).item() == round(terms * 255 * 127 / 2**24)
    assert g.run(g.node(f"{op}Integer", [x.name, w.name])).item() == 2**31 - 1


def test_ones_with_an_open_k():
    g = Graph()
    x, w = g.given(np.ones((1, 33026)), declared=[1, "k"]), g.given(np.ones((33026, 1)), declared=["k", 1])
    assert g.run(g.node("MatMulInteger", [x.name, w.name])).item() == 33026


@pytest.mark.parametrize("owner", ["outer", "branch"])
def test_external_weights_of_a_branch(tmp_path, owner):
    g, branches = Graph(), {}
    x = g.given(np.full((1, 64), 255), declared=None)
    for side, value in ("then_branch", 127), ("else_branch", -128):
        g.nodes = []
        y = g.node("MatMulInteger", [x.name, g.fixed(np.full((64, 4), value)).name])
        own = [g.constants.pop()] if owner == "branch" else []
        branches[side] = helper.make_graph(
            g.nodes, side, [], [helper.make_tensor_value_info(y, TensorProto.INT32, None)], own
        )
    g.nodes = []
    choice = g.feed(np.array(True))
    model = g.model(g.node("If", [choice], **branches))
    model.graph.initializer.extend(g.constants)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    made = session(tmp_path / "m.onnx", options())
    for taken, wanted in (True, 2072640), (False, -2088960), (True, 2072640):
        assert made.run(None, g.feeds | {choice: np.array(taken)})[0].tolist() == [[wanted] * 4]


def test_a_product_in_a_function():
    g = Graph()
    body = [helper.make_node("MatMulInteger", ["a", "b"], ["y"])]
    model = g.model(g.node("Product", [g.given([[255, 255]]).name, g.fixed([127, 127]).name], domain="mine"))
    model.functions.append(
        helper.make_function("mine", "Product", ["a", "b"], ["y"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("mine", 1))
    assert lanewise_session(model).run(None, g.feeds)[0].tolist() == [64770]


def attention(g, x, w):
    inputs = [x.name, w.name, g.constant(np.zeros(192, np.float32)), g.constant(x.scale), g.constant(w.scale)]
    return g.node("QAttention", inputs, domain=MICROSOFT, num_heads=2)


@pytest.mark.parametrize("weights", ["constant", "unknown"])
def test_attention(weights):
    g = Graph()
    x = g.given(np.full((1, 2, 64), 255), 1 / 255, declared=None)
    w = g.given(np.full((64, 192), 127), 1 / 127, dtype=np.int8, declared=weights)
    assert_allclose(g.run(attention(g, x, w)), np.full((1, 2, 64), 64), rtol=1e-6)


def assert_equals_unsigned(g, op, *outputs):
    model = g.model(*outputs)
    ours = lanewise_session(model)
    assert not SATURATING_CPU or op in [node.op_type for node in taken_nodes(ours)]
    for found, wanted in zip(ours.run(None, g.feeds), exact(model).run(None, g.feeds), strict=True):
        assert_array_equal(found, wanted, strict=True)


def test_attention_with_a_mask_and_a_past_between_taken_nodes():
    g = Graph()
    x, scale, zero = g.node("DynamicQuantizeLinear", [g.feed(np.float32(g.rng.normal(size=(2, 5, 64))))], 3)
    w, past = g.weights((64, 192), 1), g.feed(np.float32(g.rng.normal(size=(2, 2, 2, 3, 32))))
    bias, mask = g.constant(np.float32(g.rng.normal(size=192))), g.feed(np.int32(g.rng.random((2, 8)) < 0.7))
    inputs = [x, w.name, bias, scale, g.constant(w.scale), mask, zero, g.constant(w.zero), past]
    attributes = {"num_heads": 2, "unidirectional": 1, "scale": 0.1, "mask_filter_value": -50.0}
    y, present = g.node("QAttention", inputs, 2, domain=MICROSOFT, **attributes)
    model = g.model(y, present)
    ours = lanewise_session(model)
    assert operators_left(ours) == set()
    found, wanted = ours.run(None, g.feeds), exact(model).run(None, g.feeds)
    assert_allclose(found[0], wanted[0], atol=2e-4)
    assert_array_equal(found[1], wanted[1], strict=True)


@pytest.mark.parametrize("directions", [1, 2])
def test_lstm(directions):
    g = Graph(directions)
    x = g.feed(np.float32(g.rng.normal(size=(4, 3, 24))), ["t", "n", 24])
    scale = np.full((directions, 64) if directions == 2 else 1, 0.003)
    w, r = (g.fixed(g.integers((directions, size, 64), np.int8), scale) for size in (24, 16))
    inputs = [
        x,
        w.name,
        r.name,
        g.constant(np.float32(g.rng.normal(size=(directions, 128)))),
        g.feed(np.int32([4, 2, 3])),
        "",
        "",
        "",
    ]
    functions = {
        "activations": ["HardSigmoid", "Tanh", "Tanh"] * directions,
        "activation_alpha": [0.3] * directions,
        "activation_beta": [0.4] * directions,
    }
    direction = "bidirectional" if directions == 2 else "reverse"
    y, _, cell = g.node(
        "DynamicQuantizeLSTM",
        inputs + g.pair(w) + g.pair(r),
        3,
        domain=MICROSOFT,
        hidden_size=16,
        direction=direction,
        clip=3.0,
        **functions,
    )
    assert_equals_unsigned(g, "DynamicQuantizeLSTM", cell, y)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block", [16, 32, 128])
@pytest.mark.parametrize("rows", [1, 5])
def test_products_with_blocks_of_weights_do_not_saturate_in_onnx_runtime(bits, block, rows):
    g = Graph()
    x, w = (
        g.feed(np.ones((rows, 256), np.float32)),
        g.constant(np.full((6, 256 // block, block * bits // 8), 255, np.uint8)),
    )
    scales = g.constant(np.ones(6 * 256 // block, np.float32))
    y = g.node(
        "MatMulNBits",
        [x, w, scales],
        domain=MICROSOFT,
        K=256,
        N=6,
        bits=bits,
        block_size=block,
        accuracy_level=4,
    )
    assert_allclose(g.run(y), np.full((rows, 6), 256 * (2 ** (bits - 1) - 1)), rtol=1e-5)


def test_a_mixture_of_experts_does_not_saturate_in_onnx_runtime():
    g = Graph()
    inputs = [g.feed(np.ones((3, 64), np.float32)), g.feed(np.ones((3, 1), np.float32))]
    for outputs in 128, 64:
        weights, scales = np.full((1, outputs, 64), 255, np.uint8), np.full((1, outputs), 1 / 127, np.float32)
        inputs += [g.constant(weights), g.constant(scales), ""]
    gate = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_beta": 0.0, "swiglu_limit": 100.0}
    y = g.node("QMoE", inputs, domain=MICROSOFT, k=1, expert_weight_bits=8, **gate)
    assert_allclose(g.run(y), np.full((3, 64), 64**3), rtol=1e-5)


def test_a_product_that_cannot_be_taken_fails_the_session_and_is_named():
    g = Graph()
    y = g.node(
        "ConvInteger", [g.given(np.ones((1, 1, 3))).name, g.fixed(np.ones((1, 1, 1))).name], strides=[2**31]
    )
    with pytest.raises(Exception, match=f'the ConvInteger node "{y}" would stay with ONNX Runtime'):
        lanewise_session(g.model(y), log=4)
