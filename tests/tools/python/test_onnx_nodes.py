"""The ONNX standard's node tests, for the operators that Lanewise has."""

import importlib
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

import lanewise
from lanewise import Quant

DTYPES = {"int8", "uint8", "int16", "uint16", "int32", "bfloat16", "float16", "float32", "float64"}


def quant(scale, zero_point=0, axis=None):
    scale, zero_point = np.asarray(scale, np.float32), np.asarray(zero_point)
    if scale.size == zero_point.size == 1:
        return Quant(scale.item(), zero_point.item())
    return Quant(
        scale.ravel() if scale.size > 1 else scale.item(),
        zero_point.ravel() if zero_point.size > 1 else zero_point.item(),
        axis,
    )


def in_blocks(array, scale, zero_point, attributes):
    """Blocked quantization is quantization per row, once each block is a row."""
    axis, size = attributes.get("axis", 1), attributes.get("block_size")
    if not size:
        return array, quant(scale, zero_point, axis)
    split = (*array.shape[:axis], -1, size, *array.shape[axis + 1 :])
    return np.moveaxis(array.reshape(split), axis + 1, -1), Quant(scale, zero_point)


def quantize_linear(out, attributes, x, scale, zero_point=0):
    (x, pairs), (target, _) = (in_blocks(array, scale, zero_point, attributes) for array in (x, out))
    lanewise.quantize(x, pairs, out=target)


def dequantize_linear(out, attributes, x, scale, zero_point=0):
    (x, pairs), (target, _) = (in_blocks(array, scale, zero_point, attributes) for array in (x, out))
    lanewise.dequantize(x, pairs, out=target)


def cast(out, _attributes, x):
    lanewise.convert(x, out=out)


def matmul_integer(out, _attributes, a, b, a_zero=0, b_zero=0):
    lanewise.gemm(a, b, input_quant=quant(1, a_zero, -2), weights_quant=quant(1, b_zero, -1), out=out)


def qlinear_matmul(out, _attributes, a, a_scale, a_zero, b, b_scale, b_zero, *output):
    quants = {"input_quant": quant(a_scale, a_zero, -2), "weights_quant": quant(b_scale, b_zero, -1)}
    lanewise.gemm(a, b, **quants, output_quant=quant(*output), out=out)


def conv(out, attributes, x, w, bias=None, **quants):
    pads = attributes.get("pads", [0] * 2 * (x.ndim - 2))
    x, w, out = (np.moveaxis(array, 1, -1) for array in (x, w, out))
    window = {
        "padding": list(zip(pads[: x.ndim - 2], pads[x.ndim - 2 :], strict=True)),
        "stride": attributes.get("strides", 1),
        "dilation": attributes.get("dilations", 1),
        "groups": attributes.get("group", 1),
    }
    lanewise.conv(x, w, bias, **window, **quants, out=out)


def conv_integer(out, attributes, x, w, x_zero=0, w_zero=0):
    conv(out, attributes, x, w, input_quant=quant(1, x_zero), weights_quant=quant(1, w_zero, 0))


def qlinear_conv(out, attributes, x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias=None):
    quants = {"input_quant": quant(x_scale, x_zero), "weights_quant": quant(w_scale, w_zero, 0)}
    conv(out, attributes, x, w, bias, **quants, output_quant=quant(y_scale, y_zero))


OPERATORS = {
    "QuantizeLinear": quantize_linear,
    "DequantizeLinear": dequantize_linear,
    "Cast": cast,
    "MatMulInteger": matmul_integer,
    "QLinearMatMul": qlinear_matmul,
    "ConvInteger": conv_integer,
    "QLinearConv": qlinear_conv,
}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def load_cases():
    """Importing an operator's module makes its cases; collect_testcases would make those of all operators.
    Left out are the types that Lanewise does not have: strings, 8-bit floats and all that is narrower."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for operator in OPERATORS:
            importlib.import_module(f"{node_cases.__name__}.{operator.lower()}")
    for case in node_cases._NodeTestCases:
        ((inputs, outputs),) = case.data_sets
        arrays = [as_array(value) for value in (*inputs, *outputs)]
        if all(array.dtype.name in DTYPES for array in arrays):
            yield pytest.param(case.model.graph.node[0], arrays[:-1], arrays[-1], id=case.name)


CASES = list(load_cases())


def test_every_operator_has_cases():
    assert {case.values[0].op_type for case in CASES} == set(OPERATORS)


@pytest.mark.parametrize(("node", "inputs", "wanted"), CASES)
def test_node(node, inputs, wanted):
    attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    found = np.full(wanted.shape, 85, wanted.dtype)
    OPERATORS[node.op_type](found, attributes, *inputs)
    np.testing.assert_array_equal(found.astype(np.float64), wanted.astype(np.float64))
