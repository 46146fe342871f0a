"""What operators are translated into: a list of commands on views."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._error import Error
from ._commands import written_fields
from ._model import Model, ModelTensor, Operator, values_of
from ._shapes import Shapes
from ._sizes import Size, present
from ._views import CONSTANT, INPUT, OUTPUT, PERSISTENT, SCRATCH, Quantization, View, new_view

_MOST_STATE = 1 << 28  # Bytes in one variable.

# A tensor, a number, the name of a choice, an array's first entries, or None for the default.
Field = View | Size | float | str | Sequence[Size | float] | None


@dataclass
class Command:
    operation: str
    fields: dict[str, Field]
    operator: Operator  # That it stems from.
    is_copy: bool = False

    def views(self) -> dict[str, View]:
        return {name: field for name, field in self.fields.items() if isinstance(field, View)}


class End(NamedTuple):
    name: str
    kind: str  # An input or an output.
    view: View


class Padding(NamedTuple):
    """What a PAD has done, in case its readers can do it instead."""

    operator: Operator
    source: View
    output: View
    margins: list[tuple[Size, Size]]
    value: View


def is_quantized(tensor: ModelTensor) -> bool:
    has_pairs = tensor.zero_points.size > 0 and bool(tensor.scales.any())
    return has_pairs and tensor.dtype in ("int8", "uint8", "int16")


def quant_of(tensor: ModelTensor) -> Quantization:
    """The one scale and zero point of a tensor that must have them."""
    if not tensor.zero_points.size or not tensor.scales.any():
        raise Error(f"tensor '{tensor.name}' is {tensor.dtype}, but its quantization is missing")
    if tensor.scales.size > 1:
        raise Error(f"tensor '{tensor.name}' has {tensor.scales.size} scales, which only weights may have")
    if not 0 < tensor.scales[0] < np.inf:
        raise Error(
            f"tensor '{tensor.name}' has the scale {tensor.scales[0]}, but it must be positive and finite"
        )
    return Quantization(float(tensor.scales[0]), int(tensor.zero_points[0]))


def _stored_dtype(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


class Graph:
    """Each of the model's tensors has a dense storage of its own, until copies are elided."""

    def __init__(self, model: Model, shapes: Shapes, first: Mapping[ModelTensor, Array]) -> None:
        """`first` has the values that CALL_ONCE gives the resource variables."""
        self.shapes, self.conditions, self._first = shapes, shapes.conditions, first
        self.paddings: list[Padding] = []
        self.commands: list[Command] = []
        self._kinds = dict.fromkeys(model.inputs, INPUT) | dict.fromkeys(model.outputs, OUTPUT)
        self._views: dict[ModelTensor, View] = {}
        self._writers = {tensor: operator for operator in model.operators for tensor in operator.outputs}
        self.ends = [End(tensor.name, kind, self[tensor]) for tensor, kind in self._kinds.items()]

    def translate(self, operator: Operator, translation: Callable[[Operator, "Graph"], None]) -> None:
        self._operator, self.shapes.place = operator, operator.place
        translation(operator, self)

    def __getitem__(self, tensor: ModelTensor) -> View:
        """With its quantization if that is one pair, and its dtype is of 8 or 16 bits."""
        if tensor not in self._views:
            self._views[tensor] = self._new(tensor)
        return self._views[tensor]

    def _first_values(self, tensor: ModelTensor, quant: Quantization | None) -> Array:
        if tensor in self._first:
            return self._first[tensor]
        dtype = np.dtype(_stored_dtype(tensor.dtype))
        if math.prod(tensor.shape) * dtype.itemsize > _MOST_STATE:
            raise Error(
                f"variable '{tensor.name}' has the shape {list(tensor.shape)}, past the limit of 256 MiB"
            )
        # TFLite Micro sets every byte to the zero point, but of variable tensors only those of int8.
        byte = quant.zero_point % 256 if quant and (tensor.is_resource or dtype == "int8") else 0
        return (
            np.full(math.prod(tensor.shape) * dtype.itemsize, byte, np.uint8)
            .view(dtype)
            .reshape(tensor.shape)
        )

    def _new(self, tensor: ModelTensor) -> View:
        quant = quant_of(tensor) if is_quantized(tensor) and tensor.scales.size == 1 else None
        dtype, shape = _stored_dtype(tensor.dtype), self.shapes[tensor]
        if tensor.is_variable and tensor not in self._kinds:
            return new_view(tensor.name, PERSISTENT, dtype, shape, quant, self._first_values(tensor, quant))
        if tensor in self.shapes.folded:
            values = np.array(self.shapes.fixed_integers(tensor), dtype).reshape(present(shape))
            return new_view(tensor.name, CONSTANT, dtype, shape, quant, values)
        if tensor.data is not None or (
            tensor.is_constant and tensor not in self._kinds and not self.writer_of(tensor)
        ):
            return new_view(tensor.name, CONSTANT, dtype, shape, quant, values_of(tensor).view(dtype))
        return new_view(tensor.name, self._kinds.get(tensor, SCRATCH), dtype, shape, quant)

    def quantized(self, tensor: ModelTensor) -> View:
        """Refuses a tensor that does not have one scale and zero point."""
        return self[tensor].with_quant(quant_of(tensor))

    def writer_of(self, tensor: ModelTensor) -> Operator | None:
        return self._writers.get(tensor)

    def _name(self, role: str) -> str:
        return f"{self._operator.output.name if self._operator.outputs else self._operator.name}:{role}"

    def constant(self, role: str, values: Array, quant: Quantization | None = None) -> View:
        """`role` ends its name, which starts with that of the operator's output."""
        dtype = _stored_dtype(values.dtype.name)
        return new_view(
            self._name(role), CONSTANT, dtype, values.shape, quant, values.astype(dtype, order="C")
        )

    def temporary(
        self, role: str, dtype: str, shape: Iterable[Size | int], quant: Quantization | None = None
    ) -> View:
        return new_view(self._name(role), SCRATCH, _stored_dtype(dtype), shape, quant)

    def variable(self, role: str, first: Array, quant: Quantization | None = None) -> View:
        """State that the model has no tensor for, with the values that it has after a reset."""
        return new_view(self._name(role), PERSISTENT, first.dtype.name, first.shape, quant, first.copy())

    def emit(self, operation: str, **fields: Field) -> None:
        """The names are those of the library's table of operations."""
        self._append(Command(operation, fields, self._operator))

    def _append(self, command: Command) -> None:
        for view in command.views().values():
            while view.storage.assumptions:
                self.shapes.require_equal(view.storage.assumptions.pop(), 0, "")
        self.commands.append(command)

    def copy(self, source: View, target: View) -> None:
        """Keeps the bits, whatever the quantizations are. It needs no command if the two can share bytes."""
        if source.dtype != target.dtype:
            raise Error(f"it moves {source.dtype} to {target.dtype}")
        complaint = f"the shape {present(source.shape)} does not fit {present(target.shape)}"
        if source.rank != target.rank:
            raise Error(complaint)
        for pair in zip(source.shape, target.shape, strict=True):
            self.shapes.require_equal(*pair, complaint)
        if 0 not in target.shape or 0 in target.storage.whole.shape:
            fields: dict[str, Field] = {"input": source.with_quant(target.quant), "output": target}
            self._append(Command("convert", fields, self._operator, is_copy=True))

    def fill(self, value: View, target: View) -> None:
        """`value` has one element."""
        self.copy(value.reshape(()).broadcast_to(target.shape), target)

    def drop_unread(self) -> None:
        """Drops the commands whose results nothing needs, such as a DEQUANTIZE that tables have replaced."""
        needed, kept = {end.view.storage for end in self.ends}, []
        for command in reversed(self.commands):
            views = command.views()
            written = [views[name].storage for name in written_fields(command.operation) if name in views]
            if any(storage.lasts or storage in needed for storage in written):
                needed.update(view.storage for view in views.values())
                kept.append(command)
        self.commands = kept[::-1]
