"""Runs a QOperator graph in Lanewise. Only Flatten, which moves no data, is left to numpy."""

from onnx import helper, numpy_helper

import lanewise
from lanewise import Quant

LANEWISE_OPS = (
    "QuantizeLinear",
    "QLinearConv",
    "MaxPool",
    "QLinearAdd",
    "QLinearGlobalAveragePool",
    "QGemm",
    "DequantizeLinear",
)


def channels_last(x):
    return x.transpose(0, 2, 3, 1)


def channels_first(x):
    return x.transpose(0, 3, 1, 2)


def window_of(strides, pads):
    return {"stride": strides, "padding": [(pads[0], pads[2]), (pads[1], pads[3])]}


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
        window = window_of(strides, pads)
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
        return lanewise.add(a, b, a_quant=Quant(sa, za), b_quant=Quant(sb, zb), output_quant=Quant(sy, zy))

    def QLinearGlobalAveragePool(self, name, x, sx, zx, sy, zy, **layout):
        assert layout == {"channels_last": 0}
        quants = {"input_quant": Quant(sx, zx), "output_quant": Quant(sy, zy)}
        return channels_first(lanewise.average_pool(channels_last(x), **quants))

    def MaxPool(self, name, x, *, kernel_shape, strides, pads):
        return channels_first(lanewise.max_pool(channels_last(x), kernel_shape, **window_of(strides, pads)))

    def Flatten(self, name, x):
        return x.reshape(len(x), -1)
