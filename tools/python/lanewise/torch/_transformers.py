"""Attention in the encoders of Hugging Face's `transformers`, where it is a function and no module."""

import sys
from typing import Any

import torch

from . import _operators

_MARK = "runs_on_lanewise"


class _Attention:
    """Stands in for the package's "sdpa" function. It passes on all but the plain calls of marked modules."""

    def __init__(self, usual: Any) -> None:
        self.usual = usual

    def __call__(self, module: torch.nn.Module, *operands: Any, **options: Any) -> Any:
        if getattr(module, _MARK, False) and len(operands) == 4 and _is_plain(operands[3], options):
            return _operators.attention(*operands, options.get("scaling")), None
        return self.usual(module, *operands, **options)


def _is_plain(mask: torch.Tensor | None, options: dict[str, Any]) -> bool:
    others = (value for name, value in options.items() if name not in ("scaling", "position_ids"))
    return not (mask is not None and mask.requires_grad) and all(
        value is None or (not isinstance(value, torch.Tensor) and not value) for value in others
    )


def take_attention(modules: list[torch.nn.Module]) -> None:
    functions = getattr(sys.modules.get("transformers.modeling_utils"), "ALL_ATTENTION_FUNCTIONS", None)
    encoders = [module for module in modules if getattr(module, "is_causal", None) is False]
    if functions is None or not encoders:
        return
    for module in encoders:
        setattr(module, _MARK, True)
    if not isinstance(functions["sdpa"], _Attention):
        functions["sdpa"] = _Attention(functions["sdpa"])
