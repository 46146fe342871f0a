"""Small models of floats, whose values are worked out in float64 as their nodes are added."""

import math
import re
from dataclasses import dataclass

import numpy as np
import onnxruntime
from graphs import MICROSOFT, Graph, operators_left, options

import lanewise.onnxruntime

erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def gelu(x, approximate="none"):
    curve = erf(x / 2**0.5) if approximate == "none" else np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))
    return x * (1 + curve) / 2


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis, keepdims=True)


def rms_norm(x, gain, axis=-1, epsilon=1e-5):
    axes = tuple(range(axis % x.ndim, x.ndim))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + epsilon) * gain


def layer_norm(x, gain, beta=0, axis=-1, epsilon=1e-5):
    return (
        rms_norm(x - x.mean(tuple(range(axis % x.ndim, x.ndim)), keepdims=True), gain, axis, epsilon) + beta
    )


def product(a, b, c=0, alpha=1, beta=1, **flags):
    a, b = (
        np.swapaxes(x, -1, -2) if flags.get(f"trans{name}") and x.ndim > 1 else x
        for x, name in ((a, "A"), (b, "B"))
    )
    return alpha * (a @ b) + beta * c


def windows(x, kernel, fill, strides=None, dilations=None, pads=None):
    """[batch, channels, pixels..., taps...]"""
    axes = len(kernel)
    strides, dilations, pads = strides or [1] * axes, dilations or [1] * axes, pads or [0] * 2 * axes
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)], constant_values=fill)
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    found = np.lib.stride_tricks.sliding_window_view(padded, extents, tuple(range(2, 2 + axes)))
    return found[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]


def conv(x, weights, bias=None, group=1, **window):
    axes = x.ndim - 2
    inputs = np.split(windows(x, weights.shape[2:], 0, **window), group, 1)
    summed = [1, *range(2 + axes, 2 + 2 * axes)], list(range(1, 2 + axes))
    parts = [np.tensordot(*pair, summed) for pair in zip(inputs, np.split(weights, group), strict=True)]
    return np.moveaxis(np.concatenate(parts, -1) + (0 if bias is None else bias), -1, 1)


def pool(reduce):
    def apply(x, kernel_shape, count_include_pad=0, **window):
        taps = windows(x, kernel_shape, 0 if count_include_pad else np.nan, **window)
        return reduce(taps, tuple(range(x.ndim, taps.ndim)))

    return apply


def batch_norm(x, gain, shift, mean, variance, epsilon=1e-5):
    return np.moveaxis((np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + epsilon) * gain + shift, -1, 1)


STANDARD = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Exp": np.exp,
    "Log": np.log,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Erf": erf,
    "Sigmoid": sigmoid,
    "Gelu": gelu,
    "Softmax": softmax,
    "MatMul": product,
    "Gemm": product,
    "Conv": conv,
    "Clip": np.clip,
    "LayerNormalization": layer_norm,
    "RMSNormalization": rms_norm,
    "SimplifiedLayerNormalization": rms_norm,
    "MaxPool": pool(np.nanmax),
    "AveragePool": pool(np.nanmean),
    "BatchNormalization": batch_norm,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    "GlobalMaxPool": lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "Relu": lambda x: np.maximum(x, 0),
    "ReduceMean": lambda x, axes: x.mean(tuple(axes), keepdims=True),
    "Transpose": lambda x, perm: x.transpose(perm),
}
CONTRIBUTED = {
    "FusedMatMul": product,
    "BiasGelu": lambda x, bias: gelu(x + bias),
    "FastGelu": lambda x, bias=0: gelu(x + bias, "tanh"),
    "QuickGelu": lambda x, alpha=1.702: x * sigmoid(alpha * x),
}


@dataclass(eq=False)
class Real:
    name: str
    exact: np.ndarray


