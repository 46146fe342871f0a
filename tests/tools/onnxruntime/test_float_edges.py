"""Odd forms of float nodes: what ONNX Runtime runs, a session with the provider runs too."""

import numpy as np
import pytest
from blocks import Blocks
from floats import Floats
from graphs import MICROSOFT

SPECIAL = [np.nan, np.inf, -np.inf, 0, -0.0, 1e-40, 3e38, -3e38, -1, 1]


def x(g, *shape):
    return g.x(*shape, declared="unknown").name


def w(g, *shape):
    return g.w(*shape).name


def twice(g, op, name, **attributes):
    return g.node(op, [name, name], **attributes)


def other_type(g, dtype):
    return g.node("MatMul", [g.feed(g.normal(3, 4).astype(dtype)), g.constant(g.normal(4, 20).astype(dtype))])


def shared_weights(g):
    weights = w(g, 20, 20)
    y = g.node("Gemm", [g.node("MatMul", [x(g, 20, 20), weights]), weights, weights], transB=1)
    return g.node("MatMul", [weights, y])


def input_as_residual(g):
    image = x(g, 1, 16, 9)
    return g.node("Add", [g.node("Conv", [image, w(g, 16, 16, 3)], pads=[1, 1]), image])


def sum_as_gain(g):
    return twice(g, "LayerNormalization", g.node("Add", [g.node("MatMul", [x(g, 8), w(g, 8, 8)]), x(g, 8)]))


def sum_that_is_read_before_its_norm(g):
    total = g.node("Add", [g.node("MatMul", [x(g, 8), w(g, 8, 8)]), x(g, 8)])
    return g.node("LayerNormalization", [total, g.node("Abs", [total])])


FORMS = {
    "a square": lambda g: twice(g, "MatMul", x(g, 5, 5)),
    "a product added to itself": lambda g: twice(g, "Add", g.node("MatMul", [x(g, 3, 4), w(g, 4, 20)])),
    "weights that are shared": shared_weights,
    "an input as the residual": input_as_residual,
    "a sum as its own gain": sum_as_gain,
    "a sum that is read early": sum_that_is_read_before_its_norm,
    "Gemm of a vector": lambda g: g.node("Gemm", [x(g, 4), w(g, 4, 6), w(g, 6)]),
    "Gemm of no columns": lambda g: g.node("Gemm", [x(g, 3, 0), w(g, 0, 6), w(g, 6)]),
    "Gemm that ignores NaNs": lambda g: g.node(
        "Gemm", [x(g, 3, 4), w(g, 4, 10), g.x(values=SPECIAL).name], beta=0.0
    ),
    "a bias of one": lambda g: g.node("Add", [g.node("MatMul", [x(g, 3, 4), w(g, 4, 1)]), w(g, 7)]),
    "a clamp upside down": lambda g: g.node(
        "Clip", [g.node("MatMul", [x(g, 3, 4), w(g, 4, 6)]), g.number(1).name, g.number(-1).name]
    ),
    "doubles": lambda g: other_type(g, np.float64),
    "integers": lambda g: other_type(g, np.int32),
    "transposed batches": lambda g: g.node(
        "FusedMatMul", [x(g, 3, 2, 4), x(g, 2, 4, 5)], domain=MICROSOFT, transBatchA=1
    ),
    "a stride past the input": lambda g: g.node("Conv", [x(g, 1, 16, 5), w(g, 16, 16, 2)], strides=[1000]),
    "a window in the padding": lambda g: g.node(
        "Conv", [x(g, 1, 16, 1), w(g, 16, 16, 2), w(g, 16)], pads=[9, 9]
    ),
    "SAME padding": lambda g: g.node(
        "Conv", [x(g, 1, 3, 20, 21), w(g, 16, 3, 8, 8)], strides=[8, 8], auto_pad="SAME_UPPER"
    ),
    "a pool past its input": lambda g: g.node("MaxPool", [x(g, 1, 3, 2)], kernel_shape=[3], strides=[2]),
    "a pool of no images": lambda g: g.node("AveragePool", [x(g, 0, 3, 4)], kernel_shape=[3]),
    "a pool of three axes": lambda g: g.node("GlobalAveragePool", [x(g, 2, 3, 2, 3, 2)]),
    "batch norm of a vector": lambda g: g.node("BatchNormalization", [x(g, 5), *[g.number([2]).name] * 4]),
    "a norm of one element": lambda g: g.node("LayerNormalization", [x(g, 3, 1), w(g, 1), w(g, 1)]),
    "a norm with a scalar gain": lambda g: g.node("LayerNormalization", [x(g, 3, 8), w(g)]),
    "a norm without epsilon": lambda g: g.node("LayerNormalization", [x(g, 3, 8), w(g, 8)], epsilon=0.0),
    "a softmax with masks": lambda g: g.node(
        "Softmax", [g.x(values=[[0, -np.inf, 1], [-3e38, -3e38, -3e38]]).name]
    ),
    "blocks times ten axes": lambda g: Blocks(g, 5, 32).node(x(g, 2, 1, 1, 1, 2, 1, 1, 1, 3, 32), 1),
    "blocks times nothing": lambda g: Blocks(g, 5, 32).node(x(g, 0, 32)),
    "blocks of a transposition": lambda g: Blocks(g, 5, 32).node(g.node("Transpose", [x(g, 32, 4)]), 0),
    "a lookup of nothing": lambda g: Blocks(g, 5, 32).gather(np.zeros((2, 0), np.int64)).name,
    **{
        f"{op} of special values": lambda g, op=op: g.node(op, [g.x(values=SPECIAL).name])
        for op in ("Sigmoid", "Tanh", "Exp")
    },
}
NOT_REPRODUCIBLE = {"doubles", "integers", "transposed batches"}


@pytest.mark.parametrize("form", FORMS)
def test_what_onnx_runtime_runs(form):
    g = Floats()
    y = FORMS[form](g)
    (wanted,) = g.theirs(y)
    error = 1e-5 * max(1, abs(wanted[np.isfinite(wanted)]).max(initial=0))
    for reproducible in False, form not in NOT_REPRODUCIBLE:
        (found,) = g.session(y, reproducible=reproducible).run(None, g.feeds)
        np.testing.assert_allclose(found, wanted, atol=error, rtol=0, strict=True)
