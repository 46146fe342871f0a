"""The fixed-point commands between layers against TFLite Micro itself, bit for bit."""

import flatbuffers
import numpy as np
import pytest
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

import lanewise
from lanewise import Quant


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name)
        setattr(made, name, value)
    return made


def tflite_micro(operator, options_kind, options, inputs, quants, output_shape):
    shapes = [*(x.shape for x in inputs), output_shape]
    tensors = [
        table(
            "Tensor",
            shape=list(shape),
            type=schema.TensorType.INT8,
            quantization=table("QuantizationParameters", scale=[quant.scale], zeroPoint=[quant.zero_point]),
        )
        for shape, quant in zip(shapes, quants, strict=True)
    ]
    ends = {"inputs": list(range(len(inputs))), "outputs": [len(inputs)]}
    kind, code = getattr(schema.BuiltinOptions, options_kind), getattr(schema.BuiltinOperator, operator)
    node = table("Operator", builtinOptionsType=kind, builtinOptions=table(options_kind, **options), **ends)
    model = table(
        "Model",
        version=3,
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[table("SubGraph", tensors=tensors, operators=[node], **ends)],
        buffers=[table("Buffer")],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = runtime.Interpreter.from_bytes(bytes(builder.Output()), arena_size=1 << 20)
    for index, x in enumerate(inputs):
        interpreter.set_input(x, index)
    interpreter.invoke()
    return interpreter.get_output(0)


def random_bytes(rng, shape):
    return rng.integers(-128, 128, shape, np.int8)


def random_quant(rng, least=-7, most=-3):
    exponent = rng.uniform(least, most)
    return Quant(
        float(np.float32(2 ** (round(exponent) if rng.random() < 0.3 else exponent))),
        int(rng.integers(-128, 128)),
    )


@pytest.mark.parametrize(("operator", "function"), [("ADD", lanewise.add), ("MUL", lanewise.multiply)])
@pytest.mark.parametrize(
    "shapes", [((1, 256, 256), (1, 256, 256)), ((2, 5, 7, 33), (33,)), ((1, 9, 1), (3, 9, 50))]
)
def test_binary(operator, function, shapes):
    rng = np.random.default_rng(1)
    for trial in range(30):
        a, b = (random_bytes(rng, shape) for shape in shapes)
        quants = [random_quant(rng), random_quant(rng), random_quant(rng, -11, -2)]
        relu = trial % 3 == 0
        named = dict(zip(("a_quant", "b_quant", "output_quant"), quants, strict=True))
        found = function(a, b, **named, fixed_point=True, clamp=(quants[2].zero_point, 127) if relu else None)
        options = f"{operator.capitalize()}Options", {"fusedActivationFunction": int(relu)}
        np.testing.assert_array_equal(found, tflite_micro(operator, *options, [a, b], quants, found.shape))


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(
    ("shape", "window", "stride", "padding"),
    [
        ((1, 25, 5, 64), (25, 5), (25, 5), 0),
        ((1, 8, 8, 64), (8, 8), (8, 8), 0),
        ((2, 12, 10, 19), (2, 2), (2, 2), 0),
        ((1, 9, 10, 40), (3, 3), (2, 2), [(1, 1), (0, 1)]),
        ((1, 7, 7, 3), (4, 5), (1, 1), [(1, 2), (2, 2)]),
    ],
)
def test_pool(operator, shape, window, stride, padding):
    rng = np.random.default_rng(2)
    options = dict(zip(("filterHeight", "filterWidth", "strideH", "strideW"), window + stride, strict=True))
    options["padding"] = schema.Padding.SAME if padding else schema.Padding.VALID
    for _ in range(10):
        x, quant = random_bytes(rng, shape), random_quant(rng)
        if operator == "MAX_POOL_2D":
            found = lanewise.max_pool(x, window, stride=stride, padding=padding)
        else:
            found = lanewise.average_pool(
                x, window, stride=stride, padding=padding, input_quant=quant, fixed_point=True
            )
        wanted = tflite_micro(operator, "Pool2DOptions", options, [x], [quant] * 2, found.shape)
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("shape", [(1, 2), (1, 12), (3000, 3), (500, 10), (100, 77), (40, 500), (9, 2000)])
def test_softmax(shape):
    rng = np.random.default_rng(3)
    for trial in range(40):
        # TFLite Micro cannot take a sum of 512, which a long row would reach with small steps.
        x, quant = (
            random_bytes(rng, shape),
            random_quant(rng, -10 if shape[1] < 512 else -4, 5 if trial % 4 == 0 else -1),
        )
        beta = float(np.float32(rng.uniform(0.5, 2))) if trial % 2 else 1.0
        quants = [quant, Quant(1 / 256, -128)]
        wanted = tflite_micro("SOFTMAX", "SoftmaxOptions", {"beta": beta}, [x], quants, shape)
        np.testing.assert_array_equal(lanewise.softmax(x, beta=beta, input_quant=quant), wanted)
