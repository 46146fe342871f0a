"""Unusual TFLite models, against values that are written out and against LiteRT's reference kernels."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.testing import assert_array_equal
from tflite_graph import Graph

import lanewise
from lanewise.tflite import import_model


def litert(model, *inputs):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    ends = [details["index"] for details in interpreter.get_input_details()]
    for index, values in zip(ends, inputs, strict=True):
        interpreter.resize_tensor_input(index, values.shape)
    interpreter.allocate_tensors()
    for index, values in zip(ends, inputs, strict=True):
        interpreter.set_tensor(index, values)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def run(model, *inputs, **options):
    """The outputs as lists, once they have been found equal to LiteRT's."""
    arrays = [each if isinstance(each, np.ndarray) else np.array(each, np.int8) for each in inputs]
    found = lanewise.Program(import_model(model, **options)).run(*arrays)
    for ours, theirs in zip(found, litert(model, *arrays), strict=True):
        assert_array_equal(ours, theirs, strict=True)
    return [each.tolist() for each in found]


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(-128, 128, shape, np.int8)


def symbols(model, **options):
    return lanewise.Program(import_model(model, **options)).symbols


def conv(g, x, weights, output, **options):
    bias = g.constant([0] * g.tensors[weights].shape[0], g.tensors[weights].quantization.scale, "INT32")
    return g.add("CONV_2D", [x, weights, bias], output, "Conv2D", **{"strideH": 1, "strideW": 1} | options)


def integer_operator(g, name, inputs, shape, kind=None, **options):
    return g.add(name, inputs, g.tensor(shape, dtype="INT32"), kind, **options)


def shape_of(g, x):
    return integer_operator(g, "SHAPE", [x], [len(g.tensors[x].shape)], "Shape", outType=2)


def size_of(g, x, axis):
    bounds = [g.integers([value]) for value in (axis, axis + 1, 1)]
    return integer_operator(
        g, "STRIDED_SLICE", [shape_of(g, x), *bounds], [], "StridedSlice", shrinkAxisMask=1
    )


def pack(g, *sizes):
    return integer_operator(g, "PACK", list(sizes), [len(sizes)], "Pack", valuesCount=len(sizes))


def test_an_open_axis_that_is_no_batch():
    g = Graph()
    x = g.open([-1, 1], 0.1)
    row = g.add("RESHAPE", [x, g.integers([1, -1])], g.tensor([1, 1], 0.1))
    model = g.file([x], [g.add("SOFTMAX", [row], g.tensor([1, 1], 1 / 256, -128), "Softmax", beta=1)])
    assert run(model, [[0], [0]]) == [[[0, 0]]]


@pytest.mark.parametrize("asked", [[-1], [2, -1], [-1, 3], [3, -1, 2], [-1, 6]])
@pytest.mark.parametrize("as_option", [False, True])
def test_a_reshape_follows_its_shape_for_any_batch(asked, as_option):
    g = Graph()
    x, y = g.open([-1, 3]), g.tensor([abs(size) for size in asked], 1)
    if as_option:
        g.add("RESHAPE", [x], y, "Reshape", newShape=asked)
    else:
        g.add("RESHAPE", [x, g.integers(asked)], y)
    for rows in 2, 6:
        run(g.file([x], [y]), noise(rows, 3))


def test_a_size_that_the_model_cannot_take_is_refused():
    for asked in [1, 4], [3, -1]:
        g = Graph()
        x = g.open([-1, 4])
        model = g.file([x], [g.add("RESHAPE", [x, g.integers(asked)], g.tensor([1, 4], 1))])
        run(model, noise(asked[0], 4))
        with pytest.raises(
            (lanewise.Error, ValueError), match=r"must be int8 of shape \(1, 4\)|do not suit operator 0"
        ):
            lanewise.Program(import_model(model)).run(noise(2, 4))
        with pytest.raises(lanewise.Error, match=r"the shape \[2, 4\] cannot become"):
            import_model(model, batch=2)


def test_a_squeeze_of_whatever_is_one_fixes_the_batch():
    g = Graph()
    x = g.open([-1, 1, 2])
    model = g.file([x], [g.add("SQUEEZE", [x], g.tensor([2], 1), "Squeeze")])
    assert symbols(model) == {}
    assert run(model, [[[1, 2]]]) == [[1, 2]]
    assert run(model, [[[1, 2]], [[3, 4]]], batch=2) == [[[1, 2], [3, 4]]]


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_may_hold_the_operator_code(unset):
    g = Graph()
    a, b = g.open([2]), g.open([2])
    y = g.add("MUL", [a, b], g.tensor([2], 1), "Mul")
    setattr(g.codes[0], unset, 0)
    assert run(g.file([a, b], [y]), [5, 6], [3, 4]) == [[15, 24]]


