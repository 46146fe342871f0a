"""Makes a PAD that only convolutions read a part of their own padding."""

from collections import defaultdict
from dataclasses import replace
from typing import cast

from ._graph import Command, Graph, Padding
from ._sizes import Size
from ._views import CONSTANT, SCRATCH, Storage, View


def _takes(padding: Padding, command: Command) -> bool:
    image, values = command.fields.get("input"), padding.value.storage.values
    if command.operation != "conv" or not isinstance(image, View) or values is None:
        return False
    others = [view for field, view in command.views().items() if field != "input"]
    return (
        replace(image, quant=None) == replace(padding.output, quant=None)
        and all(view.storage is not image.storage for view in others)
        and values.flat[0] == (image.quant.zero_point if image.quant else 0)
    )


def _absorb(padding: Padding, command: Command) -> None:
    command.fields["input"] = padding.source.with_quant(command.views()["input"].quant)
    for side, field in enumerate(("pad_before", "pad_after")):
        own = cast(list[Size], command.fields.get(field) or [0, 0])
        command.fields[field] = [
            pair[side] + entry for pair, entry in zip(padding.margins[1:3], own, strict=True)
        ]


def absorb_paddings(graph: Graph) -> None:
    users, gone = defaultdict[Storage, list[Command]](list), set()
    for command in graph.commands:
        for view in command.views().values():
            users[view.storage].append(command)
    for padding in graph.paddings:
        readers = [each for each in users[padding.output.storage] if each.operator is not padding.operator]
        is_image = len(padding.margins) == 4 and sum(padding.margins[0] + padding.margins[3]) == 0
        is_steady = padding.value.storage.kind == CONSTANT and not padding.operator.operand(0).is_variable
        if (
            is_image
            and is_steady
            and padding.output.storage.kind == SCRATCH
            and all(_takes(padding, each) for each in readers)
        ):
            for reader in readers:
                _absorb(padding, reader)
            gone.add(padding.operator)
    graph.commands = [command for command in graph.commands if command.operator not in gone]
