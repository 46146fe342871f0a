"""Integer layers that keep state, with the bits of TFLite Micro. Each call updates its state in place."""

from . import _core
from ._arrays import Like, Tensor
from ._operands import Quant


def lstm(
    input: Like,
    input_weights: Tensor,
    recurrent_weights: Tensor,
    bias: Tensor | None,
    *,
    hidden: Tensor,
    cell: Tensor,
    input_quant: Quant,
    input_weights_quant: Quant,
    recurrent_weights_quant: Quant,
    hidden_quant: Quant,
    cell_quant: Quant,
    cell_clip: float = 0,
    out: Like | None = None,
) -> Like:
    """input [batch, T, I] of int8 or int16 gives the hidden state after each step, [batch, T, H].

    The weights are int8 [4H, I] and [4H, H], with the rows of the input, output, forget and cell gates in
    that order, as in ONNX. `hidden` and `cell` are [batch, H], and `cell` is int16.
    """
    quants = input_quant, input_weights_quant, recurrent_weights_quant, hidden_quant, cell_quant
    return _core.lstm(input, input_weights, recurrent_weights, bias, hidden, cell, quants, cell_clip, out)


def svdf(
    features: Like,
    weights: Tensor,
    bias: Tensor | None,
    *,
    state: Tensor,
    rank: int,
    weights_quant: Quant,
    state_quant: Quant,
    output_quant: Quant,
    out: Like | None = None,
) -> Like:
    """Appends features [batch, F] to state [batch, F, M], and filters that by weights [F, M].

    All three are int8 or int16, and the features have the zero point 0.
    Each int8 output, of [batch, F / rank], sums `rank` neighbouring filters.
    """
    return _core.svdf(features, weights, bias, state, rank, weights_quant, state_quant, output_quant, out)
