"""Reads a result file: Google Benchmark JSON, with the fields in docs/contributing/benchmarking.md."""

import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

FORMAT = "1"
MAX_FILE_BYTES = 64 << 20
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class InputError(Exception):
    """Something that the user can put right."""


@dataclass(frozen=True)
class Result:
    name: str  # suite/more/parts/contestant
    seconds: float  # A peer's is without its runtime's empty call.
    label: str = ""
    operations: float = 0
    bytes: float = 0
    noise: float = 0
    relative_cost: float = 0
    verdict: str = ""  # Only peers have one.
    wrong_share: float = 0
    error: float = 0
    size_ratio: float = 0

    @property
    def suite(self) -> str:
        return self.name.partition("/")[0]

    @property
    def item(self) -> str:
        """The name without suite and contestant."""
        return self.name.partition("/")[2].rpartition("/")[0]

    @property
    def contestant(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def rate(self) -> float:
        """GOPS or GB/s."""
        return (self.operations + self.bytes) / self.seconds * 1e-9

    @property
    def saturates(self) -> bool:
        return self.verdict == "saturates"


@dataclass(frozen=True)
class Run:
    path: Path
    context: dict[str, str]
    results: list[Result]

    def suite(self, name: str) -> list[Result]:
        return [result for result in self.results if result.suite == name]

    def about(self, key: str) -> str:
        return self.context.get(key, "")


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if not data.strip():
        raise InputError(f"{path} is empty")
    try:
        return json.loads(data.decode(json.detect_encoding(data), errors="replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def _number(entry: dict[str, Any], key: str, least: float = 0) -> float:
    value = entry.get(key, 0)
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value < 1e30:
        found = repr(value) if key in entry else "missing"
        raise InputError(f"{key} is {found}, but must be a {'positive' if least else 'non-negative'} number")
    return float(value)


def _text(value: object) -> str:
    """Control characters and lone surrogates would break a table, a terminal or an SVG file."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(value))


def _result(entry: Any) -> Result:
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise InputError("it has no name")
    unit = str(entry.get("time_unit"))
    if unit not in _SECONDS:
        raise InputError(f"time_unit is {unit!r}, but must be one of {', '.join(_SECONDS)}")
    return Result(
        name=re.sub(
            "^between/", "operations/", _text(entry["name"])
        ),  # The suite's name in files from 1.0.0.
        seconds=_number(entry, "real_time", 1e-30) * _SECONDS[unit],
        label=_text(entry.get("label", "")),
        operations=_number(entry, "operations"),
        bytes=_number(entry, "bytes"),
        noise=_number(entry, "noise"),
        relative_cost=_number(entry, "relative_cost"),
        verdict=_text(entry.get("verdict", "")),
        wrong_share=_number(entry, "wrong_share"),
        error=_number(entry, "error"),
        size_ratio=_number(entry, "size_ratio"),
    )


def load(path: Path) -> Run:
    data = read_json(path)
    context, entries = (data.get("context"), data.get("benchmarks")) if isinstance(data, dict) else (0, 0)
    if not isinstance(context, dict) or not isinstance(entries, list):
        raise InputError(f"{path} is not Google Benchmark JSON: it needs a context and a list of benchmarks")
    if "lanewise_format" not in context:
        raise InputError(f"{path} is not from Lanewise's benchmarks: its context has no lanewise_format")
    if context["lanewise_format"] != FORMAT:
        raise InputError(f"{path} has format {context['lanewise_format']!r}, but this tool reads {FORMAT!r}")
    if not entries:
        raise InputError(f"{path} holds no benchmarks")
    results = []
    for number, entry in enumerate(entries, 1):
        try:
            results.append(_result(entry))
        except InputError as error:
            raise InputError(f"{path}, benchmark {number}: {error}") from None
    times = {result.name: result.seconds for result in results}
    for index, entry in enumerate(entries):
        if "empty_call" in entry:
            if str(entry["empty_call"]) not in times:
                raise InputError(f"{path}, benchmark {index + 1}: its empty_call is not in the file")
            # What is left of a call that is nearly all overhead is noise, and may even be negative.
            whole = results[index].seconds
            results[index] = replace(
                results[index], seconds=max(whole - times[entry["empty_call"]], whole / 10)
            )
    return Run(path, {key: _text(value) for key, value in context.items()}, results)


def geometric_mean(values: list[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values)) if values and min(values) > 0 else math.nan
