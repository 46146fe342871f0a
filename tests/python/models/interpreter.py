"""Runs a QOperator graph: quantization, convolutions and the classifier in Lanewise, the rest in numpy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

import lanewise
from lanewise import Quant

LANEWISE_OPS = ("QuantizeLinear", "QLinearConv", "QGemm", "DequantizeLinear")


def channels_last(x):
    return x.transpose(0, 2, 3, 1)


def channels_first(x):
    return x.transpose(0, 3, 1, 2)


def saturated(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def fma(a, b, c):
    """Rounds once: an 8-bit integer times a float, plus a float of similar size, fits a double."""
    return (np.float64(a) * np.float64(b) + np.float64(c)).astype(np.float32)


class Interpreter:
    """Each operator is a method that takes the node's name, inputs and attributes."""

    def __init__(self, model):
        self.graph = model.graph
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.packed = {}

    def run(self, feeds):
        """Every tensor of the graph, by name."""
        values = self.constants | feeds
        for node in self.graph.node:
            attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
            inputs = [values[name] for name in node.input]
            values[node.output[0]] = getattr(self, node.op_type)(node.output[0], *inputs, **attributes)
        return values

    def QuantizeLinear(self, name, x, scale, zero_point):
        """A feed may be a function that makes the quantized input itself."""
        if callable(x):
            return x(Quant(scale, zero_point))
        return lanewise.quantize(x, Quant(scale, zero_point), zero_point.dtype)

    def DequantizeLinear(self, name, x, scale, zero_point):
        return lanewise.dequantize(x, Quant(scale, zero_point))

    def QLinearConv(self, name, x, sx, zx, w, sw, zw, sy, zy, bias, *, strides, pads):
        x = channels_last(x)
        window = {"stride": strides, "padding": [(pads[0], pads[2]), (pads[1], pads[3])]}
        if name not in self.packed:
            quant = Quant(sw, zw, axis=0)
            self.packed[name] = lanewise.pack_conv_weights(channels_last(w), x.shape, quant=quant, **window)
        quants = {"input_quant": Quant(sx, zx), "output_quant": Quant(sy, zy)}
        return channels_first(lanewise.conv(x, self.packed[name], bias, **window, **quants))

    def QGemm(self, name, x, sx, zx, w, sw, zw, bias, sy, zy, *, transB):
        if name not in self.packed:
            self.packed[name] = lanewise.pack_gemm_weights(
                w.T if transB else w, x.shape, quant=Quant(sw, zw, axis=1)
            )
        return lanewise.gemm(
            x, self.packed[name], bias, input_quant=Quant(sx, zx), output_quant=Quant(sy, zy)
        )

    def QLinearAdd(self, name, a, sa, za, b, sb, zb, sy, zy):
        """In the order of operations that ONNX Runtime has on x86."""
        ra, rb = sa / sy, sb / sy
        offset = np.float32(zy) - fma(ra, za, rb * np.float32(zb))
        return saturated(np.rint(fma(a, ra, fma(b, rb, offset))))

    def QLinearGlobalAveragePool(self, name, x, sx, zx, sy, zy, *, channels_last):
        sums = (x.astype(np.int32) - zx).sum(axis=(2, 3), keepdims=True).astype(np.float32)
        return saturated(np.rint(sums * (sx / (sy * np.float32(x[0, 0].size)))) + zy)

    def MaxPool(self, name, x, *, kernel_shape, strides, pads):
        padded = np.pad(x, [(0, 0), (0, 0), (pads[0], pads[2]), (pads[1], pads[3])], constant_values=x.min())
        windows = sliding_window_view(padded, kernel_shape, axis=(2, 3))
        return windows[:, :, :: strides[0], :: strides[1]].max(axis=(4, 5))

    def Flatten(self, name, x):
        return x.reshape(len(x), -1)
