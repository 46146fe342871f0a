"""An argument that is left out is inferred where one answer is right, and otherwise named."""

import ctypes
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import integers
from lanewise import Fusion, Quant

Q, SIGNED = Quant(0.1, 128), Quant(0.1, -3)
X, W = integers((2, 3), np.uint8), integers((3, 3), np.int8)
ONE = lanewise.multipliers(0.01)
PIXELS = np.uint8([[[10, 100, 200]]])
MASKED = np.ma.array(np.float32([1, 2, 1e20]), mask=[0, 0, 1])

LAYERS = [
    partial(lanewise.gemm, X, W),
    partial(lanewise.conv, X[None], W[:, None]),
    partial(lanewise.transposed_conv, X[None], W[:, None]),
]
ALL = {"input_quant": Q, "weights_quant": Quant(0.01), "output_quant": Q}
BINARY = {"a_quant": Q, "b_quant": Q, "output_quant": Q}

# Each call, and the arguments that it needs: it runs with all of them, and names any one that is left out.
NEEDS = [
    (partial(lanewise.add, X, X), BINARY),
    (partial(lanewise.multiply, X, X), BINARY),
    *((partial(layer, dtype="uint8"), ALL) for layer in LAYERS),
    *((partial(layer, dtype="float32"), {"input_quant": Q, "weights_quant": Quant(2)}) for layer in LAYERS),
    *((partial(layer, multipliers=ONE), {"input_quant": Q, "output_quant": Q}) for layer in LAYERS),
    (partial(lanewise.gemm, X, X.T), {"input_quant": Q, "weights_quant": Q}),
    (partial(lanewise.gemm, X, lanewise.pack_gemm_weights(W, quant=Quant(2))), {"input_quant": Q}),
    (partial(lanewise.convert, X, "uint8"), {"input_quant": Q, "output_quant": Q}),
    (partial(lanewise.average_pool, X[None], output_quant=Q), {"input_quant": Q}),
    (partial(lanewise.activate, X, "sigmoid"), {"input_quant": Q, "output_quant": Q}),
    (partial(lanewise.convert, X, input_quant=Q, output_quant=Quant(0.01)), {"dtype": "int8"}),
    (partial(lanewise.activate, X, "silu", input_quant=Q, output_quant=Quant(0.05)), {"dtype": "uint8"}),
    (partial(lanewise.softmax, X), {"input_quant": Q}),
    (partial(lanewise.quantize, np.float32([-1, 1]), Quant(0.1)), {"dtype": "int8"}),
    (partial(lanewise.convert, np.float32([-1] + [1] * 300), output_quant=Quant(0.1)), {"dtype": "uint8"}),
    (partial(lanewise.activate, W, np.arange(256, dtype=np.uint8)), {"dtype": "uint8"}),
    (partial(lanewise.preprocess, PIXELS, 1, dtype="int8"), {"output_quant": Quant(1, -128)}),
    (partial(lanewise.preprocess, PIXELS, 1, scale=1 / 255, dtype="uint8"), {"output_quant": Quant(1 / 255)}),
    (partial(lanewise.preprocess, PIXELS, 1, output_quant=Quant(1 / 255, -128)), {"scale": 1 / 255}),
    (
        partial(lanewise.preprocess, PIXELS, 1, scale=2 / 255, output_quant=Quant(1 / 128), dtype="int8"),
        {"bias": -1},
    ),
    (partial(lanewise.preprocess, PIXELS, 1, scale=1, bias=-200, output_quant=Quant(1)), {"dtype": "int8"}),
    (partial(lanewise.preprocess, np.zeros((6, 4), np.uint8), 1), {"color_in": "nv12"}),
    (partial(lanewise.preprocess, [X[:, :2], X[None, :1, :2]], 1), {"color_in": "nv12"}),
    (
        partial(lanewise.preprocess, np.zeros((1080, 2), np.uint8), 1, color_in="nv12", full_range=True),
        {"matrix": "bt601"},
    ),
]


@pytest.mark.parametrize(("call", "needed"), NEEDS)
def test_what_is_left_out_is_named(call, needed):
    call(**needed)
    for name in needed:
        with pytest.raises(ValueError, match=name):
            call(**{other: value for other, value in needed.items() if other != name})


def test_plain_integers_need_nothing():
    a = np.uint8([120, 150])
    assert lanewise.add(a, a).tolist() == [240, 255]
    assert lanewise.add(a, a, **BINARY).tolist() == [112, 172]
    assert lanewise.gemm(a[None], np.int8([[1], [2]]), input_quant=Quant(1, 100)).tolist() == [[120]]


def test_a_conversion_infers_its_dtype():
    same = partial(assert_array_equal, strict=True)
    same(lanewise.convert(np.uint8([133]), input_quant=Q), np.float32([0.5]))
    same(lanewise.convert(np.float32([0.5]), output_quant=Q), np.uint8([133]))
    same(lanewise.convert(np.uint8([133]), input_quant=Q, output_quant=SIGNED), np.int8([2]))
    same(lanewise.quantize(np.float32([-1, 1]), SIGNED), np.int8([-13, 7]))
    same(lanewise.quantize(np.float32([-0.01, 1]), Quant(0.1)), np.uint8([0, 10]))
    same(lanewise.quantize(np.float32([0, 20, 99]), Quant(0.1)), np.uint8([0, 200, 255]))


