"""Holds what the manual refers to against the project: links, headings, files and names."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pages import ROOT, all_pages, prose

FOLDERS = ("abi", "bench", "dispatch", "kernels", "tests", "tools")
LINK = re.compile(r"\]\((?!https?://)([^)#\s]*)(?:#([^)\s]*))?\)")
FILE = re.compile(rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)}|docs)/[\w./-]*[\w/](?![\w./-]*[<*])")
NAME = re.compile(r"(?:(?<=-D)|\b)(?:lw|LW|LANEWISE)_\w*[^\W_](?![\w*<])")


@cache
def sources() -> dict[Path, str]:
    files = [ROOT / "CMakeLists.txt", *(file for folder in FOLDERS for file in (ROOT / folder).rglob("*"))]
    kinds = (".c", ".cc", ".h", ".py", ".sh", ".cmake", ".txt", ".in")
    return {file: file.read_text() for file in files if file.suffix in kinds and file.parent.name != "docs"}


@cache
def names() -> set[str]:
    return {name for text in sources().values() for name in NAME.findall(text)}


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def link_faults(page: Path) -> Iterator[str]:
    for link in LINK.finditer(prose(page)):
        target = page.parent / link[1] if link[1] else page
        if not target.exists() or (link[2] and link[2] not in anchors(target)):
            yield f"{page.name}: the link {link[0][1:]} leads nowhere"


def page_faults(page: Path) -> Iterator[str]:
    yield from link_faults(page)
    text = page.read_text()
    for file in sorted(set(FILE.findall(text))):
        if not (ROOT / file).exists():
            yield f"{page.name}: there is no {file}"
    for name in sorted(set(NAME.findall(text)) - names()):
        yield f"{page.name}: the sources have no {name}"


def project_faults() -> Iterator[str]:
    start, testing = (
        (ROOT / "docs/README.md").read_text(),
        (ROOT / "docs/contributing/testing.md").read_text(),
    )
    for page in all_pages():
        if page.name != "README.md" and f"({page.relative_to(ROOT / 'docs')})" not in start:
            yield f"docs/README.md: it has no link to {page.name}"
    yield from link_faults(ROOT / "CHANGELOG.md")  # It may name what no longer exists.
    for stage in sorted(ROOT.glob("tests/stages/*.sh")):
        if f"| `{stage.stem}` |" not in testing:
            yield f"testing.md: its table lacks the stage {stage.stem}"
    for file, text in sources().items():
        for name in re.findall(r"\bdocs/[\w/-]+\.md", text):
            if not (ROOT / name).exists():
                yield f"{file.relative_to(ROOT)}: there is no {name}"