def test_options_of_another_operator_are_ignored():
    g = Graph()
    x = g.open([1])
    assert run(
        g.file([x], [g.add("ADD", [x, x], g.tensor([1], 1), "Mul", fusedActivationFunction=1)]), [-3]
    ) == [[-6]]


@pytest.mark.parametrize("source", ["constant", "input", "output"])
def test_a_reshape_keeps_the_bytes_when_the_scale_changes(source):
    g = Graph()
    zeros, x = g.open([2]), g.open([1, 2])
    whole = {"constant": g.constant([[10, 20]], 1), "input": x, "output": g.tensor([1, 2], 1)}[source]
    if source == "output":
        g.add("ADD", [x, zeros], whole, "Add")
    halves = g.add("RESHAPE", [whole, g.integers([2])], g.tensor([2], 0.5))
    y = g.add("ADD", [zeros, halves], g.tensor([2], 1), "Add")
    assert run(g.file([zeros, x], [y, whole][: 1 + (source == "output")]), [0, 0], [[10, 20]])[0] == [5, 10]


@pytest.mark.parametrize("packed", [False, True])
def test_pruned_channels(packed):
    g = Graph()
    x = g.open([1, 1, 1, 1])
    y = conv(g, x, g.constant([[[[2]]], [[[0]]]], [1, 0]), g.tensor([1, 1, 1, 2], 1))
    z = conv(g, x, g.constant([[[[0]]]], 0), g.tensor([1, 1, 1, 1], 1, 4))
    assert run(g.file([x], [y, z]), [[[[3]]]], pack=packed) == [[[[[6, 0]]]], [[[[4]]]]]


def test_quantize_from_uint8():
    g = Graph()
    x = g.open([2], dtype="UINT8")
    model = g.file([x], [g.add("QUANTIZE", [x], g.tensor([2], 1, -128))])
    assert run(model, np.array([0, 200], np.uint8)) == [[-128, 72]]


@pytest.mark.parametrize("source", ["INT8", "UINT8"])
@pytest.mark.parametrize("target", ["INT8", "UINT8"])
@pytest.mark.parametrize("scale", [0.013, 0.1, 0.2, 0.4, 0.77])
def test_quantize_between_all_8_bit_types(source, target, scale):
    g = Graph()
    x = g.open([-1], 0.1, 7, source)
    y = g.add("QUANTIZE", [x], g.tensor([1], scale, 30, dtype=target))
    real = g.add("DEQUANTIZE", [y], g.tensor([1], dtype="FLOAT32"))
    again = g.add("QUANTIZE", [real], g.tensor([1], 0.3, 9, dtype=source))
    run(g.file([x], [y, real, again]), np.arange(256).astype(source.lower()))


def test_an_open_height_and_width():
    g = Graph()
    x = g.open([1, -1, -1, 1])
    model = g.file([x], [conv(g, x, g.constant([[[[2]]]], 1), g.tensor([1, 1, 1, 1], 1))])
    assert symbols(model) == {"height": 1, "width": 1}
    assert run(model, [[[[1], [2]]]]) == [[[[[2], [4]]]]]


