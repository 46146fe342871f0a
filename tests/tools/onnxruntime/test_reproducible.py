"""The option `reproducible` refuses whatever ONNX Runtime would compute with bits of its own."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, operators_left, options
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail, Fail, InvalidArgument

import lanewise.onnxruntime
from lanewise.onnxruntime import _options

DISABLED = "optimization.disable_specified_optimizers"
X = np.float32([[0.5, -1.5, 3.25]])


def reproducible(model, settings=None):
    return lanewise.onnxruntime.session(
        model.SerializeToString(), settings or options(log=4), reproducible=True
    )


def by_option(source, value="1", **entries):
    """As a program in another language asks for it."""
    _options._load()
    settings = options(log=4)
    for key, entry in entries.items():
        settings.add_session_config_entry(key, entry)
    devices = _options._devices(lanewise.onnxruntime.PROVIDER)
    settings.add_provider_for_devices(devices, {"reproducible": value})
    return onnxruntime.InferenceSession(source, settings, enable_fallback=False)


def named(g, op, inputs, name):
    result = g.node(op, inputs)
    g.nodes[-1].name = name
    return result


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_a_node_that_could_vary_is_named():
    g = Graph()
    model = g.model(named(g, "Tan", [g.node("Neg", [g.feed(X)])], "the tangent"))
    with pytest.raises((EPFail, Fail), match='the Tan node "the tangent" would stay with ONNX Runtime'):
        reproducible(model)
    assert "Tan" in operators_left(lanewise.onnxruntime.session(model.SerializeToString()))


def test_a_node_in_a_branch_is_named():
    g = Graph()
    x, condition = g.feed(X), g.feed(np.array(True))
    branches = {
        f"{side}_branch": helper.make_graph(
            [helper.make_node(op, [x], [side], side)], side, [], [helper.make_empty_tensor_value_info(side)]
        )
        for side, op in (("then", "Neg"), ("else", "Tan"))
    }
    with pytest.raises((EPFail, Fail), match='the Tan node "else"'):
        reproducible(g.model(g.node("If", [condition], **branches)))


def test_exact_nodes_may_stay():
    g = Graph()
    found = reproducible(g.model(g.node("NonZero", [g.feed(X * np.float32([1, 0, 1]))]))).run(None, g.feeds)
    assert found[0].tolist() == [[0, 0], [0, 2]]


def with_constant(op):
    g = Graph()
    return g, g.model(g.node("Add", [g.feed(X), named(g, op, [g.constant(X)], "on a constant")]))


def test_a_node_on_constants_is_not_folded_out_of_sight():
    with pytest.raises((EPFail, Fail), match='the Tan node "on a constant"'):
        reproducible(with_constant("Tan")[1])


def test_a_node_on_constants_runs_on_lanewise():
    g, model = with_constant("Tanh")
    (found,) = reproducible(model).run(None, g.feeds)
    np.testing.assert_array_equal(found, X + lanewise.activate(X, "tanh"), strict=True)


def test_the_option_finds_what_was_folded(tmp_path):
    g, model = with_constant("Tanh")
    with pytest.raises((EPFail, Fail), match=f'has folded the Tanh node "on a constant".*{DISABLED}'):
        by_option(saved(model, tmp_path))
    unfolded = by_option(
        saved(model, tmp_path), **{DISABLED: "CommonSubexpressionElimination;ConstantFolding"}
    )
    np.testing.assert_array_equal(unfolded.run(None, g.feeds), reproducible(model).run(None, g.feeds))


def test_the_option_finds_what_was_folded_from_a_shape(tmp_path):
    g = Graph()
    x = g.feed(X)
    sizes = g.node("Cast", [g.node("Shape", [x])], to=onnx.TensorProto.FLOAT)
    model = g.model(
        g.node("Concat", [g.node("Flatten", [named(g, "Tanh", [sizes], "of sizes")], axis=0), x], axis=1)
    )
    with pytest.raises((EPFail, Fail), match='has folded the Tanh node "of sizes"'):
        by_option(saved(model, tmp_path))


@pytest.mark.parametrize("value", ["1", "True"])
def test_the_option_allows_exact_folding(tmp_path, value):
    g, model = with_constant("Abs")
    np.testing.assert_array_equal(by_option(saved(model, tmp_path), value).run(None, g.feeds)[0], X + abs(X))
    with pytest.raises((EPFail, Fail), match=f"without the model's file.*{DISABLED}"):
        by_option(model.SerializeToString(), value)


def test_bad_options_are_refused():
    model = with_constant("Abs")[1].SerializeToString()
    with pytest.raises((InvalidArgument, Fail, RuntimeError), match='the option reproducible is "maybe"'):
        by_option(model, "maybe")


def test_options_keep_the_choice_and_their_other_entries():
    g = Graph()
    model, settings = g.model(g.node("Tan", [g.feed(X)])).SerializeToString(), options(log=4)
    settings.add_session_config_entry(DISABLED, "ReshapeFusion")
    for choice in True, None:
        with pytest.raises((EPFail, Fail), match="cannot be reproducible"):
            lanewise.onnxruntime.session(model, settings, reproducible=choice)
    assert settings.get_session_config_entry(DISABLED) == "ReshapeFusion;ConstantFolding"
    assert operators_left(lanewise.onnxruntime.session(model, settings, reproducible=False)) == {"Tan"}
