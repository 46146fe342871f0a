"""Whole TFLite models beside LiteRT with XNNPACK, from Python and with each side's default settings.
A run takes an array and gives new ones."""

import argparse
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from ai_edge_litert import __version__ as litert_version
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

import lanewise
from lanewise.tflite import import_model

from .timing import contest_of_times

_SECONDS_IN_A_ROW = 0.004


def _litert(model: Path, threads: int, inputs: list[NDArray[np.generic]]) -> Callable[[], object]:
    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    feeds = list(zip((each["index"] for each in interpreter.get_input_details()), inputs, strict=True))
    outputs = [each["index"] for each in interpreter.get_output_details()]

    def run() -> object:
        for index, values in feeds:
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    run()
    return run


def _runs_in_litert(model: Path) -> bool:
    """Tried in a child, since LiteRT overruns its buffers on some models that only TFLite Micro takes."""
    trial = (
        "import sys; from ai_edge_litert.interpreter import Interpreter;"
        "each = Interpreter(sys.argv[1]); each.allocate_tensors(); each.invoke(); del each"
    )
    return not subprocess.run(
        [sys.executable, "-c", trial, model], capture_output=True, check=False
    ).returncode


def _timer(run: Callable[[], object]) -> Callable[[], float]:
    """It gives milliseconds, so that the contest's cells are microseconds."""
    timer = timeit.Timer(run)
    count = max(3, int(_SECONDS_IN_A_ROW / min(timer.repeat(3, 1))))
    return lambda: timer.timeit(count) / count * 1e3


def cells_of(model: Path, threads: int, rounds: int) -> list[str]:
    program, rng = lanewise.Program(import_model(model)), np.random.default_rng(1)
    inputs = [rng.integers(-128, 128, each.shape).astype(each.dtype) for each in program.inputs]
    ours = _timer(lambda: program.run(*inputs))
    if not _runs_in_litert(model):
        return [f"{median(ours() for _ in range(rounds)) * 1e3:.2f}", "fails"]
    theirs = _timer(_litert(model, threads, inputs))
    return contest_of_times({"lanewise": ours, "litert": theirs}, rounds).cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh tflite", description=__doc__)
    parser.add_argument(
        "models", type=Path, nargs="*", help="by default, the whole models in LANEWISE_TEST_DATA"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    folder = os.environ.get("LANEWISE_TEST_DATA")
    models = options.models or (sorted(Path(folder).glob("*/*.tflite")) if folder else [])
    if not models:
        parser.error("name some .tflite files, or set LANEWISE_TEST_DATA")
    lanewise.set_threads(options.threads)
    print(f"Microseconds a run: {lanewise.tier()}, LiteRT {litert_version}, threads: {options.threads}\n")
    print("| Model | Lanewise | LiteRT |\n|---|--:|--:|")
    for model in models:
        try:
            print(f"| {model.stem} | {' | '.join(cells_of(model, options.threads, options.rounds))} |")
        except (OSError, lanewise.Error) as error:
            sys.exit(f"bench.sh: {model}: {error}")


if __name__ == "__main__":
    main()
