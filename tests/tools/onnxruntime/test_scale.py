"""Large weights and large graphs: the memory that a session takes, and how its creation grows."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from blocks import Blocks
from floats import Floats, Real
from graphs import FORMS, MICROSOFT, Graph, exact, like, options
from lanewise_bench import memory

import lanewise.onnxruntime


def products(layers, side, shared=False):
    """A chain of matrix products, each in a group of its own."""
    g = Graph()
    x, w = g.input((16, side)), None
    for _ in range(layers):
        w = w if w and shared else g.weights((side, side), seven_bits=True)
        x = g.apply("MatMul", [replace(x, scale=np.float32(0.05)), w], y=like(side**0.5 / 40, 128))
        x.name = g.node("BitwiseNot", [x.name])
    return g, x, w


def save(model, feeds, folder, external=False):
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, location="weights")
    np.savez(path.with_suffix(".npz"), **feeds)
    return path


@pytest.mark.parametrize(("external", "shared"), [(False, False), (True, False), (False, True)])
def test_weights_are_held_once(tmp_path, external, shared):
    g, y, _ = products(40, 1024, shared)
    path = save(g.model(y), g.feeds, tmp_path, external)
    assert memory.peak_bytes("lanewise", path, 2) < 1.15 * memory.peak_bytes("default", path, 2)


@pytest.mark.parametrize("kind", ["floats", "blocks"])
def test_other_weights_are_held_once(tmp_path, kind):
    g = Floats()
    y, blocks = g.x(16, 1024), Blocks(g, 1024, 1024)
    data = blocks.data()
    for _ in range(10 if kind == "floats" else 60):
        values = g.constant(g.rng.permutation(data))
        name = (
            g.op("MatMul", y, g.w(1024, 1024)).name if kind == "floats" else blocks.node(y.name, data=values)
        )
        y = replace(y, name=name)
    path = save(g.model(y), g.feeds, tmp_path)
    assert memory.peak_bytes("lanewise", path, 2) < 1.15 * memory.peak_bytes("default", path, 2)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("other", ["none", "left", "taken", "transposed", "output"])
def test_weights_stay_for_their_other_readers(tmp_path, other, external):
    g, y, w = products(2, 256, shared=True)
    second = {
        "none": lambda: g.node("BitwiseNot", [y.name]),
        "left": lambda: g.node("BitwiseXor", [w.name, g.feed(np.int8([1]))]),
        "taken": lambda: g.dequantize(w),
        "transposed": lambda: g.layer("Gemm", y, w, 256, transB=1),
        "output": lambda: w,
    }[other]()
    wanted = onnxruntime.InferenceSession(g.model(y, second).SerializeToString()).run(None, g.feeds)
    session = lanewise.onnxruntime.session(save(g.model(y, second), g.feeds, tmp_path, external), options())
    np.testing.assert_equal(session.run(None, g.feeds), wanted)


@pytest.mark.parametrize("way", ["initializer", "external initializer", "file in memory"])
def test_the_callers_weights_are_untouched(tmp_path, way):
    g, y, w = products(1, 256)
    wanted = exact(g.model(y)).run(None, g.feeds)
    original = onnx.numpy_helper.to_array(next(c for c in g.constants if c.name == w.name))
    path = save(g.model(y), g.feeds, tmp_path, external=way != "initializer")
    mine, settings = original.copy(), options()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(mine)
    if way == "initializer":
        settings.add_initializer(w.name, value)
    elif way == "external initializer":
        settings.add_external_initializers([w.name], [value])
    else:
        settings.add_external_initializers_from_files_in_memory(["weights"], [mine.reshape(-1)], [mine.size])
    np.testing.assert_equal(lanewise.onnxruntime.session(path, settings).run(None, g.feeds), wanted)
    np.testing.assert_array_equal(mine, original)


def run_and_count_groups(model, feeds, folder):
    """ONNX Runtime walks the whole graph for each group that it fuses, so their number must stay bounded."""
    settings = options()
    settings.enable_profiling, settings.profile_file_prefix = True, str(folder / "profile")
    session = lanewise.onnxruntime.session(model.SerializeToString(), settings)
    results = session.run(None, feeds)
    events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))
    nodes = [event["args"] for event in events if event["cat"] == "Node"]
    left = {node["op_name"] for node in nodes if node["provider"] != lanewise.onnxruntime.PROVIDER}
    return results, sum(node["op_name"].startswith("Lanewise") for node in nodes), left


@pytest.mark.parametrize("form", FORMS)
def test_taken_and_left_nodes_alternate(tmp_path, form):
    g = Graph(form=form)
    x, results = g.input((1, 8, 8, 8)), []
    for turn in range(520):
        x = g.quantization(x.name)
        x = (
            lambda x: g.conv(x, 8, 8, pads=[1] * 4),
            lambda x: g.layer("MatMul", x, g.weights((8, 8), 1), 8),
            lambda x: g.apply("Add", [g.conv(x, 8, 8, (1, 1)), x], scale=0.2),
            lambda x: g.apply("Mul", [x, g.input((8, 1))], scale=0.3),
            lambda x: g.apply("MaxPool", [x], kernel_shape=[2, 2], pads=[0, 0, 1, 1]),
        )[turn % 5](x)
        results.append(x.name)
        x = replace(x, name=g.node("BitwiseXor", [x.name, g.constant(g.integers((8, 8), np.uint8))]))
    model = g.model(*results)
    found, groups, left = run_and_count_groups(model, g.feeds, tmp_path)
    assert (groups, left) == (0, {"BitwiseXor"})
    np.testing.assert_equal(found, exact(model).run(None, g.feeds))


def test_dynamic_products_alternate_with_left_nodes(tmp_path):
    g = Graph()
    x = g.feed(g.rng.normal(size=(3, 8)).astype(np.float32))
    for turn in range(520):
        w = g.weights((8, 8), g.pick(None, 1))
        quantized, scale, zero = g.node("DynamicQuantizeLinear", [x], 3)
        sums = g.node(
            "Cast",
            [g.node("MatMulInteger", [quantized, w.name, zero, g.constant(w.zero)])],
            to=onnx.TensorProto.FLOAT,
        )
        operands = [sums, g.node("Mul", [scale, g.constant(w.scale)])]
        x = g.node("Atan", [g.node("Mul", operands[:: 1 if turn % 2 else -1])])
    found, groups, left = run_and_count_groups(g.model(x), g.feeds, tmp_path)
    assert (groups, left) == (0, {"DynamicQuantizeLinear", "Cast", "Mul", "Atan"})
    np.testing.assert_equal(found, exact(g.model(x)).run(None, g.feeds))


def test_float_layers_among_many_left_nodes_are_left_too(tmp_path):
    g = Floats()
    y = g.x(3, 16)
    for turn in range(140):
        y = Blocks(g, 16, 16).multiply(y, 0) if turn % 3 else g.op("Relu", g.op("MatMul", y, g.w(16, 16)))
        y = Real(g.node("Atan", [y.name]), np.arctan(y.exact))
    found, groups, left = run_and_count_groups(g.model(y), g.feeds, tmp_path)
    assert (groups, left) == (0, {"MatMul", "MatMulNBits", "Relu", "Atan"})
    np.testing.assert_equal(found, g.theirs(y))


def test_many_groups_around_a_function_that_is_inlined(tmp_path):
    """ONNX Runtime has no kernel for Mish, and offers the graph again once it has written that out."""
    g = Graph(form="qdq")
    x = g.input((2, 8))
    for _ in range(140):
        x = g.layer("MatMul", g.quantization(g.node("BitwiseNot", [x.name])), g.weights((8, 8)), 8)
    model = g.model(x, g.node("Mish", [g.feed(np.float32([1, 2]))]))
    found, groups, _ = run_and_count_groups(model, g.feeds, tmp_path)
    assert groups == 0
    np.testing.assert_equal(found, exact(model).run(None, g.feeds))


def test_thousands_of_branches_are_alive_together():
    """They make more pairs than the library's planner takes."""
    g = Graph()
    zero, one, half = g.constant(np.uint8(0)), g.constant(np.float32(1)), g.constant(np.float32(0.5))

    def mean(a, b):
        return g.node("QLinearAdd", [a, half, zero, b, half, zero, one, zero], domain=MICROSOFT)

    inputs = [g.feed(g.integers(70, np.uint8)) for _ in range(8)]
    links = [inputs[0]]
    for i in range(6100):
        links.append(mean(links[-1], inputs[i % 7 + 1]))
    x = links.pop()
    for link in reversed(links):  # Each is read again on the way back, and its place then serves another.
        x = mean(x, link)
    g.check(x)


def test_weights_that_avx2_clips_are_exact():
    """Bell-shaped weights need corrections on that tier, which the provider packs closely."""
    g = Graph()
    x = g.input((70, 100))
    for side, spread in (100, 32), (128, 8), (128, 32):
        w = g.fixed(g.rng.normal(0, spread, (side, 128)).clip(-127, 127), 0.01)
        x = g.layer("MatMul", x, w, side / 4)
    g.check(x)
