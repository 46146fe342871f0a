"""The report's tables of elementwise commands, pools and softmax, and of views."""

from collections.abc import Iterator

from .document import Table
from .results import Result, Run, geometric_mean

SUITES = ("operations", "views")


def _pairs(run: Run, suite: str) -> list[tuple[Result, Result | None]]:
    results = run.suite(suite)
    rivals = {result.item: result for result in results if result.contestant != "lanewise"}
    return [(own, rivals.get(own.item)) for own in results if own.contestant == "lanewise"]


def summary(run: Run) -> Table:
    leads: dict[str, list[float]] = {}
    for own, rival in _pairs(run, "operations"):
        if rival:
            leads.setdefault(own.item.partition("/")[0], []).append(rival.seconds / own.seconds)
    rows = [
        [
            name,
            f"{sum(lead >= 1 for lead in found)} of {len(found)}",
            f"{geometric_mean(found):.2f}×",
            f"{min(found):.2f}×",
        ]
        for name, found in leads.items()
    ]
    return Table("Between layers, over ONNX Runtime", ["", "At least 1×", "Geometric mean", "Worst"], rows)


def details(run: Run) -> Iterator[Table]:
    for suite, title, name in zip(
        SUITES, ("Between layers", "Views"), ("ONNX Runtime", "memcpy"), strict=True
    ):
        rows = [
            [own.item, own.label, f"{own.seconds * 1e6:.2f}"]
            + ([f"{rival.seconds * 1e6:.2f}", f"{rival.seconds / own.seconds:.2f}×"] if rival else ["", ""])
            for own, rival in _pairs(run, suite)
        ]
        yield Table(f"{title}, µs", ["", "Kernel", "Lanewise", name, "Lead"], rows)
