"""The operators that move data: what needs no copy, what TFLite Micro lacks, open sizes, and state."""

import pickle
import re

import numpy as np
import pytest
import random_moves
from numpy.testing import assert_array_equal
from random_moves import strided_slice_of
from test_importer import integer_operator, litert, noise, run, shape_of, size_of
from tflite_graph import Graph, serialize
from tflite_judge import as_stored, check, expected, random_runs, random_values
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema
from tflite_random import RandomModel, random_model

import lanewise
from lanewise.tflite import import_model


def operations(model):
    """The names of the commands, which are the last of the file's strings."""
    file = import_model(model)
    counts = np.frombuffer(file, "<u4", 5, 16).tolist()
    end = 64 + np.dot(counts, [16, 16, 72, 24, 1])
    return [name.decode() for name in file[:end].split(b"\0")[-1 - counts[3] : -1]]


def pointwise(g, x, output):
    filters = [g.shape(output)[-1], 1, 1, g.shape(x)[-1]]
    return g.add("CONV_2D", g.weights(x, filters, 0), output, strideH=1, strideW=1)


@pytest.mark.parametrize("axis", [1, 3])
def test_a_split_and_a_concatenation_need_no_copy(axis):
    g = Graph()
    x, half = g.fixed([1, 8, 8, 8], 0.05, 3), random_moves.changed([1, 8, 8, 8], axis, 4)
    parts = g.add("SPLIT", [g.integers(axis), x], [g.like(x, half), g.like(x, half)], numSplits=2)
    y = g.add("CONCATENATION", [pointwise(g, part, g.like(part)) for part in parts], g.like(x), axis=axis)
    model = g.file([x], [y])
    check(model)
    assert operations(model) == ["conv", "conv"]


def test_a_slice_is_copied_if_its_source_would_stay_too_long():
    g = Graph()
    x = g.fixed([1, 64, 8, 8], 0.05, 3)
    row = strided_slice_of(
        g, x, [slice(None), slice(3, 4), slice(None), slice(None)], g.like(x, [1, 1, 8, 8])
    )
    model = g.file([x], [pointwise(g, row, g.like(x, [1, 1, 8, 512]))])
    check(model)
    assert operations(model) == ["convert", "conv"]


@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize(("value", "copies"), [(None, 0), (3, 0), (4, 5)])
def test_a_pad_becomes_the_padding_of_its_convolution(padding, value, copies):
    g = Graph()
    x = g.fixed([1, 5, 6, 4], 0.05, 3)
    operands = [
        x,
        g.integers([[0, 0], [1, 4], [2, 1], [0, 0]]),
        *([g.constant(value, 0.05, zero=3)] if value else []),
    ]
    padded = g.add("PADV2" if value else "PAD", operands, g.like(x, [1, 10, 9, 4]))
    y = g.like(x, [1, 5 - padding, 9 - 2 * padding, 8])
    g.add("CONV_2D", g.weights(padded, [8, 3, 3, 4], 0), y, padding=padding, strideH=2, strideW=1)
    check(g.file([x], [y]))
    assert operations(g.file([x], [y])) == ["convert"] * copies + ["conv"]


@pytest.mark.parametrize(
    "index",
    [np.s_[..., ::-1], np.s_[None, 1, ..., None], np.s_[1:, None, ..., -2], (np.s_[::-2],), np.s_[:, 9:]],
)
def test_ellipses_new_axes_and_empty_slices(index):
    g, values = Graph(), noise(3, 4, 5)
    x = g.fixed(values.shape, 1)
    y = strided_slice_of(g, x, index, g.like(x, values[index].shape))
    assert run(g.file([x], [y]), values) == [values[index].tolist()]