def random_window(g, x, channels):
    """Appends a convolution or a pool."""
    kind, kernel = g.rng.integers(4), g.rng.integers(1, 5, 2).tolist()
    strides = g.rng.integers(1, 4, 2).tolist()
    options = {"padding": int(g.rng.random() < 0.3), "strideH": strides[0], "strideW": strides[1]}
    y = g.activation(1, 1, channels)
    if kind >= 2:
        g.tensors[y].quantization = g.tensors[x].quantization
        name = "MAX_POOL_2D" if kind == 2 else "AVERAGE_POOL_2D"
        return g.add(name, [x], y, "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **options)
    options["dilationWFactor"] = int(g.rng.integers(1, 3))
    if kind == 0:
        return g.add("CONV_2D", g.weights(x, [channels, *kernel, channels], 0), y, "Conv2D", **options)
    operands = g.weights(x, [1, *kernel, channels], 3)
    return g.add("DEPTHWISE_CONV_2D", operands, y, "DepthwiseConv2D", depthMultiplier=1, **options)


@pytest.mark.parametrize("seed", range(30))
def test_windows_over_images_of_any_size(seed):
    g = Graph(seed)
    x = g.open([-1, -1, -1, 3], 0.05)
    y = random_window(g, random_window(g, x, 3), 3)
    flat = g.add("RESHAPE", [y, pack(g, size_of(g, y, 0), g.integers(-1))], g.activation(3))
    model = g.file([x], [y, flat, y])
    assert list(symbols(model)) == ["batch", "height", "width"]
    for shape in (1, 30, 31), (2, 31, 33), (3, 32, 32):
        run(model, noise(*shape, 3), pack=seed % 2 == 1)


def test_two_open_batches_broadcast():
    g = Graph()
    a, b = g.open([-1, 2]), g.open([-1, 2])
    model = g.file([a, b], [g.add("ADD", [a, b], g.tensor([1, 2], 1), "Add")])
    one, two = [[10, 20]], [[1, 2], [3, 4]]
    assert run(model, one, two) == run(model, two, one) == [[[11, 22], [13, 24]]]
    program = lanewise.Program(import_model(model, batch=2))
    assert program.symbols == {"batch": 2, "batch#2": 2}
    assert [each.shape for each in program.bind(batch=5).inputs] == [(5, 2)] * 2
    with pytest.raises(lanewise.Error, match="binary"):
        program.run(noise(2, 2), noise(3, 2))


@pytest.mark.parametrize("packed", [False, True])
def test_a_fully_connected_layer_of_100352_terms(packed):
    g = Graph()
    weights = np.zeros((1, 7 * 7 * 2048), np.int8)
    weights[0, ::30000] = 100
    x = g.open([-1, 7, 7, 2048], 1 / 255, -128)
    y = g.add("FULLY_CONNECTED", [x, g.constant(weights, 0.01), -1], g.tensor([1, 1], 0.1), "FullyConnected")
    assert run(g.file([x], [y]), np.full((1, 7, 7, 2048), 127, np.int8), pack=packed) == [[[40]]]


@pytest.mark.parametrize("keeps", [False, True])
def test_a_fully_connected_layer_with_an_open_depth(keeps):
    g = Graph()
    x = g.open([1, -1])
    operands = [x, g.constant([[1, 2, 3]], 1), g.constant([[5]], 1, "INT32")]
    model = g.file(
        [x], [g.add("FULLY_CONNECTED", operands, g.tensor([1, 1], 1), "FullyConnected", keepNumDims=keeps)]
    )
    assert run(model, [[1, 1, 1]]) == [[[11]]]
    if keeps:
        with pytest.raises(lanewise.Error, match="gemm"):
            lanewise.Program(import_model(model)).run(noise(1, 6))
    else:
        assert run(model, [[1, 1, 1, 2, 2, 2]]) == [[[11], [17]]]


def test_the_flatten_of_keras():
    g = Graph()
    x = g.open([-1, 2, 2])
    flat = g.add("RESHAPE", [x, pack(g, size_of(g, x, 0), g.integers(4))], g.tensor([1, 4], 1))
    y = g.add(
        "FULLY_CONNECTED", [flat, g.constant([[1, 2, 3, 4]], 1), -1], g.tensor([1, 1], 1), "FullyConnected"
    )
    assert run(g.file([x], [y]), [[[1, 2], [3, 4]], [[1, 1], [1, 1]]]) == [[[30], [10]]]


def dense_on_sequences():
    """As TensorFlow writes it, with shapes that are computed."""
    g = Graph()
    x = g.open([-1, -1, 4])
    outer = integer_operator(g, "GATHER", [shape_of(g, x), g.integers([0, 1])], [2], "Gather")
    count = integer_operator(g, "REDUCE_PROD", [outer, g.integers([0])], [], "Reducer")
    twice = integer_operator(g, "MUL", [count, g.integers(2)], [], "Mul")
    rows = g.add("RESHAPE", [x, pack(g, twice, g.integers(2))], g.tensor([2, 2], 1))
    sums = g.add(
        "FULLY_CONNECTED", [rows, g.constant([[1, 1]], 1), -1], g.tensor([2, 1], 1), "FullyConnected"
    )
    wanted = integer_operator(g, "CONCATENATION", [outer, g.integers([2])], [3], "Concatenation")
    return g.file([x], [g.add("RESHAPE", [sums, wanted], g.tensor([1, 1, 2], 1))])


def test_shape_arithmetic():
    model = dense_on_sequences()
    assert list(symbols(model)) == ["batch", "axis1"]
    run(model, noise(3, 5, 4))


def test_outputs_that_are_constants_inputs_or_listed_twice():
    g = Graph()
    x, fixed = g.open([-1, 2]), g.constant([7, 8], 1)
    y = g.add("ADD", [x, fixed], g.tensor([1, 2], 1), "Add")
    given, sums = [[1, 2], [3, 4]], [[8, 10], [10, 12]]
    assert run(g.file([x], [fixed, y, x, y, fixed, x]), given) == [[7, 8], sums, given, sums, [7, 8], given]
    g.operators = []
    assert lanewise.Program(import_model(g.file([x], [x]))).run(np.int8(given))[0].tolist() == given
    assert lanewise.Program(import_model(g.file([], [fixed]))).run()[0].tolist() == [7, 8]


@pytest.mark.parametrize("scale", [None, 0])
def test_a_reshape_needs_no_quantization(scale):
    g = Graph()
    x = g.open([1, 2], scale)
    assert run(g.file([x], [g.add("RESHAPE", [x, g.integers([2])], g.tensor([2], scale))]), [[1, 2]]) == [
        [1, 2]
    ]


@pytest.mark.parametrize(("name", "result"), [("MAX_POOL_2D", 20), ("AVERAGE_POOL_2D", 15)])
def test_pools_work_on_stored_values(name, result):
    g = Graph()
    x = g.open([-1, 1, 2, 1], 1e-4)
    window = {"padding": 1, "strideH": 1, "strideW": 1, "filterHeight": 1, "filterWidth": 2}
    y = g.add(name, [x], g.tensor([1, 1, 1, 1], 1.009e-4), "Pool2D", **window)
    assert run(g.file([x], [y]), [[[[10], [20]]]]) == [[[[[result]]]]]


def test_a_softmax_whose_scale_is_nearly_right():
    g = Graph()
    x = g.open([1, 2])
    y = g.add("SOFTMAX", [x], g.tensor([1, 2], 0.003906, -128), "Softmax", beta=1)
    assert run(g.file([x], [y]), [[5, 5]]) == [[[0, 0]]]


def test_a_model_may_be_any_buffer():
    g = Graph()
    x = g.open([2])
    model = g.file([x], [g.add("ADD", [x, x], g.tensor([2], 1), "Add")])
    assert import_model(bytearray(model)) == import_model(memoryview(model)) == import_model(model)


def test_a_model_may_have_an_archive_of_metadata_after_it():
    g, archive = Graph(), io.BytesIO()
    x = g.open([2])
    model = g.file([x], [g.add("ADD", [x, x], g.tensor([2], 1), "Add")])
    with zipfile.ZipFile(archive, "w") as labels:
        labels.writestr("labels.txt", "yes\nno\n")
    assert import_model(model + archive.getvalue()) == import_model(model)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 34\n", "git lfs pull"),
        (gzip.compress(b"\x1c\0\0\0TFL3", mtime=0), "must be unpacked"),
        (b"const unsigned char model[] = {0x1c, 0x00, 0x00, 0x00, 0x54, 0x46, 0x4c, 0x33};", "it is text"),
        (bytes(100), "are not TFL3"),
        (b"\x1c\0\0\0TFL3", "damaged or cut short"),
    ],
)
def test_what_is_saved_in_place_of_a_model_is_named(file, cause):
    with pytest.raises(lanewise.Error, match=cause):
        import_model(file)


