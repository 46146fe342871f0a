#!/usr/bin/env python3
"""Checks that includes lead only down the order of the source's folders, or rooms, and form no circle."""

import os
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = re.compile(r'^ *# *include *(?:"([^"]+)"|<(lanewise/[^>]+)>)', re.M)

# A room may include itself, the rooms that it lists, and whatever those may include.
USES = {
    "tools": ["abi/include"],
    "tools/cli/export": ["tools", "dispatch/routines"],
    "dispatch/program": ["dispatch"],
    "dispatch": ["dispatch/ops", "dispatch/routines"],
    "dispatch/routines": ["dispatch/layer"],
    "dispatch/ops": ["dispatch/layer", "dispatch/blocks", "dispatch/preproc"],
    "dispatch/blocks": ["dispatch/layer"],
    "dispatch/layer": ["dispatch/rows"],
    "dispatch/preproc": ["dispatch/rows"],
    "dispatch/rows": ["dispatch/convert"],
    "dispatch/convert": ["dispatch/call"],
    "dispatch/call": ["dispatch/cpu"],
    "dispatch/cpu": ["abi/interop", "kernels"],
    "abi/interop": ["abi/describe", "abi/commands", "abi/formats"],
    "abi/describe": ["abi/tensor"],
    "abi/commands": ["abi/tensor"],
    "abi/formats": ["abi/tensor"],
    "abi/tensor": ["abi/base"],
    "abi/base": ["abi/include"],
    "abi/include": [],
    "kernels/avx512": ["kernels/avxvnni"],
    "kernels/avxvnni": ["kernels/avx2"],
    "kernels/helium": ["kernels/dsp"],
    "kernels/sve": ["kernels/i8mm"],
    "kernels/i8mm": ["kernels/dotprod"],
    "kernels/dotprod": ["kernels/neon"],
    **{f"kernels/{tier}": ["kernels/shared"] for tier in ("avx2", "neon", "dsp", "highway", "scalar")},
    "kernels/shared": ["kernels"],
    "kernels": ["abi/include"],
}


# Scalar arithmetic is part of the kernels' contracts, though it lies among their helpers.
ARITHMETIC = {Path("kernels/shared/fma.h"), Path("kernels/shared/rounding.h")}


def room_of(file: Path) -> str:
    if file in ARITHMETIC:
        return "kernels"
    return next((str(folder) for folder in file.parents if str(folder) in USES), file.parts[0])


def may_use(room: str, other: str) -> bool:
    return room == other or any(may_use(lower, other) for lower in USES.get(room, []))


def includes_of(root: Path, file: Path) -> Iterator[Path]:
    """Those that are files of the project."""
    for quoted, public in INCLUDE.findall((root / file).read_text()):
        places = [Path("abi/include", public)] if public else [file.parent / quoted, Path(quoted)]
        yield from [Path(os.path.normpath(place)) for place in places if (root / place).is_file()][:1]


def faults(root: Path) -> Iterator[str]:
    files = (
        file for top in ("abi", "dispatch", "kernels", "tools") for file in sorted((root / top).rglob("*"))
    )
    sources = [file.relative_to(root) for file in files if file.suffix in (".c", ".cc", ".h", ".def")]
    graph = {file: list(includes_of(root, file)) for file in sources}
    for file, included in graph.items():
        for other in included:
            if not may_use(room_of(file), room_of(other)):
                yield f"{file} includes {other}, but {room_of(file)} may not use {room_of(other)}"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield "these include each other: " + " <- ".join(map(str, error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if sys.argv[1:] else ROOT)) or None)
