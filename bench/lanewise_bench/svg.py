"""Bar and line charts in SVG. They bring their own background, so that they read on a dark page too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

BLUE, RED, GREY, PALE, INK, GRID = "#1f6feb", "#d1483a", "#6e7781", "#c9cfd6", "#1f2328", "#e6e9ed"
_WIDTH, _TOP, _ROW = 860, 92, 16


def _text(x: float, y: float, text: str, anchor: str = "start", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escape(text)}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _box(left: float, right: float, y: float, colour: str) -> str:
    left, right = sorted((left, right))
    width = max(right - left, 1)
    return f'<rect x="{left:.1f}" y="{y - 10:.1f}" width="{width:.1f}" height="12" fill="{colour}"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y - 4:.1f}" r="3.5" fill="white" stroke="{INK}" stroke-width="1.5"/>'


@dataclass(frozen=True)
class Heading:
    title: str
    subtitle: str
    legend: dict[str, str]  # Text to colour; INK stands for the dot.

    def frame(self, height: float, parts: list[str]) -> str:
        head = [
            '<rect width="100%" height="100%" fill="white"/>',
            _text(16, 26, self.title, extra='font-size="16" font-weight="bold"'),
            _text(16, 45, self.subtitle, extra=f'fill="{GREY}"'),
        ]
        x = 16.0
        for text, colour in self.legend.items():
            head += [
                _dot(x + 6, 68) if colour == INK else _box(x, x + 12, 68, colour),
                _text(x + 18, 68, text),
            ]
            x += 40 + 6.4 * len(text)
        size = f'width="{_WIDTH}" height="{height:.0f}" viewBox="0 0 {_WIDTH} {height:.0f}"'
        font = f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"'
        body = "\n".join([f"<title>{escape(self.title)}</title>", *head, *parts])
        return f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>\n{body}\n</svg>\n'


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    form: str
    origin: float  # 1 on an axis of ratios, which is logarithmic; otherwise 0.

    def scale(self, start: float, end: float) -> Callable[[float], float]:
        bend: Callable[[float], float] = math.log if self.origin else float
        low, high = bend(self.ticks[0]), bend(self.ticks[-1])
        return lambda value: start + (end - start) * (bend(value) - low) / (high - low)


def linear_axis(values: Sequence[float], form: str) -> Axis:
    most = max(*values, 1e-9)
    power = 10 ** math.floor(math.log10(most))
    step = next(power * part for part in (0.2, 0.5, 1, 2) if most / (power * part) <= 7)
    return Axis([step * i for i in range(math.ceil(most / step) + 1)], form, 0)


def ratio_axis(values: Sequence[float]) -> Axis:
    low, high = min(*values, 0.95), max(*values, 1.05)
    if low < 0.25 or high > 4:
        ticks = [2.0**i for i in range(math.floor(math.log2(low)), math.ceil(math.log2(high)) + 1)]
    else:
        known = [0.25, 0.33, 0.5, 0.67, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 4]
        first, last = max(tick for tick in known if tick <= low), min(tick for tick in known if tick >= high)
        ticks = [tick for tick in known if first <= tick <= last]
    return Axis(ticks, "{:.3g}×", 1)


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    colour: str
    text: str
    dot: float = math.nan


def bar_chart(heading: Heading, groups: dict[str, list[Bar]], axis: Axis) -> str:
    place = axis.scale(240, _WIDTH - 130)
    y, parts = float(_TOP), []
    for title, bars in groups.items():
        y += 6
        parts.append(_text(16, y, title, extra='font-weight="bold"'))
        y += _ROW
        for bar in bars:
            dots = [] if math.isnan(bar.dot) else [place(bar.dot)]
            # A number right after a dot would be taken for the dot's.
            end = place(axis.ticks[-1] if dots else max(bar.value, axis.origin))
            label = bar.label if len(bar.label) <= 30 else "…" + bar.label[-29:]
            parts += [_text(230, y, label, "end"), _box(place(axis.origin), place(bar.value), y, bar.colour)]
            parts += [*(_dot(x, y) for x in dots), _text(end + 8, y, bar.text)]
            y += _ROW
    grid = []
    for tick in axis.ticks:
        colour = GREY if tick == axis.origin else GRID
        grid.append(_line([(place(tick), _TOP), (place(tick), y - 6)], colour))
        grid.append(_text(place(tick), y + 10, axis.form.format(tick), "middle", f'fill="{GREY}"'))
    return heading.frame(y + 24, grid + parts)


def line_chart(heading: Heading, steps: list[str], lines: list[tuple[str, str, float, list[float]]]) -> str:
    """Each line is a name, a colour, a width, and a ratio at each step."""
    axis = ratio_axis([value for *_, values in lines for value in values])
    place = axis.scale(_TOP + 240, _TOP)
    xs = [70 + (_WIDTH - 140) * index / (len(steps) - 1) for index in range(len(steps))]
    parts = []
    for tick in axis.ticks:
        parts.append(_line([(xs[0], place(tick)), (xs[-1], place(tick))], GREY if tick == 1 else GRID))
        parts.append(_text(xs[0] - 8, place(tick) + 4, axis.form.format(tick), "end", f'fill="{GREY}"'))
    every = math.ceil(len(steps) / 20)
    parts += [_text(x, _TOP + 260, step, "middle") for x, step in list(zip(xs, steps, strict=True))[::every]]
    for name, colour, width, values in lines:
        line = _line(list(zip(xs, map(place, values), strict=True)), colour, width)
        parts.append(f"<g><title>{escape(name)}</title>{line}</g>")
    return heading.frame(_TOP + 276, parts)
