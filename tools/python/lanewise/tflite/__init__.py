"""Turns an integer TFLite model into a program that gives TFLite Micro's bits.

As a command: python -m lanewise.tflite MODEL.tflite PROGRAM.lwp
"""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from .._error import Error
from ._aliases import elide_copies
from ._axes import Openness, find_shapes
from ._declare import build_program
from ._folding import folded_operators
from ._graph import Graph
from ._model import Model, about, read_model
from ._operators import RULES
from ._rules import EVERY_TYPE, objection
from ._shapes import Shapes
from ._sizes import UnprovedError

__all__ = ["import_model"]


def _check_support(model: Model) -> None:
    folded = folded_operators(model)
    found = Counter(
        f"{operator.name} {reason}".strip()
        for operator in model.operators
        if operator not in folded and (reason := objection(operator, RULES.get(operator.name))) is not None
    )
    found.update(
        f"an input or output of {tensor.dtype}"
        for tensor in (*model.inputs, *model.outputs)
        if tensor.dtype not in EVERY_TYPE
    )
    if found:
        listed = "".join(f"\n  {count} x {what}" for what, count in sorted(found.items()))
        raise Error(f"these parts of the model are not supported:{listed}")


def _build(model: Model, shapes: Shapes, pack: bool) -> bytes:
    graph, folded = Graph(model, shapes), folded_operators(model)
    for operator in model.operators:
        if operator not in folded:
            with about(operator):
                graph.translate(operator, RULES[operator.name].translate)
    return build_program(graph, elide_copies(graph), pack)


def import_model(
    model: bytes | bytearray | memoryview | str | os.PathLike[str],
    *,
    batch: int | None = None,
    pack: bool = False,
) -> bytes:
    """The bytes of a Program, for a model given as its bytes or its path.

    The inputs' open sizes become symbols. A first size is "batch", with this value or else the model's.
    Plain weights suit firmware, which reads them in place; `pack` makes them faster on this CPU.
    """
    read = read_model(
        Path(model).read_bytes() if isinstance(model, str | os.PathLike) else bytes(memoryview(model))
    )
    _check_support(read)
    if batch is not None and not 0 <= batch < 2**48:
        raise Error(f"the batch is {batch}, but must be from 0 to 2^48")
    if batch is not None and not any(0 in tensor.open_axes for tensor in read.inputs):
        raise Error("a batch is given, but no input of the model has an open first size")
    values = {} if batch is None else {"batch": batch}

    def build(openness: Openness) -> bytes:
        with np.errstate(all="ignore"):  # As in C. A damaged file can hold any float.
            return _build(read, find_shapes(read, openness, values, batch is not None), pack)

    for openness in Openness.ALL, Openness.ONE_BATCH:
        with suppress(UnprovedError):
            return build(openness)
    return build(Openness.NONE)
