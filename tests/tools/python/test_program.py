"""lanewise.Program. tests/tools/python/models runs imported models with it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import gemm_program, integers, product
from lanewise import Program, Quant, TensorInfo

W, X = integers((7, 3), np.int8), integers((5, 7), np.uint8)
SAMPLE = Path(__file__).parents[2] / "abi/formats/format1.lwp"


def test_it_describes_itself():
    program = gemm_program(W)
    assert program.inputs == (TensorInfo("x", np.dtype("uint8"), (2, 7), Quant(0.5)),)
    assert program.symbols == {"batch": 2}
    bound = program.bind(batch=9)
    assert repr(bound) == "<Program (x: uint8[9, 7]) -> (sums: int32[9, 3], y: float32[9, 7])>"
    assert (bound.symbols, bound.outputs[0].quant) == ({"batch": 9}, None)


def test_symbols_follow_the_inputs():
    program = gemm_program(W)
    for rows in (2, 5, 1, 0, 3, 4, 2, 5):
        sums, y = program.run(X[:rows][::-1])
        assert_array_equal(sums, product(X[:rows][::-1], W), strict=True)
        assert_array_equal(y, X[:rows][::-1] * np.float32(0.5), strict=True)


def test_floats_names_and_out():
    out = [np.empty((3, 5), np.int32).T, np.empty((5, 7), np.float16)]
    found = gemm_program(W).run({"x": X / 2}, out=out)
    assert [each is given for each, given in zip(found, out, strict=True)] == [True, True]
    assert_array_equal(out[0], product(X, W))
    assert_array_equal(out[1], X / 2)


def pattern(shape, step):
    index = np.arange(np.prod(shape))
    return ((index * index + index * step) % 31 - 15).astype(np.int8).reshape(shape)


def test_the_stored_sample_equals_its_layers():
    image, inner = pattern((3, 6, 6, 2), 7), Quant(0.25, -3)
    quants = {"input_quant": Quant(0.5, 1), "weights_quant": Quant([0.01, 0.02, 0.03, 0.04], axis=0)}
    features = lanewise.conv(image, pattern((4, 3, 3, 2), 3), **quants, output_quant=inner)
    flat = lanewise.max_pool(features, 2, stride=2).reshape(3, 16)
    scores = lanewise.gemm(
        flat, pattern((16, 3), 5), input_quant=inner, weights_quant=Quant(0.2), output_quant=Quant(0.5)
    )
    program = Program(SAMPLE)
    assert_array_equal(program.run(image[:1])[0], scores[:1], strict=True)
    with pytest.raises(ValueError, match=r"must be int8 of shape \(1, 6, 6, 2\)"):
        program.run(image)  # It has a persistent tensor, which binding would reset.
    assert_array_equal(
        program.bind(batch=3).run(image, dequantize=True)[0], scores / np.float32(2), strict=True
    )


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda p: p.run(), TypeError, r"the inputs are \['x'\], but 0"),
        (lambda p: p.run({"y": X}), ValueError, r"but \['y'\] are given"),
        (lambda p: p.run(X.view(np.int8)), ValueError, "the array for 'x' is int8"),
        (lambda p: p.run(X[0]), ValueError, r"of shape \(7,\)"),
        (lambda p: p.run(X, out=X), TypeError, "out must be a list"),
        (lambda p: p.run(X, out=[X.copy(), X.copy()]), ValueError, "the array for 'sums'"),
        (lambda p: p.bind(width=3), ValueError, "no symbol 'width'"),
        (lambda p: p.bind(batch=-1), ValueError, "batch is -1"),
        (lambda p: p.bind(batch=2**62), lanewise.Error, "batch|'x'"),
        (lambda p: Program(bytes(p)[:-1]), lanewise.Error, "^program|^open_program"),
        (lambda p: Program(bytes(p)[:-1] + b"?"), lanewise.Error, "checksum"),
        (lambda p: Program(b""), lanewise.Error, "program"),
        (lambda p: Program(b"\0\0\0\0TFL3"), lanewise.Error, "import_model"),
        (lambda p: Program(7), TypeError, "bytes-like"),
    ],
)
def test_bad_calls_name_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call(gemm_program(W))


def test_a_stored_program_with_formulas_a_condition_and_int16_state():
    """Release 1.1.0 imported it: a convolution of any width, and a running total of its second pixel.
    The values are TFLite Micro's."""
    stored = Program(SAMPLE.with_name("streaming.lwp"))
    program, x = stored.bind(width=4), (np.arange(8, dtype=np.int16) ** 2 * 10).reshape(1, 1, 4, 2)
    for total in [-45, 143], [-190, 386]:
        assert [each.ravel().tolist() for each in program.run(x)] == [[-105, 93, -145, 243, -105, 513], total]
    program.reset()
    assert program.run(x)[1].ravel().tolist() == [-45, 143]
    with pytest.raises(lanewise.Error, match=r"do not suit operator \d \(SLICE\)"):
        stored.bind(width=2)
