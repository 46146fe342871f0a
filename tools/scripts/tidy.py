#!/usr/bin/env python3
"""Runs clang-tidy on every C and C++ file of the project, or on those that are named.

A file takes its flags from the first build folder that compiles it. One that none compiles takes those of its
nearest neighbour in the first folder, so no file escapes. With FOLDER=MACROS, a regular expression, the files
whose #if lines name those macros are also checked as that folder compiles them.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("abi", "bench", "dispatch", "kernels", "tests", "tools")
NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.M)
GCC_ONLY = re.compile(
    r" -(fno-tree-ch|falign-jumps=1|mstringop-strategy=libcall|freorder-blocks-algorithm=simple)\b"
)


def sources() -> list[Path]:
    files = (file for folder in FOLDERS for file in (ROOT / folder).rglob("*"))
    return [file for file in files if file.suffix in (".c", ".cc", ".cpp")]


class Build:
    def __init__(self, argument: str, copies: Path) -> None:
        folder, _, macros = argument.partition("=")
        entries = json.loads(Path(folder, "compile_commands.json").read_text())
        self.commands = {Path(entry["file"]).resolve(): entry for entry in entries}
        self.condition = re.compile(rf"^ *# *(el)?if.*({macros})", re.M) if macros else None
        # A copy with one command for each file, since clang-tidy would run all of them.
        self.folder = copies / Path(folder).name
        self.folder.mkdir()
        text = json.dumps(list(self.commands.values()))
        (self.folder / "compile_commands.json").write_text(GCC_ONLY.sub("", text))

    def differs_in(self, file: Path) -> bool:
        return bool(self.condition and self.condition.search(file.read_text()))


def folders_for(file: Path, builds: list[Build]) -> list[Path]:
    first, *others = [build for build in builds if file in build.commands] or builds[:1]
    return [first.folder, *(build.folder for build in others if build.differs_in(file))]


def is_clean(file: Path, build: Path) -> bool:
    command = ["clang-tidy-19", "--quiet", "-p", str(build), str(file)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    output = NOISE.sub("", done.stdout)
    # A file that clang-tidy skips gives a remark, but no failure.
    if done.returncode or output:
        print(f"{file}, as {build.name} compiles it:\n{output}", end="", flush=True)
    return not (done.returncode or output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-p", dest="builds", metavar="FOLDER[=MACROS]", action="append", required=True)
    parser.add_argument("files", type=Path, nargs="*")
    arguments = parser.parse_args()
    files = [file.resolve() for file in arguments.files] or sources()
    files.sort(key=lambda file: file.suffix == ".c")  # C++ takes longest.
    with tempfile.TemporaryDirectory() as copies, ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = [Build(argument, Path(copies)) for argument in arguments.builds]
        runs = [pool.submit(is_clean, file, folder) for file in files for folder in folders_for(file, builds)]
        faults = sum(not run.result() for run in runs)
    print(f"clang-tidy ran {len(runs)} times on {len(files)} files, and {faults} runs found faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