class Floats(Graph):
    def normal(self, *shape, scale=1):
        return np.asarray(self.rng.normal(size=shape) * scale, np.float32)

    def x(self, *shape, declared=None, values=None):
        array = self.normal(*shape) if values is None else np.asarray(values, np.float32)
        return Real(self.feed(array, declared), array.astype(float))

    def w(self, *shape, scale=1):
        return self.number(self.normal(*shape, scale=scale))

    def number(self, values):
        array = np.asarray(values, np.float32)
        return Real(self.constant(array), array.astype(float))

    def op(self, op, *inputs, **attributes):
        """An input may be a plain number."""
        reals = [x if isinstance(x, Real) else self.number(x) for x in inputs]
        names, given = [x.name for x in reals], dict(attributes)
        if op == "ReduceMean" and self.opset >= 18:
            names.append(self.constant(np.int64(given.pop("axes"))))
        name = self.node(op, names, domain=MICROSOFT if op in CONTRIBUTED else "", **given)
        return Real(name, np.asarray((STANDARD | CONTRIBUTED)[op](*(x.exact for x in reals), **attributes)))

    def either(self, op, a, b):
        return self.op(op, *self.pick((a, b), (b, a)))

    def foreign(self, x):
        """The same values, through an exact node that the provider leaves."""
        return Real(self.node("Tile", [x.name, self.constant(np.ones(x.exact.ndim, np.int64))]), x.exact)

    def written_norm(self, x, centres=True, gain=None, beta=None, axis=-1):
        """In one of the ways in which exporters write it."""
        x = self.op("Sub", x, self.op("ReduceMean", x, axes=[axis])) if centres else x
        squares = self.op(*self.pick(("Pow", x, 2), ("Mul", x, x)))
        root = self.op("Sqrt", self.either("Add", self.op("ReduceMean", squares, axes=[axis]), 1e-5))
        inverse = self.pick(None, ("Reciprocal", root), ("Div", 1, root))
        y = self.either("Mul", x, self.op(*inverse)) if inverse else self.op("Div", x, root)
        y = self.either("Mul", y, gain) if gain else y
        return self.either("Add", y, beta) if beta else y

    def written(self, function, x):
        """SiLU or a GELU, with its factors in any order."""
        if function == "silu":
            return self.either("Mul", x, self.op("Sigmoid", x))
        if function == "gelu":
            curve = self.op("Erf", self.op(*self.pick(("Div", x, 2**0.5), ("Mul", 0.5**0.5, x))))
        elif self.pick(True, False):
            cube = self.op("Pow", x, 3) if self.pick(True, False) else self.op("Mul", x, self.op("Mul", x, x))
            inner = self.either("Add", x, self.either("Mul", cube, 0.044715))
            curve = self.op("Tanh", self.either("Mul", inner, (2 / np.pi) ** 0.5))
        else:
            inner = self.either("Add", 1, self.op("Mul", self.op("Mul", x, 0.044715), x))
            curve = self.op("Tanh", self.op("Mul", self.op("Mul", x, 0.7978845608), inner))
        factors = [x, self.either("Add", curve, 1), 0.5]
        first, second, third = (factors[i] for i in self.rng.permutation(3))
        return self.either("Mul", self.op("Mul", first, second), third)

    def session(self, *outputs, threads=1, log=3, **choices):
        model = self.model(*outputs).SerializeToString()
        return lanewise.onnxruntime.session(model, options(threads, log), **choices)

    def theirs(self, *outputs):
        model = self.model(*outputs).SerializeToString()
        return onnxruntime.InferenceSession(model, options(log=4)).run(None, self.feeds)

    def verify(self, *outputs, left=(), error=2e-6, theirs=None, reproducible=True):
        """Lanewise takes all operators but `left`, and is within `error` of float64, as a share of the
        largest result. So is ONNX Runtime within `theirs`, which is False where it fails or is wrong."""
        session = self.session(*outputs, threads=self.pick(1, 2), reproducible=reproducible)
        assert operators_left(session) == set(left)
        found = session.run(None, self.feeds)
        for results, most in (
            (found, error),
            (theirs is not False and self.theirs(*outputs), theirs or 4 * error),
        ):
            for result, wanted in zip(results or [], outputs, strict=bool(results)):
                assert (result.shape, result.dtype) == (wanted.exact.shape, np.float32)
                assert abs(result - wanted.exact).max(initial=0) <= most * abs(wanted.exact).max(initial=0)
        return found

    def kernels(self, capfd, *outputs, **choices):
        """What each step runs on, without the tier."""
        capfd.readouterr()
        self.session(*outputs, log=1, **choices).run(None, self.feeds)
        lines = [line.partition(" runs on ")[2] for line in capfd.readouterr().err.split("\n")]
        return [re.sub(r"_[a-z0-9]+\b(?!_)|\x1b.*", "", line) for line in lines if line]
