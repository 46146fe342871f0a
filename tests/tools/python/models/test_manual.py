"""The manual's table of operators is the importer's."""

import re
from collections import defaultdict
from pathlib import Path

from lanewise.tflite._folding import FOLDABLE
from lanewise.tflite._operators import RULES
from lanewise.tflite._rules import EVERY_TYPE

PAGE = Path(__file__).parents[4] / "docs/guides/tflite.md"


def in_words(types):
    """Entries that differ in only one type, wherever it stands, are joined."""
    sources, targets = (dict.fromkeys(each.split(" -> ")[side] for each in types) for side in (0, 1))
    if len(types) == len(sources) * len(targets) and len(targets) > 1 and "," not in "".join(sources):
        return f"{' or '.join(sources)} → {' or '.join(targets)}"
    left, parts = list(types), []
    while left:
        options = []
        for dtype in dict.fromkeys(re.findall(r"\w+", left[0])):
            pattern = re.sub(rf"\b{dtype}\b", "T", left[0])
            options.append((pattern, [each for each in EVERY_TYPE if pattern.replace("T", each) in left]))
        pattern, dtypes = max(options, key=lambda option: len(option[1]))
        left = [each for each in left[1:] if each not in [pattern.replace("T", dtype) for dtype in dtypes]]
        listed = "any" if len(dtypes) == len(EVERY_TYPE) else " or ".join(dtypes)
        if set(re.findall(r"\w+", pattern)) == {"T"}:
            parts.append(listed)
        else:
            parts.append(pattern.replace("T", listed, 1).replace("T", "the same" if dtypes[1:] else listed))
    return "; ".join(parts).replace("->", "→")


def names_in_words(names):
    return ", ".join(f"`{name}`" for name in names)


def table():
    rows = defaultdict(list)
    for name in sorted(filter(str.isupper, RULES)):
        rows[in_words(RULES[name].types)].append(name)
    return "".join(f"| {names_in_words(names)} | {types} |\n" for types, names in rows.items())


def test_the_table_of_operators():
    assert f"| Operators | Types |\n|---|---|\n{table()}\n" in PAGE.read_text(), f"it should be:\n{table()}"


def test_the_folded_operators():
    assert f"constants: {names_in_words(FOLDABLE)}." in " ".join(PAGE.read_text().split())
