"""The trend over two or more result files, and the changes that are beyond the noise."""

from itertools import pairwise
from pathlib import Path

from . import svg
from .document import Table, markdown_text, page, paragraph
from .files import write_files
from .results import InputError, Result, Run, geometric_mean

LEAST_CHANGE = 0.05  # Even a quiet machine moves by a few percent between runs.

History = list[Result]


def change(before: Result, after: Result) -> str:
    """Returns "slower" or "faster" if the times differ by more than both runs' noise and LEAST_CHANGE."""
    limit = 1 + max(LEAST_CHANGE, before.noise + after.noise)
    ratio = after.seconds / before.seconds
    return "slower" if ratio > limit else "faster" if ratio < 1 / limit else ""


def _histories(runs: list[Run]) -> tuple[list[History], int]:
    """Lanewise's cases that every file has, and the number of the others."""
    own = [{one.name: one for one in run.results if not one.verdict and one.suite != "empty"} for run in runs]
    common = [[cases[name] for cases in own] for name in own[0] if all(name in cases for cases in own)]
    if not common:
        raise InputError("the files have no case in common")
    return common, len(set().union(*own)) - len(common)


def _changes(histories: list[History]) -> Table:
    """Each file is held against the one before; and the last against the first, which shows slow drift."""
    count = len(histories[0])
    rows = []
    for history in histories:
        steps = [(i, j) for i, j in pairwise(range(count)) if change(history[i], history[j])]
        for i, j in steps or [(0, count - 1)]:
            old, new = history[i], history[j]
            if word := change(old, new):
                times = f"{old.seconds * 1e6:.3f}", f"{new.seconds * 1e6:.3f}"
                percents = f"{new.seconds / old.seconds - 1:+.1%}", f"{old.noise + new.noise:.1%}"
                kernel = f"{old.label} → {new.label}" if old.label != new.label else ""
                rows.append([old.name, f"{i + 1} → {j + 1}", *times, *percents, word, kernel])
    header = ["Case", "Files", "µs before", "µs after", "Time", "Noise", "", "Kernel"]
    return Table("Changes beyond the noise", header, rows)


def _speeds(history: History) -> list[float]:
    return [history[0].seconds / one.seconds for one in history]


def _mean_speeds(histories: list[History]) -> list[float]:
    return [geometric_mean(list(step)) for step in zip(*map(_speeds, histories), strict=True)]


def _chart(suite: str, histories: list[History]) -> str:
    colours = {"": svg.PALE, "faster": svg.BLUE, "slower": svg.RED}
    lines = [(one[0].name, colours[change(one[0], one[-1])], 1.0, _speeds(one)) for one in histories]
    lines.sort(key=lambda line: line[1] != svg.PALE)
    lines.append(("Geometric mean", svg.GREY, 3.5, _mean_speeds(histories)))
    legend = {"Geometric mean": svg.GREY, "Ends faster": svg.BLUE, "Ends slower": svg.RED}
    heading = svg.Heading(f"Trend: {suite}", "Speed over that in file 1; one line for each case", legend)
    return svg.line_chart(heading, [str(i + 1) for i in range(len(histories[0]))], lines)


def write(runs: list[Run], output: Path) -> str:
    """Writes the page, and returns its tables as text."""
    histories, others = _histories(runs)
    suites: dict[str, list[History]] = {}
    for history in histories:
        suites.setdefault(history[0].suite, []).append(history)
    means = [_mean_speeds(group) for group in suites.values()]
    rows = [
        [str(i + 1), ascii(str(run.path))[1:-1], run.about("date"), *(f"{mean[i]:.2f}×" for mean in means)]
        for i, run in enumerate(runs)
    ]
    tables = [Table("Speed over the first file's, geometric mean", ["", "File", "Date", *suites], rows)]
    changes = _changes(histories)
    tables += [changes] if changes.rows else []
    remarks = [f"Cases compared: {len(histories)}. Changes beyond the noise: {len(changes.rows)}."]
    if others:
        remarks.append(f"Cases left out because some file lacks them: {others}.")
    for key in ("cpu", "tier", "compiler", "weights"):
        if len(values := dict.fromkeys(run.about(key) for run in runs)) > 1:
            remarks.append(f"The files differ in {key}: {'; '.join(values)}.")
    charts = [_chart(suite, group) for suite, group in suites.items()]
    parts = [*map(paragraph, remarks), tables[0].html(), *charts, *(table.html() for table in tables[1:])]
    write_files({output: page("Lanewise benchmark trend", parts)}, [run.path for run in runs])
    return "\n".join([*(table.markdown() for table in tables), *map(markdown_text, remarks)])
