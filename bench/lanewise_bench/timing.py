"""Times Python calls in turns. The first contestant is "lanewise", and the last is the one to beat."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

RUNS_IN_A_ROW = 4  # The first brings the weights back into the caches that the others emptied.


class Result(NamedTuple):
    cells: list[str]
    over_default: float | None = None


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    taken = time.perf_counter() - start
    del result
    return taken


def contest(calls: Mapping[str, Callable[[], object]], rounds: int, in_a_row: int) -> Result:
    def best(call: Callable[[], object]) -> float:
        return min(seconds(call) for _ in range(in_a_row))

    return contest_of_times({name: partial(best, call) for name, call in calls.items()}, rounds)


def contest_of_times(timers: Mapping[str, Callable[[], float]], rounds: int) -> Result:
    """The median of each one's times, and the median of the rounds' ratios."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    names = list(timers)
    for turn in range(max(rounds, 1)):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            times[name].append(timers[name]())
    cells = [f"{statistics.median(times['lanewise']) * 1e3:.2f}"]
    for name in names[1:]:
        ratio = statistics.median(a / b for a, b in zip(times[name], times["lanewise"], strict=True))
        cells.append(f"{statistics.median(times[name]) * 1e3:.2f} ({ratio:.2f}×)")
    return Result(cells, ratio)
