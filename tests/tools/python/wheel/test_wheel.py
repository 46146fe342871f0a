"""A wheel that was built with every optional package, and repaired by auditwheel."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from installed import PACKAGE, command
from numpy.testing import assert_array_equal
from PIL import Image

import lanewise
from common import integers, product

BINARIES = [*PACKAGE.glob("*.so*"), PACKAGE / "lanewise"]


def test_one_version_everywhere():
    assert lanewise.__version__ == importlib.metadata.version("lanewise")
    assert lanewise.__version__ in command("info").stdout
    assert "Tag: cp310-abi3-" in importlib.metadata.distribution("lanewise").read_text("WHEEL")


@pytest.mark.parametrize("file", BINARIES, ids=lambda file: file.name)
def test_it_needs_only_what_every_system_has(file):
    listing = subprocess.run(["ldd", file], capture_output=True, text=True, check=True).stdout
    needed = re.findall(r"(\S+) => (.*?)(?: \(0x|$)", listing, re.MULTILINE)
    outside = {
        name for name, path in needed if not Path(path).resolve().is_relative_to(PACKAGE.parent.resolve())
    }
    assert outside <= {"libc.so.6", "libm.so.6", "libz.so.1"}  # What manylinux promises.


def test_sleef_works():
    assert lanewise.activate(np.zeros(4, np.float32), "cos").tolist() == [1] * 4


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_the_command_reads_pictures(tmp_path, suffix):
    assert Path(shutil.which("lanewise")).parent == Path(sys.executable).parent
    Image.new("RGB", (8, 8), (90, 90, 90)).save(tmp_path / f"in.{suffix}")
    done = command("preprocess", f"in.{suffix}", "out.npy", "--size", "4x4", "--dtype", "uint8", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "out.npy").ravel().tolist() == [90] * 48


def test_the_command_keeps_its_status_and_signals():
    assert command("nonsense").returncode == 2
    reader = subprocess.Popen(["true"], stdin=subprocess.PIPE)
    reader.wait()
    direct, started = (
        subprocess.run([program, "info"], stdout=reader.stdin, check=False).returncode
        for program in (PACKAGE / "lanewise", "lanewise")
    )
    assert started == direct


def test_the_provider_takes_a_node():
    a, b = integers((4, 64), np.uint8), integers((64, 32), np.int8)
    ends = [[onnx.helper.make_tensor_value_info(*end)] for end in (("a", 2, a.shape), ("y", 6, (4, 32)))]
    node = onnx.helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    graph = onnx.helper.make_graph([node], "g", *ends, [onnx.numpy_helper.from_array(b, "b")])
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)])
    session = lanewise.onnxruntime.session(model.SerializeToString())
    assert [node.op_type for node in lanewise.onnxruntime.taken_nodes(session)] == ["MatMulInteger"]
    assert_array_equal(session.run(None, {"a": a})[0], product(a, b))


def test_it_is_typed(tmp_path):
    (tmp_path / "user.py").write_text("""
import numpy as np
from numpy.typing import NDArray
import lanewise

a: NDArray[np.uint8] = np.ones((2, 2), np.uint8)
packed = lanewise.pack_gemm_weights(a, quant=lanewise.Quant(0.5))
sums: NDArray[np.int32] = lanewise.gemm(a, packed, a, dtype=np.int32)
frame, back = lanewise.preprocess([a, a], 4, color_in="nv12")
name: str = lanewise.Program(lanewise.tflite.import_model("m.tflite")).inputs[0].name
text: str = lanewise.conv(a, a)  # wrong
lanewise.activate(a, "relu")  # wrong
lanewise.gemm(a, [1])  # wrong
lanewise.nothing  # wrong
""")
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert re.findall(r"user.py:(\d+): error", done.stdout) == ["11", "12", "13", "14"], done.stdout
