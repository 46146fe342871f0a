"""Large weights and large graphs: the memory that a session takes, and how its creation grows."""

import os
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, exact, like, options
from lanewise_bench import memory

import lanewise.onnxruntime


def products(layers, side, shared=False):
    """A chain of matrix products, each in a group of its own."""
    g = Graph()
    x, w = g.input((16, side)), None
    for _ in range(layers):
        w = w if w and shared else g.weights((side, side), seven_bits=True)
        x = g.apply("MatMul", [replace(x, scale=np.float32(0.05)), w], y=like(side**0.5 / 40, 128))
        x.name = g.node("BitwiseNot", [x.name])
    return g, x, w


def save(model, feeds, folder, external=False):
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, location="weights")
    np.savez(path.with_suffix(".npz"), **feeds)
    return path


@pytest.mark.parametrize(("external", "shared"), [(False, False), (True, False), (False, True)])
def test_weights_are_held_once(tmp_path, monkeypatch, external, shared):
    g, y, _ = products(40, 1024, shared)
    path = save(g.model(y), g.feeds, tmp_path, external)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    assert memory.peak_bytes("lanewise", path, 2) < 1.15 * memory.peak_bytes("default", path, 2)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("other", ["none", "left", "taken", "transposed", "output"])
def test_weights_stay_for_their_other_readers(tmp_path, other, external):
    g, y, w = products(2, 256, shared=True)
    second = {
        "none": lambda: g.node("BitwiseNot", [y.name]),
        "left": lambda: g.node("BitwiseXor", [w.name, g.feed(np.int8([1]))]),
        "taken": lambda: g.dequantize(w),
        "transposed": lambda: g.layer("Gemm", y, w, 256, transB=1),
        "output": lambda: w,
    }[other]()
    wanted = onnxruntime.InferenceSession(g.model(y, second).SerializeToString()).run(None, g.feeds)
    session = lanewise.onnxruntime.session(save(g.model(y, second), g.feeds, tmp_path, external), options())
    np.testing.assert_equal(session.run(None, g.feeds), wanted)


@pytest.mark.parametrize("way", ["initializer", "external initializer", "file in memory"])
def test_the_callers_weights_are_untouched(tmp_path, way):
    g, y, w = products(1, 256)
    wanted = exact(g.model(y)).run(None, g.feeds)
    original = onnx.numpy_helper.to_array(next(c for c in g.constants if c.name == w.name))
    path = save(g.model(y), g.feeds, tmp_path, external=way != "initializer")
    mine, settings = original.copy(), options()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(mine)
    if way == "initializer":
        settings.add_initializer(w.name, value)
    elif way == "external initializer":
        settings.add_external_initializers([w.name], [value])
    else:
        settings.add_external_initializers_from_files_in_memory(["weights"], [mine.reshape(-1)], [mine.size])
    np.testing.assert_equal(lanewise.onnxruntime.session(path, settings).run(None, g.feeds), wanted)
    np.testing.assert_array_equal(mine, original)
