"""XNNPACK, as LiteRT's default delegate. LiteRT is channels-last throughout, and the whole model must go to
the delegate. Per-channel scales need int8 activations there, so it gets the same values as int8."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from ..layer import Array, Layer
from . import Runner, UnsupportedError, flip_sign

_OPERATORS = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D")


def _operator_of(layer: Layer) -> int:
    return 0 if layer.is_gemm else 2 if layer.groups > 1 and layer.weights.shape[3] == 1 else 1


def _with_own_padding(layer: Layer) -> Layer:
    """LiteRT pads VALID or SAME. With a stride, SAME may pad less above and more below: the same work on a
    shifted window, which spares it a padding operator."""
    if layer.pad == (0, 0):
        return layer
    pads = []
    for size, output in zip(layer.input.shape[:2], layer.output_shape[:2], strict=True):
        if output != -(-size // layer.stride):
            raise UnsupportedError("its padding is neither VALID nor SAME")
        pads.append(max(0, (output - 1) * layer.stride + layer.dilation * (layer.kernel - 1) + 1 - size) // 2)
    return replace(layer, pad=(pads[0], pads[1]))


def _options(layer: Layer) -> tuple[int, Any]:
    if layer.is_gemm:
        return schema.BuiltinOptions.FullyConnectedOptions, schema.FullyConnectedOptionsT()
    if _operator_of(layer) == 2:
        kind, options = schema.BuiltinOptions.DepthwiseConv2DOptions, schema.DepthwiseConv2DOptionsT()
        options.depthMultiplier = layer.output_shape[2] // layer.groups
    else:
        kind, options = schema.BuiltinOptions.Conv2DOptions, schema.Conv2DOptionsT()
    options.padding = schema.Padding.VALID if layer.pad == (0, 0) else schema.Padding.SAME
    options.strideH = options.strideW = layer.stride
    options.dilationHFactor = options.dilationWFactor = layer.dilation
    return kind, options


class _Model:
    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.buffers = [schema.BufferT()]

    def _tensor(self, shape: Sequence[int], scales: Array, zero: int, axis: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(shape), schema.TensorType.INT8
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = scales
        tensor.quantization.zeroPoint = np.full(len(scales), zero, np.int64)
        tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def _activation(self, layer: Layer, shape: Sequence[int]) -> int:
        return self._tensor(shape[::2] if layer.is_gemm else (1, *shape), np.ones(1, np.float32), -128)

    def _constant(self, values: Array, scales: Array, axis: int = 0) -> int:
        index = self._tensor(values.shape, scales, 0, axis)
        if values.dtype == np.int32:
            self.graph.tensors[index].type = schema.TensorType.INT32
        self.graph.tensors[index].buffer = len(self.buffers)
        self.buffers.append(schema.BufferT())
        self.buffers[-1].data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        return index

    def add(self, layer: Layer) -> None:
        if layer.source is None:
            self.graph.inputs.append(self._activation(layer, layer.input.shape))
        source = self.graph.inputs[-1] if layer.source is None else self.graph.outputs[layer.source]
        operator = schema.OperatorT()
        operator.opcodeIndex = _operator_of(layer)
        operator.builtinOptionsType, operator.builtinOptions = _options(layer)
        layouts = (layer.weights[:, 0, 0], 0), (layer.weights, 0), (layer.weights.transpose(3, 1, 2, 0), 3)
        values, axis = layouts[operator.opcodeIndex]
        weights = self._constant(values, layer.scales, axis)
        operator.inputs = [source, weights, self._constant(layer.bias, layer.scales)]
        operator.outputs = [self._activation(layer, layer.output_shape)]
        self.graph.outputs += operator.outputs
        self.graph.operators.append(operator)

    def serialized(self) -> bytes:
        model = schema.ModelT()
        model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [self.graph], self.buffers, []
        for name in _OPERATORS:
            code = schema.OperatorCodeT()
            code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
            model.operatorCodes.append(code)
        builder = flatbuffers.Builder(1024)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class Xnnpack:
    name = "xnnpack"
    version = f"XNNPACK in LiteRT {version('ai-edge-litert')}"

    def variants(self, layers: Sequence[Layer]) -> list[str]:
        return ["s8s8"]

    def prepare(self, layers: Sequence[Layer], variant: str, threads: int) -> Runner:
        as_run = [_with_own_padding(layer) for layer in layers]
        model = _Model()
        for layer in layers:
            model.add(layer)
        interpreter = Interpreter(
            model_content=model.serialized(),
            num_threads=threads,
        )
        interpreter.allocate_tensors()
        delegates = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
        if len(delegates) != 1 or set(delegates[0]["outputs"]) != set(model.graph.outputs):
            raise UnsupportedError("LiteRT does not hand all of it to XNNPACK")
        images = [layer.input for layer in layers if layer.source is None]
        for index, image in zip(model.graph.inputs, images, strict=True):
            interpreter.set_tensor(index, flip_sign(image).reshape(model.graph.tensors[index].shape))
        return Runner(
            interpreter.invoke,
            lambda: [flip_sign(interpreter.get_tensor(index)) for index in model.graph.outputs],
            _OPERATORS[_operator_of(layers[0])],
            as_run,
        )

    def empty_call(self, layer_count: int) -> Callable[[], object]:
        """The delegate takes no empty model, so each layer is a single product."""
        one = np.ones((1, 1, 1, 1), np.int8)
        bias, scales = np.zeros(1, np.int32), np.ones(1, np.float32)
        first = Layer(True, np.zeros((1, 1, 1), np.uint8), one, bias, scales, (1, 1, 1))
        rest = [replace(first, source=index) for index in range(layer_count - 1)]
        return self.prepare([first, *rest], "s8s8", 1).run