def test_ten_thousand_tensors_of_one_name():
    g = Graph()
    x = y = g.open([1])
    for _ in range(10_000):
        y = g.add("RESHAPE", [y], g.tensor([1], 1))
    assert lanewise.Program(import_model(g.file([x], [y]))).run(np.int8([3]))[0].tolist() == [3]


def test_what_would_give_a_wrong_value_is_refused():
    def refused(message, inputs, output):
        with pytest.raises(lanewise.Error, match=message):
            import_model(g.file(inputs, [output]))
        g.operators = []

    g = Graph()
    x, y, weights = g.open([1, 1, 1, 2]), g.tensor([1, 1, 1, 2], 1), g.constant(np.ones((2, 1, 1, 2)), 1)
    refused("the padding is 2", [x], conv(g, x, weights, y, padding=2))
    depthwise = g.add("DEPTHWISE_CONV_2D", [x, weights], y, "DepthwiseConv2D", strideH=1, strideW=1)
    refused(r"weights of the shape \[2, 1, 1, 2\]", [x], depthwise)
    refused("already has its values", [x], g.add("ADD", [g.add("ADD", [x, x], y, "Add"), x], y, "Add"))
    refused("nothing has written it", [x], g.add("ADD", [x, g.tensor([1], 1)], y, "Add"))
