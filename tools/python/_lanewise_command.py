"""Starts the lanewise command, which lies in the package beside the libraries that it needs. This module is
outside the package so that starting does not import numpy."""

import os
import signal
import sys


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.environ.setdefault("LANEWISE_PYTHON", sys.executable)  # For `lanewise export` of a TFLite model.
    os.execv(__file__.removesuffix("_lanewise_command.py") + "lanewise/lanewise", ["lanewise", *sys.argv[1:]])
