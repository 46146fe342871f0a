"""Declares a graph's tensors and commands to a builder."""

from collections import Counter, defaultdict

import numpy as np

from .. import _core
from .._arrays import Array
from .._error import Error
from .._operands import Quant
from ._commands import Value, command
from ._graph import Command, Field, Graph
from ._model import about
from ._overlap import covers
from ._sizes import Size, present
from ._views import ALIGNMENT, CONSTANT, INPUT, PERSISTENT, SCRATCH, Storage, View

Handle = bytes  # The descriptor that stands for a tensor in commands.


def _quant(view: View) -> Quant | None:
    return Quant(*view.quant) if view.quant else None


def _values(view: View) -> Array:
    assert view.storage.values is not None
    stored = np.ascontiguousarray(view.storage.values).reshape(-1).view(np.uint8)
    return np.ndarray(present(view.shape), view.dtype, stored.data, view.offset.value, present(view.strides))


class _Declarations:
    """Inputs and outputs are declared first, so that they keep the model's order and their names."""

    def __init__(self, graph: Graph, pack: bool) -> None:
        self.builder, self._pack = _core.new_builder(), pack
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._declared: dict[View, tuple[Handle, str]] = {}
        self._roots: dict[Storage, str] = {}
        self._packed: dict[object, Handle] = {}
        self._views = defaultdict[Storage, set[View]](set)
        for each in graph.commands:
            for view in each.views().values():
                self._views[view.storage].add(view)
        inputs = [size for end in graph.ends if end.kind == INPUT for size in end.view.shape]
        values = {size.symbol: size.value for size in inputs if size.symbol}
        self._symbols = {name: _core.add_symbol(self.builder, name, value) for name, value in values.items()}
        self._tokens = {f"${name}": f"${index}" for index, name in enumerate(values)}
        for size, complaint in graph.conditions.items():
            _core.add_condition(self.builder, self._text(size), complaint)
        for end, name in [(end, self._unique(end.name)) for end in graph.ends]:
            self._declared[end.view] = self._add(name, end.kind, end.view), name

    def _text(self, size: Size) -> str:
        return " ".join(self._tokens.get(token, token) for token in size.formula.split())

    def _add_formula(self, target: str, place: int, size: Size) -> None:
        if size.is_open:
            _core.add_formula(self.builder, target, place, self._text(size))

    def _unique(self, name: str) -> str:
        found = name
        while found in self._taken:
            self._repeats[name] += 1
            found = f"{name}#{self._repeats[name] + 1}"
        self._taken.add(found)
        return found

    def _add_values(self, name: str, view: View) -> Handle:
        kind, alignment = view.storage.kind, ALIGNMENT * (view.storage.kind == PERSISTENT)
        return _core.add_tensor(
            self.builder, name, kind, _values(view), None, None, None, 0, _quant(view), alignment, None, None
        )

    def _add(self, name: str, kind: str, view: View) -> Handle:
        """The first view of a storage is its root, if it can be. The others are aliases."""
        storage = view.storage
        if storage not in self._roots and not (covers(view) and (kind == storage.kind or not storage.lasts)):
            self._add(self._unique(storage.name), storage.kind if storage.lasts else SCRATCH, storage.whole)
        root = self._roots.get(storage)
        self._roots.setdefault(storage, name)
        if (
            not root
            and storage.values is not None
            and (kind == CONSTANT or storage.values.tobytes().strip(b"\0"))
        ):
            return self._add_values(name, view)
        # The builder lays a tensor out densely around its symbols, without any formula.
        is_plain = (
            not view.is_fixed
            and view.is_dense
            and all(size.symbol or not size.is_open for size in view.shape)
        )
        sizes = [
            self._symbols[size.symbol] if is_plain and size.symbol else size.value for size in view.shape
        ]
        layout = view.dtype, sizes, None if is_plain else present(view.strides), view.offset.value
        handle = _core.add_tensor(
            self.builder, name, kind, None, *layout, _quant(view), 0 if root else ALIGNMENT, root, None
        )
        self._add_formula("offset", 0, view.offset)
        for axis in range(0 if is_plain else view.rank):
            self._add_formula("size", axis, view.shape[axis])
            self._add_formula("stride", axis, view.strides[axis])
        return handle

    def _declare(self, view: View) -> tuple[Handle, str]:
        if view not in self._declared:
            storage = view.storage
            if storage.kind == CONSTANT and view.is_fixed and len(self._views[storage]) == 1:
                name = self._unique(storage.name)
                self._declared[view] = self._add_values(name, view), name
            else:
                is_root = storage not in self._roots and covers(view)
                name = self._unique(storage.name if is_root else f"{storage.name}:view")
                keeps_kind = storage.kind == CONSTANT or (storage.kind == PERSISTENT and is_root)
                self._declared[view] = self._add(name, storage.kind if keeps_kind else SCRATCH, view), name
        return self._declared[view]

    def _pack_for(self, view: View, user: Command) -> Handle:
        source = user.fields.get("input")
        key = (
            view,
            user.operation,
            str([user.fields.get(each) for each in ("groups", "stride", "dilation")]),
            isinstance(source, View) and source.dtype,
        )
        if key not in self._packed:
            plain = self._declare(view)[1]
            name, layout = self._unique(f"{plain}:packed"), (view.dtype, present(view.shape), None)
            self._packed[key] = _core.add_tensor(
                self.builder, name, CONSTANT, None, *layout, 0, _quant(view), 0, None, plain
            )
        return self._packed[key]

    def _value(self, field: Field, user: Command) -> Value:
        if not isinstance(field, View):
            return field
        packs = field.may_be_packed and self._pack and field.storage.kind == CONSTANT
        return self._pack_for(field, user) if packs else self._declare(field)[0]

    def add_command(self, given: Command) -> None:
        block, sizes = command(given.operation, **{k: self._value(v, given) for k, v in given.fields.items()})
        _core.add_command(self.builder, block)
        for offset, size in sizes.items():
            self._add_formula("parameter", offset, size)


def build_program(graph: Graph, pack: bool) -> bytes:
    try:
        declarations = _Declarations(graph, pack)
    except (Error, ValueError) as error:
        raise Error(f"the model's inputs and outputs: {error}") from None
    for each in graph.commands:
        with about(each.operator):
            declarations.add_command(each)
    return _core.build_program(declarations.builder)
