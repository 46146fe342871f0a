"""What the results come to: who won each item, the means, and the targets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .results import Result, Run, geometric_mean

KINDS = {"gemm": "GEMM, M > 16", "small-m": "GEMM, M ≤ 16", "conv": "Convolution", "depthwise": "Depthwise"}
# A column shows the quickest of the contestants whose names start with its key.
COLUMNS = {
    "lanewise": "Lanewise",
    "xnnpack": "XNNPACK",
    "onednn": "oneDNN",
    "ort-u8s8": "ORT u8s8",
    "ort-u8u8": "ORT u8u8",
    "ort-s8s8": "ORT s8s8",
}
CLIFF = 1.5
SCALING_SECONDS = 200e-6


def _quickest(results: list[Result]) -> Result | None:
    return min(results, key=lambda result: result.seconds, default=None)


@dataclass(frozen=True)
class Contest:
    own: Result
    peers: list[Result]

    def column(self, key: str) -> Result | None:
        return _quickest([result for result in (self.own, *self.peers) if result.contestant.startswith(key)])

    def best_exact(self) -> Result | None:
        return _quickest([peer for peer in self.peers if not peer.saturates])

    def fastest(self) -> Result | None:
        return _quickest(self.peers)

    def lead(self, over: "Pick") -> float:
        other = over(self)
        return other.seconds / self.own.seconds if other else math.nan

    def rate(self, *prefixes: str) -> float:
        """Of the fastest peer whose name starts so, or 0. A peer's call may repeat a case's work."""
        return max((peer.rate for peer in self.peers if peer.contestant.startswith(prefixes)), default=0)

    def over(self, *prefixes: str) -> float:
        """The lead by rate, or 0."""
        return self.own.rate / self.rate(*prefixes) if self.rate(*prefixes) else 0


Pick = Callable[[Contest], Result | None]


def contests(run: Run, suite: str) -> list[Contest]:
    items: dict[str, dict[str, Result]] = {}
    for result in run.suite(suite):
        items.setdefault(result.item, {})[result.contestant] = result
    return [
        Contest(own, list(found.values())) for found in items.values() if (own := found.pop("lanewise", None))
    ]


def columns(all_contests: list[Contest]) -> dict[str, str]:
    return {key: title for key, title in COLUMNS.items() if any(one.column(key) for one in all_contests)}


def by_kind(layers: list[Contest]) -> dict[str, list[Contest]]:
    kinds = {
        title: [one for one in layers if one.own.item.startswith(f"{key}/")] for key, title in KINDS.items()
    }
    return {title: group for title, group in kinds.items() if group}


def mean_rate(group: list[Contest], pick: Pick) -> float:
    """NaN unless there is a result for every item: means of different sets do not compare."""
    return geometric_mean([result.rate if result else 0 for result in map(pick, group)])


def mean_lead(group: list[Contest], over: Pick) -> float:
    return mean_rate(group, lambda one: one.own) / mean_rate(group, over)


def multiply_peak(run: Run) -> Result | None:
    return next((result for result in run.suite("peak") if result.item == "multiply"), None)


def exact_peaks(run: Run) -> list[Result]:
    """Where no exact sequence is measured apart, the multiply instruction is itself exact."""
    return [result for result in run.suite("peak") if result.item == "exact"] or run.suite("peak")


def call_costs(run: Run) -> Iterator[tuple[str, float, float]]:
    """For each kind of call: the fixed cost, and the cost of an output channel, in nanoseconds."""
    points: dict[str, list[tuple[int, float]]] = {}
    for result in run.suite("overhead"):
        kind, _, channels = result.item.partition("/")
        if channels.isdecimal():
            points.setdefault(kind, []).append((int(channels), result.seconds * 1e9))
    for kind, line in points.items():
        (few, short), (many, long) = min(line), max(line)
        if many > few:
            slope = (long - short) / (many - few)
            yield kind, short - slope * few, slope


def speedups(run: Run) -> list[tuple[Result, float]]:
    """Each layer on one thread, and its gain from a second."""
    two = {result.item: result for result in run.suite("scaling") if result.contestant == "2-threads"}
    return [
        (one, one.seconds / two[one.item].seconds)
        for one in run.suite("scaling")
        if one.contestant == "1-thread" and one.item in two
    ]


@dataclass(frozen=True)
class Target:
    subject: str
    value: float
    goal: float | None  # None where the tier has no target.
    form: str = "{:.2f}×"
    at_most: bool = False
    remark: str = ""

    @property
    def met(self) -> bool:
        return self.goal is None or (self.value <= self.goal if self.at_most else self.value >= self.goal)


def _goal(run: Run, avx2: float | None, vnni: float | None) -> float | None:
    return {"avx2": avx2, "avxvnni": vnni, "avx512": vnni}.get(run.about("tier"))


def _suite_targets(run: Run, suite: str, shapes: str) -> Iterator[Target]:
    layers = contests(run, suite)
    subject = f"Geometric mean of {len(layers)} {shapes} / fastest peer"
    yield Target(subject, mean_lead(layers, Contest.fastest), _goal(run, 1.2, 1.15))
    leads = sorted((one.lead(Contest.fastest), one.own.item) for one in layers if one.fastest())
    if leads:
        remark = f"{leads[0][1]}; {sum(lead < 0.85 for lead, _ in leads)} below the target"
        yield Target(f"Worst of those {shapes}", leads[0][0], 0.85, remark=remark)


def _layer_targets(run: Run) -> Iterator[Target]:
    layers = contests(run, "layers")
    yield from _suite_targets(run, "layers", "shapes")
    yield from _suite_targets(run, "others", "shapes of other models")
    kinds = by_kind(layers + contests(run, "others"))
    for kind, goal in (("small-m", 1.0), ("depthwise", _goal(run, 1.8, 1.6))):
        group = kinds.get(KINDS[kind], [])
        subject = f"{KINDS[kind]}, geometric mean of {len(group)} / fastest peer"
        yield Target(subject, mean_lead(group, Contest.fastest), goal)
    for square in (one.own for one in layers if one.own.item == "gemm/square/1024"):
        for peak in exact_peaks(run):
            if peak.rate:
                subject = f"1024³ GEMM / rate of {peak.label}"
                remark = f"{square.rate:.0f} of {peak.rate:.0f} GOPS"
                yield Target(subject, square.rate / peak.rate, 0.85, "{:.0%}", remark=remark)


def _other_targets(run: Run) -> Iterator[Target]:
    for network in contests(run, "networks"):
        subject = f"{network.own.item.replace('/', ', ')} / fastest peer"
        remark = f"{network.own.seconds * 1e3:.2f} ms"
        yield Target(subject, network.lead(Contest.fastest), _goal(run, 1.15, 1.1), remark=remark)
    for kind, fixed, slope in call_costs(run):
        most = 100 if kind.startswith("prepared") else 300
        yield Target(f"Fixed cost of a call, {kind}", fixed, most, "{:.0f} ns", at_most=True)
        yield Target(f"Cost of an output channel, {kind}", slope, 0.5, "{:.2f} ns", at_most=True)
    gains = sorted((gain, one.item) for one, gain in speedups(run) if one.seconds > SCALING_SECONDS)
    if gains:
        subject = f"Two threads / one, geometric mean of {len(gains)} layers over 200 µs"
        yield Target(subject, geometric_mean([gain for gain, _ in gains]), 1.8)
        remark = f"{gains[0][1]}; {sum(gain < 1.8 for gain, _ in gains)} below the target"
        yield Target("Two threads / one, worst of those", gains[0][0], 1.8, remark=remark)
    costs = sorted((step.relative_cost, step.item) for step in run.suite("cliffs") if step.relative_cost)
    if costs:
        remark = f"{costs[-1][1]}; {sum(cost > CLIFF for cost, _ in costs)} of {len(costs)} above the target"
        yield Target(
            "Worst cost per operation / plain neighbour", costs[-1][0], CLIFF, at_most=True, remark=remark
        )
        scalar = sum(step.label.partition(" ")[0].endswith("scalar") for step in run.suite("cliffs"))
        yield Target("Steps of the sweep on a scalar kernel", scalar, 0, "{:.0f}", at_most=True)


def targets(run: Run) -> list[Target]:
    """Those that this run has the results for."""
    return [target for target in (*_layer_targets(run), *_other_targets(run)) if not math.isnan(target.value)]
