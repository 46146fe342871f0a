"""Single TFLite layers beside LiteRT: those on int16, products of two activations, and recurrent ones."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

import lanewise

from .tflite import cells_of

_SCALES = {"int8": 2.0**-7, "int16": 2.0**-15, "int32": 2.0**-14, "int64": 2.0**-22}


def _table(kind: str, **fields: object) -> Any:
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


class _Layer:
    """A model of one operator. A tensor is its index."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._buffers = [_table("Buffer")]
        self._inputs: list[int] = []

    def tensor(self, dtype: str, *shape: int, scale: float = 0, **fields: object) -> int:
        quant = _table("QuantizationParameters", scale=[scale or _SCALES[dtype]], zeroPoint=[0])
        kind = getattr(schema.TensorType, dtype.upper())
        self._tensors.append(_table("Tensor", shape=shape, type=kind, quantization=quant, **fields))
        return len(self._tensors) - 1

    def input(self, dtype: str, *shape: int) -> int:
        self._inputs.append(self.tensor(dtype, *shape))
        return self._inputs[-1]

    def constant(self, dtype: str, *shape: int, values: Sequence[int] = (), scale: float = 0) -> int:
        chosen = np.array(values or np.random.default_rng(1).integers(-127, 128, shape), dtype)
        self._buffers.append(_table("Buffer", data=np.frombuffer(chosen.tobytes(), np.uint8)))
        return self.tensor(dtype, *shape, scale=scale, buffer=len(self._buffers) - 1)

    def file(self, name: str, kind: str, inputs: list[int], output: int, **options: object) -> bytes:
        operator = _table("Operator", inputs=inputs, outputs=[output])
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
        operator.builtinOptions = _table(f"{kind}Options", **options)
        if "LSTM" in name:  # LiteRT wants the scales of the gates' sums and of the hidden state.
            operator.intermediates = [self.tensor("int16", 0, scale=2**-12) for _ in range(4)] + [
                self.tensor("int8", 0)
            ]
        number = getattr(schema.BuiltinOperator, name)
        code = _table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=number)
        graph = _table(
            "SubGraph", tensors=self._tensors, operators=[operator], inputs=self._inputs, outputs=[output]
        )
        model = _table("Model", version=3, operatorCodes=[code], subgraphs=[graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _conv(side: int, channels: int, filters: int, kernel: int, stride: int, depthwise: bool) -> bytes:
    m, shape = _Layer(), (1, kernel, kernel, filters) if depthwise else (filters, kernel, kernel, channels)
    inputs = [
        m.input("int16", 1, side, side, channels),
        m.constant("int8", *shape),
        m.constant("int64", filters),
    ]
    output = m.tensor("int16", 1, side // stride, side // stride, filters)
    names = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if depthwise else ("CONV_2D", "Conv2D")
    return m.file(*names, inputs, output, strideH=stride, strideW=stride, depthMultiplier=1)


def _transposed(side: int, channels: int, filters: int, kernel: int) -> bytes:
    m, shape = _Layer(), (1, 2 * side, 2 * side, filters)
    inputs = [m.constant("int32", 4, values=shape), m.constant("int8", filters, kernel, kernel, channels)]
    inputs += [m.input("int16", 1, side, side, channels), m.constant("int64", filters)]
    return m.file("TRANSPOSE_CONV", "TransposeConv", inputs, m.tensor("int16", *shape), strideH=2, strideW=2)


def _dense(rows: int, depth: int, columns: int) -> bytes:
    m = _Layer()
    inputs = [m.input("int16", rows, depth), m.constant("int8", columns, depth), m.constant("int64", columns)]
    return m.file("FULLY_CONNECTED", "FullyConnected", inputs, m.tensor("int16", rows, columns))


def _matmul(dtype: str, batch: int, side: int) -> bytes:
    m = _Layer()
    inputs = [m.input(dtype, batch, side, side) for _ in range(2)]
    return m.file("BATCH_MATMUL", "BatchMatMul", inputs, m.tensor(dtype, batch, side, side), adjY=True)


def _lstm(steps: int, depth: int, units: int) -> bytes:
    m = _Layer()
    inputs = [
        m.input("int8", 1, steps, depth),
        *(m.constant("int8", units, k) for k in [depth] * 4 + [units] * 4),
    ]
    inputs += [-1] * 3 + [m.constant("int32", units) for _ in range(4)] + [-1] * 2
    inputs += [
        m.tensor("int8", 1, units, isVariable=True),
        m.tensor("int16", 1, units, scale=2**-12, isVariable=True),
    ]
    names = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    output, tanh = m.tensor("int8", 1, steps, units), schema.ActivationFunctionType.TANH
    return m.file(*names, inputs + [-1] * 4, output, fusedActivationFunction=tanh)


def _svdf(depth: int, filters: int, memory: int) -> bytes:
    m = _Layer()
    inputs = [
        m.input("int8", 1, depth),
        m.constant("int8", filters, depth),
        m.constant("int16", filters, memory),
    ]
    inputs += [
        m.constant("int32", filters, scale=2**-30),
        m.tensor("int16", 1, filters * memory, isVariable=True),
    ]
    relu = schema.ActivationFunctionType.RELU
    return m.file("SVDF", "SVDF", inputs, m.tensor("int8", 1, filters), rank=1, fusedActivationFunction=relu)


def _layers() -> Iterator[tuple[str, bytes]]:
    for side, channels, filters, kernel, stride in (
        (64, 3, 8, 3, 2),
        (32, 16, 16, 3, 1),
        (14, 128, 128, 3, 1),
        (48, 8, 16, 1, 1),
        (14, 256, 256, 1, 1),
    ):
        name = f"conv {kernel}x{kernel} by {stride}, {side}x{side}x{channels} to {filters}"
        yield name, _conv(side, channels, filters, kernel, stride, False)
    for side, channels, stride in (48, 8, 1), (28, 64, 2), (7, 512, 1):
        yield (
            f"depthwise by {stride}, {side}x{side}x{channels}",
            _conv(side, channels, channels, 3, stride, True),
        )
    yield "transposed 4x4, 16x16x64 to 32", _transposed(16, 64, 32, 4)
    for sizes in (1, 64, 64), (1, 1024, 1000), (64, 256, 256):
        yield "dense {}x{} to {}".format(*sizes), _dense(*sizes)
    for dtype in "int8", "int16":
        yield f"matmul {dtype}, 4x64x64", _matmul(dtype, 4, 64)
    for sizes in (28, 28, 20), (1, 128, 128), (50, 64, 256):
        yield "lstm {}x{} to {}".format(*sizes), _lstm(*sizes)
    for sizes in (96, 64, 8), (32, 256, 32):
        yield "svdf {} to {}x{}".format(*sizes), _svdf(*sizes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh tflite-layers", description=__doc__)
    parser.add_argument("--filter", default="", help="only the layers with this text in their names")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    lanewise.set_threads(1)
    print(
        f"Microseconds a run, from Python: {lanewise.tier()}\n\n| Layer | Lanewise | LiteRT |\n|---|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "layer.tflite")
        for name, model in _layers():
            if options.filter in name:
                path.write_bytes(model)
                print(f"| {name} | {' | '.join(cells_of(path, 1, options.rounds))} |")


if __name__ == "__main__":
    main()
