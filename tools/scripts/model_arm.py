#!/usr/bin/env python3
"""Models the compiled inner loops of the AArch64 GEMM kernels with llvm-mca, and prints a Markdown table.

A loop's rate is set against that of its multiply instructions alone, on the same model. The exit status is 1
if a loop spills or misses its target.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ITERATIONS = 300


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    multiplies: tuple[str, ...]
    products: int  # Of one multiply instruction, for each 16 bytes of a vector.


@dataclass(frozen=True)
class Row:
    kernel: Kernel
    core: str
    target: int | None = None  # Per cent.
    vector_bytes: int = 16


NEON = Kernel("gemm_2x16_neon", "neon/gemm.c", ("smull", "smlsl"), 8)
DOTPROD = Kernel("gemm_6x16_dotprod", "dotprod/gemm.c", ("sdot",), 16)
I8MM = Kernel("gemm_6x16_i8mm", "i8mm/gemm.c", ("smmla",), 32)
SVE_DOT = Kernel("gemm_dot_sve", "sve/gemm.c", ("sdot",), 16)
SVE_MMLA = Kernel("gemm_mmla_sve", "sve/gemm_i8mm.c", ("smmla",), 32)

ROWS = (
    Row(NEON, "cortex-a72", 90),
    Row(NEON, "cortex-a53"),
    Row(DOTPROD, "neoverse-n1", 90),
    Row(DOTPROD, "cortex-a55", 75),
    Row(I8MM, "neoverse-v2", 90),
    Row(I8MM, "neoverse-v1"),
    Row(SVE_MMLA, "neoverse-v1", 90, 32),
    Row(SVE_MMLA, "neoverse-v2"),
    Row(SVE_DOT, "neoverse-v1", 90, 32),
    Row(SVE_DOT, "a64fx", None, 64),
)


def run(command: list[str], text: str = "") -> str:
    try:
        return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    except FileNotFoundError:
        sys.exit(f"{command[0]} is missing; it is in Debian's llvm-19")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{command[0]} failed: {error.stderr}")


def is_branch(instruction: str) -> bool:
    return re.match(r"(b|bl|br|blr|b\.\w+|cbn?z|tbn?z|ret)(\s|$)", instruction) is not None


def straight_loops(path: Path) -> list[list[str]]:
    """The loops of an object file that have no branch but their last instruction."""
    listing = run(["llvm-objdump-19", "--disassemble", "--no-show-raw-insn", "--mattr=+all", str(path)])
    loops = []
    block: list[tuple[int, str]] = []
    for address, instruction in re.findall(r"^ *([0-9a-f]+):\s+(.+?)(?:<.*|//.*)?$", listing, re.MULTILINE):
        block.append((int(address, 16), instruction.strip()))
        if not is_branch(instruction):
            continue
        target = re.search(r"0x([0-9a-f]+)\s*$", instruction)
        if target and block[0][0] <= int(target[1], 16) <= block[-1][0]:
            body = [text for at, text in block[:-1] if at >= int(target[1], 16)]
            loops.append([*body, instruction[: target.start()] + "loop"])
        block = []
    return loops


def multiplies_of(kernel: Kernel, loop: list[str]) -> list[str]:
    return [line for line in loop if line.split()[0] in kernel.multiplies and re.search(r"\s[vz]\d", line)]


def inner_loop(build: Path, kernel: Kernel) -> list[str]:
    """That of the whole tile, which has the most multiplies."""
    path = build / f"kernels/CMakeFiles/lanewise_{Path(kernel.source).parent}.dir/{kernel.source}.o"
    loop = max(straight_loops(path), key=lambda found: len(multiplies_of(kernel, found)), default=[])
    if not multiplies_of(kernel, loop):
        sys.exit(f"{path} has no loop of {' or '.join(kernel.multiplies)}")
    return loop


def count_spills(loop: list[str]) -> int:
    """An inner loop has no reason to store anything, or to use the stack."""
    return sum(line.startswith("st") or re.search(r"\bsp\b|x29, #-", line) is not None for line in loop)


def cycles(core: str, lines: list[str]) -> float:
    command = [
        "llvm-mca-19",
        "-mtriple=aarch64",
        f"-mcpu={core}",
        f"-iterations={ITERATIONS}",
        "-all-views=0",
    ]
    report = run([*command, "-summary-view"], "\n".join(["loop:", *lines, ""]))
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def independent(multiplies: list[str]) -> list[str]:
    """The same instructions, rewritten so that none waits for a recent one."""
    rewritten = []
    for i in range(28):
        sources = re.sub(r"\b([vz])\d+\.", r"\g<1>0.", multiplies[i % len(multiplies)])
        rewritten.append(re.sub(r"\b([vz])0\.", rf"\g<1>{i + 4}.", sources, count=1))
    return rewritten


def model(build: Path, row: Row) -> tuple[str, bool]:
    """A line of the table, and whether it passes."""
    loop = inner_loop(build, row.kernel)
    multiplies = multiplies_of(row.kernel, loop)
    alone = independent(multiplies)
    taken, spills = cycles(row.core, loop), count_spills(loop)
    share = 100 * cycles(row.core, alone) / len(alone) * len(multiplies) / taken
    rate = len(multiplies) * row.kernel.products * row.vector_bytes / 16 / taken
    cells = (
        f"`{row.kernel.name}`",
        row.core,
        len(loop),
        len(multiplies),
        spills,
        f"{taken:.1f}",
        f"{rate:.1f}",
    )
    line = " | ".join(map(str, (*cells, f"{share:.0f}%", f"{row.target}%" if row.target else "none")))
    return f"| {line} |", spills == 0 and share >= (row.target or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of an AArch64 build")
    build = parser.parse_args().build
    results = [model(build, row) for row in ROWS]
    print(
        "| Kernel | Model | Instructions | Multiplies | Spills | Cycles | Products/cycle | Of peak | Target |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    print("\n".join(line for line, _ in results))
    failed = [line for line, passes in results if not passes]
    if failed:
        sys.exit("These spill or miss their targets:\n" + "\n".join(failed))


if __name__ == "__main__":
    main()
