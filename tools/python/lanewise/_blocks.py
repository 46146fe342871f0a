"""Block-quantized weights, as GGUF files and ONNX's MatMulNBits store them."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, DType, Like, Tensor, numpy_dtype
from ._conversion import convert
from ._layers import Clamp
from ._operands import PICKLE_FORMAT, pickled_values
from ._operations import OwnFunction


class _Format(NamedTuple):
    number: int
    block_length: int = 0  # Of a GGUF format, as are the bytes.
    block_bytes: int = 0
    bits: int = 0  # Of MatMulNBits.

    def bytes_of(self, block_length: int) -> int:
        return self.block_bytes or block_length * self.bits // 8


_FORMATS = {
    "q4_0": _Format(2, 32, 18),
    "q4_1": _Format(3, 32, 20),
    "q5_0": _Format(6, 32, 22),
    "q5_1": _Format(7, 32, 24),
    "q8_0": _Format(8, 32, 34),
    "q4_k": _Format(12, 256, 144),
    "q5_k": _Format(13, 256, 176),
    "q6_k": _Format(14, 256, 210),
    "iq4_nl": _Format(20, 32, 18),
    "nbits2": _Format(258, bits=2),
    "nbits4": _Format(260, bits=4),
    "nbits8": _Format(264, bits=8),
}
_NBITS_LENGTHS = (16, 32, 64, 128, 256)


def _find_format(name: str) -> _Format:
    if not isinstance(name, str) or name.lower() not in _FORMATS:
        raise ValueError(f"format is {name!r}, but must be one of {', '.join(_FORMATS)}")
    return _FORMATS[name.lower()]


def _checked_length(name: str, block_length: int | None) -> int:
    own = _find_format(name).block_length
    allowed, length = (own,) if own else _NBITS_LENGTHS, own if block_length is None else block_length
    if length not in allowed:
        raise ValueError(
            f"block_length is {block_length!r}, but {name} takes {' or '.join(map(str, allowed))}"
        )
    return operator.index(length)


class BlockWeights:
    """N rows of K block-quantized weights, from `pack_block_weights`. They can be pickled, and serve any CPU.

    `data` is what the C library packs, `shape` is (N, K), and MatMulNBits needs its `block_length`.
    """

    __module__ = "lanewise"
    __slots__ = ("_format", "_parts")

    def __init__(
        self, data: bytes, format: str, shape: Sequence[int], block_length: int | None = None
    ) -> None:
        kind, length = _find_format(format), _checked_length(format, block_length)
        n, k = map(operator.index, shape)
        data = data if type(data) is bytes else bytes(memoryview(data))
        self._format = format.lower()
        self._parts = data, kind.number, length, n, k, -(-k // length) * kind.bytes_of(length)

    @property
    def data(self) -> bytes:
        return self._parts[0]

    @property
    def format(self) -> str:
        return self._format

    @property
    def shape(self) -> tuple[int, int]:
        return self._parts[3], self._parts[4]

    @property
    def block_length(self) -> int:
        return self._parts[2]

    def __repr__(self) -> str:
        return f"<BlockWeights {self.format}{list(self.shape)}, {len(self.data)} bytes>"

    def __getstate__(self) -> tuple[Any, ...]:
        return PICKLE_FORMAT, self.data, self.format, self.shape, self.block_length

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        BlockWeights.__init__(self, *pickled_values(self, state))


def nbits4_parts(data: Tensor, shape: Sequence[int], block_length: int) -> tuple[object, ...]:
    """What the extension reads of a BlockWeights, for packed bytes that lie in a tensor."""
    kind, (n, k) = _FORMATS["nbits4"], shape
    return data, kind.number, block_length, n, k, -(-k // block_length) * kind.bytes_of(block_length)


def _as_numpy(name: str, tensor: Any) -> Array:
    code, shape, _ = _core.inspect(name, tensor)
    return (
        tensor if isinstance(tensor, np.ndarray) else convert(tensor, out=np.empty(shape, numpy_dtype(code)))
    )


def _rows_of(name: str, tensor: Tensor, n: int) -> Array:
    """ONNX may store these flat."""
    values = _as_numpy(name, tensor)
    if values.ndim == 1 and n and values.size % n == 0:
        return values.reshape(n, -1)
    if values.ndim != 2 or len(values) != n:
        raise ValueError(f"{name} has shape {values.shape}, but must have a row for each of data's {n}")
    return values


def pack_block_weights(
    data: Tensor,
    format: str,
    *,
    scales: Tensor | None = None,
    zero_points: Tensor | None = None,
    block_length: int | None = None,
    k: int | None = None,
) -> BlockWeights:
    """Packs uint8 [N, bytes of a row] or [N, blocks, bytes of a block] for `linear` and `embedding`.

    GGUF's formats are q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, q4_k, q5_k and q6_k, in either case.

    MatMulNBits with 2, 4 or 8 bits is nbits2, nbits4 or nbits8. It needs `scales`, and may have
    `zero_points`, both as ONNX stores them. Its `block_length` follows from the number of scales. Give `k` if
    the last block is partly unused.
    """
    kind, rows = _find_format(format), _as_numpy("data", data)
    if rows.dtype != np.uint8:
        raise TypeError(f"data has dtype {rows.dtype}, but must be uint8")
    if rows.ndim not in (2, 3):
        raise ValueError(f"data has shape {rows.shape}, but must be [N, bytes of a row]")
    n, row_bytes = len(rows), int(np.prod(rows.shape[1:]))
    if kind.bits:
        if scales is None:
            raise ValueError(f"scales is missing: {format} keeps them apart from its data")
        scales = _rows_of("scales", scales, n)
        zero_points = None if zero_points is None else _rows_of("zero_points", zero_points, n)
        if block_length is None:
            block_length = row_bytes * 8 // kind.bits // max(scales.shape[1], 1)
            if block_length not in _NBITS_LENGTHS:
                found = f"{scales.shape[1]} scales for {row_bytes} bytes"
                raise ValueError(f"a row has {found}, which is no {format} with blocks of 16 to 256")
    length = _checked_length(format, block_length)
    blocks, rest = divmod(row_bytes, kind.bytes_of(length))
    if rest or rows.shape[2:] not in ((), (kind.bytes_of(length),)):
        raise ValueError(
            f"data has shape {rows.shape}, but a block of {format} has {kind.bytes_of(length)} bytes"
        )
    rows = rows.reshape(n, row_bytes)
    k = blocks * length if k is None else operator.index(k)
    if not 0 <= blocks * length - k < (length if kind.bits else 1):
        raise ValueError(f"k is {k}, but a row of data has {blocks} blocks of {length} values")
    source = rows if rows.strides[1] == 1 else np.ascontiguousarray(rows)
    return BlockWeights(
        _core.pack_blocks(source, scales, zero_points, kind.number, length, k), format, (n, k), length
    )


def _parts_of(weights: BlockWeights) -> tuple[object, ...]:
    if not isinstance(weights, BlockWeights):
        raise TypeError(f"weights is of type {type(weights).__name__}, but must come from pack_block_weights")
    return weights._parts


def linear(
    input: Like,
    weights: BlockWeights,
    out: Like | None = None,
    *,
    bias: Tensor | None = None,
    clamp: Clamp = None,
    residual: Tensor | None = None,
    activation: OwnFunction | None = None,
    dtype: DType = None,
) -> Like:
    """float32 input [..., K] times the transpose of weights [N, K] gives [..., N].

    Then come the float32 `bias` [N], `clamp` as (min, max), the addition of `residual`, and `activation`. The
    residual may be `out`. The output is float32, unless `dtype` or `out` makes it float16 or bfloat16.
    """
    return _core.linear(input, _parts_of(weights), bias, clamp, residual, activation, dtype, out)


def embedding(indices: Like, weights: BlockWeights, out: Like | None = None) -> Like:
    """The rows that int32 or int64 indices [...] name, as float32 [..., K]. Index -1 is the last row."""
    return _core.embedding(indices, _parts_of(weights), out)
