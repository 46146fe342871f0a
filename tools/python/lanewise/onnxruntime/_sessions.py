"""Creates sessions, and remembers where their nodes went."""

import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnxruntime

from .._error import Error
from ._options import CPU, PROVIDER, Providers, disabled_in, library_path, names_of, prepare

Model = str | os.PathLike[str] | bytes

_Watcher = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)
_REPORT = "_lanewise_report"  # An attribute of a session.
_initialize = onnxruntime.InferenceSession.__init__
_available = onnxruntime.get_available_providers


class Node(NamedTuple):
    name: str
    op_type: str


@functools.cache
def _watch_nodes() -> Any:
    return ctypes.CDLL(library_path()).LanewiseWatchNodes


def _start(
    made: onnxruntime.InferenceSession,
    model: Model,
    options: onnxruntime.SessionOptions,
    others: dict[str, Any],
) -> None:
    report: list[tuple[bytes, ...]] = []
    watcher = _Watcher(lambda *texts: report.append(texts))
    if disabled := others.get("disabled_optimizers"):  # They replace those of the options.
        others["disabled_optimizers"] = {*disabled, *disabled_in(options)}
    _watch_nodes()(watcher)
    try:
        # A session that fell back to ONNX Runtime's kernels would quietly give other bits.
        _initialize(made, model, options, **others | {"enable_fallback": False})
    finally:
        _watch_nodes()(None)
    setattr(made, _REPORT, report)
    providers = made.get_providers()
    if PROVIDER not in providers[: providers.index(CPU)]:
        raise Error(f"the options name {CPU}, which takes every node: leave it out, and it is added last")


def session(
    path: Model | None = None,
    options: onnxruntime.SessionOptions | None = None,
    providers: Providers | None = None,
    provider_options: Sequence[Mapping[str, Any]] | None = None,
    *,
    path_or_bytes: Model | None = None,
    sess_options: onnxruntime.SessionOptions | None = None,
    reproducible: bool | None = None,
    quantize_by_row: bool | None = None,
    **others: Any,
) -> onnxruntime.InferenceSession:
    """An ordinary session for a model's file, or for its bytes. It takes InferenceSession's arguments, so the
    first two may also be named `path_or_bytes` and `sess_options`. Lanewise goes before the CPU provider.

    A `reproducible` one gives the same bytes on every CPU and at any thread count, or is refused.
    With `quantize_by_row`, dynamic quantization makes no row's result depend on the rest of the batch.
    The providers and these choices are added to `options`, which may serve further sessions.
    """
    model = path_or_bytes if path is None else path
    if model is None or None not in (path, path_or_bytes) or None not in (options, sess_options):
        raise TypeError("session takes one model, as path or path_or_bytes, and at most one set of options")
    for name in others.keys() - {"disabled_optimizers", "enable_fallback", "read_config_from_model"}:
        raise TypeError(f"session has no argument {name!r}")
    flags = {"reproducible": reproducible, "quantize_by_row": quantize_by_row}
    made = onnxruntime.InferenceSession.__new__(onnxruntime.InferenceSession)
    _start(made, model, prepare(options or sess_options, providers, provider_options, flags), others)
    return made


@functools.wraps(_initialize)
def _initialize_by_name(
    self: onnxruntime.InferenceSession,
    path_or_bytes: Model,
    sess_options: onnxruntime.SessionOptions | None = None,
    providers: Providers | None = None,
    provider_options: Sequence[Mapping[str, Any]] | None = None,
    **others: Any,
) -> None:
    if PROVIDER in names_of(providers):
        _start(self, path_or_bytes, prepare(sess_options, providers, provider_options, {}), others)
    else:
        _initialize(self, path_or_bytes, sess_options, providers, provider_options, **others)


@functools.wraps(_available)
def _available_with_lanewise() -> list[str]:
    return [*(name for name in _available() if name not in (PROVIDER, CPU)), PROVIDER, CPU]


def register() -> None:
    """Lets `providers=[PROVIDER]` work in every InferenceSession of the process, and lists it as available.

    ONNX Runtime finds only its own providers by name, so this wraps its constructor and its list. Sessions
    that do not name Lanewise stay as they are.
    """
    prepare(None, None, None, {})  # Whatever is wrong with the installation shows now.
    onnxruntime.InferenceSession.__init__ = _initialize_by_name
    onnxruntime.get_available_providers = _available_with_lanewise


def reasons(session: onnxruntime.InferenceSession) -> list[tuple[Node, str]]:
    """Each node that the provider was shown, and why it left it. The reason is empty if it took it."""
    texts = ([text.decode(errors="replace") for text in row] for row in getattr(session, _REPORT, ()))
    return [(Node(name, op_type), reason) for op_type, name, reason in texts]


def taken_nodes(session: onnxruntime.InferenceSession) -> list[Node]:
    """The nodes that run on Lanewise, as they are after ONNX Runtime's basic optimizations."""
    if PROVIDER not in session.get_providers():
        return []
    if hasattr(session, _REPORT):
        return [node for node, reason in reasons(session) if not reason]
    groups = session.get_provider_graph_assignment_info()
    return [
        Node(node.name, node.op_type)
        for group in groups
        if group.ep_name == PROVIDER
        for node in group.get_nodes()
    ]
