"""lanewise selftest, and its files of weights."""

import os
from pathlib import Path

from test_command_line import in_own_folder, refused, run  # noqa: F401


def tier_lines(done):
    return [line.split() for line in done.stdout.decode().splitlines() if " commands " in line]


def test_every_tier_prints_the_same_hash():
    tiers = run("info").stdout.decode().split("tiers:")[1].splitlines()[0].split()
    lines = tier_lines(run("selftest", env=os.environ | {"LANEWISE_ISA": ""}))
    assert [line[0] for line in lines] == tiers
    assert len({line[3] for line in lines}) == 1
    assert len(tier_lines(run("selftest", env=os.environ | {"LANEWISE_ISA": "scalar"}))) == 1


def test_wrong_weights_are_noticed():
    run("selftest --save-weights weights", env=os.environ | {"LANEWISE_ISA": "scalar"})
    run("selftest --load-weights weights")
    weights = bytearray(Path("weights").read_bytes())
    middle = weights.index(b"LWPW", 1) // 2
    weights[middle : middle + 1000] = bytes(1000)
    Path("weights").write_bytes(weights)
    done = run("selftest --load-weights weights", status=1)
    assert all(line[4] == "DIFFERENT" for line in tier_lines(done))
    assert b"  gemm gave" in done.stdout
    assert b"depthwise gave" not in done.stdout


def test_bad_files_of_weights():
    run("selftest --save-weights weights")
    weights = Path("weights").read_bytes()
    second = weights.index(b"LWPW", 1)
    for content, text in [
        (b"", "ends before all the weights"),
        (weights[:second], "ends before all the weights"),
        (weights[:-1], "but the packed weights take"),
        (weights + weights, "holds more than"),
        (weights[second:], "bad: gemm"),
        (b"text\n" * 99, "does not start as packed weights do"),
    ]:
        Path("bad").write_bytes(content)
        refused("selftest --load-weights bad", text)
    refused("selftest --load-weights missing", "cannot open missing")
    refused("selftest --load-weights a --save-weights b", "exclude each other", status=2)
    refused("selftest --save-weights -", "needs a file", status=2)
