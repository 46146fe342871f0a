"""Takes IF and WHILE out of a model, since a program is one list of commands.

A loop is unrolled, so its number of turns must follow from constants. So may an IF's condition. Otherwise
both branches run, and the condition selects their results and what they assign to variables.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._error import Error
from ._model import Model, ModelTensor, Operator, about, values_of

_MOST_STEPS = 20_000  # Operators and calls that subgraphs add.
# What counts the turns of a loop.
_ON_SCALARS: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_NOT": np.logical_not,
}

# A bool tensor, and the value for which the present branch is taken.
_Guard = tuple[ModelTensor, bool]


def _is_scalar(tensor: ModelTensor | None) -> bool:
    return bool(tensor and tensor.dtype in ("int32", "bool") and math.prod(tensor.shape) == 1)


def _unwritten(tensor: ModelTensor) -> ModelTensor:
    return replace(tensor, data=None, is_variable=False)


class _Flattener:
    def __init__(self) -> None:
        self.operators: list[Operator] = []
        self._steps = 0

    def _append(
        self, name: str, inputs: Sequence[ModelTensor], outputs: list[ModelTensor], place: str
    ) -> None:
        self.operators.append(Operator(name, list(inputs), outputs, {}, "NONE", place))

    def _passed(self, value: ModelTensor, like: ModelTensor, place: str) -> ModelTensor:
        """A subgraph gets the bytes of an argument, with its own shape and quantization."""
        if value.dtype == "resource":
            return value
        passed = replace(like, data=value.data, is_variable=False)
        if value.data is None:
            self._append("RESHAPE", [value], [passed], place)
        return passed

    def _constant(self, operator: Operator) -> ModelTensor | None:
        """The operator's result, if it computes a scalar from constant ones."""
        function, inputs = _ON_SCALARS.get(operator.name), operator.inputs
        values = [values_of(each) for each in inputs if each and _is_scalar(each) and each.data is not None]
        is_plain = (
            len(operator.outputs) == 1 and _is_scalar(operator.output) and operator.activation == "NONE"
        )
        if not (function and is_plain and len(values) == len(inputs) == 2 - (operator.name == "LOGICAL_NOT")):
            return None
        if (values[0].dtype == bool) != ("LOGICAL" in operator.name):
            return None
        result = np.asarray(function(*(each.ravel() for each in values)), operator.output.dtype)
        return replace(operator.output, data=result.view(np.uint8))

    def _call(
        self, called: Model, arguments: Sequence[ModelTensor], guards: tuple[_Guard, ...], place: str
    ) -> list[ModelTensor]:
        self._steps += 1 + len(called.operators)
        if self._steps > _MOST_STEPS:
            raise Error(f"unrolled, the model's subgraphs pass the limit of {_MOST_STEPS} operators")
        if len(arguments) != len(called.inputs):
            raise Error(f"it passes {len(arguments)} tensors to a subgraph of {len(called.inputs)} inputs")
        pairs = zip(called.inputs, arguments, strict=True)
        names = {inner: self._passed(value, inner, place) for inner, value in pairs}
        self.add(called.operators, names, guards, is_called=True)
        return [names.get(each, each) for each in called.outputs]

    def _select(self, guard: _Guard, taken: ModelTensor, other: ModelTensor, place: str) -> ModelTensor:
        chosen, choices = _unwritten(taken), [taken, other] if guard[1] else [other, taken]
        flag = replace(_unwritten(guard[0]), shape=(), open_axes=())
        sizes = replace(flag, dtype="int32", shape=(0,))
        self._append("RESHAPE", [guard[0], sizes], [flag], place)
        self._append("SELECT_V2", [flag, *choices], [chosen], place)
        return chosen

    def _branch(self, operator: Operator, guards: tuple[_Guard, ...]) -> list[ModelTensor]:
        condition, *arguments = map(operator.operand, range(max(len(operator.inputs), 1)))
        if condition.dtype != "bool" or not _is_scalar(condition):
            raise Error(f"its condition is {condition.dtype} of {list(condition.shape)}, not one bool")
        if condition.data is not None:
            taken = operator.subgraphs[0 if values_of(condition).item() else 1]
            return self._call(taken, arguments, guards, operator.place)
        results = [
            self._call(branch, arguments, (*guards, (condition, is_taken)), operator.place)
            for branch, is_taken in zip(operator.subgraphs, (True, False), strict=True)
        ]
        return [self._select((condition, True), a, b, operator.place) for a, b in zip(*results, strict=True)]

    def _loop(self, operator: Operator, guards: tuple[_Guard, ...]) -> list[ModelTensor] | None:
        """None if the number of turns is not known."""
        (test, body), start = operator.subgraphs, len(self.operators)
        values = list(map(operator.operand, range(len(operator.inputs))))
        while True:
            (goes_on,) = self._call(test, values, guards, operator.place)
            if goes_on.data is None:
                del self.operators[start:]
                return None
            if not values_of(goes_on).item():
                return values
            values = self._call(body, values, guards, operator.place)

    def _guarded(self, assignment: Operator, guards: tuple[_Guard, ...]) -> Operator:
        """Where its branch is not taken, it assigns the value that the variable has."""
        handle, value = assignment.operand(0), assignment.operand(1)
        before = _unwritten(value)
        self._append("READ_VARIABLE", [handle], [before], assignment.place)
        for guard in guards:
            value = self._select(guard, value, before, assignment.place)
        return replace(assignment, inputs=[handle, value])

    def _expand(self, operator: Operator, guards: tuple[_Guard, ...]) -> list[ModelTensor] | None:
        """The tensors that stand for its outputs, or None if the operator itself is needed."""
        if operator.name not in ("IF", "WHILE"):
            return None
        results = (self._branch if operator.name == "IF" else self._loop)(operator, guards)
        if results is None:
            return None
        return [self._passed(*pair, operator.place) for pair in zip(results, operator.outputs, strict=True)]

    def add(
        self,
        operators: Iterable[Operator],
        names: dict[ModelTensor, ModelTensor],
        guards: tuple[_Guard, ...] = (),
        is_called: bool = False,
    ) -> None:
        """`names` has the tensor that stands for each of the subgraph's. A call gets new ones for its own."""
        for given in operators:
            outputs = [replace(each) if is_called else each for each in given.outputs]
            inputs = [names.get(each, each) if each else None for each in given.inputs]
            operator = replace(given, inputs=inputs, outputs=outputs)
            with about(operator):
                constant = self._constant(operator) if is_called else None
                results = [constant] if constant else self._expand(operator, guards)
                if guards and any(each and each.is_variable for each in inputs):
                    raise Error("it updates a variable tensor, in a branch that is chosen only when it runs")
                if results is None:
                    is_guarded = guards and operator.name == "ASSIGN_VARIABLE"
                    self.operators.append(self._guarded(operator, guards) if is_guarded else operator)
            names.update(zip(given.outputs, outputs if results is None else results, strict=True))


def flatten(model: Model) -> Model:
    """The same model without IF, and without any WHILE that can be unrolled."""
    flattener, names = _Flattener(), dict[ModelTensor, ModelTensor]()
    flattener.add(model.operators, names)
    operators = [
        replace(each, subgraphs=tuple(map(flatten, each.subgraphs))) if each.name == "CALL_ONCE" else each
        for each in flattener.operators
    ]
    return Model(model.inputs, [names.get(each, each) for each in model.outputs], operators)
