"""The benchmark of whole models reports what it finds."""

import sys

import numpy as np
import onnx
import pytest
from graphs import Graph
from lanewise_bench import models, rebinding


def test_its_tables(tmp_path, monkeypatch, capsys):
    g = Graph()
    onnx.save(g.model(g.conv(g.input((1, 16, 8, 8)), 16, 16)), tmp_path / "small.onnx")
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "small.onnx"), "--rounds", "2", "--threads", "1"])
    with pytest.raises(SystemExit, match=r"small\.npz is not a file"):
        models.main()
    np.savez(tmp_path / "small.npz", **g.feeds)
    models.main()
    runs, creation, peaks, outputs = (
        line for line in capsys.readouterr().out.split("\n") if "| small | 1 |" in line
    )
    assert runs.count("×") == creation.count("×") == peaks.count("×") == 2
    assert outputs.startswith("| small | 1 | equal |")


def test_the_cost_of_a_new_length(tmp_path, monkeypatch, capsys):
    g = Graph()
    onnx.save(g.model(g.dequantize(g.input((1, 4), [1, "tokens"]))), tmp_path / "small.onnx")
    np.savez(tmp_path / "small.npz", **g.feeds)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "small.onnx"), "--rounds", "2"])
    rebinding.main()
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [(row.split()[1], row.endswith("% |")) for row in rows] == [("lanewise", True), ("default", True)]


def test_how_far_outputs_stray():
    found = models._stray(np.uint8([0, 10, 15, 100]), np.uint8([0, 10, 20, 100]))
    assert found == "25% differ, by up to 5.0% of their range"


def test_the_summary():
    found = models._summary({"quick": 8.0, "slow": 0.5})
    assert found == "the geometric mean is 2.00×, and the worst is slow at 0.50×"


def test_a_model_that_the_exact_configuration_cannot_load(tmp_path, monkeypatch):
    def create(contestant, *arguments, create=models.create):
        if contestant == "exact":
            raise models.Fail("Attempt to replace the existing tensor")
        return create(contestant, *arguments)

    g = Graph()
    onnx.save(g.model(g.conv(g.input((1, 16, 8, 8)), 16, 16)), tmp_path / "small.onnx")
    np.savez(tmp_path / "small.npz", **g.feeds)
    monkeypatch.setattr(models, "create", create)
    *contests, outputs = models._measure(tmp_path / "small.onnx", 1, 1)
    assert [(result.cells[1], "×" in result.cells[2]) for result in contests] == [("fails", True)] * 3
    assert outputs.cells == ["no exact one"] * 2
