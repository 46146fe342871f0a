"""Random graphs of empty, tiny and deep tensors, with odd scales and windows and stale annotations.

Each operator must give what ONNX Runtime makes of it in floats, from the inputs that Lanewise gave it. The
results must stay the same when the values in between are no outputs, and so may be fused and laid out freely.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
import pytest
from graphs import FORMS, Graph, Value, lanewise_session, options, unfused
from onnx import helper


def odd_scale(g, scale):
    """Mostly the nearest power of two, with which sums of floats are exact."""
    return np.float32(2 ** np.rint(np.log2(scale)) * g.pick(*[1] * 12, 0, -1, 2.0**-40, 2.0**30))


def window(g, shape, op):
    kernel = [g.pick(1, 2, 2, 3, 7) for _ in shape[2:]]
    attributes = {"kernel_shape": kernel, "strides": [g.pick(1, 1, 2, 3, 8) for _ in kernel]}
    attributes["pads"] = [int(g.rng.integers(size + (op == "Conv"))) * g.pick(0, 1, 1) for size in kernel * 2]
    if op != "AveragePool":
        attributes["dilations"] = [g.pick(1, 1, 2) for _ in kernel]
    if op != "Conv":
        attributes["ceil_mode"] = g.pick(0, 1)
    # With other windows, ONNX Runtime's floats count the wrong positions.
    if op == "AveragePool" and all(np.less_equal(kernel, shape[2:])) and g.pick(False, True):
        attributes |= {"count_include_pad": 1, "pads": attributes["pads"][: len(kernel)] * 2}
    return attributes


def weights(g, shape, axis):
    w = g.weights(shape, g.pick(None, axis))
    w.scale = np.float32(odd_scale(g, w.scale) * (g.rng.random(np.shape(w.scale)) > 0.1))
    w.zero = np.int8(g.rng.integers(-5, 5, np.shape(w.scale)) * g.pick(0, 1))
    if g.pick(False, False, True):
        w.name = g.feed(g.integers(shape, np.int8), g.pick(None, "unknown"))
    return w


def operator(g, x, other, shape):
    """Draws the same numbers in either form."""
    op = g.pick(
        "Conv",
        "Conv",
        "MatMul",
        "Add",
        "Add",
        "Mul",
        "Concat",
        "MaxPool",
        "AveragePool",
        "GlobalAveragePool",
        "LeakyRelu",
    )
    y, rank = g.quantization(scale=0.15), len(shape)
    y.scale = odd_scale(g, y.scale)
    if op in ("Conv", "MatMul") and not shape[1 if op == "Conv" else -1]:
        raise ValueError("with no terms, ONNX Runtime may hang or leave the result unwritten")
    if op == "Conv":
        attributes, group = window(g, shape, op), g.pick(1, shape[1])
        if rank > 5 or g.pick(False, True):
            attributes = {"kernel_shape": [1] * (rank - 2)}
        w = weights(g, (g.pick(shape[1], 2 * group), shape[1] // group, *attributes["kernel_shape"]), 0)
        return g.apply(op, [x, w], y=y, group=group, **attributes)
    if op == "MatMul":
        sizes = g.pick((shape[-1], shape[-1]), (shape[-1], g.pick(0, 1, 3)), (shape[-1],), (2, shape[-1], 2))
        return g.apply(op, [x, weights(g, sizes, len(sizes) - 1 or None)], y=y)
    if op in ("Add", "Mul", "Concat"):
        return g.apply(
            op, [x, other], y=y, **({"axis": int(g.rng.integers(-rank, rank))} if op == "Concat" else {})
        )
    if op == "MaxPool":
        if x.scale < 0:
            raise ValueError("the greatest stored value is not the greatest real one")
        return g.apply(op, [x], **window(g, shape, op))
    attributes = {"LeakyRelu": {"alpha": 0.2}, "GlobalAveragePool": {}}.get(op)
    return g.apply(op, [x], y=y, **(window(g, shape, op) if attributes is None else attributes))


@dataclass
class Step:
    value: Value
    array: np.ndarray
    oracle: object = None  # Gives the wanted array from a dictionary of the graph's arrays.


def grow(g, steps):
    """One more operator that ONNX Runtime runs in floats, or None."""
    first, second, seed = g.pick(*steps[-2:]), g.pick(*steps), g.rng.integers(2**32)
    alone = Graph(seed, "qdq", g.dtype)
    sources = {alone.feed(step.array, "unknown"): step.value for step in (first, second)}
    operands = [replace(value, name=name) for name, value in sources.items()]
    try:
        floats = unfused(alone.model(operator(alone, *operands, first.array.shape)))
        (array,) = floats.run(None, alone.feeds)
    except Exception:
        return None
    empty = 0 in (first.array.size, second.array.size)
    if alone.nodes[-2].op_type == "Concat" and empty and first.array.shape != second.array.shape:
        return None  # ONNX Runtime runs such parts even if they disagree, and may leave gaps.
    rest, g.rng = g.rng, np.random.default_rng(seed)
    value = operator(g, first.value, second.value, first.array.shape)
    g.rng = rest

    def oracle(arrays):
        return floats.run(None, alone.feeds | {name: arrays[value.name] for name, value in sources.items()})[
            0
        ]

    return Step(value, array, oracle)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(60))
def test_random_odd_graphs(form, seed):
    g = Graph(seed, form, np.int8 if seed % 3 == 0 else np.uint8)
    rank = g.pick(1, 2, 3, 3, 4, 4, 4, 5, 6, 9)
    x = g.input([g.pick(*[1, 2, 3, 5][: 2 if rank > 5 else 4] * 6, 0) for _ in range(rank)], "unknown")
    x.scale = np.float32(1 / 16)
    steps = [Step(x, g.feeds[x.name])]
    while len(steps) < 7:
        steps += filter(None, [grow(g, steps)])
    names = [step.value.name for step in steps[1:]]
    arrays = g.feeds | dict(zip(names, lanewise_session(g.model(*names)).run(None, g.feeds), strict=True))
    for step in steps[1:]:
        found, wanted = arrays[step.value.name], step.oracle(arrays)
        assert found.shape == wanted.shape, step.value.name
        np.testing.assert_allclose(found.astype(int), wanted, atol=1, err_msg=step.value.name)

    read = {name for node in g.nodes for name in node.input}
    ends = [name for name in names if name not in read]
    model = g.model(*ends)
    for name in sorted(read & set(names)):
        stale = [int(size) for size in g.rng.integers(1, 4, arrays[name].ndim + g.pick(0, 0, 1))]
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(g.dtype))
        model.graph.value_info.append(helper.make_tensor_value_info(name, kind, stale))
        try:
            onnxruntime.InferenceSession(model.SerializeToString(), options(log=4))
        except Exception:  # ONNX's own inference sees through this one.
            model.graph.value_info.pop()
    for name, found in zip(ends, lanewise_session(model, log=4).run(None, g.feeds), strict=True):
        np.testing.assert_array_equal(found, arrays[name], strict=True)
