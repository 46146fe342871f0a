"""Runs the harness with the peers beside Lanewise, and checks everyone's output."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import blocks, conversion, graphs, preprocess
from .files import write_files
from .harness import Harness
from .layer import Array, Layer, judge
from .machine import amx_was_granted, peers_are_capped
from .peers import Peer, Runner, UnsupportedError
from .peers.ggml import Ggml
from .peers.onednn import OneDnn
from .peers.ort import OnnxRuntime
from .peers.xnnpack import Xnnpack

_WITHOUT_ONEDNN = ("transformers", "peak", "empty")


def _findings(peer: Peer, variant: str, runner: Runner, small: Sequence[Layer]) -> dict[str, object]:
    """Errors count as saturation only if they vanish with weights that are too small to saturate."""
    runner.run()
    found = judge(runner.layers, runner.outputs())
    if found.wrong:
        retry = peer.prepare(small, variant, 1)
        retry.run()
        if judge(retry.layers, retry.outputs()).wrong:
            raise UnsupportedError("its output is wrong, and saturation does not explain it")
    verdict = "saturates" if found.wrong else "rounds" if found.rounded_otherwise else "exact"
    return {"verdict": verdict, "wrong_share": found.wrong / found.outputs}


class _Contest:
    def __init__(self, harness: Harness, peers: list[Peer], ggml: Ggml | None) -> None:
        self._harness, self._peers, self._ggml = harness, peers, ggml
        self._block_peers: list[tuple[str, str]] = []
        self._empty_calls: set[str] = set()
        self.findings: dict[str, dict[str, object]] = {}
        self.absences: list[str] = []

    def _empty_call(self, peer: Peer, layer_count: int) -> str:
        item = f"empty/{layer_count}"
        name = f"{item}/{peer.name}"
        if name not in self._empty_calls:
            self._empty_calls.add(name)
            self._harness.add(item, peer.name, peer.empty_call(layer_count), "", 0, 1)
        return name

    def enter(
        self, item: str, layers: list[Layer], outputs: list[Array], operations: float, threads: int
    ) -> None:
        own = judge(layers, outputs)
        if own.wrong or own.rounded_otherwise:
            raise RuntimeError(f"{item}: Lanewise's output is not the exact result: {own}")
        small = [layer.with_small_weights() for layer in layers]
        for peer in self._peers:
            for variant in peer.variants(layers):
                contestant = f"{peer.name}-{variant}"
                try:
                    runner = peer.prepare(layers, variant, threads)
                    findings = _findings(peer, variant, runner, small)
                except UnsupportedError as reason:
                    self.absences.append(f"{contestant} is left out of {item}: {reason}.")
                    continue
                findings["empty_call"] = self._empty_call(peer, len(layers))
                self.findings[f"{item}/{contestant}"] = findings
                label = runner.label if len(layers) == 1 else ""
                self._harness.add(item, contestant, runner.run, label, operations, threads)

    def enter_conversion(self, item: str, job: conversion.Conversion, moved_bytes: float) -> None:
        onednn = next((peer for peer in self._peers if isinstance(peer, OneDnn)), None)
        entries, absences = conversion.entries(job, onednn)
        for reason in absences:
            remark = f"onednn is left out of some conversions: {reason}."
            self.absences += [remark] * (remark not in self.absences)
        for entry in entries:
            empty = f"empty/convert-{job.dtypes[0]}-{job.dtypes[1]}"
            if f"{empty}/{entry.name}" not in self._empty_calls:
                self._empty_calls.add(f"{empty}/{entry.name}")
                self._harness.add(empty, entry.name, entry.empty_call, "", 0, 1)
            self.findings[f"{item}/{entry.name}"] = {"empty_call": f"{empty}/{entry.name}"}
            self._harness.add(item, entry.name, entry.run, entry.label, 0, 1, moved_bytes)

    def enter_graph(self, item: str, job: graphs.GraphJob) -> None:
        entry = graphs.onnx_runtime(item, job)
        self.findings[f"{item}/ort"] = {"empty_call": self._empty_call(OnnxRuntime(), 1)}
        operations, moved_bytes = job.operations * entry.repeats, job.bytes * entry.repeats
        self._harness.add(item, "ort", entry.run, entry.label, operations, job.threads, moved_bytes)

    def enter_blocks(self, item: str, job: blocks.BlocksJob) -> None:
        product = blocks.Product(item, job, self._ggml)
        self.findings[f"{item}/lanewise"] = {"error": product.own_error()}
        for name, entry, error in product.peers():
            self.findings[f"{item}/{name}"] = {"error": error}
            if name == "ort":
                self.findings[f"{item}/ort"]["empty_call"] = self._empty_call(OnnxRuntime(), 1)
            operations = 2 * job.m * job.n * job.k * entry.repeats
            self._harness.add(item, name, entry.run, entry.label, operations, job.threads)
            self._block_peers.append((item, name))

    def release_blocks(self) -> None:
        while self._block_peers:
            self._harness.release(*self._block_peers.pop())

    def enter_preproc(
        self, item: str, job: preprocess.Job, frame: int, tensor: int, moved_bytes: float
    ) -> None:
        if chain := preprocess.opencv_chain(job, frame, tensor):
            self._harness.add(item, "opencv", *chain, 0, 1, moved_bytes)


def run(
    library: Path,
    onednn: Path | None,
    ggml: Path | None,
    ceiling: str,
    arguments: Sequence[str],
    output: Path,
) -> int:
    peers: list[Peer] = [Xnnpack(), *([OneDnn(onednn)] if onednn else []), OnnxRuntime()]
    harness = Harness(library)
    block_peer = Ggml(ggml) if ggml else None
    contest = _Contest(harness, peers, block_peer)
    harness.on_transformers(contest.enter_graph, contest.enter_blocks, contest.release_blocks)
    harness.on_conversion(contest.enter_conversion)
    harness.on_preproc(contest.enter_preproc)
    print("Preparing and checking every contestant, then timing them in turns.", file=sys.stderr)
    # The harness's file lacks the verdicts, so it must not replace the last run's results.
    with tempfile.TemporaryDirectory() as folder:
        times = Path(folder, "times.json")
        if status := harness.main([*arguments, "--json", str(times)], contest.enter):
            return status
        results = json.loads(times.read_text(encoding="utf-8", errors="surrogateescape"))
    remarks = contest.absences
    if not onednn and any(one["name"].split("/")[0] not in _WITHOUT_ONEDNN for one in results["benchmarks"]):
        remarks.append("oneDNN is left out: no build of it was found.")
    if ceiling and not peers_are_capped():
        remarks.append(f"The ceiling {ceiling} does not bind ONNX Runtime and XNNPACK.")
    if amx_was_granted():
        remarks.append("AMX could not be turned off: ONNX Runtime and XNNPACK may have used it.")
    versions = [peer.version for peer in (*peers, block_peer) if peer]
    results["context"] |= {"peers": ", ".join(versions), "remarks": " ".join(remarks)}
    for entry in results["benchmarks"]:
        entry |= contest.findings.get(entry["name"], {})
    write_files({output: json.dumps(results, indent=2) + "\n"})
    return 0
