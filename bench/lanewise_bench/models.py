"""Whole ONNX models through the provider, beside ONNX Runtime alone. A model's inputs are in the .npz file of
the same name."""

import argparse
import statistics
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

import lanewise.onnxruntime

from . import memory
from .timing import RUNS_IN_A_ROW, Result, contest

CONTESTANTS = ("lanewise", "exact", "default")
MOST_CREATIONS = 6


def create(contestant: str, model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # An idle session's workers would spin beside the next contestant.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if contestant == "lanewise":
        return lanewise.onnxruntime.session(model, options)
    if contestant == "exact":
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def check_files(models: Iterable[Path]) -> None:
    for file in (path for model in models for path in (model, model.with_suffix(".npz"))):
        if not file.is_file():
            sys.exit(f"bench.sh: {file} is not a file")


def _summary(ratios: Mapping[str, float]) -> str:
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return f"the geometric mean is {mean:.2f}×, and the worst is {worst} at {ratios[worst]:.2f}×"


def _stray(found: Any, wanted: Any) -> str:
    if np.shape(found) != np.shape(wanted):
        return "another shape"
    differences = np.abs(np.asarray(found, np.float64) - wanted)
    if not differences.any():
        return "equal"
    share, most = np.mean(differences > 0), differences.max() / np.ptp(wanted)
    return f"{share:.0%} differ, by up to {most:.1%} of their range"


def _measure(model: Path, threads: int, rounds: int) -> tuple[Result, ...]:
    feeds = dict(np.load(model.with_suffix(".npz")))
    runs = {}
    for name in CONTESTANTS:
        try:
            runs[name] = partial(create(name, model, threads).run, None, feeds)
        except Fail:
            # Without VNNI, the exact configuration rewrites the weights, and that fails on some models.
            if name != "exact":
                raise
    outputs = {name: run()[0] for name, run in runs.items()}
    results = (
        contest(runs, rounds, RUNS_IN_A_ROW),
        contest(
            {name: partial(create, name, model, threads) for name in runs}, min(rounds, MOST_CREATIONS), 1
        ),
        Result(*memory.contest(list(runs), model, threads)),
    )
    if "exact" in runs:
        return *results, Result([_stray(outputs[name], outputs["exact"]) for name in ("lanewise", "default")])
    for result in results:
        result.cells.insert(1, "fails")
    return *results, Result(["no exact one"] * 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh models", description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    check_files(options.models)
    rows = {
        (model.stem, threads): _measure(model, threads, options.rounds)
        for model in options.models
        for threads in options.threads
    }
    print(f"ONNX Runtime {onnxruntime.__version__}. A ratio above 1 is in Lanewise's favour.")
    times = "Lanewise | ONNX Runtime, exact | ONNX Runtime, default"
    tables = ("A run, in ms", times), ("Creating a session, in ms", times), ("Peak memory, in MB", times)
    for part, (title, head) in enumerate(
        [*tables, ("The first output, beside the exact one", "Lanewise | Default")]
    ):
        print(f"\n### {title}\n\n| Model | Threads | {head} |\n|---|{'--:|' * (head.count('|') + 2)}")
        ratios: dict[int, dict[str, float]] = {}
        for (name, threads), results in rows.items():
            cells, ratio = results[part]
            print(f"| {name} | {threads} | {' | '.join(cells)} |")
            if ratio is not None:
                ratios.setdefault(threads, {})[name] = ratio
        for threads, by_model in ratios.items():
            print(f"\nOver the default on {threads} thread{'s' * (threads != 1)}, {_summary(by_model)}.")


if __name__ == "__main__":
    main()
