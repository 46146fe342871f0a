"""DLPack producers of every age, and what a call holds on to. tests/tools/python/pytorch has a real one."""

import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import gemm_program, integers, product
from lanewise import Fusion, Quant


class Producer:
    """It offers nothing but the protocol."""

    def __init__(self, array, **forced):
        self.array, self.forced = array, forced

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options | self.forced)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


A, B = integers((12, 14), np.uint8)[::-2, ::2], integers((9, 7), np.int8).T


@pytest.mark.parametrize("wrap", [Producer, OldProducer])
def test_any_producer_serves_for_every_operand(wrap):
    bias, out = integers((9,), np.int16).astype(np.int32), np.zeros((9, 6), np.int32).T
    assert_array_equal(lanewise.gemm(wrap(A), wrap(B)), product(A, B), strict=True)
    given = wrap(out)
    assert lanewise.gemm(wrap(A), lanewise.pack_gemm_weights(wrap(B)), wrap(bias), out=given) is given
    assert_array_equal(out, product(A, B) + bias)
    assert_array_equal(gemm_program(B).run(wrap(A))[0], product(A, B))


def test_what_cannot_be_written_is_refused():
    out = np.zeros(A.shape, np.uint8)
    with pytest.raises(ValueError, match="out exports a copy"):
        lanewise.convert(A, out=Producer(out, copy=True))
    out.flags.writeable = False
    with pytest.raises(lanewise.Error, match=r"^out: .* read-only"):
        lanewise.convert(A, out=Producer(out))
    assert not lanewise.convert(Producer(out)).any()
    with pytest.raises(lanewise.Error, match=r"^input: .*\(complex\)"):
        lanewise.convert(Producer(np.ones(2, np.complex64)))


def test_unaligned_and_odd_strides():
    records = np.zeros(5, [("flag", "u1"), ("value", "f4")])
    lanewise.convert(np.arange(5), out=records["value"])
    assert lanewise.convert(records["value"][::-1], "int8").tolist() == [4, 3, 2, 1, 0]
    assert not records["flag"].any()


def test_bfloat16_at_any_strides():
    x = np.linspace(-3, 3, 24).astype(ml_dtypes.bfloat16).reshape(4, 6)[::-1, 1::2]
    assert_array_equal(lanewise.convert(x, float), x.astype(float), strict=True)
    assert_array_equal(lanewise.convert(x.astype(np.float32), "bfloat16"), x, strict=True)


def test_nothing_is_copied():
    large, out = np.ones((1024, 2048), np.float32)[:, ::2].T, np.empty((1024, 1024), np.uint8)[::-1]
    tracemalloc.start()
    for wrap in (np.asarray, Producer):
        lanewise.quantize(wrap(large), Quant(0.5), out=wrap(out))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20000
    assert (out == 2).all()


def test_calls_keep_no_reference_and_leak_no_object():
    image, quant, program = integers((1, 6, 6, 3), np.uint8), Quant(np.ones(9), axis=1), gemm_program(B)
    packed = lanewise.pack_gemm_weights(B, quant=quant)

    def calls():
        lanewise.gemm(Producer(A), packed, clamp=(0, 1000))
        lanewise.conv(OldProducer(image), image, padding=[(1, 1000), 2])
        lanewise.dynamic_quantize(A.astype(np.float32), per_row=True)
        lanewise.preprocess(image, (3, 4), scale=[1.0, 2.0, 3.0])
        lanewise.Program(bytes(program)).run(A)
        for wrong in ({"dtype": bool}, {"out": Producer(B)}, {"fusion": Fusion(table=A)}):
            try:
                lanewise.gemm(Producer(A), B, input_quant=lanewise.Quant(1), weights_quant=quant, **wrong)
            except (TypeError, ValueError, lanewise.Error):
                continue
            raise AssertionError(wrong)

    def census(rounds):
        for _ in range(rounds):
            calls()
        gc.collect()
        return [
            sys.getrefcount(each) for each in (A, B, image, quant, packed, bytes(program))
        ], sys.getallocatedblocks()

    (before, blocks), (after, more_blocks) = census(200), census(500)
    assert after == before
    assert more_blocks - blocks < 250
