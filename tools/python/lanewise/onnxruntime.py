"""ONNX Runtime sessions that run their nodes on Lanewise."""

import os
import re
import threading
from typing import NamedTuple

from ._error import Error
from ._installed import provider_path

try:
    import onnxruntime
except ImportError as missing:
    raise ImportError("lanewise.onnxruntime needs the package onnxruntime, 1.24.4 or later") from missing

__all__ = ["PROVIDER", "Node", "library_path", "session", "taken_nodes"]

PROVIDER = "LanewiseExecutionProvider"

_THREADS = f"ep.{PROVIDER.lower()}.threads"
_REPRODUCIBLE = f"ep.{PROVIDER.lower()}.reproducible"
_BY_ROW = f"ep.{PROVIDER.lower()}.quantize_by_row"
_DISABLED = "optimization.disable_specified_optimizers"
_RECORD = "session.record_ep_graph_assignment_info"
_CPU = "CPUExecutionProvider"
# A model with no nodes, whose output is its input.
_EMPTY_MODEL = bytes.fromhex("0808 3a19 120167 5a09 0a0178 1204 0a020801 6209 0a0178 1204 0a020801 4202 100d")
_lock = threading.Lock()


class Node(NamedTuple):
    name: str
    op_type: str


def library_path() -> str:
    """The provider's file, for `register_execution_provider_library` in any language."""
    return str(provider_path())


def _devices(provider: str) -> list["onnxruntime.OrtEpDevice"]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider][:1]


def _register() -> None:
    if [int(number) for number in re.findall(r"\d+", onnxruntime.__version__)] < [1, 24, 4]:
        raise Error(f"onnxruntime is {onnxruntime.__version__}, but 1.24.4 or later is needed")
    if not _devices(PROVIDER):
        onnxruntime.register_execution_provider_library(PROVIDER, library_path())


def _entry(options: onnxruntime.SessionOptions, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def _set(options: onnxruntime.SessionOptions, key: str, value: str) -> None:
    """ONNX Runtime warns of an entry that is set twice."""
    if _entry(options, key) != value:
        options.add_session_config_entry(key, value)


def _probe(options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession | None:
    """A session that writes no files. Only a session can tell which providers the options name."""
    files = options.optimized_model_filepath, options.enable_profiling
    options.optimized_model_filepath, options.enable_profiling = "", False
    try:
        return onnxruntime.InferenceSession(_EMPTY_MODEL, options, enable_fallback=False)
    except Exception:  # The options suit one model only, as with add_external_initializers.
        return None
    finally:
        options.optimized_model_filepath, options.enable_profiling = files


def _with_provider(options: onnxruntime.SessionOptions) -> onnxruntime.SessionOptions:
    threads = str(max(options.intra_op_num_threads, 0))
    has_lanewise = options.has_providers() and _entry(options, _THREADS) is not None
    served_before = has_lanewise and _entry(options, _RECORD)
    if options.has_providers() and not served_before and (probe := _probe(options)):
        has_lanewise = PROVIDER in probe.get_providers()
        # The CPU provider would take every node. It cannot be removed, but a session's copy has no providers.
        if probe.get_providers() in ([_CPU], [_CPU, PROVIDER]):
            files = options.optimized_model_filepath, options.enable_profiling
            options, has_lanewise = probe.get_session_options(), False
            options.optimized_model_filepath, options.enable_profiling = files
    first = not options.has_providers()
    if not has_lanewise:
        options.add_provider_for_devices(_devices(PROVIDER), {"threads": threads})
    # Unless it is named, ONNX Runtime warns of the nodes that are left to it.
    if first and _entry(options, "session.disable_cpu_ep_fallback") != "1":
        options.add_provider_for_devices(_devices(_CPU), {})
    _set(options, _THREADS, threads)
    _set(options, _RECORD, "1")
    return options


def _set_reproducible(options: onnxruntime.SessionOptions, reproducible: bool | None) -> None:
    if reproducible is not None:
        _set(options, _REPRODUCIBLE, str(int(reproducible)))
    disabled = [name for name in (_entry(options, _DISABLED) or "").split(";") if name]
    if (_entry(options, _REPRODUCIBLE) or "").lower() in ("1", "true") and "ConstantFolding" not in disabled:
        _set(options, _DISABLED, ";".join([*disabled, "ConstantFolding"]))


def session(
    path: str | os.PathLike[str] | bytes,
    options: onnxruntime.SessionOptions | None = None,
    *,
    reproducible: bool | None = None,
    quantize_by_row: bool | None = None,
) -> onnxruntime.InferenceSession:
    """An ordinary session for a model's file, or for its bytes.

    A `reproducible` one gives the same bytes on every CPU and at any thread count, or is refused.
    With `quantize_by_row`, dynamic quantization makes no row's result depend on the rest of the batch.
    The provider and these choices are added to `options`, which may serve further sessions.
    """
    options = onnxruntime.SessionOptions() if options is None else options
    with _lock:
        _register()
        options = _with_provider(options)
        _set_reproducible(options, reproducible)
        if quantize_by_row is not None:
            _set(options, _BY_ROW, str(int(quantize_by_row)))
    # A session that fell back to ONNX Runtime's kernels would quietly give other bits.
    made = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    providers = made.get_providers()
    if PROVIDER not in providers[: providers.index(_CPU)]:
        raise Error(f"the options name {_CPU}, which takes every node: leave it out, and it is added last")
    return made


def taken_nodes(session: onnxruntime.InferenceSession) -> list[Node]:
    """The nodes that run on Lanewise, as they are after ONNX Runtime's basic optimizations."""
    if PROVIDER not in session.get_providers():
        return []
    return [
        Node(node.name, node.op_type)
        for group in session.get_provider_graph_assignment_info()
        if group.ep_name == PROVIDER
        for node in group.get_nodes()
    ]
