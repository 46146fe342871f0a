"""Tables as Markdown that also reads well in a terminal, and pages of HTML that need no other file."""

import re
from dataclasses import dataclass
from html import escape

_NUMBER = re.compile(r"[-+≥≤ ]*[\d.]*[*×%]?( ns)?")
_ALERTS = {"NO", "cliff", "slower"}
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2328 }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 9px; border-bottom: 1px solid #e1e4e8; text-align: left; white-space: nowrap }
div { overflow-x: auto } svg { max-width: 100%; height: auto; display: block; margin: 1.5em 0 }
.number { text-align: right } .alert { color: #b3261e; font-weight: 600 }
"""


def markdown_text(text: str) -> str:
    """A star that ends a word cannot start emphasis, so that one stays bare."""
    return re.sub(r"([\\|`\[\]]|<(?! )|\*(?=\S)|&(?=[\w#]+;)|(?<![^\W_])_)", r"\\\1", text)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # Shown if a cell ends in its first character.

    def _columns(self) -> list[tuple[list[str], bool]]:
        """Those that are not empty, each with whether it holds numbers."""
        columns = [list(column) for column in zip(self.header, *self.rows, strict=True) if any(column[1:])]
        return [(column, all(_NUMBER.fullmatch(cell) for cell in column[1:])) for column in columns]

    def _note(self) -> str:
        return self.note * any(cell.endswith(self.note[:1]) for row in self.rows for cell in row)

    def markdown(self) -> str:
        columns = []
        for column, numeric in self._columns():
            cells = [markdown_text(cell) for cell in column]
            width = max(3, *map(len, cells))
            head, *body = (cell.rjust(width) if numeric else cell.ljust(width) for cell in cells)
            columns.append([head, "-" * (width - 1) + "-:"[numeric], *body])
        lines = "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))
        note = f"\n\\{self.note}\n" if self._note() else ""
        return f"### {markdown_text(self.title)}\n\n{lines}{note}"

    def html(self) -> str:
        def cell(tag: str, text: str, numeric: bool) -> str:
            style = ' class="number"' if numeric else ' class="alert"' if text in _ALERTS else ""
            return f"<{tag}{style}>{escape(text)}</{tag}>"

        columns = [
            [cell("td" if row else "th", text, numeric) for row, text in enumerate(column)]
            for column, numeric in self._columns()
        ]
        rows = "".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*columns, strict=True))
        return f"<h2>{escape(self.title)}</h2>\n<div><table>\n{rows}</table></div>\n{paragraph(self._note())}"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>\n" if text else ""


def page(title: str, parts: list[str]) -> str:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = f"<h1>{escape(title)}</h1>\n{''.join(parts)}"
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>{body}</body></html>\n'
