"""Holds the peers to the instructions that Lanewise may use. This must happen before they are loaded."""

import ctypes as c
import os
import platform

# The last is the highest level without AMX.
_ONEDNN_LEVELS = {"scalar": "SSE41", "highway": "SSE41", "avx2": "AVX2", "avxvnni": "AVX2_VNNI"}
_ONEDNN_WITHOUT_AMX = "AVX512_CORE_FP16"
_ARCH_PRCTL, _GET_PERMITTED_STATE, _TILE_DATA = 158, 0x1022, 1 << 18
_CPUID_RUNS = 0x1011


class _SignalStack(c.Structure):
    _fields_ = (("base", c.c_void_p), ("flags", c.c_int), ("size", c.c_size_t))


_small_stack = c.create_string_buffer(8192)


def limit_peers(ceiling: str) -> None:
    """ONNX Runtime and XNNPACK have no switch for AMX, but must ask Linux for it, and Linux says no to a
    process with a signal stack too small for the tile registers."""
    if platform.machine() == "x86_64":
        os.environ["ONEDNN_MAX_CPU_ISA"] = _ONEDNN_LEVELS.get(ceiling, _ONEDNN_WITHOUT_AMX)
        stack = _SignalStack(c.addressof(_small_stack), 0, len(_small_stack))
        c.CDLL(None).sigaltstack(c.byref(stack), None)


def amx_was_granted() -> bool:
    permitted = c.c_uint64(0)
    if platform.machine() == "x86_64":
        c.CDLL(None).syscall(c.c_long(_ARCH_PRCTL), c.c_long(_GET_PERMITTED_STATE), c.byref(permitted))
    return bool(permitted.value & _TILE_DATA)


def peers_are_capped() -> bool:
    """Whether bench/ceiling answers in the place of CPUID."""
    return (
        platform.machine() == "x86_64"
        and c.CDLL(None).syscall(c.c_long(_ARCH_PRCTL), c.c_long(_CPUID_RUNS), c.c_long(0)) == 0
    )
