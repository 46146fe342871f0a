"""Command blocks, laid out by the library's table of operations."""

import functools
import struct
from collections.abc import Sequence

from .. import _core
from ._sizes import Size

# A tensor's handle, a number, the name of a choice, an array's first entries, or None for the default.
Value = bytes | Size | float | str | Sequence[Size | float] | None
_FORMATS = {1: "=I", 2: "=i", 3: "=f", 4: "=B"}  # By lw_field.type.
_WRITTEN = 2  # LW_FIELD_WRITTEN


def _number_of(choice: str, choices: str) -> int:
    number = -1
    for entry in choices.split(","):
        name, _, given = entry.partition("=")
        number = int(given) if given else number + 1
        if name == choice:
            return number
    raise KeyError(choice)


@functools.cache
def written_fields(operation: str) -> set[str]:
    return {name for name, *_, flags in _core.operation(operation)[2] if flags & _WRITTEN}


def command(operation: str, **values: Value) -> tuple[bytes, dict[int, Size]]:
    """The block, and the parameters in it that are sizes, by their offsets."""
    header, size, rows = _core.operation(operation)
    fields = {row[0]: row for row in rows}
    block, sizes = bytearray(header.ljust(size, b"\0")), {}
    for name, value in values.items():
        _, choices, offset, count, stride, kind, _ = fields[name]
        if isinstance(value, bytes):
            block[offset : offset + stride] = value
        elif isinstance(value, str):
            struct.pack_into(_FORMATS[kind], block, offset, _number_of(value, choices or ""))
        elif value is not None:
            entries = value if isinstance(value, Sequence) else [value]
            for index, entry in zip(range(count), entries, strict=False):
                if isinstance(entry, Size):
                    sizes[offset + index * stride] = entry
                number = entry.value if isinstance(entry, Size) else entry
                struct.pack_into(_FORMATS[kind], block, offset + index * stride, number)
    return bytes(block), sizes
