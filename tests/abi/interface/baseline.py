"""Holds today's interface to what the released manual shows. A fact is a line such as `size lw_tensor = 384`.

usage: baseline.py check BASELINE < FACTS     lists the breaks that lack an upgrade step
       baseline.py record BASELINE < FACTS    without any, keeps the facts that the manual shows

A baseline's first line names its release.
"""

import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
FOR_DEVELOPERS = ("architecture.md", "extending.md", "internals.md", "testing.md")
MODULES = ("onnxruntime", "tflite", "tvm")
MOST_ARGUMENTS = 32
C_NAME = re.compile(r"\b(?:lw|LW)_\w+")


def names_in(fact):
    """What a user calls it: a function; a struct and its field; a command and its flag; and so on."""
    kind, subject = fact.split(" ", 1)
    names = re.findall(r"\w[\w-]*", re.split(r"[:=(]", subject)[0])
    return names[:1] if kind == "macro" else [name for name in names if name not in ("lanewise", "VALUE")]


def upgrade_steps(changelog, release):
    """The names in code type, for each item under Upgrading in the changes since that release."""
    later = changelog[: changelog.index(f"\n## {release}\n")]
    sections = re.findall(r"^### Upgrading\n(.*?)(?=^##|\Z)", later, flags=re.MULTILINE | re.DOTALL)
    items = re.split(r"^(?=[-|])", "".join(sections), flags=re.MULTILINE)
    return [set(re.findall(r"\w[\w-]*", " ".join(re.findall(r"`(.*?)`", item)))) for item in items]


def implied(fact):
    """A function still takes its old calls if an argument that was required has gained a default."""
    yield from (fact, fact.partition(", by default ")[0])
    if fact.startswith("required "):
        function, _, count = fact.partition(" = ")
        yield from (f"{function} = {more}" for more in range(int(count), MOST_ARGUMENTS))


def breaks(baseline, facts, changelog):
    title, *promised = baseline
    steps = upgrade_steps(changelog, title.removeprefix("release "))
    holding = {each for fact in facts for each in implied(fact)}
    lost = [fact for fact in promised if fact not in holding]
    return [fact for fact in lost if not any(step.issuperset(names_in(fact)) for step in steps)]


def shown(facts, manual):
    """The manual shows what it names, with its members and the types that it reaches. It refers to --help for
    the command's flags, and gives the constants' values."""
    words, grown = set(re.findall(r"\w+", manual)), True

    def is_shown(fact):
        kind, names = fact.split()[0], names_in(fact)
        return (
            kind in ("constant", "command", "flag")
            or next((name for name in names if name not in MODULES), "") in words
        )

    while grown:
        reached = {name for fact in facts if is_shown(fact) for name in C_NAME.findall(fact)}
        grown = not reached <= words
        words |= reached
    return [fact for fact in facts if is_shown(fact)]


def main(action, path):
    facts, baseline = sys.stdin.read().splitlines(), Path(path)
    if found := breaks(baseline.read_text().splitlines(), facts, (ROOT / "CHANGELOG.md").read_text()):
        sys.exit("".join(f"No longer true, and without an upgrade step: {fact}\n" for fact in found).rstrip())
    if action == "record":
        pages = [
            ROOT / "README.md",
            *(page for page in ROOT.glob("docs/**/*.md") if page.name not in FOR_DEVELOPERS),
        ]
        kept = shown(facts, "\n".join(page.read_text() for page in pages))
        write_files = runpy.run_path(str(ROOT / "tools/python/lanewise/_files.py"))["write_files"]
        version = re.findall(
            r"define LW_VERSION_\w+ (\d+)", (ROOT / "abi/include/lanewise/base.h").read_text()
        )
        write_files({baseline: "".join(f"{line}\n" for line in [f"release {'.'.join(version)}", *kept])})


if __name__ == "__main__":
    main(*sys.argv[1:])
