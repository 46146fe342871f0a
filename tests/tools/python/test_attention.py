"""Attention against double precision and ONNX Runtime, and its Python arguments."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import helper

import lanewise

BOUND = 1e-5  # Of the largest value, as docs/reference/attention.md says.


def normal(seed, *shapes):
    random = np.random.default_rng(seed)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def by_head(packed, size):
    return packed.reshape(*packed.shape[:2], -1, size).transpose(0, 2, 1, 3)


def in_doubles(q, k, v, added):
    k, v = (np.repeat(one.astype(np.float64), q.shape[1] // one.shape[1], 1) for one in (k, v))
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + added
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v


def assert_close(found, wanted):
    assert found.shape == wanted.shape
    assert np.abs(found - wanted).max() <= BOUND * np.abs(wanted).max()


def run_onnx(operator, inputs, outputs, domain="com.microsoft", **attributes):
    """An input of None is left out."""
    given = {name: one for name, one in inputs.items() if one is not None}
    names = [name if name in given else "" for name in inputs]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, domain=domain, **attributes)],
        "attention",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(one.dtype), one.shape)
            for name, one in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, given)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_generating_matches_the_prompt_and_double_precision(dtype):
    q, k, v = normal(1, (2, 6, 150, 64), (2, 2, 150, 64), (2, 2, 150, 40))
    at_once = lanewise.attention(q, k.astype(dtype), v.astype(dtype), causal=True)
    hidden = np.where(np.tri(150), 0, -np.inf)
    assert_close(at_once, in_doubles(q, k.astype(dtype), v.astype(dtype), hidden))
    cache = np.full((2, 2, 160, 64), np.nan, dtype), np.full((2, 2, 160, 40), np.nan, dtype)
    in_turn = np.empty_like(at_once)
    for start, end in ((0, 100), (100, 101), (101, 105), (105, 149), (149, 150)):
        part = np.s_[:, :, start:end]
        past = np.array([start, start], np.int32) if start % 2 else start
        lanewise.attention(q[part], k[part], v[part], causal=True, cache=cache, past=past, out=in_turn[part])
    assert in_turn.tobytes() == at_once.tobytes()
    assert cache[0][:, :, :150].tobytes() == k.astype(dtype).tobytes()
    assert np.isnan(cache[1][:, :, 150:].astype(np.float32)).all()


def test_padding_on_either_side_changes_no_bit():
    q, k, v = normal(2, (1, 4, 20, 32), (1, 4, 75, 32), (1, 4, 75, 32))
    alone = lanewise.attention(q, k, v)
    for left, right in ((0, 9), (5, 0), (71, 30)):
        padded = [
            np.pad(one, [(0, 0), (0, 0), (left, right), (0, 0)], constant_values=np.nan) for one in (k, v)
        ]
        seen = np.pad(np.ones(75, bool), (left, right))
        for mask in (seen, np.where(seen, 0, -np.inf).astype(np.float32)):
            assert lanewise.attention(q, *padded, mask=mask).tobytes() == alone.tobytes()
    assert lanewise.attention(q, k, v, mask=np.array(False)).tobytes() == bytes(alone.nbytes)


@pytest.mark.parametrize(("tokens", "lengths"), [(40, [40, 23]), (1, [300, 77]), (5, [64])])
@pytest.mark.parametrize("window", [None, 17])
def test_group_query_attention(tokens, lengths, window):
    batch, total = len(lengths), max(lengths)
    lengths = np.array(lengths, np.int32)
    q, k, v = normal(3, (batch, tokens, 9 * 64), (batch, tokens, 3 * 64), (batch, tokens, 3 * 64))
    cache = normal(4, *[(batch, 3, total, 64)] * 2)
    inputs = {"q": q, "k": k, "v": v, "keys": cache[0], "values": cache[1]}
    inputs |= {"last": lengths - 1, "total": np.array(total, np.int32)}
    wanted, keys, _ = run_onnx(
        "GroupQueryAttention",
        inputs,
        ["y", "a", "b"],
        num_heads=9,
        kv_num_heads=3,
        local_window_size=window or -1,
    )
    found = lanewise.attention(
        *(by_head(one, 64) for one in (q, k, v)),
        causal=True,
        window=window,
        cache=cache,
        past=0 if tokens == total else lengths - tokens,
        key_lengths=lengths,
    )
    for entry, length in enumerate(lengths):
        assert_close(found[entry, :, :length], by_head(wanted, 64)[entry, :, :length])
        assert np.array_equal(cache[0][entry, :, :length], keys[entry, :, :length])


def test_multi_head_attention():
    q, k, v, bias = normal(5, (2, 50, 12 * 32), (2, 130, 12 * 32), (2, 130, 12 * 48), (1, 12, 50, 130))
    lengths = np.array([130, 61], np.int32)
    inputs = {"q": q, "k": k, "v": v, "b": None, "lengths": lengths, "bias": bias}
    (wanted,) = run_onnx("MultiHeadAttention", inputs, ["y"], num_heads=12, scale=0.3)
    found = lanewise.attention(
        by_head(q, 32), by_head(k, 32), by_head(v, 48), mask=bias, key_lengths=lengths, scale=0.3
    )
    assert_close(found, by_head(wanted, 48))


def test_onnx_attention():
    q, k, v, noise = normal(6, (2, 4, 30, 16), (2, 2, 45, 16), (2, 2, 45, 24), (30, 45))
    mask = (noise > 0) | np.eye(30, 45, dtype=bool)
    (wanted,) = run_onnx("Attention", {"q": q, "k": k, "v": v, "mask": mask}, ["y"], "", is_causal=1)
    assert_close(lanewise.attention(q, k, v, mask=mask, causal=True, past=0), wanted)


def test_what_cannot_be_inferred_is_refused():
    q, k, keys, values = normal(7, (1, 2, 3, 8), (1, 2, 5, 8), (1, 2, 9, 8), (1, 2, 9, 8))
    frozen = np.broadcast_to(values, values.shape)
    for kind, text, arguments in (
        (TypeError, "a cache needs past", {"cache": (keys, values), "causal": True}),
        (TypeError, "a cache needs past", {"cache": (keys, values), "past": 0}),
        (TypeError, "two arrays", {"cache": keys, "past": 0, "causal": True}),
        (TypeError, "need past", {"causal": True}),
        (TypeError, "need past", {"window": 2}),
        (TypeError, "no effect", {"past": 2}),
        (TypeError, "boolean or float", {"mask": np.ones(5, np.uint8)}),
        (ValueError, "window", {"window": 0, "past": 0}),
        (ValueError, "scale", {"scale": 0}),
        (ValueError, "read-only", {"cache": (keys, frozen), "past": 0, "causal": True}),
        (lanewise.Error, "no room", {"cache": (keys, values), "past": 5, "causal": True}),
        (lanewise.Error, "key_lengths is 6", {"key_lengths": np.array([6])}),
    ):
        with pytest.raises(kind, match=text):
            lanewise.attention(q, k, k, **arguments)
    with pytest.raises(lanewise.Error, match="query has rank 3"):
        lanewise.attention(q[0], k[0], k[0])
