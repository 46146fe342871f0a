"""Sizes that may depend on a model's open axes. Two of them are equal only if they are for every input."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .._error import Error

_LONGEST_FORMULA = 2000


class UnprovedError(Exception):
    """No one program is right for all sizes of the open axes."""


@dataclass(frozen=True, order=True)
class _Unknown:
    """A symbol, or a quotient or a maximum that has symbols in it."""

    formula: str
    value: int = field(compare=False)
    symbols: tuple[str, ...] = field(compare=False)


_Term = tuple[_Unknown, ...]


class Size:
    """A polynomial of unknowns with whole factors. It mixes with int in +, -, *, //, % and ==."""

    __slots__ = ("_terms", "formula", "value")

    def __init__(self, terms: int | Mapping[_Term, int]) -> None:
        given = terms if isinstance(terms, Mapping) else {(): int(terms)}
        self._terms = {term: factor for term, factor in sorted(given.items(), reverse=True) if factor}
        # With the symbols' present values.
        self.value: int = sum(n * math.prod(each.value for each in term) for term, n in self._terms.items())
        products = (
            "*".join([str(factor)] * (factor != 1 or not term) + [each.formula for each in term])
            for term, factor in self._terms.items()
        )
        self.formula: str = "+".join(products) or "0"
        if len(self.formula) > _LONGEST_FORMULA:
            raise UnprovedError
        if abs(self.value) >= 2**64:
            raise Error("a size is past the limit of 2^48")

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self._terms for each in term for name in each.symbols))

    @property
    def is_open(self) -> bool:
        return any(self._terms)

    @property
    def symbol(self) -> str | None:
        """The symbol that this is, if it is just one."""
        return self.formula if self.symbols == (self.formula,) else None

    def fixed(self) -> int:
        """For what must be known while importing. If it is open, the importer starts again with less open."""
        if self.is_open:
            raise UnprovedError
        return self.value

    def __repr__(self) -> str:
        return self.formula

    def __hash__(self) -> int:
        return hash(self.formula if self.is_open else self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size | int) and self._terms == as_size(other)._terms

    def __add__(self, other: "Size | int") -> "Size":
        terms = Counter(self._terms)
        terms.update(as_size(other)._terms)
        return Size(terms)

    def __mul__(self, other: "Size | int") -> "Size":
        terms = Counter[_Term]()
        for right, right_factor in as_size(other)._terms.items():
            for left, left_factor in self._terms.items():
                terms[tuple(sorted(left + right))] += left_factor * right_factor
        return Size(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size | int") -> "Size":
        return self + -other

    def __rsub__(self, other: int) -> "Size":
        return -self + other

    def _exact_part(self, divisor: "Size") -> "Size":
        """The sum of the quotients of those terms that the divisor's first term divides."""
        first, by = next(iter(divisor._terms.items()))
        return Size(
            {
                tuple((Counter(term) - Counter(first)).elements()): factor // by
                for term, factor in self._terms.items()
                if factor % by == 0 and Counter(first) <= Counter(term)
            }
        )

    def __floordiv__(self, other: "Size | int") -> "Size":
        divisor = as_size(other)
        if not divisor.value:
            raise Error("a size is divided by 0")
        whole = self._exact_part(divisor)
        rest = self - whole * divisor
        if rest == 0:
            return whole
        return whole + _unknown("div", rest, divisor, rest.value // divisor.value)

    def __mod__(self, other: "Size | int") -> "Size":
        return self - self // other * other

    @property
    def is_never_negative(self) -> bool:
        """As far as its form shows."""
        return all(
            n > 0 and all(each.symbols == (each.formula,) for each in t) for t, n in self._terms.items()
        )


Shape = tuple[Size, ...]


class MisfitError(Error):
    """A size is too small or does not divide. It might fit if its symbol were `factor` times as large."""

    def __init__(self, message: str, size: Size, factor: int) -> None:
        super().__init__(message)
        self.symbol = size.symbols[-1] if size.is_open else None
        self.factor = factor


def as_size(size: Size | int) -> Size:
    return size if isinstance(size, Size) else Size(size)


def as_shape(sizes: Iterable[Size | int]) -> Shape:
    return tuple(map(as_size, sizes))


def symbol(name: str, value: int) -> Size:
    return Size({(_Unknown(name, value, (name,)),): 1})


def _unknown(function: str, a: Size, b: Size, value: int) -> Size:
    symbols = a.symbols + b.symbols
    return Size({(_Unknown(f"{function}({a},{b})", value, symbols),): 1} if symbols else value)


def maximum(a: Size | int, b: Size | int) -> Size:
    a, b = as_size(a), as_size(b)
    if (a - b).is_never_negative:
        return a
    return b if (b - a).is_never_negative else _unknown("max", a, b, max(a.value, b.value))


def minimum(a: Size | int, b: Size | int) -> Size:
    return as_size(a) + b - maximum(a, b)


def product(sizes: Iterable[Size | int]) -> Size:
    return as_size(math.prod(as_shape(sizes), start=Size(1)))


def present(shape: Iterable[Size]) -> list[int]:
    return [size.value for size in shape]