@pytest.mark.parametrize("seed", range(8))
def test_a_dilated_convolution_by_way_of_the_batch(seed):
    """As TensorFlow writes it. The padding is the zero point."""
    g = Graph(seed)
    x, blocks, befores = g.open([1, -1, -1, 2], 0.05, 7), g.rng.integers(1, 5, 2), g.rng.integers(0, 6, 2)
    image = integer_operator(g, "GATHER", [shape_of(g, x), g.integers([1, 2])], [2], "Gather")
    negated = integer_operator(g, "SUB", [g.integers(-befores), image], [2], "Sub")
    afters = integer_operator(g, "FLOOR_MOD", [negated, g.integers(blocks)], [2])
    margins = integer_operator(g, "PACK", [g.integers(befores), afters], [2, 2], axis=1, valuesCount=2)
    batch = g.add("SPACE_TO_BATCH_ND", [x, g.integers(blocks), margins], g.open([-1, -1, -1, 2], 0.05, 7))
    y = g.add("BATCH_TO_SPACE_ND", [batch, g.integers(blocks), margins], g.open([1, -1, -1, 2], 0.05, 7))
    for shape in (1, 2), (7, 9), (12, 5):
        values = noise(1, *shape, 2)
        assert run(g.file([x], [batch, y]), values)[1] == values.tolist()


def test_sizes_that_follow_from_other_sizes():
    g = Graph()
    x, other = g.open([1, -1, -1, 2]), g.open([-1, 3])
    sizes = integer_operator(g, "UNPACK", [shape_of(g, other)], [], num=2)
    g.operators[-1].outputs.append(g.tensor([], dtype="INT32"))
    taller = integer_operator(g, "ADD", [size_of(g, x, 1), sizes], [], "Add")
    image = integer_operator(g, "PACK", [taller, g.integers(5)], [2], valuesCount=2)
    y = g.add("RESIZE_NEAREST_NEIGHBOR", [x, image], g.open([1, -1, 5, 2]), halfPixelCenters=True)
    tiled = g.add("TILE", [y, g.integers([2, 1, 1, 3])], g.open([2, -1, 5, 6]))
    assert np.shape(run(g.file([x, other], [tiled]), noise(1, 4, 3, 2), noise(3, 3))) == (1, 2, 7, 5, 6)


def test_an_update_of_a_slice():
    g = Graph()
    x, update = g.fixed([3, 4], 1), g.fixed([2, 2], 1)
    run(
        g.file([x, update], [g.add("DYNAMIC_UPDATE_SLICE", [x, update, g.integers([-1, 3])], g.like(x))]),
        noise(3, 4),
        noise(2, 2),
    )


def with_open_axes(file, rng):
    model = schema.ModelT.InitFromPackedBuf(file)
    graph, shapes = model.subgraphs[0], []
    for tensor in (graph.tensors[index] for index in graph.inputs):
        tensor.shapeSignature = [-1 if rng.random() < 0.5 else size for size in tensor.shape]
        shapes.append((np.array(tensor.shape, int), np.array(tensor.shapeSignature) < 0))
    return serialize(model), shapes


def test_random_models_at_other_sizes_are_right_or_refused():
    """LiteRT judges, so this leaves out what it lacks, and what it does not check against the new sizes."""
    left_out = (
        "stream",
        "fill",
        "embedding_lookup",
        "resize_bilinear",
        "mirror_pad",
        "gather",
        "gather_nd",
        "slice_",
        "strided_slice",
    )
    steps, compared = [step for step in random_moves.STEPS if step.__name__ not in left_out], 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        model, shapes = with_open_axes(random_model(seed, steps, 3), rng)
        program = lanewise.Program(import_model(model))
        for factor in 2, 3:
            dtypes = [each.dtype for each in random_runs(model, 1)[0]]
            inputs = [
                random_values(rng, tuple(np.where(is_open, sizes * factor, sizes)), dtype)
                for (sizes, is_open), dtype in zip(shapes, dtypes, strict=True)
            ]
            try:
                found = program.run(*map(as_stored, inputs))
            except (lanewise.Error, ValueError):
                continue
            compared += bool(program.symbols)
            for ours, theirs in zip(found, litert(model, *inputs), strict=True):
                assert_array_equal(ours, as_stored(theirs), strict=True, err_msg=f"seed {seed}")
    assert compared >= 40


@pytest.mark.parametrize("seed", range(10))
def test_slices_of_an_open_axis(seed):
    m = RandomModel(seed)
    x, index = m.open([-1, -1]), (random_moves.any_slice(m, 6), m.between(-3, 2))
    program = lanewise.Program(import_model(m.file([x], [strided_slice_of(m, x, index, m.open([-1]))])))
    for rows in range(1, 12):
        values = noise(rows, 3 + rows % 3)
        assert_array_equal(program.run(values)[0], values[index], strict=True)
    with pytest.raises(lanewise.Error, match=r"do not suit operator 0 \(STRIDED_SLICE\)"):
        program.run(noise(4, 0))


