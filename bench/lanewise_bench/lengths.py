"""An encoder at many sequence lengths, beside ONNX Runtime alone. Its inputs are [batch, tokens], and are
in the .npz file of the same name."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from .models import check_files, create
from .timing import RUNS_IN_A_ROW, contest


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh lengths", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 2, 3, 5, 8, 16, 33, 64, 128, 256, 512])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    check_files([options.model])
    example = dict(np.load(options.model.with_suffix(".npz")))
    print("| Tokens | Threads | Lanewise, in ms | ONNX Runtime |\n|--:|--:|--:|--:|")
    for threads in options.threads:
        sessions = {name: create(name, options.model, threads) for name in ("lanewise", "default")}
        for tokens in options.tokens:
            feeds = {name: np.resize(ids, (1, tokens)) for name, ids in example.items()}
            runs = {name: partial(session.run, None, feeds) for name, session in sessions.items()}
            print(
                f"| {tokens} | {threads} | {' | '.join(contest(runs, options.rounds, RUNS_IN_A_ROW).cells)} |"
            )


if __name__ == "__main__":
    main()
