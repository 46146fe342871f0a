"""python -m lanewise.tflite destroys nothing. test_outputs.py has the other rules of its helper."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lanewise


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


@pytest.mark.parametrize(("output", "cause"), [("m.lwp", "File too large"), ("m.tflite", "is also an input")])
def test_the_old_files_stay(tmp_path, output, cause):
    shutil.copyfile(
        Path(os.environ["LANEWISE_TEST_DATA"], "mlperf-tiny/kws_ref_model.tflite"), tmp_path / "m.tflite"
    )
    (tmp_path / "m.lwp").write_bytes(b"precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = subprocess.run(
        [sys.executable, "-Bm", "lanewise.tflite", "m.tflite", output],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(lanewise.__file__).parents[1])},
        preexec_fn=small_disk,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert done.stderr.startswith(f"lanewise: {output}: ")
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
