"""The report's tables."""

from collections.abc import Iterator
from operator import methodcaller

from . import figures, leads, transformer_tables
from .document import Table
from .figures import Contest, Pick
from .leads import show
from .results import Result, Run

_PEER_PICKS: dict[str, Pick] = {"Best exact": Contest.best_exact, "Fastest": Contest.fastest}
_LEADS = ["/ best exact", "/ fastest"]
_STAR = "* saturates: some outputs are wrong."
_OWN_TABLES = {
    "layers",
    "others",
    "networks",
    "scaling",
    "cliffs",
    "empty",
    *leads.SUITES,
    transformer_tables.SUITE,
}


def _rate(result: Result | None) -> str:
    return f"{result.rate:.1f}{'*' * result.saturates}" if result else ""


def _microseconds(result: Result) -> str:
    return f"{result.seconds * 1e6:.{3 if result.seconds < 1e-5 else 1}f}"


def _targets(run: Run) -> Table:
    rows = [
        [
            target.subject,
            target.form.format(target.value),
            "" if target.goal is None else "≥≤"[target.at_most] + " " + target.form.format(target.goal),
            "" if target.goal is None else "yes" if target.met else "NO",
            target.remark,
        ]
        for target in figures.targets(run)
    ]
    return Table("Targets", ["", "Measured", "Target", "Met", ""], rows)


def _mean_cell(group: list[Contest], pick: Pick) -> str:
    saturates = any(result and result.saturates for result in map(pick, group))
    return show(figures.mean_rate(group, pick), "{:.1f}" + "*" * saturates)


def _means(title: str, layers: list[Contest]) -> Table:
    picks: dict[str, Pick] = {
        name: methodcaller("column", key) for key, name in figures.columns(layers).items()
    }
    picks |= _PEER_PICKS
    rows = [
        [
            f"{kind} ({len(group)})",
            *(_mean_cell(group, pick) for pick in picks.values()),
            *(show(figures.mean_lead(group, pick), "{:.2f}×") for pick in _PEER_PICKS.values()),
        ]
        for kind, group in (figures.by_kind(layers) | {"All": layers}).items()
        if group
    ]
    return Table(title, ["Shapes", *picks, *_LEADS], rows, _STAR)


def _contests(title: str, contests: list[Contest]) -> Table:
    columns = figures.columns(contests)
    rows = [
        [
            one.own.item,
            one.own.label,
            _microseconds(one.own),
            *(_rate(one.column(key)) for key in columns),
            *(show(one.lead(pick), "{:.2f}×") for pick in _PEER_PICKS.values()),
        ]
        for one in contests
    ]
    return Table(title, ["", "Kernel", "µs", *columns.values(), *_LEADS], rows, _STAR)


def _verdicts(layers: list[Contest]) -> Table:
    peers: dict[str, list[Result]] = {}
    for peer in (peer for one in layers for peer in one.peers):
        peers.setdefault(peer.contestant, []).append(peer)
    rows = [
        [
            name,
            *(str(sum(one.verdict == word for one in results)) for word in ("exact", "rounds", "saturates")),
            f"{max(one.wrong_share for one in results):.1%}",
        ]
        for name, results in peers.items()
    ]
    header = ["Contestant", "Every bit right", "Other side of near-ties", "Saturates", "Most outputs wrong"]
    return Table("The peers' outputs, in shapes", header, rows)


def _scaling(run: Run) -> Table:
    rows = [[one.item, _microseconds(one), f"{gain:.2f}×"] for one, gain in figures.speedups(run)]
    return Table("Two threads", ["", "µs on one", "Gain"], rows)


def _cliffs(run: Run) -> Table:
    rows = []
    for step in run.suite("cliffs"):
        kernel, _, beside = step.label.partition(" beside ")
        cost = f"{step.relative_cost:.2f}×" if step.relative_cost else ""
        neighbour = beside.removeprefix("cliffs/").removesuffix("/lanewise")
        rows.append(
            [step.item, kernel, _rate(step), neighbour, cost, "cliff" * (step.relative_cost > figures.CLIFF)]
        )
    return Table("Cliffs", ["", "Kernel", "GOPS", "Neighbour", "Cost per operation", ""], rows)


def _plain_suites(run: Run) -> Iterator[Table]:
    """Any suite without a table of its own gets this one."""
    for suite in dict.fromkeys(result.suite for result in run.results if result.suite not in _OWN_TABLES):
        rows = [
            [
                result.name.partition("/")[2],
                result.label,
                _microseconds(result),
                _rate(result) if result.operations else "",
                _rate(result) if result.bytes else "",
            ]
            for result in run.suite(suite)
        ]
        yield Table(suite.capitalize(), ["", "Kernel", "µs", "GOPS", "GB/s"], rows)


def _empty_calls(run: Run) -> Table:
    rows = [[call.contestant, call.item, _microseconds(call)] for call in run.suite("empty")]
    return Table("Empty calls, taken off the peers' times", ["Peer", "Layers", "µs"], rows)


def summary(run: Run) -> list[Table]:
    layers = figures.contests(run, "layers")
    networks = _contests("Networks, GOPS", figures.contests(run, "networks"))
    tables = (
        _means("Geometric means, GOPS", layers),
        _means("Other models' shapes, GOPS", figures.contests(run, "others")),
        networks,
        _targets(run),
        *leads.summaries(run),
        transformer_tables.summary(run),
    )
    return [table for table in tables if table.rows]


def details(run: Run) -> list[Table]:
    layers = figures.contests(run, "layers") + figures.contests(run, "others")
    tables = [_contests("Shapes, GOPS", layers), _verdicts(layers), _empty_calls(run)]
    tables += [*leads.details(run), transformer_tables.details(run)]
    return [table for table in (*tables, *_plain_suites(run), _scaling(run), _cliffs(run)) if table.rows]
