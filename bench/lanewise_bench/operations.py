"""ONNX Runtime beside elementwise commands, pools and softmax. The structs mirror bench/operations.h."""

import ctypes as c
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from .arrays import DTYPES, view
from .layer import Array
from .peers.ort import bound_call

_ATTRIBUTES: dict[str, dict[str, Any]] = {"QuickGelu": {"alpha": 1.0}, "QLinearSoftmax": {"opset": 13}}


class _Operand(c.Structure):
    _fields_ = (
        ("sizes", c.c_int64 * 4),
        ("data", c.c_void_p),
        ("dtype", c.c_uint32),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
    )

    def array(self) -> Array:
        return view(self.data, DTYPES[self.dtype], tuple(self.sizes))


class Operation(c.Structure):
    _fields_ = (
        ("onnx_operator", c.c_char_p),
        *((name, _Operand) for name in ("input", "other", "output")),
        *((name, c.c_int32) for name in ("window", "stride", "pad", "channels_first")),
    )


def _operator(job: Operation) -> tuple[str, dict[str, Any]]:
    name = job.onnx_operator.decode()
    attributes = _ATTRIBUTES.get(name, {})
    if job.window:
        attributes = {"kernel_shape": [job.window] * 2, "strides": [job.stride] * 2, "pads": [job.pad] * 4}
    if "AveragePool" in name:
        attributes = attributes | {"channels_last": int(not job.channels_first)}
    return "NhwcMaxPool" if name == "MaxPool" and not job.channels_first else name, attributes


def onnx_runtime(item: str, job: Operation) -> tuple[Callable[[], object], str]:
    """A call on the job's own buffers, whose result has been compared with Lanewise's, and its operator."""
    name, attributes = _operator(job)
    inputs, constants, names = {}, {}, []
    for side in ("input", "other", "output") if job.other.data else ("input", "output"):
        operand = getattr(job, side)
        if side != "output":
            inputs[side] = operand.array()
            names.append(side)
        if name.startswith("QLinear"):
            constants[f"{side}_scale"] = np.array(operand.scale, np.float32)
            constants[f"{side}_zero"] = np.array(operand.zero_point, DTYPES[operand.dtype])
            names += [f"{side}_scale", f"{side}_zero"]
    outputs = {"output": job.output.array()}
    if name == "DynamicQuantizeLinear":
        outputs |= {"scale": np.zeros((), np.float32), "zero": np.zeros((), np.uint8)}
    domain = "com.microsoft" if name.startswith(("Q", "Nhwc")) else ""
    node = helper.make_node(name, names, list(outputs), domain=domain, **attributes)
    own = outputs["output"].astype(np.float32)
    call = bound_call([node], constants, inputs, outputs, 1)
    outputs["output"][...] = 0
    call()
    # Its 8-bit softmax is another arithmetic, and so are its kernels for CPUs other than x86.
    allowed = 1e-5 if outputs["output"].dtype == np.float32 else 1
    if not np.allclose(outputs["output"], own, rtol=0, atol=allowed):
        raise RuntimeError(f"{item}: Lanewise and ONNX Runtime disagree")
    return call, name
