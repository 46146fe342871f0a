"""The report's tables of leads over peers, for the suites that are not layers."""

from collections.abc import Callable, Iterable, Iterator
from operator import methodcaller

from .document import Table
from .figures import Contest, contests
from .results import Run, geometric_mean

SUITES = ("convert", "convert_cliffs", "operations", "views", "preproc")
_CONVERTERS = {"onednn": "oneDNN", "numpy": "numpy", "ml_dtypes": "ml_dtypes"}


def show(value: float, form: str = "{:.1f}") -> str:
    return form.format(value) if value > 0 else ""


def row(
    subject: str,
    group: Iterable[Contest],
    measure: Callable[[Contest], float],
    goal: float | None,
    at_most: bool = False,
) -> Iterator[list[str]]:
    """A row for `table`, unless `measure` gives 0 for the whole group."""
    values = {one.own.item: value for one in group if (value := measure(one))}
    if not values:
        return
    mean, sign = geometric_mean(list(values.values())), -1 if at_most else 1
    worst = min(values, key=lambda item: sign * values[item])
    verdict = ["", "", ""]
    if goal is not None:
        meeting = sum(sign * value >= sign * goal for value in values.values())
        verdict = [f"{'≥≤'[at_most]} {goal:.2f}", "yes" if sign * mean >= sign * goal else "NO", str(meeting)]
    yield [subject, str(len(values)), f"{mean:.2f}", f"{values[worst]:.2f}", *verdict, worst]


def table(title: str, rows: Iterable[list[str]]) -> Table:
    header = ["", "Cases", "Geometric mean", "Worst", "Target", "Met by the mean", "By cases", "Worst case"]
    return Table(title, header, list(rows))


def families(found: Iterable[Contest], goal: Callable[[str], float | None]) -> Iterator[list[str]]:
    """Leads over ONNX Runtime, with a row for each first part of the items' names."""
    groups: dict[str, list[Contest]] = {}
    for one in found:
        groups.setdefault(one.own.item.partition("/")[0], []).append(one)
    for name, group in groups.items():
        yield from row(f"{name}, over ONNX Runtime", group, methodcaller("over", "ort"), goal(name))


def _conversion_rows(jobs: list[Contest]) -> Iterator[list[str]]:
    copy, peer = methodcaller("over", "memcpy"), methodcaller("over", *_CONVERTERS)
    for subject, place, contiguous, measure, goal in (
        ("Contiguous, out of cache, over memcpy", "far", True, copy, 0.9),
        ("Contiguous, in cache, over the best peer", "near", True, peer, 1),
        ("Layouts, out of cache, over memcpy", "far", False, copy, 0.6),
        ("Layouts, in cache, over the best peer", "near", False, peer, 2),
        ("Packing 4096 × 4096, over memcpy", "pack", False, copy, 0.3),
    ):
        group = [
            job
            for job in jobs
            if job.own.item.startswith(place) and ("contiguous" in job.own.item) == contiguous
        ]
        yield from row(subject, group, measure, goal)
    calls = [job for job in jobs if job.own.item.startswith("call")]
    yield from row("16 elements, ns", calls, lambda job: job.own.seconds * 1e9, 200, True)


def summaries(run: Run) -> Iterator[Table]:
    yield table("Conversions", _conversion_rows(contests(run, "convert")))
    yield table("Operations", families(contests(run, "operations"), lambda _: 1.0))


def details(run: Run) -> Iterator[Table]:
    for suite, title, peers in (
        ("convert", "Conversions", _CONVERTERS),
        ("convert_cliffs", "Less common conversions", _CONVERTERS),
        ("preproc", "Preprocessing", {"opencv": "OpenCV"}),
        ("operations", "Operations", {"ort": "ONNX Runtime"}),
        ("views", "Views", {}),
    ):
        rows = [
            [
                one.own.item,
                one.own.label.partition(" beside ")[0],
                f"{one.own.seconds * 1e6:.2f}",
                *map(show, (one.own.rate, *map(one.rate, ("memcpy", *peers)))),
                *(show(lead, "{:.2f}×") for lead in (one.over("memcpy"), one.over(*peers))),
                one.peers[0].label if suite == "preproc" and one.peers else "",
            ]
            for one in contests(run, suite)
        ]
        header = [
            "",
            "Kernel",
            "µs",
            "Lanewise",
            "memcpy",
            *peers.values(),
            "/ memcpy",
            "/ best peer",
            "Its calls",
        ]
        yield Table(f"{title}, GB/s", header, rows)
