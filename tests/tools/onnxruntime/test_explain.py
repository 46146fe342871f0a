"""python -m lanewise.onnxruntime"""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, like

from lanewise.onnxruntime import __main__ as command
from lanewise.onnxruntime import _inputs, _trial


@pytest.fixture
def model(tmp_path):
    """Its sums saturate on a CPU without VNNI. Its inputs are `x`, of floats [rows, 64], and `shift`."""
    g = Graph()
    given = iter(["x", "shift"])
    g.name = lambda stem, name=g.name: next(given) if stem == "x" else name(stem)
    x, shift = g.feed(np.ones((2, 64), np.float32), ["rows", 64]), g.feed(np.ones(2, np.int32), ["rows"])
    bytes_, _, zero = g.node("DynamicQuantizeLinear", [x], 3)
    weights = g.constant(np.full((64, 8), 127, np.int8))
    sums = g.node("MatMulInteger", [bytes_, weights, zero, g.constant(np.int8(0))])
    tangent = g.node("Tan", [x])
    g.nodes[-1].name = 'a "name"\x1b[2J'
    onnx.save(g.model(sums, tangent, g.node("Neg", [shift])), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def explain(model, monkeypatch, capsys):
    monkeypatch.chdir(model.parent)

    def run(*arguments, path=model):
        monkeypatch.setattr(sys, "argv", ["", str(path), "--seconds=0", "--threads=1", *arguments])
        command.main()
        return capsys.readouterr().out

    return run


def test_the_figures(model):
    arguments = [
        sys.executable,
        "-m",
        "lanewise.onnxruntime",
        model,
        "--json",
        "--size",
        "rows=3",
        "--seconds=0",
    ]
    result = json.loads(subprocess.check_output(arguments))
    assert [(x["name"], x["shape"], x["made_up"]) for x in result["inputs"]] == [
        ("x", [3, 64], True),
        ("shift", [3], True),
    ]
    assert [output["equal"] for output in result["outputs"]] == [not result["saturates"], True, True]
    assert result["nodes_taken"] == 2
    reasons = {kind["op_type"]: kind["reason"] for kind in result["nodes_left"]}
    assert reasons.keys() == {"Tan", "Neg"}
    assert "does not have" in reasons["Tan"]
    assert "cheap" in reasons["Neg"]
    assert min(result["speedup"], *result["seconds"].values()) > 0
    assert min(result["peak_bytes"].values()) > 10e6
    shares = {row["op_type"]: row["share"] for row in result["time_by_operator"]["lanewise"]}
    assert (shares.keys(), sum(shares.values())) == ({"Lanewise", "Tan", "Neg"}, pytest.approx(1))


def test_the_text(explain):
    np.save("some x.npy", np.ones((5, 64)))
    text = explain("some x.npy")
    for part in (
        "Speed-up: ",
        "Peak memory: ",
        "x: float32[5, 64]\n",
        "shift: int32[5], made up",
        "1 Tan: Lanewise",
    ):
        assert part in text


def test_saturation(model):
    """The stage `onnxruntime` runs this on an emulated Haswell too."""
    trial, feeds = _trial.Trial(model, 1, {}), {"x": np.ones((2, 64), np.float32), "shift": np.int32([0, 0])}
    default, ours = (dict(enumerate(trial.create(name).run(None, feeds))) for name in _trial.CONTESTANTS)
    is_wrong = bool(default[0][0, 0] != 64 * 255 * 127)
    assert is_wrong or not os.environ.get("LANEWISE_TEST_SATURATING_CPU")
    assert _trial._saturation(trial, feeds, default, ours)["saturates"] == is_wrong


def test_it_tells_how_far_onnx_runtime_is_from_itself(tmp_path):
    """Unoptimized, it rounds the input to tenths and then to 0.13s. Optimized, it drops one of the two."""
    g = Graph()
    x = g.feed(np.linspace(-9, 9, 99, dtype=np.float32))
    for scale in 0.1, 0.13:
        x = g.dequantize(g.quantize(x, like(scale, 128)))
    onnx.save(g.model(x), tmp_path / "twice.onnx")
    trial = _trial.Trial(tmp_path / "twice.onnx", 1, {})
    default = dict(enumerate(trial.create("onnxruntime").run(None, g.feeds)))
    assert 0.001 < _trial._unoptimized_error(trial, g.feeds, default) < 0.05


def test_it_outlives_a_crash_of_the_exact_kernels(model, explain):
    """On a CPU without VNNI they cannot take weights that have no zero point."""
    changed = onnx.load(model)
    del changed.graph.node[1].input[3]
    onnx.save(changed, model)
    result = json.loads(explain("--json"))
    assert result["saturates"] is (False if result["outputs"][0]["equal"] else None)


def test_inputs_by_name_and_from_an_archive(model, tmp_path):
    np.save(tmp_path / "a=b.npy", np.arange(4))
    np.savez(tmp_path / "rest.npz", x=np.ones((4, 64), ">f4"))
    inputs = onnxruntime.InferenceSession(model).get_inputs()
    feeds, made_up = _inputs.gather(inputs, [f"shift={tmp_path}/a=b.npy", f"{tmp_path}/rest.npz"], {})
    assert (made_up, feeds["shift"].tolist(), feeds["shift"].dtype, feeds["x"].dtype) == (
        [],
        [0, 1, 2, 3],
        np.int32,
        np.float32,
    )


def test_an_archive_without_names_is_read_in_order(model, tmp_path):
    np.savez(tmp_path / "both.npz", np.ones((64, 2)).T, [5, 6])
    feeds, _ = _inputs.gather(onnxruntime.InferenceSession(model).get_inputs(), [f"{tmp_path}/both.npz"], {})
    assert (feeds["x"].shape, feeds["x"].flags.c_contiguous, feeds["shift"].tolist()) == (
        (2, 64),
        True,
        [5, 6],
    )


def test_random_outputs_and_lists_are_no_sign_of_saturation(explain, tmp_path):
    g = Graph()
    x = g.feed(np.ones(9, np.float32))
    outputs = (
        g.node("RandomNormalLike", [x]),
        g.node("SequenceConstruct", [g.node("Log", [g.node("Neg", [x])])]),
    )
    onnx.save(g.model(*outputs), tmp_path / "odd.onnx")
    text = explain(path="odd.onnx")
    assert f"{outputs[0]}: changes from run to run" in text
    assert f"{outputs[1]}: equal" in text
    assert "saturates" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.npy"], "cannot read none.npy: No such file"),
        (["model.onnx"], "model.onnx is no whole .npy or .npz file"),
        (["y=half.npy"], "no input 'y'; it has x, shift"),
        (["shift=half.npy"], "'shift' holds float64 values that int32 cannot hold"),
        (["half.npy"], "cannot run the model on these inputs.*Invalid rank"),
        (["half.npy"] * 3, "one input too many"),
        (["half.npy", "x=half.npy"], "gives the input 'x' a second time"),
        (["huge.npy"], "'x' holds float64 values that float32 cannot hold"),
        (["x=two.npz"], "holds 2 arrays, but 'x' is one input"),
        (["two.npz"], "no input 'y'"),
        (["weights.pt"], "weights.pt is no whole"),
        ([f"--size=rows={10**30}"], "'x' would have the shape .* too large"),
        (["--size=columns=3"], "no open size 'columns'; it has rows"),
        (["--reproducible"], r'the Tan node "a "name" \[2J"'),
    ],
)
def test_refusals(explain, arguments, message):
    np.save("half.npy", [0.5])
    np.save("huge.npy", [1e300])
    np.savez("two.npz", x=[1], y=[2])
    with zipfile.ZipFile("weights.pt", "w") as archive:
        archive.writestr("x", "no array")
    with pytest.raises(SystemExit, match=message):
        explain(*arguments)


def test_a_file_that_is_no_model(explain, model, tmp_path):
    (tmp_path / "damaged.onnx").write_bytes(model.read_bytes().replace(b"Neg", b"N\xffg"))
    with pytest.raises(SystemExit, match=r"damaged\.onnx or an input holds text that is not UTF-8: .*No Op"):
        explain(path="damaged.onnx")
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SystemExit, match=r"text\.onnx failed.*parsing"):
        explain(path="text.onnx")
    with pytest.raises(SystemExit, match=r"none\.onnx is not a file"):
        explain(path="none.onnx")
