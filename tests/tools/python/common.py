"""What several of the package's tests use."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

import lanewise
from lanewise import _core


def integers(shape, dtype):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def product(a, b):
    return a.astype(np.int32) @ b.astype(np.int32)


def python(program, **changes):
    """Runs in a new process, which finds this package and these tests."""
    folders = os.pathsep.join(map(str, (Path(lanewise.__file__).parents[1], Path(__file__).parent)))
    environment = os.environ | {"PYTHONPATH": folders} | changes
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, timeout=120)


def gemm_program(weights):
    """x [batch, K] times packed weights gives sums, and y is x as float32."""
    builder, (depth, columns) = _core.new_builder(), weights.shape
    batch = _core.add_symbol(builder, "batch", 2)

    def add(name, kind, dtype=None, shape=None, *, values=None, quant=None, source=None):
        return _core.add_tensor(builder, name, kind, values, dtype, shape, None, 0, quant, 0, None, source)

    def command(op_type, *tensors):
        _core.add_command(
            builder, struct.pack("<HHIII8x", 1, op_type, 0, len(tensors) - 1, 1) + b"".join(tensors)
        )

    x = add("x", "input", "uint8", (batch, depth), quant=lanewise.Quant(0.5))
    add("w", "constant", values=weights)
    packed = add("packed", "constant", weights.dtype, weights.shape, source="w")
    command(257, x, packed, bytes(384), bytes(384), add("sums", "output", "int32", (-1, columns)))
    command(256, x, add("y", "output", "float32", (-1, depth)))
    return lanewise.Program(_core.build_program(builder))
