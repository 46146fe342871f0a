"""ONNX Runtime on the graphs that cases bring. The structs mirror bench/harness/peers.h."""

import ctypes as c
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

import numpy as np
from onnx import parser

from .arrays import DTYPES, view
from .layer import Array
from .peers.ort import bound_call

# A shorter call runs its graph several times, so that Python and the session add little to each.
_SHORT_SECONDS, _REPEATS = 100e-6, 32
# A peer that needs longer than this for all copies of the weights does not wait for memory, and gets fewer.
_LONG_SECONDS = 0.06


class _Array(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("data", c.c_void_p),
        ("sizes", c.c_int64 * 8),
        ("rank", c.c_uint32),
        ("dtype", c.c_uint32),
    )


class GraphJob(c.Structure):
    _fields_ = (
        ("nodes", c.c_char_p),
        *((name, c.POINTER(_Array)) for name in ("inputs", "constants", "outputs")),
        *((name, c.c_double) for name in ("tolerance", "operations", "bytes")),
        ("threads", c.c_uint32),
        ("optimize", c.c_uint32),
        ("copies", c.c_uint32),
        ("opset", c.c_uint32),
    )


@dataclass(frozen=True)
class Entry:
    """A contestant, whose call does the work of one case `repeats` times."""

    run: Callable[[], object]
    label: str
    repeats: int


def seconds_of(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=2))


def repeats_for(call: Callable[[], object], copies: int) -> int:
    seconds = seconds_of(call)
    if copies > 1:
        return max(1, min(copies, int(_LONG_SECONDS / seconds)))
    return _REPEATS if seconds < _SHORT_SECONDS else 1


@dataclass(frozen=True)
class Graph:
    text: str
    inputs: dict[str, Array]
    constants: dict[str, Array]
    outputs: dict[str, Array]
    threads: int
    optimize: bool = False
    settings: dict[str, str] = field(default_factory=dict)
    opset: int = 23

    def _nodes(self) -> list[Any]:
        return list(parser.parse_graph(f"graph () => () {{ {self.text} }}").node)

    def _bind(self, repeats: int, own_constants: bool) -> Callable[[], object]:
        """With the optimizer off, ONNX Runtime runs the extra nodes although nothing reads their results.
        Their outputs come from its arena, as inside a model, unless they are in place."""
        nodes, constants, outputs = self._nodes(), dict(self.constants), dict(self.outputs)
        in_place = {array.ctypes.data for array in self.inputs.values()}
        for repeat in range(1, repeats):
            shared = {"", *self.inputs, *(() if own_constants else self.constants)}
            for node in self._nodes():
                for names in (node.input, node.output):
                    names[:] = [name if name in shared else f"{name}.{repeat}" for name in names]
                nodes.append(node)
            for name, array in self.outputs.items():
                if array.ctypes.data in in_place:
                    outputs[f"{name}.{repeat}"] = array
            if own_constants:  # Rolled, since it may keep only one copy of equal ones.
                constants |= {f"{name}.{repeat}": np.roll(a, repeat, 0) for name, a in self.constants.items()}
        return bound_call(
            nodes, constants, self.inputs, outputs, self.threads, self.opset, self.optimize, self.settings
        )

    def entry(self, copies: int = 1) -> Entry:
        """It has run once, so the outputs hold its results."""
        call = self._bind(1, False)
        repeats = 1 if self.optimize else repeats_for(call, copies)
        if repeats > 1:
            call = self._bind(repeats, copies > 1)
        next(iter(self.outputs.values()))[...] = 0
        call()
        return Entry(call, "+".join(node.op_type for node in self._nodes()), repeats)


def _arrays(listed: Any) -> dict[str, Array]:
    return {
        one.name.decode(): view(one.data, DTYPES[one.dtype], tuple(one.sizes[: one.rank]))
        for one in takewhile(lambda one: one.name, (listed[i] for i in count()))
    }


def onnx_runtime(item: str, job: GraphJob) -> Entry:
    """A call on the job's own buffers, whose result has been compared with Lanewise's."""
    inputs, constants, outputs = map(_arrays, (job.inputs, job.constants, job.outputs))
    result = next(iter(outputs.values()))
    own = result.astype(np.float64)
    graph = Graph(
        job.nodes.decode(), inputs, constants, outputs, job.threads, bool(job.optimize), opset=job.opset
    )
    entry = graph.entry(job.copies)
    # Its 8-bit softmax is another arithmetic, and so are its 8-bit kernels for CPUs other than x86.
    allowed = 1 if result.itemsize == 1 else job.tolerance * np.abs(own).max()
    if not (difference := np.abs(result.astype(np.float64) - own).max()) <= allowed:
        raise RuntimeError(
            f"{item}: Lanewise and ONNX Runtime differ by {difference:.2g}, past {allowed:.2g}"
        )
    return entry
