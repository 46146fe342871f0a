"""Where the compiled parts are: inside the package, or else in the build folder of LANEWISE_LIBRARY."""

import os
from pathlib import Path

from ._library import Error


def _folder() -> Path:
    inside, library = Path(__file__).with_name("lib"), os.environ.get("LANEWISE_LIBRARY")
    return Path(library).resolve().parent if library and not inside.is_dir() else inside


def provider_path() -> Path:
    path = _folder() / "liblanewise_onnxruntime.so"
    if not path.is_file():
        raise Error(
            "Lanewise was built without its ONNX Runtime provider, which needs ONNX Runtime's C headers "
            "(conda-forge's onnxruntime-cpp). Build it again with their prefix in CMAKE_PREFIX_PATH."
        )
    return path
