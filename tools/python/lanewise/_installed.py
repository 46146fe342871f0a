"""Where the compiled parts are: in the package, or in a checkout beside the library that LANEWISE_LIBRARY
names. Importing this module lets the others import _core."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from ._error import Error


def _find_folder() -> Path:
    extension, library = f"{__package__}._core", os.environ.get("LANEWISE_LIBRARY")
    if library and not find_spec(extension):
        sys.modules[__package__].__path__.append(str(Path(library).resolve().parent))
    found = find_spec(extension)
    if not found or not found.origin:
        raise ImportError(
            "Lanewise's extension is not built. Install the package with pip, or build the checkout with "
            "CMake and set LANEWISE_LIBRARY to the path of its liblanewise.so."
        )
    return Path(found.origin).parent


FOLDER = _find_folder()


def provider_path() -> Path:
    path = FOLDER / "liblanewise_onnxruntime.so"
    if not path.is_file():
        raise Error(
            f"{path} is missing. Build the target lanewise_onnxruntime, with LANEWISE_ONNXRUNTIME on."
        )
    return path
