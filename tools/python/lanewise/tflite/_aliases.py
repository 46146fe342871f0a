"""Drops the copies whose two sides can be the same bytes, unless that takes more memory.

One side is all of a storage. That storage moves into the other side, and every view of it is rewritten.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ._commands import written_fields
from ._graph import Command, Graph
from ._overlap import are_apart, covers, moved, spans_are_apart
from ._sizes import Size, product
from ._views import ALIGNMENT, INPUT, Storage, View

_MOST_PAIRS = 10_000  # Of uses that are compared for one copy.
# The kernels of these take rows at any distance from each other. The others might copy them through scratch.
_TAKE_ROWS = ("conv", "gemm", "binary", "pool", "activation")


@dataclass(eq=False)
class _Use:
    time: int  # The inputs are filled at 0, and the outputs are read after the last command.
    view: View
    writes: bool
    command: Command | None  # None for an end.
    field: str = ""

    def accepts(self, view: View) -> bool:
        if view.strides == self.view.strides or view.is_dense:
            return True
        if not self.command or self.command.is_copy:
            return bool(self.command)
        runs = view.runs()
        is_rows = len(runs) == 2 and runs[1] == (view.shape[-1], Size(view.itemsize)) and runs[0][1].value > 0
        return (
            is_rows and self.command.operation in _TAKE_ROWS and self.field in ("input", "a", "b", "output")
        )


class _Plan:
    def __init__(self, graph: Graph) -> None:
        last = len(graph.commands) + 1
        self.ends = [
            _Use(0 if end.kind == INPUT else last, end.view, end.kind == INPUT, None) for end in graph.ends
        ]
        self.by_command = [
            [
                _Use(time, view, field in written_fields(command.operation), command, field)
                for field, view in command.views().items()
            ]
            for time, command in enumerate(graph.commands, 1)
        ]
        self._uses = defaultdict[Storage, list[_Use]](list)
        for uses in (self.ends, *self.by_command):
            for use in uses:
                self._uses[use.view.storage].append(use)
        self._alive = np.zeros(last + 1, np.float64)  # The memory at each time, in units of the alignment.
        for storage in self._uses:
            self._count(storage, 1)
        self._lists_before: dict[Storage, list[_Use]] = {}
        self._views_before: dict[_Use, View] = {}

    def _count(self, storage: Storage, sign: int) -> None:
        times, whole = [use.time for use in self._uses[storage]], storage.whole
        if times and not storage.lasts:
            units = -(-product(whole.shape).value * whole.itemsize // ALIGNMENT)
            self._alive[min(times) : max(times) + 1] += sign * units

    def _conflicts(
        self, moving: list[_Use], views: list[View], staying: list[_Use], home: View, copy: _Use
    ) -> bool:
        """`copy` is the copy's use of the storage that moves."""
        times = [use.time for use in moving] + [copy.time]
        first, last = min(times), max(times)
        # The two must stay equal after the copy. A target holds nothing before it.
        if any(use.writes and use.time > copy.time for use in moving) or (copy.writes and first < copy.time):
            return True
        for use in staying:
            disturbs = first <= use.time < copy.time or (use.writes and copy.time < use.time <= last)
            if disturbs and not are_apart(use.view, home):
                return True
        # The library may refuse a command whose operands interleave.
        return any(
            other.time == use.time
            and use.command
            and (use.writes or other.writes)
            and not spans_are_apart(view, other.view)
            for use, view in zip(moving, views, strict=True)
            for other in staying
        )

    def _move(self, copy: _Use, other: _Use) -> bool:
        storage, home = copy.view.storage, other.view
        if storage is home.storage or storage.lasts or 0 in home.shape or not covers(copy.view):
            return False
        moving = [use for use in self._uses[storage] if use is not copy]
        staying = [use for use in self._uses[home.storage] if use is not other]
        if len(moving) * len(staying) > _MOST_PAIRS or (
            home.storage.lasts and not all(use.command for use in moving)
        ):
            return False
        views = [view for use in moving if (view := moved(use.view, home)) and use.accepts(view)]
        if len(views) < len(moving) or self._conflicts(moving, views, staying, home, copy):
            return False
        for each in storage, home.storage:
            self._count(each, -1)
            self._lists_before.setdefault(each, self._uses[each])
        for use, view in zip(moving, views, strict=True):
            self._views_before.setdefault(use, use.view)
            use.view = view
        self._uses[storage], self._uses[home.storage] = [], staying + moving
        self._count(home.storage, 1)
        return True

    def elide(self, copies: list[int]) -> list[int]:
        """Gives those that are elided, which are none if together they would raise the peak of memory."""
        alive, self._lists_before, self._views_before = self._alive.copy(), {}, {}
        pairs = {time: self.by_command[time] for time in copies}
        elided = [time for time, (a, b) in pairs.items() if self._move(b, a) or self._move(a, b)]
        if self._alive.max() <= alive.max():
            return elided
        self._alive = alive
        self._uses |= self._lists_before
        for use, view in self._views_before.items():
            use.view = view
        return []


def elide_copies(graph: Graph) -> None:
    plan, elided = _Plan(graph), set[int]()
    copies = [time for time, command in enumerate(graph.commands) if command.is_copy]
    # The parts of a concatenation often fit in memory only if all of them move.
    for _, group in groupby(copies, lambda time: graph.commands[time].operator):
        elided.update(plan.elide(list(group)))
    for time in reversed(copies):
        elided.update([] if time in elided else plan.elide([time]))
    for command, uses in zip(graph.commands, plan.by_command, strict=True):
        command.fields |= {use.field: use.view for use in uses}
    graph.commands = [command for time, command in enumerate(graph.commands) if time not in elided]
    graph.ends = [end._replace(view=use.view) for end, use in zip(graph.ends, plan.ends, strict=True)]
