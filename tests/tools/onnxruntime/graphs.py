"""Small random quantized models in either of ONNX's forms, and their comparison with ONNX Runtime alone."""

import re
from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import lanewise.onnxruntime
from unsigned import with_unsigned_weights

FORMS = ["qoperator", "qdq"]
MICROSOFT = "com.microsoft"
STANDARD = {"QLinearConv", "QLinearMatMul"}


@dataclass
class Value:
    """Quantized. Its scale and zero point are arrays if it has an axis."""

    name: str
    dtype: type
    scale: np.ndarray
    zero: np.ndarray
    axis: int | None = None


def like(scale=1, zero=0, axis=None, dtype=np.uint8):
    return Value("", dtype, np.float32(scale), np.asarray(zero, dtype), axis)


class Graph:
    def __init__(self, seed=0, form="qoperator", dtype=np.uint8, opset=21):
        self.rng = np.random.default_rng(seed)
        self.qdq = form == "qdq"
        self.dtype, self.opset = dtype, opset
        self.nodes, self.constants, self.inputs, self.feeds = [], [], [], {}
        self.count = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def integers(self, shape, dtype):
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), self.name("c")))
        return self.constants[-1].name

    def feed(self, array, declared=None):
        """`declared` is the shape in the model; "unknown" leaves out even the rank."""
        name = self.name("x")
        shape = array.shape if declared is None else None if declared == "unknown" else declared
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        self.feeds[name] = np.asarray(array)
        return name

    def node(self, op, inputs, outputs=1, **attributes):
        names = [self.name(op) for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, names[0], **attributes))
        return names[0] if outputs == 1 else names

    def quantization(self, name="", scale=0.05):
        middle = 128 if self.dtype == np.uint8 else 0
        zero = self.dtype(middle + self.rng.integers(-40, 40))
        return Value(name, self.dtype, np.float32(scale * self.rng.uniform(0.7, 1.4)), zero)

    def given(self, values, scale=1, zero=None, axis=None, dtype=np.uint8, declared="unknown"):
        """An input with these values, or a constant if `declared` is "constant"."""
        array = np.asarray(values, dtype)
        name = self.constant(array) if declared == "constant" else self.feed(array, declared)
        return Value(
            name,
            dtype,
            np.float32(scale),
            np.asarray(np.zeros(np.shape(scale)) if zero is None else zero, dtype),
            axis,
        )

    def fixed(self, values, scale=1, zero=None, axis=None, dtype=np.int8):
        return self.given(values, scale, zero, axis, dtype, "constant")

    def input(self, shape, declared=None):
        return self.quantization(self.feed(self.integers(shape, self.dtype), declared))

    def weights(self, shape, axis=None, seven_bits=False):
        """Int8. Seven bits keep ONNX Runtime from saturating where `exact` cannot."""
        values = self.integers(shape, np.int8) // (2 if seven_bits or self.dtype == np.int8 else 1)
        channels = () if axis is None else shape[axis]
        scale = np.float32(self.rng.uniform(0.005, 0.01, channels))
        return Value(self.constant(values), np.int8, scale, np.zeros(channels, np.int8), axis)

    def pair(self, value):
        return [self.constant(value.scale), self.constant(value.zero)]

    def triple(self, value):
        return [value.name, *self.pair(value)]

    def dequantize(self, value):
        axis = {} if value.axis is None else {"axis": value.axis}
        return self.node("DequantizeLinear", self.triple(value), **axis)

    def quantize(self, name, y):
        axis = {} if y.axis is None else {"axis": y.axis}
        return replace(y, name=self.node("QuantizeLinear", [name, *self.pair(y)], **axis))

    def bias(self, x, w, channels):
        values = self.constant(self.rng.integers(-3000, 3000, channels).astype(np.int32))
        axis = None if w.axis is None else 0
        return Value(values, np.int32, x.scale * w.scale, np.zeros(np.shape(w.scale), np.int32), axis)

    def apply(self, op, operands, bias=None, scale=0.05, y=None, **attributes):
        """One quantized operator, in this graph's form. `y` gives its result's quantization."""
        y = y or (operands[0] if op == "MaxPool" else self.quantization(scale=scale))
        if self.qdq:
            inputs = [self.dequantize(value) for value in [*operands, bias] if value]
            return self.quantize(self.node(op, inputs, **attributes), y)
        inputs = [name for value in operands for name in self.triple(value)]
        if op == "MaxPool":
            return replace(y, name=self.node(op, inputs[:1], **attributes))
        if op == "Concat":
            inputs = self.pair(y) + inputs
        elif op == "Gemm":
            inputs += [bias.name if bias else "", *self.pair(y)]
        else:
            inputs += self.pair(y) + ([bias.name] if bias else [])
        op = "QGemm" if op == "Gemm" else f"QLinear{op}"
        return replace(
            y, name=self.node(op, inputs, domain="" if op in STANDARD else MICROSOFT, **attributes)
        )

    def move(self, op, x, *lists, y=None, **attributes):
        """An operator that works on stored values in the QOperator form. Its other inputs are constants."""
        others = ["" if entries is None else self.constant(entries) for entries in lists]
        if self.qdq:
            return self.quantize(self.node(op, [self.dequantize(x), *others], **attributes), y or x)
        return replace(x, name=self.node(op, [x.name, *others], **attributes))

    def split(self, x, sizes, axis):
        inputs = [self.dequantize(x) if self.qdq else x.name, self.constant(sizes)]
        names = self.node("Split", inputs, len(sizes), axis=axis)
        return [self.quantize(name, x) if self.qdq else replace(x, name=name) for name in names]

    def layer(self, op, x, w, terms, bias=None, **attributes):
        """With a scale that spreads the results over their range."""
        return self.apply(op, [x, w], bias, float(x.scale) * 0.8 * terms**0.5, **attributes)

    def conv(self, x, channels, outputs, kernel=(3, 3), group=1, **attributes):
        w = self.weights((outputs, channels // group, *kernel), self.pick(None, 0))
        bias = self.pick(None, self.bias(x, w, outputs))
        terms = channels // group * np.prod(kernel)
        return self.layer("Conv", x, w, terms, bias, group=group, **attributes)

    def model(self, *outputs):
        used = {name for node in self.nodes for name in node.input}
        results = [helper.make_empty_tensor_value_info(getattr(value, "name", value)) for value in outputs]
        constants = [constant for constant in self.constants if constant.name in used]
        body = helper.make_graph(self.nodes, "test", self.inputs, results, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(body, opset_imports=opsets, ir_version=10)

    def run(self, output):
        return lanewise_session(self.model(output)).run(None, self.feeds)[0]

    def check(self, *outputs, left=(), steps=0):
        """Lanewise takes all operators but `left`, and is within `steps` of ONNX Runtime's exact kernels."""
        model = self.model(*outputs)
        session = lanewise_session(model, threads=self.pick(1, 2))
        assert operators_left(session) == set(left)
        wanted = (exact(model) if self.dtype == np.uint8 else alone(model)).run(None, self.feeds)
        found = session.run(None, self.feeds)
        for ours, theirs in zip(found, wanted, strict=True):
            if steps:
                assert np.abs(ours.astype(int) - theirs).max() <= steps
                assert np.mean(ours != theirs) < 0.01
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)
        return found


def options(threads=1, log=3):
    result = onnxruntime.SessionOptions()
    result.intra_op_num_threads = threads
    result.log_severity_level = log
    return result


def alone(model):
    settings = options()
    # Otherwise it rewrites int8 models in QDQ form, or runs them in floats.
    settings.add_session_config_entry("session.qdqisint8allowed", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)


def unfused(model):
    """It runs a QDQ model as written, in floats."""
    settings = options(log=4)
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)


def exact(model):
    return alone(with_unsigned_weights(model))


def lanewise_session(model, **settings):
    return lanewise.onnxruntime.session(model.SerializeToString(), options(**settings))


def plan_of(g, y, capfd):
    session = lanewise_session(g.model(y), log=1)
    session.run(None, g.feeds)
    session.run(None, g.feeds)
    return re.findall(r"Lanewise: ([^\x1b\n]*)", capfd.readouterr().err)


def operators_left(session):
    groups = session.get_provider_graph_assignment_info()
    others = [group for group in groups if group.ep_name != lanewise.onnxruntime.PROVIDER]
    return {node.op_type for group in others for node in group.get_nodes()}
