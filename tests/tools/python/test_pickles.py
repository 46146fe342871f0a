"""Pickles are stored data: they serve on any tier, and in every later release."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise
from common import gemm_program, integers, python
from lanewise import Quant

# pickle.dumps((things(), results(things())), 4), in the first release. Never write it again.
SAMPLE = Path(__file__).with_name("format1.pickle")


def things():
    quant = Quant(np.linspace(0.5, 1, 9), np.arange(9), axis=1)
    return [
        lanewise.pack_gemm_weights(integers((100, 9), np.int8), quant=quant),
        lanewise.pack_conv_weights(integers((16, 3, 3, 16), np.int8), (1, 16, 16, 16), quant=Quant(0.25)),
        gemm_program(integers((100, 3), np.int8)),
        Quant(4000, 128),
    ]


def results(things):
    matrix, filters, program, quant = things
    values = (np.arange(4096) ** 2 % 251).astype(np.uint8)
    rows, image = values[:1300].reshape(13, 100), values.reshape(1, 16, 16, 16)
    found = (
        lanewise.gemm(rows, matrix, input_quant=Quant(1), output_quant=quant),
        lanewise.conv(image, filters, input_quant=Quant(1), output_quant=quant)[:, ::3, ::3],
        program.run(rows)[0],
    )
    return [each.tolist() for each in found]


def test_the_first_format_still_gives_its_results():
    stored, wanted = pickle.loads(SAMPLE.read_bytes())
    assert results(stored) == wanted
    assert_array_equal(stored[0].quant.zero_point, np.arange(9, dtype=np.int32), strict=True)


def test_pickles_name_only_public_classes():
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(things(), 4)) if isinstance(text, str)}
    assert texts == {"lanewise", "PackedWeights", "Program", "Quant", "int8"}


def test_a_later_format_is_refused_by_name():
    for thing in things():
        with pytest.raises(lanewise.Error, match=f"pickled {type(thing).__name__} has format 2"):
            thing.__setstate__((2, *thing.__getstate__()[1:]))


def test_pickles_move_between_tiers(tmp_path):
    ours, mine = tmp_path / "ours", things()
    ours.write_bytes(pickle.dumps(mine))
    worker = """
import os, sys
from test_pickles import *
given = pickle.loads(Path(os.environ["GIVEN"]).read_bytes())
sys.stdout.buffer.write(pickle.dumps((lanewise.tier(), results(given), things())))
"""
    tiers, layouts = {lanewise.tier()}, {mine[0].data}
    for ceiling in ("scalar", "highway", "avx2", "neon"):
        done = python(worker, LANEWISE_ISA=ceiling, GIVEN=str(ours))
        assert done.returncode == 0, done.stderr.decode()
        tier, found, theirs = pickle.loads(done.stdout)
        assert found == results(theirs) == results(mine), tier
        tiers.add(tier)
        layouts.add(theirs[0].data)
    assert "scalar" in tiers
    assert len(layouts) > 1 or tiers == {"scalar"}
