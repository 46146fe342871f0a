"""Turns an int8 TFLite model into a program that gives TFLite Micro's bits.

As a command: python -m lanewise.tflite MODEL.tflite PROGRAM.lwp
"""

import argparse
import os
import struct
import sys
from collections import Counter
from pathlib import Path

from . import _core
from ._error import Error
from ._files import write_files
from ._tflite_model import Model, read_model
from ._tflite_operators import RULES, objection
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
        if tensor.dtype not in ("int8", "float32")
    )
    if found:
        listed = "".join(f"\n  {count} x {what}" for what, count in sorted(found.items()))
        raise Error(f"these parts of the model are not supported:{listed}")


def import_model(
    model: bytes | str | os.PathLike[str], *, batch: int | None = None, pack: bool = False
) -> bytes:
    """The bytes of a Program, for a model given as its bytes or its path.

    An open first size of the inputs becomes the symbol "batch", with this value or else the model's.
    Plain weights suit firmware, which reads them in place; `pack` makes them faster on this CPU.
    """
    read = read_model(model if isinstance(model, bytes) else Path(model).read_bytes())
    _check_support(read)
    if batch is not None and not 0 <= batch < 2**48:
        raise Error(f"the batch is {batch}, but must be from 0 to 2^48")
    builder = _core.new_builder()
    place = "the model's inputs and outputs"
    try:
        tensors = Tensors(builder, read, batch, pack)
        for index, operator in enumerate(read.operators):
            place = f"operator {index} ({operator.name})"
            if block := RULES[operator.name].command(operator, tensors):
                _core.add_command(builder, block)
    except (Error, ValueError, struct.error) as error:
        raise Error(f"{place}: {error}") from None
    return _core.build_program(builder)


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
