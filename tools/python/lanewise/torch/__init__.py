"""Quantizes a PyTorch model's Linear and Conv2d layers, for inference on the CPU."""

import copy
from collections.abc import Callable, Collection
from functools import partial

try:
    import torch
except ImportError as missing:
    raise ImportError("lanewise.torch needs the package torch, 2.4 or later") from missing

from ._modules import Int4Linear, Int8Conv2d, Int8Linear

__all__ = ["Int4Linear", "Int8Conv2d", "Int8Linear", "quantize"]

# Pickles of whole models name their classes.
Int4Linear.__module__ = Int8Conv2d.__module__ = Int8Linear.__module__ = __name__


def _makers(bits: int, block_length: int) -> dict[type, Callable[[torch.nn.Module], torch.nn.Module]]:
    if bits == 8:
        return {torch.nn.Linear: Int8Linear, torch.nn.Conv2d: Int8Conv2d}
    if bits != 4:
        raise ValueError(f"bits is {bits!r}, but must be 8 or 4")
    if block_length not in (16, 32, 64, 128, 256):
        raise ValueError(f"block_length is {block_length!r}, but must be 16, 32, 64, 128 or 256")
    return {torch.nn.Linear: partial(Int4Linear, block_length=block_length)}


def _skipped(model: torch.nn.Module, names: Collection[str]) -> set[torch.nn.Module]:
    modules = dict(model.named_modules(remove_duplicate=False))
    for name in names:
        if name not in modules:
            raise ValueError(f"skip names {name!r}, but the model has no such module")
    return {module for name in names for module in modules[name].modules()}


def _copy_hooks(source: torch.nn.Module, target: torch.nn.Module) -> None:
    for name, hooks in vars(source).items():
        if name.startswith("_forward_"):
            setattr(target, name, copy.copy(hooks))


def quantize(
    model: torch.nn.Module,
    bits: int = 8,
    *,
    block_length: int = 32,
    skip: Collection[str] = (),
    inplace: bool = False,
) -> torch.nn.Module:
    """A copy of the model in evaluation mode, or with `inplace` the model itself, with quantized layers.

    With 8 `bits` it swaps Linear and Conv2d. With 4 it swaps Linear, whose weights get a scale for each
    `block_length` of them. Subclasses stay as they are, and so does all within the modules that `skip` names.
    """
    makers, skipped = _makers(bits, block_length), _skipped(model, [skip] if isinstance(skip, str) else skip)
    swaps = {}
    for name, layer in model.named_modules():
        # A weight that is no parameter is computed by a hook, as in weight_norm and pruning.
        is_plain = (
            type(layer) in makers and isinstance(layer.weight, torch.nn.Parameter) and layer.weight.numel()
        )
        if is_plain and layer not in skipped:
            try:
                swaps[id(layer)] = makers[type(layer)](layer)
            except ValueError as error:
                raise ValueError(f"the layer {name!r} cannot be quantized: {error}") from None
            _copy_hooks(layer, swaps[id(layer)])
    model = swaps.get(id(model), model) if inplace else copy.deepcopy(model, dict(swaps))
    for parent in model.modules():
        for name, child in parent._modules.items():
            parent._modules[name] = swaps.get(id(child), child)
        # These would pass their layers' float weights to a fused operator.
        if isinstance(parent, torch.nn.TransformerEncoderLayer):
            parent.activation_relu_or_gelu = 0
        elif isinstance(parent, torch.nn.TransformerEncoder):
            parent.use_nested_tensor = False
    return model.eval()
