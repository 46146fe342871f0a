"""Attention."""

import numbers
import sys
from typing import Any

import numpy as np

from . import _core
from ._arrays import DType, Like, Tensor


def _as_stored(mask: Any) -> object:
    """Booleans as bytes. Bytes themselves are refused, since conventions differ on what 0 means."""
    name = str(getattr(mask, "dtype", "")).removeprefix("torch.")
    if name in ("int8", "uint8"):
        raise TypeError(f"mask has dtype {name}, but must be boolean or float")
    if name != "bool":
        return mask
    return mask.view(np.uint8 if isinstance(mask, np.ndarray) else sys.modules["torch"].uint8)


def _length(array: Any) -> object:
    return tuple(getattr(array, "shape", ()))[2:3]


def attention(
    query: Like,
    key: Tensor,
    value: Tensor,
    *,
    causal: bool | None = None,
    window: int | None = None,
    mask: Tensor | None = None,
    key_lengths: Tensor | None = None,
    cache: tuple[Tensor, Tensor] | None = None,
    past: int | Tensor | None = None,
    scale: float | None = None,
    dtype: DType | None = None,
    out: Like | None = None,
) -> Like:
    """softmax(scale * query @ key.T + mask) @ value, on floats whose axes are [batch, heads, sequence, size].

    `key` and `value` may have fewer heads than `query`. Query i stands at position `past + i`, and `past` is
    one number or has one for each batch entry. With `causal` a query sees no later position, and with
    `window` only those less than that far away. It also sees no key from `key_lengths` on, and none where
    `mask` is False or -inf. If it sees none at all, it gives zeros.

    `cache` is two arrays of [batch, key heads, capacity, size]. `key` and `value` are stored in them from
    position `past` on, and the queries attend to the earlier positions too. It needs `past` and `causal`.
    """
    if cache is not None:
        if not isinstance(cache, tuple | list) or len(cache) != 2 or any(one is None for one in cache):
            raise TypeError("cache must be two arrays, for the keys and for the values")
        if past is None or causal is None:
            raise TypeError("a cache needs past, the number of positions that it holds already, and causal")
    elif not causal and window is None:
        if past is not None:
            raise TypeError("past has no effect without cache, causal or window")
    elif past is None and _length(query) != _length(key):
        raise TypeError(
            "queries and keys differ in number, so causal and window need past, the first query's position"
        )
    whole = past is None or isinstance(past, numbers.Number)
    keys, values = cache or (None, None)
    return _core.attention(
        query,
        key,
        value,
        _as_stored(mask),
        (past or 0) if whole else 0,
        None if whole else past,
        key_lengths,
        keys,
        values,
        scale,
        bool(causal),
        window,
        dtype,
        out,
    )
