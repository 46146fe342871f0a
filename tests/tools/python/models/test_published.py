"""Published models against TFLite Micro, and damaged copies of them."""

import numpy as np
import pytest
from published import MODELS, read
from tflite_graph import serialize
from tflite_judge import arena_of, check, micro_arena_of
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

import lanewise
from lanewise.tflite import import_model


def with_every_tensor_as_output(file):
    """A classifier saturates, and would hide a wrong bit in its layers."""
    model = schema.ModelT.InitFromPackedBuf(file)
    graph = model.subgraphs[0]
    written = [index for each in graph.operators if each.outputs is not None for index in each.outputs]
    graph.outputs = [index for index in written if graph.tensors[index].type != schema.TensorType.RESOURCE]
    return serialize(model)


@pytest.mark.parametrize("name", MODELS)
def test_bits_and_arena(name, capfd):
    model = read(name)
    runs = 1 if len(model) > 1 << 20 else 100 if "wake" in name else 4
    assert arena_of(check(model, runs)) <= micro_arena_of(model, capfd)
    if "int16" not in name:
        check(with_every_tensor_as_output(model), runs, seed=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["wake-words/vad", "tflite-micro/trained_lstm_int8", "tflite-micro/int16/pad0"]
)
def test_a_damaged_model_gives_a_program_or_an_error(name):
    model, rng, refused = read(name), np.random.default_rng(1), 0
    words = np.frombuffer(model, "<u4", len(model) // 4)
    small = np.flatnonzero(words < 1 << 12)  # Sizes, counts, indices and offsets, rather than weights.
    for _ in range(60):
        damaged = words.copy()
        damaged[rng.choice(small)] = rng.choice([0, 1, 2, 3, 5, 1000, 2**31 - 1, 2**31, 2**32 - 1])
        try:
            import_model(damaged.tobytes())
        except lanewise.Error:
            refused += 1
    assert 10 <= refused < 60
