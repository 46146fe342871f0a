"""The nodes between a model's layers, on floats, integers and truth values. Each must give what ONNX Runtime
gives, and most of them its very bits."""

import re

import numpy as np
import pytest
from graphs import Graph, lanewise_session, operators_left, options, plan_of, unfused
from onnx import TensorProto, helper, numpy_helper

import lanewise.onnxruntime

NUMBERS = [np.float32, np.int64, np.int32]


class Light(Graph):
    """It knows each value's array, which ONNX Runtime works out node by node."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.arrays = {}

    def constant(self, array):
        name = super().constant(array)
        self.arrays[name] = np.asarray(array)
        return name

    def random(self, shape, dtype):
        values = self.rng.normal(0, 4, shape)
        return np.asarray(values > 0 if dtype == np.bool_ else values).astype(dtype)

    def start(self, array, declared="unknown"):
        """An input that has passed through a float, since integers before any other node are not taken."""
        name = self.feed(np.float32(array), declared)
        self.arrays[name] = self.feeds[name]
        return self.add("Cast", [self.add("Neg", [self.add("Neg", [name])])], to=onnx_type(array.dtype))

    def add(self, op, inputs, outputs=1, **attributes):
        alone = Graph()
        fed = [name and alone.feed(self.arrays[name], "unknown") for name in inputs]
        results = alone.node(op, fed, outputs, **attributes)
        arrays = unfused(alone.model(*np.atleast_1d(results).tolist())).run(None, alone.feeds)
        names = self.node(op, inputs, outputs, **attributes)
        self.arrays |= dict(zip(np.atleast_1d(names).tolist(), arrays, strict=True))
        return names

    def integers_of(self, entries, x):
        """A list that is constant, or follows from the shape of x, or from its elements."""
        entries = np.asarray(entries, np.int64)
        way = self.pick("constant", "constant", "shape", "shape", "data")
        if way == "constant":
            return self.constant(entries)
        if way == "data":
            return self.start(entries)
        count = self.add("Size", [x])
        return self.add("Add", [count, self.constant(entries - self.arrays[count])])

    def compare(self, outputs, left=()):
        model = self.model(*outputs)
        session = lanewise.onnxruntime.session(
            model.SerializeToString(), unoptimized(self.pick(1, 2)), reproducible=True
        )
        assert operators_left(session) == set(left)
        for _ in range(2):
            for name, found in zip(outputs, session.run(None, self.feeds), strict=True):
                np.testing.assert_array_equal(found, self.arrays[name], name, strict=True)


def unoptimized(threads):
    settings = options(threads)
    settings.graph_optimization_level = type(settings.graph_optimization_level).ORT_DISABLE_ALL
    return settings


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def partner(g, x, earlier, dtype=None):
    """A value that broadcasts against x."""
    shape, dtype = g.arrays[x].shape, dtype or g.arrays[x].dtype
    alike = [name for name in earlier if (g.arrays[name].shape, g.arrays[name].dtype) == (shape, dtype)]
    if alike and g.pick(False, True):
        return g.pick(*alike)
    sizes = [g.pick(1, size) for size in shape[g.rng.integers(len(shape) + 1) :]]
    return g.pick(g.constant, g.start)(g.random(sizes, dtype))


def arithmetic(g, x, earlier):
    dtype = g.arrays[x].dtype
    if dtype == np.bool_:
        op = g.pick("Not", "And", "Or", "Xor", "Equal", "Where", "Where", "Cast")
    else:
        op = g.pick(
            *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "Clip", "Cast", "Equal", "Less"),
            *("Greater", "LessOrEqual", "GreaterOrEqual"),
            *(("Relu", "Sqrt", "Pow", "Sum", "Add", "Mul") if dtype == np.float32 else ("Mod",)),
        )
    if op == "Cast":
        return g.add(op, [x], to=onnx_type(g.pick(np.bool_, *NUMBERS)))
    if op == "Where":
        wanted = g.pick(*NUMBERS)
        return g.add(op, [x, partner(g, x, earlier, wanted), partner(g, x, earlier, wanted)])
    if op == "Clip":
        return g.add(op, [x, *(g.pick(g.constant, g.start)(dtype.type(bound)) for bound in (-2, 3))])
    if op in ("Not", "Neg", "Abs", "Relu"):
        return g.add(op, [x])
    if op == "Sqrt":
        return g.add(op, [g.add("Abs", [x])])
    if op in ("Div", "Mod", "Pow"):
        return g.add(op, [x, g.constant(dtype.type(2 if op == "Pow" else g.pick(-3, 7)))])
    others = g.pick(1, 2) if op in ("Min", "Max", "Sum") else 1
    return g.add(op, g.rng.permutation([x] + [partner(g, x, earlier) for _ in range(others)]).tolist())


def move(g, x, earlier):
    array = g.arrays[x]
    shape, rank = array.shape, array.ndim
    op = g.pick("Reshape", "Unsqueeze", "Expand", "Identity", "Flatten", "Squeeze", "ConstantOfShape")
    if rank and g.pick(False, True, True):
        op = g.pick("Transpose", "Slice", "Split", "Concat", "Gather", "Pad", "Trilu", "Range", "Reshape")
    axis = int(g.rng.integers(-rank, rank)) if rank else 0
    if op == "Reshape":
        return g.add(op, [x, g.integers_of(g.pick(shape[::-1], (*shape, 1), (array.size,)), x)], allowzero=1)
    if op == "Unsqueeze":
        return g.add(op, [x, g.integers_of([axis], x)])
    if op == "Expand":
        return g.add(op, [x, g.integers_of([g.pick(1, 2)] + [g.pick(1, size) for size in shape], x)])
    if op == "ConstantOfShape":
        value = numpy_helper.from_array(g.random(1, array.dtype))
        return g.add(op, [g.add("Shape", [x], start=g.pick(0, 1, -1))], value=value)
    if op == "Range":
        size = g.add("Gather", [g.add("Shape", [x]), g.constant(np.int64(axis))])
        return g.add(op, [g.constant(np.int64(g.pick(0, 9))), size, g.constant(np.int64(g.pick(1, 2, -2)))])
    if op == "Transpose":
        return g.add(op, [x], perm=g.rng.permutation(rank).tolist())
    if op == "Slice":
        lists = g.pick((0, 99, 1), (1, -1, 1), (0, 99, 2), (-1, -99, -1))
        return g.add(op, [x, *(g.integers_of([entry], x) for entry in (*lists[:2], axis, lists[2]))])
    if op == "Split":
        first = int(g.rng.integers(shape[axis] + 1))
        return g.pick(*g.add(op, [x, g.integers_of([first, shape[axis] - first], x)], 2, axis=axis))
    if op == "Concat":
        alike = [
            name for name in earlier if (g.arrays[name].shape, g.arrays[name].dtype) == (shape, array.dtype)
        ]
        return g.add(op, [x, g.pick(*alike), g.constant(array)][: g.pick(2, 3)], axis=axis)
    if op == "Gather" and shape[axis]:
        indices = g.rng.integers(-shape[axis], shape[axis], g.pick((), (), (3,), (2, 2)))
        return g.add(
            op, [x, g.pick(g.constant, g.start)(np.asarray(indices, g.pick(np.int32, np.int64)))], axis=axis
        )
    if op == "Pad" and array.size and array.dtype != np.bool_:
        pads = g.integers_of([g.pick(0, 2), g.pick(0, 1, -(shape[axis] > 1))], x)
        return g.add(op, [x, pads, g.pick("", g.constant(array.dtype.type(5))), g.constant([axis])])
    if op == "Trilu" and rank > 1 and array.dtype in (np.float32, np.int64):
        return g.add(op, [x, g.integers_of(g.pick(-9, -1, 0, 1, 9), x)], upper=g.pick(0, 1))
    return g.add(op if op in ("Flatten", "Squeeze") and rank else "Identity", [x])


def extreme(g, x, _):
    """Sums of integers, and extremes, have no order."""
    array = g.arrays[x]
    if array.dtype == np.bool_ or not array.ndim or not array.size:
        return g.add("Identity", [x])
    op = g.pick("ReduceMax", "ReduceMin", *["ReduceSum"] * (array.dtype != np.float32))
    axes = g.rng.permutation(array.ndim)[: g.pick(1, 1, 2, 5)] - g.pick(0, array.ndim)
    return g.add(op, [x, g.integers_of(axes, x)], keepdims=g.pick(0, 1))


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs(seed):
    g = Light(seed)
    rank = g.pick(0, 1, 2, 2, 3, 3, 4, 9)
    shape = [g.pick(*[1, 2, 3, 7][: 2 if rank > 4 else 4] * 5, 0) for _ in range(rank)]
    if rank and seed % 4 == 0:
        shape[-1] = g.pick(130, 600, 5000 if rank < 4 else 17)
    values = [g.start(g.random(shape, g.pick(np.float32, np.float32, np.int64)), g.pick("unknown", None))]
    while len(values) < 12:
        x = g.pick(*values[-2:])
        grown = g.pick(*[arithmetic, move] * 4, extreme)(g, x, values)
        array = g.arrays[grown]
        if array.size < 300_000 and (array.dtype == np.bool_ or np.all(np.abs(array) < 2**24)):
            values.append(grown)
    read = {name for node in g.nodes for name in node.input}
    made = [name for node in g.nodes for name in node.output]
    g.compare([name for name in made if name not in read or g.rng.random() < 0.05])


def layer(g, x, side=16):
    """A heavy node, from floats to floats."""
    w = g.weights((side, side), seven_bits=True)
    return g.node("DynamicQuantizeMatMul", [x, w.name, *g.pair(w)], domain="com.microsoft")


def test_a_chain_is_one_step_and_shapes_cost_none(capfd):
    g = Graph()
    x = layer(g, g.feed(np.float32(g.rng.normal(size=(2, 5, 16))), ["batch", "tokens", 16]))
    y = g.node("Div", [g.node("Mul", [g.node("Abs", [x]), x]), g.constant(np.float32(3))])
    rows = g.node("Slice", [g.node("Shape", [x]), g.constant([0]), g.constant([2])])
    heads = g.node("Reshape", [y, g.node("Concat", [rows, g.constant([2, 8])], axis=0)])
    y = layer(g, g.node("Reshape", [g.node("Neg", [heads]), g.node("Shape", [y])]))
    steps = [re.sub(r"\d+ runs on.*", "", line) for line in plan_of(g, y, capfd)[:-1]]
    assert steps == [*["DynamicQuantizeMatMul"] * 2, "Div", "Neg", *["DynamicQuantizeMatMul"] * 2]
    g.check(y)


def test_a_size_that_depends_on_data_ends_the_group():
    g = Graph()
    x = layer(g, g.feed(np.ones((6, 16), np.float32)))
    rows = g.node("Cast", [g.node("Abs", [g.feed(np.float32([2]))])], to=TensorProto.INT64)
    model = g.model(layer(g, g.node("Slice", [x, g.constant([0]), rows])))
    ours, theirs = lanewise_session(model), unfused(model)
    for count in 2, 5, 0, 2:
        feeds = g.feeds | {list(g.feeds)[1]: np.float32([count])}
        np.testing.assert_array_equal(ours.run(None, feeds)[0], theirs.run(None, feeds)[0], strict=True)


def test_light_nodes_stay_beside_the_nodes_of_onnx_runtime():
    g = Graph()
    x = g.node("Add", [g.node("Cosh", [g.feed(np.ones((3, 16), np.float32))]), g.constant(np.float32(1))])
    y = g.node("Neg", [layer(g, g.node("Relu", [x]))])
    alone = g.node("Abs", [g.feed(np.float32([-1, 2]))])
    g.check(g.node("Mul", [y, x]), alone, left=["Cosh", "Add", "Relu", "Mul", "Abs"])


def test_a_large_table_is_not_copied():
    for rows, left in (100, []), (10_000, ["Gather"]):
        g = Graph()
        table = g.constant(np.float32(g.rng.normal(size=(rows, 16))))
        g.check(layer(g, g.node("Gather", [table, g.feed(np.int64([[3, -1, 99]]))])), left=left)


@pytest.mark.parametrize("index", [4, -5, 2**40])
@pytest.mark.parametrize("constant", [False, True])
def test_a_bad_index_fails(index, constant):
    g = Graph()
    x = layer(g, g.feed(np.ones((4, 16), np.float32), "unknown"))
    session = lanewise_session(
        g.model(g.node("Gather", [x, (g.constant if constant else g.feed)(np.int64(index))])), log=4
    )
    with pytest.raises(
        Exception, match=f"Lanewise: Gather.*index {index} is out of the bounds of an axis of size 4"
    ):
        session.run(None, g.feeds)


def test_an_integer_division_by_zero_fails():
    g = Graph()
    x = g.node("Cast", [layer(g, g.feed(np.ones((1, 16), np.float32)))], to=TensorProto.INT64)
    with pytest.raises(Exception, match="divided by 0"):
        lanewise_session(g.model(g.node("Div", [x, g.feed(np.int64([0]))])), log=4).run(None, g.feeds)


def reproducibly(g, y):
    session = lanewise.onnxruntime.session(g.model(y).SerializeToString(), options(2), reproducible=True)
    assert not operators_left(session)
    return session.run(None, g.feeds)[0]


def test_functions_are_close_to_the_true_ones():
    g = Graph()
    x, exponents = (
        np.float32(g.rng.normal(0, 9, 700)),
        np.float32(g.rng.choice([0, 0.5, 2, -1.5, np.inf], 700)),
    )
    wide, name = np.float64(x), g.feed(x)
    np.testing.assert_allclose(reproducibly(g, g.node("Softplus", [name])), np.logaddexp(wide, 0), rtol=1e-6)
    g.nodes.clear()
    np.testing.assert_allclose(
        reproducibly(g, g.node("Elu", [name])), np.where(x < 0, np.expm1(wide), x), atol=2e-7
    )
    g.nodes.clear()
    powers = reproducibly(g, g.node("Pow", [g.node("Abs", [name]), g.feed(exponents)]))
    np.testing.assert_allclose(powers, np.abs(wide) ** exponents, rtol=1e-6)
    g.nodes.clear()
    cubes = reproducibly(g, g.node("Pow", [name, g.constant(np.int64([[3]]))]))
    np.testing.assert_array_equal(cubes, (x * x * x)[None], strict=True)


def test_a_float_that_no_integer_holds_becomes_the_minimum():
    for dtype in np.int32, np.int64:
        g = Graph()
        x = g.node("Neg", [g.feed(np.float32([np.nan, np.inf, -1e30, 2.9, -2.9]))])
        found = reproducibly(g, g.node("Cast", [x], to=onnx_type(dtype)))
        assert found.tolist() == [np.iinfo(dtype).min] * 3 + [-2, 2]


@pytest.mark.parametrize(
    "op", ["ReduceSum", "ReduceMean", "ReduceL2", "ReduceL1", "ReduceSumSquare", "ReduceMax"]
)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 70, 33), [1]), ((3, 70, 33), [0, -1]), ((5, 9), []), ((2,) * 10, [0, 2, 4, 6, 8]), ((2, 0), [1])],
)
def test_reductions_have_one_order_in_any_layout(op, shape, axes):
    x, found = np.float32(np.random.default_rng(0).normal(size=shape)), []
    for turned in False, True:
        g = Graph()
        name = g.node("Transpose", [g.feed(x.T.copy())]) if turned else g.feed(x)
        y = g.node(op, [name, g.constant(np.int64(axes))], keepdims=0)
        found.append(reproducibly(g, y))
    np.testing.assert_array_equal(*found, strict=True)
    np.testing.assert_allclose(
        found[0], unfused(g.model(y)).run(None, g.feeds)[0], rtol=1e-5, atol=1e-5, strict=True
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_has_the_documented_order(axis):
    g = Graph()
    x = np.float32(g.rng.normal(size=(70, 150)))
    partial = np.zeros((16, x.shape[1 - axis]), np.float32)
    for i, terms in enumerate(np.moveaxis(x, axis, 0)):
        partial[i % 16] += terms
    while len(partial) > 1:
        partial = np.add(*np.split(partial, 2))
    found = reproducibly(g, g.node("ReduceSum", [g.feed(x), g.constant([axis])], keepdims=0))
    np.testing.assert_array_equal(found, partial[0], strict=True)
