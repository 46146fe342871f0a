"""GEMM and convolution on int16 inputs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from lanewise import Quant

ONE = Quant(1)


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def test_gemm_rounds_as_tflite_does_with_a_64_bit_bias():
    x, w, bias = (
        integers(np.int16, 7, 700),
        integers(np.int8, 700, 21),
        integers(np.int32, 21).astype(int) * 4,
    )
    reals = np.linspace(1e-6, 3e-6, 21)
    multiplier, exponent = lanewise.multipliers(reals).astype(int).T
    shift = 15 - exponent
    wanted = ((x.astype(int) @ w + bias) * ((multiplier + 2**15) >> 16) + (1 << shift - 1)) >> shift
    options = {"multipliers": lanewise.multipliers(reals, short=True), "single_round": True}
    for weights in w, lanewise.pack_gemm_weights(w, input_dtype=np.int16):
        found = lanewise.gemm(x, weights, bias, input_quant=ONE, output_quant=ONE, **options)
        assert_array_equal(found, wanted.astype(np.int16), strict=True)


def test_a_short_multiplier_does_not_round_up_to_one():
    assert lanewise.multipliers(1 - 2**-20, short=True).tolist() == [[0x7FFF << 16, 0]]


def test_depthwise_sums_with_packed_weights():
    x, w = integers(np.int16, 1, 9, 20), integers(np.int8, 20, 3, 1)
    packed = lanewise.pack_conv_weights(w, x.shape, groups=20, input_dtype="int16")
    wanted = sum(x[:, tap : tap + 7].astype(np.int32) * w[:, tap, 0] for tap in range(3))
    assert_array_equal(lanewise.conv(x, packed, groups=20), wanted, strict=True)


def test_a_zero_point_is_refused():
    x, w = integers(np.int16, 2, 3), integers(np.int8, 3, 4)
    with pytest.raises(lanewise.Error, match="zero point 5, but with an int16 input it must be 0"):
        lanewise.gemm(x, w, input_quant=Quant(1, 5))
