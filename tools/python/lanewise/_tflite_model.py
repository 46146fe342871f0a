"""Reads a .tflite file into plain values, so that nothing later can trip over a damaged one."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Array
from ._error import Error

try:
    import tflite
except ImportError as error:
    raise ImportError("reading .tflite files needs their schema: pip install tflite") from error

_MOST_ENTRIES = 65536


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


_TYPES = _names(tflite.TensorType)
_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)
_ACTIVATIONS = _names(tflite.ActivationFunctionType)
_FIELDS = (
    "Padding StrideH StrideW DilationHFactor DilationWFactor FilterHeight FilterWidth Beta WeightsFormat"
)


@dataclass(frozen=True, eq=False)
class ModelTensor:
    name: str
    dtype: str  # numpy's name, for the types that numpy has.
    shape: tuple[int, ...]
    open_batch: bool
    scales: Array
    zero_points: Array
    quant_axis: int
    data: Array | None  # Bytes.
    sparse: bool


@dataclass(frozen=True)
class Operator:
    name: str
    inputs: list[ModelTensor | None]
    outputs: list[ModelTensor]
    options: dict[str, Any]
    activation: str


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
    tensor = ModelTensor(
        name=name or f"tensor{index}",
        dtype=_TYPES.get(table.Type(), f"type {table.Type()}").lower(),
        shape=tuple(_vector(table, "Shape").tolist()),
        open_batch=_vector(table, "ShapeSignature")[:1].tolist() == [-1],
        scales=_vector(quant, "Scale"),
        zero_points=_vector(quant, "ZeroPoint"),
        quant_axis=quant.QuantizedDimension() if quant else 0,
        data=_data(file, buffers[table.Buffer()]),
        sparse=table.Sparsity() is not None,
    )
    if len(tensor.shape) > 8 or min(tensor.shape, default=0) < 0 or math.prod(tensor.shape) >= 2**48:
        raise Error(
            f"tensor '{tensor.name}' has the shape {list(tensor.shape[:9])}, which no program can hold"
        )
    return tensor


def _operator(codes: list[Any], tensors: dict[int, ModelTensor], table: Any) -> Operator:
    code = codes[table.OpcodeIndex()]
    name = _OPERATORS.get(code.BuiltinCode(), f"operator {code.BuiltinCode()}")
    if name == "CUSTOM":
        name = f"CUSTOM {(code.CustomCode() or b'').decode(errors='replace')!r}"
    stored, kind = table.BuiltinOptions(), _OPTIONS.get(table.BuiltinOptionsType(), "NONE")
    options = getattr(tflite, kind)() if stored and hasattr(tflite, kind) else None
    if options:
        options.Init(stored.Bytes, stored.Pos)
    activation = getattr(options, "FusedActivationFunction", int)()
    return Operator(
        name=name,
        inputs=[None if i == -1 else tensors[i] for i in _vector(table, "Inputs").tolist()],
        outputs=[tensors[i] for i in _vector(table, "Outputs").tolist()],
        options={field: getattr(options, field)() for field in _FIELDS.split() if hasattr(options, field)},
        activation=_ACTIVATIONS.get(activation, str(activation)),
    )


def read_model(file: bytes) -> Model:
    if file[4:8] != b"TFL3":
        raise Error("the file is no TFLite model: its bytes 4 to 7 are not TFL3")
    try:
        root = tflite.Model.GetRootAs(file)
        graph = _entries(root, "Subgraphs")[0]
        buffers, codes = _entries(root, "Buffers"), _entries(root, "OperatorCodes")
        tensors = {i: _tensor(file, buffers, i, table) for i, table in enumerate(_entries(graph, "Tensors"))}
        return Model(
            inputs=[tensors[i] for i in _entries(graph, "Inputs")],
            outputs=[tensors[i] for i in _entries(graph, "Outputs")],
            operators=[_operator(codes, tensors, table) for table in _entries(graph, "Operators")],
        )
    except (struct.error, LookupError, TypeError, ValueError, OverflowError) as error:
        raise Error("the model is damaged or cut short: a table points outside the file") from error
