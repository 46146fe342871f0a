"""The commands behind tools/bench.sh, which builds and installs what they need. Only a run with the peers
needs more than Python's own library."""

import argparse
import ctypes
import os
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from . import compare, gate, machine, report, results
from .files import check_output, messages_beside


def _report(source: Path, folder: Path) -> int:
    run = results.load(source)
    folder.mkdir(parents=True, exist_ok=True)
    print(report.write(run, folder))
    print(f"Report: {folder / 'report.html'}")
    return 0


def _run(options: argparse.Namespace, rest: list[str]) -> int:
    output = options.out / "results.json"
    options.out.mkdir(parents=True, exist_ok=True)
    shapes = [value for option, value in pairwise(rest) if option == "--shapes"]
    for name in (output.name, *report.FILES):
        check_output(options.out / name, shapes)
    rest += ["--isa", options.isa] if options.isa else []
    if options.no_peers:
        status = subprocess.call([options.build / "lanewise-bench", *rest, "--json", output])
    else:
        ceiling = options.isa or os.environ.get("LANEWISE_ISA", "")
        machine.limit_peers(ceiling)
        if options.onednn:
            # First of all: it may bring a newer libstdc++ than the one that numpy would load.
            ctypes.CDLL(str(options.onednn))
        from . import contest

        library = options.build / "liblanewise_bench.so"
        status = contest.run(library, options.onednn, options.ggml, ceiling, rest, output)
    return 1 if status else _report(output, options.out)


def _compare(files: list[Path], output: Path) -> int:
    if len(files) < 2:
        raise results.InputError("compare needs two or more result files, the oldest first")
    runs = [results.load(file) for file in files]
    output.parent.mkdir(parents=True, exist_ok=True)
    messages = messages_beside(output)
    print(compare.write(runs, output), f"Trend: {output}", sep="\n", file=messages)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench.sh")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", allow_abbrev=False)
    run.add_argument("--build", type=Path, required=True)
    run.add_argument("--out", type=Path, required=True)
    run.add_argument("--onednn", type=Path)
    run.add_argument("--ggml", type=Path)
    run.add_argument("--no-peers", action="store_true")
    run.add_argument("--isa")
    again = commands.add_parser("report")
    again.add_argument("file", type=Path)
    again.add_argument("--out", type=Path, help="a folder; by default the file's")
    trend = commands.add_parser("compare")
    trend.add_argument("files", type=Path, nargs="+")
    trend.add_argument("--out", type=Path, required=True, help="an HTML file")
    counts = commands.add_parser("gate")
    counts.add_argument("--build", type=Path, required=True)
    counts.add_argument("--baseline", type=Path, default=Path(__file__).parents[1] / "baseline.json")
    counts.add_argument("--update", action="store_true")
    return parser


def main(arguments: list[str]) -> int:
    options, rest = _parser().parse_known_args(arguments)
    try:
        if options.command == "run":
            return _run(options, rest)
        if rest:
            raise results.InputError(f"{options.command} does not take {' '.join(rest)}")
        if options.command == "report":
            return _report(options.file, options.out or options.file.parent)
        if options.command == "compare":
            return _compare(options.files, options.out)
        return gate.run(options.build / "lanewise-bench", options.baseline, options.update)
    except (results.InputError, OSError) as error:
        print(f"bench.sh: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the harness to return.
    sys.exit(main(sys.argv[1:]))
