"""Attention in plain operators gives what the graph as written gives, and is one command where it can be."""

import re

import numpy as np
import pytest
from attentions import LOWEST, TOLERANCE, AttentionGraph, attend, join, split, tables
from graphs import MICROSOFT, lanewise_session, operators_left, unfused
from numpy.testing import assert_allclose


def check(g, outputs, capfd, commands=1):
    """So many attentions are one command each. Returns the results, and the names of the steps that ran."""
    model = g.model(*outputs)
    session = lanewise_session(model, threads=g.pick(1, 2), log=1)
    assert not operators_left(session) & {"MatMul", "Softmax"}
    found = session.run(None, g.feeds)
    steps = re.findall(r"Lanewise: ([^\n]*) runs on ([^\x1b\n]*)", capfd.readouterr().err)
    assert [kernel for _, kernel in steps].count("the attention command") == commands
    for ours, theirs in zip(found, unfused(model).run(None, g.feeds), strict=True):
        assert_allclose(ours, theirs, TOLERANCE, TOLERANCE, strict=True)
    return found, [re.sub(r"\d", "", name) for name, _ in steps]


def unknown(g, array):
    return g.feed(np.asarray(array), "unknown")


def number(g, value):
    return g.constant(np.float32(value))


def reshape(g, x, *sizes):
    return g.node("Reshape", [x, g.constant(np.int64(sizes))])


def transpose(g, x, *order):
    return g.node("Transpose", [x], perm=order)


def guarded(g, weights):
    return g.node("Where", [g.node("IsNaN", [weights]), number(g, 0), weights])


def scaled_scores(g, q, k, size):
    style = g.pick("divided", "multiplied", "split", "query", "computed")
    if style in ("split", "computed"):
        root = number(g, size**-0.25)
        if style == "computed":
            root = g.node("Sqrt", [unknown(g, np.float32([size**-0.5]))])
        return g.node("MatMul", [g.node("Mul", [q, root]), g.node("Mul", [root, k])])
    if style == "query":
        return g.node("MatMul", [g.node("Div", [q, number(g, size**0.5)]), k])
    op, scale = ("Div", size**0.5) if style == "divided" else ("Mul", size**-0.5)
    return g.node(op, [g.node("MatMul", [q, k]), number(g, scale)])


def shown_keys(g, batch, heads, queries, keys):
    """Padding on either side, causal masks and random ones. Any of them may hide a whole row."""
    places, ends = np.arange(keys), g.rng.integers(g.pick(0, 1, 1), keys + 1, (batch, 1, 1, 1))
    causal = places <= np.arange(queries)[:, None] + keys - queries
    scattered = g.rng.random((g.pick(1, batch), g.pick(1, heads), queries, keys)) < 0.5
    rows = g.rng.random((queries, 1)) < 0.7
    right, left = places < ends, places >= keys - ends
    return g.pick(
        right,
        right,
        right & np.ones_like(causal),
        left,
        causal,
        causal & right,
        causal & left,
        scattered,
        rows,
    )


def masked(g, scores, sizes):
    """Returns the scores, and in double precision the mask that they have got."""
    total = np.zeros(sizes)
    for kind in g.pick([], ["add"], ["add"], ["where"], ["bias", "add"], ["bias", "where", "add"]):
        shown, fill = shown_keys(g, *sizes), g.pick(LOWEST, -np.inf)
        if kind == "where":
            choices = g.pick([shown, scores, number(g, fill)], [~shown, number(g, fill), scores])
            scores, total = (
                g.node("Where", [unknown(g, choices[0]), *choices[1:]]),
                np.where(shown, total, fill),
            )
        else:
            added = (
                g.normal(*sizes[g.pick(1, 3) :]) if kind == "bias" else np.float32(np.where(shown, 0, fill))
            )
            scores, total = g.node("Add", [scores, unknown(g, added)][:: g.pick(1, -1)]), total + added
    return scores, np.where(total < 1.5 * LOWEST, -np.inf, total)


