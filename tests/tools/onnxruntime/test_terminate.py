"""RunOptions.terminate, on a model that is a single node to ONNX Runtime."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from graphs import Graph, exact, lanewise_session, operators_left, options

import lanewise.onnxruntime

WIDTH, LAYERS, MANY_ROWS = 256, 300, 100_000


@pytest.fixture(scope="module")
def model():
    """Its outputs are the first layer's and the last one's."""
    g = Graph()
    values, weights = [g.input((1, WIDTH), ["rows", WIDTH])], g.weights((WIDTH, WIDTH))
    for _ in range(LAYERS):
        values.append(g.apply("MatMul", [values[-1], weights], y=values[0]))
    return g.model(values[1], values[-1])


def start_long_run(made, pool, choices):
    """It returns once the first layer has written, with the run and the last layer's output."""
    binding, outputs = made.io_binding(), np.zeros((2, MANY_ROWS, WIDTH), np.uint8)
    binding.bind_cpu_input("x1", np.tile(np.arange(WIDTH, dtype=np.uint8), (MANY_ROWS, 1)))
    for wanted, array in zip(made.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(wanted.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    run = pool.submit(made.run_with_iobinding, binding, choices)
    while not outputs[0, 0].any() and not run.done():
        time.sleep(0.001)
    return run, outputs[1]


@pytest.mark.parametrize("threads", [1, 2])
def test_it_stops_its_own_runs_between_two_steps(model, threads):
    made = lanewise_session(model, threads=threads, log=4)
    assert not operators_left(made)
    feeds = {"x1": Graph().integers((3, WIDTH), np.uint8)}
    wanted = exact(model).run(None, feeds)
    choices = [onnxruntime.RunOptions() for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        runs = [start_long_run(made, pool, each) for each in choices]
        for each, (run, last) in zip(choices, runs, strict=True):
            np.testing.assert_array_equal(made.run(None, feeds), wanted)
            assert not run.done()
            each.terminate = True
            with pytest.raises(Exception, match="Lanewise: Exiting due to terminate flag"):
                run.result()
            assert not last.any()
    choices[0].terminate = False
    np.testing.assert_array_equal(made.run(None, feeds, choices[0]), wanted)


def test_it_stops_a_run_in_the_parallel_execution_mode(model):
    settings, choices = options(log=4), onnxruntime.RunOptions()
    settings.execution_mode, settings.inter_op_num_threads = onnxruntime.ExecutionMode.ORT_PARALLEL, 3
    made = lanewise.onnxruntime.session(model.SerializeToString(), settings)
    with ThreadPoolExecutor(1) as pool:
        run, last = start_long_run(made, pool, choices)
        choices.terminate = True
        with pytest.raises(Exception, match="Lanewise: Exiting due to terminate flag"):
            run.result()
    assert not last.any()
    assert made.run(None, {"x1": np.ones((3, WIDTH), np.uint8)})[1].shape == (3, WIDTH)
