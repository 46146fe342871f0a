"""The report's tables of the suite "transformers". Contestants are compared by rate, since a peer's call
may do a case's work several times."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from .document import Table
from .results import Result, Run, geometric_mean

SUITE = "transformers"

# Targets over ONNX Runtime, by the first part of an item's name. Any other part gets a row without a target.
_FAMILIES = {"fp32-gemm": 1.0, "attention": 1.0, "functions": 1.0, "softmax": 1.0, "norms": 1.0}

_FOUR_BITS, _LARGE_M = "(q4_0|q4_1|iq4_nl|nbits4.*)", "m(32|128|512)"
_NOT_TWO_BITS = "(?!nbits2).*"
# Subject, formats, cases, peer, and the targets on AVX2 and on AVX-512.
_LEADS = (
    ("4-bit, M ≥ 32, over ONNX Runtime", _FOUR_BITS, _LARGE_M, "ort", 2.0, None),
    ("Q4_0, M ≥ 32, over ggml", "q4_0", _LARGE_M, "ggml", 2.2, None),
    ("4-bit, M ≥ 32, over the faster peer", _FOUR_BITS, _LARGE_M, "", None, 1.5),
    ("K-quants and Q8_0, M ≥ 32, over ggml", "(q._k|q8_0)", _LARGE_M, "ggml", 1.5, 1.5),
    ("Q5_0, Q5_1 and 8-bit MatMulNBits, M ≥ 32", "(q5_[01]|nbits8.*)", _LARGE_M, "", None, None),
    ("M = 16, over the faster peer", _NOT_TWO_BITS, "m16", "", None, None),
    ("M = 1 and 4 in cache, over the faster peer", _NOT_TWO_BITS, "m[14]", "", None, None),
    ("M = 1 out of cache, over the faster peer", _NOT_TWO_BITS, "m1-cold", "", None, None),
    ("M = 4 out of cache, over the faster peer", _NOT_TWO_BITS, "m4-cold", "", 2.0, 1.5),
    ("2-bit MatMulNBits, over ONNX Runtime", "nbits2.*", "m.*", "ort", None, None),
)


@dataclass(frozen=True)
class _Contest:
    own: Result
    others: dict[str, Result]

    def peers(self, prefix: str = "") -> list[Result]:
        return [one for name, one in self.others.items() if name.startswith(prefix) and name != "read"]

    def rate(self, prefix: str = "") -> float:
        """Of the fastest peer whose name starts so. This and the ratios below are 0 if there is none."""
        return max((one.rate for one in self.peers(prefix)), default=0)

    def lead(self, prefix: str = "") -> float:
        return self.own.rate / self.rate(prefix) if self.rate(prefix) else 0

    def share_of_read(self) -> float:
        return self.others["read"].seconds / self.own.seconds if "read" in self.others else 0

    def error_over_ggml(self) -> float:
        least = min((one.error for one in self.peers("ggml")), default=0)
        return self.own.error / least if least else 0


def _contests(run: Run) -> dict[str, _Contest]:
    by_item: dict[str, dict[str, Result]] = {}
    for result in run.suite(SUITE):
        by_item.setdefault(result.item, {})[result.contestant] = result
    return {
        item: _Contest(found.pop("lanewise"), found) for item, found in by_item.items() if "lanewise" in found
    }


def _row(
    subject: str,
    contests: Iterable[_Contest],
    measure: Callable[[_Contest], float],
    goal: float | None,
    at_most: bool = False,
) -> Iterator[list[str]]:
    values = {one.own.item: value for one in contests if (value := measure(one))}
    if not values:
        return
    mean, sign = geometric_mean(list(values.values())), -1 if at_most else 1
    worst = min(values, key=lambda item: sign * values[item])
    verdict = ["", "", ""]
    if goal is not None:
        meeting = sum(sign * value >= sign * goal for value in values.values())
        verdict = [f"{'≥≤'[at_most]} {goal:.2f}", "yes" if sign * mean >= sign * goal else "NO", str(meeting)]
    yield [subject, str(len(values)), f"{mean:.2f}", f"{values[worst]:.2f}", *verdict, worst]


def _block_rows(contests: dict[str, _Contest], tier: str) -> Iterator[list[str]]:
    def chosen(formats: str, cases: str) -> list[_Contest]:
        return [one for item, one in contests.items() if re.fullmatch(f"blocks/{formats}/.*/{cases}", item)]

    def scaling(one: _Contest) -> float:
        alone = contests.get(one.own.item.removesuffix("-2-threads"))
        return one.own.rate / alone.own.rate if alone and alone.own.rate else 0

    def either(one: _Contest) -> float:
        return max(one.lead() / 1.25, one.share_of_read() / 0.95) if one.peers() else 0

    for subject, formats, cases, peer, on_avx2, on_avx512 in _LEADS:
        goal = {"avx2": on_avx2, "avx512": on_avx512}.get(tier)
        yield from _row(subject, chosen(formats, cases), partial(_Contest.lead, prefix=peer), goal)
    cold, packing = chosen(_NOT_TWO_BITS, "m1-cold"), chosen(".*", "pack")
    packing += [one for item, one in contests.items() if item.startswith("float-packing/")]
    yield from _row("M = 1 out of cache, over a plain read", cold, _Contest.share_of_read, None)
    yield from _row("M = 1 out of cache, over 1.25 × the peer or 0.95 × the read", cold, either, 1.0)
    yield from _row("Two threads, over one", chosen(".*", ".*-2-threads"), scaling, 1.7)
    yield from _row("Packing, GB/s", packing, lambda one: one.own.rate, 1.0)
    yield from _row("Packed size, over the source's", packing, lambda one: one.own.size_ratio, 1.05, True)
    floats = [one for item, one in contests.items() if re.fullmatch("fp32-gemm/.*-2-threads", item)]
    yield from _row("FP32 GEMM on two threads, over one", floats, scaling, 1.7)
    yield from _row("Error, over ggml's", chosen(".*", _LARGE_M), _Contest.error_over_ggml, 1.1, True)


def summary(run: Run) -> Table:
    contests = _contests(run)
    rows = list(_block_rows(contests, run.about("tier")))
    families: dict[str, list[_Contest]] = {}
    for item, one in contests.items():
        families.setdefault(item.partition("/")[0], []).append(one)
    families.pop("blocks", None)
    for name, members in families.items():
        rows += _row(f"{name}, over ONNX Runtime", members, _Contest.lead, _FAMILIES.get(name))
    header = ["", "Cases", "Geometric mean", "Worst", "Target", "Met by the mean", "By cases", "Worst case"]
    return Table("Transformers", header, rows)


def details(run: Run) -> Table:
    def show(value: float, form: str = "{:.1f}") -> str:
        return form.format(value) if value else ""

    rows = [
        [
            item,
            one.own.label,
            f"{one.own.seconds * 1e6:.2f}",
            show(one.own.rate),
            *(show(one.rate(peer)) for peer in ("ort", "ggml-plain", "ggml-repack")),
            show(one.lead(), "{:.2f}×"),
            show(one.share_of_read(), "{:.0%}"),
            show(one.own.error, "{:.2%}"),
            show(one.own.size_ratio, "{:.3f}×"),
        ]
        for item, one in _contests(run).items()
    ]
    header = ["", "Kernel", "µs", "Lanewise", "ORT", "ggml", "Repacked", "Lead", "Of a read", "Error", "Size"]
    return Table("Transformers, GOPS or GB/s", header, rows)
