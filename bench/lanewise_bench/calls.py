"""What a call from Python costs, on operands so small that the arithmetic hardly counts. Nothing is taken
off: each figure is the whole call."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import lanewise
from lanewise import Quant

_CALLS, _ROUNDS = 50, 150

# Each is timed as it stands, and with `, out=` and its own result.
_CASES = {
    "convert": "convert(real, 'float16'",
    "quantize": "quantize(real, quant",
    "dequantize": "dequantize(rows, quant",
    "dynamic_quantize": "dynamic_quantize(real",
    "gemm, plain": "gemm(rows, matrix",
    "gemm, quantized": "gemm(rows, packed, bias, input_quant=quant, output_quant=quant, clamp=(0, 6)",
    "gemm, fused": "gemm(rows, packed, bias, input_quant=quant, output_quant=quant, fusion=fusion",
    "conv, plain": "conv(image, filters",
    "conv, quantized": "conv(image, packed_filters, bias, stride=2, input_quant=quant, output_quant=quant",
    "transposed_conv": "transposed_conv(image, spreading, bias, input_quant=quant, output_quant=quant",
    "add": "add(rows, rows, a_quant=quant, b_quant=quant, output_quant=quant",
    "max_pool": "max_pool(image, 2",
    "activate": "activate(rows, table",
    "softmax": "softmax(real",
    "preprocess": "preprocess(frame, 2, scale=1 / 255",
}


def _names(wrap: Callable[[Any], Any]) -> dict[str, Any]:
    arrays = {
        "real": np.ones((1, 16), np.float32),
        "rows": np.ones((1, 16), np.uint8),
        "matrix": np.ones((16, 16), np.int8),
        "bias": np.ones(16, np.int32),
        "image": np.ones((1, 2, 2, 16), np.uint8),
        "filters": np.ones((16, 1, 1, 16), np.int8),
        "table": np.ones(256, np.uint8),
        "frame": np.ones((2, 2, 3), np.uint8),
    }
    names = {name: wrap(array) for name, array in arrays.items()}
    scales, shape, filters = np.full(16, 0.5), (1, 2, 2, 16), names["filters"]
    return names | {
        "lanewise": lanewise,
        "quant": Quant(0.5, 3),
        "packed": lanewise.pack_gemm_weights(names["matrix"], (1, 16), quant=Quant(scales, axis=1)),
        "packed_filters": lanewise.pack_conv_weights(filters, shape, quant=Quant(scales, axis=0)),
        "spreading": lanewise.pack_transposed_conv_weights(filters, shape, quant=Quant(scales, axis=0)),
        "fusion": lanewise.Fusion(residual=names["rows"], residual_quant=Quant(0.5, 3)),
    }


def _timers(start: str, names: dict[str, Any]) -> list[timeit.Timer]:
    result = eval(f"lanewise.{start})", names)
    names = names | {"out": result[0] if isinstance(result, tuple) else result}
    return [timeit.Timer(f"lanewise.{start}{end}", globals=names) for end in (")", ", out=out)")]


def main() -> None:
    kinds = _names(np.asarray), _names(torch.from_numpy)
    timers = {
        case: [timer for names in kinds for timer in _timers(start, names)] for case, start in _CASES.items()
    }
    best = {timer: float("inf") for row in timers.values() for timer in row}
    for _ in range(_ROUNDS):
        for timer in best:
            best[timer] = min(best[timer], timer.timeit(_CALLS) / _CALLS)
    print(f"Microseconds a call: {lanewise.tier()}, numpy {np.__version__}, PyTorch {torch.__version__}\n")
    print("| Call | numpy | with `out=` | PyTorch | with `out=` |\n|---|--:|--:|--:|--:|")
    for case, row in timers.items():
        print(f"| {case} |", " | ".join(f"{best[timer] * 1e6:.1f}" for timer in row), "|")


if __name__ == "__main__":
    main()
