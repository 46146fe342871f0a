"""ONNX Runtime. The graph holds the channels-last operators that its optimizer would choose, and the
optimizer is off, so nothing can add a transpose. Inputs and outputs are bound ahead."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from ..layer import Array, Layer
from . import Runner, aligned, flip_sign


def bound_call(
    nodes: list[Any],
    constants: dict[str, Array],
    inputs: dict[str, Array],
    outputs: dict[str, Array],
    threads: int,
    opset: int = 21,
    optimize: bool = False,
    settings: dict[str, str] | None = None,
) -> Callable[[], object]:
    def declare(arrays: dict[str, Array]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]

    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "layers", declare(inputs), declare(outputs), initializers)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    for key, value in (settings or {}).items():
        options.add_session_config_entry(key, value)
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED  # The order of the list.
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    binding.buffers = (inputs, outputs)  # It holds only their addresses.
    return lambda: session.run_with_iobinding(binding)


def _node(layer: Layer, index: int, source: str) -> Any:
    operands = [source, "one", "zero", f"weights{index}", f"scales{index}", f"zeros{index}"]
    bias, output = f"bias{index}", [f"output{index}"]
    if layer.is_gemm:
        return helper.make_node("QGemm", [*operands, bias, "one", "zero"], output, domain="com.microsoft")
    return helper.make_node(
        "QLinearConv",
        [*operands, "one", "zero", bias],
        output,
        domain="com.microsoft",
        channels_last=1,
        group=layer.groups,
        strides=[layer.stride] * 2,
        dilations=[layer.dilation] * 2,
        pads=layer.pad * 2,
    )


def _buffer(layer: Layer, image: Array, signed: bool) -> Array:
    shaped = image[:, 0] if layer.is_gemm else image[None]
    return aligned(flip_sign(shaped) if signed else shaped)


class OnnxRuntime:
    name = "ort"
    version = f"ONNX Runtime {onnxruntime.__version__}"

    def variants(self, layers: Sequence[Layer]) -> list[str]:
        """Each signedness; and a GEMM also as a 1x1 convolution, which has kernels of its own."""
        signs = ["u8s8", "u8u8", *(["s8s8"] if platform.machine() == "aarch64" else [])]
        return signs + [f"{sign}-conv" for sign in signs if any(layer.is_gemm for layer in layers)]

    def prepare(self, layers: Sequence[Layer], variant: str, threads: int) -> Runner:
        signed, unsigned_weights = variant[:2] == "s8", variant[2:4] == "u8"
        if variant.endswith("-conv"):
            layers = [replace(layer, is_gemm=False) for layer in layers]
        constants: dict[str, Array] = {
            "one": np.array(1, np.float32),
            "zero": np.array(-128, np.int8) if signed else np.array(0, np.uint8),
        }
        nodes, inputs, outputs = [], {}, {}
        for index, layer in enumerate(layers):
            zeros = np.zeros(len(layer.scales) if layer.is_gemm else (), np.int8)
            constants[f"zeros{index}"] = flip_sign(zeros[None])[0] if unsigned_weights else zeros
            weights = layer.weights[:, 0, 0].T if layer.is_gemm else layer.weights.transpose(0, 3, 1, 2)
            constants[f"weights{index}"] = flip_sign(weights) if unsigned_weights else weights
            constants[f"scales{index}"], constants[f"bias{index}"] = layer.scales, layer.bias
            source = f"input{index}" if layer.source is None else f"output{layer.source}"
            if layer.source is None:
                inputs[source] = _buffer(layer, layer.input, signed)
            outputs[f"output{index}"] = _buffer(layer, np.zeros(layer.output_shape, np.uint8), signed)
            nodes.append(_node(layer, index, source))
        return Runner(
            bound_call(nodes, constants, inputs, outputs, threads),
            lambda: [flip_sign(output) if signed else output for output in outputs.values()],
            nodes[0].op_type,
            layers,
        )

    def empty_call(self, layer_count: int) -> Callable[[], object]:
        nodes = [helper.make_node("Identity", [f"x{i}"], [f"x{i + 1}"]) for i in range(layer_count)]
        outputs = {f"x{i + 1}": np.zeros(1, np.uint8) for i in range(layer_count)}
        return bound_call(nodes, {}, {"x0": np.zeros(1, np.uint8)}, outputs, 1)
