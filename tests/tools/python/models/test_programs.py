"""Imported models and lanewise run, bit for bit against TFLite Micro.

LANEWISE_TEST_COMMAND replaces the lanewise command, as with an emulator and a cross build.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from published import MODELS, read
from test_importer import dense_on_sequences
from tflite_graph import Graph, serialize
from tflite_judge import as_stored, expected, random_runs
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema
from tflite_random import all_steps, random_model

import lanewise
from lanewise.tflite import import_model

NATIVE = Path(os.environ["LANEWISE_LIBRARY"]).resolve().parent / "bin" / "lanewise"
COMMAND = shlex.split(os.environ.get("LANEWISE_TEST_COMMAND", "")) or [NATIVE]
MLPERF = [name for name in MODELS if name.startswith("mlperf-tiny/")]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line, status=0):
    done = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def compare(model, inputs, outputs=1, **options):
    """Lanewise takes the whole batch at once, and TFLite Micro one item at a time."""
    Path("p.lwp").write_bytes(import_model(model, **options))
    np.save("x.npy", inputs)
    command("run p.lwp x.npy --output " + ",".join(f"y{n}.npy" for n in range(outputs)))
    for n, found in enumerate(lanewise.Program("p.lwp").run(inputs)):
        np.testing.assert_array_equal(found, np.load(f"y{n}.npy"), strict=True)
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    for index, item in enumerate(inputs):
        interpreter.set_input(item[None], 0)
        interpreter.invoke()
        for n in range(outputs):
            np.testing.assert_array_equal(
                np.load(f"y{n}.npy")[index], interpreter.get_output(n)[0], strict=True
            )


@pytest.mark.parametrize("name", MLPERF)
def test_mlperf_tiny_in_batches(name):
    model = read(name)
    shape = runtime.Interpreter.from_bytes(model).get_input_details(0)["shape"][1:]
    rng = np.random.default_rng(1)
    levels = [(-128, 128), (-128, -100), (-20, 20), (70, 100), (0, 128), (127, 128)]
    inputs = np.array([rng.integers(*level, shape) for level in levels], np.int8)
    # A softmax saturates and would hide a wrong bit, so the tensor before the last operator counts too.
    opened = schema.ModelT.InitFromPackedBuf(model)
    graph = opened.subgraphs[0]
    graph.outputs = [graph.outputs[0], graph.operators[-1].inputs[0]]
    compare(serialize(opened), inputs, 2)
    compare(serialize(opened), inputs[:2], 2, pack=True)


@pytest.mark.parametrize("source", [*MODELS, *range(20)])
def test_published_and_random_models(source):
    model = read(source) if isinstance(source, str) else random_model(source, all_steps(), 10)
    runs = random_runs(model, 1)
    wanted = expected(model, runs)[0]
    Path("p.lwp").write_bytes(import_model(model))
    for n, values in enumerate(runs[0]):
        np.save(f"x{n}.npy", as_stored(values))
    inputs, outputs = [f"x{n}.npy" for n in range(len(runs[0]))], [f"y{n}.npy" for n in range(len(wanted))]
    command(f"run p.lwp {' '.join(inputs)} --output {','.join(outputs)}")
    for path, values in zip(outputs, wanted, strict=True):
        np.testing.assert_array_equal(np.load(path), values, strict=True)


def every_operator(seed=1):
    g = Graph(seed)
    x = g.tensor([1, 9, 8, 3], dtype="FLOAT32")
    q = g.add("QUANTIZE", [x], g.activation(9, 8, 3))
    conv = g.activation(5, 8, 4)
    g.add(
        "CONV_2D",
        g.weights(q, [4, 3, 2, 3], 0),
        conv,
        "Conv2D",
        strideH=2,
        strideW=1,
        dilationWFactor=2,
        fusedActivationFunction=seed % 4,
    )
    deep = g.activation(3, 3, 8)
    g.add(
        "DEPTHWISE_CONV_2D",
        g.weights(conv, [1, 3, 3, 8], 3),
        deep,
        "DepthwiseConv2D",
        padding=1,
        strideH=1,
        strideW=2,
        depthMultiplier=2,
    )
    row = g.tensor([8], 0.01, 3, g.rng.integers(-128, 128, 8, np.int8))
    product = g.add("MUL", [deep, row], g.activation(3, 3, 8), "Mul")
    ends = [g.add("ADD", [product, deep], g.tensor([1, 3, 3, 8], 0.06, 5), "Add", fusedActivationFunction=3)]
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        ends.append(
            g.add(
                name,
                ends[:1],
                g.tensor([1, 2, 3, 8], 0.06, 5),
                "Pool2D",
                strideH=2,
                strideW=1,
                filterHeight=2,
                filterWidth=3,
            )
        )
    ends.append(g.add("RESHAPE", [ends[1]], g.tensor([1, 48], 0.06, 5)))
    scores = g.add(
        "FULLY_CONNECTED", g.weights(ends[2], [10, 48], 0, seed % 2), g.activation(10), "FullyConnected"
    )
    quant, axis = g.tensors[scores].quantization, g.tensor([1], values=np.ones(1, np.int32), dtype="INT32")
    tall, flat = (g.tensor(shape, quant.scale[0], quant.zeroPoint[0]) for shape in ([1, 1, 10], [1, 10]))
    g.add("SQUEEZE", [g.add("EXPAND_DIMS", [scores, axis], tall)], flat, "Squeeze", squeezeDims=[1])
    chances = g.add("SOFTMAX", [flat], g.tensor([1, 10], 1 / 256, -128), "Softmax", beta=0.7)
    real = g.add("DEQUANTIZE", [chances], g.tensor([1, 10], dtype="FLOAT32"))
    return g.file([x], [real, flat, *ends[::-1]])


@pytest.mark.parametrize("seed", range(4))
def test_every_operator(seed):
    inputs = np.random.default_rng(seed).normal(0, 2, (3, 9, 8, 3)).astype(np.float32)
    compare(every_operator(seed), inputs, 6, pack=seed > 1)


def test_all_unsupported_operators_are_listed_at_once():
    g = Graph()
    x, wide = g.activation(4), g.tensor([1, 4], dtype="FLOAT32")
    for name in ("TOPK_V2", "RFFT2D", "TOPK_V2"):
        g.add(name, [x], g.activation(4))
    g.add("CONV_2D", [wide, x], wide)
    with pytest.raises(
        lanewise.Error, match=r"1 x CONV_2D on float32, int8 -> float32\n  1 x RFFT2D\n  2 x TOPK_V2"
    ):
        import_model(g.file([x], [wide]))


def test_missing_quantization_names_the_tensor():
    g = Graph()
    x, y = g.activation(4), g.tensor([1, 4])
    g.tensors[y].name = "sum"
    with pytest.raises(lanewise.Error, match="'sum' is int8, but its quantization is missing"):
        import_model(g.file([x], [g.add("ADD", [x, x], y, "Add")]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [every_operator, dense_on_sequences])
def test_a_damaged_model_gives_a_program_or_an_error(make):
    model, rng, refused = make(), np.random.default_rng(1), 0
    for trial in range(300):
        damaged = bytearray(model if trial % 10 else model[: rng.integers(1, len(model))])
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 7, 128, 255])
        try:
            import_model(bytes(damaged))
        except lanewise.Error:
            refused += 1
    assert 30 <= refused < 300


def test_the_commands():
    g = Graph()
    a, b, y = (g.tensor([1, 2], scale, 1) for scale in (0.5, 0.25, 0.25))
    g.tensors[b].name = "b"
    Path("m.tflite").write_bytes(g.file([a, b], [g.add("ADD", [a, b], y, "Add")]))
    environment = os.environ | {"PYTHONPATH": str(Path(lanewise.__file__).parents[1])}
    subprocess.run(
        [sys.executable, "-m", "lanewise.tflite", "m.tflite", "p.lwp", "--batch", "3"],
        env=environment,
        check=True,
    )
    np.save("a.npy", np.array([[1.0, -2.0]]))
    np.save("b.npy", np.array([[2, 4]], np.int8))
    np.save("two.npy", np.zeros((2, 2), np.int8))
    np.save("wide.npy", np.zeros((1, 2), np.int32))
    assert "batch = 3" in command("inspect p.lwp")
    assert command("run p.lwp b=b.npy a.npy") == "t#2: int8[1, 2] = 6 -4\n"
    assert command("run p.lwp a.npy b.npy --dequantize") == "t#2: fp32[1, 2] = 1.25 -1.25\n"
    assert re.search(r"(?s)0 +[\d.]+ us  binary.* us  scheduled", command("run p.lwp a.npy b.npy --time"))
    assert "has 2 inputs, but 1 is given" in command("run p.lwp a.npy", 2)
    assert command("run p.lwp a.npy two.npy") == "t#2: int8[2, 2] = 4 -8 4 -8\n"
    assert "'batch' is 4 by --bind" in command("run p.lwp a.npy b.npy --bind batch=4", 1)
    assert "but input 'b' is int8" in command("run p.lwp a.npy wide.npy", 1)
    assert "python -m lanewise.tflite" in command("run m.tflite a.npy", 1)
    Path("p.lwp").write_bytes(Path("p.lwp").read_bytes()[:-1])
    assert "cut short" in command("run p.lwp a.npy b.npy", 1)
