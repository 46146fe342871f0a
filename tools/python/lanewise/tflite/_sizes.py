"""Sizes that may depend on a model's open axes. Two of them are equal only if they are for every input."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .._error import Error

_LONGEST_FORMULA = 2000


class UnprovedError(Exception):
    """No one program is right for all sizes of the open axes."""


@dataclass(frozen=True, order=True)
class _Unknown:
    """A symbol, or a quotient, minimum or maximum that has symbols in it."""

    formula: str
    value: int = field(compare=False)
    symbols: tuple[str, ...] = field(compare=False)
    is_never_negative: bool = field(compare=False)


_Term = tuple[_Unknown, ...]


def _chain(operands: list[str], sign: str) -> str:
    return " ".join(operands[:1] + [f"{operand} {sign}" for operand in operands[1:]])


def _sum_of_products(terms: dict[_Term, int]) -> str:
    factors = ([each.formula for each in term] + [str(n)] * (n != 1 or not term) for term, n in terms.items())
    return _chain([_chain(each, "*") for each in factors], "+")


class Size:
    """A polynomial of unknowns with whole factors. It mixes with int in +, -, *, //, % and ==.

    `value` is that for the symbols' present values. `formula` is as the builder takes it, but with $ and
    a name for each symbol.
    """

    __slots__ = ("_terms", "formula", "is_open", "value")

    def __init__(self, terms: int | dict[_Term, int]) -> None:
        self._terms: dict[_Term, int]
        if isinstance(terms, dict):
            self._terms = {term: factor for term, factor in sorted(terms.items(), reverse=True) if factor}
            self.value: int = sum(
                n * math.prod(each.value for each in term) for term, n in self._terms.items()
            )
        else:
            self.value = int(terms)
            self._terms = {(): self.value} if terms else {}
        if abs(self.value) >= 2**61:
            raise Error("a size is past the limit of 2^48")
        self.is_open = any(self._terms)
        self.formula = _sum_of_products(self._terms) if self.is_open else str(self.value)
        if len(self.formula) > _LONGEST_FORMULA:
            raise UnprovedError

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self._terms for each in term for name in each.symbols))

    @property
    def symbol(self) -> str | None:
        """The symbol that this is, if it is just one."""
        return self.formula[1:] if self.is_open and " " not in self.formula else None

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
        return isinstance(other, Size | int) and self.formula == str(other)

    def __add__(self, other: "Size | int") -> "Size":
        other = as_size(other)
        if not (self.is_open or other.is_open):
            return Size(self.value + other.value)
        terms = Counter(self._terms)
        terms.update(other._terms)
        return Size(terms)

    def __mul__(self, other: "Size | int") -> "Size":
        other = as_size(other)
        if not (self.is_open or other.is_open):
            return Size(self.value * other.value)
        terms = Counter[_Term]()
        for right, right_factor in other._terms.items():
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
        if not (self.is_open or divisor.is_open):
            return Size(self.value // divisor.value)
        whole = self._exact_part(divisor)
        rest = self - whole * divisor
        if rest == 0:
            return whole
        return whole + _unknown("/", rest, divisor, rest.value // divisor.value, all)

    def __mod__(self, other: "Size | int") -> "Size":
        return self + self // other * -other

    @property
    def is_never_negative(self) -> bool:
        """As far as its form shows."""
        return all(n > 0 and all(each.is_never_negative for each in term) for term, n in self._terms.items())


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
    return Size({(_Unknown(f"${name}", value, (name,), True),): 1})


def _unknown(function: str, a: Size, b: Size, value: int, needs: Callable[[Iterable[bool]], bool]) -> Size:
    """The result is never negative if `any` or `all` of the operands are."""
    symbols, is_never_negative = a.symbols + b.symbols, needs((a.is_never_negative, b.is_never_negative))
    return Size(
        {(_Unknown(f"{a} {b} {function}", value, symbols, is_never_negative),): 1} if symbols else value
    )


def maximum(a: Size | int, b: Size | int) -> Size:
    a, b = as_size(a), as_size(b)
    if (a - b).is_never_negative:
        return a
    return b if (b - a).is_never_negative else _unknown("max", a, b, max(a.value, b.value), any)


def minimum(a: Size | int, b: Size | int) -> Size:
    a, b = as_size(a), as_size(b)
    if (b - a).is_never_negative:
        return a
    return b if (a - b).is_never_negative else _unknown("min", a, b, min(a.value, b.value), all)


def product(sizes: Iterable[Size | int]) -> Size:
    return as_size(math.prod(as_shape(sizes), start=Size(1)))


def present(shape: Iterable[Size]) -> list[int]:
    return [size.value for size in shape]
