"""Turns one result file into tables, charts and a page."""

import math
from operator import methodcaller
from pathlib import Path

from . import figures, svg, tables
from .document import markdown_text, page, paragraph
from .figures import Contest
from .files import check_output, write_files
from .results import Run

FILES = ("headline.svg", "ratios.svg", "peak.svg", "report.html", "summary.md")


def _machine(run: Run) -> str:
    return f"{run.about('cpu')}, tier {run.about('tier')}"


def _introduction(run: Run) -> str:
    peers = f"Peers: {run.about('peers')}." if run.about("peers") else "No peers were run."
    build = f"Lanewise {run.about('lanewise_version')} built by {run.about('compiler')}"
    start = f"{_machine(run)}; {build}; {run.about('weights')} weights; {run.about('date')[:10]}."
    return f"{start} {peers} {run.about('remarks')}".strip()


def _shape(one: Contest) -> str:
    return one.own.item.partition("/")[2]


def _headline(run: Run, layers: list[Contest]) -> str:
    groups: dict[str, list[svg.Bar]] = {}
    for title, group in ({"All shapes": layers} | figures.by_kind(layers)).items():
        bars = groups[f"{title} ({len(group)})"] = []
        for key, name in figures.columns(layers).items():
            rate = figures.mean_rate(group, methodcaller("column", key))
            wrong = sum(result.saturates for one in group if (result := one.column(key)))
            colour = svg.BLUE if key == "lanewise" else svg.PALE if wrong else svg.GREY
            if not math.isnan(rate):
                bars.append(svg.Bar(name, rate, colour, f"{rate:.0f}" + f" (wrong on {wrong})" * bool(wrong)))
    legend = {"Lanewise, exact": svg.BLUE, "Peer, exact": svg.GREY, "Peer that saturates": svg.PALE}
    heading = svg.Heading("Int8 layers: GOPS, geometric mean (higher is better)", _machine(run), legend)
    axis = svg.linear_axis([bar.value for bars in groups.values() for bar in bars], "{:.0f}")
    return svg.bar_chart(heading, groups, axis)


def _ratios(run: Run, layers: list[Contest]) -> str:
    def bar(one: Contest) -> svg.Bar:
        lead = one.lead(Contest.best_exact)
        colour = svg.BLUE if lead >= 1 else svg.RED
        return svg.Bar(_shape(one), lead, colour, f"{lead:.2f}×", one.lead(Contest.fastest))

    groups = {title: [bar(one) for one in group] for title, group in figures.by_kind(layers).items()}
    legend = {
        "Ahead of the best exact peer": svg.BLUE,
        "Behind it": svg.RED,
        "Against the fastest peer, saturating ones included": svg.INK,
    }
    axis = svg.ratio_axis([x for bars in groups.values() for one in bars for x in (one.value, one.dot)])
    return svg.bar_chart(svg.Heading("Lanewise's speed over the peers'", _machine(run), legend), groups, axis)


def _shares(run: Run, layers: list[Contest], peak: float, instruction: str) -> str:
    def bar(one: Contest) -> svg.Bar:
        share, peer = one.own.rate / peak, one.best_exact()
        return svg.Bar(_shape(one), share, svg.BLUE, f"{share:.0%}", peer.rate / peak if peer else math.nan)

    limits = [
        svg.Bar(one.label, one.rate / peak, svg.GREY, f"{one.rate:.0f} GOPS") for one in run.suite("peak")
    ]
    groups = {"Bare loops": limits}
    groups |= {title: [bar(one) for one in group] for title, group in figures.by_kind(layers).items()}
    legend = {"Lanewise": svg.BLUE} | ({"Best exact peer": svg.INK} if run.about("peers") else {})
    subtitle = f"{_machine(run)}. A Winograd convolution needs fewer multiplies, and may pass 100%."
    values = [x for bars in groups.values() for one in bars for x in (one.value, one.dot) if x > 0]
    heading = svg.Heading(f"Share of the measured rate of {instruction}", subtitle, legend)
    return svg.bar_chart(heading, groups, svg.linear_axis(values, "{:.0%}"))


def _charts(run: Run) -> dict[str, str]:
    layers = [one for one in figures.contests(run, "layers") if one.own.rate]
    contested, peak = [one for one in layers if one.best_exact()], figures.multiply_peak(run)
    charts: dict[str, str] = {}
    if contested:
        charts |= {"headline": _headline(run, layers), "ratios": _ratios(run, contested)}
    if layers and peak and peak.rate:
        charts["peak"] = _shares(run, layers, peak.rate, peak.label)
    return charts


def write(run: Run, folder: Path) -> str:
    """Writes report.html, the charts, and summary.md for the docs. Returns all tables as text."""
    summary, details, charts = tables.summary(run), tables.details(run), _charts(run)
    parts = [paragraph(_introduction(run)), *(table.html() for table in summary), *charts.values()]
    html = page("Lanewise benchmarks", parts + [table.html() for table in details])
    short = "\n".join([markdown_text(_introduction(run)) + "\n", *(table.markdown() for table in summary)])
    texts = {f"{name}.svg": chart for name, chart in charts.items()}
    texts |= {"report.html": html, "summary.md": short}
    for name in FILES:
        check_output(folder / name, [run.path])
    write_files({folder / name: text for name, text in texts.items()})
    for name in FILES - texts.keys():  # A chart of an earlier run would pass for one of this run.
        (folder / name).unlink(missing_ok=True)
    return "\n".join([*(table.markdown() for table in details), short])