def test_the_other_8_bits_are_taken_if_only_they_hold_the_values():
    same, x = partial(assert_array_equal, strict=True), np.uint8([118, 138])
    same(lanewise.convert(x, input_quant=Q, output_quant=Quant(0.1)), np.int8([-10, 10]))
    same(lanewise.activate(x, "tanh", input_quant=Q, output_quant=Quant(1 / 127)), np.int8([-97, 97]))
    found = lanewise.activate(
        np.int8([-10, 10]), "sigmoid", input_quant=Quant(0.1), output_quant=Quant(1 / 256)
    )
    same(found, np.uint8([69, 187]))


def test_a_table_is_not_applied_to_the_other_dtype():
    quants = {"input_quant": Quant(0.05), "output_quant": Quant(1 / 127)}
    for options in ({}, {"dtype": "uint8"}):
        with pytest.raises(ValueError, match="give activation_table that dtype"):
            lanewise.activate(W, lanewise.activation_table("tanh", **quants), **options)
    quants["input_quant"] = SIGNED
    found = lanewise.activate(W, lanewise.activation_table("tanh", **quants))
    assert_array_equal(found, lanewise.activate(W, "tanh", **quants), strict=True)


@pytest.mark.parametrize("with_residual", [False, True])
def test_a_fused_table_gets_the_input_that_it_was_made_for(with_residual):
    layer, unit = partial(LAYERS[0], input_quant=Q, weights_quant=Quant(0.003)), Quant(1 / 256)
    adding = {"residual": X, "residual_quant": Quant(0.01, 128)} if with_residual else {}
    before = layer(output_quant=Q, fusion=Fusion(**adding))
    wanted = lanewise.activate(before, "sigmoid", input_quant=Q, output_quant=unit)
    assert len(np.unique(wanted)) > 3
    table = lanewise.activation_table("sigmoid", Q, unit)
    assert_array_equal(layer(output_quant=unit, fusion=Fusion(table=table, **adding)), wanted)
    with pytest.raises(ValueError, match=f"{'sum' if with_residual else 'result'}_quant is missing"):
        layer(output_quant=unit, fusion=Fusion(table=table.copy(), **adding))


@pytest.mark.parametrize(
    ("fields", "output_quant", "message"),
    [
        ({"residual": X}, Q, "residual_quant is missing"),
        ({"residual": X, "residual_quant": Q}, Quant(0.1), "result_quant is missing"),
        ({"residual": X, "residual_quant": Q}, None, "output_quant is missing"),
        ({"clamp": (0, 6)}, Q, "has clamp, but its residual is missing"),
        ({"residual_quant": Q}, Q, "has residual_quant, but its residual is missing"),
        ({"result_quant": Q}, Q, "has result_quant, but its residual is missing"),
        ({"fixed_point": True}, Q, "has fixed_point, but its residual is missing"),
    ],
)
def test_a_fusion_names_what_it_lacks(fields, output_quant, message):
    with pytest.raises(ValueError, match=message):
        LAYERS[0](**ALL | {"output_quant": output_quant}, fusion=Fusion(**fields))


@pytest.mark.parametrize(
    ("lines", "matrix", "red"), [(720, None, 255), (720, "bt601", 233), (576, None, 233)]
)
def test_hd_video_is_bt709(lines, matrix, red):
    planes = [np.full((lines, 16), 63, np.uint8), np.tile(np.uint8([102, 240]), (lines // 2, 8, 1))]
    found, _ = lanewise.preprocess(planes, 1, color_in="nv12", matrix=matrix)
    assert np.abs(found.ravel().astype(int) - [red, 0, 0]).max() <= 2


@pytest.mark.parametrize(("full_range", "wanted"), [(False, [0, 255]), (True, [16, 235])])
def test_grey_has_the_full_range(full_range, wanted):
    frame = np.uint8([[16, 235], [16, 235], [128, 128]])
    found, _ = lanewise.preprocess(frame, (2, 1), color_in="nv12", color_out="gray", full_range=full_range)
    assert found.ravel().tolist() == wanted


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"scale": 2 / 255, "bias": -1, "output_quant": Quant(1 / 127)}, np.int8([-117, -27, 72])),
        ({"scale": 1 / 255, "output_quant": Quant(1 / 255, -128)}, np.int8([-118, -28, 72])),
        ({"scale": 1 / 255, "output_quant": Quant([1 / 255] * 3, axis=-1)}, np.uint8([10, 100, 200])),
    ],
)
def test_preprocess_takes_the_dtype_that_holds_the_range(options, wanted):
    assert_array_equal(lanewise.preprocess(PIXELS, 1, **options)[0].ravel(), wanted, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lanewise.dynamic_quantize,
        lanewise.softmax,
        Quant,
        lanewise.multipliers,
        lambda out: lanewise.convert(MASKED.data, out=out),
    ],
)
def test_a_mask_is_not_ignored(call):
    with pytest.raises(ValueError, match="has masked elements"):
        call(MASKED)


def test_an_array_with_nothing_masked_is_read():
    assert lanewise.dynamic_quantize(MASKED[:2])[0][1] == 255


@pytest.mark.parametrize(
    ("version", "name", "offset"), [(None, b"dltensor", 8), ((1, 0), b"dltensor_versioned", 40)]
)
def test_managed_memory_is_refused(version, name, offset):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    class Managed:
        def __dlpack__(self, **_):
            capsule = X.__dlpack__(max_version=version)
            ctypes.c_int32.from_address(pointer_of(capsule, name) + offset).value = 13  # kDLCUDAManaged
            return capsule

    with pytest.raises(ValueError, match="input is in CUDA managed memory"):
        lanewise.convert(Managed())
