"""The C harness, seen from Python. The structs mirror bench/harness/bench.h and layer.h."""

import ctypes as c
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .blocks import BlocksJob
from .conversion import Conversion
from .graphs import GraphJob
from .layer import Array, Layer
from .preprocess import Job

_RUN = c.CFUNCTYPE(None, c.c_void_p)
_SIZES = ("height", "width", "in_channels", "out_channels", "kernel", "stride", "pad", "groups", "dilation")


class _Case(c.Structure):
    _fields_ = (
        ("run", _RUN),
        ("state", c.c_void_p),
        ("label", c.c_char_p),
        ("beside", c.c_char_p),
        ("operations", c.c_double),
        ("bytes", c.c_double),
        ("threads", c.c_uint32),
        ("size_ratio", c.c_double),
    )


class _Layer(c.Structure):
    _fields_ = (
        *((name, c.c_int32) for name in (*_SIZES, "variant", "output_dtype")),
        *((name, c.c_int32) for name in ("source", "out_height", "out_width")),
        ("input", c.POINTER(c.c_uint8)),
        ("weights", c.POINTER(c.c_int8)),
        ("bias", c.POINTER(c.c_int32)),
        ("scales", c.POINTER(c.c_float)),
        ("output", c.POINTER(c.c_uint8)),
    )


_PEERS = c.CFUNCTYPE(None, c.c_char_p, c.POINTER(_Layer), c.c_size_t, c.POINTER(_Case))

# Called with the item's name, its layers, Lanewise's outputs, the operations and the threads.
Contest = Callable[[str, list[Layer], list[Array], float, int], None]


def _layer(raw: _Layer) -> Layer:
    view = np.ctypeslib.as_array
    kernel = raw.kernel or 1
    return Layer(
        is_gemm=raw.kernel == 0,
        input=view(raw.input, (raw.height, raw.width, raw.in_channels)),
        weights=view(raw.weights, (raw.out_channels, kernel, kernel, raw.in_channels // raw.groups)),
        bias=view(raw.bias, (raw.out_channels,)),
        scales=view(raw.scales, (raw.out_channels,)),
        output_shape=(raw.out_height, raw.out_width, raw.out_channels),
        stride=raw.stride,
        dilation=raw.dilation,
        pad=(raw.pad, raw.pad),
        source=raw.source if raw.source >= 0 else None,
    )


def _fatal(function: Callable[..., object]) -> Callable[..., None]:
    """ctypes would drop a callback's exception, and a call that failed would be timed."""

    def guarded(*arguments: object) -> None:
        try:
            function(*arguments)
        except Exception:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)

    return guarded


class Harness:
    def __init__(self, library: Path) -> None:
        self._library = c.CDLL(str(library))
        self._callbacks: list[object] = []
        self._runs: dict[tuple[str, str], Callable[[], object]] = {}

    def add(
        self,
        item: str,
        contestant: str,
        run: Callable[[], object],
        label: str,
        operations: float,
        threads: int,
        moved_bytes: float = 0,
    ) -> None:
        runs, key = self._runs, (item, contestant)
        runs[key] = run
        callback = _RUN(_fatal(lambda _state: runs[key]()))
        self._callbacks.append(callback)
        case = _Case(
            run=callback, label=label.encode(), operations=operations, bytes=moved_bytes, threads=threads
        )
        self._library.bench_add(os.fsencode(item), contestant.encode(), c.byref(case))

    def release(self, item: str, contestant: str) -> None:
        """Lets go of a call that has been timed, and so of its memory."""
        del self._runs[item, contestant]

    def _callback(self, enter: Callable[..., None], job: type[c.Structure], *others: Any) -> object:
        """A C function of an item, a pointer to a job, and arguments of the types `others`."""
        visit = _fatal(lambda item, job, *rest: enter(os.fsdecode(item), job[0], *rest))
        self._callbacks.append(c.CFUNCTYPE(None, c.c_char_p, c.POINTER(job), *others)(visit))
        return self._callbacks[-1]

    def on_conversion(self, enter: Callable[[str, Conversion, float], None]) -> None:
        self._library.bench_set_conversion_peers(self._callback(enter, Conversion, c.c_double))

    def on_transformers(
        self,
        enter_graph: Callable[[str, GraphJob], None],
        enter_blocks: Callable[[str, BlocksJob], None],
        release_blocks: Callable[[], None],
    ) -> None:
        visit = _fatal(lambda item, job: enter_blocks(os.fsdecode(item), job[0]) if job else release_blocks())
        blocks = c.CFUNCTYPE(None, c.c_char_p, c.POINTER(BlocksJob))(visit)
        self._callbacks.append(blocks)
        self._library.bench_set_transformer_peers(self._callback(enter_graph, GraphJob), blocks)

    def on_preproc(self, enter: Callable[[str, Job, int, int, float], None]) -> None:
        self._library.bench_set_preproc_peers(self._callback(enter, Job, c.c_void_p, c.c_void_p, c.c_double))

    def main(self, arguments: Sequence[str], contest: Contest) -> int:
        def visit(item: bytes, raw: Any, count: int, lanewise: Any) -> None:
            layers = [_layer(raw[i]) for i in range(count)]
            outputs = [np.ctypeslib.as_array(raw[i].output, layers[i].output_shape) for i in range(count)]
            contest(os.fsdecode(item), layers, outputs, lanewise[0].operations, lanewise[0].threads)

        callback = _PEERS(_fatal(visit))
        self._library.bench_set_peers(callback)
        words = [os.fsencode(word) for word in ("lanewise-bench", *arguments)]
        return int(self._library.bench_main(len(words), (c.c_char_p * len(words))(*words)))