def test_indices_that_are_inputs():
    g = Graph()
    table, indices = g.constant(noise(5, 3), 0.5), g.fixed([4], dtype="INT32")
    rows = g.add("GATHER", [table, indices], g.like(table, [4, 3]), axis=0)
    real = g.add("EMBEDDING_LOOKUP", [indices, table], g.fixed([4, 3], dtype="FLOAT32"))
    program = check(g.file([indices], [rows, real]), [[np.int32([4, 0, 0, 2])], [np.int32([1, 2, 3, 4])]])
    with pytest.raises(lanewise.Error, match="indices has 5 as its element 1"):
        program.run(np.int32([0, 5, 0, 0]))


def test_the_stored_shape_counts():
    g = Graph()
    x = g.fixed([2, 3], 1)
    y = g.add("RESHAPE", [x, g.integers([6])], g.like(x, [3, 2]))
    check(g.file([x], [g.add("TRANSPOSE", [y, g.integers([1, 0])], g.like(x))]))
    g.tensors[y].shape = [4, 2]
    with pytest.raises(lanewise.Error, match=re.escape("gives the shape [6], but the file has [4, 2]")):
        import_model(g.file([x], [y]))


def test_what_cannot_be_exact_is_refused():
    g = Graph()
    x, begins = g.fixed([1, 1, 1, 1], 1), g.fixed([4], dtype="INT32")
    y = g.add("SLICE", [x, g.integers([0] * 4), begins], g.like(x))
    g.subgraph().add("UNIQUE", [], [])
    with pytest.raises(
        lanewise.Error, match="SLICE with sizes or axes that are known only when it runs\n  1 x UNIQUE"
    ):
        import_model(g.file([x, begins], [y]))
    g = Graph()
    x = g.fixed([1, 1, 1, 1], 1)
    y = g.add("RESIZE_BILINEAR", [x, g.integers([1, 600])], g.like(x, [1, 1, 600, 1]), "ResizeBilinear")
    with pytest.raises(lanewise.Error, match="from 1 to 600 pixels, TFLite reads outside the image"):
        import_model(g.file([x], [y]))


@pytest.mark.parametrize("seed", range(4))
def test_state_lasts_until_a_reset(seed):
    model = random_model(seed, [random_moves.stream], 2)
    runs = random_runs(model, 4, seed)
    program, first = check(model, runs), expected(model, runs[:1])[0]
    copy = pickle.loads(pickle.dumps(program))
    assert not all(map(np.array_equal, program.run(*runs[0]), first))
    program.reset()
    for fresh in program, copy:
        assert all(map(np.array_equal, fresh.run(*runs[0]), first))


def test_call_once_may_compute_and_a_variable_may_be_swapped():
    g = Graph()
    x, once = g.fixed([3], 0.5, 2), g.subgraph()
    handles = [g.resource(None, x) for _ in range(2)]
    name = g.operators[-1].builtinOptions.sharedName
    first = once.add("QUANTIZE", [once.constant([1, -2, 3], dtype="FLOAT32")], once.fixed([3], 0.5, 2))
    handle = once.add("VAR_HANDLE", [], once.fixed([], dtype="RESOURCE"), sharedName=name, container="")
    once.add("ASSIGN_VARIABLE", [handle, first], [])
    a, b = (g.add("READ_VARIABLE", [each], g.like(x)) for each in handles)
    g.add("ASSIGN_VARIABLE", [handles[0], b], [])
    g.add("ASSIGN_VARIABLE", [handles[1], g.add("ADD", [a, x], g.like(x), "Add")], [])
    check(g.file([x], [a, b]), 5)


def test_an_output_of_int32_is_written_in_place():
    g = Graph()
    x = g.fixed([3], dtype="INT32")
    y = g.add("ADD", [x, x], g.like(x), "Add")
    assert operations(g.file([x], [y, g.add("MUL", [y, x], g.like(x), "Mul")])) == ["binary", "binary"]


def test_an_empty_constant_can_be_joined():
    g = Graph()
    x = g.fixed([2, 3], 1)
    check(g.file([x], [g.add("CONCATENATION", [g.constant(np.zeros((2, 0)), 1), x], g.like(x), axis=1)]))
