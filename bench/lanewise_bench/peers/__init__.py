"""What every peer offers. A peer is one module here, and one line in contest.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..layer import Array, Layer


class UnsupportedError(Exception):
    """The peer cannot run these layers."""


@dataclass(frozen=True)
class Runner:
    run: Callable[[], object]  # All layers, in order, from and to buffers that are already in place.
    outputs: Callable[[], list[Array]]  # As uint8, channels last.
    label: str
    layers: Sequence[Layer]  # As they were run.


class Peer(Protocol):
    name: str
    version: str

    def variants(self, layers: Sequence[Layer]) -> list[str]:
        """The ways worth trying. Each is a contestant, named <name>-<variant>."""

    def prepare(self, layers: Sequence[Layer], variant: str, threads: int) -> Runner:
        """Packs the weights, and does all else that can be done ahead."""

    def empty_call(self, layer_count: int) -> Callable[[], object]:
        """A call that costs what Python and the runtime add to that many layers."""


def aligned(values: Array) -> Array:
    """A copy on a cache line, with room after it: the terms that Lanewise's buffers have."""
    block = np.zeros(values.nbytes + 128, np.uint8)
    start = -block.ctypes.data % 64
    copy = block[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def flip_sign(values: Array) -> Array:
    """uint8 to int8 or back, which moves the zero point by 128."""
    flipped: Array = values.view(np.uint8) ^ np.uint8(0x80)
    return flipped.view(np.int8) if values.dtype == np.uint8 else flipped
