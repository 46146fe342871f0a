"""What the importer can prove about the bytes of views, for every value of the symbols."""

from dataclasses import replace
from itertools import pairwise

from ._sizes import Size, product
from ._views import View


def covers(view: View) -> bool:
    """Whether a view is all of its storage, in the storage's order."""
    return view.offset == 0 and view.is_dense and product(view.shape) == product(view.storage.whole.shape)


def _span(view: View, period: Size | None = None) -> tuple[Size, Size]:
    """The first byte, and the one after the last. With a period, those within the first period."""
    low = high = view.offset % period if period else view.offset
    for size, stride in view.runs():
        if not period or stride % period != 0:
            reach = (size - 1) * stride
            low, high = (low + reach, high) if stride.value < 0 else (low, high + reach)
    return low, high + view.itemsize


def _in_order(*places: Size | int) -> bool:
    return all((Size(0) + b - a).is_never_negative for a, b in pairwise(places))


def spans_are_apart(a: View, b: View) -> bool:
    (a_low, a_high), (b_low, b_high) = _span(a), _span(b)
    return _in_order(a_high, b_low) or _in_order(b_high, a_low)


def are_apart(a: View, b: View) -> bool:
    """Also for views that interleave, as the parts of a concatenation of channels do."""
    if spans_are_apart(a, b):
        return True
    for period in {stride for view in (a, b) for _, stride in view.runs()[:-1] or view.runs()}:
        if not period.is_open and period.value > 0:
            first, second = sorted((_span(a, period), _span(b, period)), key=lambda span: span[0].value)
            if _in_order(0, *first, *second, period):
                return True
    return False


def _digits(index: int, sizes: list[int]) -> list[int]:
    digits = []
    for size in reversed(sizes[1:]):
        index, digit = divmod(index, size)
        digits.append(digit)
    return [index, *reversed(digits)]


def _moved_part(view: View, home: View) -> View | None:
    """Each axis of the view must step through the axes of its home without a carry between them."""
    sizes, strides = ([size.value for size in each] for each in zip(*home.runs(), strict=True))

    def distance(digits: list[int]) -> int:
        return sum(digit * stride for digit, stride in zip(digits, strides, strict=True))

    least, most = (_digits(view.offset.value // view.itemsize, sizes) for _ in range(2))
    skip, steps = distance(least), []
    for size, stride in zip(view.shape, view.strides, strict=True):
        digits, sign = _digits(abs(stride.value) // view.itemsize, sizes), -1 if stride.value < 0 else 1
        bound = most if sign > 0 else least
        for place, digit in enumerate(digits):
            bound[place] += sign * digit * (size.value - 1)
        steps.append(sign * distance(digits))
    if min(least) < 0 or any(digit >= size for digit, size in zip(most, sizes, strict=True)):
        return None
    return replace(view, storage=home.storage, offset=home.offset).strided(view.shape, steps, skip)


def moved(view: View, home: View) -> View | None:
    """The view, once the elements of its storage lie in `home`. None if no strides can say that."""
    if home.is_dense:
        return replace(view, storage=home.storage, offset=view.offset + home.offset)
    if covers(view):
        strides = home.strides_for(view.shape)
        return (
            None
            if strides is None
            else replace(view, storage=home.storage, strides=strides, offset=home.offset)
        )
    return _moved_part(view, home) if view.is_fixed and home.is_fixed else None
