"""Reads a .tflite file into plain values, so that nothing later can trip over a damaged one."""

import functools
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._error import Error

try:
    import tflite
except ImportError as error:
    raise ImportError("reading .tflite files needs their schema: pip install tflite") from error

_MOST_ENTRIES, _MOST_CALLS, _MOST_DEPTH = 65536, 8, 8
COPY = "a copy"  # The name of an operator that no file has: a reshape to the same shape.


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


_TYPES = _names(tflite.TensorType)
_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)
_ACTIVATIONS = _names(tflite.ActivationFunctionType)
# An operator's options are named after it, except for these.
_OPTIONS_NAMES = {
    **dict.fromkeys(("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"), "POOL2D"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL"), "REDUCER"),
    "L2_NORMALIZATION": "L2NORM",
}
# The options that name an operator's subgraphs.
_CALLED = {
    "CALL_ONCE": ("InitSubgraphIndex",),
    "IF": ("ThenSubgraphIndex", "ElseSubgraphIndex"),
    "WHILE": ("CondSubgraphIndex", "BodySubgraphIndex"),
}


@dataclass(frozen=True, eq=False)
class ModelTensor:
    name: str
    dtype: str  # numpy's name, for the types that numpy has.
    shape: tuple[int, ...]
    open_axes: tuple[int, ...]
    scales: Array
    zero_points: Array
    quant_axis: int
    data: Array | None  # Bytes.
    is_plain: bool  # Neither sparse nor quantized in a custom way.
    is_variable: bool  # It keeps its values from run to run, and operators update it in place.
    is_resource: bool = False  # The variable stands for a resource variable.

    @property
    def is_constant(self) -> bool:
        """Unless it is an input, or an operator writes it."""
        return self.data is not None or 0 in self.shape

    @property
    def is_integer(self) -> bool:
        return self.dtype in ("int32", "int64")


def values_of(tensor: ModelTensor) -> Array:
    wanted = math.prod(tensor.shape) * np.dtype(tensor.dtype).itemsize
    data = np.zeros(0, np.uint8) if tensor.data is None else tensor.data
    if data.size != wanted:
        raise Error(f"tensor '{tensor.name}' has {data.size} bytes of values, but its shape needs {wanted}")
    return data.view(tensor.dtype).reshape(tensor.shape)


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    inputs: list[ModelTensor | None]
    outputs: list[ModelTensor]
    options: dict[str, Any]  # By the schema's names, such as StrideH. Empty if the file has none.
    activation: str
    place: str  # For messages.
    subgraphs: tuple["Model", ...] = ()  # What a CALL_ONCE, an IF or a WHILE runs.

    @property
    def output(self) -> ModelTensor:
        return self.outputs[0]

    def optional(self, index: int) -> ModelTensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def operand(self, index: int) -> ModelTensor:
        tensor = self.optional(index)
        if not tensor:
            raise Error(f"its input {index} is missing")
        return tensor


@contextmanager
def about(operator: Operator) -> Iterator[None]:
    """Names the operator in errors, also in those that the numbers of a damaged file cause."""
    try:
        yield
    except Error as error:
        error.args = (f"{operator.place}: {error}",)
        raise
    except (ValueError, LookupError, ArithmeticError, struct.error) as error:
        raise Error(f"{operator.place}: {error}") from None


@dataclass(frozen=True)
class Model:
    inputs: list[ModelTensor]
    outputs: list[ModelTensor]
    operators: list[Operator]


def _vector(table: Any, field: str) -> Array:
    present = table is not None and getattr(table, field + "Length")()
    return np.asarray(getattr(table, field + "AsNumpy")() if present else [])


def _entries(table: Any, field: str) -> list[Any]:
    count = getattr(table, field + "Length")()
    if count > _MOST_ENTRIES:
        raise Error(f"the model has {count} {field.lower()}, but the limit is {_MOST_ENTRIES}")
    return [getattr(table, field)(i) for i in range(count)]


def _data(file: bytes, buffer: Any) -> Array | None:
    if buffer.Offset() > 1:  # After the flatbuffer, as large models have them.
        return np.frombuffer(file, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer, "Data") if buffer.DataLength() else None


def _tensor(file: bytes, buffers: list[Any], index: int, table: Any) -> ModelTensor:
    quant = table.Quantization()
    name = (table.Name() or b"")[:1024].decode(errors="replace").replace("\0", "")
    shape, signature = _vector(table, "Shape"), _vector(table, "ShapeSignature")
    tensor = ModelTensor(
        name=name or f"tensor{index}",
        dtype=_TYPES.get(table.Type(), f"type {table.Type()}").lower(),
        shape=tuple(shape[:9].tolist()),
        open_axes=tuple(np.flatnonzero(signature[: min(shape.size, 9)] == -1).tolist()),
        scales=_vector(quant, "Scale"),
        zero_points=_vector(quant, "ZeroPoint"),
        quant_axis=quant.QuantizedDimension() if quant else 0,
        data=None if table.IsVariable() else _data(file, buffers[table.Buffer()]),
        is_plain=table.Sparsity() is None and not (quant and quant.DetailsType()),
        is_variable=bool(table.IsVariable()),
    )
    if len(tensor.shape) > 8 or min(tensor.shape, default=0) < 0 or math.prod(tensor.shape) >= 2**48:
        raise Error(f"tensor '{tensor.name}' has the shape {list(tensor.shape)}, which no program can hold")
    return tensor


def _operator_name(code: Any) -> str:
    """TFLite takes the larger of the two fields. The schema's BuiltinCode() ignores a small new one."""
    place = code._tab.Offset(10)
    new = struct.unpack_from("<i", code._tab.Bytes, code._tab.Pos + place)[0] if place else 0
    number = max(new, code.DeprecatedBuiltinCode())
    name = _OPERATORS.get(number, f"operator {number}")
    return (
        f"CUSTOM {(code.CustomCode() or b'')[:100].decode(errors='replace')!r}" if name == "CUSTOM" else name
    )


def _options(name: str, table: Any) -> Any:
    """Like TFLite, this ignores options that are of another operator's kind."""
    stored, kind = table.BuiltinOptions(), _OPTIONS.get(table.BuiltinOptionsType(), "NONE")
    wanted = _OPTIONS_NAMES.get(name, name.replace("_", "")) + "OPTIONS"
    if not stored or kind.upper() != wanted or not hasattr(tflite, kind):
        return None
    options = getattr(tflite, kind)()
    options.Init(stored.Bytes, stored.Pos)
    return options


@functools.cache
def _fields(kind: str) -> dict[str, bool]:
    """The fields of a table of options, and whether each is a list."""
    members = vars(getattr(tflite, kind))
    methods = [name for name, member in members.items() if callable(member) and name != "Init"]
    helpers = ("AsNumpy", "Length", "IsNone", "GetRootAs")
    return {name: f"{name}AsNumpy" in methods for name in methods if not any(h in name for h in helpers)}


def _operator(codes: list[Any], tensors: dict[int, ModelTensor], place: str, table: Any) -> Operator:
    name = _operator_name(codes[table.OpcodeIndex()])
    stored = _options(name, table)
    options = {
        field: _vector(stored, field)[:9].tolist() if is_list else getattr(stored, field)()
        for field, is_list in (_fields(type(stored).__name__) if stored else {}).items()
    }
    activation = options.get("FusedActivationFunction", 0)
    return Operator(
        name=name,
        inputs=[None if i == -1 else tensors[i] for i in _vector(table, "Inputs").tolist()],
        outputs=[tensors[i] for i in _vector(table, "Outputs").tolist()],
        options=options,
        activation=_ACTIVATIONS.get(activation, str(activation)),
        place=f"{place} ({name})",
    )


def with_own_outputs(model: Model, folded: set[ModelTensor]) -> Model:
    """An output becomes a copy if it is a constant, a variable, another end, or integers that are folded."""
    if len(set(model.inputs)) != len(model.inputs):
        raise Error("a tensor is listed twice among the model's inputs")
    seen, outputs, operators = set(model.inputs), [], list(model.operators)
    for tensor in model.outputs:
        is_own = tensor.data is None and not (tensor in seen or tensor.is_variable or tensor in folded)
        outputs.append(tensor if is_own else replace(tensor, data=None, is_variable=False))
        if not is_own:
            operators.append(Operator(COPY, [tensor], outputs[-1:], {}, "NONE", f"output '{tensor.name}'"))
        seen.add(tensor)
    return Model(model.inputs, outputs, operators)


class _Reader:
    """Reads each subgraph once, and only those that are called."""

    def __init__(self, file: bytes) -> None:
        root = tflite.Model.GetRootAs(file)
        self._file, self._models = file, dict[int, Model]()
        self._graphs, self._buffers, self._codes = (
            _entries(root, field) for field in ("Subgraphs", "Buffers", "OperatorCodes")
        )

    def _with_subgraphs(self, operator: Operator, depth: int) -> Operator:
        numbers = [operator.options.get(field, 0) for field in _CALLED.get(operator.name, ())]
        for number in numbers:
            if not 0 < number < len(self._graphs):
                raise Error(
                    f"{operator.place}: it calls subgraph {number}, of {len(self._graphs)} in the model"
                )
        if numbers and depth == _MOST_DEPTH:
            raise Error(f"{operator.place}: subgraphs call each other past the limit of {_MOST_DEPTH} levels")
        return replace(operator, subgraphs=tuple(self.subgraph(number, depth + 1) for number in numbers))

    def subgraph(self, number: int, depth: int) -> Model:
        if number in self._models:
            return self._models[number]
        graph, where = self._graphs[number], f"subgraph {number}, " if number else ""
        tables = enumerate(_entries(graph, "Tensors"))
        tensors = {i: _tensor(self._file, self._buffers, i, table) for i, table in tables}
        for i in _entries(graph, "Inputs"):
            tensors[i] = replace(tensors[i], data=None)
        operators = [
            self._with_subgraphs(_operator(self._codes, tensors, f"{where}operator {i}", table), depth)
            for i, table in enumerate(_entries(graph, "Operators"))
        ]
        calls = sum(each.name == "CALL_ONCE" for each in operators)
        if calls > (most := 0 if number else _MOST_CALLS):
            raise Error(f"subgraph {number} has {calls} CALL_ONCE operators, but its limit is {most}")
        inputs, outputs = ([tensors[i] for i in _entries(graph, field)] for field in ("Inputs", "Outputs"))
        return self._models.setdefault(number, Model(inputs, outputs, operators))


def _instead_of_a_model(file: bytes) -> str:
    if not file:
        return "it is empty"
    if file.startswith(b"version https://git-lfs"):
        return "it is a pointer of Git LFS, which `git lfs pull` replaces with the model"
    if file.startswith((b"PK\3\4", b"\x1f\x8b")):
        return "it is a ZIP or gzip archive, which must be unpacked first"
    if b"\0" not in file[:64]:
        return "it is text, such as a web page or a C array, and not the model's bytes"
    return "its bytes 4 to 7 are not TFL3"


def read_model(file: bytes) -> Model:
    if file[4:8] != b"TFL3":
        raise Error(f"the file is no TFLite model: {_instead_of_a_model(file)}")
    try:
        return _Reader(file).subgraph(0, 0)
    except (struct.error, LookupError, TypeError, ValueError, OverflowError) as error:
        raise Error("the model is damaged or cut short: a table points outside the file") from error
