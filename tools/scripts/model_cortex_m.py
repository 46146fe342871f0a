#!/usr/bin/env python3
"""model_cortex_m.py M4.elf M55.elf models the routines' inner loops with llvm-mca, as a Markdown table.

Instructions are not cycles, so it fails if a loop takes more cycles for its products than its limit."""

import re
import subprocess
import sys
from typing import NamedTuple

MULTIPLY = re.compile(r"smla|vmla|vmull")
LINE = re.compile(r"^ *([0-9a-f]+):\s+([^@<\n]*)", re.M)
BRANCH = re.compile(r"(?:b(?:ne|ge)(?:\.w)?|le|letp)\s+(?:lr, )?0x([0-9a-f]+)")


class Loop(NamedTuple):
    function: str
    core: str
    products: int
    most_cycles: float


LOOPS = [
    Loop("multiply_pair", "cortex-m4", 64, 64),
    Loop("multiply_pair", "cortex-m7", 64, 55),
    Loop("multiply_four", "cortex-m4", 32, 50),
    Loop("multiply_four", "cortex-m7", 32, 47),
    Loop("weigh_channels", "cortex-m4", 4, 12),
    Loop("weigh_channels", "cortex-m7", 4, 13),
    Loop("multiply_wide_pair", "cortex-m4", 64, 64),
    Loop("multiply_wide_pair", "cortex-m7", 64, 55),
    Loop("multiply_wide_four", "cortex-m4", 32, 52),
    Loop("multiply_wide_four", "cortex-m7", 32, 50),
    Loop("weigh_wide_channels", "cortex-m4", 4, 14),
    Loop("weigh_wide_channels", "cortex-m7", 4, 13),
    Loop("multiply_strip", "cortex-m55", 96, 14),
    Loop("multiply_rows", "cortex-m55", 64, 10),
    Loop("sum_columns", "cortex-m55", 64, 10),
    Loop("weigh_run", "cortex-m55", 8, 10),
]


def run(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def inner_loop(image: str, loop: Loop) -> list[str]:
    """Of the loops that hold no other, the one with the most multiplications, without its branch."""
    options = [f"--disassemble-symbols={loop.function}", "--no-show-raw-insn", f"--mcpu={loop.core}"]
    lines = [
        (int(at, 16), text.strip()) for at, text in LINE.findall(run(["llvm-objdump-19", *options, image]))
    ]
    bodies = [
        [text for at, text in lines if int(branch[1], 16) <= at < end]
        for end, last in lines
        if (branch := BRANCH.match(last))
    ]
    straight = [body for body in bodies if not any(map(BRANCH.match, body))]
    return max(straight, key=lambda body: sum(map(bool, map(MULTIPLY.match, body))))


def cycles(core: str, body: list[str]) -> float:
    triple = "thumbv8.1m.main" if core == "cortex-m55" else "thumbv7em"
    report = run(["llvm-mca-19", f"-mtriple={triple}", f"-mcpu={core}", "-iterations=100"], "\n".join(body))
    return round(int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 100, 1)


def main(with_dsp: str, with_helium: str) -> None:
    print("| Loop | Model | Instructions | Cycles | Products/cycle |\n|---|---|--:|--:|--:|")
    slow = []
    for loop in LOOPS:
        body = inner_loop(with_helium if loop.core == "cortex-m55" else with_dsp, loop)
        taken = cycles(loop.core, body)
        print(
            f"| `{loop.function}` | {loop.core} | {len(body)} | {taken:.1f} | {loop.products / taken:.2f} |"
        )
        if taken > loop.most_cycles:
            slow.append(f"{loop.function} takes more than {loop.most_cycles} cycles on {loop.core}")
    sys.exit("\n".join(slow) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
