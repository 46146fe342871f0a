"""Turns an integer TFLite model into a program that gives TFLite Micro's bits.

As a command: python -m lanewise.tflite MODEL.tflite PROGRAM.lwp
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from .._arrays import Array
from .._error import Error
from .._program import Program
from ._aliases import elide_copies
from ._axes import Openness, find_graph
from ._control import flatten
from ._declare import build_program
from ._folding import folded_operators, is_known
from ._model import Model, ModelTensor, about, read_model, with_own_outputs
from ._operators import RULES
from ._paddings import absorb_paddings
from ._rules import EVERY_TYPE, objection
from ._sizes import UnprovedError
from ._state import split_state

__all__ = ["import_model"]


def _unsupported(model: Model) -> Iterator[str]:
    folded = folded_operators(model)
    integers = {tensor for operator in folded for tensor in operator.outputs}
    for operator in model.operators:
        with about(operator):
            reason = objection(operator, RULES.get(operator.name), lambda tensor: is_known(tensor, integers))
        if reason is not None and operator not in folded:
            yield f"{operator.name} {reason}".strip()
    for tensor in (*model.inputs, *model.outputs):
        if tensor.dtype not in EVERY_TYPE:
            yield f"an input or output of {tensor.dtype}"


def _build(model: Model, first: Mapping[ModelTensor, Array], batch: int | None, pack: bool) -> bytes:
    values = {} if batch is None else {"batch": batch}

    def build(openness: Openness) -> bytes:
        with np.errstate(all="ignore"):  # A damaged file can hold any float.
            graph = find_graph(model, first, openness, values, batch is not None)
            absorb_paddings(graph)
            graph.drop_unread()
            elide_copies(graph)
            return build_program(graph, pack)

    for openness in (
        (Openness.ALL, Openness.ONE_BATCH) if any(each.open_axes for each in model.inputs) else ()
    ):
        with suppress(UnprovedError, Error):
            return build(openness)
    return build(Openness.NONE)


def import_model(
    model: bytes | bytearray | memoryview | str | os.PathLike[str],
    *,
    batch: int | None = None,
    pack: bool = False,
) -> bytes:
    """The bytes of a Program, for a model given as its bytes or its path.

    The inputs' open sizes become symbols. A first size is "batch", with this value or else the model's.
    Firmware reads plain weights in place, and a host packs them as it loads; `pack` does that beforehand.
    """
    file = Path(model).read_bytes() if isinstance(model, str | os.PathLike) else bytes(memoryview(model))
    flat = flatten(read_model(file))
    folded = {tensor for operator in folded_operators(flat) for tensor in operator.outputs}
    main, once, variables = split_state(with_own_outputs(flat, folded))
    if found := Counter([*_unsupported(main), *_unsupported(once)]):
        listed = "".join(f"\n  {count} x {what}" for what, count in sorted(found.items()))
        raise Error(f"these parts of the model are not supported:{listed}")
    if batch is not None and not 0 <= batch < 2**48:
        raise Error(f"the batch is {batch}, but must be from 0 to 2^48")
    if batch is not None and not any(0 in tensor.open_axes for tensor in main.inputs):
        raise Error("a batch is given, but no input of the model has an open first size")
    first = Program(_build(once, {}, None, False)).run() if variables else []
    return _build(main, dict(zip(variables, first, strict=True)), batch, pack)
