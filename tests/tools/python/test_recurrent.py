"""LSTM and SVDF. The importer's tests compare their bits with TFLite Micro's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise
from lanewise import Quant

RNG = np.random.default_rng(5)


def test_lstm_follows_the_real_formula_and_keeps_its_state():
    x = RNG.integers(-32768, 32768, (2, 6, 9), np.int16)
    w, r = (RNG.integers(-128, 128, (20, depth), np.int8) for depth in (9, 5))
    hidden, cell, fraction = np.zeros((2, 5), np.int16), np.zeros((2, 5), np.int16), Quant(2**-15)
    quants = {"input_quant": fraction, "hidden_quant": fraction, "cell_quant": Quant(2**-12)}
    quants |= {"input_weights_quant": Quant(0.01), "recurrent_weights_quant": Quant(0.005)}
    found = [
        lanewise.lstm(part, w, r, None, hidden=hidden, cell=cell, **quants) for part in np.split(x, 2, 1)
    ]
    h = c = np.zeros((2, 5))
    for step, got in enumerate(np.concatenate(found, 1).transpose(1, 0, 2)):
        *gates, candidate = np.split(x[:, step] / 2**15 @ w.T * 0.01 + h @ r.T * 0.005, 4, 1)
        i, o, f = 1 / (1 + np.exp(-np.array(gates)))
        c = f * c + i * np.tanh(candidate)
        h = o * np.tanh(c)
        assert_allclose(got / 2**15, h, atol=2e-3)
    assert_array_equal(hidden, found[1][:, -1])


def test_svdf_filters_what_it_remembers():
    state, weights = np.zeros((1, 2, 2), np.int8), np.int8([[1, 2], [3, 4]])
    options = {"state": state, "weights_quant": Quant(1), "state_quant": Quant(1), "output_quant": Quant(1)}
    found = [lanewise.svdf(np.int8([x]), weights, np.int32([7]), rank=2, **options) for x in ([1, 2], [3, 4])]
    assert np.ravel(found).tolist() == [7 + 2 + 8, 7 + 1 + 6 + 6 + 16]
    assert state.tolist() == [[[1, 3], [2, 4]]]
    with pytest.raises(ValueError, match="rank is 3, but must divide the 2 filters"):
        lanewise.svdf(np.int8([[1, 2]]), weights, None, rank=3, **options)
    with pytest.raises(lanewise.Error, match=r"state\.quant\.scheme is 0"):
        lanewise.svdf(np.int8([[1, 2]]), weights, None, rank=1, **options | {"state_quant": None})
