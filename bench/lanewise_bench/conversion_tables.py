"""The report's tables of conversions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from .document import Table
from .results import Result, Run, geometric_mean

SUITES = ("convert", "convert_cliffs")
_PEERS = {"onednn": "oneDNN", "numpy": "numpy", "ml_dtypes": "ml_dtypes"}


@dataclass(frozen=True)
class _Job:
    name: str  # place/group/variant
    results: dict[str, Result]

    def rate(self, contestant: str) -> float:
        return self.results[contestant].rate if contestant in self.results else math.nan

    def over(self, rivals: list[str]) -> float:
        best = max((self.rate(rival) for rival in rivals if rival in self.results), default=0.0)
        return self.rate("lanewise") / best if best else math.nan


def _jobs(run: Run, suite: str) -> list[_Job]:
    items: dict[str, dict[str, Result]] = {}
    for result in run.suite(suite):
        items.setdefault(result.item, {})[result.contestant] = result
    return [_Job(name, results) for name, results in items.items() if "lanewise" in results]


def _show(form: str, value: float) -> str:
    return form.format(value) if value > 0 else ""


def _target(title: str, jobs: list[_Job], rivals: list[str], goal: float) -> Iterator[list[str]]:
    leads = {job.name: lead for job in jobs if (lead := job.over(rivals)) > 0}
    if leads:
        worst, met = min(leads, key=leads.__getitem__), sum(lead >= goal for lead in leads.values())
        mean, least = geometric_mean(list(leads.values())), f"{leads[worst]:.2f}× {worst.partition('/')[2]}"
        yield [title, f"≥ {goal}×", f"{met} of {len(leads)}", f"{mean:.2f}×", least]


def summary(run: Run) -> Table:
    jobs = _jobs(run, "convert")

    def among(place: str, contiguous: bool) -> list[_Job]:
        return [
            job for job in jobs if job.name.startswith(place) and ("contiguous" in job.name) == contiguous
        ]

    rows = [
        *_target("Contiguous, out of cache, over memcpy", among("far", True), ["memcpy"], 0.9),
        *_target("Contiguous, in cache, over the best peer", among("near", True), list(_PEERS), 1),
        *_target("Layouts, out of cache, over memcpy", among("far", False), ["memcpy"], 0.6),
        *_target("Layouts, in cache, over the best peer", among("near", False), list(_PEERS), 2),
        *_target("Packing 4096 × 4096, over memcpy", among("pack", False), ["memcpy"], 0.3),
    ]
    times = [job.results["lanewise"].seconds * 1e9 for job in among("call", False)]
    if times:
        met = f"{sum(time < 200 for time in times)} of {len(times)}"
        rows.append(
            ["16 elements", "< 200 ns", met, f"{geometric_mean(times):.0f} ns", f"{max(times):.0f} ns"]
        )
    return Table("Conversions", ["", "Target", "Met by", "Geometric mean", "Worst"], rows)


def details(run: Run) -> Iterator[Table]:
    for suite, title in zip(SUITES, ("Conversions, GB/s", "Less common conversions, GB/s"), strict=True):
        rows = [
            [
                job.name,
                job.results["lanewise"].label.partition(" beside ")[0],
                *(_show("{:.1f}", job.rate(contestant)) for contestant in ("lanewise", "memcpy", *_PEERS)),
                *(_show("{:.2f}×", job.over(rivals)) for rivals in (["memcpy"], list(_PEERS))),
            ]
            for job in _jobs(run, suite)
            if job.rate("lanewise")
        ]
        yield Table(
            title, ["", "Kernel", "Lanewise", "memcpy", *_PEERS.values(), "/ memcpy", "/ best peer"], rows
        )
