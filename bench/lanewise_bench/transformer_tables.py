"""The report's tables of the suite "transformers". Contestants are compared by rate, since a peer's call
may do a case's work several times."""

import re
from collections.abc import Iterator
from operator import methodcaller

from . import leads
from .document import Table
from .figures import Contest, contests
from .leads import row, show
from .results import Run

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


def _lead(one: Contest) -> float:
    return one.over("ort", "ggml")


def _share_of_read(one: Contest) -> float:
    read = one.column("read")
    return read.seconds / one.own.seconds if read else 0


def _error_over_ggml(one: Contest) -> float:
    least = min((peer.error for peer in one.peers if peer.contestant.startswith("ggml")), default=0)
    return one.own.error / least if least else 0


def _block_rows(items: dict[str, Contest], tier: str) -> Iterator[list[str]]:
    def chosen(formats: str, cases: str) -> list[Contest]:
        return [one for item, one in items.items() if re.fullmatch(f"blocks/{formats}/.*/{cases}", item)]

    def scaling(one: Contest) -> float:
        alone = items.get(one.own.item.removesuffix("-2-threads"))
        return one.own.rate / alone.own.rate if alone and alone.own.rate else 0

    def either(one: Contest) -> float:
        return max(_lead(one) / 1.25, _share_of_read(one) / 0.95) if _lead(one) else 0

    for subject, formats, cases, peer, on_avx2, on_avx512 in _LEADS:
        goal = {"avx2": on_avx2, "avx512": on_avx512}.get(tier)
        yield from row(subject, chosen(formats, cases), methodcaller("over", peer) if peer else _lead, goal)
    cold, packing = chosen(_NOT_TWO_BITS, "m1-cold"), chosen(".*", "pack")
    packing += [one for item, one in items.items() if item.startswith("float-packing/")]
    yield from row("M = 1 out of cache, over a plain read", cold, _share_of_read, None)
    yield from row("M = 1 out of cache, over 1.25 × the peer or 0.95 × the read", cold, either, 1.0)
    yield from row("Two threads, over one", chosen(".*", ".*-2-threads"), scaling, 1.7)
    yield from row("Packing, GB/s", packing, lambda one: one.own.rate, 1.0)
    yield from row("Packed size, over the source's", packing, lambda one: one.own.size_ratio, 1.05, True)
    floats = [one for item, one in items.items() if re.fullmatch("fp32-gemm/.*-2-threads", item)]
    yield from row("FP32 GEMM on two threads, over one", floats, scaling, 1.7)
    yield from row("Error, over ggml's", chosen(".*", _LARGE_M), _error_over_ggml, 1.1, True)


def summary(run: Run) -> Table:
    items = {one.own.item: one for one in contests(run, SUITE)}
    others = [one for item, one in items.items() if not item.startswith("blocks/")]
    return leads.table(
        "Transformers", [*_block_rows(items, run.about("tier")), *leads.families(others, _FAMILIES.get)]
    )


def details(run: Run) -> Table:
    rows = [
        [
            one.own.item,
            one.own.label,
            f"{one.own.seconds * 1e6:.2f}",
            show(one.own.rate),
            *(show(one.rate(peer)) for peer in ("ort", "ggml-plain", "ggml-repack")),
            show(_lead(one), "{:.2f}×"),
            show(_share_of_read(one), "{:.0%}"),
            show(one.own.error, "{:.2%}"),
            show(one.own.size_ratio, "{:.3f}×"),
        ]
        for one in contests(run, SUITE)
    ]
    header = ["", "Kernel", "µs", "Lanewise", "ORT", "ggml", "Repacked", "Lead", "Of a read", "Error", "Size"]
    return Table("Transformers, GOPS or GB/s", header, rows)
