"""timm's ResNets as ONNX graphs, built from their weights alone, and quantized by ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime.quantization as quantization
import skimage
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file

import lanewise

SIDE = 224
PHOTOGRAPHS = (
    "chelsea.png",
    "coffee.png",
    "astronaut.png",
    "rocket.jpg",
    "motorcycle_left.png",
    "camera.png",
    "hubble_deep_field.jpg",
)


def photograph(name, quant=None):
    """One of scikit-image's through PREPROC, with timm's crop and normalization, in NCHW."""
    pixels = np.asarray(Image.open(Path(skimage.data_dir) / name).convert("RGB"))
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    steps = {"resize": int(SIDE / 0.95), "fit": "center_crop", "scale": 1 / (255 * std), "bias": -mean / std}
    return lanewise.preprocess(pixels[None], SIDE, **steps, output_quant=quant)[0].transpose(0, 3, 1, 2)


class GraphBuilder:
    def __init__(self, weights):
        self.weights = weights
        self.nodes = []
        self.constants = []

    def add(self, op_type, name, inputs, constants=(), **attributes):
        """A node whose output has the node's name."""
        names = [f"{name}.{i}" for i in range(len(constants))]
        self.constants += map(numpy_helper.from_array, constants, names)
        self.nodes.append(helper.make_node(op_type, [*inputs, *names], [name], name, **attributes))
        return name

    def conv(self, x, name, norm, stride, relu):
        """With the batch normalization folded in."""
        gain, shift, mean, variance = (
            self.weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        filters = self.weights[f"{name}.weight"] * gain[:, None, None, None]
        # A few channels died in training. Their tiny scales would overflow the int32 bias, and ONNX Runtime
        # 1.24's repair for that crashes on per-channel weights.
        filters[np.abs(filters).max(axis=(1, 2, 3)) < 1e-4] = 0
        pads = [filters.shape[-1] // 2] * 4
        x = self.add("Conv", name, [x], [filters, shift - mean * gain], strides=[stride] * 2, pads=pads)
        return self.add("Relu", f"{name}.relu", [x]) if relu else x

    def block(self, x, name, stride):
        """Two convolutions, or a bottleneck of three. The first 3x3 one takes the stride."""
        count = 3 if f"{name}.conv3.weight" in self.weights else 2
        y = x
        for i in range(1, count + 1):
            y = self.conv(
                y, f"{name}.conv{i}", f"{name}.bn{i}", stride if i == count - 1 else 1, relu=i < count
            )
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, relu=False)
        return self.add("Relu", f"{name}.relu", [self.add("Add", f"{name}.add", [y, x])])


def float_model(repository):
    """For timm/resnet18.a1_in1k, timm/resnet50.a1_in1k and their kin. It maps "image" to "scores"."""
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    graph = GraphBuilder(weights)
    x = graph.conv("image", "conv1", "bn1", stride=2, relu=True)
    x = graph.add("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        index = 0
        while f"layer{stage}.{index}.conv1.weight" in weights:
            x = graph.block(x, f"layer{stage}.{index}", stride=2 if stage > 1 and index == 0 else 1)
            index += 1
    x = graph.add("Flatten", "flatten", [graph.add("GlobalAveragePool", "average", [x])])
    graph.add("Gemm", "scores", [x], [weights["fc.weight"], weights["fc.bias"]], transB=1)
    inputs = [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, SIDE, SIDE])]
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", len(weights["fc.bias"])])]
    body = helper.make_graph(graph.nodes, repository, inputs, outputs, graph.constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class Photographs(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"image": photograph(name)} for name in PHOTOGRAPHS)

    def get_next(self):
        return next(self.feeds, None)


def quantized_model(repository, folder, form=quantization.QuantFormat.QOperator):
    """Static, with uint8 activations and full-range int8 weights per channel."""
    source, target = folder / "float.onnx", folder / "int8.onnx"
    onnx.save(float_model(repository), source)
    quantization.quantize_static(
        source,
        target,
        Photographs(),
        quant_format=form,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    return onnx.load(target)
