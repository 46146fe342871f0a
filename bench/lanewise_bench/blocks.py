"""ggml and ONNX Runtime beside products with block-quantized weights. The struct mirrors
bench/harness/peers.h."""

import ctypes as c
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import view
from .graphs import Entry, Graph, repeats_for
from .layer import Array
from .peers import UnsupportedError, aligned
from .peers.ggml import Ggml

_Q4_0, _NBITS = 2, 256
_CHECKED_COLUMNS = 256
_WORST_ERROR = 0.05  # Rounding the input to 8 bits gives about 0.01.


class BlocksJob(c.Structure):
    _fields_ = (
        *((name, c.c_void_p) for name in ("input", "output", "weights", "zero_points", "scales")),
        *((name, c.c_int64) for name in ("m", "n", "k", "row_bytes")),
        *((name, c.c_uint32) for name in ("format", "block_length", "copies", "threads")),
    )


def _unpack(data: Array, bits: int) -> Array:
    """Lowest bits first."""
    fields: Array = data[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return fields.reshape(len(data), -1)


@dataclass(frozen=True)
class _NBits:
    bits: int
    weights: Array  # [N, blocks, bytes of a block]
    scales: Array
    zero_points: Array | None

    def dequantize(self, columns: int, k: int) -> Array:
        scales = self.scales[:columns, :, None]
        values = _unpack(self.weights[:columns], self.bits).reshape(*scales.shape[:2], -1).astype(np.float32)
        if self.zero_points is None:
            values -= 1 << self.bits - 1
        else:
            values -= _unpack(self.zero_points[:columns], self.bits)[:, : scales.shape[1], None]
        dequantized: Array = (values * scales).reshape(len(scales), -1)[:, :k]
        return dequantized

    def graph(self, rows: Array, output: Array, threads: int) -> Graph:
        constants = {"weights": self.weights, "scales": self.scales}
        if self.zero_points is not None:
            constants["zero_points"] = self.zero_points
        n, _, block_bytes = self.weights.shape
        sizes = (
            f"K = {rows.shape[1]}, N = {n}, bits = {self.bits}, block_size = {block_bytes * 8 // self.bits}"
        )
        text = f"y = com.microsoft.MatMulNBits<{sizes}, accuracy_level = 4>(x, {', '.join(constants)})"
        # Its only quick kernel for 2 bits is off by default.
        settings = {"mlas.use_lut_gemm": str(int(self.bits == 2))}
        return Graph(text, {"x": rows}, constants, {"y": output}, threads, settings=settings)


def _as_nbits(job: BlocksJob, weights: Array) -> _NBits | None:
    """Q4_0 is MatMulNBits in another order, so both peers meet it."""
    blocks = weights.reshape(job.n, -(-job.k // job.block_length), -1)
    if job.format == _Q4_0:
        values = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], axis=-1)
        scales = blocks[..., :2].copy().view(np.float16)[..., 0].astype(np.float32)
        return _NBits(4, values[..., ::2] | values[..., 1::2] << 4, scales, None)
    if job.format < _NBITS:
        return None
    bits, count = job.format - _NBITS, blocks.shape[1]
    zero_points = view(job.zero_points, np.uint8, (job.n, -(-count * bits // 8))) if job.zero_points else None
    return _NBits(bits, blocks, view(job.scales, np.float32, (job.n, count)), zero_points)


class Product:
    def __init__(self, item: str, job: BlocksJob, ggml: Ggml | None) -> None:
        self._item, self._job, self._ggml = item, job, ggml if job.format < _NBITS else None
        self._rows = view(job.input, np.float32, (job.m, job.k))
        self._weights = view(job.weights, np.uint8, (job.n, job.row_bytes))
        self._nbits = _as_nbits(job, self._weights)
        self._exact = None
        if self._nbits:
            self._exact = self._rows @ self._nbits.dequantize(_CHECKED_COLUMNS, job.k).T
        elif ggml:
            self._exact = self._rows @ ggml.dequantize(job.format, self._weights[:_CHECKED_COLUMNS], job.k).T

    def error(self, contestant: str, output: Array) -> float:
        """Root mean square, over that of the product with the dequantized weights; 0 if unknown."""
        if self._exact is None:
            return 0
        error = float(
            np.linalg.norm(output[:, :_CHECKED_COLUMNS] - self._exact) / np.linalg.norm(self._exact)
        )
        if not error < _WORST_ERROR:
            raise RuntimeError(f"{self._item}: the output of {contestant} is wrong by {error:.1%}")
        return error

    def own_error(self) -> float:
        return self.error("Lanewise", view(self._job.output, np.float32, (self._job.m, self._job.n)))

    def peers(self) -> Iterator[tuple[str, Entry, float]]:
        """Each contestant's name, call and error."""
        job = self._job
        if self._nbits:
            output = aligned(np.zeros((job.m, job.n), np.float32))
            # It packs 2 bits too slowly for so many copies, and its kernel for them hardly waits for memory.
            copies = min(job.copies, 4) if self._nbits.bits == 2 else job.copies
            entry = self._nbits.graph(self._rows, output, job.threads).entry(copies)
            yield "ort", entry, self.error("ONNX Runtime", output)
        if not self._ggml:
            return
        for layout in self._ggml.layouts:
            operands = layout, job.format, self._weights, self._rows
            try:
                call, output = self._ggml.product(*operands, 1, job.threads)
            except UnsupportedError:
                continue
            copies = repeats_for(call, job.copies) if job.copies > 1 else 1
            if copies > 1:
                call, output = self._ggml.product(*operands, copies, job.threads)
            yield f"ggml-{layout}", Entry(call, "mul_mat", copies), self.error("ggml", output)
