"""A package that was built with a C compiler alone, where numpy is the only other one. Run it as a script."""

import tempfile
from pathlib import Path

import numpy as np
from installed import command

import lanewise
from lanewise._installed import provider_path


def refusal(call):
    try:
        call()
    except (ImportError, lanewise.Error) as error:
        return str(error)
    return "it worked"


a = np.full((1, 2), 255, np.uint8)
assert lanewise.gemm(a, a.T).tolist() == [[130050]]
assert lanewise.softmax(a, input_quant=lanewise.Quant(1)).tolist() == [[128, 128]]
assert Path(lanewise.tvm.library_path()).is_file()
assert provider_path().is_file()

for package, call in {
    "libsleef-dev": lambda: lanewise.activate(a.astype(np.float32), "sin"),
    "package onnxruntime": lambda: lanewise.onnxruntime,
    "install ml_dtypes": lambda: lanewise.convert(a, "bfloat16"),
    "install tflite": lambda: lanewise.tflite,
    "install apache-tvm-ffi": lanewise.tvm.load,
}.items():
    assert package in refusal(call), refusal(call)

with tempfile.TemporaryDirectory() as folder:
    for package, start in {"libpng-dev": b"\x89PNG\r\n\x1a\n", "libjpeg-dev": b"\xff\xd8\xff\xe0"}.items():
        Path(folder, "picture").write_bytes(start + bytes(64))
        done = command("preprocess", "picture", "out.npy", "--size", "4x4", cwd=folder)
        assert package in done.stderr, done.stderr
print("The bare build works, and names what it lacks.")
