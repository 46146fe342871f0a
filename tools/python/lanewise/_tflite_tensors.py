"""Declares a model's tensors to a builder, each when it is first needed."""

import math
from collections.abc import Sequence

import numpy as np

from . import _core
from ._arrays import Array
from ._error import Error
from ._operands import Quant
from ._tflite_model import Model, ModelTensor

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
SCRATCH, INPUT, OUTPUT, CONSTANT = "scratch", "input", "output", "constant"
_ALIGNMENT = 16
_ANY_SIZE = -1

Handle = bytes  # The descriptor that stands for a tensor in commands.


def quant_of(tensor: ModelTensor, axis: int | None = None) -> Quant | None:
    """Per tensor, or with `axis`, the axis in Lanewise's order on which several scales may lie."""
    if tensor.dtype != "int8":
        return None
    scales, zero_points = tensor.scales, tensor.zero_points
    if not scales.size or not zero_points.size:
        raise Error(f"tensor '{tensor.name}' is int8, but its quantization is missing")
    if scales.size == 1:
        return Quant(scales[0], zero_points[0])
    if axis is None or zero_points.any():
        raise Error(f"tensor '{tensor.name}' has {scales.size} scales, which only symmetric weights may have")
    return Quant(scales, 0, axis)


def values_of(tensor: ModelTensor) -> Array:
    wanted = math.prod(tensor.shape) * np.dtype(tensor.dtype).itemsize
    found = 0 if tensor.data is None else tensor.data.size
    if tensor.data is None or found != wanted:
        raise Error(f"tensor '{tensor.name}' has {found} bytes of values, but its shape needs {wanted}")
    return tensor.data.view(tensor.dtype).reshape(tensor.shape)


class Tensors:
    """Inputs and outputs are declared first, so that they keep the model's order and their names."""

    def __init__(self, builder: object, model: Model, batch: int | None, pack: bool) -> None:
        self._builder, self._pack = builder, pack
        self._taken: set[str] = set()
        self._declared: dict[ModelTensor, tuple[Handle, str]] = {}
        self._weights: dict[tuple[ModelTensor, object], Handle] = {}
        self._kinds = dict.fromkeys(model.inputs, INPUT) | dict.fromkeys(model.outputs, OUTPUT)
        if len(self._kinds) != len(model.inputs) + len(model.outputs):
            raise Error("a tensor is listed twice among the model's inputs and outputs")
        self._names = {tensor: self._unique(tensor.name) for tensor in self._kinds}
        self._sources: dict[ModelTensor, ModelTensor] = {}
        for operator in model.operators:
            if operator.name in RESHAPES and operator.inputs[0]:
                self._share(operator.inputs[0], operator.outputs[0])
        self._batch = self._add_batch([tensor for tensor in model.inputs if tensor.open_batch], batch)
        for tensor in (*model.inputs, *model.outputs):
            self.handle(tensor)

    def _add_batch(self, inputs: list[ModelTensor], batch: int | None) -> int | None:
        if not inputs and batch is not None:
            raise Error("a batch is given, but no input of the model has an open first size")
        if not inputs or not inputs[0].shape:
            return None
        return _core.add_symbol(self._builder, "batch", inputs[0].shape[0] if batch is None else batch)

    def _share(self, source: ModelTensor, view: ModelTensor) -> None:
        """A reshape costs nothing, unless it is of a constant or an output. Those are copied."""
        root = self._sources.get(source, source)
        is_fresh = view is not root and view not in self._sources.values() and self._kinds.get(view) != INPUT
        if root.data is None and self._kinds.get(root) != OUTPUT and is_fresh:
            self._sources[view] = root

    def is_alias(self, tensor: ModelTensor) -> bool:
        return tensor in self._sources

    def _unique(self, name: str) -> str:
        found, count = name, 1
        while found in self._taken:
            count += 1
            found = f"{name}#{count}"
        self._taken.add(found)
        return found

    def _add_values(self, name: str, values: Array, quant: Quant | None) -> Handle:
        return _core.add_tensor(self._builder, name, CONSTANT, values, None, None, quant, 0, None, None)

    def _add(
        self,
        name: str,
        kind: str,
        tensor: ModelTensor,
        shape: Sequence[int],
        first: int | None,
        alignment: int,
        alias_of: str | None,
    ) -> Handle:
        sizes = [first, *shape[1:]] if shape and first is not None else shape
        return _core.add_tensor(
            self._builder, name, kind, None, tensor.dtype, sizes, quant_of(tensor), alignment, alias_of, None
        )

    def handle(self, tensor: ModelTensor) -> Handle:
        if tensor not in self._declared:
            name = self._names.get(tensor) or self._unique(tensor.name)
            self._declared[tensor] = (self._declare(tensor, name), name)
        return self._declared[tensor][0]

    def _declare(self, tensor: ModelTensor, name: str) -> Handle:
        kind = self._kinds.get(tensor, SCRATCH)
        if tensor.data is not None and kind == SCRATCH:
            return self._add_values(name, values_of(tensor), quant_of(tensor))
        first = None if self._batch is None else _ANY_SIZE
        if kind == INPUT:
            first = self._batch if tensor.open_batch else None
        root = self._name_of(self._sources[tensor]) if tensor in self._sources else None
        return self._add(name, kind, tensor, tensor.shape, first, _ALIGNMENT, root)

    def _name_of(self, tensor: ModelTensor) -> str:
        self.handle(tensor)
        return self._declared[tensor][1]

    def reshaped(self, tensor: ModelTensor, shape: Sequence[int]) -> Handle:
        first = None if self._batch is None else _ANY_SIZE
        kind = SCRATCH if tensor.data is None else CONSTANT
        root = self._name_of(tensor)
        return self._add(self._unique(f"{root}:reshaped"), kind, tensor, shape, first, 0, root)

    def constant(self, name: str, values: Array) -> Handle:
        return self._add_values(self._unique(name), values, None)

    def weights(self, tensor: ModelTensor, order: tuple[int, ...], axis: int, groups: int = 1) -> Handle:
        """The values stay as TFLite lays them out, and strides put the axes in Lanewise's order."""
        key = (tensor, (order, groups))
        if key not in self._weights:
            values, name = values_of(tensor).transpose(order), self._unique(tensor.name)
            quant = quant_of(tensor, axis)
            handle = self._add_values(name, values, quant)
            if self._pack:
                packed = self._unique(f"{name}:packed")
                handle = _core.add_tensor(
                    self._builder, packed, CONSTANT, None, values.dtype, values.shape, quant, 0, None, name
                )
            self._weights[key] = handle
        return self._weights[key]
