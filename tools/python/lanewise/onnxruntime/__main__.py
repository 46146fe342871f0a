"""Runs an ONNX model with and without Lanewise, and tells what changes and why."""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._error import Error
from . import _inputs, _trial

_MOST_ROWS = 8


class _Progress:
    """One line on a terminal. Elsewhere, a line for each step once the trial has taken a while."""

    def __init__(self) -> None:
        self.next = time.monotonic() + 5

    def __call__(self, step: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{step}", end="", file=sys.stderr, flush=True)
        elif step and time.monotonic() >= self.next:
            self.next = time.monotonic() + 5
            print(step, file=sys.stderr)


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_MOST_ROWS]
    if len(lines) > _MOST_ROWS:
        yield f"  and {len(lines) - _MOST_ROWS} more"


def _difference(output: dict[str, Any]) -> str:
    if output["random"]:
        return "changes from run to run without Lanewise too"
    if output["relative"] is None and not output["equal"]:
        return "differs in its shape, its NaNs or its text"
    amounts = "differs by at most {largest:.3g}, and by {relative:.2g} of its norm"
    return "equal" if output["equal"] else amounts.format_map(output)


def _lines(result: dict[str, Any]) -> Iterator[str]:
    yield "Speed-up: {speedup:.2f}x (tier: {tier}, threads: {threads})".format_map(result)
    for title, key, unit, size in ("Time", "seconds", "ms", 1e-3), ("Peak memory", "peak_bytes", "MB", 1e6):
        ours, theirs = (result[key][name] / size for name in ("lanewise", "onnxruntime"))
        yield f"{title}: {ours:.2f} {unit} with Lanewise, {theirs:.2f} {unit} without"
    yield from ("", "Inputs")
    yield from _some(
        [f"  {x['name']}: {x['dtype']}{x['shape']}{', made up' * x['made_up']}" for x in result["inputs"]]
    )
    yield from ("", "Outputs, beside ONNX Runtime's")
    yield from _some([f"  {output['name']}: {_difference(output)}" for output in result["outputs"]])
    if error := result["unoptimized_error"]:
        yield f"  ONNX Runtime's own results change by {error:.2g} of a norm when its optimizations are off."
    if result["saturates"]:
        yield "  ONNX Runtime's default saturates on this model and CPU, and Lanewise does not."
        yield f"  That puts ONNX Runtime off by {result['saturation_error']:.2g} of an output's norm."
    elif result["saturates"] is None:
        yield "  Whether ONNX Runtime's default saturates is unknown: its exact kernels fail on this model."
    for name, title in ("lanewise", "with"), ("onnxruntime", "without"):
        yield from ("", f"Where the time goes {title} Lanewise")
        yield from _some(
            [f"  {row['share']:4.0%}  {row['op_type']}" for row in result["time_by_operator"][name]]
        )
    left = sum(kind["count"] for kind in result["nodes_left"])
    yield from ("", f"Lanewise takes {result['nodes_taken']} nodes, and leaves {left} to ONNX Runtime")
    yield from (f"  {kind['count']} {kind['op_type']}: {kind['reason']}" for kind in result["nodes_left"])


def _open_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=NUMBER")
    return name.strip(), int(size)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lanewise.onnxruntime", description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx or .ort file")
    parser.add_argument(
        "inputs", nargs="*", help="an .npz file, or .npy files in order or as NAME=FILE; the rest are made up"
    )
    parser.add_argument(
        "--size",
        type=_open_size,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="an open size of the inputs that are made up",
    )
    parser.add_argument(
        "--threads", type=int, default=len(os.sched_getaffinity(0)), help="by default, every processor"
    )
    parser.add_argument("--seconds", type=float, default=2, help="how long to time the runs for (default: 2)")
    parser.add_argument("--reproducible", action="store_true", help="as session() does")
    parser.add_argument("--quantize-by-row", action="store_true", help="as session() does")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options = parser.parse_intermixed_args()
    if not 1 <= options.threads <= 1024 or not 0 <= options.seconds < 1e6:
        parser.error("--threads must be from 1 to 1024, and --seconds from 0 up")
    return options


def _explain(options: argparse.Namespace, show: _Progress) -> dict[str, Any]:
    if not options.model.is_file():
        raise Error(f"{options.model} is not a file")
    choices = {"reproducible": options.reproducible, "quantize_by_row": options.quantize_by_row}
    trial = _trial.Trial(options.model, options.threads, choices)
    show("Loading the model")
    try:
        default = trial.create("onnxruntime")
        feeds, made_up = _inputs.gather(default.get_inputs(), options.inputs, dict(options.size))
    except UnicodeDecodeError as error:
        text = error.object.decode(errors="replace")[:1000]
        raise Error(f"{options.model} or an input holds text that is not UTF-8: {text}") from None
    try:
        default.run(None, feeds)
    except Exception as error:
        hint = "; give inputs of your own, or their sizes with --size" if made_up else ""
        raise Error(f"ONNX Runtime cannot run the model on these inputs{hint}: {error}") from None
    inputs = [
        {"name": name, "dtype": str(array.dtype), "shape": list(array.shape), "made_up": name in made_up}
        for name, array in feeds.items()
    ]
    return _trial.measure(trial, default, feeds, options.seconds, show) | {"inputs": inputs}


def _printable(line: str) -> str:
    """A model's names must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def main() -> None:
    options, show = _parse(), _Progress()
    try:
        result = _explain(options, show)
    except Exception as error:  # ONNX Runtime's errors have no class in common.
        sys.exit(f"lanewise: {_printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        show("")
    print(json.dumps(result, indent=2) if options.json else "\n".join(map(_printable, _lines(result))))


if __name__ == "__main__":
    main()
