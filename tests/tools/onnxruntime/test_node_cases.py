"""ONNX's own node tests for each operator that the provider takes, as they are and in QDQ form."""

import importlib
import warnings

import numpy as np
import onnxruntime
import pytest
from graphs import Graph, lanewise_session, like, operators_left, options, unfused
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as onnx_cases
from onnx.reference import ReferenceEvaluator

from lanewise.onnxruntime import session, taken_nodes

OPSET = 23
QUANTIZED = [
    "QLinearConv",
    "ConvInteger",
    "QLinearMatMul",
    "MatMulInteger",
    "DynamicQuantizeLinear",
    "QuantizeLinear",
    "DequantizeLinear",
    "MaxPool",
]
MOVES = ["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "DepthToSpace", "Pad", "Resize"]
IN_QDQ_FORM = [
    "Conv",
    "ConvTranspose",
    "MatMul",
    "Gemm",
    "Add",
    "Mul",
    "Concat",
    "MaxPool",
    "AveragePool",
    "GlobalAveragePool",
    "Sigmoid",
    "Tanh",
    "Gelu",
    "HardSwish",
    "LeakyRelu",
    "Relu",
    "Clip",
    "Sub",
    "Div",
    "HardSigmoid",
    "PRelu",
    "Elu",
    "Softplus",
    "Neg",
    "Abs",
    "BatchNormalization",
    "Softmax",
    "ReduceMean",
    *MOVES,
]

LIGHT = [
    *(
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Neg",
        "Abs",
        "Min",
        "Max",
        "Sum",
        "Clip",
        "Where",
        "Equal",
        "Less",
        "Greater",
    ),
    *(
        "LessOrEqual",
        "GreaterOrEqual",
        "Sqrt",
        "Reciprocal",
        "Pow",
        "Relu",
        "LeakyRelu",
        "PRelu",
        "HardSigmoid",
    ),
    *(
        "HardSwish",
        "Elu",
        "Softplus",
        "IsNaN",
        "Mod",
        "Not",
        "And",
        "Or",
        "Xor",
        "Split",
        "Concat",
        "Expand",
        "Identity",
    ),
    *("Gather", "Trilu", "Shape", "Size", "ConstantOfShape", "Range", *MOVES[:-1]),
    *("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2", "ReduceSumSquare"),
]

AMPLIFYING = ["Mul", "Div", "PRelu", "BatchNormalization"]
MODULES = {
    "BatchNormalization": "batch_normalization",
    "LessOrEqual": "less_or_equal",
    "GreaterOrEqual": "greater_or_equal",
    "Not": "not_",
    "And": "and_",
    "Or": "or_",
    "Range": "rangeop",
}

# Importing a module adds its cases to a list. ONNX's own way imports all of them, which is slow.
with warnings.catch_warnings(action="ignore"):
    for op in QUANTIZED + IN_QDQ_FORM + LIGHT:
        importlib.import_module(f"{onnx_cases.__name__}.{MODULES.get(op, op.lower())}")


def arrays(values):
    return [numpy_helper.to_array(v) if isinstance(v, TensorProto) else np.asarray(v) for v in values]


def cases(ops, suits):
    """Those of one node. Products of more than matrices came to Gemm in an opset that ONNX Runtime lacks."""
    found = []
    for case in onnx_cases._NodeTestCases:
        node, *others = case.model.graph.node
        inputs, outputs = map(arrays, case.data_sets[0])
        too_new = node.op_type == "Gemm" and {inputs[0].ndim, inputs[1].ndim} != {2}
        if (
            node.op_type in ops
            and not others
            and not too_new
            and "expanded" not in case.name
            and suits(inputs, outputs)
        ):
            found.append(pytest.param(node, inputs, outputs, id=case.name))
    assert {case.values[0].op_type for case in found} == set(ops)
    return found


def copy_node(g, node, names):
    given = iter(names)
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    return g.node(node.op_type, [name and next(given) for name in node.input], len(node.output), **attributes)


def has_bytes(inputs, outputs):
    return any(array.dtype in (np.uint8, np.int8) for array in (inputs[0], outputs[0]))


@pytest.mark.parametrize("constants", [False, True])
@pytest.mark.parametrize(("node", "inputs", "outputs"), cases(QUANTIZED, has_bytes))
def test_as_they_are(node, inputs, outputs, constants):
    g = Graph(opset=OPSET)
    names = copy_node(g, node, [g.feed(inputs[0]), *map(g.constant if constants else g.feed, inputs[1:])])
    made = lanewise_session(g.model(*np.atleast_1d(names).tolist()))
    assert taken_nodes(made) or any(attribute.name == "block_size" for attribute in node.attribute)
    for found, wanted in zip(made.run(None, g.feeds), outputs, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def spanning(array, dtype):
    reach = max(np.abs(array).max(initial=0), 1e-3)
    return like(reach / 127, 128 if dtype == np.uint8 else 0, dtype=dtype)


def is_float(inputs, outputs):
    return len(outputs) == 1 and inputs[0].dtype == np.float32


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("node", "inputs", "outputs"), cases(IN_QDQ_FORM, is_float))
def test_in_qdq_form(node, inputs, outputs, dtype, request):
    """Rounding the inputs moves a product's result, so the reference computes it from the rounded ones.
    Other results stay within two steps of those that ONNX lists."""
    g, op = Graph(0, "qdq", opset=OPSET), node.op_type
    is_layer = op in ("Conv", "ConvTranspose", "MatMul", "Gemm")
    names, values = [], []
    for i, array in enumerate(inputs):
        if op in ("Clip", "PRelu", "BatchNormalization", "ReduceMean", *MOVES) and i:
            names.append(g.constant(array))
            continue
        q = spanning(array, np.int8 if is_layer and i else dtype)
        if is_layer and i == 2:
            q = like(values[0].scale * values[1].scale, dtype=np.int32)
        stored = np.rint(array / q.scale) + q.zero
        values.append(
            g.given(stored, q.scale, q.zero, dtype=q.dtype, declared="constant" if is_layer and i else None)
        )
        names.append(g.dequantize(values[-1]))
    real = copy_node(g, node, names)
    y = (
        values[0]
        if op == "MaxPool"
        else spanning(
            np.concatenate([np.ravel(a) for a in outputs + inputs[: len(values)] * (not is_layer)]), dtype
        )
    )
    wanted = outputs[0]
    if is_layer or op in AMPLIFYING:
        (wanted,) = ReferenceEvaluator(g.model(real)).run(None, g.feeds)
    if "count_include_pad_is_1_ceil_mode_is_True" in request.node.name:
        # Where `pads` is absent, and only there, ONNX's values count positions past the padding.
        (wanted,) = unfused(g.model(real)).run(None, g.feeds)
    found = g.run(g.quantize(real, y))
    assert found.shape == outputs[0].shape
    steps = np.clip(wanted / y.scale + y.zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert np.abs(found - steps).max(initial=0) <= (0.51 if is_layer or op in AMPLIFYING else 1.51)


def has_plain_types(inputs, outputs):
    return all(array.dtype in (np.float32, np.int32, np.int64, np.bool_) for array in inputs + outputs)


def is_left(node, first):
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if node.op_type == "Pad":
        return attributes.get("mode", b"constant") != b"constant"
    return attributes.get("fmod") or (node.op_type, first.dtype.kind) in (
        ("Pow", "i"),
        ("Range", "f"),
        ("Mod", "f"),
        ("ReduceMax", "b"),
        ("ReduceMin", "b"),
    )


def light_cases():
    """An optional or a sequence is given as a list, which would pass for a tensor."""
    found = cases(LIGHT, has_plain_types)
    others = ("test_identity_opt", "test_identity_sequence")
    return [
        case for case in found if case.id not in others and not is_left(case.values[0], case.values[1][0])
    ]


@pytest.mark.parametrize("constants", [False, True])
@pytest.mark.parametrize(("node", "inputs", "outputs"), light_cases())
def test_between_layers(node, inputs, outputs, constants, request):
    """The first input passes through nodes that are taken, since integers before those are not."""
    g = Graph(opset=13 if "opset13" in request.node.name else OPSET)
    first, never = g.feed(inputs[0]), g.node("IsNaN", [g.node("Neg", [g.feed(np.array(0, np.float32))])])
    first = (
        g.node("Or", [never, first])
        if inputs[0].dtype == np.bool_
        else g.node("Where", [never, first, first])
    )
    names = copy_node(g, node, [first, *map(g.constant if constants else g.feed, inputs[1:])])
    settings = options()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    made = session(g.model(*np.atleast_1d(names).tolist()).SerializeToString(), settings, reproducible=True)
    assert not operators_left(made)
    for found, wanted in zip(made.run(None, g.feeds), outputs, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)
