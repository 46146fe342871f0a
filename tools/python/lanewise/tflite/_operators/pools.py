"""Pools."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import cast

from ..._error import Error
from .._graph import Graph
from .._model import Operator
from .._rules import Rule, same_types
from .._sizes import Size, present
from .clamps import plain_clamp_fields, requant_fields
from .floats import combine
from .windows import pooled, window_fields, window_of

_MOST_PARTS = 1024


def _pool(function: str, operator: Operator, graph: Graph) -> None:
    """TFLite pools the stored values, whatever the input's quantization is."""
    output = graph.quantized(operator.output)
    source = graph.quantized(operator.operand(0)).with_quant(output.quant)
    fields = requant_fields(operator) | window_fields(operator, graph.shapes)
    graph.emit(
        "pool", input=source, output=output, function=function, window=window_of(operator)[0], **fields
    )


def _stretches(size: int, count: int, kernel: int, stride: int, before: int) -> Iterator[tuple[int, ...]]:
    """Runs of outputs along an axis whose windows have the same taps inside the image. Each has its first
    output, its number of outputs, its first input and its number of taps."""
    output = 0
    while output < count:
        start = output * stride - before
        is_whole = 0 <= start <= size - kernel
        run = min((size - kernel - start) // stride + 1, count - output) if is_whole else 1
        yield output, run, max(start, 0), min(start + kernel, size) - max(start, 0)
        output += run


def _pool_floats(function: str, operator: Operator, graph: Graph) -> None:
    """A reduction for each part of the output whose windows are alike. It adds in TFLite Micro's order."""
    source, output = graph[operator.operand(0)], graph[operator.output]
    kernel, strides, _ = window_of(operator)
    if operator.name == "L2_POOL_2D":
        source = combine(graph, "multiply", source, source, "squares")
    befores = cast(list[Size], window_fields(operator, graph.shapes)["pad_before"])
    if math.prod(min(kernel[i], output.shape[1 + i].value) for i in (0, 1)) > _MOST_PARTS and any(
        present(befores)
    ):
        raise Error(f"its window of {kernel} is padded, and past the limit of {_MOST_PARTS} taps for floats")
    axes = (
        _stretches(
            source.shape[1 + i].fixed(),
            output.shape[1 + i].fixed(),
            kernel[i],
            strides[i],
            befores[i].fixed(),
        )
        for i in (0, 1)
    )
    batch, down, across, channel = source.strides
    for (y, lines, top, height), (x, pixels, left, width) in product(*axes):
        windows = source.strided(
            (source.shape[0], lines, pixels, height, width, source.shape[3]),
            (batch, down * strides[0], across * strides[1], down, across, channel),
            down * top + across * left,
        )
        part = output.slice(1, y, lines).slice(2, x, pixels)
        graph.emit("reduce", input=windows, output=part, function=function, axes=0b11000)
    if operator.name == "L2_POOL_2D":
        graph.emit("activation", input=output, output=output, function="sqrt")
    graph.emit(
        "binary", a=output, b=output, output=output, function="maximum", **plain_clamp_fields(operator)
    )


def _translate(function: str, operator: Operator, graph: Graph) -> None:
    if operator.output.dtype == "float32":
        _pool_floats("mean" if function == "average" else function, operator, graph)
    else:
        _pool(function, operator, graph)


_TYPES = same_types(["int8", "int16", "float32"])
RULES = {
    "L2_POOL_2D": Rule(partial(_translate, "average"), pooled, same_types(["float32"])),
    "MAX_POOL_2D": Rule(partial(_translate, "max"), pooled, _TYPES),
    "AVERAGE_POOL_2D": Rule(partial(_translate, "average"), pooled, _TYPES),
}
