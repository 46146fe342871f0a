"""The row that says what the importer knows about an operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ._graph import Graph
from ._model import ModelTensor, Operator
from ._shapes import ShapeRule, like_input

EVERY_TYPE = ("int8", "uint8", "int16", "int32", "int64", "float32", "bool")


def same_types(dtypes: Sequence[str], inputs: int = 1) -> tuple[str, ...]:
    """For each dtype, the entry of Rule.types in which the first inputs and the output all have it."""
    return tuple(f"{', '.join([dtype] * inputs)} -> {dtype}" for dtype in dtypes)


@dataclass(frozen=True)
class Rule:
    translate: Callable[[Operator, Graph], None]
    shape: ShapeRule = like_input
    # Each lists the dtypes of as many of the first inputs as it likes, and that of the first output.
    # "none" stands for a tensor that is left out.
    types: tuple[str, ...] = ("int8 -> int8",)
    activations: tuple[str, ...] = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
    # What else rules an operator out, as words to follow its name, such as "with asymmetric weights".
    objection: Callable[[Operator], str | None] = lambda operator: None
    known: tuple[
        int, ...
    ] = ()  # The inputs that must be a few integers which follow from shapes and constants.
    only_copies: bool = False  # The translation then serves to fold such integers too.


def _types_of(operator: Operator, like: str) -> str:
    listed = like.partition("->")[0].split()
    inputs = (tensor.dtype if tensor else "none" for tensor in map(operator.optional, range(len(listed))))
    return f"{', '.join(inputs)} -> {operator.output.dtype if operator.outputs else 'none'}"


def objection(
    operator: Operator, rule: Rule | None, is_known: Callable[[ModelTensor | None], bool]
) -> str | None:
    """What rules the operator out, as words to follow its name. None if it is supported."""
    if not rule:
        return "whose number of turns is known only when it runs" if operator.name == "WHILE" else ""
    if not all(tensor.is_plain for tensor in (*operator.inputs, *operator.outputs) if tensor):
        return "on a tensor that is sparse, or has a custom quantization"
    if not any(types == _types_of(operator, types) for types in rule.types):
        return f"on {_types_of(operator, rule.types[0])}"
    if operator.activation not in rule.activations:
        return f"with the activation {operator.activation}"
    if not all(is_known(operator.optional(index)) for index in rule.known):
        return "with sizes or axes that are known only when it runs"
    return rule.objection(operator)
