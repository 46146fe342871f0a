"""Puts the provider, and the choices that it reads, into a session's options."""

import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import onnxruntime

from .._error import Error
from .._installed import provider_path

PROVIDER = "LanewiseExecutionProvider"
CPU = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]

_PREFIX = f"ep.{PROVIDER.lower()}."
_THREADS = f"{_PREFIX}threads"
_OPTIONS = ("threads", "reproducible", "quantize_by_row")
_DISABLED = "optimization.disable_specified_optimizers"
_RECORD = "session.record_ep_graph_assignment_info"
# A model with no nodes, whose output is its input.
_EMPTY_MODEL = bytes.fromhex("0808 3a19 120167 5a09 0a0178 1204 0a020801 6209 0a0178 1204 0a020801 4202 100d")
_lock = threading.Lock()


def library_path() -> str:
    """The provider's file, for `register_execution_provider_library` in any language."""
    return str(provider_path())


def _devices(provider: str) -> list["onnxruntime.OrtEpDevice"]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider][:1]


def _load() -> None:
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


def _add(options: onnxruntime.SessionOptions, provider: str, choices: Mapping[str, str]) -> None:
    if devices := _devices(provider):
        options.add_provider_for_devices(devices, dict(choices))
    else:
        options.add_provider(provider, dict(choices))


def _with_providers(
    options: onnxruntime.SessionOptions, providers: Mapping[str, Mapping[str, str]]
) -> onnxruntime.SessionOptions:
    has_lanewise = options.has_providers() and _entry(options, _THREADS) is not None
    served_before = has_lanewise and _entry(options, _RECORD)
    if options.has_providers() and not served_before and (probe := _probe(options)):
        has_lanewise = PROVIDER in probe.get_providers()
        # The CPU provider would take every node. It cannot be removed, but a session's copy has no providers.
        if probe.get_providers() in ([CPU], [CPU, PROVIDER]):
            files = options.optimized_model_filepath, options.enable_profiling
            options, has_lanewise = probe.get_session_options(), False
            options.optimized_model_filepath, options.enable_profiling = files
    first = not options.has_providers()
    for name, choices in providers.items():
        # Unless the CPU provider is named, ONNX Runtime warns of the nodes that are left to it.
        is_wanted = name != CPU or (first and _entry(options, "session.disable_cpu_ep_fallback") != "1")
        if is_wanted and not has_lanewise:
            _add(options, name, choices)
    return options


def disabled_in(options: onnxruntime.SessionOptions) -> list[str]:
    return [name for name in (_entry(options, _DISABLED) or "").split(";") if name]


def names_of(providers: Providers | None) -> list[str]:
    return [entry if isinstance(entry, str) else entry[0] for entry in providers or ()]


def _in_order(
    providers: Providers, provider_options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    """Lanewise comes before the CPU provider, which is last, since it takes every node."""
    if isinstance(providers, str):
        raise TypeError(f"providers is {providers!r}, but must be a list of names")
    if provider_options is None:
        provider_options = [{} if isinstance(entry, str) else entry[1] for entry in providers]
    if len(provider_options) != len(providers):
        raise ValueError(
            f"there are {len(providers)} providers, but {len(provider_options)} provider_options"
        )
    given = {
        name: {str(key): str(value) for key, value in choices.items()}
        for name, choices in zip(names_of(providers), provider_options, strict=True)
    }
    last = given.pop(CPU, {})
    return given | {PROVIDER: given.get(PROVIDER, {}), CPU: last}


def prepare(
    options: onnxruntime.SessionOptions | None,
    providers: Providers | None,
    provider_options: Sequence[Mapping[str, Any]] | None,
    flags: Mapping[str, bool | None],
) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions() if options is None else options
    ordered = _in_order(providers or (), provider_options)
    own = {"threads": str(max(options.intra_op_num_threads, 0))} | ordered[PROVIDER]
    own |= {name: str(int(flag)) for name, flag in flags.items() if flag is not None}
    for name in own.keys() - _OPTIONS:
        raise ValueError(f"{PROVIDER} has no option {name!r}; it has {', '.join(_OPTIONS)}")
    with _lock:
        _load()
        options = _with_providers(options, ordered | {PROVIDER: own})
        for name, value in own.items():
            _set(options, _PREFIX + name, value)
        _set(options, _RECORD, "1")
        if (_entry(options, f"{_PREFIX}reproducible") or "").lower() in ("1", "true"):
            _set(options, _DISABLED, ";".join(dict.fromkeys([*disabled_in(options), "ConstantFolding"])))
    return options
