"""The Python binding, against numpy."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import lanewise
from common import integers, product, python
from lanewise import Quant


def test_gemm_takes_any_strides():
    a, b = integers((3, 10, 14), np.uint8)[:, ::-2, ::2], integers((9, 7), np.int8).T
    assert_array_equal(lanewise.gemm(a, b), product(a, b), strict=True)
    out = np.zeros((3, 9, 10), np.int32)
    view = out.transpose(0, 2, 1)[:, ::2]
    assert lanewise.gemm(a, np.broadcast_to(b, (3, 7, 9)), out=view) is view
    assert_array_equal(view, product(a, b))
    assert not out[:, :, 1::2].any()


def test_gemm_with_scales_per_row_and_column():
    a, b, bias = integers((2, 3, 8), np.int8), integers((8, 5), np.uint8), np.arange(5, dtype=np.float32)
    rows, columns = np.float32([[1, 2, 4], [8, 16, 32]]), np.float32([1, 2, 4, 8, 16]) / 64
    quants = {"input_quant": Quant(rows, 3), "weights_quant": Quant(columns, range(5), axis=-1)}
    wanted = product(a.astype(int) - 3, b - np.arange(5)) * rows[..., None] * columns + bias
    found = lanewise.gemm(a, b, bias, **quants, clamp=(0, np.inf), dtype=np.float32)
    assert_array_equal(found, np.maximum(wanted, 0).astype(np.float32), strict=True)


def test_packed_weights_survive_pickling_and_packing_again():
    a, b = integers((6, 20), np.uint8), integers((20, 33), np.int8)
    packed = pickle.loads(pickle.dumps(lanewise.pack_gemm_weights(b, (1, 20), quant=Quant(1, 2))))
    for weights in (packed, lanewise.pack_gemm_weights(packed, a.shape)):
        assert_array_equal(lanewise.gemm(a, weights), product(a, b.astype(int) - 2))


def test_conv_with_every_window_argument():
    x, w = integers((2, 9, 11, 6), np.uint8), integers((4, 2, 3, 3), np.int8)
    window = {"stride": (2, 1), "dilation": (1, 2), "padding": [(1, 0), 2], "groups": 2}
    padded = np.pad(x.astype(np.int32) - 5, [(0, 0), (1, 0), (2, 2), (0, 0)]).reshape(2, 10, 15, 2, 3)
    patches = sliding_window_view(padded, (2, 5), axis=(1, 2))[:, ::2, ..., ::2]
    wanted = np.einsum("nyxgcij,goijc->nyxgo", patches, w.reshape(2, 2, 2, 3, 3)).reshape(2, 5, 11, 4)
    for weights in (w, lanewise.pack_conv_weights(w, x.shape, **window)):
        assert_array_equal(lanewise.conv(x, weights, **window, input_quant=Quant(1, 5)), wanted, strict=True)


def test_conversions():
    x = np.float32([[0.5, 1.5, -300], [2.5, 300, 7]]).T
    q = lanewise.quantize(x, Quant([1, 0.5], [0, 1], axis=1), np.int8)
    assert_array_equal(q, np.int8([[0, 6], [2, 127], [-128, 15]]), strict=True)
    assert_array_equal(lanewise.dequantize(q, Quant(2, 1)), (q.astype(np.float32) - 1) * 2, strict=True)
    assert_array_equal(lanewise.convert(x, ml_dtypes.bfloat16), x.astype(ml_dtypes.bfloat16), strict=True)
    assert lanewise.quantize(np.array(2.5), Quant(1)) == 2
    assert lanewise.convert(np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("rounding", "wanted"),
    [
        ("even", [2, -2, 3]),
        ("zero", [2, -1, 2]),
        ("up", [3, -1, 3]),
        ("down", [2, -2, 2]),
        ("away", [3, -2, 3]),
    ],
)
def test_rounding(rounding, wanted):
    assert (
        lanewise.quantize(np.float32([2.5, -1.5, 2.75]), Quant(1), "int8", rounding=rounding).tolist()
        == wanted
    )


def test_a_float_bias_makes_the_output_float():
    a, b, bias = integers((2, 8), np.int8), integers((8, 5), np.int8), np.arange(5, dtype=np.float32)
    assert_array_equal(
        lanewise.gemm(a, b, bias, input_quant=Quant(1), weights_quant=Quant(1)),
        product(a, b).astype(np.float32) + bias,
        strict=True,
    )


def test_a_quant_is_a_value():
    scales = np.float32([1, 2])
    quant = Quant(scales, 3, axis=0)
    scales[0] = 5
    assert quant == Quant([1, 2], [3, 3], 0) != Quant([1, 2], [3, 3])
    assert len({Quant(2), Quant(2.0, 0), Quant(np.float32(2), np.uint8(0))}) == 1
    assert repr(Quant(0.1, 3)) == "Quant(0.1, 3)"
    with pytest.raises(ValueError, match="read-only"):
        quant.scale[0] = 5


def test_broadcast_batches_and_no_hint_can_be_packed():
    a, b = integers((3, 5, 8), np.uint8), integers((8, 4), np.int8)
    for weights in (b, np.broadcast_to(b, (3, 8, 4))):
        assert_array_equal(lanewise.gemm(a, lanewise.pack_gemm_weights(weights)), product(a, b))


A, B, IMAGE = np.ones((2, 3), np.uint8), np.ones((3, 4), np.int8), np.ones((1, 3, 2), np.uint8)
BAD_CALLS = [
    (lambda: lanewise.gemm(A, B.T), lanewise.Error, r"^gemm: weights.sizes\[0\] is 4"),
    (lambda: lanewise.gemm(A, B, input_quant=Quant(0)), lanewise.Error, "input.quant.scale is 0"),
    (lambda: lanewise.gemm(A, B, input_quant=Quant(1, 2**32)), ValueError, "zero_point is"),
    (lambda: lanewise.gemm(A, B, input_quant=Quant(1, 0.5)), ValueError, "zero_point is"),
    (lambda: lanewise.gemm(A, B, weights_quant=Quant([1, 2], axis=1)), ValueError, r"needs \(4,\)"),
    (lambda: lanewise.gemm(A, B, weights_quant=Quant(1, axis=2)), ValueError, "axis is 2, but the rank is 2"),
    (lambda: lanewise.convert(A, out=np.broadcast_to(A, A.shape)), ValueError, "read-only"),
    (lambda: lanewise.convert(A, np.int8, out=A.copy()), TypeError, "out has dtype uint8"),
    (lambda: lanewise.convert(A.astype(">i4")), TypeError, "input has dtype >i4"),
    (lambda: lanewise.convert(A, bool), TypeError, "output has dtype bool"),
    (lambda: lanewise.conv(A, B), ValueError, "input has rank 2"),
    (lambda: lanewise.conv(IMAGE, IMAGE, stride=0), ValueError, "stride is 0"),
    (lambda: lanewise.conv(IMAGE, IMAGE, padding=[(1, -1)]), ValueError, "padding is"),
    (lambda: lanewise.conv(IMAGE, IMAGE, dilation=(1, 1)), ValueError, "dilation has 2 entries"),
    (lambda: lanewise.conv(IMAGE, IMAGE, groups=2**32 + 1), ValueError, "groups is"),
    (lambda: lanewise.conv(IMAGE, IMAGE, padding="same"), ValueError, "padding is 'same'"),
    (lambda: lanewise.conv(IMAGE, IMAGE, stride=1.5), ValueError, "stride is 1.5"),
    (lambda: lanewise.conv(IMAGE, A), lanewise.Error, "weights"),
    (lambda: lanewise.conv(IMAGE, IMAGE, dilation=2**32 - 1), lanewise.Error, "dilation"),
    (lambda: lanewise.gemm(A.tolist(), B), TypeError, "input is of type list"),
    (lambda: lanewise.gemm(A[0, 0, ...], B), lanewise.Error, "input"),
    (lambda: lanewise.gemm(A, B, input_quant=(1, 0)), TypeError, "must be a Quant"),
    (lambda: lanewise.gemm(A, B, input_quant=Quant([1, 2, 3])), ValueError, r"per row, needs \(2,\)"),
    (lambda: lanewise.gemm(A, B, clamp=6), ValueError, r"must be \(min, max\)"),
    (lambda: lanewise.gemm(A, B, clamp=(0, None)), TypeError, "clamp's max is None"),
    (lambda: lanewise.gemm(A, B, fusion=A), TypeError, "must be a Fusion"),
    (lambda: lanewise.gemm(A, lanewise.PackedWeights(b"LWPW", "int8", (3, 4))), lanewise.Error, "weights"),
    (lambda: lanewise.pack_gemm_weights(B, (1, -3)), ValueError, "input_shape is -3"),
    (lambda: lanewise.convert(np.ones((1,) * 9)), lanewise.Error, "rank 9"),
    (lambda: lanewise.convert(A, rounding="half"), ValueError, "one of even, zero"),
    (lambda: lanewise.add(A, B), lanewise.Error, "sizes"),
    (lambda: lanewise.multipliers([1, -1]), lanewise.Error, "multiplier"),
    (lambda: Quant("1"), TypeError, "scale is '1'"),
    (lambda: Quant([1, 2], [0, 0, 0]), ValueError, "scale has shape"),
]


@pytest.mark.parametrize(("call", "kind", "message"), BAD_CALLS)
def test_bad_calls_name_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_missing_library_names_the_variable(tmp_path):
    assert (
        b"set LANEWISE_LIBRARY"
        in python("import lanewise", LANEWISE_LIBRARY=str(tmp_path / "none.so")).stderr
    )
