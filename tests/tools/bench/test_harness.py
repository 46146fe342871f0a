"""The C harness as tools/bench.sh builds it, and the check of the contestants' outputs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lanewise_bench.layer import Judgement, Layer, judge

ROOT = Path(__file__).parents[3]
BUILD = ROOT / "build" / "benchmarks" / "bench"
GEMM = "model,layer,m,k,n\n"
CONV = "model,layer,height,width,in_channels,out_channels,kernel,stride,pad,groups"


def bench(*arguments):
    return subprocess.run([BUILD / "lanewise-bench", *arguments], capture_output=True, text=True)


def measure(tmp_path, *arguments):
    done = bench(*arguments, "--seconds", "0.001", "--rounds", "1", "--json", tmp_path / "out.json")
    assert done.returncode == 0, done.stderr
    return {entry["name"]: entry for entry in json.loads((tmp_path / "out.json").read_text())["benchmarks"]}


@pytest.mark.parametrize(
    "text",
    [
        GEMM + "a,b,2,3,5",
        "\ufeffModel, Layer, M, K, N\r\n\r\na, b, 2, 3, 5\r\n,,,,\r\n",
        'model;layer;m;k;n;\r"a";"b";"2";3;5;\r',
    ],
)
def test_shape_files_as_people_save_them(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    cases = measure(tmp_path, "--shapes", tmp_path / "s.csv")
    assert {name: case["operations"] for name, case in cases.items()} == {"layers/small-m/a/b/lanewise": 60}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("model,layer,m,n\na,b,1,1", "no column 'k': the header must be"),
        (GEMM.encode("utf-16"), "UTF-16"),
        (GEMM + "a,b,2,3", "line 2: n is ''"),
        (GEMM + "a,b,2,x,5", "line 2: k is 'x'"),
        (GEMM + "a,b,0,3,5", "line 2: m is 0"),
        (GEMM + "a,b,1000000,1000000,1", "larger than the limit"),
        (GEMM + "a,b,1,1,1\na,b,2,2,2", "two cases are named"),
        (CONV + "\na,b,8,8,6,8,3,1,1,4", "groups must divide"),
        (CONV + "\na,b,2,8,8,8,5,1,1,1", "the kernel is larger"),
    ],
)
def test_bad_shape_files(tmp_path, content, message):
    (tmp_path / "s.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = bench("--shapes", tmp_path / "s.csv")
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], 'there is no suite "nothing"'),
        (["--filter", "("], '--filter is "("'),
        (["--filter", "nothing"], "no case is left"),
        (["--rounds", "101"], "from 1 to 100"),
        (["--seconds"], "lacks its value"),
        (["--isa", "mmx"], "the tiers are"),
    ],
)
def test_bad_options(arguments, message):
    done = bench(*arguments)
    assert done.returncode == 1 and message in done.stderr


def test_networks_have_their_published_work(tmp_path):
    """torchvision gives 4.09 and 0.30 billion multiply-accumulates."""
    cases = measure(tmp_path, "networks", "--filter", "1-thread").values()
    found = [(case["label"], round(case["operations"] / 2e9, 2)) for case in cases]
    assert found == [("54 layers", 4.09), ("53 layers", 0.30)]


def test_judge_tells_near_ties_from_errors():
    image = np.array([5, 6, 7], np.uint8).reshape(3, 1, 1)
    weights, bias, scales = np.ones((1, 1, 1, 1), np.int8), np.zeros(1, np.int32), np.full(1, 0.5, np.float32)
    layers = [Layer(True, image, weights, bias, scales, (3, 1, 1))]
    assert judge(layers, [np.array([2, 3, 4], np.uint8)]) == Judgement(3, 0, 0)
    assert judge(layers, [np.array([3, 3, 4], np.uint8)]) == Judgement(3, 1, 0)
    assert judge(layers, [np.array([2, 4, 4], np.uint8)]) == Judgement(3, 0, 1)


def test_the_reference_lanewise_and_a_peer_agree(tmp_path):
    """In a process of its own, since the harness runs once."""
    rows = "a,b,9,7,6,10,3,2,1,2,1\na,c,9,9,8,8,3,1,2,8,2\na,d,6,6,3,5,2,1,0,1,1"
    (tmp_path / "conv.csv").write_text(f"{CONV},dilation\n{rows}")
    (tmp_path / "gemm.csv").write_text(GEMM + "a,b,5,33,7")
    program = """
import sys
from lanewise_bench.harness import Harness
from lanewise_bench.layer import judge
from lanewise_bench.peers.ort import OnnxRuntime

def contest(item, layers, outputs, operations, threads):
    peer = OnnxRuntime().prepare(layers, "u8u8", 1)
    peer.run()
    print(judge(layers, outputs), judge(layers, peer.outputs()), outputs[0].std() > 20)

Harness(sys.argv[1]).main(sys.argv[2:], contest)
"""
    shapes = ["--shapes", tmp_path / "conv.csv", "--shapes", tmp_path / "gemm.csv", "--repeat", "1"]
    command = [sys.executable, "-c", program, BUILD / "liblanewise_bench.so", *shapes]
    output = subprocess.check_output(command, cwd=ROOT / "bench", text=True)
    for count in (200, 648, 125, 35):
        assert f"{Judgement(count, 0, 0)} {Judgement(count, 0, 0)} True" in output


def test_results_never_replace_a_shape_file(tmp_path):
    shapes = tmp_path / "s.csv"
    shapes.write_text(GEMM + "a,b,2,3,5")
    done = bench("--shapes", shapes, "--json", shapes)
    assert done.returncode == 1
    assert "is also an input" in done.stderr
    assert shapes.read_text() == GEMM + "a,b,2,3,5"
