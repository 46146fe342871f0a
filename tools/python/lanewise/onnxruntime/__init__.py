"""ONNX Runtime sessions that run their nodes on Lanewise."""

try:
    import onnxruntime as _onnxruntime  # noqa: F401
except ImportError as missing:
    raise ImportError("lanewise.onnxruntime needs the package onnxruntime, 1.24.4 or later") from missing

from ._options import PROVIDER, library_path
from ._sessions import Node, register, session, taken_nodes

Node.__module__ = __name__

__all__ = ["PROVIDER", "Node", "library_path", "register", "session", "taken_nodes"]
