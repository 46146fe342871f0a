"""Block-quantized weights, beside float64 and ONNX Runtime."""

import ctypes
import gc

import numpy as np
import pytest
from blocks import Blocks
from floats import Floats, Real
from graphs import MICROSOFT, options
from onnx import TensorProto

import lanewise.onnxruntime

# By accuracy_level, as a share of the largest result.
ERRORS = {0: 1e-6, 1: 1e-6, 2: 1e-4, 3: 1e-4, 4: 2e-2}
KINDS = [TensorProto.INT4, TensorProto.UINT4]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block", [16, 32, 64, 128, 256])
@pytest.mark.parametrize("zeros", [None, "integer", "float"])
@pytest.mark.parametrize("level", [0, 4])
def test_matmul_nbits(bits, block, zeros, level):
    g = Floats(bits + block + level)
    k = g.pick(3 * block, 2 * block + 5, 7)
    weights, x = Blocks(g, 37, k, bits, block, zeros), g.x(*g.pick((), (1,), (2, 19)), k)
    y = weights.multiply(x, level, g.pick(None, g.w(37), g.x(37)))
    theirs = (zeros != "float" or bits == 4) and (level == 4 or bits != 2) and 2 * ERRORS[level]
    g.verify(y, error=ERRORS[level], theirs=theirs, reproducible=False)


def test_level_4_has_the_bits_of_the_library():
    g = Floats()
    weights, x = Blocks(g, 40, 96), g.x(5, 96)
    table = lanewise.pack_block_weights(weights.data(), "nbits4", scales=weights.scales)
    np.testing.assert_array_equal(g.run(weights.multiply(x)), lanewise.linear(np.float32(x.exact), table))


@pytest.mark.parametrize("level", ERRORS)
def test_accuracy_levels_with_outliers_and_no_row_depends_on_the_batch(level):
    g = Floats()
    x = g.x(values=g.normal(130, 200) * np.exp(g.normal(200, scale=2)), declared=["rows", 200])
    y = g.op("Add", Blocks(g, 2000, 200).multiply(x, level), g.w(2000))
    whole = g.verify(y, error=ERRORS[level], reproducible=False)[0]
    for rows in slice(129, 130), slice(3, 8), slice(0, 0):
        part = g.session(y).run(None, {x.name: g.feeds[x.name][rows]})[0]
        np.testing.assert_array_equal(part, whole[rows], strict=True)


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_with_an_infinity_or_a_nan_spoils_no_other(level):
    g = Floats()
    x = g.x(3, 64)
    y = Blocks(g, 20, 64).multiply(x, level)
    before = g.run(y)
    g.feeds[x.name][:2, 5] = np.inf, np.nan
    after = g.run(y)
    assert np.isnan(after[:2]).all()
    np.testing.assert_array_equal(after[2], before[2])


@pytest.mark.parametrize("order", ["usual", "shuffled", "uneven"])
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("zeros", [None, "float"])
def test_g_idx(order, level, zeros):
    g = Floats()
    weights = Blocks(g, 20, 128, zeros=zeros)
    weights.groups = {
        "usual": weights.groups,
        "shuffled": g.rng.permutation(weights.groups),
        "uneven": weights.groups // 2,
    }[order]
    y = weights.multiply(g.x(3, 128), level, g_idx=True)
    g.verify(y, left={"MatMulNBits"} if order == "uneven" else (), error=ERRORS[level], reproducible=False)


def test_g_idx_with_integer_zero_points_which_onnx_runtime_ignores():
    g = Floats()
    weights = Blocks(g, 20, 100, zeros="integer")
    weights.groups = g.rng.permutation(weights.groups)
    g.verify(weights.multiply(g.x(3, 100), 0, g_idx=True), theirs=False)


def test_weights_that_come_with_a_run_are_left():
    g = Floats()
    weights = Blocks(g, 20, 64)
    g.verify(
        weights.multiply(g.x(3, 64), 0, data=g.feed(weights.data())), left={"MatMulNBits"}, reproducible=False
    )


