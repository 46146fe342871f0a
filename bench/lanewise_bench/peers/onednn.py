"""oneDNN 3 on OpenMP, through its C interface. It picks the weights' format, and gets its scratchpad and its
cheapest output stage: one scale and one float bias for each channel."""

import ctypes as c
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..layer import Array, Layer
from . import Runner, UnsupportedError, aligned

# From dnnl_types.h and dnnl_common_types.h; fixed throughout version 3.
_CPU, _IN_ORDER, _FORMAT_ANY, _INFERENCE, _DIRECT, _USER_SCRATCHPAD, _UNIMPLEMENTED = 1, 1, 1, 96, 1, 1, 3
_DTYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int8": 5, "uint8": 6}
_SOURCE, _DESTINATION, _WEIGHTS, _BIAS, _SCRATCHPAD, _SCALES = 1, 17, 33, 41, 80, 4096
_QUERY_NAME, _QUERY_WEIGHTS, _QUERY_SCRATCHPAD = 8, 131, 136


class _Argument(c.Structure):
    _fields_ = (("role", c.c_int), ("memory", c.c_void_p))


def _dims(*values: int) -> Any:
    return (c.c_int64 * 12)(*values)


def _views(layer: Layer, variant: str, image: Array, output: Array) -> tuple[Array, Array, Array, int]:
    """Input, weights and output with their axes in oneDNN's order, and the mask of the scales' axes."""
    if variant != "conv":
        weights = layer.weights[:, 0, 0]
        if variant == "matmul":
            return image[:, 0], weights.T, output[:, 0], 2
        return image[:, 0], weights, output[:, 0], 1
    if layer.is_gemm:
        image, output = image.reshape(1, -1, image.shape[2]), output.reshape(1, -1, output.shape[2])
    image, output = (array.reshape(1, *array.shape).transpose(0, 3, 1, 2) for array in (image, output))
    weights = layer.weights.transpose(0, 3, 1, 2)
    if layer.groups == 1:
        return image, weights, output, 1
    return image, weights.reshape(layer.groups, -1, *weights.shape[1:]), output, 3


