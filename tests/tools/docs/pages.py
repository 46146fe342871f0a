"""Reads a page of the manual into prose and examples. docs/contributing/testing.md has the conventions."""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
LANGUAGES = ("c", "cmake", "python", "sh")
OPTIONS = ("checkout", "continues", "in", "like", "save", "with")
BLOCK = re.compile(
    r"^[ >]*(?P<mark>```+|~~~+)(?P<info>[^\n]*)\n(?P<code>.*?)^[ >]*(?P=mark) *$"
    r"|^<!-- (?P<side>before|after)\b\s*?(?P<hidden>.*?)-->",
    re.M | re.S,
)
LOOKS_LIKE_CODE = re.compile(
    r"^\s*(\$ |>>> |tools/\S+\.sh|(lanewise|cmake|cc|pip|import) \S|#include)|\);$", re.M
)
COMMENT_ON_PRINT = re.compile(r"\b(?:print|printf|puts)\(.*\);? +(?:# (.*)|/\* (.*) \*/)$", re.M)


class Fault(Exception):
    pass


@dataclass
class Example:
    place: str
    language: str
    options: dict[str, str]
    code: str
    before: str = ""
    after: str = ""
    stated: list[str] = field(default_factory=list)

    def whole(self) -> str:
        return f"{self.before}\n{self.code}\n{self.after}\n"

    def check_output(self, output: str) -> None:
        """The stated lines must come in order. Spacing is ignored, and `...` stands for anything."""
        rest = " ".join(output.split())
        for line in filter(str.strip, self.stated):
            parts = (re.escape(" ".join(part.split())) for part in line.split("..."))
            found = re.search(r"(?<!\S)" + ".*?".join(parts) + r"(?!\S)", rest)
            if not found:
                raise Fault(f"it should print {line!r}, but printed:\n{output}")
            rest = rest[found.end() :]


def all_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page: Path) -> str:
    """The page with its blocks blanked, line for line."""
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def _example(place: str, info: str, code: str, before: str) -> Example:
    language, *words = info.split() or [""]
    options = dict(word.partition("=")[::2] for word in words)
    if language not in LANGUAGES:
        raise Fault(f"{place}: nothing runs this block; mark it {', '.join(LANGUAGES)}, output or text")
    if unknown := set(options) - set(OPTIONS):
        raise Fault(f"{place}: there is no option {', '.join(sorted(unknown))}")
    stated = [python or c for python, c in COMMENT_ON_PRINT.findall(code)]
    return Example(place, language, options, code, before, stated=stated)


def examples(page: Path) -> list[Example]:
    if re.search(r"^[ >]*(```|~~~)|\n\n(    |\t) *[^-*\d\s]|<pre\b", prose(page), re.M):
        raise Fault(f"{page.name}: it has an unclosed fence, or code outside a fence")
    text, found, before = page.read_text(), [], ""
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start()) + 1
        place, code = f"{page.name}:{line}", textwrap.dedent(block["code"] or block["hidden"] or "")
        kind = block["side"] or block["info"].strip()
        if kind in ("after", "output") and not found:
            raise Fault(f"{place}: no example comes before this")
        if kind == "before":
            before = code
        elif kind == "after":
            found[-1].after = code
        elif kind == "output":
            found[-1].stated += code.splitlines()
        elif kind != "text":
            found.append(_example(place, kind, code, before))
            before = ""
        elif LOOKS_LIKE_CODE.search(code):
            raise Fault(f"{place}: this is marked text, but looks like an example")
    return found
