"""Whole graphs: what is left to ONNX Runtime, how groups form, fusion, layouts and memory."""

import re
from dataclasses import replace

import numpy as np
import pytest
from graphs import FORMS, Graph, Value, alone, exact, lanewise_session, operators_left, plan_of
from onnx import TensorProto, helper

from lanewise.onnxruntime import taken_nodes


def grow(g, values):
    """One more operator on any earlier [n, 16, h, w] values."""
    x, other = g.pick(*values[-3:]), g.pick(*values)
    kind = g.pick(
        *("conv", "conv", "residual", "residual", "sum", "gate", "table", "pool", "concat", "foreign"),
        *("swish", "split", "shuffle", "turn", "resize", "pad"),
    )
    if kind == "swish":
        return g.apply(
            "Mul", [x, g.apply("LeakyRelu", [x], scale=float(x.scale), alpha=0.1)], scale=float(x.scale) * 4
        )
    if kind == "split":
        first, second = g.split(x, [4, 12], axis=1)
        parts = [g.pick(second, g.conv(second, 12, 12, pads=[1] * 4)), first]
        return g.apply("Concat", parts, y=g.pick(None, x, parts[0]), scale=float(x.scale), axis=1)
    if kind == "shuffle":
        pairs = g.move("Transpose", g.move("Reshape", x, [0, 2, 8, -1, 7]), perm=[0, 2, 1, 3, 4])
        return g.move("Reshape", pairs, [0, 16, -1, 7])
    if kind == "turn":
        turned = g.apply("LeakyRelu", [g.move("Transpose", x, perm=[0, 2, 3, 1])], y=x, alpha=0.5)
        return g.move("Transpose", turned, perm=[0, 3, 1, 2])
    if kind == "resize":
        large = g.move("Resize", x, None, np.float32([1, 1, 2, 2]))
        return g.move("Slice", large, [0, 1], [99, 99], [2, 3], [2, 2])
    if kind == "pad":
        wide = g.apply("Concat", [g.move("Pad", x, [0, 0, 0, 1] * 2), other], y=g.pick(x, other), axis=3)
        return g.move("Slice", wide, [5], [12], [3])
    if kind == "conv":
        return g.conv(x, 16, 16, group=g.pick(1, 16), pads=[1] * 4)
    if kind == "residual":
        return g.apply(
            "Add", list(g.rng.permutation([g.conv(x, 16, 16, (1, 1)), other])), scale=float(x.scale) * 4
        )
    if kind == "sum":
        return g.apply("Add", [x, other], scale=float(x.scale + other.scale))
    if kind == "gate":
        gate = g.conv(g.apply("GlobalAveragePool", [other], scale=float(other.scale)), 16, 16, (1, 1))
        return g.apply(g.pick("Add", "Mul"), [x, gate], scale=float(x.scale) * 4)
    if kind == "table":
        return g.apply("LeakyRelu", [g.conv(x, 16, 16, (1, 1))], scale=float(x.scale) * 3, alpha=0.3)
    if kind == "pool":
        return g.apply("MaxPool", [x], kernel_shape=[3, 3], pads=[1] * 4)
    if kind == "concat":
        return g.conv(g.apply("Concat", [x, other], scale=float(x.scale), axis=1), 32, 16, (1, 1))
    return replace(x, name=g.node("BitwiseXor", [x.name, other.name]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(80))
def test_random_graphs_with_foreign_nodes(form, seed):
    g = Graph(seed, form)
    values = [g.input((g.pick(1, 2), 16, g.pick(1, 6, 20), 7), ["n", 16, "h", "w"])]
    for _ in range(12):
        values.append(grow(g, values))
    read = {name for node in g.nodes for name in node.input}
    outputs = [value for value in values[1:] if value.name not in read or g.rng.random() < 0.15]
    g.check(*outputs, left={"BitwiseXor"} & {node.op_type for node in g.nodes})


@pytest.mark.parametrize("form", FORMS)
def test_a_residual_network_is_planned_once_fused_and_channels_last(form, capfd):
    g = Graph(0, form)
    y = g.quantize(g.feed(np.float32(g.rng.normal(size=(1, 32, 16, 16)))), g.quantization())
    for _ in range(6):
        y = g.apply("Add", [g.conv(g.conv(y, 32, 32, pads=[1] * 4), 32, 32, (1, 1)), y])
    *commands, memory = plan_of(g, g.dequantize(y), capfd)
    layers = [line for line in commands if "Conv" in line]
    assert (len(commands), len(layers)) == (14, 12)
    assert sum(bool(re.match(r"\w*Conv\d+ with \w*Add\d+ runs on", line)) for line in layers) == 6
    assert not any("layout" in line for line in layers)
    assert memory.startswith(f"the arena has {2 * 32 * 16 * 16} bytes")


def test_a_matrix_with_open_rows_is_packed_for_many(capfd):
    def kernel(declared):
        g = Graph()
        x = g.feed(np.ones((64, 256), np.uint8), declared)
        y = g.node("MatMulInteger", [x, g.constant(np.ones((256, 64), np.int8))])
        return plan_of(g, y, capfd)[0].partition(" runs on ")[2]

    assert kernel(["rows", 256]) == kernel([64, 256]) != ""


def test_shapes_that_come_once_evict_no_others(capfd):
    g = Graph()
    x = g.input((1, 4), [1, "tokens"])
    model = g.model(g.dequantize(x))
    ours, theirs = lanewise_session(model, log=1), exact(model)

    def bindings_for(lengths):
        for length in lengths:
            feeds = {x.name: g.integers((1, length), np.uint8)}
            np.testing.assert_array_equal(ours.run(None, feeds)[0], theirs.run(None, feeds)[0])
        return capfd.readouterr().err.count("the arena has")

    assert bindings_for(range(1, 31)) == 30
    assert bindings_for(range(1, 9)) == 0
    assert bindings_for([40] * 4) == 2


def test_a_sum_and_a_table_join_one_layer(capfd):
    g = Graph()
    x = g.input((1, 8, 5, 5))
    y = g.apply("LeakyRelu", [g.apply("Add", [g.conv(x, 8, 8, (1, 1)), x], scale=0.2)], alpha=0.1)
    fused = r"QLinearConv\d+ with QLinearAdd\d+ and QLinearLeakyRelu\d+ runs on"
    assert any(re.match(fused, line) for line in plan_of(g, y, capfd))
    g.check(y)


def test_a_table_is_fused_too(capfd):
    g = Graph()
    y = g.apply("Sigmoid", [g.conv(g.input((1, 8, 5, 5)), 8, 8)], scale=0.01)
    assert re.match(r"QLinearConv\d+ with QLinearSigmoid\d+ runs on", plan_of(g, y, capfd)[1])


def test_a_sum_is_fused_only_at_shapes_that_do_not_broadcast():
    g = Graph()
    x, other = g.input((1, 8, 1, 1), [1, 8, "h", "w"]), g.input((1, 8, 1, 1), [1, 8, "a", "b"])
    model = g.model(g.apply("Add", [g.conv(x, 8, 8, (1, 1)), other], scale=0.2))
    ours, theirs = lanewise_session(model), exact(model)
    for first, second in (4, 4), (1, 4), (4, 1), (4, 4):
        feeds = {
            v.name: g.integers((1, 8, side, side), np.uint8) for v, side in ((x, first), (other, second))
        }
        np.testing.assert_array_equal(ours.run(None, feeds)[0], theirs.run(None, feeds)[0])


def test_onnx_runtime_keeps_its_own_qdq_groups_whole():
    g = Graph(0, "qdq")
    y = g.apply("LogSoftmax", [g.conv(g.input((1, 8, 5, 5)), 8, 8)])
    g.check(y, left=["DequantizeLinear", "LogSoftmax", "QuantizeLinear"])


def test_a_float_model_is_left_alone():
    g = Graph()
    x, w = g.feed(np.ones((1, 2, 4, 4), np.float32)), g.constant(np.ones((2, 2, 3, 3), np.float32))
    y = g.node("MaxPool", [g.node("Conv", [x, w])], kernel_shape=[2, 2])
    g.check(y, left=["Conv", "MaxPool"])
    assert taken_nodes(lanewise_session(g.model(y))) == []


def test_a_bias_in_other_units_runs_in_floats():
    g = Graph(0, "qdq")
    x, w = g.input((1, 4, 5, 5)), g.weights((4, 4, 1, 1))
    bias = g.bias(x, w, 4)
    assert "Conv" in operators_left(
        lanewise_session(g.model(g.layer("Conv", x, w, 4, replace(bias, scale=bias.scale * 2))))
    )


def test_other_forms_stay_with_onnx_runtime():
    g = Graph()
    x = g.input((1, 4, 6, 6))
    pooled, indices = g.node("MaxPool", [x.name], 2, kernel_shape=[2, 2])
    scales = g.constant(np.full((1, 2, 6, 6), 0.5, np.float32))
    blocked = g.node("DequantizeLinear", [x.name, scales], axis=1, block_size=2)
    wide = g.node(
        "QuantizeLinear",
        [g.feed(np.ones(4, np.float32)), g.constant(np.float32(0.1)), g.constant(np.int16(3))],
    )
    g.check(pooled, indices, blocked, wide, left=["MaxPool", "DequantizeLinear", "QuantizeLinear"])


def test_weights_that_a_run_may_replace_are_not_packed():
    g = Graph()
    x, w = g.input((4, 16)), g.weights((16, 8))
    g.inputs.append(helper.make_tensor_value_info(w.name, TensorProto.INT8, (16, 8)))
    session = lanewise_session(g.model(g.node("MatMulInteger", [x.name, w.name])))
    other = g.integers((16, 8), np.int8)
    assert len(taken_nodes(session)) == 1
    found = session.run(None, g.feeds | {w.name: other})[0]
    np.testing.assert_array_equal(found, g.feeds[x.name].astype(np.int32) @ other)


def test_nodes_in_and_around_a_branch(capfd):
    g = Graph()
    x = g.conv(g.input((1, 8, 6, 6)), 8, 8, pads=[1] * 4)
    outer, branches = g.nodes, {}
    for side in "then_branch", "else_branch":
        g.nodes = []
        result = helper.make_tensor_value_info(g.conv(x, 8, 8).name, TensorProto.UINT8, None)
        branches[side] = helper.make_graph(g.nodes, side, [], [result])
    g.nodes = outer
    choice = g.feed(np.array(True))
    model = g.model(g.node("If", [choice], **branches))
    del model.graph.initializer[:]
    model.graph.initializer.extend(g.constants)
    ours, theirs = lanewise_session(model, log=1), exact(model)
    for feeds in g.feeds, g.feeds | {choice: np.array(False)}:
        np.testing.assert_array_equal(ours.run(None, feeds)[0], theirs.run(None, feeds)[0])
    assert len(re.findall(r"Conv\d+ runs on ", capfd.readouterr().err)) == 3


def test_float_weights_and_bias_as_training_with_quantization_exports_them():
    g = Graph(0, "qdq")
    x, like = g.input((1, 8, 6, 6)), Value("", np.int8, np.float32(0.01), np.int8(0))
    w = g.quantize(g.constant(np.float32(g.rng.uniform(-0.6, 0.6, (12, 8, 3, 3)))), like)
    bias = g.constant(np.float32(g.rng.normal(size=12)))
    y = g.quantize(g.node("Conv", [g.dequantize(x), g.dequantize(w), bias]), g.quantization(scale=0.3))
    model = g.model(y)
    ours = lanewise_session(model)
    assert "Conv" in [node.op_type for node in taken_nodes(ours)]
    np.testing.assert_array_equal(ours.run(None, g.feeds)[0], alone(model).run(None, g.feeds)[0])


def dynamic_block(g, x):
    """On [n, 16, h, 7], with views and sizes that follow from shapes."""
    w = g.weights((7, 7), seven_bits=True)
    y = g.node("DynamicQuantizeMatMul", [x, w.name, *g.pair(w)], domain="com.microsoft")
    turned = g.node(
        "Reshape", [g.node("Transpose", [y], perm=[0, 2, 1, 3]), g.node("Shape", [x])], allowzero=1
    )
    first = g.node("Slice", [turned, g.constant([0]), g.constant([2]), g.constant([2])])
    return g.node("Concat", [g.node("Add", [turned, x]), g.node("Abs", [first])], axis=2)


@pytest.mark.parametrize("seed", range(12))
def test_shapes_that_come_once_give_the_bits_of_those_that_are_kept(seed, capfd):
    g = Graph(seed, FORMS[seed % 2])
    values = [g.input((1, 16, 6, 7), ["n", 16, "h", 7])]
    for _ in range(seed // 2):
        values.append(grow(g, values))
    model = g.model(dynamic_block(g, dynamic_block(g, g.dequantize(values[-1]))), values[-1])
    ours = lanewise_session(model, log=1)
    for n, h in [(3, h) for h in range(1, 9)] + [(1, 9), (1, 10), (1, 40), (2, 3), (0, 5), (1, 1), (1, 30)]:
        feeds = {values[0].name: g.integers((n, 16, h, 7), np.uint8)}
        np.testing.assert_equal(ours.run(None, feeds), lanewise_session(model).run(None, feeds))
    assert "planned as they run" in capfd.readouterr().err


def test_steps_share_a_plan_only_with_their_twins():
    g = Graph()
    x = g.feed(np.zeros((1, 16), np.float32), ["tokens", 16])
    y = x
    for op, epsilon in ("Tanh", 1e-5), ("Tanh", 1e-5), ("Sigmoid", 1e-5), ("Tanh", 0.5):
        gain, weights = (g.constant(np.float32(g.rng.normal(size=shape))) for shape in (16, (16, 32)))
        wide = g.node("MatMul", [g.node("LayerNormalization", [y, gain], epsilon=epsilon), weights])
        left, right = g.node("Split", [wide], 2, axis=1, num_outputs=2)
        y = g.node("Add", [g.node(op, [left]), g.node(op, [g.node("Neg", [right])])])
    model = g.model(y)
    ours = lanewise_session(model)
    for tokens in range(1, 13):
        feeds = {x: np.float32(g.rng.normal(size=(tokens, 16)))}
        np.testing.assert_array_equal(ours.run(None, feeds)[0], lanewise_session(model).run(None, feeds)[0])
