"""Runs a model with and without Lanewise, and gathers the figures of the explanation."""

import multiprocessing
import os
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import onnxruntime

from .._arrays import Array
from .._machine import tier
from ._options import CPU, PROVIDER
from ._sessions import reasons, session

Feeds = Mapping[str, Array]
Outputs = Mapping[int, Any]  # By their places among the model's.
_Result = TypeVar("_Result")
Progress = Callable[[str], None]

CONTESTANTS = ("onnxruntime", "lanewise")
_LEAST_ROUNDS = 3


@dataclass(frozen=True)
class Trial:
    model: Path
    threads: int
    choices: Mapping[str, bool]

    def create(self, contestant: str, profile: Path | None = None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, 4
        # An idle session's workers would spin beside the other one.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if profile:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
        if contestant == "lanewise":
            return session(self.model, options, [(PROVIDER, self.choices)])
        if contestant == "unoptimized":
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if contestant == "exact":
            options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(self.model, options, [CPU], enable_fallback=False)


def _seconds(
    sessions: Mapping[str, onnxruntime.InferenceSession], feeds: Feeds, budget: float, show: Progress
) -> dict[str, list[float]]:
    """In turns. A time is the better of two runs, since the first finds the other's data in the caches."""

    def once(made: onnxruntime.InferenceSession) -> float:
        before = time.perf_counter()
        made.run(None, feeds)
        return time.perf_counter() - before

    times: dict[str, list[float]] = {name: [] for name in sessions}
    start = time.perf_counter()
    while len(times["lanewise"]) < _LEAST_ROUNDS or time.perf_counter() < start + budget:
        show(f"Timing, {time.perf_counter() - start:.0f} s so far")
        for name, made in sessions.items():
            times[name].append(min(once(made), once(made)))
    return times


def _is_equal(found: Any, wanted: Any) -> bool:
    """An output may also be a list of arrays or of dictionaries, or None."""
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_is_equal, found, wanted))
    return np.array_equal(found, wanted, equal_nan=np.asarray(found).dtype.kind == "f")


def _difference(found: Any, wanted: Any) -> dict[str, Any]:
    """A figure is None if it is not finite, or if the outputs are not numbers of one shape."""
    is_numeric = all(
        isinstance(array, np.ndarray) and array.dtype.kind in "biuf" for array in (found, wanted)
    )
    if not is_numeric or found.shape != wanted.shape:
        return {"equal": _is_equal(found, wanted), "largest": None, "relative": None}
    differs = (found != wanted) & ((found == found) | (wanted == wanted))
    errors, size = (
        found[differs].astype(float) - wanted[differs],
        np.linalg.norm(wanted[np.isfinite(wanted)].astype(float)),
    )
    figures = {"largest": np.abs(errors).max(initial=0), "relative": np.linalg.norm(errors) / (size or 1)}
    return {"equal": not differs.any()} | {
        key: float(x) if np.isfinite(x) else None for key, x in figures.items()
    }


def _distance(found: Outputs, wanted: Outputs) -> float:
    return max((_difference(found[i], wanted[i])["relative"] or 0 for i in found.keys() & wanted), default=0)


def _unoptimized_error(trial: Trial, feeds: Feeds, default: Outputs) -> float | None:
    """How far ONNX Runtime is from itself. A quantized network may magnify one rounding a great deal."""
    try:
        return _distance(dict(enumerate(trial.create("unoptimized").run(None, feeds))), default)
    except Exception:  # It has some operators only in their fused forms.
        return None


def _in_new_process(function: Callable[..., _Result], *arguments: object) -> _Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def _run_exactly(trial: Trial, feeds: Feeds) -> list[Any]:
    """Where weights have no zero point, ONNX Runtime damages its heap here, and libc may report that."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    return list(trial.create("exact").run(None, feeds))


def _saturation(trial: Trial, feeds: Feeds, default: Outputs, ours: Outputs) -> dict[str, Any]:
    """ONNX Runtime's exact configuration changes nothing but the kernels that can saturate. It rewrites the
    weights, which on some models fails, crashes, or gives results that are further off than the default's."""
    unknown = {"saturates": None, "saturation_error": None}
    try:
        exact = {i: x for i, x in enumerate(_in_new_process(_run_exactly, trial, feeds)) if i in default}
    except Exception:
        return unknown
    if _distance(exact, ours) > 2 * _distance(default, ours):
        return unknown
    return {"saturates": _distance(default, exact) > 0, "saturation_error": _distance(default, exact)}


