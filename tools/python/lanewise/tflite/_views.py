"""Blocks of bytes, and the strided views of them that commands read and write."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._error import Error
from ._sizes import Shape, Size, UnprovedError, as_shape, as_size, present, product

SCRATCH, INPUT, OUTPUT, CONSTANT, PERSISTENT = "scratch", "input", "output", "constant", "persistent"
ALIGNMENT = 16  # Of each storage in the arena, as in TFLite Micro.


class Quantization(NamedTuple):
    scale: float | tuple[float, ...]  # One for each index of `axis`, if there is one.
    zero_point: int = 0
    axis: int | None = None


@dataclass(eq=False)
class Storage:
    name: str
    kind: str
    values: Array | None  # Of a constant, or the first ones of a persistent tensor.
    whole: "View" = field(init=False, repr=False)  # Dense.
    # Differences that its views have taken for 0, which they need not be for other values of the symbols.
    assumptions: list[Size] = field(default_factory=list)

    @property
    def lasts(self) -> bool:
        return self.kind in (CONSTANT, PERSISTENT)


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(accumulate(reversed(shape), Size.__mul__, initial=Size(itemsize)))[:-1][::-1]


@dataclass(frozen=True)
class View:
    """Its methods give other views of the same bytes, and cost no command."""

    storage: Storage
    dtype: str
    shape: Shape
    strides: Shape  # In bytes, as is the offset.
    offset: Size
    quant: Quantization | None
    may_be_packed: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def is_dense(self) -> bool:
        wanted = dense_strides(self.shape, self.itemsize)
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, wanted, strict=True))

    @property
    def is_fixed(self) -> bool:
        return not any(size.is_open for size in (*self.shape, *self.strides, self.offset))

    def with_quant(self, quant: Quantization | None) -> "View":
        return replace(self, quant=quant)

    def with_dtype(self, dtype: str) -> "View":
        """The same bits as another type of the same size, without quantization."""
        assert np.dtype(dtype).itemsize == self.itemsize
        return replace(self, dtype=dtype, quant=None)

    def packable(self) -> "View":
        """Marks constant weights that `pack=True` is to pack for their command."""
        return replace(self, may_be_packed=True)

    def strided(
        self, shape: Iterable[Size | int], strides: Iterable[Size | int], skip: Size | int = 0
    ) -> "View":
        """Any sizes and strides, from `skip` bytes after the first element."""
        return replace(self, shape=as_shape(shape), strides=as_shape(strides), offset=self.offset + skip)

    def reshape(self, shape: Iterable[Size | int]) -> "View":
        """Axes can be split freely, but those that merge must follow each other without gaps."""
        wanted = as_shape(shape)
        if wanted == self.shape:
            return self
        excess = product(wanted) - product(self.shape)
        if excess.value:
            raise Error(f"the shape {present(self.shape)} cannot become {present(wanted)}")
        self.storage.assumptions += [excess] * excess.is_open
        strides = self.strides_for(wanted)
        if strides is None and not self.is_fixed:
            raise UnprovedError
        if strides is None:
            raise Error(f"the strides {present(self.strides)} do not allow the shape {present(wanted)}")
        return self.strided(wanted, strides)

    def strides_for(self, shape: Shape) -> Shape | None:
        """Those that give its elements this shape, if any do."""
        if self.is_dense or 0 in shape:
            return dense_strides(shape, self.itemsize)
        runs, strides, taken = self.runs(), list[Size](), Size(1)
        for size in reversed(shape):
            length, stride = runs[-1] if runs else (Size(1), Size(self.itemsize))
            strides.insert(0, stride * taken)
            taken *= size
            if taken == length:
                runs, taken = runs[:-1], Size(1)
        return None if runs or taken != 1 else tuple(strides)

    def split(self, axis: int, sizes: Shape) -> "View":
        """An axis as several, whose product is its size."""
        strides = (stride * self.strides[axis] for stride in dense_strides(sizes, 1))
        before, after = slice(axis), slice(axis + 1, None)
        return self.strided(
            (*self.shape[before], *sizes, *self.shape[after]),
            (*self.strides[before], *strides, *self.strides[after]),
        )

    def runs(self) -> list[tuple[Size, Size]]:
        """Sizes and strides, without axes of size 1, and with neighbours merged where they can be."""
        runs: list[tuple[Size, Size]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size != 1:
                outer = runs.pop()[0] if runs and runs[-1][1] == size * stride else Size(1)
                runs.append((outer * size, stride))
        return runs

    def transpose(self, order: Sequence[int]) -> "View":
        """Axis i of the result is axis order[i]."""
        return self.strided((self.shape[axis] for axis in order), (self.strides[axis] for axis in order))

    def slice(self, axis: int, start: Size | int, count: Size | int, step: int = 1) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = as_size(count), strides[axis] * step
        return self.strided(shape, strides, self.strides[axis] * start)

    def select(self, axis: int, index: Size | int) -> "View":
        """One index of an axis, which goes away."""
        return self.slice(axis, index, 1).transpose([i for i in range(self.rank) if i != axis % self.rank])

    def broadcast_to(self, shape: Iterable[Size | int]) -> "View":
        wanted = as_shape(shape)
        added = len(wanted) - self.rank
        pairs = list(zip(self.shape, wanted[max(added, 0) :], strict=False))
        if added < 0 or any(size not in (1, to) and size.fixed() != to.fixed() for size, to in pairs):
            raise Error(f"the shape {present(self.shape)} cannot be broadcast to {present(wanted)}")
        kept = [stride if size == to else 0 for (size, to), stride in zip(pairs, self.strides, strict=True)]
        return self.strided(wanted, [0] * added + kept)


def new_view(
    name: str,
    kind: str,
    dtype: str,
    shape: Iterable[Size | int],
    quant: Quantization | None,
    values: Array | None = None,
) -> View:
    """The whole of a new storage."""
    storage, sizes = Storage(name, kind, values), as_shape(shape)
    storage.whole = View(
        storage, dtype, sizes, dense_strides(sizes, np.dtype(dtype).itemsize), Size(0), quant
    )
    return storage.whole
