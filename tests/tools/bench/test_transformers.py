"""The suite "transformers": its report, and its checks of the contestants."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from lanewise_bench import transformer_tables
from lanewise_bench.graphs import Graph
from lanewise_bench.results import Result, Run

ROOT = Path(__file__).parents[3]


def summary(tier, *results):
    run = Run(
        Path(),
        {"tier": tier},
        [Result(f"transformers/{name}", *rest, **more) for name, *rest, more in results],
    )
    return {row[0]: row[1:7] for row in transformer_tables.summary(run).rows}


def test_leads_are_by_rate_over_the_faster_layout_against_the_tiers_target():
    results = [
        ("blocks/q4_k/a/m32/lanewise", 1, {"operations": 8, "error": 0.012}),
        ("blocks/q4_k/a/m32/ggml-plain", 4, {"operations": 8, "error": 0.01}),
        ("blocks/q4_k/a/m32/ggml-repack", 8, {"operations": 8, "error": 0.01}),
        ("blocks/q8_0/a/m128/lanewise", 1, {"operations": 8}),
        ("blocks/q8_0/a/m128/ggml-plain", 32, {"operations": 256}),
        ("norms/rms/lanewise", 2, {"bytes": 8}),
        ("norms/rms/ort", 32, {"bytes": 256}),
    ]
    assert summary("avx2", *results) == {
        "K-quants and Q8_0, M ≥ 32, over ggml": ["2", "2.00", "1.00", "≥ 1.50", "yes", "1"],
        "Error, over ggml's": ["1", "1.20", "1.20", "≤ 1.10", "NO", "0"],
        "norms, over ONNX Runtime": ["1", "0.50", "0.50", "≥ 1.00", "NO", "0"],
    }
    assert summary("neon", *results)["K-quants and Q8_0, M ≥ 32, over ggml"][3:] == ["", "", ""]


def test_one_row_out_of_cache_may_beat_the_peer_or_match_a_read():
    times = {"a": (1.3, 0.5), "b": (1.0, 0.96), "c": (1.2, 0.9)}
    results = [
        (f"blocks/q4_0/{shape}/m1-cold/{name}", seconds, {"bytes" if name == "read" else "operations": 1})
        for shape, (peer, read) in times.items()
        for name, seconds in (("lanewise", 1), ("ort", peer), ("read", read))
    ]
    row = summary("avx512", *results)["M = 1 out of cache, over 1.25 × the peer or 0.95 × the read"]
    assert (row[0], row[2], row[5]) == ("3", "0.96", "2")


def test_copies_of_a_graph_leave_the_first_ones_result():
    x, w, y = np.float32([1, 2, 3]), np.float32([10, 20, 30]), np.zeros(3, np.float32)
    entry = Graph("t = Add(x, w) y = Neg(t)", {"x": x}, {"w": w}, {"y": y}, 1).entry(copies=3)
    assert (entry.label, y.tolist()) == ("Add+Neg", [-11, -22, -33])


def test_lanewise_and_onnx_runtime_are_held_against_the_dequantized_weights(tmp_path):
    chosen = [
        "transformers",
        "--filter",
        "(q4_0|nbits4-32-zp)/135m-down/m16",
        "--seconds",
        "0.001",
        "--rounds",
        "1",
    ]
    folders = ["--build", ROOT / "build" / "benchmarks" / "bench", "--out", tmp_path]
    subprocess.run(
        [sys.executable, "-m", "lanewise_bench", "run", *folders, *chosen], cwd=ROOT / "bench", check=True
    )
    entries = json.loads((tmp_path / "results.json").read_text())["benchmarks"]
    errors = [entry["error"] for entry in entries if entry["name"].startswith("transformers/")]
    assert len(errors) == 4 and all(0.003 < error < 0.008 for error in errors)
