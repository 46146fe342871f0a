"""The activations that TFLite fuses into other operators."""

import math

import numpy as np

from .._graph import Field, quant_of
from .._model import ModelTensor, Operator

_BOUNDS = {"NONE": (None, None), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def stored_bounds(activation: str, output: ModelTensor) -> tuple[int, int]:
    limits, zero_point = np.iinfo(output.dtype), quant_of(output).zero_point

    def stored(real: int | None, unbounded: int) -> int:
        if real is None:
            return unbounded
        steps = min(abs(real) / float(output.scales[0]), 2.0**32)
        rounded = math.floor(float(np.float32(steps)) + 0.5)
        return min(max(zero_point + (rounded if real > 0 else -rounded), limits.min), limits.max)

    low, high = _BOUNDS[activation]
    return stored(low, limits.min), stored(high, limits.max)


def requant_fields(operator: Operator) -> dict[str, Field]:
    least, most = stored_bounds(operator.activation, operator.output)
    activation = "none" if operator.activation == "NONE" else "clamp"
    return {"requant": "double rounding", "activation": activation, "min": least, "max": most}


def plain_clamp_fields(operator: Operator) -> dict[str, Field]:
    """For float32 and int32. Even without an activation, TFLite keeps a float finite."""
    most = float(np.finfo(np.float32).max)
    low, high = _BOUNDS[operator.activation]
    return {
        "activation": "clamp",
        "min": -most if low is None else low,
        "max": most if high is None else high,
    }
