"""Transposed convolution, fusion and fixed point."""

import itertools
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import integers, product
from lanewise import Fusion, Quant


def test_transposed_conv_with_every_window_argument():
    x, w = integers((2, 4, 5, 6), np.uint8), integers((4, 3, 2, 3), np.int8)
    moves = {
        "stride": (2, 3),
        "dilation": (1, 2),
        "padding": [(1, 0), 1],
        "output_padding": (1, 0),
        "groups": 2,
    }
    whole = np.zeros((2, 10, 15, 4), np.int32)
    for i, j, group in itertools.product(range(3), range(2), range(2)):
        taps = w[2 * group : 2 * group + 2, i, j].T
        part = product(x[..., 3 * group : 3 * group + 3].astype(int) - 7, taps)
        whole[:, i : i + 8 : 2, 2 * j : 2 * j + 13 : 3, 2 * group : 2 * group + 2] += part
    for weights in (w, lanewise.pack_transposed_conv_weights(w, x.shape, **moves)):
        found = lanewise.transposed_conv(x, weights, **moves, input_quant=Quant(1, 7))
        assert_array_equal(found, whole[:, 1:, 1:-1], strict=True)


def test_packed_weights_are_right_or_refused_with_other_arguments():
    x, w = integers((1, 5, 5, 8), np.uint8), integers((8, 3, 3, 8), np.int8)
    packers = (lanewise.pack_conv_weights, lanewise.pack_transposed_conv_weights)
    layers = (lanewise.conv, lanewise.transposed_conv)
    for (i, pack), (j, layer), stride in itertools.product(enumerate(packers), enumerate(layers), (1, 2)):
        packed = pack(w, x.shape, stride=2)
        if i == j:
            assert_array_equal(layer(x, packed, stride=stride), layer(x, w, stride=stride))
        else:
            with pytest.raises(lanewise.Error, match="weights"):
                layer(x, packed, stride=stride)


LAYERS = {
    "gemm": partial(lanewise.gemm, integers((50, 24), np.uint8), integers((24, 17), np.int8)),
    "conv": partial(
        lanewise.conv, integers((1, 7, 8, 4), np.uint8), integers((9, 3, 2, 4), np.int8), padding=1
    ),
}
RESULT, RESIDUAL, SUM, OUTPUT = Quant(900, 120), Quant(700, 3), Quant(1300, 60), Quant(0.1, 9)


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
@pytest.mark.parametrize("fixed_point", [False, True])
def test_fusion_equals_the_separate_calls(layer, fixed_point):
    layer = partial(layer, input_quant=Quant(1), weights_quant=Quant(1))
    result = layer(output_quant=RESULT, clamp=(10, 240))
    residual, table = integers(result.shape, np.uint8), integers((256,), np.uint8)
    adding = {"clamp": (70, 200), "fixed_point": fixed_point}
    total = lanewise.add(result, residual, a_quant=RESULT, b_quant=RESIDUAL, output_quant=SUM, **adding)
    assert len(np.unique(total)) > 50
    fusion = Fusion(residual=residual, residual_quant=RESIDUAL, result_quant=RESULT, **adding)
    assert_array_equal(layer(output_quant=SUM, clamp=(10, 240), fusion=fusion), total, strict=True)
    fusion.sum_quant, fusion.table = SUM, table
    assert layer(output_quant=OUTPUT, clamp=(10, 240), fusion=fusion, out=residual) is residual
    assert_array_equal(residual, table[total])
    assert_array_equal(
        layer(output_quant=OUTPUT, clamp=(10, 240), fusion=Fusion(table=table, result_quant=RESULT)),
        table[result],
    )


def test_residual_first_is_the_other_order_of_adding():
    result, residual = np.indices((256, 256), np.uint8)
    own, other, total = Quant(0.03, 11), Quant(0.07, 200), Quant(0.1, 140)
    orders = [
        lanewise.add(result, residual, a_quant=own, b_quant=other, output_quant=total),
        lanewise.add(residual, result, a_quant=other, b_quant=own, output_quant=total),
    ]
    assert (orders[0] != orders[1]).any()
    for first, wanted in enumerate(orders):
        fusion = Fusion(residual=residual, residual_quant=other, result_quant=own, residual_first=first)
        found = lanewise.gemm(
            result[:, :1],
            np.ones((1, 256), np.int8),
            input_quant=own,
            weights_quant=Quant(1),
            output_quant=total,
            fusion=fusion,
        )
        assert_array_equal(found, wanted)


def test_fixed_point_rounds_twice_or_once():
    x, one = np.int8([[5], [-6], [101]]), np.ones((1, 1), np.int8)
    quarter = lanewise.multipliers(0.25)
    assert_array_equal(quarter, np.int32([[2**30, -1]]), strict=True)
    gemm = partial(lanewise.gemm, x, one, input_quant=Quant(1), output_quant=Quant(1), multipliers=quarter)
    assert gemm().ravel().tolist() == [2, -2, 26]
    assert gemm(single_round=True).ravel().tolist() == [1, -1, 25]


def test_a_sum_may_pass_int32():
    x, w = np.full((1, 100_000), 255, np.uint8), np.full((100_000, 2), -128, np.int8)
    ones = np.ones((33_026, 1), np.uint8)
    assert lanewise.gemm(ones.T, ones).tolist() == [[33_026]]
    unit = Quant(1.0)
    for weights in w, lanewise.pack_gemm_weights(w):
        real = lanewise.gemm(x, weights, input_quant=unit, weights_quant=unit, dtype=np.float32)
        assert real.tolist() == [[-100_000 * 255 * 128] * 2]
