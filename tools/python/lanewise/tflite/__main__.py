"""python -m lanewise.tflite MODEL.tflite PROGRAM.lwp"""

import argparse
import sys
from pathlib import Path

from .._error import Error
from .._files import write_files
from . import import_model


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m lanewise.tflite",
        description="Turn an integer TFLite model into a program.",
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
