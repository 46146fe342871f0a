"""Makes a function an operator of torch.ops.lanewise, through which torch.compile and torch.export see it."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _core

Function = Callable[..., torch.Tensor]

# Any OpenMP runtime that PyTorch is linked to has this function. Without one, Lanewise's own workers serve.
_start_team = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_START_TEAM = ctypes.cast(_start_team, ctypes.c_void_p).value or 0

_library = torch.library.Library("lanewise", "DEF")


def _define(name: str, schema: str, kernel: Function, empty: Function) -> Any:
    _library.define(f"{name}({schema}) -> Tensor")
    _library.impl(name, kernel, "CPU")
    torch.library.register_fake(f"lanewise::{name}", empty, lib=_library)
    return getattr(torch.ops.lanewise, name).default


def _fail(gradient: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    raise RuntimeError("Lanewise's layers have no gradient: train the float model, and then quantize it")


# torch.compile traces the backward pass ahead of time, so the refusal is an operator that fails when it runs.
_refuse_gradient = _define(
    "refuse_gradient",
    "Tensor gradient, SymInt[] shape",
    _fail,
    lambda gradient, shape: gradient.new_empty(shape),
)


def _keep_shapes(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.shapes = [value.shape if getattr(value, "requires_grad", False) else None for value in inputs]


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
    return tuple(None if shape is None else _refuse_gradient(gradient, shape) for shape in ctx.shapes)


def _is_watched(input: torch.Tensor) -> bool:
    """Whether autograd, a compiler or a tracer must see the call."""
    return bool(
        torch.compiler.is_compiling()
        or type(input) is not torch.Tensor
        or input.requires_grad
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
    )


def _on_any_floats(function: Function, input: torch.Tensor, *others: object) -> torch.Tensor:
    if not input.is_floating_point():
        raise TypeError(f"input has dtype {input.dtype}, but must hold floats")
    return function(input.detach().float(), *others).to(input.dtype)


def operator(schema: str, empty: Function) -> Callable[[Function], Function]:
    """The function gets a float32 input, and runs on PyTorch's threads. `empty` gives its output's shape."""

    def register(function: Function) -> Function:
        def kernel(input: torch.Tensor, *others: object) -> torch.Tensor:
            _core.lend_threads(torch.get_num_threads(), _START_TEAM)
            try:
                if input.dtype is torch.float32 and not input.requires_grad:
                    return function(input, *others)
                return _on_any_floats(function, input, *others)
            finally:
                _core.lend_threads(0, 0)

        registered = _define(function.__name__, f"Tensor input, {schema}", kernel, empty)
        torch.library.register_autograd(registered, _backward, setup_context=_keep_shapes, lib=_library)

        def call(input: torch.Tensor, *others: object) -> torch.Tensor:
            """PyTorch's dispatcher takes as long as a small layer, so unwatched calls go around it."""
            return (registered if _is_watched(input) else kernel)(input, *others)

        return call

    return register
