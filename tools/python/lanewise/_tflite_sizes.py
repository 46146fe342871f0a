"""Sizes that may depend on a model's open axes. Two of them are equal only if they are for every input."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ._error import Error

_MOST_UNKNOWNS = 16


@dataclass(frozen=True, eq=False)
class Unknown:
    """An open axis of an input, or a size that follows from one in a way that no product states."""

    value: int  # With the symbols' present values.
    symbol: str  # That of the axis.
    is_derived: bool = False


@dataclass(frozen=True, eq=False)
class Size:
    """A whole number times unknowns."""

    factor: int
    unknowns: tuple[Unknown, ...] = ()

    @property
    def value(self) -> int:
        return self.factor * math.prod(unknown.value for unknown in self.unknowns)

    @property
    def symbol(self) -> str | None:
        """The symbol that this is, if it is just one."""
        alone = self.factor == 1 and len(self.unknowns) == 1 and not self.unknowns[0].is_derived
        return self.unknowns[0].symbol if alone else None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Size)
            and self.factor == other.factor
            and Counter(self.unknowns) == Counter(other.unknowns)
        )

    def __mul__(self, other: "Size") -> "Size":
        result = Size(self.factor * other.factor, self.unknowns + other.unknowns)
        if len(result.unknowns) > _MOST_UNKNOWNS:
            raise UnprovedError
        if abs(result.factor) >= 2**48:
            raise Error("a size is past the limit of 2^48")
        return result

    def derived(self, value: int) -> "Size":
        """Some function of this size, whose result for now is `value`."""
        return Size(1, (Unknown(value, self.unknowns[-1].symbol, True),)) if self.unknowns else Size(value)

    def fixed(self) -> int:
        if self.unknowns:
            raise UnprovedError
        return self.factor


Shape = tuple[Size, ...]


class UnprovedError(Exception):
    """No one program is right for all sizes of the open axes."""


class MisfitError(Error):
    """A size is too small or does not divide. It might fit if its symbol were `factor` times as large."""

    def __init__(self, message: str, size: Size, factor: int) -> None:
        super().__init__(message)
        self.symbol = size.unknowns[-1].symbol if size.unknowns else None
        self.factor = factor


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes, start=Size(1))


def present(shape: Iterable[Size]) -> list[int]:
    return [size.value for size in shape]


def quotient(whole: Size, part: Size, complaint: str) -> Size:
    left = Counter(whole.unknowns)
    left.subtract(part.unknowns)
    if part.factor and whole.factor % part.factor == 0 and min(left.values(), default=0) >= 0:
        return Size(whole.factor // part.factor, tuple(left.elements()))
    if not part.value:
        raise Error(complaint)
    if whole.value % part.value:
        raise MisfitError(complaint, whole, part.value // math.gcd(whole.value, part.value))
    return (whole if whole.unknowns else part).derived(whole.value // part.value)