def repeated(g, x, batch, key_heads, group, keys, size):
    apart = g.node("Unsqueeze", [x, g.constant([2])])
    wide = g.node("Expand", [apart, g.constant([batch, key_heads, group, keys, size])])
    return reshape(g, wide, batch, key_heads * group, keys, size)


@pytest.mark.parametrize("seed", range(150))
def test_as_pytorch_exports_it(seed, capfd):
    g = AttentionGraph(seed)
    batch, key_heads, group, size = g.pick(1, 2), g.pick(1, 3), g.pick(1, 1, 2), g.pick(5, 32)
    heads, queries, past = key_heads * group, g.pick(1, 6, 50), g.pick(0, 0, 9)
    given = [g.normal(batch, queries, count * size) for count in (heads, key_heads, key_heads)]
    wanted = [split(x, x.shape[2] // size) for x in given]
    apart = [reshape(g, unknown(g, x), 0, 0, -1, size) for x in given]
    q, *others = (transpose(g, x, 0, 2, 1, 3) for x in apart)
    for i in range(2 if past else 0):
        old = g.normal(batch, key_heads, past, size)
        others[i] = g.node("Concat", [unknown(g, old), others[i]], axis=-2)
        wanted[1 + i] = np.concatenate([old, wanted[1 + i]], 2)
    presents = list(others) if past else []
    if group > 1:
        others = [repeated(g, x, batch, key_heads, group, past + queries, size) for x in others]
    k = transpose(g, others[0], 0, 1, 3, 2)
    scores, mask = masked(g, scaled_scores(g, q, k, size), (batch, heads, queries, past + queries))
    weights, exact = g.node("Softmax", [scores], **g.pick({}, {"axis": 3})), join(attend(*wanted, mask))
    if g.pick(False, True):
        weights, exact = guarded(g, weights), np.nan_to_num(exact)
    y = reshape(g, transpose(g, g.node("MatMul", [weights, others[1]]), 0, 2, 1, 3), 0, 0, -1)
    found, steps = check(g, [y, *presents], capfd)
    assert_allclose(found[0], exact, TOLERANCE, TOLERANCE)
    assert not {"MatMul", "Expand", "Where", "IsNaN"} & set(steps)
    assert past or "Transpose" not in steps


@pytest.mark.parametrize("seed", range(10))
def test_batch_and_heads_in_one_axis(seed, capfd):
    g = AttentionGraph(seed, opset=11)
    q, k, v = (unknown(g, g.normal(6, count, 8)) for count in (4, 7, 7))
    scores = reshape(g, g.node("MatMul", [q, transpose(g, k, 0, 2, 1)]), 2, 3, 4, 7)
    weights = g.node("Softmax", [reshape(g, masked(g, scores, (2, 3, 4, 7))[0], 6, 4, 7)], axis=2)
    y = g.node("MatMul", [reshape(g, reshape(g, weights, 2, 3, 4, 7), 6, 4, 7), v])
    check(g, [g.pick(y, transpose(g, y, 1, 0, 2), transpose(g, y, 2, 0, 1))], capfd)


@pytest.mark.parametrize(("sizes", "copies"), [((2, 3, 4, 8), False), ((2, 4, 3, 8), True)])
def test_a_result_that_is_reshaped_and_transposed(sizes, copies, capfd):
    g = AttentionGraph()
    q, k, v = (unknown(g, g.normal(6, *shape)) for shape in ((4, 8), (8, 7), (7, 8)))
    y = g.node("MatMul", [g.node("Softmax", [g.node("MatMul", [q, k])]), v])
    target = g.node("Concat", [g.constant(sizes[:3]), g.node("Shape", [y], start=2)], axis=0)
    _, steps = check(g, [transpose(g, g.node("Reshape", [y, target]), 0, 2, 1, 3)], capfd)
    assert ("Transpose" in steps) == copies


@pytest.mark.parametrize(
    ("q", "k", "v", "mask", "commands"),
    [
        ((4, 8), (8, 7), (7, 3), (7,), 1),
        ((2, 3, 4, 8), (2, 1, 8, 7), (2, 1, 7, 3), (), 1),
        ((2, 3, 4, 8), (8, 7), (3, 7, 3), (2, 1, 1, 1), 1),
        ((3, 4, 8), (2, 3, 8, 7), (2, 1, 7, 3), (4, 1), 1),
        ((2, 1, 4, 8), (1, 3, 8, 7), (7, 1), (3, 1, 7), 1),
        ((4, 8), (8, 7), (7, 3), (2, 4, 7), 0),
        ((1, 8), (8, 7), (7, 3), (4, 7), 0),
        ((4, 8), (8, 7), (2, 7, 3), (7,), 0),
        ((8,), (7, 8, 7), (7, 7, 3), (7,), 0),
        ((7, 7, 8), (8,), (7, 3), (7,), 0),
        ((7, 8), (8, 7), (7,), (7,), 0),
        ((2, 2, 3, 4, 8), (2, 2, 1, 8, 7), (2, 2, 1, 7, 3), (7,), 0),
        ((2, 0, 8), (2, 8, 7), (2, 7, 3), (7,), 0),
        ((2, 4, 0), (2, 0, 7), (2, 7, 3), (7,), 0),
        ((2, 4, 8), (2, 8, 0), (2, 0, 3), (0,), 0),
    ],
)
def test_shapes_that_broadcast(q, k, v, mask, commands, capfd):
    g = AttentionGraph()
    q, k, v, mask = (unknown(g, g.normal(*shape)) for shape in (q, k, v, mask))
    weights = g.node("Softmax", [g.node("Add", [g.node("MatMul", [q, k]), mask])])
    check(g, [g.node("MatMul", [weights, v])], capfd, commands)


@pytest.mark.parametrize("scale", [0, -2, np.inf, np.nan, [1, 2, 3, 4]])
def test_odd_scales(scale, capfd):
    g = AttentionGraph()
    q, k, v = (unknown(g, g.normal(2, 4, 4)) for _ in "qkv")
    weights = g.node("Softmax", [g.node("Mul", [g.node("MatMul", [q, k]), unknown(g, np.float32(scale))])])
    check(g, [g.node("MatMul", [weights, v])], capfd, commands=np.ndim(scale) == 0)


@pytest.mark.parametrize("form", ["axis", "rows", "output", "small fill", "late scale", "other guard"])
def test_look_alikes_run_as_they_are_written(form, capfd):
    g = AttentionGraph()
    q, k, v = (unknown(g, g.normal(2, 4, 4)) for _ in "qkv")
    scores, shown = g.node("MatMul", [q, k]), unknown(g, np.tri(4, k=-1, dtype=bool))
    if form in ("small fill", "late scale", "other guard"):
        fill = {"small fill": -2, "late scale": LOWEST, "other guard": -np.inf}[form]
        scores = g.node("Where", [shown, scores, number(g, fill)])
    if form == "late scale":
        scores = g.node("Mul", [scores, number(g, 1e-38)])
    weights = g.node("Softmax", [scores], axis=1 if form == "axis" else 2)
    if form == "other guard":
        weights = g.node("Where", [g.node("IsNaN", [weights]), number(g, 1), weights])
    y = g.node("MatMul", [reshape(g, weights, 1, 8, 4) if form == "rows" else weights, v])
    check(g, [y, weights] if form == "output" else [y], capfd, commands=0)


def test_padding_changes_no_bit():
    g = AttentionGraph()
    arrays = [g.normal(2, 3, 40, 16) for _ in "qkv"] + [np.zeros((2, 1, 1, 40), np.float32)]
    arrays[3][1, ..., 23:] = LOWEST
    q, k, v, mask = names = [unknown(g, array) for array in arrays]
    weights = g.node("Softmax", [g.node("Add", [g.node("MatMul", [q, transpose(g, k, 0, 1, 3, 2)]), mask])])
    session = lanewise_session(g.model(g.node("MatMul", [weights, v])))
    short = [x[1:, :, :23] for x in arrays[:3]] + [arrays[3][1:, ..., :23]]
    (padded,), (alone,) = (session.run(None, dict(zip(names, x, strict=True))) for x in (arrays, short))
    assert padded[1:, :, :23].tobytes() == alone.tobytes()


def grow(g, values, shared):
    """One more operator on any earlier [batch, tokens, 32] values."""
    x, k, v = g.pick(*values[-2:]), g.pick(*values), g.pick(*values)
    kind = g.pick(
        "written", "written", "grouped", "heads", "onnx", "weights", "rotary", "split", "sum", "foreign"
    )
    own = {"domain": MICROSOFT, "num_heads": 2}
    if kind == "written":
        q, k, v = (
            transpose(g, reshape(g, name, 0, 0, 2, 16), *order)
            for name, order in ((x, (0, 2, 1, 3)), (k, (0, 2, 3, 1)), (v, (0, 2, 1, 3)))
        )
        weights = g.node("Softmax", [g.node("Add", [scaled_scores(g, q, k, 16), shared["bias"]])])
        return reshape(g, transpose(g, g.node("MatMul", [weights, v]), 0, 2, 1, 3), 0, 0, 32)
    if kind == "grouped":
        inputs = g.pick([x, k, v], [g.node("Concat", [x, k, v], axis=2), "", ""])
        inputs += ["", "", *shared["lengths"], *shared["tables"]]
        return g.node("GroupQueryAttention", inputs, 3, kv_num_heads=2, do_rotary=1, **own)[0]
    if kind == "heads":
        return g.node("MultiHeadAttention", [x, k, v, g.constant(g.normal(96)), shared["padding"]], **own)
    if kind == "onnx":
        return g.node("Attention", [x, k, v], q_num_heads=4, kv_num_heads=4, is_causal=g.pick(0, 1))
    if kind == "weights":
        return g.node("Attention", [x, g.constant(g.normal(32, 96) / 6), g.constant(g.normal(96) / 4)], **own)
    if kind == "rotary":
        return g.node("RotaryEmbedding", [x, g.constant([3]), *shared["tables"]], **own)
    if kind == "split":
        wide = g.node("MatMul", [x, g.constant(g.normal(32, 64) / 6)])
        return g.pick(*g.node("Split", [wide], 2, axis=2, num_outputs=2))
    if kind == "sum":
        return g.node("Mul", [g.node("Add", [x, k]), number(g, 0.7)])
    return g.node("Asinh", [x])


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_with_foreign_nodes(seed):
    g = AttentionGraph(seed, opset=23)
    batch, tokens = g.pick(1, 2), g.pick(1, 5, 20)
    values = [g.feed(g.normal(batch, tokens, 32), ["n", "t", 32])]
    shared = {
        "bias": unknown(g, g.normal(batch, 1, 1, tokens)),
        "padding": unknown(g, np.int32(g.rng.integers(1, tokens + 1, batch))),
        "lengths": [unknown(g, np.full(batch, tokens - 1, np.int32)), unknown(g, np.int32(tokens))],
        "tables": [g.constant(table) for table in tables(30, 8)],
    }
    for _ in range(10):
        values.append(grow(g, values, shared))
    read = {name for node in g.nodes for name in node.input}
    model = g.model(*[value for value in values[1:] if value not in read or g.rng.random() < 0.15])
    session = lanewise_session(model, threads=g.pick(1, 2))
    assert not any(re.search("Attention|Rotary|MatMul|Softmax", op) for op in operators_left(session))
    for found, wanted in zip(session.run(None, g.feeds), unfused(model).run(None, g.feeds), strict=True):
        assert_allclose(found, wanted, 2e-4, 2e-4, strict=True)