def _peak_bytes(trial: Trial, contestant: str, feeds: Feeds) -> int:
    made = trial.create(contestant)
    for _ in range(2):  # ONNX Runtime lays out its tensors anew in the second run.
        made.run(None, feeds)
    # getrusage would also count the memory of the process that started this one.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))[0])


def _shares(trial: Trial, contestant: str, feeds: Feeds) -> list[dict[str, Any]]:
    """Of the quickest of a few runs, by operator. All of Lanewise's nodes count as one operator."""
    with TemporaryDirectory() as folder:
        made = trial.create(contestant, Path(folder) / "profile")
        for _ in range(1 + _LEAST_ROUNDS):
            made.run(None, feeds)
        # Names are written as they are, so the file is not always JSON. Each event starts a line.
        events = Path(made.end_profiling()).read_text(encoding="utf-8", errors="replace").split('\n{"cat"')
    runs: list[Counter[str]] = [Counter()]
    for event in events:
        if (op := re.search(r'"op_name" : "([^"]*)"', event)) and (
            taken := re.search(r'"dur" :(\d+)', event)
        ):
            runs[-1]["Lanewise" if f'"provider" : "{PROVIDER}"' in event else op[1]] += int(taken[1])
        elif '"name" :"model_run"' in event:
            runs.append(Counter())
    times = min(runs[:-1], key=Counter.total)
    return [{"op_type": op, "share": taken / (times.total() or 1)} for op, taken in times.most_common()]


def _compare(
    trial: Trial, default: onnxruntime.InferenceSession, feeds: Feeds, budget: float, show: Progress
) -> dict[str, Any]:
    show("Running the model")
    wanted = default.run(None, feeds)
    steady = {i: again for i, again in enumerate(default.run(None, feeds)) if _is_equal(again, wanted[i])}
    ours = trial.create("lanewise")
    found = dict(enumerate(ours.run(None, feeds)))
    times = _seconds({"onnxruntime": default, "lanewise": ours}, feeds, budget, show)
    nodes = Counter((node.op_type, reason) for node, reason in reasons(ours))
    show("Looking for saturation")
    return {
        "speedup": statistics.median(
            a / b for a, b in zip(times["onnxruntime"], times["lanewise"], strict=True)
        ),
        "seconds": {name: statistics.median(taken) for name, taken in times.items()},
        "outputs": [
            {"name": output.name, "random": i not in steady} | _difference(found[i], wanted[i])
            for i, output in enumerate(default.get_outputs())
        ],
        "unoptimized_error": _unoptimized_error(trial, feeds, steady),
        "nodes_taken": sum(count for (_, reason), count in nodes.items() if not reason),
        "nodes_left": [
            {"op_type": op, "count": count, "reason": reason}
            for (op, reason), count in nodes.most_common()
            if reason
        ],
    } | _saturation(trial, feeds, steady, found)


def measure(
    trial: Trial, default: onnxruntime.InferenceSession, feeds: Feeds, budget: float, show: Progress
) -> dict[str, Any]:
    result = {"model": str(trial.model), "tier": tier(), "threads": trial.threads}
    result |= _compare(trial, default, feeds, budget, show)
    peaks, shares = {}, {}
    for name in CONTESTANTS:
        show(f"Profiling {name}")
        shares[name] = _shares(trial, name, feeds)
        show(f"Measuring the memory of {name}")
        peaks[name] = _in_new_process(_peak_bytes, trial, name, feeds)
    return result | {"peak_bytes": peaks, "time_by_operator": shares}
