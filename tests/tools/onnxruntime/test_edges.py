"""At the edges too, the provider runs what ONNX Runtime runs, with the specification's values."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import FORMS, MICROSOFT, Graph, exact, lanewise_session, like, options, unfused
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

from lanewise.onnxruntime import session


@pytest.fixture(params=FORMS)
def g(request):
    return Graph(0, request.param)


def with_replaced(model, **arrays):
    settings = options()
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    for name, value in values.items():
        settings.add_initializer(name, value)
    made = session(model.SerializeToString(), settings)
    made.values = values  # ONNX Runtime only borrows them.
    return made


def test_the_options_may_replace_weights():
    g = Graph()
    w = g.fixed(np.ones((2, 2)))
    model = g.model(g.node("MatMulInteger", [g.given([[1, 1]]).name, w.name]))
    made = with_replaced(model, **{w.name: np.int8([[10, 20], [30, 40]])})
    assert [made.run(None, g.feeds)[0].tolist() for _ in range(2)] == [[[40, 60]]] * 2
    assert lanewise_session(model).run(None, g.feeds)[0].tolist() == [[2, 2]]


def test_the_options_may_replace_any_constant(g):
    x, w = g.input((1, 8, 6, 6)), g.weights((8, 8, 3, 3), 0)
    y = g.layer("Conv", x, w, 72, g.bias(x, w, 8), pads=[1] * 4)
    model = g.model(g.apply("LeakyRelu", [g.apply("Add", [y, x], scale=0.4)], scale=0.4, alpha=0.2))
    for i, constant in enumerate(model.graph.initializer):
        changed = type(model).FromString(model.SerializeToString())
        array = np.array(onnx.numpy_helper.to_array(constant))
        array[...] = array * 1.5 if array.dtype == np.float32 else array // 2 + 3
        changed.graph.initializer[i].CopyFrom(onnx.numpy_helper.from_array(array, constant.name))
        found, wanted = with_replaced(model, **{constant.name: array}), lanewise_session(changed)
        difference = found.run(None, g.feeds)[0].astype(int) - wanted.run(None, g.feeds)[0]
        assert np.abs(difference).max() <= 1 and np.mean(difference != 0) < 0.02, constant.name


@pytest.mark.parametrize(("shape", "declared"), [((2, 2, 2), (2, 2)), ((3, 5000, 2), (2, 2)), ((2,), (4, 2))])
def test_a_stale_rank_does_not_move_the_axis(shape, declared):
    g = Graph()
    x = g.given(np.ones(np.prod(shape)), [1, 2], axis=-1)
    x.name = g.node("Reshape", [x.name, g.feed(np.int64(shape), "unknown")])
    model = g.model(g.dequantize(x))
    model.graph.value_info.append(helper.make_tensor_value_info(x.name, TensorProto.UINT8, declared))
    assert_array_equal(lanewise_session(model).run(None, g.feeds)[0], np.broadcast_to([1, 2], shape))


def test_a_stale_size_is_named_where_the_scales_do_not_fit():
    g = Graph()
    x = g.given(np.ones((2, 9000)), [1, 2], axis=1)
    x.name = g.node("BitwiseNot", [x.name])
    model = g.model(g.dequantize(x))
    model.graph.value_info.append(helper.make_tensor_value_info(x.name, TensorProto.UINT8, (2, 2)))
    with pytest.raises(
        Exception, match=r"DequantizeLinear\d+: the shape of the first input's scale, with 2 elements"
    ):
        lanewise_session(model, log=4).run(None, g.feeds)


def test_stale_shapes_of_weights_and_scales(g):
    x, w = g.given(np.ones((1, 2, 3, 3))), g.given(np.full((3, 2, 2, 2), -2), dtype=np.int8)
    w.name = g.node("Neg", [w.name])
    scale = g.node("Neg", [g.feed(np.float32([-1, -2, -3]), "unknown")])
    y = g.apply("Conv", [x, w], y=like())
    next(node for node in g.nodes if w.name in node.input).input[1 if g.qdq else 4] = scale
    for node in g.nodes:
        if g.qdq and scale in node.input:
            node.attribute.append(helper.make_attribute("axis", 0))
    model = g.model(y)
    model.graph.value_info.append(helper.make_tensor_value_info(w.name, TensorProto.INT8, (1, 2, 1, 1)))
    model.graph.value_info.append(helper.make_tensor_value_info(scale, TensorProto.FLOAT, (1,)))
    (found,) = lanewise_session(model).run(None, g.feeds)
    assert_array_equal(found, np.broadcast_to(np.reshape([16, 32, 48], (3, 1, 1)), (1, 3, 2, 2)))


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("first", [[1, np.inf], [1, -np.inf], [3e38, -3e38]])
def test_an_infinite_range_gives_no_plausible_number(first, fused):
    g = Graph()
    x, w = g.feed(np.float32([first, [1, 2]])), g.fixed(np.ones((2, 2)))
    if fused:
        y = g.node("DynamicQuantizeMatMul", [x, *g.triple(w)], domain=MICROSOFT)
    else:
        q, scale, zero = g.node("DynamicQuantizeLinear", [x], 3)
        sums = g.node("Cast", [g.node("MatMulInteger", [q, w.name, zero])], to=1)
        y = g.node("Mul", [sums, g.node("Mul", [scale, g.constant(w.scale)])])
    assert np.isnan(g.run(y)[1]).all()


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    ("kernel", "stride", "ceil", "wanted"),
    [(2, 2, 0, [9]), (3, 3, 0, [9]), (2, 2, 1, [9]), (3, 2, 0, []), (3, 2, 1, []), (2, 1, 0, [])],
)
def test_a_window_larger_than_the_image(g, op, kernel, stride, ceil, wanted):
    x = g.given([[[[7, 9] if op == "MaxPool" else [8, 10]]]], declared=[1, 1, "h", "w"])
    y = g.apply(op, [x], y=like(), kernel_shape=[kernel] * 2, strides=[stride] * 2, ceil_mode=ceil)
    assert g.run(y).shape == (1, 1, len(wanted), 1)
    assert g.run(y).ravel().tolist() == wanted


@pytest.mark.parametrize(
    ("op", "shape", "window"),
    [
        ("GlobalAveragePool", (2160, 4096), {}),
        ("AveragePool", (2160, 4096), {"kernel_shape": [2160, 4095]}),
        ("AveragePool", (2000, 2001), {"kernel_shape": [2000, 2000]}),
        ("MaxPool", (2160, 4096), {"kernel_shape": [2160, 4096]}),
        ("MaxPool", (2, 2), {"kernel_shape": [2**30] * 2, "auto_pad": "SAME_UPPER"}),
    ],
)
def test_huge_windows(g, op, shape, window):
    x = g.given(np.full((1, 1, *shape), 7, np.uint8))
    assert set(g.run(g.apply(op, [x], y=like(), **window)).flat) == {7}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_silence_has_the_scale_zero(dtype):
    g = Graph()
    x = g.feed(np.zeros(2, np.float32))
    peak = g.node("ReduceMax", [g.node("Abs", [x])], keepdims=0)
    pair = [g.node("Div", [peak, g.constant(np.float32(127))]), g.constant(dtype(0))]
    assert g.run(g.node("DequantizeLinear", [g.node("QuantizeLinear", [x, *pair]), *pair])).tolist() == [0, 0]


@pytest.mark.parametrize("op", ["Add", "Mul", "Concat", "GlobalAveragePool", "Conv", "MatMul"])
@pytest.mark.parametrize("scale", [0, -0.05, 2.0**-70, 2.0**60])
@pytest.mark.parametrize("side", ["input", "result"])
def test_any_scale_may_arrive_in_a_run(op, scale, side):
    def make(form):
        g = Graph(1, form)
        x, y = g.input((1, 4, 4, 4)), g.quantization(scale=0.2)
        chosen, pair = x if side == "input" else y, g.pair
        arriving = g.feed(np.array(scale, np.float32))
        g.pair = lambda value: [arriving, g.constant(value.zero)] if value is chosen else pair(value)
        other = (
            []
            if "Pool" in op
            else [
                g.weights((4, 4, 1, 1) if op == "Conv" else (4, 4))
                if op in ("Conv", "MatMul")
                else g.input((1, 4, 4, 4))
            ]
        )
        return g.model(g.apply(op, [x, *other], y=y, **({"axis": 1} if op == "Concat" else {}))), g.feeds

    model, feeds = make("qdq")
    (wanted,) = unfused(model).run(None, feeds)
    for model, feeds in map(make, FORMS):
        (found,) = lanewise_session(model).run(None, feeds)
        assert np.mean(found != wanted) < 0.02


def test_one_buffer_as_input_and_output():
    g = Graph()
    x = g.given([[1, 2]], declared=None)
    y = g.apply("Add", [g.apply("MatMul", [x, g.fixed([[1, 2], [3, 4]])], y=like()), x], y=like())
    made = lanewise_session(g.model(y))
    buffer, binding = onnxruntime.OrtValue.ortvalue_from_numpy(g.feeds[x.name]), made.io_binding()
    binding.bind_ortvalue_input(x.name, buffer)
    binding.bind_ortvalue_output(y.name, buffer)
    made.run_with_iobinding(binding)
    assert buffer.numpy().tolist() == [[8, 12]]


def test_an_output_may_overlap_an_input_that_is_read_later(g):
    x = g.input((64,))
    first = g.apply("LeakyRelu", [x], alpha=0.5)
    model = g.model(first, second := g.apply("Add", [first, x]))
    made, memory = lanewise_session(model), np.concatenate([g.feeds[x.name], np.zeros(8, np.uint8)])
    binding = made.io_binding()
    binding.bind_input(x.name, "cpu", 0, np.uint8, (64,), memory.ctypes.data)
    binding.bind_output(first.name, "cpu", 0, np.uint8, (64,), memory.ctypes.data + 8)
    binding.bind_output(second.name)
    made.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), made.run(None, g.feeds))


@pytest.mark.parametrize("rank", [3, 6, 8, 9, 20])
def test_an_unknown_rank_may_be_any(g, rank):
    shape = (2, 3, *[1] * (rank - 3), 5) if rank < 6 else (2, 3, 2, *[1] * (rank - 5), 4, 5)
    floats = g.feed(np.float32(g.rng.normal(size=shape)), "unknown")
    x, row = g.quantize(floats, g.quantization(scale=0.02)), g.input((5,), "unknown")
    product = g.layer("MatMul", x, g.weights((5, 5), 1), 5)
    values = [g.apply("Add", [product, x]), g.apply("Add", [g.input((1,)), x]), g.apply("Mul", [x, row])]
    values += [g.apply("LeakyRelu", [x], alpha=0.1), g.apply("Concat", [x, x], axis=-2)]
    values += [g.apply("GlobalAveragePool", [x], scale=0.01), *g.node("DynamicQuantizeLinear", [floats], 3)]
    model = g.model(*values, g.dequantize(x))
    for found, wanted in zip(
        *(made.run(None, g.feeds) for made in (lanewise_session(model), exact(model))), strict=True
    ):
        assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("shapes", [[(0, 3), (2, 4)], [(2, 4), (0, 3), (1, 4)], [(2, 0), (3, 0)]])
def test_empty_parts_of_a_concatenation(shapes):
    g = Graph(0, "qdq")
    model = g.model(g.apply("Concat", [g.input(shape, "unknown") for shape in shapes], axis=0))
    assert_array_equal(
        lanewise_session(model).run(None, g.feeds)[0], unfused(model).run(None, g.feeds)[0], strict=True
    )


@pytest.mark.parametrize("channels", [1, 0])
def test_an_empty_image_with_padding_gives_the_bias(g, channels):
    x, w = g.given(np.ones((1, channels, 0))), g.fixed(np.ones((1, channels, 2)))
    y = g.apply("Conv", [x, w], g.fixed([5], dtype=np.int32), y=like(), pads=[1, 1])
    assert g.run(y).tolist() == [[[5]]]


@pytest.mark.parametrize(("pads", "wanted"), [([1, 1], [30, 90, 60]), ([0, 0], [60, 105])])
def test_an_average_never_counts_what_lies_past_the_padding(g, pads, wanted):
    window = {"kernel_shape": [3], "strides": [2], "pads": pads, "ceil_mode": 1, "count_include_pad": 1}
    assert g.run(g.apply("AveragePool", [g.given([[[30, 60, 90, 120]]])], y=like(), **window)).tolist() == [
        [wanted]
    ]


@pytest.mark.parametrize(
    ("op", "window", "wanted"),
    [
        ("MaxPool", {"kernel_shape": [1], "strides": [4]}, [10, 50]),
        ("AveragePool", {"kernel_shape": [1], "strides": [4]}, [10, 50]),
        ("MaxPool", {"kernel_shape": [2], "dilations": [2]}, [20, 30, 40, 50, 60, 70, 60]),
    ],
)
def test_same_padding_follows_the_specification(g, op, window, wanted):
    x = g.given([[range(10, 80, 10)]])
    assert g.run(g.apply(op, [x], y=like(), auto_pad="SAME_UPPER", **window)).tolist() == [[wanted]]


def test_a_result_with_a_pair_for_each_channel(g):
    x, w = g.given([[[[1, 2]]]]), g.fixed(np.reshape([2, 3], (2, 1, 1, 1)))
    assert g.run(g.apply("Conv", [x, w], y=like([1, 0.5], [0, 10], 1))).ravel().tolist() == [2, 4, 16, 22]


@pytest.mark.parametrize(
    "op",
    ["Add", "Mul", "MatMul", "Concat", "GlobalAveragePool", "MaxPool", "Sigmoid", "LeakyRelu", "Softmax"],
)
@pytest.mark.parametrize("side", ["input", "result"])
def test_any_qdq_operator_may_have_a_pair_for_each_channel(op, side):
    g = Graph(0, "qdq")
    many = {"scale": [0.02, 0.05, 0.01], "zero": [100, 3, 128], "axis": 1}
    x = g.given(
        g.integers((2, 3, 3), np.uint8), declared=None, **(many if side == "input" else {"scale": 0.02})
    )
    operands = [x, g.input((2, 3, 3))] if op in ("Add", "Mul", "MatMul", "Concat") else [x]
    attributes = {"Concat": {"axis": 0}, "MaxPool": {"kernel_shape": [2]}}.get(op, {})
    model = g.model(
        g.apply(op, operands, y=like(**many) if side == "result" else like(0.03, 9), **attributes)
    )
    assert_array_equal(lanewise_session(model).run(None, g.feeds)[0], unfused(model).run(None, g.feeds)[0])


def test_a_folded_bias_keeps_its_rank():
    g = Graph()
    q, scale, zero = g.node("DynamicQuantizeLinear", [g.feed(np.float32(g.rng.normal(size=8)), "unknown")], 3)
    w = g.weights((8, 4), 1)
    y = g.node("Cast", [g.node("MatMulInteger", [q, w.name, zero, g.constant(w.zero)])], to=1)
    y = g.node("Mul", [y, g.node("Mul", [scale, g.constant(w.scale)])])
    found = g.run(g.node("Add", [y, g.constant(np.ones((1, 1, 4), np.float32))]))
    assert_array_equal(found[0, 0], g.run(y) + 1)
    assert found.shape == (1, 1, 4)


@pytest.mark.parametrize("declared", ["constant", None])
def test_a_sum_of_scales_far_apart(g, declared):
    a, b = g.given([77, 77, 78], 1e7, 77), g.given([1, 20, 0])
    scale, pair = g.given(1e7, dtype=np.float32, declared=declared).name, g.pair
    g.pair = lambda value: [scale, g.constant(a.zero)] if value is a else pair(value)
    assert g.run(g.apply("Add", [a, b], y=like(1, 9))).tolist() == [10, 29, 255]
