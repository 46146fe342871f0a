"""Operators that give the same bytes another shape."""

from collections.abc import Callable

from ..._error import Error
from .._graph import Graph
from .._model import COPY, Operator
from .._rules import EVERY_TYPE, Rule, same_types
from .._shapes import Shapes, checked_axis, like_input
from .._sizes import MisfitError, Shape, Size, UnprovedError, present, product

_REST = Size(-1)


def _asked_shape(operator: Operator, shapes: Shapes) -> list[Size]:
    given, output = operator.optional(1), operator.output
    if (
        given
        and given.is_integer
        and len(shapes[given]) == 1
        and (given.is_constant or given in shapes.folded)
    ):
        return list(shapes.integers(given))
    if (listed := operator.options.get("NewShape", [])) and listed != [0]:
        return list(map(Size, listed))
    # Only TFLite Micro runs this, with the stored shape. Old converters wrote [0] for a scalar.
    lone = output.open_axes if len(output.open_axes) == 1 else ()
    return [_REST if axis in lone else Size(size) for axis, size in enumerate(output.shape)]


def reshaped(operator: Operator, shapes: Shapes) -> Shape:
    source, asked = like_input(operator, shapes), _asked_shape(operator, shapes)
    complaint = f"the shape {present(source)} cannot become {present(asked)}"
    if asked.count(_REST) > 1 or any(size.value < 0 and size != _REST for size in asked):
        raise Error(complaint)
    elements, known = product(source), product(size for size in asked if size != _REST)
    if _REST in asked:
        asked[asked.index(_REST)] = shapes.quotient(elements, known, complaint)
    elif elements != known:
        if elements.value == known.value:
            raise UnprovedError
        raise MisfitError(complaint, elements, known.value // max(elements.value, 1))
    return tuple(asked)


def squeezed(operator: Operator, shapes: Shapes) -> Shape:
    source = like_input(operator, shapes)
    axes = [checked_axis(axis, len(source)) for axis in operator.options.get("SqueezeDims", [])]
    axes = axes or [axis for axis, size in enumerate(source) if size.fixed() == 1]
    if any(source[axis].fixed() != 1 for axis in axes):
        raise Error(f"the axes {axes} of the shape {present(source)} are not all of size 1")
    return tuple(size for axis, size in enumerate(source) if axis not in axes)


def expanded(operator: Operator, shapes: Shapes) -> Shape:
    source, (axis,) = like_input(operator, shapes), shapes.fixed_integers(operator.operand(1))
    axis = checked_axis(axis, len(source) + 1)
    return (*source[:axis], Size(1), *source[axis:])


_SHAPES: dict[str, Callable[[Operator, Shapes], Shape]] = {
    "RESHAPE": reshaped,
    "SQUEEZE": squeezed,
    "EXPAND_DIMS": expanded,
    COPY: like_input,
}


def _reshape(operator: Operator, graph: Graph) -> None:
    """The bytes stay as they are, even if the quantization changes."""
    output = graph[operator.output]
    graph.copy(graph[operator.operand(0)].reshape(output.shape), output)


RULES = {
    name: Rule(
        _reshape, shape, same_types(EVERY_TYPE), known=(1,) * (name == "EXPAND_DIMS"), only_copies=True
    )
    for name, shape in _SHAPES.items()
}
