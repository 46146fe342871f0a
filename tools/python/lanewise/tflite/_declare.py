"""Declares a graph's tensors and commands to a builder."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import _core
from .._arrays import Array
from .._error import Error
from .._operands import Quant
from ._aliases import Places
from ._commands import Value, command
from ._graph import Command, Field, Graph
from ._model import about
from ._sizes import Size, UnprovedError, present
from ._views import CONSTANT, PERSISTENT, SCRATCH, Storage, View

_ALIGNMENT = 16
_ANY_SIZE = -1

Handle = bytes  # The descriptor that stands for a tensor in commands.


def _quant(view: View) -> Quant | None:
    return Quant(*view.quant) if view.quant else None


def _values(view: View) -> Array:
    assert view.storage.values is not None
    shape, strides = ([size.fixed() for size in sizes] for sizes in (view.shape, view.strides))
    return np.ndarray(shape, view.dtype, view.storage.values.data, view.offset.fixed(), strides)


class _Declarations:
    """Inputs and outputs are declared first, so that they keep the model's order and their names."""

    def __init__(self, graph: Graph, places: Places, pack: bool) -> None:
        self.builder, self._places, self._pack = _core.new_builder(), places, pack
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._declared: dict[View, tuple[Handle, str]] = {}
        self._packed: dict[object, Handle] = {}
        self._names = {view.storage: self._unique(view.storage.name) for view in graph.ends}
        self._uses = defaultdict[Storage, set[View]](set)
        for each in graph.commands:
            for view in each.fields.values():
                if isinstance(view, View):
                    self._uses[view.storage].add(view)
        values = {size.symbol: size.value for view in graph.ends for size in view.shape if size.symbol}
        self._symbols = {name: _core.add_symbol(self.builder, name, value) for name, value in values.items()}
        for view in graph.ends:
            self._declare(view)

    def _unique(self, name: str) -> str:
        found = name
        while found in self._taken:
            self._repeats[name] += 1
            found = f"{name}#{self._repeats[name] + 1}"
        self._taken.add(found)
        return found

    def _add_values(self, name: str, view: View) -> Handle:
        kind, alignment = view.storage.kind, _ALIGNMENT * (view.storage.kind == PERSISTENT)
        return _core.add_tensor(
            self.builder, name, kind, _values(view), None, None, None, 0, _quant(view), alignment, None, None
        )

    def _add(self, name: str, kind: str, view: View, root: Storage | None) -> Handle:
        sizes = [
            self._symbols[size.symbol] if size.symbol else _ANY_SIZE if size.is_open else size.value
            for size in view.shape
        ]
        strides = None
        if min(sizes, default=0) >= 0:
            strides = [stride.fixed() for stride in view.strides]
        elif not view.is_dense or (root and sizes.count(_ANY_SIZE) > 1 and view.shape != root.whole.shape):
            raise UnprovedError
        alignment = _ALIGNMENT * (not root)
        layout, alias_of = (view.dtype, sizes, strides), self._declare(root.whole)[1] if root else None
        return _core.add_tensor(
            self.builder,
            name,
            kind,
            None,
            *layout,
            view.offset.fixed(),
            _quant(view),
            alignment,
            alias_of,
            None,
        )

    def _declare(self, view: View) -> tuple[Handle, str]:
        if view not in self._declared:
            storage, placed = view.storage, self._places.resolve(view)
            if view == storage.whole or (storage.kind == CONSTANT and len(self._uses[storage]) == 1):
                name = self._names.get(storage) or self._unique(storage.name)
                root = placed.storage if placed.storage is not storage else None
                has_values = storage.values is not None and (storage.kind == CONSTANT or storage.values.any())
                handle = (
                    self._add_values(name, view)
                    if has_values
                    else self._add(name, storage.kind, placed, root)
                )
            else:
                name, kind = (
                    self._unique(f"{storage.name}:view"),
                    CONSTANT if storage.kind == CONSTANT else SCRATCH,
                )
                handle = self._add(name, kind, placed, placed.storage)
            self._declared[view] = handle, name
        return self._declared[view]

    def _pack_for(self, view: View, user: Command) -> Handle:
        source = user.fields.get("input")
        key = (view, user.operation, user.fields.get("groups"), isinstance(source, View) and source.dtype)
        if key not in self._packed:
            plain = self._declare(view)[1]
            name, layout = self._unique(f"{plain}:packed"), (view.dtype, present(view.shape), None)
            self._packed[key] = _core.add_tensor(
                self.builder, name, CONSTANT, None, *layout, 0, _quant(view), 0, None, plain
            )
        return self._packed[key]

    def _value(self, field: Field, user: Command) -> Value:
        if isinstance(field, View):
            return (
                self._pack_for(field, user) if field.may_be_packed and self._pack else self._declare(field)[0]
            )
        if isinstance(field, Sequence) and not isinstance(field, str):
            return [entry.fixed() if isinstance(entry, Size) else entry for entry in field]
        return field.fixed() if isinstance(field, Size) else field

    def add_command(self, given: Command) -> None:
        pads = given.fields.get("pad_after") if given.operation in ("conv", "pool") else None
        varies = isinstance(pads, list) and any(isinstance(pad, Size) and pad.is_open for pad in pads)
        if varies:
            given = replace(given, fields=given.fields | {"pad_before": None, "pad_after": None})
        block = command(given.operation, **{k: self._value(v, given) for k, v in given.fields.items()})
        (_core.add_same_padded if varies else _core.add_command)(self.builder, block)


def build_program(graph: Graph, places: Places, pack: bool) -> bytes:
    try:
        declarations = _Declarations(graph, places, pack)
    except (Error, ValueError) as error:
        raise Error(f"the model's inputs and outputs: {error}") from None
    for each in graph.commands:
        with about(each.operator):
            declarations.add_command(each)
    return _core.build_program(declarations.builder)
