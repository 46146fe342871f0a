"""Compares an imported model with TFLite Micro, bit for bit."""

import re

import numpy as np
from numpy.testing import assert_array_equal
from tflite_micro.python.tflite_micro import runtime

import lanewise
from lanewise import _core
from lanewise.tflite import import_model


def interpreter_for(model):
    return runtime.Interpreter.from_bytes(model, arena_size=(1 << 20) + 4 * len(model))


def random_values(rng, shape, dtype):
    """Integers fill their type's range or a part of it, with a few at its ends."""
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 2, shape).astype(dtype)
    if np.dtype(dtype).kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    least, most = max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 1)
    part = int(rng.choice([1, 1, 4, 16]))
    values = rng.integers(least // part, most // part, shape, endpoint=True)
    return np.where(rng.random(shape) < 0.03, rng.choice([least, most], shape), values).astype(dtype)


def random_runs(model, count=3, seed=0):
    """For each run, a list of inputs."""
    rng, interpreter = np.random.default_rng(seed), interpreter_for(model)
    details = [interpreter.get_input_details(n) for n in range(_graph_of(model).InputsLength())]
    return [
        [random_values(rng, tuple(each["shape"]), each["dtype"]) for each in details] for _ in range(count)
    ]


def _graph_of(model):
    return runtime.schema_fb.Model.GetRootAs(model).Subgraphs(0)


def expected(model, runs):
    """For each run, TFLite Micro's outputs. State carries over. A program has uint8 for bool."""
    interpreter, results = interpreter_for(model), []
    for inputs in runs:
        for n, values in enumerate(inputs):
            interpreter.set_input(values, n)
        interpreter.invoke()
        results.append(
            [as_stored(interpreter.get_output(n)) for n in range(_graph_of(model).OutputsLength())]
        )
    return results


def as_stored(values):
    return np.array(values, np.uint8 if values.dtype == bool else values.dtype)


def arena_of(program):
    """Its bytes without the state, which TFLite Micro keeps apart, and rounded up as TFLite Micro's are."""
    loaded = _core.load_program(bytes(program))
    state = [
        len(_core.tensor_bytes(loaded, index) or b"") for index in _core.program_tensors(loaded, "persistent")
    ]
    whole = int.from_bytes(bytes(program)[72:80], "little")  # In the record of the first memory.
    return -(-whole // 16) * 16 - sum(-(-size // 16) * 16 for size in state)


def micro_arena_of(model, capfd):
    interpreter_for(model).print_allocations()
    return int(re.search(r"head (\d+)", "".join(capfd.readouterr()))[1])


def check(model, runs=3, seed=0, **options):
    """`runs` is a count, or for each run a list of inputs. `options` go to the importer."""
    runs = random_runs(model, runs, seed) if isinstance(runs, int) else runs
    program = lanewise.Program(import_model(model, **options))
    for index, (inputs, wanted) in enumerate(zip(runs, expected(model, runs), strict=True)):
        found = program.run(*map(as_stored, inputs))
        for n, pair in enumerate(zip(found, wanted, strict=True)):
            assert_array_equal(*pair, err_msg=f"output {n} of run {index}", strict=True)
    return program
