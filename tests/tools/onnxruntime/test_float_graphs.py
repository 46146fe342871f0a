"""Random graphs of float layers, norms and functions, with nodes of ONNX Runtime's between them."""

import numpy as np
import pytest
from blocks import Blocks
from floats import Floats
from graphs import operators_left

WIDTH = 32


def grow_tokens(g, values):
    """One more operation on any earlier [batch, tokens, WIDTH] values. Each keeps their size near 1."""
    x, other = g.pick(*values[-2:]), g.pick(*values)
    kind = g.pick(
        "product",
        "product",
        "blocks",
        "bias",
        "sum",
        "sum",
        "clamp",
        "norm",
        "written norm",
        "function",
        "written",
        "gate",
        "mix",
        "conv",
        "foreign",
    )
    if kind == "product":
        return g.op("MatMul", x, g.w(WIDTH, WIDTH, scale=WIDTH**-0.5))
    if kind == "blocks":
        weights = Blocks(g, WIDTH, WIDTH, g.pick(4, 8), g.pick(16, 32), g.pick(None, "integer"))
        return weights.multiply(x, 0, g.pick(None, g.w(WIDTH)))
    if kind in ("bias", "sum"):
        return g.either("Add", x, other if kind == "sum" else g.w(*g.pick((WIDTH,), (1, 1, WIDTH), ())))
    if kind == "clamp":
        return g.op(*g.pick(("Relu", x), ("Clip", x, -1, 2)))
    if kind == "norm":
        return g.op(g.pick("LayerNormalization", "SimplifiedLayerNormalization"), x, g.w(WIDTH))
    if kind == "written norm":
        return g.written_norm(x, g.pick(True, False), g.pick(None, g.w(WIDTH)), g.pick(None, g.w(WIDTH)))
    if kind == "function":
        return g.op(g.pick("Tanh", "Gelu", "Erf", "FastGelu", "QuickGelu", "Sin"), x)
    if kind in ("written", "gate"):
        y = g.written(g.pick("silu", "gelu", "gelu_tanh"), x)
        return g.either("Mul", y, g.op("Tanh", other)) if kind == "gate" else y
    if kind == "mix":
        scores = g.op("MatMul", g.op("Tanh", x), g.op("Transpose", g.op("Erf", other), perm=[0, 2, 1]))
        return g.op("MatMul", g.op("Softmax", scores, axis=g.pick(-1, 1)), other)
    if kind == "conv":
        y = g.op("Conv", g.op("Transpose", x, perm=[0, 2, 1]), g.w(WIDTH, WIDTH, 3, scale=0.1), pads=[1, 1])
        return g.op("Transpose", g.written("gelu", y), perm=[0, 2, 1])
    return g.foreign(x)


def grow_images(g, values):
    """The same on [batch, WIDTH, height, width] values."""
    x, other = g.pick(*values[-2:]), g.pick(*values)
    kind = g.pick(
        "conv", "conv", "sum", "clamp", "pool", "excite", "batch norm", "function", "norm", "foreign"
    )
    if kind == "conv":
        group = g.pick(1, 4, WIDTH)
        weights = g.w(WIDTH, WIDTH // group, 3, 3, scale=(group / WIDTH / 9) ** 0.5)
        return g.op("Conv", x, weights, *g.pick([], [g.w(WIDTH)]), group=group, pads=[1] * 4)
    if kind == "sum":
        return g.either("Add", x, other)
    if kind == "clamp":
        return g.op("Relu", x)
    if kind == "pool":
        return g.op(g.pick("MaxPool", "AveragePool"), x, kernel_shape=[3, 3], pads=[1] * 4)
    if kind == "excite":
        gate = g.op("Conv", g.op("GlobalAveragePool", other), g.w(WIDTH, WIDTH, 1, 1, scale=0.2))
        return g.either("Add", gate, x) if g.pick(True, False) else g.op("Mul", x, g.op("Sigmoid", gate))
    if kind == "batch norm":
        return g.op("BatchNormalization", x, g.w(WIDTH), g.w(WIDTH), g.w(WIDTH), np.ones(WIDTH))
    if kind == "function":
        return g.written("silu", x) if g.pick(True, False) else g.op("Softmax", x, axis=1)
    if kind == "norm":
        y = g.op("LayerNormalization", g.op("Transpose", x, perm=[0, 2, 3, 1]), g.w(WIDTH))
        return g.op("Transpose", y, perm=[0, 3, 1, 2])
    return g.foreign(x)


@pytest.mark.parametrize("seed", range(10))
def test_lengths_that_come_once_have_the_bits_of_those_that_are_kept(seed):
    g = Floats(seed, opset=20)
    values = [g.x(1, 24, WIDTH, declared=[1, "tokens", WIDTH])]
    for _ in range(20):
        values.append(grow_tokens(g, values))
    read = {name for node in g.nodes for name in node.input}
    outputs = [value for value in values[1:] if value.name not in read]
    session = g.session(*outputs, reproducible=True)
    for length in range(1, 13):
        feeds = {values[0].name: g.feeds[values[0].name][:, :length]}
        found = session.run(None, feeds)
    np.testing.assert_equal(found, g.session(*outputs, reproducible=True).run(None, feeds))


@pytest.mark.parametrize("grow", [grow_tokens, grow_images])
@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_with_foreign_nodes(grow, seed):
    g = Floats(seed, opset=20)
    sizes = (g.pick(1, 5, 40), WIDTH) if grow is grow_tokens else (WIDTH, g.pick(1, 6), 7)
    values = [g.x(g.pick(1, 2), *sizes, declared=g.pick(None, ["batch", *sizes], "unknown"))]
    for _ in range(12):
        values.append(grow(g, values))
    read = {name for node in g.nodes for name in node.input}
    outputs = [value for value in values[1:] if value.name not in read or g.rng.random() < 0.15]
    foreign = {"Tile"} & {node.op_type for node in g.nodes}
    found = g.verify(*outputs, left=foreign, error=3e-5)
    g.verify(*outputs, left=operators_left(g.session(*outputs)), error=3e-5, theirs=False, reproducible=False)
    # Neither the threads nor the run change a bit.
    session = g.session(*outputs, threads=2, reproducible=True)
    for _ in range(3):
        np.testing.assert_equal(session.run(None, g.feeds), found)
