"""GEMM and convolution on float32, bfloat16 and float16."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise
from lanewise import Fusion, Quant

DTYPES = [np.float32, ml_dtypes.bfloat16, np.float16]


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_gemm_with_plain_and_packed_weights(dtype):
    x, stored, bias = normal(2, 9, 70), normal(33, 70, dtype=dtype), normal(33, dtype=dtype)
    y = lanewise.gemm(x, stored.T, bias)
    assert y.dtype == np.float32
    assert_allclose(y, x.astype(float) @ stored.T.astype(float) + bias.astype(float), atol=2e-5)
    packed = pickle.loads(pickle.dumps(lanewise.pack_gemm_weights(stored.T)))
    assert packed.dtype == dtype
    assert_array_equal(lanewise.gemm(x, packed, bias), y, strict=True)
    assert_array_equal(lanewise.gemm(x[1, 4:5], packed, bias), y[1, 4:5])


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_output_has_the_dtype_of_the_input_and_is_rounded_once(dtype):
    x, w, bias = normal(5, 40, dtype=dtype), normal(40, 18, dtype=dtype), normal(18)
    wide = lanewise.gemm(x, w, bias, dtype=np.float32)
    assert_array_equal(lanewise.gemm(x, w, bias), wide.astype(dtype), strict=True)


@pytest.mark.parametrize("groups", [1, 6])
def test_conv_and_its_transpose_are_adjoint(groups):
    x, w, moves = (
        normal(1, 7, 9, 6),
        normal(6, 3, 3, 6 // groups),
        {"stride": 2, "padding": 1, "groups": groups},
    )
    y = lanewise.conv(x, lanewise.pack_conv_weights(w, x.shape, **moves), **moves)
    window = x[0, 1:4, 1:4, : 6 // groups]
    assert_allclose(y[0, 1, 1, 0], (window * w[0]).sum(), rtol=1e-5)
    back = w.transpose(3, 1, 2, 0) if groups == 1 else w
    z = lanewise.transposed_conv(y, lanewise.pack_transposed_conv_weights(back, y.shape, **moves), **moves)
    assert_allclose((z * x).sum(), (y * y).sum(), rtol=1e-5)


def test_fusion_equals_the_separate_steps():
    x, w, residual = normal(11, 24), normal(24, 17), normal(11, 17)
    result = lanewise.gemm(x, w, clamp=(-3, 4))
    wanted = lanewise.activate(np.clip(result + residual, -2, 5), "gelu")
    fusion = Fusion(residual=residual, clamp=(-2, 5), function="gelu")
    assert lanewise.gemm(x, w, clamp=(-3, 4), fusion=fusion, out=residual) is residual
    assert_array_equal(residual, wanted)
    assert_array_equal(
        lanewise.gemm(x, w, clamp=(-3, 4), fusion=Fusion(function="silu")), lanewise.activate(result, "silu")
    )


def test_what_belongs_to_the_other_kind_of_layer_is_refused():
    x, w = normal(2, 3), normal(3, 4)
    with pytest.raises(lanewise.Error, match=r"input\.dtype is fp32, but must be int8 or uint8"):
        lanewise.gemm(x, w.astype(np.int8), weights_quant=Quant(1))
    with pytest.raises(lanewise.Error, match="fp64"):
        lanewise.gemm(x, w.astype(np.float64))
    with pytest.raises(lanewise.Error, match="only an 8-bit layer"):
        lanewise.gemm(x, w, fusion=Fusion(residual=normal(2, 4), result_quant=Quant(2)))
    quants = dict.fromkeys(("input_quant", "weights_quant", "output_quant"), Quant(1))
    with pytest.raises(lanewise.Error, match="takes its function as a table"):
        lanewise.gemm(x.astype(np.int8), w.astype(np.int8), **quants, fusion=Fusion(function="silu"))
