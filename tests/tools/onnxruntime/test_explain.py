"""python -m lanewise.onnxruntime"""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph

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
    sums = g.node("MatMulInteger", [bytes_, g.constant(np.full((64, 8), 127, np.int8)), zero])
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
    result = json.loads(
        subprocess.check_output(arguments, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    )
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
    default = trial.create("onnxruntime").run(None, feeds)
    is_wrong = bool(default[0][0, 0] != 64 * 255 * 127)
    assert is_wrong or not os.environ.get("LANEWISE_TEST_SATURATING_CPU")
    assert _trial._saturation(trial, feeds, default)["saturates"] == is_wrong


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.npy"], "cannot read none.npy: No such file"),
        (["model.onnx"], "model.onnx is no whole .npy or .npz file"),
        (["y=half.npy"], "no input 'y'; it has x, shift"),
        (["shift=half.npy"], "'shift' holds float64 values that int32 cannot hold"),
        (["half.npy"], "cannot run the model on these inputs.*Invalid rank"),
        (["half.npy"] * 3, "one input too many"),
        (["--size=columns=3"], "no open size 'columns'; it has rows"),
        (["--reproducible"], r'the Tan node "a "name" \[2J"'),
    ],
)
def test_refusals(explain, arguments, message):
    np.save("half.npy", [0.5])
    with pytest.raises(SystemExit, match=message):
        explain(*arguments)


def test_a_file_that_is_no_model(explain, tmp_path):
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SystemExit, match=r"text\.onnx failed.*parsing"):
        explain(path="text.onnx")
    with pytest.raises(SystemExit, match=r"none\.onnx is not a file"):
        explain(path="none.onnx")