def test_a_function_joins_the_product_and_a_gate_is_one_command(capfd):
    g = Floats()
    x = g.x(4, 64)
    first, second, third = (Blocks(g, 64, 64).multiply(x) for _ in range(3))
    outputs = g.op("Mul", g.written("silu", first), second), g.written("gelu", g.op("Add", third, g.w(64)))
    g.verify(*outputs, error=ERRORS[4], reproducible=False)
    assert sorted(g.kernels(capfd, *outputs)) == ["blocks"] * 3 + ["gated"]


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zeros", [None, "integer"])
@pytest.mark.parametrize(("k", "block"), [(128, 32), (96, 32), (40, 16), (1024, 512)])
def test_gather_from_bytes(bits, zeros, k, block):
    g = Floats()
    indices = g.pick(np.int32, np.int64)([[0, 36, -37], [5, 5, -1]])
    # ONNX Runtime misses the half byte that pads a row of an odd number of zero points.
    theirs = not (bits == 4 and zeros and -(-k // block) % 2) and 1e-7
    g.verify(
        Blocks(g, 37, k, bits, block, zeros).gather(indices), error=1e-7, theirs=theirs, reproducible=False
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("zeros", [None, "integer"])
@pytest.mark.parametrize("k", [64, 96, 37])
@pytest.mark.parametrize("op", ["GatherBlockQuantized", "Gather"])
def test_gather_from_integers_of_4_bits(kind, zeros, k, op):
    g = Floats()
    weights, indices = Blocks(g, 21, k, zeros=zeros), np.int64(g.pick(3, [20, -21, 7]))
    data, *parameters = weights.typed(kind)
    if op == "Gather":
        name = g.node(
            op, [g.node("DequantizeLinear", [data, *parameters], axis=1, block_size=32), g.feed(indices)]
        )
    else:
        name = g.node(op, [data, g.feed(indices), *parameters], domain=MICROSOFT, block_size=32)
    g.verify(Real(name, weights.exact()[indices]), error=1e-7, reproducible=False)


def test_an_index_past_the_table_is_refused():
    g = Floats()
    y = Blocks(g, 9, 32).gather(np.int64([0, 8]))
    g.feeds = {name: indices + 1 for name, indices in g.feeds.items()}
    with pytest.raises(Exception, match="indices has 9 as its element 1, but the weights have 9 rows"):
        g.run(y)


def dequantized_product(g, weights, kind):
    x = g.x(2, 3, weights.values.shape[1])
    matrix = g.node("DequantizeLinear", weights.typed(kind, True), axis=0, block_size=weights.block)
    return Real(g.node("MatMul", [x.name, matrix]), x.exact @ weights.exact().T)


@pytest.mark.parametrize("kind", [*KINDS, TensorProto.INT8, TensorProto.UINT8])
@pytest.mark.parametrize("zeros", [None, "integer"])
@pytest.mark.parametrize(("n", "k", "block"), [(32, 64, 32), (21, 75, 16), (5, 100, 48), (8, 1100, 512)])
def test_dequantize_by_blocks_into_matmul(kind, zeros, n, k, block):
    g = Floats()
    y = dequantized_product(g, Blocks(g, n, k, 4 if kind in KINDS else 8, block, zeros), kind)
    error = ERRORS[4 if kind in KINDS and block != 48 else 0]
    g.verify(y, error=error, theirs=block <= 256 and 4 * error, reproducible=False)


@pytest.mark.parametrize("scales", [(), (21,)])
def test_4_bits_without_blocks(scales):
    g = Floats()
    weights, x, scale = Blocks(g, 21, 150), g.x(3, 150), g.w(*scales)
    matrix = g.node("DequantizeLinear", [weights.typed(TensorProto.INT4, True)[0], scale.name], axis=1)
    g.verify(
        Real(g.node("MatMul", [x.name, matrix]), x.exact @ ((weights.values.T - 8) * scale.exact)),
        reproducible=False,
    )


def test_the_session_chooses_the_accuracy_of_a_dequantized_product():
    g, settings = Floats(), options()
    y = dequantized_product(g, Blocks(g, 32, 64), TensorProto.INT4)
    settings.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    found = lanewise.onnxruntime.session(g.model(y).SerializeToString(), settings).run(None, g.feeds)[0]
    assert abs(found - y.exact).max() < ERRORS[1] * abs(y.exact).max() < abs(g.run(y) - y.exact).max()


def allocated():
    """The bytes that malloc has given out, from its heaps and from mappings."""

    class Counts(ctypes.Structure):
        _fields_ = (("fields", ctypes.c_size_t * 10),)

    gc.collect()
    read = ctypes.CDLL(None).mallinfo2
    read.restype = Counts
    fields = read().fields
    return fields[4] + fields[7]


@pytest.mark.parametrize("reproducible", [True, False])
def test_tied_embeddings_share_their_packed_form(reproducible, tmp_path):
    g = Floats()
    weights = Blocks(g, 4100, 512, zeros="integer")
    data = g.constant(weights.data())
    rows = weights.gather(np.int64([[1, 4099]]), g.node("Reshape", [data, g.constant(np.int64([4100, 256]))]))
    assert bool(lanewise.onnxruntime.taken_nodes(g.session(rows, reproducible=reproducible))) == reproducible
    y = weights.multiply(rows, data=data)
    wanted = g.verify(rows, y, error=ERRORS[4], reproducible=reproducible)[1]
    path = tmp_path / "tied.onnx"
    path.write_bytes(g.model(y).SerializeToString())
    before = allocated()
    session = lanewise.onnxruntime.session(path, options(), reproducible=reproducible)
    assert 1 < (allocated() - before) / weights.data().nbytes < 2
    np.testing.assert_array_equal(session.run(None, g.feeds)[0], wanted)
