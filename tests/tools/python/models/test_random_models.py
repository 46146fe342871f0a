"""Random models against TFLite Micro. LANEWISE_TEST_SEEDS multiplies their number."""

import os

import pytest
from tflite_judge import arena_of, check, micro_arena_of
from tflite_random import all_steps, random_model

TIMES = int(os.environ.get("LANEWISE_TEST_SEEDS", "1"))
STEPS = all_steps()
# What docs/guides/tflite.md says may need more memory than in TFLite Micro.
COMPOSED = {"add_n", "cumsum", "select", "branch", "loop", "moving_slice", "moving_update"}
ON_FLOATS = {"float_of_integers", "l2_normalize", "pool"}


@pytest.mark.parametrize("seed", range(6 * TIMES))
@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step.__module__}.{step.__name__}")
def test_one_step(step, seed, capfd):
    model = random_model(seed, [step], 1)
    program = check(model, seed=seed)
    is_float = program.outputs[0].dtype == "float32"
    if step.__name__ not in COMPOSED and not (is_float and step.__name__ in ON_FLOATS):
        assert arena_of(program) <= micro_arena_of(model, capfd)


@pytest.mark.parametrize("seed", range(50 * TIMES))
def test_many_steps(seed):
    check(random_model(seed, STEPS, 10), seed=seed, pack=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(60 * TIMES))
def test_the_arena_of_many_steps(seed, capfd):
    model = random_model(seed, [step for step in STEPS if step.__name__ not in COMPOSED | ON_FLOATS], 10)
    assert arena_of(check(model, seed=seed)) <= micro_arena_of(model, capfd)
