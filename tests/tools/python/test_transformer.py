"""Norms, rotary embedding, the gate and the functions, against ONNX Runtime; and their Python arguments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise
from lanewise import Quant
from test_attention import by_head, normal, run_onnx


@pytest.mark.parametrize("size", [1, 77, 4096])
def test_plain_norms(size):
    x, gain, beta = normal(size, (2, 3, size), size, size)
    (wanted,) = run_onnx("RMSNormalization", {"x": x, "gain": gain}, ["y"], "", epsilon=0.1)
    assert_allclose(lanewise.rms_norm(x, gain, epsilon=0.1), wanted, rtol=1e-5)
    (wanted,) = run_onnx("LayerNormalization", {"x": x, "gain": gain, "beta": beta}, ["y"], "", epsilon=0.1)
    assert_allclose(lanewise.layer_norm(x, gain, beta, epsilon=0.1), wanted, atol=3e-5)


@pytest.mark.parametrize("centres", [False, True])
def test_skip_norms(centres):
    x, skip, gain, beta, bias = normal(1, (2, 5, 100), (2, 5, 100), 100, 100, 100)
    vectors = {"gain": gain, "beta": beta} if centres else {"gain": gain}
    operator = "SkipLayerNormalization" if centres else "SkipSimplifiedLayerNormalization"
    inputs = {"x": x, "skip": skip, **vectors, "bias": bias}
    wanted, _, _, total = run_onnx(operator, inputs, ["y", "mean", "scale", "sum"], epsilon=1e-6)
    norm = lanewise.layer_norm if centres else lanewise.rms_norm
    assert norm(x, *vectors.values(), epsilon=1e-6, residual=skip, bias=bias, sum_out=skip, out=x) is x
    assert_allclose(x, wanted, atol=1e-5)
    assert_array_equal(skip, total)


@pytest.mark.parametrize("pairing", ["halves", "interleaved"])
@pytest.mark.parametrize("pairs", [8, 20])
def test_rotary(pairing, pairs):
    x, cos, sin = normal(2, (2, 5, 3 * 40), (9, pairs), (9, pairs))
    options = {
        "interleaved": int(pairing == "interleaved"),
        "num_heads": 3,
        "rotary_embedding_dim": 2 * pairs,
    }
    listed = np.array([[8, 0, 3, 3, 1], [2, 7, 6, 5, 4]])
    for given, ids in (listed, listed), (4, np.array([4])), (np.array(4), np.array([4])):
        (wanted,) = run_onnx(
            "RotaryEmbedding", {"x": x, "ids": ids, "cos": cos, "sin": sin}, ["y"], **options
        )
        found = lanewise.rotary(by_head(x, 40), cos, sin, pairing=pairing, positions=given)
        assert_allclose(found, by_head(wanted, 40), atol=2e-6)


@pytest.mark.parametrize(
    ("function", "operator", "attributes"),
    [
        ("exp", "Exp", {}),
        ("erf", "Erf", {}),
        ("gelu_tanh", "Gelu", {"approximate": "tanh"}),
        ("sin", "Sin", {}),
        ("cos", "Cos", {}),
        ("log", "Log", {}),
    ],
)
def test_functions(function, operator, attributes):
    x = np.linspace(0.01 if function == "log" else -12, 12, 4001, dtype=np.float32)
    (wanted,) = run_onnx(operator, {"x": x}, ["y"], "", **attributes)
    assert_allclose(lanewise.activate(x, function), wanted, rtol=1e-6, atol=2e-6)


def test_power_and_gate():
    gate, up = np.split(normal(3, (7, 200))[0], 2, 1)
    assert_allclose(lanewise.power(abs(up), -1.5), abs(up).astype(float) ** -1.5, rtol=2**-21)
    assert_array_equal(lanewise.gated(gate, up, "silu"), lanewise.activate(gate, "silu") * up)


def test_negative_results_are_not_clamped_unasked():
    x, quants = np.uint8([47]), {"input_quant": Quant(0.1), "output_quant": Quant(0.05)}
    assert lanewise.activate(x, "sin", **quants).tolist() == [-20]
    with pytest.raises(ValueError, match="dtype is missing"):
        lanewise.activate(x, "log", **quants)
    assert lanewise.activate(
        np.int8([20]), "exp", input_quant=Quant(0.02), output_quant=Quant(0.1)
    ).tolist() == [15]


def test_refusals():
    x, table = np.ones((3, 8), np.float32), np.ones((3, 4), np.float32)
    for call, text in [
        (lambda: lanewise.rms_norm(x, None), "epsilon"),
        (lambda: lanewise.rms_norm(x, x[0, :7], epsilon=0), r"gain.sizes give 7 elements"),
        (lambda: lanewise.layer_norm(x, x[0], epsilon=0), "beta"),
        (lambda: lanewise.rms_norm(x.astype(float), None, epsilon=0), "input.dtype is fp64"),
        (lambda: lanewise.rotary(x, table, table, positions=0), "pairing"),
        (lambda: lanewise.rotary(x, table, table, pairing="halves"), "positions"),
        (lambda: lanewise.rotary(x, table, table, pairing="halves", positions=None), "positions"),
        (lambda: lanewise.rotary(x, table, table, pairing="halves", positions=1), "cos has 3 rows"),
        (lambda: lanewise.gated(x, table, "silu"), r"up.sizes\[1\] is 4"),
        (lambda: lanewise.power(x, 0), "exponent is 0"),
        (lambda: lanewise.power(x.astype(np.int8), 2), "must be float32"),
    ]:
        with pytest.raises((TypeError, ValueError, lanewise.Error), match=text):
            call()
