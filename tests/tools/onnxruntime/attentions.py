"""Attention and rotary embedding in double precision, and graphs that write attention out."""

import numpy as np
from graphs import Graph, alone, lanewise_session, operators_left
from numpy.testing import assert_allclose

LOWEST = float(np.finfo(np.float32).min)
TOLERANCE = 2e-5


class AttentionGraph(Graph):
    def normal(self, *shape):
        return np.float32(self.rng.normal(size=shape))

    def operator(self, op, arrays, outputs=1, **attributes):
        """One node whose inputs have no declared shapes. None leaves one out."""
        names = ["" if array is None else self.feed(np.asarray(array), "unknown") for array in arrays]
        found = self.node(op, names, outputs, **attributes)
        return [found] if outputs == 1 else found

    def compare(self, outputs, wanted=None, left=(), rows=...):
        """With `wanted`, and with ONNX Runtime, of whose first result only `rows` count."""
        model = self.model(*outputs)
        session = lanewise_session(model, threads=self.pick(1, 2))
        assert operators_left(session) == set(left)
        found, theirs = session.run(None, self.feeds), alone(model).run(None, self.feeds)
        for ours, exact in zip(found, wanted or [], strict=False):
            assert_allclose(ours, np.float32(exact), TOLERANCE, TOLERANCE, strict=True)
        assert found[0].shape == theirs[0].shape
        for ours, other in zip([found[0][rows], *found[1:]], [theirs[0][rows], *theirs[1:]], strict=True):
            assert_allclose(ours, other, TOLERANCE, TOLERANCE, strict=True)
        return found


def split(x, heads):
    batch, tokens, width = x.shape
    return np.float64(x).reshape(batch, tokens, heads, width // heads).transpose(0, 2, 1, 3)


def join(x):
    batch, heads, tokens, size = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, tokens, heads * size)


def attend(q, k, v, mask=0, scale=None):
    """On [batch, heads, sequence, size]. A row that the mask makes -inf gives NaNs."""
    k, v = (np.repeat(np.float64(x), q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5) + mask
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v


def turn(x, cos, sin, interleaved):
    """The tables are [batch, sequence, pairs]."""
    pairs, y = cos.shape[2], np.float64(x).copy()
    first, second = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
        if interleaved
        else (slice(pairs), slice(pairs, 2 * pairs))
    )
    y[..., first] = x[..., first] * cos[:, None] - x[..., second] * sin[:, None]
    y[..., second] = x[..., first] * sin[:, None] + x[..., second] * cos[:, None]
    return y


def tables(positions, pairs):
    angles = np.outer(np.arange(positions), 100 ** (-np.arange(pairs) / pairs))
    return np.float32(np.cos(angles)), np.float32(np.sin(angles))
