"""Instruction counts of a few cases, held against a baseline. Unlike times, they never vary."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from .document import Table
from .files import write_files
from .results import InputError, read_json

FORMAT = 1
LIMIT = 0.05


def own_instructions(profile: str) -> int:
    """Those in liblanewise. The C library picks its memcpy by CPU and version, so that is left out."""
    total, inside, is_call = 0, False, False
    for line in profile.splitlines():
        if line.startswith("ob="):
            inside = Path(line[3:]).name.startswith("liblanewise.so")
        elif line[:1].isdigit() and inside and not is_call:
            total += sum(map(int, line.split()[1:2]))
        is_call = line.startswith("calls=")  # The next line has the callee's cost, which is listed again.
    return total


def _count(program: Path, names: list[str]) -> dict[str, tuple[str, int]]:
    """The kernel and the count for one call of each case."""
    suites = dict.fromkeys(name.partition("/")[0] for name in names)
    items = "|".join(re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", name.rpartition("/")[0]) for name in names)
    environment = {key: value for key, value in os.environ.items() if key != "LANEWISE_ISA"}
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *("valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={folder}/counts"),
            *(
                "--toggle-collect=lw_execute",
                "--toggle-collect=lw_run_prepared",
                "--dump-after=bench_repeat_case",
            ),
            *("--compress-strings=no", "--compress-pos=no"),
            *(str(program), *suites, "--filter", f"^({items})$", "--isa", "avx2", "--repeat", "1"),
        ]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise InputError(f"the benchmarks failed under callgrind:\n{done.stderr.strip()}")
        found = {}
        for number, line in enumerate(done.stdout.splitlines(), 1):
            name, _, kernel = line.partition("\t")
            found[name] = (
                kernel,
                own_instructions(Path(f"{folder}/counts.{number}").read_text(errors="replace")),
            )
    for name in names:
        if not found.get(name, ("", 0))[1]:
            raise InputError(f"the baseline lists {name}, but no such case ran a command")
    return {name: found[name] for name in names}


def _read(baseline: Path) -> dict[str, int]:
    data = read_json(baseline)
    counts = data.get("instructions") if isinstance(data, dict) and data.get("format") == FORMAT else None
    if (
        not isinstance(counts, dict)
        or not counts
        or not all(type(n) is int and n > 0 for n in counts.values())
    ):
        raise InputError(
            f'{baseline} must hold "format": {FORMAT} and "instructions": positive counts by case'
        )
    return counts


def verdict(baseline: int, count: int) -> str:
    return (
        "slower" if count >= baseline * (1 + LIMIT) else "faster" if count <= baseline * (1 - LIMIT) else ""
    )


def run(program: Path, baseline: Path, update: bool) -> int:
    expected = _read(baseline)
    found = _count(program, list(expected))
    rows = [
        [
            name,
            kernel,
            str(expected[name]),
            str(n),
            f"{n / expected[name] - 1:+.1%}",
            verdict(expected[name], n),
        ]
        for name, (kernel, n) in found.items()
    ]
    print(Table("Instruction counts", ["Case", "Kernel", "Baseline", "Now", "Change", ""], rows).markdown())
    verdicts = {row[-1] for row in rows}
    if update:
        data = {"format": FORMAT, "instructions": {name: n for name, (_, n) in found.items()}}
        write_files({baseline: json.dumps(data, indent=2) + "\n"})
        print(f"Wrote {baseline}")
    elif "slower" in verdicts:
        print(
            f"FAILED: {LIMIT:.0%} more instructions, or worse. If that is meant: tools/bench.sh gate --update"
        )
        return 1
    elif "faster" in verdicts:
        print("Passed. To hold on to the gain: tools/bench.sh gate --update")
    return 0
