"""Quantizes a PyTorch model's Linear and Conv2d layers, for inference on the CPU."""

import copy
from collections.abc import Collection

try:
    import torch
except ImportError as missing:
    raise ImportError("lanewise.torch needs the package torch, 2.4 or later") from missing

from ._modules import GELU, Int4Linear, Int8Conv2d, Int8Linear, LayerNorm
from ._transformers import take_attention

__all__ = ["GELU", "Int4Linear", "Int8Conv2d", "Int8Linear", "LayerNorm", "quantize"]

# Pickles of whole models name their classes.
for _class in GELU, Int4Linear, Int8Conv2d, Int8Linear, LayerNorm:
    _class.__module__ = __name__


def _stand_in(layer: torch.nn.Module, bits: int, block_length: int) -> torch.nn.Module | None:
    kind = type(layer)
    if kind is torch.nn.GELU:
        return GELU(layer.approximate)
    if (kind.__module__, kind.__name__) == ("transformers.activations", "GELUActivation"):
        return GELU()
    if kind is torch.nn.LayerNorm and len(layer.normalized_shape) == 1:
        return LayerNorm(layer)
    # A weight that is no parameter is computed by a hook, as in weight_norm and pruning.
    weight = layer._parameters.get("weight")
    if weight is None or not weight.numel():
        return None
    if kind is torch.nn.Linear:
        return Int8Linear(layer) if bits == 8 else Int4Linear(layer, block_length)
    return Int8Conv2d(layer) if kind is torch.nn.Conv2d and bits == 8 else None


def _modules_but(model: torch.nn.Module, names: Collection[str]) -> list[tuple[str, torch.nn.Module]]:
    modules = dict(model.named_modules(remove_duplicate=False))
    for name in names:
        if name not in modules:
            raise ValueError(f"skip names {name!r}, but the model has no such module")
    skipped = {module for name in names for module in modules[name].modules()}
    return [(name, module) for name, module in model.named_modules() if module not in skipped]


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
    `block_length` of them. GELU and LayerNorm stay in floats, on Lanewise's kernels. Subclasses stay as they
    are, and so does all within the modules that `skip` names.
    """
    if bits not in (4, 8):
        raise ValueError(f"bits is {bits!r}, but must be 8 or 4")
    if block_length not in (16, 32, 64, 128, 256):
        raise ValueError(f"block_length is {block_length!r}, but must be 16, 32, 64, 128 or 256")
    skip, swaps = [skip] if isinstance(skip, str) else skip, {}
    for name, layer in _modules_but(model, skip):
        try:
            swap = _stand_in(layer, bits, block_length)
        except ValueError as error:
            raise ValueError(f"the layer {name!r} cannot be quantized: {error}") from None
        if swap is not None:
            _copy_hooks(layer, swap)
            swaps[id(layer)] = swap
    model = swaps.get(id(model), model) if inplace else copy.deepcopy(model, dict(swaps))
    for parent in model.modules():
        for name, child in parent._modules.items():
            parent._modules[name] = swaps.get(id(child), child)
        # These would pass their layers' float weights to a fused operator.
        if isinstance(parent, torch.nn.TransformerEncoderLayer):
            parent.activation_relu_or_gelu = 0
        elif isinstance(parent, torch.nn.TransformerEncoder):
            parent.use_nested_tensor = False
    take_attention([module for _, module in _modules_but(model, skip)])
    return model.eval()
