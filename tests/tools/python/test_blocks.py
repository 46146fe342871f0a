"""Block-quantized weights, against the package gguf and against ONNX Runtime."""

import pickle

import gguf
import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import lanewise
from common import integers, python

# Where a block has its FP16 numbers.
GGUF = {
    **dict.fromkeys(("Q4_0", "Q5_0", "Q8_0", "IQ4_NL"), slice(0, 2)),
    **dict.fromkeys(("Q4_1", "Q5_1", "Q4_K", "Q5_K"), slice(0, 4)),
    "Q6_K": slice(208, 210),
}
N = 21


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def gguf_rows(name, k=512):
    length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = integers((N, k // length, size), np.uint8)
    halves = blocks[..., GGUF[name]]
    halves[...] = (normal(*halves.shape[:2], halves.shape[2] // 2) / 100).astype(np.float16).view(np.uint8)
    return blocks.reshape(N, -1)


def rounded(x, length):
    """What the input's 8 bits stand for."""
    groups = np.pad(x, ((0, 0), (0, -x.shape[1] % length))).reshape(len(x), -1, length)
    greatest = np.abs(groups).max(axis=2, keepdims=True)
    values = np.rint(groups * (np.float32(127) / greatest)).astype(np.float64) * (greatest / np.float32(127))
    return values.reshape(len(x), -1)[:, : x.shape[1]]


def assert_close(found, wanted, share):
    assert found.shape == wanted.shape
    assert np.abs(found - wanted).max() <= share * np.abs(wanted).max()


@pytest.mark.parametrize("name", GGUF)
def test_gguf_formats(name):
    data, x = gguf_rows(name), normal(19, 512)
    wanted = gguf.dequantize(data, gguf.GGMLQuantizationType[name])
    weights = lanewise.pack_block_weights(data, name)
    assert (weights.format, weights.shape) == (name.lower(), (N, 512))
    assert lanewise.embedding(np.arange(N), weights).tobytes() == wanted.tobytes()
    assert_close(lanewise.linear(x, weights), rounded(x, weights.block_length) @ wanted.T, 2e-6)


def matmul_nbits(x, k, bits, length, constants, level):
    node = helper.make_node("MatMulNBits", ["x", *constants], ["y"], domain="com.microsoft")
    attributes = {"K": k, "N": N, "bits": bits, "block_size": length, "accuracy_level": level}
    node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    values = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "g", *ends, values), opset_imports=opsets, ir_version=10
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


# ONNX Runtime takes float zero points only with 4 bits.
@pytest.mark.parametrize(
    ("bits", "points"), [*((b, p) for b in (2, 4, 8) for p in ("none", "uint8")), (4, "float")]
)
@pytest.mark.parametrize(("length", "k"), [(16, 48), (32, 72), (64, 320), (128, 136), (256, 512)])
def test_matmul_nbits(bits, points, length, k):
    blocks = -(-k // length)
    data, more = integers((N, blocks, length * bits // 8), np.uint8), {"scales": normal(N, blocks)}
    if points == "uint8":
        more["zero_points"] = integers((N, -(-blocks * bits // 8)), np.uint8)
    if points == "float":
        more["zero_points"] = normal(N * blocks) + 8
    weights = lanewise.pack_block_weights(data, f"nbits{bits}", k=k, **more)
    assert weights.block_length == length
    x, constants = normal(5, k), {"data": data} | more
    wanted = matmul_nbits(np.eye(k, dtype=np.float32), k, bits, length, constants, 0).T
    assert_close(lanewise.embedding(np.arange(N), weights), wanted, 2e-7 if points == "float" else 0)
    assert_close(lanewise.linear(x, weights), rounded(x, length) @ wanted.T, 2e-6)


def test_the_steps_after_the_product_equal_separate_calls():
    weights = lanewise.pack_block_weights(gguf_rows("Q4_0"), "q4_0")
    x, bias, residual = normal(2, 3, 512), normal(N), normal(2, 3, N)
    wanted = lanewise.activate(np.clip(lanewise.linear(x, weights) + bias, -1, 2) + residual, "silu")
    steps = {"bias": bias, "clamp": (-1, 2), "residual": residual, "activation": "silu"}
    for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
        assert_array_equal(
            lanewise.linear(x, weights, dtype=dtype, **steps), wanted.astype(dtype), strict=True
        )
    assert lanewise.linear(x, weights, residual, **steps) is residual
    assert_array_equal(residual, wanted)


class Foreign:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_any_strides_ranks_and_threads():
    data, x = gguf_rows("Q6_K"), normal(300, 512)
    weights = lanewise.pack_block_weights(data, "q6_k")
    for other in (np.asfortranarray(data), data[::-1].copy()[::-1], data.reshape(N, -1, 210), Foreign(data)):
        assert lanewise.pack_block_weights(other, "q6_k").data == weights.data
    wanted = lanewise.linear(x, weights)
    assert_array_equal(lanewise.linear(x[7], weights), wanted[7], strict=True)
    assert_array_equal(
        lanewise.linear(np.asfortranarray(x), weights, np.empty((N, 300), np.float32).T), wanted
    )
    assert lanewise.linear(x[:0], weights).shape == (0, N)
    lanewise.set_threads(3)
    try:
        assert_array_equal(lanewise.linear(x, weights), wanted)
    finally:
        lanewise.set_threads(1)
    rows, indices = lanewise.embedding(np.arange(N), weights), np.int32([[3, -1], [0, 3]]).T
    assert_array_equal(lanewise.embedding(indices, weights), rows[indices], strict=True)
    assert_array_equal(lanewise.embedding(np.array(4), weights), rows[4], strict=True)


def test_a_pickle_serves_another_tier(tmp_path):
    weights = lanewise.pack_block_weights(integers((N, 32), np.uint8), "nbits4", scales=normal(N, 2), k=50)
    (tmp_path / "given").write_bytes(pickle.dumps((normal(3, 50), weights)))
    worker = """
import os, pickle, sys, lanewise
sys.stdout.buffer.write(lanewise.linear(*pickle.load(open(os.environ["GIVEN"], "rb"))).tobytes())
"""
    done = python(worker, LANEWISE_ISA="scalar", GIVEN=str(tmp_path / "given"))
    assert done.stdout == lanewise.linear(normal(3, 50), weights).tobytes(), done.stderr.decode()
    assert weights.__getstate__() == (1, weights.data, "nbits4", (N, 50), 32)
    assert b"_blocks" not in pickle.dumps(weights)
    with pytest.raises(lanewise.Error, match="pickled BlockWeights has format 2"):
        weights.__setstate__((2, *weights.__getstate__()[1:]))


BYTES, SCALES = np.zeros((4, 32), np.uint8), np.ones((4, 2), np.float32)


@pytest.mark.parametrize(
    ("data", "format", "more", "text"),
    [
        (BYTES, "q2_k", {}, "format is 'q2_k', but must be one of q4_0"),
        (BYTES, "q4_0", {}, "a block of q4_0 has 18 bytes"),
        (np.zeros((4, 9, 20), np.uint8), "q4_0", {}, "a block of q4_0 has 18 bytes"),
        (BYTES[:, :18], "q4_0", {"block_length": 64}, "block_length is 64, but q4_0 takes 32"),
        (BYTES[:, :18], "q4_0", {"scales": SCALES}, "scales.dtype is fp32, but with q4_0"),
        (BYTES[:, :18], "q4_0", {"k": 31}, "k is 31"),
        (BYTES[0], "q4_0", {}, r"data has shape \(32,\)"),
        (SCALES, "q4_0", {}, "data has dtype float32"),
        (BYTES, "nbits4", {}, "scales is missing"),
        (BYTES, "nbits4", {"scales": SCALES.T}, r"scales has shape \(2, 4\)"),
        (BYTES, "nbits4", {"scales": np.ones((4, 3), np.float32)}, "3 scales for 32 bytes"),
        (BYTES, "nbits4", {"scales": SCALES, "block_length": 64}, r"scales.sizes are \[4, 2\]"),
        (BYTES, "nbits4", {"scales": SCALES.astype(np.float64)}, "scales.dtype is fp64"),
        (BYTES, "nbits4", {"scales": SCALES, "zero_points": BYTES[:, :2]}, r"zero_points.sizes are \[4, 2\]"),
        (BYTES, "nbits4", {"scales": SCALES, "k": 32}, "k is 32"),
    ],
)
def test_packing_refuses_by_name(data, format, more, text):
    with pytest.raises((lanewise.Error, TypeError, ValueError), match=text):
        lanewise.pack_block_weights(data, format, **more)


def test_calls_refuse_by_name_and_leave_out_alone():
    weights = lanewise.pack_block_weights(BYTES, "nbits4", scales=SCALES, k=60)
    x, out, rows = normal(2, 60), np.full((2, 4), 7, np.float32), np.full((2, 60), 7, np.float32)
    cut = lanewise.BlockWeights(weights.data[:-1], "nbits4", (4, 60), 32)
    calls = {
        "last size must be the weights' K, 60": lambda: lanewise.linear(normal(2, 64), weights, out),
        r"input has shape \(\)": lambda: lanewise.linear(np.array(1, np.float32), weights, out),
        "input.dtype is fp64": lambda: lanewise.linear(x.astype(np.float64), weights, out),
        "must come from pack_block_weights": lambda: lanewise.linear(x, BYTES, out),
        "activation is 'relu'": lambda: lanewise.linear(x, weights, out, activation="relu"),
        "bias": lambda: lanewise.linear(x, weights, out, bias=normal(5)),
        "weights.storage": lambda: lanewise.linear(x, cut, out),
        "indices has 4": lambda: lanewise.embedding(np.int64([0, 4]), weights, rows),
        r"out has shape \(2, 59\)": lambda: lanewise.embedding(np.int64([0, 1]), weights, rows[:, :59]),
        "block_length is None": lambda: lanewise.BlockWeights(weights.data, "nbits4", (4, 60)),
    }
    for text, call in calls.items():
        with pytest.raises((lanewise.Error, TypeError, ValueError), match=text):
            call()
    assert (out == 7).all() and (rows == 7).all()
