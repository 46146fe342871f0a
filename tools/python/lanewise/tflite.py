"""Turns an int8 TFLite model into a program that gives TFLite Micro's bits.

As a command: python -m lanewise.tflite MODEL.tflite PROGRAM.lwp
"""

import argparse
import os
import struct
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from . import _core
from ._error import Error
from ._files import write_files
from ._tflite_axes import Openness, find_shapes
from ._tflite_model import Model, read_model
from ._tflite_operators import END_DTYPES, command_for, objection, padding_varies
from ._tflite_shapes import Shapes
from ._tflite_sizes import UnprovedError
from ._tflite_tensors import Tensors

__all__ = ["import_model"]


def _check_support(model: Model) -> None:
    found = Counter(
        f"{operator.name} {reason}".strip()
        for operator in model.operators
        if (reason := objection(operator)) is not None
    )
    found.update(
        f"an input or output of {tensor.dtype}"
        for tensor in (*model.inputs, *model.outputs)
        if tensor.dtype not in END_DTYPES
    )
    if found:
        listed = "".join(f"\n  {count} x {what}" for what, count in sorted(found.items()))
        raise Error(f"these parts of the model are not supported:{listed}")


def _build(model: Model, shapes: Shapes, pack: bool) -> bytes:
    builder = _core.new_builder()
    place = "the model's inputs and outputs"
    try:
        tensors = Tensors(builder, model, shapes, pack)
        for index, operator in enumerate(model.operators):
            place = f"operator {index} ({operator.name})"
            if block := command_for(operator, tensors):
                add = _core.add_same_padded if padding_varies(operator, tensors) else _core.add_command
                add(builder, block)
    except (Error, ValueError, struct.error) as error:
        raise Error(f"{place}: {error}") from None
    return _core.build_program(builder)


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
        return _build(read, find_shapes(read, openness, values, batch is not None), pack)

    for openness in Openness.ALL, Openness.ONE_BATCH:
        with suppress(UnprovedError):
            return build(openness)
    return build(Openness.NONE)


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m lanewise.tflite",
        description="Turn an int8 TFLite model into a program.",
        allow_abbrev=False,
    )
    parser.add_argument("model", type=Path, help="the .tflite file")
    parser.add_argument("program", type=Path, help="the file to write, usually .lwp")
    parser.add_argument("--batch", type=int, help="the batch size, for a model that leaves it open")
    parser.add_argument("--pack", action="store_true", help="pack the weights for this CPU; not for firmware")
    given = parser.parse_args()
    try:
        program = import_model(given.model, batch=given.batch, pack=given.pack)
        write_files({given.program: program}, [given.model])
    except Error as error:
        text = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in str(error))
        sys.exit(f"lanewise: {given.model}: {text}")
    except OSError as error:
        sys.exit(f"lanewise: {error.filename or given.program}: {error.strerror}")


if __name__ == "__main__":
    _main()
