"""TFLite adds a bias to a 32-bit sum and lets that wrap, where the library saturates.

Only a bias near the end of its range can tell the two apart, as old converters give to a channel that has all
but died. Such a channel is worked out again, in steps that wrap.
"""

from dataclasses import replace

import numpy as np

from .._fixed_point import ONE, check_headroom, multiplier
from .._graph import Field, Graph
from .._model import ModelTensor, Operator, values_of
from .._views import Quantization
from .arithmetic import reach_of
from .clamps import requant_fields
from .weighted import has_wide_sums, rescaling, scale_of, weights_of

_LEAST_BIAS = 2**30 + 1  # Converters keep biases below this today.


def _channels(operator: Operator, source: ModelTensor, bias: ModelTensor) -> list[tuple[int, int]]:
    """Those that may wrap, each with its bias."""
    weights, biases = operator.operand(1), values_of(bias).astype(np.int64).ravel()
    reals = np.broadcast_to(rescaling(source, weights, scale_of(operator.output)), biases.shape)
    for channel in np.flatnonzero(reals >= 1):
        check_headroom(abs(int(biases[channel])), reals[channel])
    large = np.flatnonzero(abs(biases) >= _LEAST_BIAS).tolist()
    if not large:
        return []
    values = np.full(weights.shape, 255) if weights.data is None else weights_of(weights).astype(np.int64)
    by_channel = np.moveaxis(values, 3 if operator.name == "DEPTHWISE_CONV_2D" else 0, 0)
    return [
        (channel, int(biases[channel]))
        for channel in large
        if multiplier(reals[channel])[0]
        and abs(biases[channel]) + reach_of(source) * abs(by_channel[channel] - weights.zero_points[0]).sum()
        > ONE
    ]


def emit_layer(
    operator: Operator,
    graph: Graph,
    source: ModelTensor,
    bias: ModelTensor | None,
    operation: str,
    /,
    **fields: Field,
) -> None:
    """Emits a GEMM or a convolution, and after it the channels whose sums may wrap."""
    graph.emit(operation, **fields)
    if not bias or bias.dtype != "int32" or bias.data is None or has_wide_sums(operator, bias):
        return
    image, weights, output = (graph.commands[-1].views()[name] for name in ("input", "weights", "output"))
    windows = {
        name: fields[name] for name in fields if name.startswith(("stride", "dilation", "pad", "output_"))
    }
    groups, scales = fields.get("groups", 1), operator.operand(1).scales
    assert isinstance(groups, int)
    for channel, value in _channels(operator, source, bias):
        total = graph.temporary("sums", "int32", (*output.shape[:-1], 1))
        depth, group = image.shape[-1] // groups, channel * groups // output.shape[-1].value
        column = replace(weights.slice(0 if windows else -1, channel, 1), may_be_packed=False)
        graph.emit(
            operation, input=image.slice(-1, group * depth, depth), weights=column, output=total, **windows
        )
        graph.emit("binary", a=total, b=graph.constant("bias", np.array(value, np.int32)), output=total)
        graph.emit(
            "binary",
            a=total.with_quant(Quantization(scale_of(source))),
            b=graph.constant("one", np.ones((), np.int8), Quantization(float(scales[channel % scales.size]))),
            output=output.slice(-1, channel, 1),
            function="multiply",
            **requant_fields(operator),
        )
