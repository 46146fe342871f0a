"""Drops the copies whose two sides can be the same bytes."""

from dataclasses import replace

from ._graph import Command, Graph
from ._views import INPUT, OUTPUT, SCRATCH, Storage, View


class Places:
    """Where the storages lie that have no bytes of their own."""

    def __init__(self) -> None:
        self.roots: dict[Storage, Storage] = {}

    def resolve(self, view: View) -> View:
        return replace(view, storage=self.roots.get(view.storage, view.storage))


def _is_whole(view: View) -> bool:
    return view.is_dense and view.offset == 0 and view.runs() == view.storage.whole.runs()


def _elide(command: Command, places: Places) -> bool:
    source, target = command.fields["input"], command.fields["output"]
    assert isinstance(source, View) and isinstance(target, View)
    root = places.resolve(source).storage
    if root.kind not in (SCRATCH, INPUT) or target.storage.kind not in (SCRATCH, OUTPUT):
        return False
    if not source.is_dense or source.offset != 0 or not _is_whole(target):
        return False
    places.roots[target.storage] = root
    return True


def elide_copies(graph: Graph) -> Places:
    places = Places()
    graph.commands = [each for each in graph.commands if not (each.is_copy and _elide(each, places))]
    return places
