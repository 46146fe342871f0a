"""ggml's CPU backend, as llama.cpp builds it: with llamafile's kernels, and with the repacked layouts."""

import ctypes as c
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..layer import Array
from . import UnsupportedError

_F32 = 0
_POINTER = c.c_void_p
_SILENCE = c.CFUNCTYPE(None, c.c_int, c.c_char_p, _POINTER)(lambda *_: None)


class _InitParams(c.Structure):
    _fields_ = (("mem_size", c.c_size_t), ("mem_buffer", _POINTER), ("no_alloc", c.c_bool))


class Ggml:
    def __init__(self, folder: Path) -> None:
        self._library = c.CDLL(str(folder / "libggml-cpu.so"))
        self.version = f"ggml {self._call('version', result=c.c_char_p).decode()} from llama-cpp-python"
        self._call("log_set", _SILENCE, None)
        self._call("cpu_init")
        registry = self._call("backend_cpu_reg")
        self._device = self._call("backend_reg_dev_get", registry, 0)
        address = self._call("backend_reg_get_proc_address", registry, b"ggml_backend_dev_get_extra_bufts")
        extras = c.CFUNCTYPE(c.POINTER(_POINTER), _POINTER)(address)(self._device)
        self.layouts = {"plain": self._call("backend_cpu_buffer_type")}
        index = 0
        while extra := extras[index]:
            if self._call("backend_buft_name", extra, result=c.c_char_p) == b"CPU_REPACK":
                self.layouts["repack"] = extra
            index += 1

    def _call(self, name: str, *arguments: Any, result: Any = _POINTER) -> Any:
        """Integers travel as 64 bits, which serves for pointers, sizes and enums alike."""
        function = self._library[f"ggml_{name}"]
        function.restype = result
        return function(*(c.c_int64(one) if isinstance(one, int) else one for one in arguments))

    def dequantize(self, kind: int, rows: Array, k: int) -> Array:
        values = np.empty((len(rows), k), np.float32)
        function = self._library[
            f"dequantize_row_{self._call('type_name', kind, result=c.c_char_p).decode()}"
        ]
        function(_POINTER(rows.ctypes.data), _POINTER(values.ctypes.data), c.c_int64(values.size))
        return values

    def product(
        self, layout: str, kind: int, weights: Array, rows: Array, copies: int, threads: int
    ) -> tuple[Callable[[], object], Array]:
        """A call that multiplies by each copy of the weights, and its result."""
        call, (m, k), n = self._call, rows.shape, len(weights)
        room = (1 << 20) + 4096 * copies
        held, flowing = (call("init", _InitParams(room, None, True)) for _ in range(2))
        backend = call("backend_cpu_init")
        call("backend_cpu_set_n_threads", backend, threads)
        tensors = [call("new_tensor_2d", held, kind, k, n) for _ in range(copies)]
        source = call("new_tensor_2d", flowing, _F32, k, m)
        products = [call("mul_mat", flowing, tensor, source) for tensor in tensors]
        graph = call("new_graph", flowing)
        buffers = [
            call("backend_alloc_ctx_tensors_from_buft", held, self.layouts[layout]),
            call("backend_alloc_ctx_tensors_from_buft", flowing, self.layouts["plain"]),
        ]
        compute = self._library["ggml_backend_graph_compute"]
        operands = _POINTER(backend), _POINTER(graph)

        def run() -> None:
            if compute(*operands):
                raise RuntimeError("ggml failed")

        def release() -> None:
            for name, handles in (("backend_buffer_free", buffers), ("free", (held, flowing))):
                for handle in handles:
                    call(name, handle)
            call("backend_free", backend)

        weakref.finalize(run, release)
        if not call("backend_dev_supports_op", self._device, products[0], result=c.c_bool):
            raise UnsupportedError("it has no such layout for this format")
        call("backend_tensor_set", source, rows.ctypes.data, 0, rows.nbytes)
        call("backend_tensor_set", tensors[0], weights.ctypes.data, 0, weights.nbytes)
        for tensor in tensors[1:]:  # A repacked tensor has the size of a plain one.
            c.memmove(call("get_data", tensor), call("get_data", tensors[0]), weights.nbytes)
        for product in products:
            call("build_forward_expand", graph, product)
        run()
        result = np.empty((m, n), np.float32)
        call("backend_tensor_get", products[-1], result.ctypes.data, 0, result.nbytes)
        return run, result
