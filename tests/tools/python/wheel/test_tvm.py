"""The TVM-FFI module, through apache-tvm-ffi."""

import numpy as np
import pytest
import tvm_ffi
from numpy.testing import assert_array_equal

import lanewise
from common import integers, product
from lanewise import Quant

MODULE = lanewise.tvm.load()
A, B = integers((10, 14), np.uint8)[::2, ::2], integers((9, 7), np.int8).T
IMAGE, FILTERS = integers((2, 9, 11, 6), np.uint8), integers((4, 2, 3, 3), np.int8)


def test_convert():
    x, out = np.linspace(-3, 3, 12, dtype=np.float32).reshape(3, 4), np.empty((4, 3), np.int8).T
    scales, zero_points = np.float32([0.5, 0.25, 0.125]), np.int32([0, 1, -2])
    assert MODULE.convert(x, out, None, (scales, zero_points, 0)) is None
    assert_array_equal(out, np.rint(x / scales[:, None]) + zero_points[:, None])
    MODULE.convert(tvm_ffi.from_dlpack(out), tvm_ffi.from_dlpack(x), (2, 1))
    assert_array_equal(x, (out - 1) * 2)


def test_gemm():
    sums, bias = np.empty((5, 9), np.int32), np.arange(9, dtype=np.int32)
    MODULE.gemm(A, B, None, sums)
    assert_array_equal(sums, product(A, B))
    out, scales = np.empty((5, 9), np.uint8), np.linspace(1, 2, 9, dtype=np.float32)
    MODULE.gemm(A, B, bias, out, (0.5, 3), (scales, None, 1), (300.0, 128), (100, 200))
    quants = {
        "input_quant": Quant(0.5, 3),
        "weights_quant": Quant(scales, axis=1),
        "output_quant": Quant(300, 128),
    }
    assert_array_equal(out, lanewise.gemm(A, B, bias, **quants, clamp=(100, 200)))


def test_conv():
    moves = {"stride": (2, 1), "dilation": (1, 2), "padding": [(1, 2), (0, 2)], "groups": 2}
    wanted = lanewise.conv(IMAGE, FILTERS, **moves, input_quant=Quant(1, 5), clamp=(0, np.inf))
    out = np.empty_like(wanted)
    MODULE.conv(
        IMAGE,
        FILTERS,
        None,
        out,
        (1, 5),
        None,
        None,
        (0, np.inf),
        [2, 1],
        tvm_ffi.Shape((1, 2)),
        (1, 0),
        2,
        2,
    )
    assert_array_equal(out, wanted)


OUT = np.zeros((5, 9), np.int32)


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("gemm", (A, B.T, None, OUT), ValueError, r"^gemm: weights.sizes\[0\] is 9"),
        ("gemm", (A, B), TypeError, "gemm: output must be a tensor"),
        ("gemm", (A, B, 3, OUT), TypeError, "bias must be a tensor"),
        ("gemm", (A, B, None, OUT, 0.5), TypeError, r"input_quant must be \(scale"),
        ("gemm", (A, B, None, OUT, (1, 2**40)), ValueError, "a zero point must be"),
        ("gemm", (A, B, None, OUT, None, (np.ones(8, np.float32), None, 1)), ValueError, "vector of 9 fp32"),
        ("gemm", (A, B, None, OUT, None, (np.ones(9, np.float32), None, 2)), ValueError, "axis must be"),
        ("gemm", (A, B, None, OUT, None, None, None, ("0", 1)), TypeError, "clamp's min"),
        ("gemm", (A, B, None, OUT, *[None] * 5), TypeError, "too many"),
        (
            "conv",
            (IMAGE, FILTERS, None, OUT, *[None] * 4, (1, 1, 1)),
            ValueError,
            "stride must be one number",
        ),
        ("conv", (IMAGE, FILTERS, None, OUT, *[None] * 4, 0), ValueError, "stride must be an integer from 1"),
        ("convert", (np.ones(2, bool), OUT), ValueError, "^convert: input: .*bool"),
        ("gemm", (A, B, None, OUT, None, (0.5, 0)), ValueError, "gemm: input_quant is missing"),
        ("gemm", (A, B, None, OUT.view(np.float32), (0.5, 1)), ValueError, "weights_quant is missing"),
        (
            "conv",
            (IMAGE, FILTERS, None, OUT.view(np.uint8), (2, 1), (2, 0)),
            ValueError,
            "output_quant is missing",
        ),
        ("convert", (OUT.astype(np.int8), OUT, (0.5, 1)), ValueError, "convert: output_quant is missing"),
        ("convert", (OUT.astype(np.int8), OUT, None, (0.5, 1)), ValueError, "input_quant is missing"),
        ("convert", (), TypeError, "input must be a tensor"),
    ],
)
def test_errors_are_raised_and_the_output_is_untouched(name, arguments, kind, message):
    with pytest.raises(kind, match=message):
        MODULE[name](*arguments)
    assert not OUT.any()
