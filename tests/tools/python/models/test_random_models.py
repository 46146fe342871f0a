"""Random models against TFLite Micro. LANEWISE_TEST_SEEDS multiplies their number."""

import os

import pytest
from tflite_judge import arena_of, check, micro_arena_of
from tflite_random import all_steps, random_model

TIMES = int(os.environ.get("LANEWISE_TEST_SEEDS", "1"))
STEPS = all_steps()


@pytest.mark.parametrize("seed", range(6 * TIMES))
@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step.__module__}.{step.__name__}")
def test_one_step(step, seed, capfd):
    model = random_model(seed, [step], 1)
    assert arena_of(check(model, seed=seed)) <= micro_arena_of(model, capfd)


@pytest.mark.parametrize("seed", range(100 * TIMES))
def test_many_steps(seed, capfd):
    model = random_model(seed, STEPS, 10)
    assert arena_of(check(model, seed=seed, pack=seed % 4 == 0)) <= micro_arena_of(model, capfd)
