"""Block-quantized weights in each of ONNX's forms, with the float64 matrix [N, K] that they stand for."""

import numpy as np
from floats import Real
from graphs import MICROSOFT
from onnx import helper


def packed(values, bits):
    """Along the last axis, lowest bits first."""
    per_byte = 8 // bits
    whole = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % per_byte)])
    return np.uint8((whole.reshape(*values.shape[:-1], -1, per_byte) << np.arange(0, 8, bits)).sum(-1))


class Blocks:
    """`zeros` is None, "integer" or "float"."""

    def __init__(self, g, n, k, bits=4, block=32, zeros=None):
        self.g, self.bits, self.block, self.zeros = g, bits, block, zeros
        sizes = n, -(-k // block)
        self.values = g.rng.integers(0, 2**bits, (n, k))
        self.scales = np.float32(g.rng.uniform(-2, 2, sizes) / 2**bits / k**0.5)
        self.points = g.rng.integers(0, 2**bits, sizes) if zeros else np.full(sizes, 2 ** (bits - 1))
        if zeros == "float":
            self.points = np.float32(self.points + g.rng.uniform(-0.5, 0.5, sizes))
        self.groups = np.arange(k) // block

    def exact(self):
        return (self.values - self.points[:, self.groups].astype(float)) * self.scales[:, self.groups]

    def parameters(self):
        points = packed(self.points, self.bits) if self.zeros == "integer" else self.points
        return [self.g.constant(self.scales), self.g.constant(points) if self.zeros else ""]

    def data(self):
        n, k = self.values.shape
        return packed(
            np.pad(self.values, [(0, 0), (0, -k % self.block)]).reshape(n, -1, self.block), self.bits
        )

    def node(self, x, level=4, bias="", g_idx=False, data=None):
        g, (n, k) = self.g, self.values.shape
        inputs = [x, data or g.constant(self.data()), *self.parameters()]
        inputs += [g.constant(np.int32(self.groups)) if g_idx else "", bias]
        sizes = {"N": n, "K": k, "bits": self.bits, "block_size": self.block, "accuracy_level": level}
        return g.node("MatMulNBits", inputs, domain=MICROSOFT, **sizes)

    def multiply(self, x, level=4, bias=None, **others):
        name = self.node(x.name, level, bias.name if bias else "", **others)
        return Real(name, x.exact @ self.exact().T + (bias.exact if bias else 0))

    def gather(self, indices, data=None):
        """From bytes, unless `data` names other values."""
        g = self.g
        inputs = [data or g.constant(packed(self.values, self.bits)), g.feed(indices), *self.parameters()]
        name = g.node("GatherBlockQuantized", inputs, domain=MICROSOFT, bits=self.bits, block_size=self.block)
        return Real(name, self.exact()[indices])

    def typed(self, kind, transposed=False):
        """Values, scales and zero points in one of ONNX's integer types. An absent zero point is then 0."""
        g, dtype = self.g, helper.tensor_dtype_to_np_dtype(kind)
        shift = 2 ** (self.bits - 1) * dtype.name.startswith("int")
        if not self.zeros:
            self.points = np.full(self.scales.shape, shift)
        arrays = [(self.values - shift).astype(dtype), self.scales, (self.points - shift).astype(dtype)]
        return [g.constant(array.T if transposed else array) for array in arrays[: 2 + bool(self.zeros)]]
