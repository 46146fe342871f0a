"""A result file that release 1.0 wrote reads the same in every later one."""

from pathlib import Path

import pytest
from lanewise_bench import results
from lanewise_bench.__main__ import main

SAMPLE = Path(__file__).parents[2] / "abi/formats/results1.json"


def test_times_verdicts_and_labels():
    run = results.load(SAMPLE)
    found = {one.contestant: (one.seconds * 1e9, one.verdict, one.label) for one in run.suite("layers")}
    assert found == {
        "lanewise": (pytest.approx(45453.2), "", "depthwise_3x3_avx2"),
        "xnnpack-s8s8": (pytest.approx(82140.67 - 1561.35), "exact", "DEPTHWISE_CONV_2D"),
        "onednn-conv": (pytest.approx(89745.0 - 1411.58), "exact", "jit_uni_int8:avx2"),
        "ort-u8s8": (pytest.approx(128616.0 - 5057.73), "exact", "QLinearConv"),
        "ort-u8u8": (pytest.approx(164143.0 - 5057.73), "exact", "QLinearConv"),
    }
    assert run.suite("layers")[0].rate == pytest.approx(2032128 / 45453.2)
    assert (run.about("lanewise_version"), run.about("tier")) == ("1.0.0", "avx2")


def test_it_can_be_reported_and_compared(tmp_path, capsys):
    assert main(["report", str(SAMPLE), "--out", str(tmp_path)]) == 0
    assert "1.77×" in capsys.readouterr().out
    assert main(["compare", str(SAMPLE), str(SAMPLE), "--out", str(tmp_path / "trend.html")]) == 0
    assert "Cases compared: 1. Changes beyond the noise: 0." in capsys.readouterr().out
