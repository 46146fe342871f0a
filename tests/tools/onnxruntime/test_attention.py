"""The attention and rotary operators, against double precision and against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from attentions import LOWEST, AttentionGraph, attend, join, split, tables, turn
from graphs import MICROSOFT, exact, lanewise_session, operators_left
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument


def grouped(g, arrays, heads=2, key_heads=1, **attributes):
    return g.operator(
        "GroupQueryAttention",
        arrays,
        3,
        domain=MICROSOFT,
        num_heads=heads,
        kv_num_heads=key_heads,
        **attributes,
    )


@pytest.mark.parametrize("seed", range(120))
def test_group_query_attention(seed):
    g = AttentionGraph(seed)
    key_heads, size = g.pick(1, 2, 3), g.pick(16, 32, 80)
    heads, phase = key_heads * g.pick(1, 3), g.pick("first", "token", "continued")
    batch = 1 if phase == "continued" else g.pick(1, 3)
    tokens = 1 if phase == "token" else g.pick(2, 19, 60)
    total = tokens + (0 if phase == "first" else g.pick(1, 7, 200))
    lengths = np.int32([total, *g.rng.integers(1, total + 1, batch - 1)])
    pasts = 0 * lengths if phase == "first" else lengths - tokens
    room = total - tokens + g.pick(0, 0, 1, 70)
    given = [g.normal(batch, tokens, count * size) for count in (heads, key_heads, key_heads)]
    q, k, v = (split(x, x.shape[2] // size) for x in given)
    past = [g.normal(batch, key_heads, room, size) for _ in "kv"]
    window, scale, interleaved = g.pick(-1, -1, 1, 5), g.pick(0.0, 0.2), g.pick(0, 1)
    cos, sin = g.pick((None, None), tables(total + 70, size // 2), tables(total + 70, 8))
    ids = g.pick(None, g.rng.integers(0, 9, (batch, tokens)))
    bias = g.pick(None, None, g.normal(g.pick(1, batch), g.pick(1, heads), tokens, total))

    places = pasts[:, None] + np.arange(tokens)
    if cos is not None:
        positions = places if ids is None else places + ids[0, 0] if phase == "first" else ids
        q, k = (turn(x, cos[positions], sin[positions], interleaved) for x in (q, k))
    present = np.zeros((2, batch, key_heads, max(room, total), size))
    for i, start in enumerate(pasts):
        for cache, old, new in zip(present, past, (k, v), strict=True):
            cache[i, :, : start + tokens] = np.concatenate([old[i, :, :start], new[i]], 1)
    distance = places[:, None, :, None] - np.arange(total)
    seen = (distance >= 0) & (np.arange(total) < lengths[:, None, None, None])
    seen &= (distance < window) | (window < 0)
    mask = np.where(seen, 0 if bias is None else bias, -np.inf)
    wanted = np.nan_to_num(join(attend(q, *present[:, :, :, :total], mask, scale)))

    inputs = g.pick(given, [np.concatenate(given, 2), None, None])
    inputs += [None, None] if room == 0 and g.pick(False, True) else past
    inputs += [lengths - 1, np.int32(total), cos, sin, ids, bias]
    attributes = {"local_window_size": window, "scale": scale, "rotary_interleaved": interleaved}
    outputs = grouped(g, inputs, heads, key_heads, do_rotary=int(cos is not None), **attributes)
    # For a token that is padding, ONNX Runtime's weights do not sum to 1.
    g.compare(outputs, [wanted, *present], rows=places < lengths[:, None])


class Decoder:
    """One layer with rotary embedding, which is given its tokens in pieces."""

    def __init__(self, shares, log=3):
        g = AttentionGraph()
        self.tokens = g.normal(1, 150, 8 * 32)
        empty = np.zeros((1, 2, 0, 32), np.float32)
        inputs = [self.tokens, None, None, empty, empty, np.int32([0]), np.int32(0)]
        names = ["" if array is None else g.feed(np.asarray(array), "unknown") for array in inputs]
        names += [g.constant(table) for table in tables(150, 16)]
        attributes = {"domain": MICROSOFT, "num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
        self.inputs, self.outputs = list(g.feeds), g.node("GroupQueryAttention", names, 3, **attributes)
        self.session = lanewise_session(g.model(*self.outputs), threads=2, log=log)
        self.shares, self.total = shares, 0
        self.caches = [np.full((1, 2, 160, 32), np.nan, np.float32) if shares else empty for _ in "kv"]

    def run(self, count):
        piece = self.tokens[:, self.total : self.total + count]
        self.total += count
        arrays = [piece, *self.caches, np.int32([self.total - 1]), np.array(self.total, np.int32)]
        if not self.shares:
            y, *self.caches = self.session.run(None, dict(zip(self.inputs, arrays, strict=True)))
            return y
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
        binding = self.session.io_binding()
        for name, value in zip(self.inputs, values, strict=True):
            binding.bind_ortvalue_input(name, value)
        binding.bind_output(self.outputs[0])
        for name, value in zip(self.outputs[1:], values[1:3], strict=True):
            binding.bind_ortvalue_output(name, value)
        self.session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()


@pytest.mark.parametrize("shares", [False, True])
def test_tokens_have_the_bits_of_a_prompt_and_share_one_binding(shares, capfd):
    whole, stepwise = Decoder(shares=False), Decoder(shares, log=1)
    pieces = [stepwise.run(count) for count in [70, *[1] * 20, 40, *[1] * 20]]
    assert np.concatenate(pieces, 1).tobytes() == whole.run(150).tobytes()
    assert capfd.readouterr().err.count("the arena has") == 3
    for found, wanted in zip(stepwise.caches, whole.caches, strict=True):
        assert_array_equal(found[:, :, :150], wanted)
        assert np.isnan(found[:, :, 150:]).all()


def test_a_present_may_be_bound_to_another_input():
    g = AttentionGraph()
    past = [g.normal(1, 1, 4, 16) for _ in "kv"]
    outputs = grouped(g, [g.normal(1, 1, 64), None, None, *past, np.int32([2]), np.int32(3)])
    session = lanewise_session(g.model(*outputs))
    wanted, binding = session.run(None, g.feeds), session.io_binding()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in g.feeds.values()]
    for name, value in zip(g.feeds, values, strict=True):
        binding.bind_ortvalue_input(name, value)
    binding.bind_output(outputs[0])
    binding.bind_ortvalue_output(outputs[1], values[2])
    binding.bind_ortvalue_output(outputs[2], values[1])
    session.run_with_iobinding(binding)
    for found, other in zip(binding.copy_outputs_to_cpu(), wanted, strict=True):
        assert_array_equal(found, other)


@pytest.mark.parametrize("kept", ["none", "read"])
def test_presents_that_are_not_outputs(kept):
    g = AttentionGraph()
    lengths = [g.feed(np.int32([3])), g.feed(np.array(4, np.int32))]
    caches = [g.feed(g.normal(1, 1, 3, 16), "unknown") for _ in "kv"]
    attributes = {"domain": MICROSOFT, "num_heads": 2, "kv_num_heads": 1}
    for _ in range(2 if kept == "read" else 1):
        inputs = [g.feed(g.normal(1, 1, 64)), "", "", *caches, *lengths]
        y, *caches = g.node("GroupQueryAttention", inputs, 3, **attributes)
    g.compare([y])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({5: np.int32([4])}, r"seqlens_k\[0\] is 4"),
        ({5: np.int32([-1])}, r"seqlens_k\[0\] is -1"),
        ({5: np.int32([2**31 - 1])}, r"seqlens_k\[0\] is 2147483647"),
        ({5: np.int32([])}, "seqlens_k must have"),
        ({6: np.int32(5)}, "total_sequence_length is 5"),
        ({6: np.int32(-1)}, "total_sequence_length is -1"),
        ({6: np.int32([4, 4])}, "total_sequence_length just one"),
        ({0: np.zeros((1, 1, 63), np.float32)}, "query's shape"),
        ({3: np.zeros((1, 2, 3, 16), np.float32)}, r"past key must have the shape \[1, 1, 3, 16\]"),
        ({4: np.zeros((1, 1, 2, 16), np.float32)}, "past value must have"),
        ({9: np.int64([[4]])}, "positions holds 4"),
        ({9: np.int64([0])}, "position_ids must have"),
        ({10: np.zeros((1, 1, 1, 3), np.float32)}, "attention_bias must have"),
        ({10: np.zeros((1, 3, 1, 4), np.float32)}, "mask.sizes"),
    ],
)
def test_bad_lengths_and_shapes_are_refused(changes, message):
    g = AttentionGraph()
    inputs = [g.normal(1, 1, 64), None, None, g.normal(1, 1, 3, 16), g.normal(1, 1, 3, 16)]
    inputs += [np.int32([3]), np.int32(4), *tables(4, 8), None, None]
    y, *_ = grouped(g, [changes.get(i, array) for i, array in enumerate(inputs)], do_rotary=1)
    with pytest.raises(InvalidArgument, match=message):
        g.run(y)


@pytest.mark.parametrize("form", ["softcap", "smooth_softmax", "local_window_size", "head_sink"])
def test_forms_of_group_query_attention_that_are_left(form):
    g = AttentionGraph()
    inputs = [g.normal(1, 3, 64), *[None] * 4, np.int32([2]), np.int32(3)]
    inputs += [*[None] * 4, g.normal(2)] if form == "head_sink" else []
    settings = {"softcap": 2.0, "smooth_softmax": 1, "local_window_size": 0}
    attributes = {name: value for name, value in settings.items() if name == form}
    g.compare(grouped(g, inputs, **attributes), left=["GroupQueryAttention"])


def padding(g, batch, queries, keys, has_starts):
    """A mask in one of the forms of ONNX Runtime's operators, and the keys that it shows."""
    ends, starts = g.rng.integers(0, keys + 2, (2, batch, 1, 1, 1))
    raw = g.rng.random((batch, 1, g.pick(1, queries), keys)) < g.pick(0.2, 0.9)
    before = np.arange(keys) < ends
    forms = [
        (None, True),
        (ends.ravel(), before),
        (np.concatenate([ends.ravel(), np.zeros(2 * batch + 2)]), before),
        (raw[:, 0] if raw.shape[2] == queries else raw[:, 0, 0], raw),
    ]
    forms += [(np.ravel([ends, starts // 2]), before & (np.arange(keys) >= starts // 2))] * has_starts
    mask, shown = g.pick(*forms)
    return None if mask is None else np.int32(mask), shown


def later_keys(queries, keys, past):
    return np.arange(keys) > past + np.arange(queries)[:, None]


def own_masks(g, scores, past, has_starts=False):
    """The attributes and the two mask inputs of one of ONNX Runtime's operators, and what they add."""
    batch, heads, queries, keys = scores
    fill, causal = g.pick(-10000.0, -3.0, LOWEST), g.pick(0, 1)
    mask, shown = padding(g, batch, queries, keys, has_starts)
    bias = g.pick(None, g.normal(g.pick(1, batch), g.pick(1, heads), queries, keys))
    hidden = later_keys(queries, keys, past) & (np.arange(queries)[:, None] < queries - 1) & bool(causal)
    added = np.where(hidden, LOWEST, np.where(shown, 0, fill))
    # Next to -10,000, a float has steps of 0.001.
    if fill == -10000 and (added.max(-1) < 0).any():
        return own_masks(g, scores, past, has_starts)
    attributes = {"num_heads": heads, "mask_filter_value": fill, "unidirectional": causal}
    return attributes | {"domain": MICROSOFT}, mask, bias, added + (0 if bias is None else bias)


@pytest.mark.parametrize("seed", range(100))
def test_multi_head_attention(seed):
    g = AttentionGraph(seed)
    batch, heads, queries, size = g.pick(1, 2), g.pick(1, 3), g.pick(1, 5, 50), g.pick(5, 32)
    keys, past, scale = g.pick(queries, queries, 2, 33), g.pick(None, None, 0, 9), g.pick(0.0, 0.3)
    value_size = g.pick(size, 24) if past is None else size
    given = [g.normal(batch, *sizes) for sizes in [(queries, heads * size), (keys, heads * size)]]
    given.append(g.normal(batch, keys, heads * value_size))
    biases = [g.normal(x.shape[2]) * (seed % 2) for x in given]
    q, k, v = (split(x + bias, heads) for x, bias in zip(given, biases, strict=True))
    pasts, outputs = [None, None], g.pick(1, 3)
    if past is not None:
        pasts, outputs = [g.normal(batch, heads, past, size) for _ in "kv"], 3
        k, v = (np.concatenate(parts, 2) for parts in zip(pasts, (k, v), strict=True))
    elif outputs == 1 and value_size == size and g.pick(False, True):
        given[1:] = np.float32(k), np.float32(v)
    attributes, mask, bias, added = own_masks(g, (batch, heads, queries, k.shape[2]), past or 0)
    inputs = [*given, np.concatenate(biases) if seed % 2 else None, mask, bias, *pasts]
    found = g.operator("MultiHeadAttention", inputs, outputs, scale=scale, **attributes)
    g.compare(found, [join(attend(q, k, v, added, scale)), k, v])


@pytest.mark.parametrize("seed", range(60))
def test_attention_with_weights(seed):
    g = AttentionGraph(seed)
    batch, heads, tokens, past = g.pick(1, 2), g.pick(1, 3), g.pick(1, 5, 50), g.pick(None, None, 0, 9)
    widths = [16 * heads, 16 * heads, (g.pick(16, 7) if past is None else 16) * heads]
    x, w, bias = g.normal(batch, tokens, 40), g.normal(40, sum(widths)) / 6, g.normal(sum(widths))
    q, k, v = (split(part, heads) for part in np.split(np.float64(x) @ w + bias, np.cumsum(widths[:2]), 2))
    old = None if past is None else g.normal(2, batch, heads, past, 16)
    if past is not None:
        k, v = np.concatenate([old, [k, v]], 3)
    attributes, mask, extra, added = own_masks(g, (batch, heads, tokens, k.shape[2]), past or 0, True)
    if past is not None and extra is not None:  # ONNX Runtime refuses the two together.
        extra, added = None, added - extra
    attributes |= {"qkv_hidden_sizes": widths} if widths[2] != widths[0] else {}
    inputs = [g.feed(x, "unknown"), g.pick(g.constant, g.feed)(w), g.constant(bias)]
    inputs += ["" if array is None else g.feed(array, "unknown") for array in (mask, old, extra)]
    wanted = [join(attend(q, k, v, added))]
    if past is None:
        g.compare([g.node("Attention", inputs, **attributes)], wanted)
    else:
        g.compare(g.node("Attention", inputs, 2, **attributes), [*wanted, np.stack([k, v])])


@pytest.mark.parametrize("seed", range(40))
def test_quantized_attention(seed):
    g = AttentionGraph(seed)
    batch, heads, tokens, past = g.pick(1, 2), g.pick(1, 3), g.pick(1, 5, 50), g.pick(None, 0, 9)
    x = g.input((batch, tokens, 40), "unknown")
    w = g.weights((40, 48 * heads), g.pick(None, 1))
    w.scale /= 20
    attributes, mask, _, _ = own_masks(g, (batch, heads, tokens, tokens + (past or 0)), past or 0, True)
    inputs = [x.name, w.name, g.constant(g.normal(48 * heads)), g.constant(x.scale), g.constant(w.scale)]
    inputs += ["" if mask is None else g.feed(mask, "unknown"), g.constant(x.zero), g.constant(w.zero)]
    inputs += [] if past is None else [g.feed(g.normal(2, batch, heads, past, 16), "unknown")]
    outputs = g.node("QAttention", inputs, 2, **attributes)
    model = g.model(*outputs[: g.pick(1, 2)])
    session = lanewise_session(model)
    assert operators_left(session) == set()
    for found, wanted in zip(session.run(None, g.feeds), exact(model).run(None, g.feeds), strict=True):
        assert_allclose(found, wanted, atol=2e-5, strict=True)


@pytest.mark.parametrize("seed", range(100))
def test_onnx_attention(seed):
    g = AttentionGraph(seed, opset=23 + seed % 2)
    batch, key_heads, queries, size = g.pick(1, 2), g.pick(1, 2), g.pick(1, 5, 50), g.pick(5, 32)
    heads, keys, past = key_heads * g.pick(1, 3), g.pick(queries, 2, 33), g.pick(None, None, 0, 9)
    q, k = g.normal(batch, heads, queries, size), g.normal(batch, key_heads, keys, size)
    v = g.normal(batch, key_heads, keys, g.pick(size, 24))
    given, attributes = [q, k, v], g.pick({}, {"scale": 0.3}) | {"is_causal": g.pick(0, 1)}
    is_flat = g.pick(False, True)
    if is_flat:
        given = [join(x) for x in given]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    pasts, outputs = [None, None], g.pick(1, 3)
    if past is not None:
        pasts, outputs = [g.normal(batch, key_heads, past, x.shape[3]) for x in (k, v)], 3
        k, v = (np.concatenate(parts, 2) for parts in zip(pasts, (k, v), strict=True))
    # ONNX Runtime refuses a mask for each head of a group.
    shape = (g.pick(1, batch), g.pick(1, heads) if heads == key_heads else 1, queries, k.shape[2])[
        g.pick(0, 0, 1, 2) :
    ]
    shown = g.pick(g.rng.random(shape) < 0.6, np.broadcast_to(np.arange(shape[-1]) < 4, shape).copy())
    mask = g.pick(None, shown, np.where(shown, g.normal(*shape), np.float32(g.pick(-np.inf, LOWEST))))
    added = 0 if mask is None else np.where(shown, 0, LOWEST) if mask is shown else mask
    if attributes["is_causal"] and queries > 1:
        added = np.where(later_keys(queries, k.shape[2], past or 0), LOWEST, added)
    wanted = attend(q, k, v, added, attributes.get("scale"))
    found = g.operator("Attention", [*given, mask, *pasts], outputs, **attributes)
    g.compare(found, [join(wanted) if is_flat else wanted, k, v])


@pytest.mark.parametrize("form", ["softcap", "scores", "lengths"])
def test_forms_of_onnx_attention_that_are_left(form):
    g = AttentionGraph(opset=24)
    inputs = [g.normal(1, 2, 3, 8) for _ in "qkv"] + [None, None, None, np.int64([3])] * (form == "lengths")
    outputs = g.operator("Attention", inputs, 4 if form == "scores" else 1, softcap=2.0 * (form == "softcap"))
    g.compare(outputs, left=["Attention"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({1: np.zeros((2, 4, 8), np.float32)}, "do not suit the query's"),
        ({2: np.zeros((2, 5, 16), np.float32)}, "differ from the key's"),
        ({3: np.zeros(47, np.float32)}, "bias must have 48 elements"),
        ({4: np.int32([1, 2, 3])}, "has 3 bounds"),
        ({4: np.ones((2, 5), np.int32)}, r"padding mask does not suit scores of the shape \[2, 2, 3, 4\]"),
        ({5: np.zeros((1, 3, 3, 4), np.float32)}, "attention bias does not suit"),
    ],
)
def test_bad_shapes_of_multi_head_attention_are_refused(changes, message):
    g = AttentionGraph()
    inputs = [g.normal(2, 3, 16), g.normal(2, 4, 16), g.normal(2, 4, 16), None, None, None]
    inputs = [changes.get(i, array) for i, array in enumerate(inputs)]
    with pytest.raises(InvalidArgument, match=message):
        g.run(*g.operator("MultiHeadAttention", inputs, domain=MICROSOFT, num_heads=2))


def test_no_queries_still_fill_the_presents():
    g = AttentionGraph()
    inputs = [g.normal(2, 0, 16), g.normal(2, 4, 16), g.normal(2, 4, 16), None, np.int32([1, 2])]
    model = g.model(*g.operator("MultiHeadAttention", inputs, 3, domain=MICROSOFT, num_heads=2))
    found = lanewise_session(model).run(None, g.feeds)
    assert [x.shape for x in found] == [(2, 0, 16), (2, 2, 4, 8), (2, 2, 4, 8)]
    assert_array_equal(found[2], split(inputs[2], 2))


@pytest.mark.parametrize("domain", ["", MICROSOFT])
@pytest.mark.parametrize("seed", range(25))
def test_rotary_embedding(domain, seed):
    g = AttentionGraph(seed, opset=23)
    batch, heads, tokens, size = g.pick(1, 3), g.pick(1, 4), g.pick(1, 7), g.pick(6, 64)
    x, pairs, interleaved = g.normal(batch, heads, tokens, size), g.pick(size // 2, 2), g.pick(0, 1)
    (cos, sin), positions = tables(20, pairs), g.rng.integers(0, 20, (batch, tokens))
    attributes = {"interleaved": interleaved, "num_heads": heads, "rotary_embedding_dim": 2 * pairs}
    if 2 * pairs == size and g.pick(False, True):
        attributes = {"interleaved": interleaved, "num_heads": 0 if domain else heads}
    if not domain:
        others = g.pick([cos, sin, positions], [cos[positions], sin[positions]])
    elif g.pick(False, True):
        others, positions = [g.pick(np.int64(5), np.int64([5])), cos, sin], 5 + np.arange(tokens)[None]
    else:
        others = [positions, cos, sin]
    wanted, form = turn(x, cos[positions], sin[positions], interleaved), g.pick(join, np.asarray)
    g.compare(g.operator("RotaryEmbedding", [form(x), *others], domain=domain, **attributes), [form(wanted)])


@pytest.mark.parametrize(
    ("width", "positions", "message"),
    [
        (32, [3], "2 tokens from position 3"),
        (32, [[0, -1]], "positions holds -1"),
        (32, [[0, 1, 2]], "positions.sizes"),
        (24, [0], "cos_cache does not suit"),
        (8, [0], "does not split"),
    ],
)
def test_bad_positions_and_tables_are_refused(width, positions, message):
    g = AttentionGraph()
    inputs = [g.normal(1, 2, width), np.int64(positions), *tables(4, 8)]
    with pytest.raises(InvalidArgument, match=message):
        g.run(*g.operator("RotaryEmbedding", inputs, domain=MICROSOFT))
