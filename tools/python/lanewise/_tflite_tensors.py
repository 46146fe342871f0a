"""Declares a model's tensors to a builder, each when it is first needed."""

from collections import Counter

from . import _core
from ._arrays import Array
from ._error import Error
from ._operands import Quant
from ._tflite_model import Model, ModelTensor, values_of
from ._tflite_shapes import RESHAPES, Shapes
from ._tflite_sizes import Shape, UnprovedError

SCRATCH, INPUT, OUTPUT, CONSTANT = "scratch", "input", "output", "constant"
_ALIGNMENT = 16
_ANY_SIZE = -1

Handle = bytes  # The descriptor that stands for a tensor in commands.


def _is_quantized(tensor: ModelTensor) -> bool:
    return tensor.dtype in ("int8", "uint8") and tensor.zero_points.size > 0 and bool(tensor.scales.any())


def quant_of(tensor: ModelTensor) -> Quant:
    """Of a tensor that an operator computes with, other than weights."""
    if not _is_quantized(tensor):
        raise Error(f"tensor '{tensor.name}' is {tensor.dtype}, but its quantization is missing")
    if tensor.scales.size > 1:
        raise Error(f"tensor '{tensor.name}' has {tensor.scales.size} scales, which only weights may have")
    return Quant(tensor.scales[0], tensor.zero_points[0])


def _any_quant_of(tensor: ModelTensor) -> Quant | None:
    return quant_of(tensor) if _is_quantized(tensor) else None


def _quant_of_weights(tensor: ModelTensor, axis: int) -> Quant:
    scales, zero_points = tensor.scales, tensor.zero_points
    if not scales.size or not zero_points.size:
        raise Error(f"tensor '{tensor.name}' is int8, but its quantization is missing")
    if scales.size == 1:
        return Quant(scales[0], zero_points[0])
    if zero_points.any():
        raise Error(f"tensor '{tensor.name}' has {scales.size} scales, which only symmetric weights may have")
    return Quant(scales, 0, axis)


class Tensors:
    """Inputs and outputs are declared first, so that they keep the model's order and their names."""

    def __init__(self, builder: object, model: Model, shapes: Shapes, pack: bool) -> None:
        self.shapes = shapes
        self._builder, self._pack = builder, pack
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._declared: dict[ModelTensor, tuple[Handle, str]] = {}
        self._weights: dict[tuple[ModelTensor, object], Handle] = {}
        self._kinds = dict.fromkeys(model.inputs, INPUT) | dict.fromkeys(model.outputs, OUTPUT)
        self._names = {tensor: self._unique(tensor.name) for tensor in self._kinds}
        values = {size.symbol: size.value for each in model.inputs for size in shapes[each] if size.symbol}
        self._symbols = {name: _core.add_symbol(builder, name, value) for name, value in values.items()}
        self._roots: dict[ModelTensor, ModelTensor] = {}
        for operator in model.operators:
            if operator.name in RESHAPES:
                self._share(operator.operand(0), operator.outputs[0])
        for tensor in self._kinds:
            self.handle(tensor)

    def _is_constant(self, tensor: ModelTensor) -> bool:
        return tensor.data is not None and tensor not in self._kinds

    def _share(self, source: ModelTensor, view: ModelTensor) -> None:
        """A reshape costs nothing, unless it is of a constant or an output. Those are copied."""
        root = self._roots.get(source, source)
        if not self._is_constant(root) and self._kinds.get(root) != OUTPUT:
            self._roots[view] = root

    def is_alias(self, tensor: ModelTensor) -> bool:
        return tensor in self._roots

    def _unique(self, name: str) -> str:
        found = name
        while found in self._taken:
            self._repeats[name] += 1
            found = f"{name}#{self._repeats[name] + 1}"
        self._taken.add(found)
        return found

    def _add_values(self, name: str, values: Array, quant: Quant | None) -> Handle:
        return _core.add_tensor(self._builder, name, CONSTANT, values, None, None, quant, 0, None, None)

    def _add(self, name: str, kind: str, like: ModelTensor, shape: Shape, root: ModelTensor | None) -> Handle:
        """`like` gives the dtype and the quantization."""
        sizes = [
            self._symbols[size.symbol] if size.symbol else _ANY_SIZE if size.unknowns else size.value
            for size in shape
        ]
        # The builder finds one size of an alias from the number of elements, or all from the root's sizes.
        if root and sizes.count(_ANY_SIZE) > 1 and shape != self.shapes[root]:
            raise UnprovedError
        alignment, alias_of = 0 if kind == CONSTANT else _ALIGNMENT, self._name_of(root) if root else None
        return _core.add_tensor(
            self._builder, name, kind, None, like.dtype, sizes, _any_quant_of(like), alignment, alias_of, None
        )

    def handle(self, tensor: ModelTensor) -> Handle:
        if tensor not in self._declared:
            name = self._names.get(tensor) or self._unique(tensor.name)
            if self._is_constant(tensor):
                handle = self._add_values(name, values_of(tensor), _any_quant_of(tensor))
            else:
                kind = self._kinds.get(tensor, SCRATCH)
                handle = self._add(name, kind, tensor, self.shapes[tensor], self._roots.get(tensor))
            self._declared[tensor] = (handle, name)
        return self._declared[tensor][0]

    def _name_of(self, tensor: ModelTensor) -> str:
        self.handle(tensor)
        return self._declared[tensor][1]

    def view(self, tensor: ModelTensor, shape: Shape, like: ModelTensor) -> Handle:
        """The same bytes in another shape, or with the quantization of another tensor."""
        same_quant = (like.scales.tolist(), like.zero_points.tolist()) == (
            tensor.scales.tolist(),
            tensor.zero_points.tolist(),
        )
        if same_quant and shape == self.shapes[tensor]:
            return self.handle(tensor)
        root = self._roots.get(tensor, tensor)
        kind = CONSTANT if self._is_constant(root) else SCRATCH
        return self._add(self._unique(f"{self._name_of(root)}:reshaped"), kind, like, shape, root)

    def constant(self, name: str, values: Array) -> Handle:
        return self._add_values(self._unique(name), values, None)

    def bias(self, tensor: ModelTensor) -> Handle:
        if len(tensor.shape) == 1:
            return self.handle(tensor)
        return self.constant(tensor.name, values_of(tensor).ravel())

    def weights(self, tensor: ModelTensor, order: tuple[int, ...], axis: int, groups: int = 1) -> Handle:
        """The values stay as TFLite lays them out, and strides put the axes in Lanewise's order."""
        key = (tensor, (order, groups))
        if key not in self._weights:
            values, name = values_of(tensor).transpose(order), self._unique(tensor.name)
            quant = _quant_of_weights(tensor, axis)
            handle = self._add_values(name, values, quant)
            if self._pack:
                packed = self._unique(f"{name}:packed")
                handle = _core.add_tensor(
                    self._builder, packed, CONSTANT, None, values.dtype, values.shape, quant, 0, None, name
                )
            self._weights[key] = handle
        return self._weights[key]
