"""MiniLM in PyTorch, quantized by lanewise.torch and by torch.ao.quantization.quantize_dynamic."""

import argparse
import warnings
from functools import partial

import torch
import transformers

import lanewise.torch

from .timing import RUNS_IN_A_ROW, contest


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh pytorch", description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[16, 128, 512])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    with warnings.catch_warnings(action="ignore"):  # It is deprecated.
        dynamic = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    models = {"lanewise": lanewise.torch.quantize(model), "float": model, "dynamic": dynamic}
    print("| Tokens | Threads | Lanewise, in ms | FP32 | quantize_dynamic |\n|--:|--:|--:|--:|--:|")
    for threads in options.threads:
        torch.set_num_threads(threads)
        for tokens in options.tokens:
            ids = torch.arange(2000, 2000 + tokens)[None]
            with torch.no_grad():
                result = contest(
                    {name: partial(run, ids) for name, run in models.items()}, options.rounds, RUNS_IN_A_ROW
                )
            print(f"| {tokens} | {threads} | {' | '.join(result.cells)} |")


if __name__ == "__main__":
    main()