class OneDnn:
    name = "onednn"

    def __init__(self, library: Path) -> None:
        self._c = c.CDLL(str(library))
        self._c.dnnl_version.restype = c.POINTER(c.c_int)
        self._c.dnnl_primitive_desc_query_md.restype = c.c_void_p
        self._c.dnnl_memory_desc_get_size.restype = c.c_size_t
        self.version = "oneDNN " + ".".join(map(str, self._c.dnnl_version()[:3]))
        self._engine = self._create("engine_create", _CPU, c.c_size_t(0))
        self._stream = self._create("stream_create", self._engine, _IN_ORDER)
        self._buffers: list[Array] = []

    def _call(self, function: str, *arguments: object) -> None:
        status = getattr(self._c, "dnnl_" + function)(*arguments)
        if status == _UNIMPLEMENTED:
            raise UnsupportedError(f"dnnl_{function} has no implementation")
        if status:
            raise RuntimeError(f"dnnl_{function} failed with status {status}")

    def _create(self, function: str, *arguments: object) -> c.c_void_p:
        handle = c.c_void_p()
        self._call(function, c.byref(handle), *arguments)
        return handle

    def _describe(self, array: Array, any_format: bool = False) -> c.c_void_p:
        shape = array.ndim, _dims(*array.shape), _DTYPES[array.dtype.name]
        if any_format:
            return self._create("memory_desc_create_with_tag", *shape, _FORMAT_ANY)
        strides = _dims(*(stride // array.itemsize for stride in array.strides))
        return self._create("memory_desc_create_with_strides", *shape, strides)

    def _memory(self, array: Array, description: c.c_void_p | None = None) -> c.c_void_p:
        self._buffers.append(array)
        address = c.c_void_p(array.ctypes.data)
        return self._create("memory_create", description or self._describe(array), self._engine, address)

    def _memory_asked_by(self, plan: c.c_void_p, query: int) -> tuple[c.c_void_p, c.c_void_p]:
        description = c.c_void_p(self._c.dnnl_primitive_desc_query_md(plan, query, 0))
        block = aligned(np.zeros(self._c.dnnl_memory_desc_get_size(description) + 1, np.uint8))
        return self._memory(block, description), description

    def _step(self, plan: c.c_void_p, memories: dict[int, c.c_void_p]) -> tuple[object, ...]:
        """The arguments of dnnl_primitive_execute."""
        arguments = (_Argument * len(memories))(*(_Argument(*pair) for pair in memories.items()))
        return self._create("primitive_create", plan), self._stream, len(memories), arguments

    def _packed(self, plan: c.c_void_p, weights: Array) -> c.c_void_p:
        plain = np.ascontiguousarray(weights)
        packed, description = self._memory_asked_by(plan, _QUERY_WEIGHTS)
        sides = self._describe(plain), self._engine, description, self._engine
        reorder = self._create("reorder_primitive_desc_create", *sides, None)
        memories = {_SOURCE: self._memory(plain), _DESTINATION: packed}
        self._call("primitive_execute", *self._step(reorder, memories))
        return packed

    def _plan(self, layer: Layer, variant: str, tensors: list[c.c_void_p], mask: int) -> c.c_void_p:
        attributes = self._create("primitive_attr_create")
        self._call("primitive_attr_set_scales_mask", attributes, _WEIGHTS, mask)
        self._call("primitive_attr_set_scratchpad_mode", attributes, _USER_SCRATCHPAD)
        if variant == "matmul":
            return self._create("matmul_primitive_desc_create", self._engine, *tensors, attributes)
        start = self._engine, _INFERENCE
        if variant == "inner-product":
            return self._create("inner_product_forward_primitive_desc_create", *start, *tensors, attributes)
        gaps, pads = _dims(layer.dilation - 1, layer.dilation - 1), _dims(*layer.pad)
        window = _dims(layer.stride, layer.stride), gaps, pads, pads
        function = "convolution_forward_primitive_desc_create"
        return self._create(function, *start, _DIRECT, *tensors, *window, attributes)

    def _layer(
        self, layer: Layer, variant: str, image: Array, output: Array
    ) -> tuple[tuple[object, ...], str]:
        source, weights, destination, mask = _views(layer, variant, image, output)
        bias = aligned((layer.bias * layer.scales.astype(np.float64)).astype(np.float32))
        bias = bias.reshape(1, -1) if variant == "matmul" else bias
        tensors = [self._describe(array, array is weights) for array in (source, weights, bias, destination)]
        plan = self._plan(layer, variant, tensors, mask)
        memories = {
            _SOURCE: self._memory(source),
            _WEIGHTS: self._packed(plan, weights),
            _BIAS: self._memory(bias),
            _DESTINATION: self._memory(destination),
            _SCALES | _WEIGHTS: self._memory(layer.scales),
            _SCRATCHPAD: self._memory_asked_by(plan, _QUERY_SCRATCHPAD)[0],
        }
        kernel = c.c_char_p()
        self._call("primitive_desc_query", plan, _QUERY_NAME, 0, c.byref(kernel))
        return self._step(plan, memories), (kernel.value or b"").decode()

    def _sequence(self, function: Any, steps: list[tuple[object, ...]], threads: int) -> Callable[[], None]:
        set_threads = self._c.omp_set_num_threads

        def run() -> None:
            set_threads(threads)
            for step in steps:
                function(*step)

        return run

    def _tagged(self, array: Array, tag: str) -> c.c_void_p:
        """The tags' numbers change between releases, so they are found by name."""
        name_of = self._c.dnnl_fmt_tag2str
        name_of.restype = c.c_char_p
        number = next(number for number in range(1000) if name_of(number) == tag.encode())
        shape = array.ndim, _dims(*array.shape), _DTYPES[array.dtype.name]
        return self._create("memory_desc_create_with_tag", *shape, number)

    def reorder(
        self, source: tuple[Array, str | None], target: tuple[Array, str | None], scale: float
    ) -> tuple[Callable[[], None], str]:
        """A side is an array and its format tag, or None for its strides. `scale` is for int8, or 0."""
        self._c.omp_set_num_threads(1)
        sides = [
            self._tagged(array, tag) if tag else self._describe(array) for array, tag in (source, target)
        ]
        memories = {
            _SOURCE: self._memory(source[0], sides[0]),
            _DESTINATION: self._memory(target[0], sides[1]),
        }
        attributes = self._create("primitive_attr_create")
        if scale:
            role = _SOURCE if source[0].dtype == np.int8 else _DESTINATION
            self._call("primitive_attr_set_scales_mask", attributes, role, 0)
            memories[_SCALES | role] = self._memory(np.array([scale], np.float32))
        places = sides[0], self._engine, sides[1], self._engine
        plan = self._create("reorder_primitive_desc_create", *places, attributes)
        kernel = c.c_char_p()
        self._call("primitive_desc_query", plan, _QUERY_NAME, 0, c.byref(kernel))
        run = self._sequence(self._c.dnnl_primitive_execute, [self._step(plan, memories)], 1)
        return run, (kernel.value or b"").decode()

    def variants(self, layers: Sequence[Layer]) -> list[str]:
        """The primitive that does a GEMM: which is quickest depends on the shape."""
        return ["conv", "matmul", "inner-product"] if any(layer.is_gemm for layer in layers) else ["conv"]

    def prepare(self, layers: Sequence[Layer], variant: str, threads: int) -> Runner:
        self._c.omp_set_num_threads(threads)
        outputs = [aligned(np.zeros(layer.output_shape, np.uint8)) for layer in layers]
        steps, kernels = [], []
        for layer, output in zip(layers, outputs, strict=True):
            image = aligned(layer.input) if layer.source is None else outputs[layer.source]
            step, kernel = self._layer(layer, variant if layer.is_gemm else "conv", image, output)
            steps.append(step)
            kernels.append(kernel)
        run = self._sequence(self._c.dnnl_primitive_execute, steps, threads)
        return Runner(run, lambda: outputs, kernels[0], layers)

    def empty_call(self, layer_count: int) -> Callable[[], object]:
        """oneDNN is called directly, as Lanewise is, so only Python's part is taken off."""
        step = self._stream, self._stream, 0, (_Argument * 1)()
        return self._sequence(self._c.omp_get_max_threads, [step] * layer_count, 1)
