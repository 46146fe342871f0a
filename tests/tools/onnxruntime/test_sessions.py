"""Sessions as users hold them: options, threads, changing shapes, and mistakes."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, alone, exact, lanewise_session, options

import lanewise.onnxruntime
from lanewise.onnxruntime import PROVIDER, Node, session, taken_nodes


@pytest.fixture(scope="module")
def model():
    g = Graph()
    x = g.input((1, 32, 8, 8), ["n", "c", "h", "w"])
    return g.model(g.apply("Add", [g.conv(g.conv(x, 32, 32), 32, 32, pads=[2] * 4), x], scale=4))


def feeds(seed, shape):
    return {"x1": Graph(seed).integers(shape, np.uint8)}


def test_it_is_an_ordinary_session_of_a_path_or_of_bytes(model, tmp_path):
    path = tmp_path / "modèle 1.onnx"
    copy = onnx.load_from_string(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, size_threshold=100)
    given = feeds(0, (1, 32, 8, 8))
    for source in path, str(path), model.SerializeToString():
        made = session(source)
        assert type(made) is onnxruntime.InferenceSession
        assert made.get_providers() == [PROVIDER, "CPUExecutionProvider"]
        assert taken_nodes(made) == [Node(node.name, node.op_type) for node in model.graph.node]
        np.testing.assert_array_equal(made.run(None, given)[0], exact(model).run(None, given)[0])
    assert taken_nodes(alone(model)) == []


def test_it_prints_nothing(capfd):
    g = Graph()
    session(g.model(g.node("BitwiseNot", [g.conv(g.input((1, 4, 4, 4)), 4, 4).name])).SerializeToString())
    assert capfd.readouterr() == ("", "")


def test_options_serve_several_sessions_and_set_the_threads(model, capfd):
    shared = options(log=1)
    for threads in 1, 3, 3, 0:
        shared.intra_op_num_threads = threads
        session(model.SerializeToString(), shared).run(None, feeds(0, (1, 32, 8, 8)))
        wanted = threads or len(os.sched_getaffinity(0))
        assert re.findall(r"for (\d+) threads", capfd.readouterr().err) == [str(wanted)]


def test_runs_start_no_threads_and_give_the_same_bits_with_any(model):
    given, results = feeds(1, (2, 32, 64, 64)), []
    for threads in 1, 2, 5:
        made = lanewise_session(model, threads=threads)
        before = set(Path("/proc/self/task").iterdir())
        results.append(made.run(None, given)[0])
        assert set(Path("/proc/self/task").iterdir()) <= before
        np.testing.assert_array_equal(results[-1], results[0])


def test_a_kept_plan_reads_each_run_s_own_input(model):
    ours, theirs = lanewise_session(model), exact(model)
    cases = [feeds(seed, (1, 32, 8, 8)) for seed in range(3)]  # All alive, so at different addresses.
    for case in cases:
        np.testing.assert_array_equal(ours.run(None, case)[0], theirs.run(None, case)[0])


def test_concurrent_runs_with_more_shapes_than_plans_are_kept(model):
    ours, theirs = lanewise_session(model, threads=2), exact(model)
    cases = [feeds(i, (i % 3, 32, 3 + i, 30 - i)) for i in range(14)]
    wanted = [theirs.run(None, case)[0] for case in cases]

    def check(i):
        np.testing.assert_array_equal(ours.run(None, cases[i])[0], wanted[i], strict=True)

    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(check, np.random.default_rng(0).integers(14, size=400)))) == 400


@pytest.mark.parametrize("level", onnxruntime.GraphOptimizationLevel.__members__.values())
def test_every_level_of_optimization_without_an_arena(model, level):
    settings, given = options(), feeds(2, (1, 32, 9, 9))
    settings.graph_optimization_level, settings.enable_cpu_mem_arena = level, False
    settings.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    found = session(model.SerializeToString(), settings).run(None, given)[0]
    np.testing.assert_array_equal(found, exact(model).run(None, given)[0])


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 31, 8, 8), r"Lanewise: QLinearConv\d+: the input has 31 channels, but the weights take 32"),
        ((1, 32, 2, 8), r"Lanewise: QLinearConv\d+: the input's axis 2 has size 2, too small for the window"),
    ],
)
def test_a_wrong_shape_is_named_and_the_session_goes_on(model, shape, message):
    made = lanewise_session(model)
    with pytest.raises(Exception, match=message):
        made.run(None, feeds(0, shape))
    assert made.run(None, feeds(0, (1, 32, 8, 8)))[0].shape == (1, 32, 8, 8)


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Add", {}, "sizes 3 and 4 on axis -2 do not broadcast"),
        ("Concat", {"axis": 1}, "input 1 differs from the first outside axis 1"),
        ("MatMul", {}, "the first input has 5 columns, but the second 4 rows"),
    ],
)
def test_inputs_that_do_not_agree(op, attributes, message):
    g = Graph()
    y = g.apply(op, [g.input((3, 5), [None, None]), g.input((4, 5), [None, None])], **attributes)
    with pytest.raises(Exception, match=message):
        lanewise_session(g.model(y)).run(None, g.feeds)


@pytest.mark.parametrize("values", [[], [0, 0], [1e-42, 0], [np.nan, 1], [np.inf, 1], [3e38, -3e38]])
def test_odd_inputs_of_dynamic_quantization_still_run(values):
    g = Graph()
    x, w = g.feed(np.float32(values).reshape(-1, 2)), g.weights((2, 3))
    model = g.model(g.node("DynamicQuantizeMatMul", [x, *g.triple(w)], domain="com.microsoft"))
    found, wanted = (made.run(None, g.feeds)[0] for made in (lanewise_session(model), exact(model)))
    assert found.shape == wanted.shape
    if np.all(np.abs(values) < 1):
        np.testing.assert_allclose(found, wanted, atol=1e-38)


def test_the_library_alone_serves_any_language(model):
    session(model.SerializeToString())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    plain, wrong = options(), options()
    plain.add_provider_for_devices(devices, {})
    assert onnxruntime.InferenceSession(model.SerializeToString(), plain).get_providers()[0] == PROVIDER
    wrong.add_provider_for_devices(devices, {"threads": "many"})
    with pytest.raises(Exception, match='the option threads is "many"'):
        onnxruntime.InferenceSession(model.SerializeToString(), wrong, enable_fallback=False)


def test_it_exports_two_names_and_links_no_runtime():
    path = lanewise.onnxruntime.library_path()
    names = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", path], text=True)
    assert names.split() == ["CreateEpFactories", "LanewiseWatchNodes", "ReleaseEpFactory"]
    needed = re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", path], text=True))
    assert needed and not any("onnx" in name or "c++" in name for name in needed)


def test_an_unknown_tier_is_an_error_and_no_quiet_fallback(model):
    program = "import sys, lanewise.onnxruntime as o; o.session(sys.stdin.buffer.read())"
    environment = os.environ | {"LANEWISE_ISA": "avx3"}
    ran = subprocess.run(
        [sys.executable, "-c", program], input=model.SerializeToString(), env=environment, capture_output=True
    )
    assert ran.returncode == 1
    assert b"avx3" in ran.stderr


@pytest.mark.parametrize("version", ["1.9.0", "1.23.2", "1.24.3"])
def test_an_older_runtime_is_refused(model, monkeypatch, version):
    monkeypatch.setattr(onnxruntime, "__version__", version)
    with pytest.raises(lanewise.Error, match=rf"is {version}, but 1\.24\.4 or later"):
        session(model.SerializeToString())


def test_options_may_name_the_cpu_provider(model, tmp_path):
    settings = options(threads=2)
    settings.add_provider("CPUExecutionProvider", {})
    settings.add_session_config_entry("mine", "kept")
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    for _ in range(2):
        made = session(model.SerializeToString(), settings)
        assert len(taken_nodes(made)) == len(model.graph.node)
        assert made.get_session_options().get_session_config_entry("mine") == "kept"
        assert made.get_session_options().intra_op_num_threads == 2
        Path(made.end_profiling()).unlink()
        assert not list(tmp_path.iterdir())


def test_after_the_cpu_provider_it_names_a_product_that_it_cannot_take(model):
    session(model.SerializeToString())
    late = options(log=4)
    late.add_provider("CPUExecutionProvider", {})
    late.add_provider_for_devices([d for d in onnxruntime.get_ep_devices() if d.ep_name == PROVIDER], {})
    made = onnxruntime.InferenceSession(model.SerializeToString(), late, enable_fallback=False)
    with pytest.raises(
        Exception, match=rf'node "QLinearConv\d+" would stay .* add {PROVIDER} to the options before'
    ):
        made.run(None, feeds(0, (1, 32, 8, 8)))
    assert taken_nodes(session(model.SerializeToString(), late))


def test_options_may_name_lanewise_already(model):
    session(model.SerializeToString())
    settings = options()
    settings.add_provider_for_devices([d for d in onnxruntime.get_ep_devices() if d.ep_name == PROVIDER], {})
    assert taken_nodes(session(model.SerializeToString(), settings))
